// The arguments of the GEMMs that AMD ships in AITER as machine code, and the timing model on two of them.
#pragma once

#include <kernelmill/emulator/timing.hpp>

#include <bit>
#include <filesystem>
#include <fstream>

namespace aiter_gemms {

inline constexpr char const* bf16_file = "gfx950/bf16gemm/bf16gemm_bf16_tn_256x256.co";
inline constexpr char const* mxfp4_file = "gfx950/f4gemm/f4gemm_bf16_per1x32Fp4_noBpreShuffle_256x256.co";

/// Each argument has 16 bytes.
using argument_list = std::vector<std::array<std::uint64_t, 2>>;

struct call {
    std::uint64_t d, a, b;
    std::uint64_t m, n, k;

    /// D, C, A, B, alpha, beta, two strides for each of D, C, A and B, m, n and k.
    argument_list common(std::uint64_t d_stride, std::uint64_t stride) const {
        std::uint64_t const one = std::bit_cast<std::uint32_t>(1.0F);
        return {{d}, {0},      {a}, {b},      {one}, {0}, {d_stride}, {0}, {d_stride},
                {0}, {stride}, {0}, {stride}, {0},   {m}, {n},        {k}};
    }

    /// Strides are in bytes. Then the splits, whether D has 16 bits, and zeros up to `count`.
    argument_list bf16(std::uint64_t d_bytes, std::size_t count) const {
        argument_list list = common(n * d_bytes, 2 * k);
        list.insert(list.end(), {{1}, {d_bytes == 2}});
        list.resize(count);
        return list;
    }

    /// Strides are in elements. Then the scales, and two strides for each.
    argument_list mxfp4(std::uint64_t a_scales, std::uint64_t b_scales) const {
        argument_list list = common(n, k);
        list.insert(list.end(), {{a_scales}, {b_scales}, {k / 32}, {0}, {k / 32}, {0}});
        return list;
    }
};

/// One tile of a cube of zeros, with D in bf16.
inline kernelmill::emulator::modelled_timing model(std::filesystem::path const& checkout, std::string_view file,
                                                   std::uint32_t size) {
    std::filesystem::path const path = checkout / "hsa" / file;
    std::vector<std::byte> bytes(file_size(path));
    std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
    kernelmill::emulator::memory memory;
    kernelmill::emulator::code_object const object(memory, bytes);
    auto const zeros = [&] { return memory.allocate(2ULL * size * size); };
    call const cube{zeros(), zeros(), zeros(), size, size, size};
    argument_list const arguments = file == bf16_file ? cube.bf16(2, 22) : cube.mxfp4(zeros(), zeros());
    return model_timing(object, object.kernels().at(0), {{size / 256, size / 256, 1}, {256, 1, 1}},
                        std::as_bytes(std::span(arguments)));
}

} // namespace aiter_gemms

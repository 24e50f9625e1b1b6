// Random weights as each format stores them, with their values, worked out one by one from the format's description.
#pragma once

#include <kernelmill/kernels/weights.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

namespace kernelmill::test {

enum class weight_form : std::uint8_t {
    q4_0,
    q8_0,
    q4_k,
    q6_k,
    mxfp4,
    gptq,
    gptq_permuted,
    awq,
    compressed,
    compressed_asymmetric,
    nvfp4
};
inline constexpr int weight_forms = 11;

/// What k must be a multiple of.
inline int block_of(weight_form form) {
    using enum weight_form;
    return form == q4_k || form == q6_k ? 256 : form <= mxfp4 ? 32 : form == nvfp4 ? 16 : 8;
}

class weight_case {
public:
    weight_case(weight_form of, int rows, int depth, std::mt19937& random, int group_size = 128, double scale = 0.01)
        : form(of), n(rows), k(depth), size_(group_size == -1 ? depth : group_size),
          groups_((depth + size_ - 1) / size_), group_size_(group_size) {
        auto const bytes = [&](std::size_t count) {
            std::vector<std::byte> made(count);
            std::ranges::generate(made, [&] { return static_cast<std::byte>(random()); });
            return made;
        };
        auto const put_scale = [&](std::vector<std::byte>& array, std::size_t at) {
            f16 const next{scale * std::uniform_real_distribution(-1.0, 1.0)(random)};
            std::memcpy(&array[at], &next, 2);
        };
        if (form <= weight_form::mxfp4) {
            codes = bytes(std::size_t{1} * n * k / block_of(form) * block_bytes());
            for (std::size_t at = 0; at < codes.size(); at += block_bytes()) {
                if (form == weight_form::mxfp4) {
                    codes[at] = static_cast<std::byte>(120 + random() % 8);
                    continue;
                }
                put_scale(codes, at + (form == weight_form::q6_k ? 208 : 0));
                put_scale(codes, at + (form == weight_form::q6_k ? 208 : form == weight_form::q4_k ? 2 : 0));
            }
            return;
        }
        codes = bytes(std::size_t{1} * n * k / 2);
        if (form == weight_form::nvfp4) {
            scales = bytes(std::size_t{1} * n * k / 16);
            clear_nan_scales();
            return;
        }
        zeros = bytes(form == weight_form::compressed ? 0 : std::size_t{1} * n * groups_ / 2);
        scales.resize(std::size_t{2} * n * groups_);
        for (std::size_t at = 0; at < scales.size(); at += 2) {
            put_scale(scales, at);
        }
        g_idx.resize(k);
        std::ranges::generate(g_idx, [this, place = 0]() mutable { return place++ / size_; });
        if (form == weight_form::gptq_permuted) {
            std::ranges::shuffle(g_idx, random);
        }
    }

    weight_form form;
    int n;
    int k;
    std::vector<std::byte> codes;
    std::vector<std::byte> zeros;
    std::vector<std::byte> scales;
    std::vector<std::int32_t> g_idx;
    static constexpr float global_scale = 512;

    weight_planes planes() const {
        using enum weight_form;
        switch (form) {
        case gptq:
        case gptq_permuted:
            return planes_of(gptq_weights{codes, zeros, scales, std::as_bytes(std::span(g_idx)), n, k, group_size_});
        case awq: return planes_of(awq_weights{codes, zeros, scales, n, k, group_size_});
        case compressed:
        case compressed_asymmetric:
            return planes_of(
                compressed_tensors_weights{codes, scales, zeros, {}, n, k, group_size_, element_type::f16});
        case nvfp4: return planes_of(nvfp4_weights{codes, scales, global_scale, n, k});
        default: return planes_of(gguf_weights{static_cast<gguf_type>(form), codes, n, k});
        }
    }

    std::size_t stored_bytes() const {
        return codes.size() + zeros.size() + scales.size() +
               (form == weight_form::gptq_permuted ? 4 * g_idx.size() : 0);
    }

    /// Row by row.
    std::vector<double> values() const {
        std::vector<double> all;
        all.reserve(std::size_t{1} * n * k);
        for (int at = 0; at < n * k; ++at) {
            all.push_back(form <= weight_form::mxfp4
                              ? in_block(std::span(codes).subspan(std::size_t{1} * at / block_of(form) * block_bytes()),
                                         at % block_of(form))
                              : in_arrays(at / k, at % k));
        }
        return all;
    }

private:
    using bytes = std::span<std::byte const>;

    std::size_t block_bytes() const { return std::array{18, 34, 144, 210, 17}.at(static_cast<std::size_t>(form)); }
    void clear_nan_scales() {
        std::ranges::replace_if(
            scales, [](std::byte code) { return (code & std::byte{127}) == std::byte{127}; }, std::byte{0});
    }
    static int byte(bytes array, int at) { return std::to_integer<int>(array[at]); }
    static int nibble(bytes array, int at) { return byte(array, at / 2) >> at % 2 * 4 & 15; }
    static double half(bytes array, int at) {
        return f16::from_bits(static_cast<std::uint16_t>(byte(array, at) | byte(array, at + 1) << 8));
    }

    double in_block(bytes block, int at) const {
        using enum weight_form;
        auto const signed_byte = [&](int place) { return (byte(block, place) ^ 128) - 128; };
        if (form == q8_0) {
            return half(block, 0) * signed_byte(2 + at);
        }
        if (form == q4_0) {
            return half(block, 0) * (nibble(block, 4 + at % 16 * 2 + at / 16) - 8);
        }
        if (form == mxfp4) {
            return std::ldexp(e2m1::from_bits(nibble(block, 2 + at % 16 * 2 + at / 16)), byte(block, 0) - 127);
        }
        if (form == q6_k) {
            int const low = nibble(block, 2 * (at / 128 * 64 + at % 64) + at % 128 / 64);
            int const high = byte(block, 128 + at / 128 * 32 + at % 32) >> at % 128 / 32 * 2 & 3;
            return half(block, 208) * signed_byte(192 + at / 16) * (16 * high + low - 32);
        }
        int const part = at / 32;
        int const scale =
            part < 4 ? byte(block, 4 + part) % 64 : byte(block, 8 + part) % 16 + byte(block, part) / 64 * 16;
        int const least =
            part < 4 ? byte(block, 8 + part) % 64 : byte(block, 8 + part) / 16 + byte(block, 4 + part) / 64 * 16;
        return half(block, 0) * scale * nibble(block, 2 * (16 + part / 2 * 32 + at % 32) + part % 2) -
               half(block, 2) * least;
    }

    double in_arrays(int row, int at) const {
        using enum weight_form;
        if (form == nvfp4) {
            return double{e2m1::from_bits(nibble(codes, row * k + at))} *
                   e4m3::from_bits(byte(scales, (row * k + at) / 16)) / global_scale;
        }
        int const group = g_idx[at];
        if (form == awq) {
            constexpr std::array order{0, 2, 4, 6, 1, 3, 5, 7};
            int const column = row / 8 * 8 + static_cast<int>(std::ranges::find(order, row % 8) - order.begin());
            return (nibble(codes, at * n + column) - nibble(zeros, group * n + column)) *
                   half(scales, 2 * (group * n + row));
        }
        if (form == gptq || form == gptq_permuted) {
            return (nibble(codes, (at / 8 * n + row) * 8 + at % 8) - (nibble(zeros, group * n + row) + 1) % 16) *
                   half(scales, 2 * (group * n + row));
        }
        int const zero = zeros.empty() ? 8 : nibble(zeros, (row / 8 * groups_ + group) * 8 + row % 8);
        return (nibble(codes, row * k + at) - zero) * half(scales, 2 * (row * groups_ + group));
    }

    int size_;
    int groups_;
    int group_size_;
};

} // namespace kernelmill::test

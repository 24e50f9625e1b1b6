// GGUF's blocks, taken apart into planes. The layouts are those of ggml's ggml-common.h and ggml-quants.c.
#include <kernelmill/define/typed/functions.hpp>
#include <kernelmill/kernels/weights/host_arrays.hpp>
#include <kernelmill/support/ranges.hpp>

#include <array>

namespace kernelmill {
namespace detail {

inline dynamic::value decode_q4_0(weight_values const& w) { return cast(w.type, w["codes"]) - 8; }

inline dynamic::value decode_codes(weight_values const& w) { return cast(w.type, w["codes"]); }

/// Each plane of scales holds two fields, so that a tile takes fewer copies.
inline dynamic::value decode_q4_k(weight_values const& w) {
    using enum element_type;
    auto const field = [&](int shift, int byte) {
        // The byte becomes the fraction of 2^23, which the multiply-add takes away again exactly.
        dynamic::value const factor = cast(f32, reinterpret(f16, w["super scales"] >> shift));
        dynamic::value const both = cast(u32, w["scales"]);
        return multiply_add(reinterpret(f32, (byte == 0 ? both & 255 : both >> 8) | 0x4b00'0000), factor,
                            factor * -0x1p23);
    };
    dynamic::value const scale = field(0, 0);
    dynamic::value const least = field(16, 1);
    if (w.type == f32) {
        return multiply_add(cast(f32, w["codes"]), scale, -least);
    }
    // About the middle code, the terms are no larger than the weights, and so are their errors in 16 bits.
    return multiply_add(cast(w.type, w["codes"]) - 8, cast(w.type, scale),
                        cast(w.type, multiply_add(scale, 8, -least)));
}

inline dynamic::value decode_q6_k(weight_values const& w) {
    using enum element_type;
    dynamic::value const high = cast(u32, w["high bits"]) >> (w.place & 3) * 2 & 3;
    dynamic::value const code = cast(i32, high * 16 + cast(u32, w["codes"])) - 32;
    return cast(w.type, cast(f32, code) * (cast(f32, w["super scales"]) * cast(f32, w["scales"])));
}

/// Of the low half of the byte. It stops at 6.
inline std::byte twice_e2m1(std::byte code) {
    int const size = std::to_integer<int>(code) & 7;
    return (code & std::byte{8}) | static_cast<std::byte>(std::min({2 * size, size + 2, 7}));
}

/// Writes one block after another to the planes, whose rows are whole blocks.
class gguf_reader {
public:
    using bytes = std::span<std::byte const>;

    explicit gguf_reader(weight_planes& made) : made_(made), filled_(made.planes.size()) {}

    void q4_0(bytes block) {
        append(1, block.first(2));
        append_halves(block.subspan(2));
    }
    void q8_0(bytes block) {
        append(1, block.first(2));
        append(0, block.subspan(2));
    }
    /// ggml reads the scale 255 as 2^128, where the OCP has NaN. Such a block becomes 2^127 times twice its codes.
    void mxfp4(bytes block) {
        if (block[0] != std::byte{255}) {
            append(1, block.first(1));
            append_halves(block.subspan(1));
            return;
        }
        std::array<std::byte, 16> doubled{};
        ranges::transform(block.subspan(1), doubled.begin(),
                          [](std::byte pair) { return twice_e2m1(pair) | twice_e2m1(pair >> 4) << 4; });
        append(1, std::byte{254});
        append_halves(doubled);
    }
    void q4_k(bytes block) {
        append(2, block.first(4));
        bytes const packed = block.subspan(4, 12);
        for (int part = 0; part < 8; ++part) {
            for (int field = 0; field < 2; ++field) {
                std::byte const low = packed[part % 4 + 4 * field];
                append(1, part < 4 ? low & std::byte{63}
                                   : (packed[part + 4] >> 4 * field & std::byte{15}) | low >> 6 << 4);
            }
        }
        for (int part = 0; part < 4; ++part) {
            append_halves(block.subspan(16 + 32 * part, 32));
        }
    }
    void q6_k(bytes block) {
        for (int half = 0; half < 2; ++half) {
            append_halves(block.subspan(64 * half, 64));
            bytes const high = block.subspan(128 + 32 * half, 32);
            for (int first = 0; first < 128; first += 4) {
                std::byte four{};
                for (int at = 0; at < 4; ++at) {
                    four |= (high[first % 32 + at] >> first / 32 * 2 & std::byte{3}) << 2 * at;
                }
                append(1, four);
            }
        }
        append(2, block.subspan(192, 16));
        append(3, block.subspan(208));
    }

private:
    void append(std::size_t plane, std::byte next) { made_.planes[plane].bytes[filled_[plane]++] = next; }
    void append(std::size_t plane, bytes more) {
        ranges::for_each(more, [&](std::byte next) { append(plane, next); });
    }
    /// The low halves of the bytes are the first codes, and the high halves the rest.
    void append_halves(bytes codes) {
        for (int const shift : {0, 4}) {
            for (std::size_t at = 0; at < codes.size(); at += 2) {
                append(0, (codes[at] >> shift & std::byte{15}) | codes[at + 1] >> shift << 4);
            }
        }
    }

    weight_planes& made_;
    std::vector<std::size_t> filled_;
};

struct gguf_layout {
    std::string_view name;
    int weights = 0;
    int bytes = 0;
    void (gguf_reader::*read)(gguf_reader::bytes) = nullptr;
    dynamic::value (*decode)(weight_values const&) = nullptr;
    std::vector<weight_plane> planes;
    /// A weight is at most so many times the largest scale of the last plane.
    double most = 0;
};

inline gguf_layout layout_of(gguf_type type) {
    using enum element_type;
    switch (type) {
    case gguf_type::q4_0:
        return {"Q4_0", 32, 18, &gguf_reader::q4_0, decode_q4_0, {{"codes", u4}, {"scales", f16, 32}}, 8};
    case gguf_type::q8_0:
        return {"Q8_0", 32, 34, &gguf_reader::q8_0, decode_codes, {{"codes", i8}, {"scales", f16, 32}}, 128};
    case gguf_type::q4_k:
        return {"Q4_K",      256,
                144,         &gguf_reader::q4_k,
                decode_q4_k, {{"codes", u4}, {"scales", u16, 32}, {"super scales", u32, 256}},
                16 * 63};
    case gguf_type::q6_k:
        return {"Q6_K",      256,
                210,         &gguf_reader::q6_k,
                decode_q6_k, {{"codes", u4}, {"high bits", u8, 4}, {"scales", i8, 16}, {"super scales", f16, 256}},
                32 * 128};
    case gguf_type::mxfp4:
        return {"MXFP4", 32, 17, &gguf_reader::mxfp4, decode_codes, {{"codes", e2m1}, {"scales", e8m0, 32}}, 6};
    }
    fail("{} is no km::gguf_type", static_cast<int>(type));
}

} // namespace detail

KERNELMILL_INLINE weight_planes planes_of(gguf_weights const& stored) {
    detail::gguf_layout const layout = detail::layout_of(stored.type);
    detail::check_weight_shape(layout.name, stored.n, stored.k);
    if (stored.k % layout.weights != 0) {
        detail::fail("{} has blocks of {}, so k cannot be {}", layout.name, layout.weights, stored.k);
    }
    detail::check_array(layout.name, "array", stored.bytes, stored.n, stored.k / layout.weights * layout.bytes);
    weight_planes made{stored.n, stored.k, {}, layout.decode, layout.planes.size() == 2 ? "scales" : ""};
    for (weight_plane const& plane : layout.planes) {
        made.planes.push_back(detail::blank_plane(plane.name, plane.type, plane.block, stored.n, stored.k));
    }
    detail::gguf_reader reader(made);
    for (std::size_t at = 0; at < stored.bytes.size(); at += layout.bytes) {
        (reader.*layout.read)(stored.bytes.subspan(at, layout.bytes));
    }
    bool const is_power = stored.type == gguf_type::mxfp4;
    made.largest =
        layout.most * detail::largest_size(is_power ? element_type::e8m0 : element_type::f16, made.planes.back().bytes);
    return made;
}

KERNELMILL_INLINE weight_planes planes_of(nvfp4_weights const& stored) {
    int const block = 16;
    detail::check_weight_shape("NVFP4", stored.n, stored.k);
    if (stored.k % block != 0) {
        detail::fail("NVFP4 has blocks of {}, so k cannot be {}", block, stored.k);
    }
    // By its bits, so that no flag of the compiler lets NaN through.
    if (auto const exponent = std::bit_cast<std::uint32_t>(stored.weight_global_scale) >> 23U & 0xffU;
        exponent == 0 || exponent == 0xff) {
        detail::fail("NVFP4's weight_global_scale is {}; it divides, so it must be a normal number",
                     stored.weight_global_scale);
    }
    detail::check_array("NVFP4", "weight_packed", stored.weight_packed, stored.n, stored.k / 2);
    detail::check_array("NVFP4", "weight_scale", stored.weight_scale, stored.n, stored.k / block);
    return {stored.n,
            stored.k,
            {{"codes", element_type::e2m1, 1, {stored.weight_packed.begin(), stored.weight_packed.end()}},
             {"scales", element_type::e4m3, block, {stored.weight_scale.begin(), stored.weight_scale.end()}}},
            detail::decode_codes,
            "scales",
            1 / stored.weight_global_scale,
            6 * detail::largest_size(element_type::e4m3, stored.weight_scale)};
}

} // namespace kernelmill

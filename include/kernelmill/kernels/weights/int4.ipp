// Integers of 4 bits with a scale and a zero point for each group: GPTQ, AWQ and compressed-tensors.
#include <kernelmill/define/typed/functions.hpp>
#include <kernelmill/kernels/weights/host_arrays.hpp>
#include <kernelmill/kernels/weights/storage.hpp>

#include <numeric>

namespace kernelmill {
namespace detail {

KERNELMILL_INLINE dynamic::value decode_int4(weight_values const& w) {
    // Weights whose zero points are all 8 keep none.
    bool const has_zeros = w.planes.size() > 2;
    return has_zeros ? cast(w.type, w["codes"]) - cast(w.type, w["zeros"]) : cast(w.type, w["codes"]) - 8;
}

/// The formats differ only in where they keep each number.
class int4_reader {
public:
    int4_reader(std::string_view format, std::int64_t n, std::int64_t k, std::int64_t group_size,
                element_type scale_type)
        : format_(format), n_(n), k_(k), scale_type_(scale_type) {
        check_weight_shape(format, n, k);
        if (group_size != -1 && (group_size < 2 || group_size > most_extent)) {
            fail("{}'s group size is {}; it must be at least 2, or -1 for all of k", format, group_size);
        }
        size_ = std::max<std::int64_t>(2, group_size == -1 ? k : std::min(group_size, k));
        if (!is_block_size(size_)) {
            fail("{}'s groups have {} places; the limit is {}", format, size_, longest_tensor_block);
        }
        if (!is_float(scale_type) || scale_type == element_type::f64) {
            fail("{}'s scales are {}; they must be f16, bf16 or f32", format, name_of(scale_type));
        }
    }

    std::int64_t groups() const { return ceil_divide(k_, size_); }

    void check(std::string_view name, std::span<std::byte const> array, std::int64_t rows,
               std::int64_t row_bytes) const {
        check_array(formatted("with n = {}, k = {} and groups of {}, {}", n_, k_, size_, format_), name, array, rows,
                    row_bytes);
    }

    /// `code` takes a row and a place, and the other two a row and a group. `scale` gives an index into `scales`.
    weight_planes read(std::span<std::byte const> g_idx, std::span<std::byte const> scales, auto code, auto zero,
                       auto scale) const {
        using enum element_type;
        auto const block = static_cast<int>(size_);
        weight_planes made{n_,
                           k_,
                           {blank_plane("codes", u4, 1, n_, k_), blank_plane("scales", scale_type_, block, n_, k_),
                            blank_plane("zeros", u8, block, n_, k_)},
                           decode_int4,
                           "scales"};
        made.largest = 16 * largest_size(scale_type_, scales);
        made.order = order_of(g_idx);
        int const scale_bytes = bytes_of(scale_type_);
        for (std::int64_t row = 0; row < n_; ++row) {
            std::byte* const codes = made.planes[0].bytes.data() + row * bytes_of(u4, k_);
            for (std::int64_t at = 0; at < k_; ++at) {
                codes[at / 2] |=
                    static_cast<std::byte>(code(row, made.order.empty() ? at : made.order[at]) << at % 2 * 4);
            }
            for (std::int64_t group = 0; group < groups(); ++group) {
                std::memcpy(&made.planes[1].bytes[(row * groups() + group) * scale_bytes],
                            &scales[scale(row, group) * scale_bytes], scale_bytes);
                made.planes[2].bytes[row * groups() + group] = static_cast<std::byte>(zero(row, group));
            }
        }
        return made;
    }

private:
    /// The places, sorted by their groups; or nothing if they are in that order.
    std::vector<std::int32_t> order_of(std::span<std::byte const> g_idx) const {
        if (g_idx.empty()) {
            return {};
        }
        check("g_idx", g_idx, k_, 4);
        auto const group_of = [&](std::int32_t place) {
            return static_cast<std::int64_t>(number_at(element_type::i32, g_idx, place));
        };
        std::vector<std::int32_t> order(k_);
        std::iota(order.begin(), order.end(), 0);
        std::ranges::sort(order, {}, [&](std::int32_t place) { return std::pair{group_of(place), place}; });
        for (std::int64_t at = 0; at < k_; ++at) {
            if (group_of(order[at]) != at / size_) {
                fail("{}'s g_idx puts place {} in group {}, but each of the {} groups must have {} places, and the "
                     "last what is left",
                     format_, order[at], group_of(order[at]), groups(), size_);
            }
        }
        return std::ranges::is_sorted(order) ? std::vector<std::int32_t>{} : order;
    }

    std::string_view format_;
    std::int64_t n_;
    std::int64_t k_;
    element_type scale_type_;
    std::int64_t size_ = 0;
};

/// Field `field` of the i32 at `word`, from the low bits up.
inline unsigned nibble_at(std::span<std::byte const> words, std::int64_t word, std::int64_t field) {
    return std::to_integer<unsigned>(words[4 * word + field / 2]) >> field % 2 * 4 & 15U;
}

} // namespace detail

/// A zero point is from 0 to 15 and is stored less one, so 15 stands for 0, as in AutoGPTQ's CUDA and exllama kernels.
/// Its Triton kernels and vLLM's read 16, which the quantiser never gives.
KERNELMILL_INLINE weight_planes planes_of(gptq_weights const& stored) {
    detail::int4_reader const reader("GPTQ", stored.n, stored.k, stored.group_size, stored.scale_type);
    std::int64_t const n = stored.n;
    std::int64_t const words = detail::ceil_divide(n, 8);
    reader.check("qweight", stored.qweight, detail::ceil_divide(stored.k, 8), 4 * n);
    reader.check("qzeros", stored.qzeros, reader.groups(), 4 * words);
    reader.check("scales", stored.scales, reader.groups(), n * detail::bytes_of(stored.scale_type));
    return reader.read(
        stored.g_idx, stored.scales,
        [&](std::int64_t row, std::int64_t place) {
            return detail::nibble_at(stored.qweight, place / 8 * n + row, place % 8);
        },
        [&](std::int64_t row, std::int64_t group) {
            return (detail::nibble_at(stored.qzeros, group * words + row / 8, row % 8) + (stored.v2 ? 0 : 1)) % 16;
        },
        [&](std::int64_t row, std::int64_t group) { return group * n + row; });
}

/// A word holds eight rows, the even ones first.
KERNELMILL_INLINE weight_planes planes_of(awq_weights const& stored) {
    detail::int4_reader const reader("AWQ", stored.n, stored.k, stored.group_size, stored.scale_type);
    std::int64_t const words = detail::ceil_divide(stored.n, 8);
    reader.check("qweight", stored.qweight, stored.k, 4 * words);
    reader.check("qzeros", stored.qzeros, reader.groups(), 4 * words);
    reader.check("scales", stored.scales, reader.groups(), stored.n * detail::bytes_of(stored.scale_type));
    auto const field_of = [words](std::span<std::byte const> array) {
        return [=](std::int64_t row, std::int64_t line) {
            return detail::nibble_at(array, line * words + row / 8, row % 8 / 2 + row % 2 * 4);
        };
    };
    return reader.read({}, stored.scales, field_of(stored.qweight), field_of(stored.qzeros),
                       [&](std::int64_t row, std::int64_t group) { return group * stored.n + row; });
}

/// Codes and zero points are both stored plus 8.
KERNELMILL_INLINE weight_planes planes_of(compressed_tensors_weights const& stored) {
    detail::int4_reader const reader("compressed-tensors", stored.n, stored.k, stored.group_size, stored.scale_type);
    std::int64_t const words = detail::ceil_divide(stored.k, 8);
    std::int64_t const groups = reader.groups();
    reader.check("weight_packed", stored.weight_packed, stored.n, 4 * words);
    reader.check("weight_scale", stored.weight_scale, stored.n, groups * detail::bytes_of(stored.scale_type));
    if (!stored.weight_zero_point.empty()) {
        reader.check("weight_zero_point", stored.weight_zero_point, detail::ceil_divide(stored.n, 8), 4 * groups);
    }
    // A layer whose order was never worked out keeps a g_idx of -1 throughout.
    bool const is_unset = std::ssize(stored.weight_g_idx) == 4 * stored.k &&
                          std::ranges::count(stored.weight_g_idx, std::byte{255}) == 4 * stored.k;
    return reader.read(
        is_unset ? std::span<std::byte const>{} : stored.weight_g_idx, stored.weight_scale,
        [&](std::int64_t row, std::int64_t place) {
            return detail::nibble_at(stored.weight_packed, row * words + place / 8, place % 8);
        },
        [&](std::int64_t row, std::int64_t group) {
            return stored.weight_zero_point.empty()
                       ? 8
                       : detail::nibble_at(stored.weight_zero_point, row / 8 * groups + group, row % 8);
        },
        [&](std::int64_t row, std::int64_t group) { return row * groups + group; });
}

} // namespace kernelmill

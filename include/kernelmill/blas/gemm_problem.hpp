// What a GEMM is given: D = activation(alpha op(A) op(B) + beta C + bias), with BLAS's meanings, and with hipBLASLt's
// for the scales of all four and for the rest of the epilogue.
#pragma once

#include <kernelmill/runtime/memory/buffer.hpp>

#include <optional>

namespace kernelmill {

/// `swish` is x sigmoid(x), and `clamp` is max(clamp_low, min(x, clamp_high)).
enum class activation : std::uint8_t { none, relu, gelu, swish, clamp, sigmoid };

/// What a bias gradient is the sums of: each row of D, each row of op(A), or each column of op(B).
enum class bias_source : std::uint8_t { d, a, b };

/// What multiplies the elements of op(A) or op(B). A line is a row of op(A), or a column of op(B).
enum class scale_mode : std::uint8_t {
    none,
    /// One f32, for the whole batch. With f64 sums, it and the vector are f64.
    single,
    /// One f32 for each line, the same for the whole batch.
    vector,
    /// One e8m0 for each 32 or 16 along k. Those of a line follow each other, then the lines, then the matrices.
    block_32,
    block_16,
    /// As `block_32`, with each matrix's scales in the order that `swizzle_scales` makes.
    block_32_swizzled,
    /// One f32 for each 128 along k. Those of all the lines follow each other, then the blocks, then the matrices.
    block_128,
    /// One f32 for each 128 lines and 128 along k. The blocks along k follow each other, then those of the lines, then
    /// the matrices.
    block_128x128,
    /// As `block_32` and `block_16`, with scales of e4m3.
    block_32_e4m3,
    block_16_e4m3,
};

/// Matrices are column-major. op(A) is m x k, op(B) is k x n, C and D are m x n, and the bias has m elements.
struct gemm_problem {
    std::int64_t m = 0;
    std::int64_t n = 0;
    std::int64_t k = 0;
    std::int64_t batch = 1;
    bool transpose_a = false;
    bool transpose_b = false;

    /// Needed only for operands that have no type of their own. Left out, B and D have A's, and C and the bias D's.
    std::optional<element_type> a_type = {};
    std::optional<element_type> b_type = {};
    std::optional<element_type> c_type = {};
    std::optional<element_type> d_type = {};
    std::optional<element_type> bias_type = {};

    /// In elements, from one column to the next. Left out, columns follow each other, each from a whole byte.
    std::optional<std::int64_t> lda = {};
    std::optional<std::int64_t> ldb = {};
    std::optional<std::int64_t> ldc = {};
    std::optional<std::int64_t> ldd = {};
    /// In elements, from one matrix of the batch to the next; 0 repeats an input. Left out, they follow each other.
    std::optional<std::int64_t> stride_a = {};
    std::optional<std::int64_t> stride_b = {};
    std::optional<std::int64_t> stride_c = {};
    std::optional<std::int64_t> stride_d = {};

    /// If it is 0, A and B are not read. It and `beta` are rounded to f32, unless the epilogue is in f64 or i32.
    double alpha = 1;
    /// If it is 0, C is not read.
    double beta = 0;
    kernelmill::activation activation = activation::none;

    scale_mode scale_a = scale_mode::none;
    scale_mode scale_b = scale_mode::none;

    /// The limits of `activation::clamp`, rounded as `alpha` is.
    double clamp_low = 0;
    double clamp_high = detail::double_from(detail::real_bits::infinity);

    /// E, the activation's input, is m x n. Left out, it has D's type, and its columns and matrices follow each
    /// other.
    std::optional<element_type> e_type = {};
    std::optional<std::int64_t> lde = {};
    std::optional<std::int64_t> stride_e = {};

    /// In elements, from one matrix's bias, or bias gradient, to the next. With 0 the whole batch shares one.
    std::int64_t stride_bias = 0;
    kernelmill::bias_source bias_source = bias_source::d;
};

namespace detail {

/// Where an operand is. It owns nothing.
struct operand_place {
    bool given = false;
    void const* first = nullptr;
    std::optional<element_type> type = {};
    /// Null for a raw pointer.
    device_memory const* memory = nullptr;
};

template <class T>
concept operand_element = element<T> || std::same_as<T, std::byte> || std::same_as<T, void>;

/// A buffer or a device pointer, of an element type or of raw bytes. A null pointer is no operand.
template <bool Written>
struct gemm_operand : operand_place {
    gemm_operand() = default;
    gemm_operand(std::nullptr_t) {}

    template <class T>
        requires operand_element<std::remove_const_t<T>> && (!(Written && std::is_const_v<T>))
    gemm_operand(T* pointer) : operand_place{pointer != nullptr, pointer} {
        if constexpr (element<std::remove_const_t<T>>) {
            type = element_type_of<std::remove_const_t<T>>;
        }
    }

    template <operand_element T>
    gemm_operand(buffer<T>& held) : gemm_operand(held.data(), memory_of(held)) {}

    template <operand_element T>
        requires(!Written)
    gemm_operand(buffer<T> const& held) : gemm_operand(held.data(), memory_of(held)) {}

private:
    gemm_operand(auto* pointer, device_memory const& whole) : gemm_operand(pointer) {
        given = true;
        memory = &whole;
    }
};

} // namespace detail

/// Each is a `buffer`, whose size is checked, or a device pointer. What is not read may be left out. C may be D.
struct gemm_operands {
    detail::gemm_operand<false> a = {};
    detail::gemm_operand<false> b = {};
    detail::gemm_operand<false> c = {};
    detail::gemm_operand<true> d = {};
    /// Added to every column, if it is given.
    detail::gemm_operand<false> bias = {};
    /// As the problem's modes say.
    detail::gemm_operand<false> scale_a = {};
    detail::gemm_operand<false> scale_b = {};
    /// Single scales, if they are given: of C, and of the result before it is rounded to D's type.
    detail::gemm_operand<false> scale_c = {};
    detail::gemm_operand<false> scale_d = {};
    /// One factor for each row, which multiplies `alpha`.
    detail::gemm_operand<false> alpha_vector = {};
    /// Gets the activation's input, for a backward pass.
    detail::gemm_operand<true> e_output = {};
    /// Makes this a backward pass: the result is multiplied by the activation's slope at E, and not activated.
    detail::gemm_operand<false> e_input = {};
    /// Gets the sums that the problem's `bias_source` names. It has the bias's type and stride.
    detail::gemm_operand<true> bias_gradient = {};
    /// Gets the largest magnitude among the results, before `scale_d`: one number of the epilogue's type.
    detail::gemm_operand<true> amax_d = {};
};

} // namespace kernelmill

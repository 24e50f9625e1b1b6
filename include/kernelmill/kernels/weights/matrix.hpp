// The weights of a ready-made product, packed or not: what a definition makes of them, and their arguments.
#pragma once

#include <kernelmill/define/typed/functions.hpp>
#include <kernelmill/kernels/matrix_operand.hpp>
#include <kernelmill/kernels/sequence.hpp>
#include <kernelmill/kernels/weights/storage.hpp>

namespace kernelmill::detail {

struct matrix_kind {
    /// Of a plain tensor, with the rows and the places along k that share a scale, if it has any.
    element_type type{};
    element_type scale_type{};
    int scale_rows = 0;
    int scale_block = 0;
    /// It has no planes unless the weights are packed.
    weight_format format;
    /// What the decoder computes in, and the type of the operands.
    element_type arithmetic{};
    element_type multiplied{};
    /// Scaling the sums is then less work than scaling the weights.
    bool has_few_rows = false;

    bool is_packed() const { return format.decode != nullptr; }
    bool operator==(matrix_kind const&) const = default;
};

struct matrix_product {
    dynamic::value sums;
    /// If there is one, it multiplies the sum over all of k.
    std::optional<dynamic::value> factor = {};

    dynamic::value finished(dynamic::value const& total) const { return factor ? total * *factor : total; }
};

/// The sum along "k" of `x` times the matrix, whose other dimension is "n". With a `group`, the tensors have that
/// dimension first.
KERNELMILL_INLINE matrix_product times_matrix(dynamic& kernel, dynamic::value const& x, matrix_kind const& kind,
                                              std::string const& name, std::optional<dynamic::value> const& group);

/// A decoder's multiply-add may then be one instruction on a pair.
inline schedule with_fused_multiply_adds(schedule const& wanted) {
    code_options options = wanted.options();
    options.fuse_multiply_adds = true;
    return wanted.options(options);
}

/// One call's matrix.
struct bound_matrix {
    matrix_kind kind;
    std::int64_t groups = 1;
    std::int64_t n = 0;
    std::int64_t k = 0;
    std::vector<argument> arguments;
};

/// `x` is the type of the other operand, which has so many `rows` in all. Unless it `is_grouped`, packed weights have
/// one group, which the arguments lack.
KERNELMILL_INLINE bound_matrix bind_packed(device const& where, std::string const& name, packed_weights const& weights,
                                           element_type x, std::int64_t rows, bool is_grouped);
/// `scales` may be left out. They are for blocks of `block` along k.
KERNELMILL_INLINE bound_matrix bind_groups(device const& where, std::string_view kernel, std::string const& name,
                                           matrix_operand const& given, operand const& scales, std::int64_t block,
                                           element_type x, std::int64_t rows);
/// `x` (row, k), with its places along k in the order of the weights, if they have one.
KERNELMILL_INLINE view_data in_order_of(launch_sequence& launches, packed_weights const& weights, view_data const& x);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/kernels/weights/matrix.ipp>
#endif

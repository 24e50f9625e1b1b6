// A checked kernel definition as plain data: what the builder produces and the generator takes.
#pragma once

#include <kernelmill/define/limits.hpp>
#include <kernelmill/numeric/element_type.hpp>
#include <kernelmill/support/bounded_vector.hpp>
#include <kernelmill/support/id.hpp>
#include <kernelmill/support/kind_set.hpp>

#include <string>
#include <vector>

namespace kernelmill::detail {

using term_id = id<struct term_tag>;

/// Bit i stands for dimension i of a definition.
using dimension_set = std::uint32_t;
constexpr dimension_set only(int dimension) { return dimension_set{1} << dimension; }

enum class function : std::uint8_t {
    add,
    subtract,
    multiply,
    negate,
    relu,
    gelu,
    divide,
    min,
    max,
    abs,
    exp,
    exp2,
    log2,
    reciprocal,
    sqrt,
    rsqrt,
    tanh,
    sigmoid,
    silu
};

namespace term {

struct tensor {
    int index = 0;
};
struct scalar {
    int index = 0;
};
struct constant {
    double value = 0;
};
struct cast {
    term_id operand;
};
/// The operands have the result's type.
struct apply {
    function which{};
    bounded_vector<term_id, 3> operands;
};
/// The operands have one type, and hold no contraction. The sum is in f32, then rounded to the result's type.
struct contraction {
    term_id left;
    term_id right;
    int dimension = 0;
};

/// Combines the operand's elements along a dimension by `add`, `min` or `max`, in f32. A definition that has one has no
/// contraction, and reduces along no other dimension.
struct reduction {
    function which{};
    term_id operand;
    int dimension = 0;
};

using all_kinds = kind_set<tensor, scalar, constant, cast, apply, contraction, reduction>;

} // namespace term

struct term_node {
    term::all_kinds::variant kind;
    element_type type{};
    dimension_set dimensions = 0;
};

struct tensor_declaration {
    std::string name;
    element_type type{};
    /// Indices into `definition::dimensions`, outermost first.
    bounded_vector<int, most_axes> dimensions;
};

struct scalar_declaration {
    std::string name;
    element_type type{};
};

/// The value has the tensor's type, and no dimension that the tensor lacks.
struct store_declaration {
    int tensor = 0;
    term_id value;
};

/// Equal terms are one row, and a term follows its operands. Everything declared is used. There is at least one store;
/// all stores have the same set of dimensions, and no two have the same tensor. No store has a contracted dimension.
/// Terms read what the tensors held before the launch.
struct definition {
    std::string name;
    std::vector<std::string> dimensions;
    std::vector<tensor_declaration> tensors;
    std::vector<scalar_declaration> scalars;
    table<term_id, term_node> terms;
    std::vector<store_declaration> stores;
};

} // namespace kernelmill::detail

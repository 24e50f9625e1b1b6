// The values of a definition.
#pragma once

#include <kernelmill/define/limits.hpp>
#include <kernelmill/expr/function.hpp>
#include <kernelmill/support/bounded_vector.hpp>
#include <kernelmill/support/id.hpp>
#include <kernelmill/support/kind_set.hpp>

namespace kernelmill::detail {

using term_id = id<struct term_tag>;

/// Bit i stands for dimension i of a definition.
using dimension_set = std::uint32_t;

constexpr dimension_set only(int dimension) { return dimension_set{1} << dimension; }

constexpr dimension_set set_of(bounded_vector<int, most_axes> const& axes) {
    dimension_set set = 0;
    for (int const number : axes) {
        set |= only(number);
    }
    return set;
}

/// The place along a dimension is a value, of any integer type.
struct indexed_axis {
    int dimension = 0;
    term_id place;

    bool operator==(indexed_axis const&) const = default;
};

using indexed_axes = bounded_vector<indexed_axis, most_indexed_axes>;

namespace term {

struct tensor {
    int index = 0;

    bool operator==(tensor const&) const = default;
};

struct scalar {
    int index = 0;

    bool operator==(scalar const&) const = default;
};

struct constant {
    std::uint64_t bits = 0;

    bool operator==(constant const&) const = default;
};

struct cast {
    term_id operand;
    conversion how = conversion::plain;

    bool operator==(cast const&) const = default;
};

/// The operands' types follow `rule_of(which)`.
struct apply {
    function which{};
    bounded_vector<term_id, 3> operands;

    bool operator==(apply const&) const = default;
};

/// The sum is in the `sum` of its `product_types`, then converted to the result's type, which is no small float.
struct contraction {
    term_id left;
    term_id right;
    int dimension = 0;
    /// Each is none; or a tensor of e8m0 with a scale for each `block` places along the dimension; or an f32 that is
    /// the
    /// same for `promoted` places.
    term_id left_scales;
    term_id right_scales;
    int block = 0;
    int promoted = 0;

    bool operator==(contraction const&) const = default;
};

/// Combines the operand's elements along a dimension by `add`, `min` or `max`: in its own type, but in f32 for a
/// narrower float and in 32 bits for a narrower integer.
struct reduction {
    function which{};
    term_id operand;
    int dimension = 0;

    bool operator==(reduction const&) const = default;
};

/// The same within each block of neighbouring places, all of which get the result. It needs no more than one tile.
struct block_reduction {
    function which{};
    term_id operand;
    int dimension = 0;
    int block = 0;

    bool operator==(block_reduction const&) const = default;
};

/// A number that says where an element is, or how a tensor lies. Only a `position` has its dimension.
struct place {
    enum class of : std::uint8_t { position, extent, stride, tile_index, tile_size, workgroup };

    of what = of::position;
    /// -1 for the workgroup's number.
    int dimension = 0;
    /// Of a stride.
    int tensor = -1;

    bool operator==(place const&) const = default;
};

/// Elements of a tensor, or of a variable in LDS; zero where a place is out of range. It has the other dimensions of
/// that, and those of the places.
struct gather {
    int tensor = -1;
    int variable = -1;
    indexed_axes axes;

    bool operator==(gather const&) const = default;
};

/// In a tile program: what it holds when the statement runs.
struct variable {
    int index = 0;

    bool operator==(variable const&) const = default;
};

using all_kinds =
    kind_set<tensor, scalar, constant, cast, apply, contraction, reduction, block_reduction, place, gather, variable>;

} // namespace term

/// What a kernel's type says of it, so that only the code for those is instantiated.
using definition_kinds = kinds_plus<term::all_kinds, costly_functions>;

struct term_node {
    term::all_kinds::variant kind;
    element_type type{};
    dimension_set dimensions = 0;

    bool operator==(term_node const&) const = default;
};

} // namespace kernelmill::detail

// A checked kernel definition as plain data: what the builder produces and the generator takes.
#pragma once

#include <kernelmill/define/statement_kind.hpp>
#include <kernelmill/define/terms.hpp>
#include <kernelmill/support/lean_vector.hpp>

#include <memory>
#include <string>
namespace kernelmill::detail {

struct attached_pass;
struct tile_program;

struct tensor_declaration {
    std::string name;
    element_type type{};
    /// Indices into `definition::dimensions`, outermost first.
    bounded_vector<int, most_axes> dimensions;
    /// By axis: how many neighbouring places along the dimension share one element.
    bounded_vector<int, most_axes> blocks;
    /// Those along which some gather or scatter picks its places.
    dimension_set indexed = 0;
    /// Those of them along which the places differ within a tile.
    dimension_set spread = 0;

    /// In the workspace, an element narrower than a byte has a byte to itself.
    bool unpacked = false;

    int bits() const { return unpacked ? 8 * bytes_of(type) : bits_of(type); }
    int block_of_axis(std::size_t axis) const { return axis < blocks.size() ? blocks[axis] : 1; }
    int block_along(int dimension) const {
        for (std::size_t axis = 0; axis < dimensions.size(); ++axis) {
            if (dimensions[axis] == dimension) {
                return block_of_axis(axis);
            }
        }
        return 1;
    }

    bool has_blocks() const {
        for (int const size : blocks) {
            if (size > 1) {
                return true;
            }
        }
        return false;
    }

    bool operator==(tensor_declaration const&) const = default;
};

struct scalar_declaration {
    std::string name;
    element_type type{};

    bool operator==(scalar_declaration const&) const = default;
};

struct store_declaration {
    int tensor = 0;
    /// It has the tensor's type, and no dimension that `spanned` lacks.
    term_id value;
    /// The dimensions that the store goes over, outermost first: the tensor's, unless it scatters.
    bounded_vector<int, most_axes> spanned;
    /// Of a scatter. An element whose place is out of range is dropped.
    indexed_axes axes;
    /// Nothing else accesses a tensor that is updated.
    update how = update::replace;

    bool operator==(store_declaration const&) const = default;
};

/// See merged_sides.hpp.
struct merged_side {
    int rows = 0;
    /// The further dimension, and its tile: the rows for each place of the other.
    int further = 0;
    int count = 1;
    /// What the tensors have in place of `rows`; or -1 if none has that.
    int in_tensors = -1;

    bool operator==(merged_side const&) const = default;
};

using merged_sides = bounded_vector<merged_side, 2>;

/// Equal terms are one row, and a term follows its operands. Everything declared is used. There is at least one store,
/// and no two have the same tensor. Terms read what the tensors held before the launch.
struct definition {
    std::string name;
    lean_vector<std::string> dimensions;
    lean_vector<tensor_declaration> tensors;
    lean_vector<scalar_declaration> scalars;
    table<term_id, term_node> terms;
    lean_vector<store_declaration> stores;
    /// With one, the kernel runs its statements, which say when terms are read. `stores` then only lists the tensors
    /// that those write, each with no value and with the dimensions of the grid.
    std::shared_ptr<tile_program const> program;
    /// Only a step has any.
    merged_sides sides;
    /// The user's own.
    lean_vector<std::shared_ptr<attached_pass const>> passes;
};

} // namespace kernelmill::detail

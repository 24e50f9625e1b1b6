// The kinds in the coordinate graph: coordinates, and the transforms that give one index from others.
#pragma once

#include <kernelmill/expr/kinds.hpp>
#include <kernelmill/schedule/access_class.hpp>
#include <kernelmill/schedule/memory_grain.hpp>
#include <kernelmill/schedule/tiling.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

using layout_id = id<struct layout_tag>;

namespace coord {

/// A number. A transform gives it, or an operation binds it.
struct index {
    static constexpr std::string_view name = "index";
    std::string_view meaning;
    expr_facts facts;
};

/// The index along a named dimension. Layouts and sets refer to a dimension by its `number`.
struct dimension {
    static constexpr std::string_view name = "dimension";
    int number = 0;
    expr extent;
    int tile = 1;
    int waves = 1;
    /// The index is `tile_index` x `tile` + `within_tile`.
    coordinate_id tile_index;
    coordinate_id within_tile;
    /// The counter of the loops that go through all its tiles in order.
    coordinate_id counter;
};

/// An axis of a tensor. The place along it is `start`, if there is one, plus the index along `dimension`, if that is
/// not -1, in wrapping arithmetic.
struct tensor_axis {
    int dimension = -1;
    expr start;
    expr extent;
    /// The bytes from one place to the next, where there is a `start`.
    expr stride;

    bool operator==(tensor_axis const&) const = default;
};

/// What else may touch a tensor's memory while the kernel runs.
struct aliasing {
    bool stored = false;
    /// One work-item may read or overwrite what another has stored, so the order of its accesses must be kept.
    bool ordered = false;
    /// An output may lie just where it does. Each element is then read before it is stored, by the same work-item.
    bool in_place = false;
    /// Only tensors with the same number may share memory.
    int group = 0;
    /// Only atomics touch it, and their order does not matter.
    bool updated = false;
};

/// Global memory: all of a tensor, or a view of a part of one.
struct tensor {
    static constexpr std::string_view name = "tensor";
    int argument = 0;
    element_type type{};
    bounded_vector<int, most_axes> dimensions;
    access_class lies;
    /// In bytes, from the tensor's address.
    coordinate_id offset;
    memory_grain grain;
    aliasing aliases;
    /// As they were declared. `offset` leaves out their starts.
    bounded_vector<tensor_axis, most_axes> axes;

    bool is_view() const {
        return ranges::any_of(axes, [](tensor_axis const& axis) { return static_cast<bool>(axis.start); });
    }
    bool is_shifted_along(int dimension) const {
        return ranges::any_of(axes, [&](tensor_axis const& axis) { return axis.start && axis.dimension == dimension; });
    }
    constexpr int inner() const { return dimensions.empty() ? layout_digit::replicated : dimensions.back(); }
};

/// A tensor's current tile, kept from one iteration to the next.
struct window {
    static constexpr std::string_view name = "window";
    coordinate_id tensor;
};

/// Registers. In the defined graph it stands for a whole value, and until layouts are assigned it has none.
struct tile {
    static constexpr std::string_view name = "tile";
    element_type type{};
    dimension_set dimensions = 0;
    lane_layout layout;
    /// Where each work-item's first value lies within the tile along each dimension, if not at 0.
    per_dimension<coordinate_id> origin;
    /// If several work-items hold the same elements: 0 in just one of them.
    coordinate_id replica;
    /// Of sums, how many values one matrix instruction updates; else 0.
    int accumulator_group = 0;
    /// Of an operand of matrix instructions, how many values must lie in consecutive registers, as they did in LDS;
    /// else 0.
    int operand_group = 0;
    /// If it only ever holds integers that follow from indices, arguments and memory that is never stored to: their
    /// expression, which holds no tile and is good wherever the tile is. Any wave can compute it, for any trip of a
    /// loop.
    expr index_value;
    /// Nothing changes it between its assignment and its release, so it needs no registers of its own.
    bool assigned_once = false;
    /// An accumulator that element-wise work touches on each trip of a loop.
    bool mixed_use = false;

    /// Every work-item holds all of its elements.
    bool is_uniform() const {
        for (coordinate_id const start : origin) {
            if (start) {
                return false;
            }
        }
        return true;
    }
};

/// LDS for `slots` tiles, used in turn. If `row_bytes` is not 0, matrix instructions can read it: a tile lies in
/// panels, each with all its rows and that much of each row.
struct ring {
    static constexpr std::string_view name = "ring";
    element_type type{};
    int outer = 0;
    int inner = 0;
    int row_bytes = 0;
    int slots = 1;
    int slot_bytes = 0;
    int first_byte = 0;
    /// How many tiles have gone through it before the current one.
    expr sequence;
    /// In bytes, from the start of a slot: where an element lies, and where it would without the swizzle.
    coordinate_id offset;
    coordinate_id plain_offset;
    /// How many waves store to it; 0 if the tensor mover does.
    int filling_waves = 0;

    /// Arrival barriers, if the target has them: a "full" one for each slot, then an "empty" one for each.
    int first_barrier_byte = 0;
    /// The widest access that its rows' alignment allows.
    int widest_access = widest_access_bytes;
    /// What it holds is read in the body that wrote it, so no loop carries it.
    bool transient = false;
    memory_grain grain{8 * bytes_of(type)};
    data_path path = data_path::registers;
    /// From the places within a tile to the bytes of a slot.
    layout_id layout;
    /// The bytes that are skipped after each `row_bytes`, if whole rows follow each other in place of panels.
    int padding = 0;
    /// Where copies to LDS run in the background: the first of the bits, one for each slot, that stand for them.
    int first_copy_bit = -1;
    /// If there is one, the ring whose arrival barriers and slot steps stand for this one's.
    coordinate_id signalled_by;
    /// Unless it is -1, a cluster's workgroups along this dimension each copy a part of the tile to all of them.
    int multicast_along = -1;
    /// Of scales: they lie in the order of `swizzled_scale_place`.
    bool in_panels = false;
    /// As in the `access_class` of the tensor whose panels it holds.
    bool padded = false;
    /// Of an operand: the dimension that is not summed along.
    int own = -1;
    /// If not 0, it has one element for each block of a tensor, in rows of so many bytes with no swizzle.
    int plain_row_bytes = 0;
    /// How many places along `outer` share a row.
    int outer_block = 1;

    constexpr bool has_blocks() const { return grain.block > 1 || outer_block > 1; }
    /// Of a box of the tensor mover.
    constexpr int box_row_bytes() const { return row_bytes + plain_row_bytes; }
};

using all_kinds = kind_set<index, dimension, tensor, window, tile, ring>;

} // namespace coord

namespace transform {

inline constexpr std::size_t most_parts = 20;

/// `whole` counts through the parts, the first fastest. Walked in reverse, it gives each part.
struct split {
    static constexpr std::string_view name = "split";
    coordinate_id whole;
    bounded_vector<coordinate_id, most_parts> parts;
    bounded_vector<expr, most_parts> sizes;
};

/// `sum` is that of each part times its stride: a tiling, a lane layout, or a tensor's view of memory.
struct join {
    static constexpr std::string_view name = "join";
    coordinate_id sum;
    bounded_vector<coordinate_id, most_parts> parts;
    bounded_vector<expr, most_parts> strides;
};

/// `image` is the byte of LDS at which a layout puts the element at these `places` along the dimensions.
struct placement {
    static constexpr std::string_view name = "placement";
    coordinate_id image;
    layout_id by;
    per_dimension<coordinate_id> places;
};

/// `whole` visits a grid in bands of `band` rows, each band column by column.
struct bands {
    static constexpr std::string_view name = "bands";
    coordinate_id whole;
    coordinate_id row;
    coordinate_id column;
    expr rows;
    expr columns;
    int band = 1;
};

/// `whole` is dealt to `hands` in turn, and `collected` counts through one hand after another.
struct chiplet_remap {
    static constexpr std::string_view name = "chiplet_remap";
    coordinate_id whole;
    coordinate_id collected;
    expr count;
    int hands = 1;
};

/// `reversed` counts down from the last of so many as `whole` counts up.
struct reversal {
    static constexpr std::string_view name = "reversal";
    coordinate_id whole;
    coordinate_id reversed;
    expr count;
};

using all_kinds = kind_set<split, join, placement, bands, chiplet_remap, reversal>;

} // namespace transform

/// A loop's counter that chooses the tile of a dimension, wherever it is bound.
struct tile_sweep {
    coordinate_id counter;
    int dimension = 0;
    /// The tile's index, of the counter.
    expr tile;
    /// Unless `step` is 0, that is `origin` plus `step` times the counter, without wrapping, for every tile that has
    /// elements.
    expr origin;
    int step = 0;
    /// If there are any, only the places from the first up to, but not including, the second exist. The second is not
    /// past the extent.
    expr first_place;
    expr end_place;
    /// The range has no edge within a tile, and no tensor has the dimension.
    bool whole_tiles = false;
};

using transform_id = id<struct transform_tag>;

struct coordinate_node {
    coord::all_kinds::variant kind;
    transform_id given_by;
};

} // namespace kernelmill::detail

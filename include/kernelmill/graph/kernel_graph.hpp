// A kernel's control graph and coordinate graph, with the ways to build and edit them.
#pragma once

#include <kernelmill/define/definitions.hpp>
#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/expr/expand.hpp>
#include <kernelmill/expr/formula.hpp>
#include <kernelmill/graph/messages.hpp>
#include <kernelmill/graph/operations.hpp>
#include <kernelmill/layout/algebra.hpp>
#include <kernelmill/support/callback.hpp>
#include <kernelmill/support/lean_vector.hpp>

#include <string>
namespace kernelmill::detail {

/// Operations in the order in which they take effect.
using op_list = lean_vector<op_id>;

/// A pass's refusal of tiles that need more LDS or registers than there are.
class tile_too_large : public error {
public:
    using error::error;
};

/// What a workgroup does for one tile of the grid, where it may have several, or only a part of one's sum.
struct work_visit {
    /// Counts its visits, if it persists.
    coordinate_id counter;
    coordinate_id tile;
    body_id body;
    /// What it hands on through the workspace, if it may have only a part.
    int saved_bytes = 0;
    /// The loop has bounds that only the device knows, so a launch counts its parts and not its trips.
    bool counts_parts = false;
};

enum class tile_work : std::uint8_t { even, falling, falling_repeatedly };

struct kernel_graph {
    /// For names and types. It outlives the graph.
    definition const* source = nullptr;
    std::unique_ptr<target_info const> gpu;
    kernel_tiling tiling;
    /// For the functions that the definition can hold.
    function_expander expand = nullptr;
    expr_pool pool;
    table<coordinate_id, coordinate_node> coordinates;
    table<transform_id, transform::all_kinds::variant> transforms;
    /// Passes leave behind what they replace: only what `root` reaches counts.
    table<op_id, operation> operations;
    table<body_id, op_list> bodies;
    table<plan_id, index_plan> plans;
    table<layout_id, layout> layouts;

    body_id root;
    per_dimension<coordinate_id> dimensions;
    /// There is a workgroup for each tile of these, outermost first. Any other is at its first tile until an operation
    /// chooses another.
    dimension_list grid;
    /// The dimension that has one element for each work-item, if there is one.
    dimension_set per_work_item = 0;
    lean_vector<tile_sweep> sweeps;
    /// Whole ones, by argument.
    lean_vector<coordinate_id> tensors;
    /// Those that fills go to, which have slot steps. Other LDS is guarded by barriers alone.
    lean_vector<coordinate_id> rings;
    /// Those that other workgroups write, in the order of their use.
    lean_vector<coordinate_id> cluster_rings;
    lean_vector<message_site> message_sites;
    coordinate_id work_item;
    coordinate_id workgroup;
    /// The number of its tile, or of its cluster's tiles together, and how many such there are.
    coordinate_id tile_number;
    expr tiles;
    /// How their work changes as their numbers rise.
    tile_work work_of_tiles = tile_work::even;
    work_visit visit;
    /// All its multiplies take the large matrix instructions.
    bool large_blocks = false;
    /// How many are launched.
    expr workgroups;
    /// Of a workgroup, producers included.
    int waves = 0;
    int lds_bytes = 0;
    /// The passes so far, with their milliseconds.
    lean_vector<std::pair<std::string_view, double>> history;

    // Coordinates. A reference lasts until the next one is added.

    template <class Kind>
    Kind& at(coordinate_id which) {
        return held_as<Kind>(coordinates[which].kind);
    }
    template <class Kind>
    Kind const& at(coordinate_id which) const {
        return held_as<Kind>(coordinates[which].kind);
    }
    template <class Kind>
    bool is(coordinate_id which) const {
        return holds<Kind>(coordinates[which].kind);
    }
    coord::dimension dimension(int number) const { return at<coord::dimension>(dimensions.at(number)); }

    KERNELMILL_INLINE coordinate_id add_index(std::string_view meaning, expr_facts facts = {});
    /// A loop's counter, at most `most` and a multiple of `multiple`.
    KERNELMILL_INLINE coordinate_id add_counter(std::uint64_t most, std::uint64_t multiple = 1);
    /// Booleans and small floats are held as u8.
    KERNELMILL_INLINE coordinate_id add_tile(element_type type, dimension_set spanned);
    KERNELMILL_INLINE void add_transform(transform::all_kinds::variant const& added);
    /// As the last size of a split, all that is left.
    static constexpr int rest = 0;
    /// Adds an index for each digit of `whole`, the fastest first.
    KERNELMILL_INLINE lean_vector<coordinate_id> split(coordinate_id whole, lean_vector<int> const& sizes);
    /// Adds an index that is the sum of each part times its stride.
    KERNELMILL_INLINE coordinate_id join(std::string_view meaning,
                                         lean_vector<std::pair<coordinate_id, int>> const& parts);
    /// Gives a ring its layout, and the offsets that follow. The layout's inputs are the `places` that are given, and
    /// otherwise those within the tiles.
    KERNELMILL_INLINE void lay_out(coord::ring& ring, layout map, per_dimension<coordinate_id> places = {});
    /// Sets a tile's layout, and adds the transforms that lead from the work-item to its elements.
    KERNELMILL_INLINE void lay_out(coordinate_id tile, lane_layout const& layout);

    bool is_stored(coordinate_id tensor) const { return at<coord::tensor>(tensor).aliases.stored; }
    /// Of a counter, if it chooses tiles.
    KERNELMILL_INLINE std::optional<tile_sweep> sweep_of(coordinate_id counter) const;
    /// A u32 that every work-item holds, already laid out.
    KERNELMILL_INLINE coordinate_id add_uniform_tile();
    /// Whether no wave stores to any of `rings`.
    KERNELMILL_INLINE bool tensor_copies_fill_all_rings() const;

    /// Of a workgroup, producers left out.
    int work_items() const { return tiling.wave_count() * gpu->wave_size; }

    /// Of a tile in each work-item, were they spread evenly.
    KERNELMILL_INLINE int lane_elements(coordinate_id tile) const;

    /// What all tiles of sums take in one work-item.
    KERNELMILL_INLINE int accumulator_registers() const;

    /// That of the definition, with what is known of the tensors' alignment.
    KERNELMILL_INLINE kernel_outline outline() const;

    // Expressions.

    formula of(expr root_of_it) { return {&pool, root_of_it}; }
    formula number(std::uint64_t value) { return of(pool.constant(value_type::u32, value)); }
    /// An index, or a tile's element, as a leaf.
    KERNELMILL_INLINE formula value_of(coordinate_id which);
    /// The tiles whose elements an expression reads.
    KERNELMILL_INLINE lean_vector<coordinate_id> tiles_in(expr root_of_it) const;
    /// The tile whose element an expression is; else none.
    KERNELMILL_INLINE coordinate_id as_tile(expr root_of_it) const;
    KERNELMILL_INLINE formula wave();
    KERNELMILL_INLINE formula lane();
    KERNELMILL_INLINE formula tile_count(int dimension_number);
    /// The workgroup's own number, whichever tile it is at.
    KERNELMILL_INLINE formula launched_workgroup();
    /// Where it stands in its cluster, along m or n.
    KERNELMILL_INLINE formula place_in_cluster(int dimension_number);

    // Operations.

    template <class Kind>
    Kind const* get_if(op_id which) const {
        return held_if<Kind>(operations[which]);
    }
    op_id add(operation const& added) { return operations.add(added); }
    body_id add_body(op_list list) { return bodies.add(std::move(list)); }
    /// A branch on a uniform condition, after the assignment of that.
    KERNELMILL_INLINE op_list add_if(formula holds, op_list body);
    /// A loop over the tiles of a dimension.
    KERNELMILL_INLINE op_id add_tile_loop(int dimension_number, op_list body);
    /// The dimension whose tiles `which` loops over, if it is such a loop.
    KERNELMILL_INLINE std::optional<int> looped_dimension(op_id which) const;
    op_id add_setting(coordinate_id which, expr value, op_list body, bool interior = false) {
        return add(op::set_coordinate{which, value, add_body(std::move(body)), interior});
    }
    /// Of a conditional or a repeat; else none.
    KERNELMILL_INLINE coordinate_id condition_of(op_id which) const;

    /// The dimensions of that.
    KERNELMILL_INLINE dimension_set divergence_of(op_id which) const;

    /// None for an operation that has none.
    KERNELMILL_INLINE body_id body_of(op_id which) const;
    /// Copies all that is nested too.
    KERNELMILL_INLINE op_list clone(op_list const& list);
    /// Every operation in `list` and nested in it, each before its body.
    KERNELMILL_INLINE op_list flatten(op_list const& list) const;
    /// `root` and every body nested in it, each after those that it holds.
    KERNELMILL_INLINE lean_vector<body_id> all_bodies() const;
    /// Replaces each operation, innermost first, by what `replace` returns for it.
    KERNELMILL_INLINE void replace_each(function_ref<op_list(op_id)> replace);
};

inline std::string_view name_of(operation const& held) { return kind_name(held); }

inline void append(op_list& list, op_list const& more) { list.insert(list.end(), more.begin(), more.end()); }

constexpr element_type held_type(element_type type) {
    return type == element_type::boolean ? element_type::u8 : code_type(type);
}

/// What leaves any value as it is.
KERNELMILL_INLINE exact_number reduction_identity(expr_kind combine, element_type type);

/// The numbers of the dimensions in a set, in order.
KERNELMILL_INLINE lean_vector<int> members(dimension_set set);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/graph/kernel_graph.ipp>
#endif

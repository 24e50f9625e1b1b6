// The statements and variables of a kernel that is written at tile level.
#pragma once

#include <kernelmill/define/outline.hpp>
#include <kernelmill/define/statement_kind.hpp>

namespace kernelmill::detail {

using dimension_list = bounded_vector<int, most_axes>;

struct variable_declaration {
    std::string name;
    element_type type{};
    dimension_list dimensions;
    variable_home home = variable_home::registers;
    /// In LDS: the elements added to each row, or `swizzled_rows`.
    int padding = swizzled_rows;
    /// If not -1: this is what another part of a split loop left in that variable.
    int earlier_of = -1;

    bool operator==(variable_declaration const&) const = default;
};

struct statement {
    statement_kind what = statement_kind::no_op;
    /// What is written: a tensor, a variable or a gather of one; or a loop's counter.
    term_id target;
    /// What is written to it; a condition; a counter's first value or a range's first place; a tile's index; an extent.
    term_id value;
    /// Of a counted loop, or of a range of places.
    term_id end;
    /// Whose tiles are looped over or chosen.
    int dimension = -1;
    /// The size that it fixes for those tiles, or 0.
    int tile = 0;
    int step = 1;
    int unroll = 1;
    /// Of a check or a print.
    std::string name;
    lean_vector<statement> body;
    /// Of a loop over tiles, the rule that joins its parts.
    lean_vector<statement> otherwise;
    /// Of a collective, the dimension that it works along. Its body starts by assigning each of its variables to
    /// itself, and then has its rule, if it takes one. A sort with a negative step goes down.
    int along = -1;
    update how = update::replace;

    bool has_rule() const { return what == statement_kind::tile_loop && !otherwise.empty(); }
    bool operator==(statement const&) const = default;
};

/// A contraction of two tiles that the matrix unit can do. The other dimensions of its operands take a tile of 1,
/// unless `merge_sides` has merged them.
struct tile_product {
    term_id term;
    /// The operands' own dimensions; `inner` is the one that should lie along memory.
    int outer = 0;
    int inner = 0;
    int summed = 0;
    dimension_set others = 0;
    /// The own dimensions of operands that have a `narrow_source`.
    dimension_set narrow = 0;

    bool operator==(tile_product const&) const = default;
};

/// What a schedule depends on.
struct program_outline {
    /// These have an extent. Any other is one tile long.
    dimension_set sized = 0;
    /// No tensor has these. The grid gives the first their extents, and the second are as long as any can be.
    std::array<term_id, most_dimensions> extents{};
    dimension_set endless = 0;
    /// Loops go over the tiles of these; and some over just a range of these.
    dimension_set looped = 0;
    dimension_set ranged = 0;
    /// It has a branch, a loop that is not over tiles, a loop within another or a chosen tile.
    bool branches = false;
    /// Accessed where nothing says which of their tiles is meant, so one tile must hold them.
    dimension_set whole = 0;
    /// Conditions differ along these.
    dimension_set divergent = 0;
    int work_item = -1;
    lean_vector<tile_product> products;
    /// Of the tensors and variables, those with the most dimensions first.
    lean_vector<dimension_list> shapes;
    /// Of all values.
    lean_vector<dimension_set> spans;
    /// By dimension, the longest block that is reduced along it, or 0.
    reduced_blocks blocks{};

    bool operator==(program_outline const&) const = default;
};

/// A dimension whose tile the library may not choose, as the result would show it.
struct seen_tile {
    int dimension = 0;
    /// What the kernel does to see it.
    std::string how;

    bool operator==(seen_tile const&) const = default;
};

/// The accesses to a stored tensor, or to an LDS tile, that may reach one element from two places along `across`.
struct contested_tensor {
    /// Those places lie in two tiles of the grid, or of one loop; or are two elements under a divergent condition.
    enum class among : std::uint8_t { workgroups, trips, lanes };

    tensor_declaration declared;
    among rivals = among::workgroups;
    dimension_set across = 0;
    lean_vector<term_id> written;
    lean_vector<term_id> read;

    bool operator==(contested_tensor const&) const = default;
};

/// What the tiles must be for a program to have one result.
struct tile_demands {
    /// By dimension, the size that the definition gives, or 0.
    std::array<int, most_dimensions> fixed{};
    lean_vector<seen_tile> seen;
    /// The reduction of one tile is used as if it were that of the dimension, so an open tile must hold all of it.
    dimension_set reduced = 0;
    lean_vector<contested_tensor> contested;
    /// By variable: the value of its one assignment, if it keeps that for good.
    lean_vector<term_id> values;

    bool operator==(tile_demands const&) const = default;
};

/// The loop whose trips several workgroups can share.
struct split_loop {
    /// Among the statements of the grid.
    int position = -1;
    int dimension = -1;
    bool has_rule = false;
    /// If there is none, why.
    std::string obstacle;

    bool operator==(split_loop const&) const = default;
};

struct tile_program {
    lean_vector<variable_declaration> variables;
    /// There is a workgroup for each tile of these.
    dimension_list grid;
    lean_vector<statement> body;
    program_outline outline;
    tile_demands demands;
    split_loop split;

    bool operator==(tile_program const&) const = default;
};

/// Each statement before those nested in it.
template <class List, class Visit>
void for_each_statement(List&& list, Visit const& visit) {
    for (auto& next : list) {
        visit(next);
        for_each_statement(next.body, visit);
        for_each_statement(next.otherwise, visit);
    }
}

/// A branch or a do-while whose condition differs between elements.
inline bool is_divergent(definition const& source, statement const& made) {
    return (made.what == statement_kind::branch || made.what == statement_kind::repeat) &&
           source.terms[made.value].dimensions != 0;
}

/// What a statement itself reads, each after its operands; not what its bodies do.
KERNELMILL_INLINE lean_vector<term_id> terms_read_by(definition const& source, statement const& reader);

/// Those that a rule reads by `km::earlier`.
KERNELMILL_INLINE lean_vector<int> earlier_variables(definition const& source, lean_vector<statement> const& rule);
/// The dimensions along which a tensor, a variable or a gather of one is accessed at the current tile's own places.
KERNELMILL_INLINE dimension_set direct_dimensions(definition const& source, term_id access);

KERNELMILL_INLINE program_outline outline_program(definition const& source, tile_program const& program);

} // namespace kernelmill::detail

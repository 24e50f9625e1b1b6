// Turns element-wise terms into expressions, and adds the loads and assignments that those need to a list.
#pragma once

#include <kernelmill/graph/kernel_graph.hpp>

namespace kernelmill::detail {

class term_reader {
public:
    explicit term_reader(kernel_graph& data) : data_(data), source_(*data.source) {}

    op_list list;
    /// The caller gives each contraction and reduction its tile, and each variable its tile or ring, before they are
    /// read.
    side_table<term_id, coordinate_id> results;
    lean_vector<coordinate_id> variables;
    /// The tile that a term was loaded into beforehand, if it was.
    side_table<term_id, coordinate_id> loaded;
    /// The dimensions whose tile nothing chooses here, so that it is the first.
    dimension_set unchosen = 0;

    void add(operation const& next) { list.push_back(data_.add(next)); }

    /// Makes the values of `roots`, which share their loads. A root may be none.
    KERNELMILL_INLINE void read(lean_vector<term_id> const& roots);

    formula value(term_id which) { return data_.of(values_[which]); }
    KERNELMILL_INLINE formula value_as(term_id which, element_type wanted, conversion how = conversion::plain);

    /// A tile that has just these dimensions, and this value.
    KERNELMILL_INLINE coordinate_id tile_of(formula held, dimension_set spanned);

    /// A tile of its own, even if another holds the same.
    KERNELMILL_INLINE coordinate_id assigned(formula held, dimension_set spanned);

    /// Of a contraction whose operands are there. It reads scales that are promoted.
    KERNELMILL_INLINE op::factors factors_of(term::contraction const& sum, coordinate_id left, coordinate_id right);
    /// The one store, or the two, that put a value into a tensor.
    KERNELMILL_INLINE op_list stores_of(formula held, dimension_set spanned, int tensor, indexed_axes const& axes,
                                        update how);
    /// From places that were read.
    KERNELMILL_INLINE pick_list picks_of(indexed_axes const& axes);

    /// An integer as a u32. What does not fit becomes a number that is past every extent.
    KERNELMILL_INLINE static formula as_place(formula integer);

    /// Of each element along a dimension.
    KERNELMILL_INLINE formula position(int dimension);

    /// Of a tile, as `type`, which tells a boolean from a u8.
    formula element(coordinate_id tile, element_type type) { return data_.value_of(tile).as(code_type(type)); }

    /// Of the current tile along a dimension or, unless `block` is 0, of each block in it. Gives the result's tile.
    KERNELMILL_INLINE coordinate_id reduce(formula operand, dimension_set spanned, int along, expr_kind combine,
                                           int block = 0);

private:
    KERNELMILL_INLINE formula read_term(term_id which);
    KERNELMILL_INLINE formula read_place(term::place const& place);
    KERNELMILL_INLINE formula read_gather(term::gather const& picked, term_node const& node);
    KERNELMILL_INLINE formula read_variable(term::variable const& held, term_node const& node);
    KERNELMILL_INLINE formula load(coordinate_id memory, term_node const& node, pick_list const& picks);

    kernel_graph& data_;
    definition const& source_;
    side_table<term_id, expr> values_;
};

/// The binary kind of expression that a reduction applies.
inline expr_kind combining_kind(function which) {
    return which == function::add   ? expr_kind{ex::add{}}
           : which == function::min ? expr_kind{ex::minimum{}}
                                    : ex::maximum{};
}

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/lowering/term_reader.ipp>
#endif

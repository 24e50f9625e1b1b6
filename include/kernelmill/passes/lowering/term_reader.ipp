#include <kernelmill/analysis/index_values.hpp>
#include <kernelmill/define/prune.hpp>
#include <kernelmill/expr/expand.hpp>
#include <kernelmill/passes/lowering/folds.hpp>
#include <kernelmill/passes/lowering/term_reader.hpp>
#include <kernelmill/passes/lowering/uniform_accesses.hpp>
#include <kernelmill/support/overloaded.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE void term_reader::read(lean_vector<term_id> const& roots) {
    for (term_id const which : terms_under(source_, roots, true)) {
        expr const made = loaded[which] ? element(loaded[which], source_.terms[which].type) : read_term(which);
        values_[which] = made;
    }
}

KERNELMILL_INLINE formula term_reader::value_as(term_id which, element_type wanted, conversion how) {
    return expand_conversion(how, value(which), source_.terms[which].type, wanted);
}

/// The sums of a matrix and a vector have a dimension that their term lacks, and so has all that is computed from them.
inline dimension_set with_dimensions_read(kernel_graph const& data, formula held, dimension_set spanned) {
    for (coordinate_id const input : data.tiles_in(held)) {
        spanned |= data.at<coord::tile>(input).dimensions;
    }
    return spanned;
}

KERNELMILL_INLINE coordinate_id term_reader::assigned(formula held, dimension_set spanned) {
    coordinate_id const tile = data_.add_tile(held.type(), with_dimensions_read(data_, held, spanned));
    formula const stored = held.as(held_type(held.type()));
    expr const index_value = index_value_of(data_, stored);
    data_.at<coord::tile>(tile).index_value = index_value;
    add(op::assign{tile, stored});
    return tile;
}

KERNELMILL_INLINE coordinate_id term_reader::tile_of(formula held, dimension_set spanned) {
    coordinate_id const tile = data_.as_tile(held);
    return tile && (spanned & ~data_.at<coord::tile>(tile).dimensions) == 0 ? tile : assigned(held, spanned);
}

KERNELMILL_INLINE formula term_reader::as_place(formula integer) {
    if (bits_of(integer.type()) <= 32) {
        return integer.as(value_type::u32);
    }
    formula const wide = integer.as(value_type::u64);
    formula const low = wide.as(value_type::u32);
    return select(wide < most_extent, low, low.like(~0U));
}

KERNELMILL_INLINE op::factors term_reader::factors_of(term::contraction const& sum, coordinate_id left,
                                                      coordinate_id right) {
    auto const scales_of = [&](term_id scales, term_id values, coordinate_id operand) {
        if (!scales || sum.promoted == 0) {
            return scales ? data_.tensors.at(held_as<term::tensor>(source_.terms[scales].kind).index) : coordinate_id{};
        }
        read({scales});
        dimension_set const spanned = source_.terms[values].dimensions |
                                      (data_.is<coord::tile>(operand) ? data_.at<coord::tile>(operand).dimensions : 0);
        coordinate_id const tile = data_.add_tile(element_type::f32, spanned);
        // Past the extent the sums are zero, but what is computed from no scale may be NaN.
        add(op::assign{.tile = tile,
                       .value = value(scales),
                       .masked = data_.as_tile(value(scales)) ? 0 : only(sum.dimension),
                       .repeats = true});
        return tile;
    };
    return {left, right, types_of(source_, sum), scales_of(sum.left_scales, sum.left, left),
            scales_of(sum.right_scales, sum.right, right)};
}

/// Floats with the sign bit clear order as signed integers do, and the others as unsigned ones in reverse. Each value
/// takes part in one of the two updates. NaN gets the sign with which it wins.
KERNELMILL_INLINE op_list term_reader::stores_of(formula held, dimension_set spanned, int tensor,
                                                 indexed_axes const& axes, update how) {
    auto const store = [&](formula stored, update as) {
        return data_.add(op::store{
            .tile = tile_of(stored, spanned), .tensor = data_.tensors.at(tensor), .picks = picks_of(axes), .how = as});
    };
    if (!is_float(held.type()) || how < update::min) {
        return {store(held, how)};
    }
    bool const is_max = how == update::max;
    formula const given = held.bits_as(without_sign(held.type()));
    std::uint64_t const top = highest_bits(given.type()) / 2;
    formula const bits =
        select(held != held, given.like(is_max ? top : ~0ULL), given); // NOLINT(misc-redundant-expression)
    formula const as_signed = select(bits <= top, bits, bits.like(is_max ? top + 1 : top));
    return {store(as_signed.as(bits_of(held.type()) == 64 ? value_type::i64 : value_type::i32), how),
            store(select(bits <= top, bits.like(is_max ? ~0ULL : 0), bits), is_max ? update::min : update::max)};
}

KERNELMILL_INLINE pick_list term_reader::picks_of(indexed_axes const& axes) {
    pick_list picks;
    for (auto const [dimension, place] : axes) {
        picks.push_back({dimension, tile_of(as_place(value(place)), source_.terms[place].dimensions)});
    }
    return picks;
}

KERNELMILL_INLINE formula term_reader::position(int dimension) {
    coordinate_id const tile = assigned(data_.value_of(data_.dimensions.at(dimension)), only(dimension));
    formula const index_value = index_along(data_, dimension) - skipped_start(data_, dimension, unchosen);
    data_.at<coord::tile>(tile).index_value = index_value;
    return data_.value_of(tile);
}

KERNELMILL_INLINE coordinate_id term_reader::reduce(formula operand, dimension_set spanned, int along,
                                                    expr_kind combine, int block) {
    spanned = with_dimensions_read(data_, operand, spanned);
    op::assign const masked = masked_operand(data_, operand, spanned, along, combine);
    coordinate_id const result =
        data_.add_tile(data_.pool.type_of(masked.value), block != 0 ? spanned : spanned & ~only(along));
    add(masked);
    add(op::reduce_tile{{result, masked.tile, combine, along, block}});
    if (data_.dimension(along).tile == 1 && data_.grid.contains(along)) {
        expr const index_value = index_value_of(data_, masked.value);
        data_.at<coord::tile>(result).index_value = index_value;
    }
    return result;
}

KERNELMILL_INLINE formula term_reader::read_place(term::place const& place) {
    using enum term::place::of;
    switch (place.what) {
    case position: return this->position(place.dimension);
    case extent: return data_.of(data_.dimension(place.dimension).extent);
    case tile_size: return data_.number(data_.dimension(place.dimension).tile);
    case tile_index:
        return (unchosen & only(place.dimension)) != 0
                   ? data_.number(0)
                   : data_.value_of(assigned(data_.value_of(data_.dimension(place.dimension).tile_index), 0));
    case workgroup: return data_.value_of(assigned(data_.value_of(data_.workgroup), 0));
    case stride: break;
    }
    auto const& axes = source_.tensors.at(place.tensor).dimensions;
    auto const axis = static_cast<std::uint32_t>(ranges::find(axes, place.dimension) - axes.begin());
    return data_
        .of(data_.pool.leaf(ex::stride{}, value_type::u64, ex::tensor_axis(place.tensor, axis),
                            {evaluation_time::launch, true}))
        .as(value_type::i64);
}

KERNELMILL_INLINE formula term_reader::load(coordinate_id memory, term_node const& node, pick_list const& picks) {
    dimension_set spanned = node.dimensions;
    for (pick const axis : picks) {
        spanned |= data_.at<coord::tile>(axis.places).dimensions;
    }
    coordinate_id const tile = data_.add_tile(node.type, spanned);
    if (data_.is<coord::tensor>(memory)) {
        op::load const move{tile, memory, {}, picks};
        expr const index_value = loaded_index_value(data_, move, unchosen);
        data_.at<coord::tile>(tile).index_value = index_value;
        add(move);
    } else {
        add(op::lds_load{tile, memory, picks});
    }
    return element(tile, node.type);
}

KERNELMILL_INLINE formula term_reader::read_gather(term::gather const& picked, term_node const& node) {
    pick_list const picks = picks_of(picked.axes);
    if (picked.tensor < 0) {
        return load(variables.at(picked.variable), node, picks);
    }
    picked_view const view = view_for_picks(data_, data_.tensors.at(picked.tensor), picks, unchosen);
    if (!view.tensor) {
        return load(data_.tensors.at(picked.tensor), node, picks);
    }
    formula const loaded_view = load(view.tensor, node, {});
    if (!view.inside) {
        return loaded_view;
    }
    coordinate_id const inside = assigned(data_.of(view.inside), varying_dimensions(data_, view.inside));
    return select(element(inside, element_type::boolean), loaded_view,
                  data_.of(data_.pool.constant(loaded_view.type(), 0)));
}

/// A uniform index value is computed again where it is read, so that what reads it can move.
KERNELMILL_INLINE formula term_reader::read_variable(term::variable const& held, term_node const& node) {
    coordinate_id const home = variables.at(held.index);
    if (!data_.is<coord::tile>(home)) {
        return load(home, node, {});
    }
    expr const index_value = node.dimensions == 0 ? data_.at<coord::tile>(home).index_value : expr{};
    return element(index_value ? assigned(data_.of(index_value), 0) : home, node.type);
}

KERNELMILL_INLINE formula term_reader::read_term(term_id which) {
    term_node const& node = source_.terms[which];
    return visit_any<formula>(
        node.kind, overloaded{
                       [&](term::tensor const& input) { return load(data_.tensors.at(input.index), node, {}); },
                       [&](term::gather const& picked) { return read_gather(picked, node); },
                       [&](term::variable const& held) { return read_variable(held, node); },
                       [&](term::scalar const& input) {
                           return data_.of(data_.pool.leaf(ex::scalar{}, code_type(node.type), input.index,
                                                           {evaluation_time::launch, true}));
                       },
                       [&](term::constant const& number) {
                           return data_.of(data_.pool.constant(code_type(node.type), number.bits));
                       },
                       [&](term::place const& place) { return read_place(place); },
                       [&](term::cast const& cast) { return value_as(cast.operand, node.type, cast.how); },
                       [&](term::apply const& apply) {
                           lean_vector<formula> operands;
                           operands.reserve(apply.operands.size());
                           for (term_id const operand : apply.operands) {
                               bool const converts = rule_of(apply.which).operands[operands.size()] == 'c';
                               operands.push_back(converts ? value_as(operand, element_type::f32) : value(operand));
                           }
                           return data_.expand(apply.which, operands, node.type);
                       },
                       [&](term::block_reduction const& folded) {
                           return element(reduce(value(folded.operand), node.dimensions, folded.dimension,
                                                 combining_kind(folded.which), folded.block),
                                          node.type);
                       },
                       [&](term::contraction const&) { return element(results[which], node.type); },
                       [&](term::reduction const&) { return element(results[which], node.type); },
                   });
}

} // namespace kernelmill::detail

#include <kernelmill/define/merged_sides.hpp>
#include <kernelmill/define/term_queries.hpp>
#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/support/ranges.hpp>

#include <bit>

namespace kernelmill::detail {

/// Empty if there is none.
inline std::string_view obstacle_to_merging(definition const& source, merged_side side) {
    tile_program const& program = *source.program;
    dimension_set const both = only(side.rows) | only(side.further);
    bool is_plain = (program.outline.divergent & both) == 0;
    for_each_statement(program.body, [&](statement const& next) {
        is_plain = is_plain && next.along != side.rows && next.along != side.further &&
                   (!writes_messages(next.what) || (source.terms[next.value].dimensions & both) == 0);
    });
    for (term_node const& node : source.terms) {
        auto const* blocks = held_if<term::block_reduction>(node.kind);
        is_plain =
            is_plain && ((reduced_dimensions(node) | (blocks != nullptr ? only(blocks->dimension) : 0)) & both) == 0;
    }
    auto const is_in_lds = [&](term_node const& node) {
        int const index = accessed_variable(node);
        return index >= 0 && program.variables[index].home == variable_home::lds &&
               ((node.dimensions | set_of(program.variables[index].dimensions)) & both) != 0;
    };
    auto const is_coarse = [&](tensor_declaration const& tensor) {
        return (set_of(tensor.dimensions) & both) != 0 &&
               (is_packed(tensor.type) || ranges::any_of(tensor.blocks, [](int size) { return size > 1; }));
    };
    auto const splits_them = [&](tile_product const& product) {
        auto const& sum = held_as<term::contraction>(source.terms[product.term].kind);
        return (source.terms[sum.left].dimensions & both) != 0 && (source.terms[sum.right].dimensions & both) != 0;
    };
    return (set_of(program.grid) & both) != both                     ? "both must be in the grid"
           : !std::has_single_bit(static_cast<unsigned>(side.count)) ? "its tile must be a power of two"
           : ranges::any_of(program.outline.products, splits_them)   ? "no contraction may have them in both operands"
           : !is_plain                                   ? "no reduction, branch, check or print may go along them"
           : ranges::any_of(source.terms, is_in_lds)     ? "no access to an LDS tile may have them"
           : ranges::any_of(source.tensors, is_coarse)   ? "no tensor that has them may be packed or have blocks"
           : !program.demands.contested.empty()          ? "no element that is stored may be reached from two tiles"
           : source.dimensions.size() == most_dimensions ? "the kernel has too many dimensions"
                                                         : "";
}

class side_merger {
public:
    side_merger(definition const& source, merged_side side)
        : source_(source), side_(side), made_(source), program_(*source.program), terms_(source.terms.size()) {
        made_.terms = {};
        if (side.in_tensors >= 0) {
            made_.dimensions.push_back(source.dimensions[side.rows] + " in memory");
        }
        term_id const row = add(term::place{term::place::of::position, side.rows}, element_type::u32);
        term_id const first =
            apply(function::multiply, add(term::place{term::place::of::tile_index, side.further}, element_type::u32),
                  number(side.count));
        own_place_ = in_places(row);
        further_place_ = apply(function::add, first, apply(function::bit_and, row, number(side.count - 1)));
    }

    definition merge() && {
        for (tensor_declaration& tensor : made_.tensors) {
            for (int& axis : tensor.dimensions) {
                axis = in_memory(axis);
            }
            tensor.indexed = tensor.spread = 0;
        }
        for (term_id const which : source_.terms.ids()) {
            terms_[which.index] = merged(source_.terms[which]);
        }
        for (variable_declaration& declared : program_.variables) {
            declared.dimensions = merged(declared.dimensions);
        }
        for_each_statement(program_.body, [&](statement& next) {
            for (term_id* const used : {&next.target, &next.value, &next.end}) {
                *used = *used ? terms_[used->index] : *used;
            }
        });
        if (!program_.outline.extents.at(side_.rows)) {
            // Only says that the grid gives the extent. A call works it out.
            program_.body.push_back({.what = statement_kind::extent, .value = number(0), .dimension = side_.rows});
        }
        program_.demands.fixed.at(side_.rows) *= side_.count;
        program_.demands.fixed.at(side_.further) = side_.count;

        made_.sides.push_back(side_);
        program_.outline = outline_program(made_, program_);

        made_.program = std::make_shared<tile_program const>(std::move(program_));
        return std::move(made_);
    }

private:
    int in_memory(int dimension) const { return dimension == side_.rows ? side_.in_tensors : dimension; }

    dimension_set merged(dimension_set spanned) const {
        return (spanned & only(side_.further)) != 0 ? (spanned & ~only(side_.further)) | only(side_.rows) : spanned;
    }

    dimension_list merged(dimension_list const& axes) const {
        dimension_list kept;
        for (int const axis : axes) {
            if (axis != side_.further || !axes.contains(side_.rows)) {
                kept.push_back(axis == side_.further ? side_.rows : axis);
            }
        }
        return kept;
    }

    term_id add(term::place place, element_type type) {
        return made_.terms.add({place, type, place.what == term::place::of::position ? only(place.dimension) : 0});
    }

    term_id number(std::int64_t value, element_type type = element_type::u32) {
        return made_.terms.add({term::constant{static_cast<std::uint64_t>(value)}, type});
    }

    term_id apply(function which, term_id left, term_id right, element_type type = element_type::u32) {
        return made_.terms.add(
            {term::apply{which, {left, right}}, type, made_.terms[left].dimensions | made_.terms[right].dimensions});
    }

    /// A count of rows, in places of the side's own dimension.
    term_id in_places(term_id rows) {
        return apply(function::shift_right, rows, number(std::countr_zero(static_cast<unsigned>(side_.count))));
    }

    /// The last tile of the further dimension may have places that do not exist. Nothing is stored for those.
    term_id only_where_it_exists(term_id place) {
        using enum element_type;
        term_id const exists = apply(function::less, further_place_,
                                     add(term::place{term::place::of::extent, side_.further}, u32), boolean);
        dimension_set const spanned = made_.terms[place].dimensions;
        term_id const wide = made_.terms.add({term::cast{place}, i64, spanned});
        return made_.terms.add(
            {term::apply{function::select, {exists, wide, number(-1, i64)}}, i64, spanned | only(side_.rows)});
    }

    term::gather by_rows(term::gather picked, dimension_set spanned) {
        dimension_set direct = set_of(source_.tensors[picked.tensor].dimensions);
        for (indexed_axis& axis : picked.axes) {
            direct &= ~only(axis.dimension);
            axis.dimension = in_memory(axis.dimension);
        }
        if ((spanned & ~direct & only(side_.further)) != 0 &&
            ranges::count(source_.stores, picked.tensor, &store_declaration::tensor) != 0) {
            picked.axes[0].place = only_where_it_exists(picked.axes[0].place);
        }
        for (int const axis : {side_.rows, side_.further}) {
            if ((direct & only(axis)) == 0) {
                continue;
            }
            if (picked.axes.size() == most_indexed_axes) {
                fail("\"{}\" and \"{}\" share a side of a contraction, so \"{}\" is gathered by them; with its own "
                     "places "
                     "that makes more than {}",
                     source_.dimensions[side_.further], source_.dimensions[side_.rows],
                     source_.tensors[picked.tensor].name, most_indexed_axes);
            }
            picked.axes.push_back({in_memory(axis), axis == side_.rows ? own_place_ : further_place_});
        }
        for (indexed_axis const axis : picked.axes) {
            made_.tensors[picked.tensor].indexed |= only(axis.dimension);
            made_.tensors[picked.tensor].spread |= only(axis.dimension);
        }
        return picked;
    }

    term_id merged(term_node node) {
        using enum term::place::of;
        for (term_id* const operand : operand_places(node)) {
            *operand = terms_[operand->index];
        }
        if (auto* place = held_if<term::place>(node.kind)) {
            if (place->what == position && (place->dimension == side_.rows || place->dimension == side_.further)) {
                return place->dimension == side_.rows ? own_place_ : further_place_;
            }
            if (place->dimension == side_.rows && (place->what == extent || place->what == tile_size)) {
                return in_places(made_.terms.add(node));
            }
            place->dimension = place->what == stride ? in_memory(place->dimension) : place->dimension;
        } else if (int const tensor = accessed_tensor(node); tensor >= 0) {
            auto const* picked = held_if<term::gather>(node.kind);
            if (term::gather const access =
                    by_rows(picked != nullptr ? *picked : term::gather{tensor}, node.dimensions);
                !access.axes.empty()) {
                node.kind = access;
            }
        }
        node.dimensions = merged(node.dimensions);
        return made_.terms.add(node);
    }

    definition const& source_;
    merged_side side_;
    definition made_;
    tile_program program_;
    /// The new place of each old one.
    lean_vector<term_id> terms_;
    term_id own_place_;
    term_id further_place_;
};

/// Its count is 1 if there is none.
inline merged_side next_side_to_merge(definition const& source, schedule const& wanted) {
    for (tile_product const& product : source.program->outline.products) {
        auto const& sum = held_as<term::contraction>(source.terms[product.term].kind);
        dimension_set const left = source.terms[sum.left].dimensions;
        dimension_set const right = source.terms[sum.right].dimensions;
        for (int const further : list_of(product.others & (left ^ right) & set_of(source.program->grid))) {
            int const fixed = source.program->demands.fixed.at(further);
            auto const given = static_cast<int>(wanted.tile_of(source.dimensions[further]));
            dimension_set const own = (left & only(further)) != 0 ? left : right;
            // A schedule that disagrees with the definition is refused later.
            if (int const count = std::max(fixed, given); count > 1 && (fixed == 0 || given == 0 || fixed == given)) {
                return {(own & only(product.outer)) != 0 ? product.outer : product.inner, further, count};
            }
        }
    }
    return {};
}

KERNELMILL_INLINE void merge_sides(definition& source, schedule& wanted) {

    while (source.program && source.sides.size() < 2) {
        merged_side side = next_side_to_merge(source, wanted);
        if (side.count == 1) {
            break;
        }
        std::string const name = source.dimensions[side.rows];
        if (std::string_view const obstacle = obstacle_to_merging(source, side); !obstacle.empty()) {
            fail("the tile along \"{}\" is {}, but it must be 1: to share a side of a contraction with \"{}\", {}",
                 source.dimensions[side.further], side.count, name, obstacle);
        }
        std::int64_t const tile =
            std::max<std::int64_t>(wanted.tile_of(name), source.program->demands.fixed.at(side.rows));
        if (tile * side.count > most_tile) {
            fail("the tiles along \"{}\" and \"{}\" make {} rows; the limit is {}", source.dimensions[side.further],
                 name, tile * side.count, most_tile);
        }
        if (ranges::any_of(source.tensors,
                           [&](tensor_declaration const& tensor) { return tensor.dimensions.contains(side.rows); })) {
            side.in_tensors = static_cast<int>(source.dimensions.size());
        }
        source = side_merger(source, side).merge();
        if (std::int64_t const given = wanted.tile_of(name); given != 0) {
            wanted = wanted.tile(dimension_value{name, given * side.count});
        }
    }
}

} // namespace kernelmill::detail

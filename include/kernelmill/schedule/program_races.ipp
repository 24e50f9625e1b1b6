#include <kernelmill/define/term_queries.hpp>
#include <kernelmill/schedule/program_races.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace kernelmill::detail {

/// An integer at tile t: `slope * t + offset + [least, most]`.
struct place_range {
    std::int64_t slope = 0;
    std::int64_t least = 0;
    std::int64_t most = 0;
    /// A value that is the same for any two accesses that meet, or none.
    term_id offset;

    bool is_constant() const { return slope == 0 && least == most && !offset; }
    bool is_natural() const { return slope >= 0 && least >= 0 && !offset; }
};

using known_range = std::optional<place_range>;

inline known_range range_times(place_range from, std::int64_t factor) {
    auto const [least, most] = std::minmax({from.least * factor, from.most * factor});
    return from.offset ? known_range{} : place_range{from.slope * factor, least, most, {}};
}

inline known_range range_plus(known_range left, known_range right) {
    if (!left || !right || (left->offset && right->offset)) {
        return std::nullopt;
    }
    return place_range{left->slope + right->slope, left->least + right->least, left->most + right->most,
                       left->offset ? left->offset : right->offset};
}

inline known_range range_over(known_range from, std::int64_t divisor) {
    if (divisor == 1) {
        return from;
    }
    return from && from->is_natural() && divisor > 0 && from->slope % divisor == 0
               ? place_range{from->slope / divisor, from->least / divisor, from->most / divisor, {}}
               : known_range{};
}

/// Of a function that changes only the bits up to the highest of `bits`.
inline known_range range_with_low_bits(known_range from, std::int64_t bits) {
    auto const unit = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(bits) + 1));
    known_range const units = range_over(from, unit);
    return units ? range_plus(range_times(*units, unit), place_range{0, 0, unit - 1, {}}) : units;
}

/// Of a function whose second operand is a constant that is not negative.
inline known_range range_by_constant(function which, element_type type, known_range from, std::int64_t number) {
    using enum function;
    std::int64_t const power = number < 31 ? std::int64_t{1} << static_cast<unsigned>(number) : 0;
    switch (which) {
    case multiply: return from ? range_times(*from, number) : from;
    case shift_left: return from && power != 0 ? range_times(*from, power) : known_range{};
    case divide: return range_over(from, number);
    case shift_right: return range_over(from, power);
    case modulo:
        return number == 0
                   ? known_range{}
                   : place_range{0, !is_signed(type) || (from && from->is_natural()) ? 0 : 1 - number, number - 1, {}};
    case bit_and:
        return number > most_extent ? range_with_low_bits(from, static_cast<std::int64_t>(all_bits(type)) - number)
                                    : place_range{0, 0, number, {}};
    case bit_or:
    case bit_xor: return range_with_low_bits(from, number);
    default: return std::nullopt;
    }
}

class reach_finder {
public:
    /// In place of a dimension: t is the workgroup's number; or there is no t, and a range covers the launch.
    static constexpr int by_workgroup = -1;
    static constexpr int over_all = -2;

    /// With `by_element`, t is an element's place along `tiled`, and the two that are compared lie in one workgroup.
    reach_finder(definition const& source, kernel_tiling const& tiling, extents_by_dimension const* extents, int tiled,
                 bool by_element = false)
        : source_(source), program_(*source.program), tiling_(tiling), extents_(extents), tiled_(tiled),
          by_element_(by_element) {}

    /// The elements that an access to a tensor reaches along one of its dimensions.
    known_range along(tensor_declaration const& tensor, term_id access, int dimension) {
        steps_ = 0;
        alike_ = direct_dimensions(source_, access) & ~(tiled_ >= 0 ? only(tiled_) : 0);
        auto const* picked = held_if<term::gather>(source_.terms[access].kind);
        indexed_axes const axes = picked != nullptr ? picked->axes : indexed_axes{};
        indexed_axis const* axis = ranges::find(axes, dimension, &indexed_axis::dimension);
        return range_over(axis != axes.end() ? of(axis->place) : positions(dimension), tensor.block_along(dimension));
    }

    /// Whether the places of an access depend on what a tensor or a changing variable holds.
    bool follows_data(term_id access) {
        steps_ = 0;
        alike_ = 0;
        auto const* picked = held_if<term::gather>(source_.terms[access].kind);
        return picked != nullptr &&
               ranges::any_of(picked->axes, [&](indexed_axis axis) { return variety_of(axis.place) == variety::data; });
    }

private:
    /// A value is the same for two accesses that meet; or differs with their places; or with what memory holds.
    enum class variety : std::uint8_t { alike, place, data };
    /// Shared operands are followed once for each use, so the search is cut short.
    static constexpr int most_steps = 1024;

    term_id resolved(term_id which) const {
        auto const* held = held_if<term::variable>(source_.terms[which].kind);
        return held != nullptr && program_.demands.values[held->index] ? resolved(program_.demands.values[held->index])
                                                                       : which;
    }

    variety variety_of(term_id which) {
        term_node node = source_.terms[resolved(which)];
        int const variable = accessed_variable(node);
        int const tensor = accessed_tensor(node);
        if (++steps_ > most_steps || (variable >= 0 && program_.variables[variable].home == variable_home::counter)) {
            return variety::place;
        }
        if (variable >= 0 ||
            (tensor >= 0 && ((node.dimensions & ~alike_) != 0 ||
                             ranges::count(source_.stores, tensor, &store_declaration::tensor) != 0))) {
            return variety::data;
        }
        using enum term::place::of;
        auto const* place = held_if<term::place>(node.kind);
        bool const differs =
            place != nullptr &&
            (place->what == position || (!by_element_ && (place->what == tile_index || place->what == workgroup)));
        variety found = differs || reduced_dimensions(node) != 0 ? variety::place : variety::alike;
        for (term_id const* operand : operand_places(node)) {
            found = std::max(found, variety_of(*operand));
        }
        return found;
    }

    std::optional<std::int64_t> extent_of(int dimension) const {
        if ((program_.outline.sized & only(dimension)) == 0) {
            return tiling_.tile.at(dimension);
        }
        return extents_ != nullptr ? std::optional<std::int64_t>{extents_->at(dimension)} : std::nullopt;
    }

    known_range positions(int dimension) const {
        int const tile = by_element_ ? 1 : tiling_.tile.at(dimension);
        return dimension == tiled_ ? place_range{tile, 0, tile - 1, {}}
                                   : place_range{0, 0, extent_of(dimension).value_or(most_extent) - 1, {}};
    }

    known_range of_place(term::place const& place) const {
        using enum term::place::of;
        auto const constant = [](std::int64_t number) { return place_range{0, number, number, {}}; };
        switch (place.what) {
        case position: return positions(place.dimension);
        case tile_index:
            return by_element_ ? known_range{}
                               : range_over(positions(place.dimension), tiling_.tile.at(place.dimension));
        case tile_size: return constant(tiling_.tile.at(place.dimension));
        case extent: return extent_of(place.dimension) ? constant(*extent_of(place.dimension)) : known_range{};
        case workgroup: {
            bool const is_tile =
                !by_element_ && program_.grid == dimension_list{tiled_} && tiling_.options.chiplets <= 1;
            return is_tile || tiled_ == by_workgroup ? place_range{1, 0, 0, {}} : known_range{};
        }
        default: return std::nullopt;
        }
    }

    known_range of_function(term::apply const& applied, element_type type) {
        if (applied.operands.size() != 2) {
            return std::nullopt;
        }
        known_range left = of(applied.operands[0]);
        known_range right = of(applied.operands[1]);
        if (applied.which == function::add || applied.which == function::subtract) {
            return right && applied.which == function::subtract ? range_plus(left, range_times(*right, -1))
                                                                : range_plus(left, right);
        }
        bool const commutes = applied.which == function::multiply || applied.which == function::bit_and ||
                              applied.which == function::bit_or || applied.which == function::bit_xor;
        if (commutes && left && left->is_constant()) {
            std::swap(left, right);
        }
        return right && right->is_constant() && right->least >= 0
                   ? range_by_constant(applied.which, type, left, right->least)
                   : known_range{};
    }

    known_range of(term_id given) {
        term_id const which = resolved(given);
        term_node const& node = source_.terms[which];
        if (++steps_ > most_steps || !is_integer(node.type) || bits_of(node.type) < 32) {
            return std::nullopt;
        }
        known_range found;
        if (auto const* number = held_if<term::constant>(node.kind)) {
            auto const value = static_cast<std::int64_t>(extended(node.type, number->bits));
            return value >> 32U == 0 || value >> 31U == -1 ? place_range{0, value, value, {}} : found;
        }
        if (auto const* place = held_if<term::place>(node.kind)) {
            found = of_place(*place);
        } else if (auto const* conversion = held_if<term::cast>(node.kind);
                   conversion != nullptr && conversion->how != conversion::saturating) {
            found = of(conversion->operand);
        } else if (auto const* applied = held_if<term::apply>(node.kind)) {
            found = of_function(*applied, node.type);
        }
        // Beyond this the place may wrap, and the product of two ranges would overflow.
        if (found && std::max({std::abs(found->slope), std::abs(found->least), std::abs(found->most)}) <= most_extent) {
            return found;
        }
        return variety_of(which) == variety::alike ? place_range{0, 0, 0, which} : known_range{};
    }

    definition const& source_;
    tile_program const& program_;
    kernel_tiling const& tiling_;
    extents_by_dimension const* extents_;
    int tiled_;
    bool by_element_;
    /// The access reaches its own place along these, so one that meets it is at the same.
    dimension_set alike_ = 0;
    int steps_ = 0;
};

/// Whether the two accesses reach no common element from different tiles of `tiled`.
inline bool keep_apart(reach_finder finder, tensor_declaration const& tensor, term_id first, term_id second) {
    return ranges::any_of(tensor.dimensions, [&](int dimension) {
        known_range const one = finder.along(tensor, first, dimension);
        known_range const other = finder.along(tensor, second, dimension);
        if (!one || !other || one->slope != other->slope || one->offset != other->offset) {
            return false;
        }
        return one->slope == 0 ? one->most < other->least || other->most < one->least
                               : std::max(one->most - other->least, other->most - one->least) < std::abs(one->slope);
    });
}

/// Whether `other` may reach what `written` stores at another place along `dimension`.
inline bool may_meet(definition const& source, kernel_tiling const& tiling, extents_by_dimension const* extents,
                     contested_tensor const& accesses, int dimension, term_id written, term_id other, bool reads) {
    using enum contested_tensor::among;
    bool const in_lanes = accesses.rivals == lanes;
    reach_finder whole(source, tiling, extents, reach_finder::over_all, in_lanes);
    // Equal places that come from the data are the caller's to avoid, as they are within one scatter.
    bool const is_excused =
        (!reads || in_lanes) && (written == other || (whole.follows_data(written) && whole.follows_data(other)));
    if (is_excused || (in_lanes && (source.terms[written].dimensions & only(dimension)) == 0)) {
        return false;
    }
    return !keep_apart({source, tiling, extents, dimension, in_lanes}, accesses.declared, written, other) &&
           !keep_apart(whole, accesses.declared, written, other) &&
           !(accesses.rivals == workgroups &&
             keep_apart({source, tiling, extents, reach_finder::by_workgroup}, accesses.declared, written, other));
}

KERNELMILL_INLINE std::optional<tile_race> find_tile_race(definition const& source, kernel_tiling const& tiling,
                                                          extents_by_dimension const* extents, dimension_set across) {
    using enum contested_tensor::among;
    for (contested_tensor const& accesses : source.program->demands.contested) {
        for (int number = 0; number < std::ssize(source.dimensions); ++number) {
            int const tile = tiling.tile.at(number);
            bool const has_rivals =
                accesses.rivals == lanes ? tile > 1 : extents == nullptr || extents->at(number) > tile;
            if (!has_rivals || (accesses.across & across & (accesses.rivals == trips ? tiling.open_tiles : across) &
                                only(number)) == 0) {
                continue;
            }
            for (term_id const written : accesses.written) {
                for (bool const reads : {true, false}) {
                    if (ranges::any_of(reads ? accesses.read : accesses.written, [&](term_id other) {
                            return may_meet(source, tiling, extents, accesses, number, written, other, reads);
                        })) {
                        return tile_race{&accesses, number, reads};
                    }
                }
            }
        }
    }
    return std::nullopt;
}

KERNELMILL_INLINE void check_tile_races(definition const& source, kernel_tiling const& tiling,
                                        extents_by_dimension const* extents) {
    using enum contested_tensor::among;
    std::optional<tile_race> const race = find_tile_race(source, tiling, extents);
    if (!race) {
        return;
    }
    tensor_declaration const& tensor = race->accesses->declared;
    std::string const& along = source.dimensions[race->dimension];
    auto const refuse = [&](std::string_view rival, std::string_view fix) {
        fail("in kernel \"{}\", one {} may {} elements of \"{}\" that another stores, {}", source.name, rival,
             race->reads ? "read" : "overwrite", tensor.name, fix);
    };
    if (race->accesses->rivals == trips) {
        refuse(formatted("tile of \"{}\"", along),
               formatted("so the result depends on their size; store to another tensor, or fix the size with "
                         "km::tiles<size>({}) or in the schedule",
                         along));
    } else if (race->accesses->rivals == lanes) {
        refuse("work-item", "under divergent lanes, where no barrier can stand; move that access out of the statement");
    } else if (int const block = tensor.block_along(race->dimension); tiling.tile.at(race->dimension) % block != 0) {
        refuse("workgroup",
               formatted("and nothing orders them; make the tile along \"{}\" a multiple of its blocks of {}", along,
                         block));
    } else {
        refuse("workgroup", formatted("and nothing orders them; store to another tensor, use two kernels, or give one "
                                      "workgroup all of \"{}\"",
                                      along));
    }
}

} // namespace kernelmill::detail

// Builds the terms of a definition, and checks each as it is made.
#pragma once

#include <kernelmill/define/prune.hpp>
#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/numeric/exact_number.hpp>

#include <array>
#include <map>
#include <span>

namespace kernelmill::detail {

KERNELMILL_INLINE void check_name(std::string_view what, std::string_view name);

/// A term or, without one, a number.
struct term_or_number {
    term_id term;
    exact_number number;
};

struct named_place {
    std::string_view dimension;
    term_id place;
};

/// A call that throws leaves it fit for further use.
class value_builder {
public:
    using names = lean_vector<std::string_view>;

    KERNELMILL_INLINE explicit value_builder(std::string_view name);

    /// With no stores and no program.
    definition built;
    lean_vector<variable_declaration> variables;

    KERNELMILL_INLINE term_id tensor(std::string_view name, element_type type, names const& axes,
                                     std::span<int const> blocks = {});
    KERNELMILL_INLINE term_id scalar(std::string_view name, element_type type);
    KERNELMILL_INLINE term_id variable(variable_declaration declared, names const& axes);
    /// A number becomes a constant of `type`.
    /// What an earlier part of a split loop left in a variable.
    KERNELMILL_INLINE term_id earlier(term_id variable);
    KERNELMILL_INLINE term_id as_term(term_or_number given, element_type type);
    KERNELMILL_INLINE term_id cast(conversion how, element_type type, term_id operand);
    KERNELMILL_INLINE term_id apply(function which, bounded_vector<term_or_number, 3> const& operands);
    KERNELMILL_INLINE term_id contract(element_type type, term_id left, term_id right, std::string_view summed);
    /// Along the whole dimension if `block` is 1. With `order_key` it gives the first place of the greatest.
    KERNELMILL_INLINE term_id reduce(function which, term_id operand, std::string_view along, int block);
    /// Only a stride takes a tensor, and the workgroup's number takes no dimension.
    KERNELMILL_INLINE term_id place(term::place::of what, std::string_view along, term_id tensor = {});
    KERNELMILL_INLINE term_id gather(term_id source, lean_vector<named_place> const& places);

    /// Declares the dimensions that are new.
    KERNELMILL_INLINE dimension_list dimensions_named(names const& axes, std::string const& owner);

    /// For messages.
    KERNELMILL_INLINE std::string describe(term_id term) const;
    std::string const& first_dimension(dimension_set set) const { return built.dimensions[std::countr_zero(set)]; }

    KERNELMILL_INLINE void check_same_type(term_id left, term_id right) const;
    KERNELMILL_INLINE void check_room(std::string_view what, std::size_t count, std::size_t most) const;

private:
    /// With its kind and type, what tells a term from all others.
    using term_key = std::array<std::int64_t, 5>;

    /// An operand of a contraction, without its scales.
    struct factor {
        term_id values;
        /// Those that vary along the sum, and a count of places over which none of them does; or 0.
        lean_vector<term_id> scales;
        int block = 0;
    };

    /// Adds the scales that are the same all along the sum to `outer`.
    KERNELMILL_INLINE factor unscaled(term_id operand, std::string_view summed, lean_vector<term_id>& outer) const;
    /// Of scales that vary along a dimension: the longest block in which they do not.
    KERNELMILL_INLINE int block_of(term_id scales, int dimension) const;
    KERNELMILL_INLINE bool suits_instruction(factor const& left, factor const& right) const;
    KERNELMILL_INLINE term_id scale_of(factor const& operand, element_type type);
    KERNELMILL_INLINE term::contraction with_scales_applied(factor const& left, factor const& right, int dimension);
    KERNELMILL_INLINE term_id add(term_node const& node, term_key const& key);
    KERNELMILL_INLINE term_id place_of_greatest(term_id operand, std::string_view along);
    KERNELMILL_INLINE term_id declared_before(std::string_view name, std::string const& declaration) const;
    KERNELMILL_INLINE term_id declare(std::string_view name, std::string declaration, term_node const& node, int index);
    KERNELMILL_INLINE int dimension_of(term_id operand, std::string_view name, std::string_view fix) const;
    KERNELMILL_INLINE void check_type(term_id operand, type_set takes, std::string_view by) const;

    std::map<std::pair<std::size_t, term_key>, term_id> known_terms_;
    /// By name: the term, and all that its declaration says.
    std::map<std::string, std::pair<term_id, std::string>, std::less<>> declared_;
    std::size_t contractions_ = 0;
    std::size_t reductions_ = 0;
};

} // namespace kernelmill::detail

// The value builder's contractions: what becomes of their operands' scales.
#include <kernelmill/define/building/function_types.hpp>
#include <kernelmill/define/building/value_builder.hpp>
#include <kernelmill/define/term_queries.hpp>
#include <kernelmill/support/ranges.hpp>
#include <kernelmill/target/matrix_instruction.hpp>

#include <numeric>

namespace kernelmill::detail {

KERNELMILL_INLINE int value_builder::block_of(term_id scales, int dimension) const {
    int block = 0;
    for (term_id const which : terms_under(built, {scales})) {
        term_node node = built.terms[which];
        if ((node.dimensions & only(dimension)) == 0 || is_among(kind_set<term::cast, term::apply>{}, node.kind)) {
            continue;
        }
        auto const* picked = held_if<term::gather>(node.kind);
        auto const is_moved = [&](indexed_axis axis) {
            return axis.dimension == dimension || (built.terms[axis.place].dimensions & only(dimension)) != 0;
        };
        int const tensor = picked != nullptr && ranges::any_of(picked->axes, is_moved) ? -1 : accessed_tensor(node);
        block = std::gcd(block, tensor < 0 ? 1 : built.tensors[tensor].block_along(dimension));
    }
    return block;
}

KERNELMILL_INLINE value_builder::factor value_builder::unscaled(term_id operand, std::string_view summed,
                                                                lean_vector<term_id>& outer) const {
    std::string_view const fix = "contract along a dimension that both operands have";
    int const dimension = dimension_of(operand, summed, fix);
    factor found{operand};
    for (term::apply const* scaling = nullptr;
         (scaling = held_if<term::apply>(built.terms[found.values].kind)) != nullptr &&
         scaling->which == function::scaled;) {
        found.values = scaling->operands[0];
        term_id const scales = scaling->operands[1];
        if ((built.terms[scales].dimensions & only(dimension)) == 0) {
            outer.push_back(scales);
            continue;
        }
        int const block = block_of(scales, dimension);
        if (block == 1) {
            fail("{} is a scale that varies along \"{}\", which is summed; such scales come from tensors with "
                 "km::blocks along it. Else multiply, and km::cast to a wider type",
                 describe(scales), summed);
        }
        found.block = std::gcd(found.block, block);
        found.scales.push_back(scales);
    }
    dimension_of(found.values, summed, fix);
    check_type(found.values, found.scales.empty() ? matrix_types : block_scaled_types, "km::contract");
    for (term_id const scales : found.scales) {
        if (dimension_set const more = built.terms[scales].dimensions & ~built.terms[found.values].dimensions) {
            fail("{} has dimension \"{}\", but {}, which it scales, does not", describe(scales), first_dimension(more),
                 describe(found.values));
        }
    }
    return found;
}

/// Matrix instructions scale small floats by one e8m0 for each 16 or 32 of them.
KERNELMILL_INLINE bool value_builder::suits_instruction(factor const& left, factor const& right) const {
    auto const suits = [&](factor const& side) {
        auto const is_code = [&](term_id scales) {
            return holds<term::tensor>(built.terms[scales].kind) && built.terms[scales].type == element_type::e8m0;
        };
        return is_small_float(built.terms[side.values].type) && side.scales.size() <= 1 &&
               ranges::all_of(side.scales, is_code);
    };
    return suits(left) && suits(right) && is_instruction_block(left.block | right.block);
}

/// None if it has none.
KERNELMILL_INLINE term_id value_builder::scale_of(factor const& operand, element_type type) {
    term_id product;
    for (term_id const scales : operand.scales) {
        term_id const next = cast(conversion::plain, type, scales);
        product = product ? apply(function::multiply, {{product}, {next}}) : next;
    }
    return product;
}

/// The narrowest float with arithmetic that holds the values of both.
constexpr element_type common_float(element_type one, element_type other) {
    using enum element_type;
    auto const holds_both = [&](element_type type) {
        return (one == type || bits_of(one) <= 8) && (other == type || bits_of(other) <= 8);
    };
    return holds_both(bf16) ? bf16 : holds_both(f16) ? f16 : one == f64 || other == f64 ? f64 : f32;
}

/// Scales meet the sums of their blocks where every target's instruction for 16 bits fits into those. Otherwise they
/// meet the operands, in a type that holds the products.
KERNELMILL_INLINE term::contraction value_builder::with_scales_applied(factor const& left, factor const& right,
                                                                       int dimension) {
    using enum element_type;
    element_type type = common_float(built.terms[left.values].type, built.terms[right.values].type);
    auto const widened = [&](factor const& side) { return cast(conversion::plain, type, side.values); };
    int const depth = std::gcd(std::gcd(left.block, right.block), longest_block);
    if (bits_of(type) == 16 && depth >= 32) {
        return {widened(left), widened(right), dimension, scale_of(left, f32), scale_of(right, f32), 0, depth};
    }
    // A code of 4 bits and an e4m3 have at most 8 digits together, and an e8m0 is a power of two.
    auto const stays_exact = [&](factor const& side) {
        element_type const scale = side.scales.size() == 1 ? built.terms[side.scales[0]].type : f32;
        int const bits = bits_of(built.terms[side.values].type);
        return side.scales.empty() || (scale == e4m3 && bits == 4) || (scale == e8m0 && type == bf16);
    };
    type = bits_of(type) == 16 && !(stays_exact(left) && stays_exact(right)) ? f32 : type;
    auto const scaled = [&](factor const& side) {
        term_id const values = widened(side);
        return side.scales.empty() ? values : apply(function::multiply, {{values}, {scale_of(side, type)}});
    };
    return {scaled(left), scaled(right), dimension};
}

KERNELMILL_INLINE term_id value_builder::contract(element_type type, term_id left, term_id right,
                                                  std::string_view summed) {
    lean_vector<term_id> outer;
    factor const a = unscaled(left, summed, outer);
    factor const b = unscaled(right, summed, outer);
    term::contraction made{a.values, b.values, dimension_of(left, summed, {})};
    if (suits_instruction(a, b)) {
        made.left_scales = scale_of(a, element_type::e8m0);
        made.right_scales = scale_of(b, element_type::e8m0);
        made.block = a.block | b.block;
    } else if (a.block != 0 || b.block != 0) {
        made = with_scales_applied(a, b, made.dimension);
    } else if (!is_small_float(built.terms[a.values].type) || !is_small_float(built.terms[b.values].type)) {
        check_same_type(a.values, b.values);
    }
    dimension_set const rest =
        (built.terms[a.values].dimensions | built.terms[b.values].dimensions) & ~only(made.dimension);
    element_type const sum_type = product_types{built.terms[made.left].type}.sum();
    term_id sum =
        add({made, outer.empty() && !is_coded(type) ? type : sum_type, rest},
            {made.left.index, made.right.index, made.dimension, made.left_scales.index, made.right_scales.index});
    for (term_id const scale : outer) {
        sum = apply(function::scaled, {{sum}, {scale}});
    }
    return cast(conversion::plain, type, sum);
}

} // namespace kernelmill::detail

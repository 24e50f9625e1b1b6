// Blocks of small floats that share a scale, made in a kernel with the bits that the host's `quantize` gives.
#pragma once

#include <kernelmill/define/typed/functions.hpp>
#include <kernelmill/define/typed/reductions.hpp>

namespace kernelmill {
namespace detail {

/// These two take values of either form.
template <class Element, conversion How = conversion::plain, typed::value Operand>
constexpr auto converted_to(Operand const& operand) {
    return typed::convert<Element, How>(operand);
}

template <class Element, conversion How = conversion::plain>
dynamic::value converted_to(dynamic::value const& operand) {
    element_type const type = element_type_of<Element>;
    return How == conversion::bits ? reinterpret(type, operand) : cast(type, operand);
}

/// Sizes have the order of their exponents' codes, with infinity and NaN last.
constexpr auto scale_of_blocks(element_type type, auto const& x, auto const& along) {
    auto const top = kernelmill::max(converted_to<u8, conversion::bits>(converted_to<e8m0>(x)), along);
    return converted_to<e8m0>(
        kernelmill::scaled(converted_to<e8m0, conversion::bits>(top), power_of_two(-format_of(type).top_exponent())));
}

/// The code of NaN wraps to itself.
constexpr auto divided_by_scale(auto const& x, auto const& scale) {
    return kernelmill::scaled(x, converted_to<e8m0, conversion::bits>(254 - converted_to<u8, conversion::bits>(scale)));
}

} // namespace detail

/// The e8m0 that brings the largest size in each block to the top exponent of `Element`; NaN if that is not finite.
template <detail::small_element Element, detail::typed::value Operand, class Along>
    requires detail::reducible<Operand, Along>
constexpr auto block_scale(Operand const& x, Along const& along) {
    return detail::scale_of_blocks(element_type_of<Element>, x, along);
}

dynamic::value block_scale(element_type element, std::same_as<dynamic::value> auto const& x,
                           dynamic::dimension const& along) {
    detail::check_small_element(element, "km::block_scale");
    return detail::scale_of_blocks(element, x, along);
}

/// `x` as f32, divided exactly by an e8m0, then rounded to nearest even and saturated.
template <detail::small_element Element, detail::typed::value Operand, detail::typed::value Scale>
constexpr auto quantize(Operand const& x, Scale const& scale) {
    if constexpr (detail::any_reported<Operand, Scale>) {
        return detail::reported{};
    } else if constexpr (!std::same_as<typename Scale::known::element, e8m0>) {
        return detail::report<
            detail::found<detail::mistake::operand_needs_type<detail::typed::offender<Scale>, e8m0>>>();
    } else {
        return kernelmill::saturating_cast<Element>(detail::divided_by_scale(x, scale));
    }
}

template <std::same_as<dynamic::value> Value>
dynamic::value quantize(element_type element, Value const& x, Value const& scale) {
    detail::check_small_element(element, "km::quantize");
    if (scale.type() != element_type::e8m0) {
        detail::fail("the scale of km::quantize is {}, but it must be e8m0; divide by it, and use km::saturating_cast",
                     name_of(scale.type()));
    }
    return saturating_cast(element, detail::divided_by_scale(x, scale));
}

} // namespace kernelmill

// Keys that order the elements of a row with no ties.
#pragma once

#include <kernelmill/define/typed/functions.hpp>

namespace kernelmill::detail {

/// A u64 that is never 0. Of equal numbers, -0 and 0 among them, the one at the lower place has the greater key.
inline dynamic::value rank_key(dynamic::value const& number, dynamic::value const& place) {
    return concatenate(~place, cast(element_type::u32, order_key(number + 0)));
}
inline dynamic::value place_of_key(dynamic::value const& key) { return ~cast(element_type::u32, key); }

} // namespace kernelmill::detail

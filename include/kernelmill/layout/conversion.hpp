// The cheapest way from one layout of registers to another: nothing, exchanges between lanes, or LDS.
#pragma once

#include <kernelmill/layout/lane_layout.hpp>
#include <kernelmill/support/config.hpp>
#include <kernelmill/support/lean_vector.hpp>

namespace kernelmill::detail {

/// A bit of the lane's number trades places with a bit of the value's. The first stood for `gained`, and the second for
/// `given`.
struct lane_exchange {
    int lane_bit = 0;
    layout_digit gained;
    layout_digit given;
    lane_layout result;
};

/// With neither, every lane already holds what it needs.
struct layout_conversion {
    lean_vector<lane_exchange> exchanges;
    bool through_lds = false;
};

/// Lanes can exchange values if their numbers differ only below `exchange_width`.
KERNELMILL_INLINE layout_conversion choose_conversion(lane_layout const& from, lane_layout const& to,
                                                      int exchange_width);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/layout/conversion.ipp>
#endif

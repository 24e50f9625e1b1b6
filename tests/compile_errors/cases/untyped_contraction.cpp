// A contraction with no type for its sums.
// expect: contraction_needs_type<"k">
#include "layer.hpp"

#ifdef MISTAKE
[[maybe_unused]] constexpr auto written = km::contract(x, w, k);
#else
[[maybe_unused]] constexpr auto written = km::contract<km::f32>(x, w, k);
#endif

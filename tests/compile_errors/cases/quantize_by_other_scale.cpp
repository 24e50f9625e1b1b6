// km::quantize with a scale that is not e8m0.
// expect: operand_needs_type<
#include "tiles.hpp"

#ifdef MISTAKE
[[maybe_unused]] constexpr auto written = km::quantize<km::e2m1>(ids, km::cast<km::e4m3>(ids));
#else
[[maybe_unused]] constexpr auto written = km::quantize<km::e2m1>(ids, km::cast<km::e8m0>(ids));
#endif

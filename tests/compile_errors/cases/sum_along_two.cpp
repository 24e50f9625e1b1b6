// One sum for two dimensions.
// expect: reduction_along_several_dimensions<"m", "k">
#include "layer.hpp"

#ifdef MISTAKE
[[maybe_unused]] constexpr auto written = km::sum(x, m, k);
#else
[[maybe_unused]] constexpr auto written = km::sum(km::sum(x, k), m);
#endif

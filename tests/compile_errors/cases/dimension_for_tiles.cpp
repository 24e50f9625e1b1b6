// A dimension where its tiles belong.
// expect: dimension_for_its_tiles<"m">
#include "tiles.hpp"

#ifdef MISTAKE
[[maybe_unused]] constexpr auto written = km::for_each_workgroup(m, n)(top = 1);
#else
[[maybe_unused]] constexpr auto written = km::for_each_workgroup(km::tiles(m), km::tiles(n))(top = 1);
#endif

// A small float has no arithmetic.
// expect: function_does_not_take<
#include "tiles.hpp"

constexpr auto codes = km::cast<km::e4m3>(ids);
#ifdef MISTAKE
[[maybe_unused]] constexpr auto written = codes + 1;
#else
[[maybe_unused]] constexpr auto written = km::cast<km::f32>(codes) + 1;
#endif

// A scale for each element, which no matrix instruction takes.
// expect: scales_vary_along_the_sum<
// expect: km::blocks along the summed dimension
#include "layer.hpp"

#ifdef MISTAKE
constexpr auto scales = km::tensor<"scales", km::e8m0>(m, k);
#else
constexpr auto scales = km::tensor<"scales", km::e8m0>(m, km::blocks<32>(k));
#endif
[[maybe_unused]] constexpr auto written =
    km::contract<km::f32>(km::scaled(km::tensor<"a", km::e2m1>(m, k), scales), km::tensor<"b", km::e2m1>(n, k), k);

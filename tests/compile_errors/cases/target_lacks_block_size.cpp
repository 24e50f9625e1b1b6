// Scales for blocks of 16, on a target whose blocks are 32 long.
// expect: target_lacks_contraction<
// expect: it_has<16>, it_has<32, e4m3, e5m2, e2m3, e3m2, e2m1>
#include "layer.hpp"

#include <kernelmill/generate/generate.hpp>

#ifdef MISTAKE
constexpr int block = 16;
#else
constexpr int block = 32;
#endif
constexpr auto a = km::scaled(km::tensor<"a", km::e2m1>(m, k), km::tensor<"s", km::e8m0>(m, km::blocks<block>(k)));
constexpr auto scaled_product =
    km::kernel<"scaled_product">(km::store(y, km::contract<km::f32>(a, km::tensor<"b", km::e4m3>(n, k), k)));
std::string text() { return km::generate<km::target::gfx950, km::schedule{}>(scaled_product).text(); }

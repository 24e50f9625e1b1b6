// The OCP family of 8-bit floats, on a target that has the other.
// expect: target_lacks_contraction<
// expect: e4m3fnuz, e5m2fnuz>, it_has<16>, it_has<32>
#include "layer.hpp"

#include <kernelmill/generate/generate.hpp>

#ifdef MISTAKE
using small = km::e4m3;
#else
using small = km::e4m3fnuz;
#endif
constexpr auto small_product = km::kernel<"small_product">(
    km::store(y, km::contract<km::f32>(km::tensor<"a", small>(m, k), km::tensor<"b", small>(n, k), k)));
std::string text() { return km::generate<km::target::gfx942, km::schedule{}>(small_product).text(); }

// A product where a contraction was meant.
// expect: output_lacks_dimension<"y", "k">
// expect: left over
#include "layer.hpp"

#ifdef MISTAKE
constexpr auto kernel = km::kernel<"kernel">(km::store(y, km::cast<km::f32>(x* w)));
#else
constexpr auto kernel = km::kernel<"kernel">(km::store(y, km::contract<km::f32>(x, w, k)));
#endif

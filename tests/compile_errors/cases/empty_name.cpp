// A tensor without a name.
// expect: unusable_name<"">
#include "layer.hpp"

#ifdef MISTAKE
constexpr auto input = km::tensor<"", km::f32>(m);
#else
constexpr auto input = km::tensor<"input", km::f32>(m);
#endif
constexpr auto kernel = km::kernel<"kernel">(km::store(y, input));

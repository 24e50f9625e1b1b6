// An output that has the contracted dimension.
// expect: dimension_contracted_and_stored<"k">
#include "layer.hpp"

#ifdef MISTAKE
constexpr auto kernel =
    km::kernel<"kernel">(km::store(km::tensor<"cube", km::f32>(m, n, k), km::contract<km::f32>(x, w, k)));
#else
constexpr auto kernel = km::kernel<"kernel">(
    km::store(km::tensor<"cube", km::f32>(m, n, km::dim<"copies">{}), km::contract<km::f32>(x, w, k)));
#endif

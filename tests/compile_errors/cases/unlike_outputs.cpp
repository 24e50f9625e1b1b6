// Stores over different dimensions.
// expect: other_output_has_dimension<"bias", "m">
#include "layer.hpp"

#ifdef MISTAKE
constexpr auto kernel = km::kernel<"kernel">(km::store(y, 1), km::store(bias, 2));
#else
constexpr auto kernel = km::kernel<"kernel">(km::store(y, 1), km::store(km::tensor<"transposed", km::f32>(n, m), 2));
#endif

// A tensor with one dimension on two axes.
// expect: tensor_repeats_dimension<"square", "m">
#include "layer.hpp"

#ifdef MISTAKE
constexpr auto square = km::tensor<"square", km::f32>(m, m);
#else
constexpr auto square = km::tensor<"square", km::f32>(m, n);
#endif
constexpr auto kernel = km::kernel<"kernel">(km::store(y, square * 2));

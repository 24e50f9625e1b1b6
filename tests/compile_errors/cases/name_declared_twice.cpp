// Two tensors of one name.
// expect: name_declared_twice<"bias">
#include "layer.hpp"

#ifdef MISTAKE
constexpr auto kernel = km::kernel<"kernel">(km::store(y, bias + km::tensor<"bias", km::f32>(m)));
#else
constexpr auto kernel = km::kernel<"kernel">(km::store(y, bias + km::tensor<"shift", km::f32>(m)));
#endif

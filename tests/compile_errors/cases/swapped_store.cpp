// A store with the value first.
// expect: store_to_other_than_tensor<"bias">
#include "layer.hpp"

#ifdef MISTAKE
constexpr auto kernel = km::kernel<"kernel">(km::store(bias + 1, y));
#else
constexpr auto kernel = km::kernel<"kernel">(km::store(y, bias + 1));
#endif

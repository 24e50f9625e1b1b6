// Two stores to one tensor.
// expect: tensor_stored_twice<"y">
#include "layer.hpp"

#ifdef MISTAKE
constexpr auto kernel = km::kernel<"kernel">(km::store(y, bias), km::store(y, 0));
#else
constexpr auto kernel = km::kernel<"kernel">(km::store(y, bias));
#endif

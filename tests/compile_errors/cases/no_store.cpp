// A kernel of a value.
// expect: kernel_needs_stores<"kernel">
#include "layer.hpp"

#ifdef MISTAKE
constexpr auto kernel = km::kernel<"kernel">(bias + 1);
#else
constexpr auto kernel = km::kernel<"kernel">(km::store(y, bias + 1));
#endif

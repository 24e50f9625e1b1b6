// Reductions along two dimensions in one kernel.
// expect: kernel_reduces_two_dimensions<"m", "n">
#include "layer.hpp"

#ifdef MISTAKE
[[maybe_unused]] constexpr auto centred = km::kernel<"centred">(km::store(y, y - km::max(y, m) - km::max(y, n)));
#else
[[maybe_unused]] constexpr auto centred = km::kernel<"centred">(km::store(y, y - km::max(y, n)));
#endif

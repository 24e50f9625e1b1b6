// A reduction along a dimension that its operand lacks.
// expect: reduced_value_lacks_dimension<"x", "n">
#include "layer.hpp"

#ifdef MISTAKE
[[maybe_unused]] constexpr auto total = km::sum(x, n);
#else
[[maybe_unused]] constexpr auto total = km::sum(x, k);
#endif

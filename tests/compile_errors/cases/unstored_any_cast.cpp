// A cast that has no tensor to take its type from.
// expect: cast_to_any_type_is_not_stored<"bias">
#include "layer.hpp"

#ifdef MISTAKE
constexpr auto kernel = km::kernel<"kernel">(km::store(y, km::cast<km::any_type>(bias) + 1));
#else
constexpr auto kernel = km::kernel<"kernel">(km::store(y, km::cast<km::any_type>(bias + 1)));
#endif

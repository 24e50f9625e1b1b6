// A store without its cast.
// expect: stored_value_has_wrong_type<"y", float, bf16>
#include "layer.hpp"

#ifdef MISTAKE
constexpr auto kernel = km::kernel<"kernel">(km::store(y, km::contract<km::bf16>(x, w, k)));
#else
constexpr auto kernel = km::kernel<"kernel">(km::store(y, km::contract<km::f32>(x, w, k)));
#endif

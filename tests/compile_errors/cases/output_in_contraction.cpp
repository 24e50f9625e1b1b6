// A contraction that reads its own output.
// expect: output_read_by_contraction<"y">
#include "layer.hpp"

#ifdef MISTAKE
constexpr auto kernel =
    km::kernel<"kernel">(km::store(y, km::contract<km::f32>(km::cast<km::f32>(x) * y, km::cast<km::f32>(w), k)));
#else
constexpr auto kernel =
    km::kernel<"kernel">(km::store(y, km::contract<km::f32>(km::cast<km::f32>(x), km::cast<km::f32>(w), k) * y));
#endif

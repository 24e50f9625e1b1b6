// A sum of two element types.
// expect: element_types_differ<computed_from<"x", bf16>, named<"bias", float>>
// expect: km::cast
#include "layer.hpp"

#ifdef MISTAKE
constexpr auto kernel = km::kernel<"kernel">(km::store(y, km::contract<km::bf16>(x, w, k) + bias));
#else
constexpr auto kernel = km::kernel<"kernel">(km::store(y, km::contract<km::f32>(x, w, k) + bias));
#endif

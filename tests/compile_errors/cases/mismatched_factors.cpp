// A contraction of two element types.
// expect: element_types_differ<named<"x", bf16>, named<"half", f16>>
#include "layer.hpp"

constexpr auto half = km::tensor<"half", km::f16>(n, k);
#ifdef MISTAKE
constexpr auto kernel = km::kernel<"kernel">(km::store(y, km::contract<km::f32>(x, half, k)));
#else
constexpr auto kernel = km::kernel<"kernel">(km::store(y, km::contract<km::f32>(x, km::cast<km::bf16>(half), k)));
#endif

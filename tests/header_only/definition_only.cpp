// A typed kernel needs none of the library's code, so this must not warn of inline functions that are never defined.
#include <kernelmill/define.hpp>

namespace km = kernelmill;

constexpr km::dim<"i"> i;
constexpr auto x = km::tensor<"x", km::f32>(i);
[[maybe_unused]] constexpr auto doubled = km::kernel<"doubled">(km::store(x, 2 * x));

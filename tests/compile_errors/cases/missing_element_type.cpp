// A tensor of any_type that is never given one.
// expect: missing_element_type<"input">
#include "layer.hpp"

#include <kernelmill/runtime/compile.hpp>

constexpr auto input = km::tensor<"input", km::any_type>(m, n);
constexpr auto kernel = km::kernel<"kernel">(km::store(y, km::cast<km::f32>(input)));
void use(km::device const& device) {
#ifdef MISTAKE
    km::compile(kernel, device);
#else
    km::compile(kernel, device, input = km::element_type::f16);
#endif
}

// An output in a const buffer.
// expect: output_view_is_const<"y">
#include "layer.hpp"

#include <kernelmill/runtime/compile.hpp>

void call(km::device const& device, km::view<float> const& floats, km::buffer<float> const& fixed) {
    auto const run = km::compile(spread, device);
#ifdef MISTAKE
    run(y = km::view(fixed, {1, 4}), alpha = 2, bias = floats);
#else
    run(y = floats, alpha = 2, bias = km::view(fixed, {4}));
#endif
}

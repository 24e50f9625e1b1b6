// A call with a tensor of another kernel.
// expect: unknown_argument<"x">
#include "layer.hpp"

#include <kernelmill/runtime/compile.hpp>

void call(km::device const& device, km::view<float> const& floats) {
    auto const run = km::compile(spread, device);
#ifdef MISTAKE
    run(y = floats, alpha = 2, bias = floats, x = floats);
#else
    run(y = floats, alpha = 2, bias = floats);
#endif
}

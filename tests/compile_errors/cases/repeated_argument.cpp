// A call that gives a scalar twice.
// expect: repeated_argument<"alpha">
#include "layer.hpp"

#include <kernelmill/runtime/compile.hpp>

void call(km::device const& device, km::view<float> const& floats) {
    auto const run = km::compile(spread, device);
#ifdef MISTAKE
    run(y = floats, alpha = 2, bias = floats, alpha = 3);
#else
    run(y = floats, alpha = 2, bias = floats);
#endif
}

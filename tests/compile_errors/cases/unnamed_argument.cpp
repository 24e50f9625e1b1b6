// A call with an argument by position.
// expect: unnamed_argument<2>
#include "layer.hpp"

#include <kernelmill/runtime/compile.hpp>

void call(km::device const& device, km::view<float> const& floats) {
    auto const run = km::compile(spread, device);
#ifdef MISTAKE
    run(y = floats, 2, bias = floats);
#else
    run(y = floats, alpha = 2, bias = floats);
#endif
}

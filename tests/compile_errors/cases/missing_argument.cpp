// A call that leaves a tensor out.
// expect: missing_argument<"bias">
#include "layer.hpp"

#include <kernelmill/runtime/compile.hpp>

void call(km::device const& device, km::view<float> const& floats) {
    auto const run = km::compile(spread, device);
#ifdef MISTAKE
    run(y = floats, alpha = 2);
#else
    run(y = floats, alpha = 2, bias = floats);
#endif
}

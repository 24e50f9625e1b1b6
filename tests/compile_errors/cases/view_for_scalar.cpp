// A view where a number belongs.
// expect: scalar_needs_number<"alpha">
#include "layer.hpp"

#include <kernelmill/runtime/compile.hpp>

void call(km::device const& device, km::view<float> const& floats) {
    auto const run = km::compile(spread, device);
#ifdef MISTAKE
    run(y = floats, alpha = floats, bias = floats);
#else
    run(y = floats, alpha = 2, bias = floats);
#endif
}

// A buffer without its extents.
// expect: tensor_needs_view<"bias">
#include "layer.hpp"

#include <kernelmill/runtime/compile.hpp>

void call(km::device const& device, km::view<float> const& floats, km::buffer<float> const& whole) {
    auto const run = km::compile(spread, device);
#ifdef MISTAKE
    run(y = floats, alpha = 2, bias = whole);
#else
    run(y = floats, alpha = 2, bias = km::view(whole, {4}));
#endif
}

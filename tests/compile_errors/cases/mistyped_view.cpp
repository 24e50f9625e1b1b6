// A view of another element type.
// expect: view_has_wrong_type<"bias", float, f16>
#include "layer.hpp"

#include <kernelmill/runtime/compile.hpp>

void call(km::device const& device, km::view<float> const& floats, [[maybe_unused]] km::f16* halves) {
    auto const run = km::compile(spread, device);
#ifdef MISTAKE
    run(y = floats, alpha = 2, bias = km::view(halves, {4}));
#else
    run(y = floats, alpha = 2, bias = floats);
#endif
}

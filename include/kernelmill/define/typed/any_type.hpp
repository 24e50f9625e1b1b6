// The stand-in for an element type that is chosen at run time.
#pragma once

namespace kernelmill {

struct any_type {};

} // namespace kernelmill

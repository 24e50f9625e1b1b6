// What the second translation unit does with the library.
#pragma once

#include <kernelmill/kernelmill.hpp>

kernelmill::buffer<float> count_from(kernelmill::device const& device, float first);

#include "second_unit.hpp"

kernelmill::buffer<float> count_from(kernelmill::device const& device, float first) {
    return device.upload(std::array{first, first + 1, first + 2, first + 3});
}

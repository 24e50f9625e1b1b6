#include <kernelmill/runtime/driver.hpp>
#include <kernelmill/support/wall_clock.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE std::unique_ptr<loaded_kernel const> driver::load(kernel_source const& source) {
    wall_clock const clock;
    std::unique_ptr<loaded_kernel> kernel = build(source);
    kernel->load_milliseconds = clock.milliseconds();
    return kernel;
}

} // namespace kernelmill::detail

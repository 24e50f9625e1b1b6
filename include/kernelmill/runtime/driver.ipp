#include <kernelmill/generate/program.hpp>
#include <kernelmill/runtime/driver.hpp>
#include <kernelmill/support/wall_clock.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE std::unique_ptr<loaded_kernel const> driver::load(kernel_source source) {
    wall_clock const clock;
    if (source.image.empty()) {
        source.image = image_of(source.text);
    }
    std::unique_ptr<loaded_kernel> kernel = build(source);
    kernel->load_milliseconds = clock.milliseconds();
    return kernel;
}

KERNELMILL_INLINE std::unique_ptr<loaded_kernel const> driver::load(program const& code, std::string const& image) {
    ensure(code.target() == identity_.gpu, "code for {} cannot run on {}", name_of(code.target()), identity_.name);
    kernel_source source{code.text(), code.symbol(), {}, data_of(code).code.dynamic_lds_bytes, image};
    for (kernel_frame::argument const& argument : data_of(code).frame.arguments) {
        source.argument_offsets.push_back(argument.offset);
    }
    return load(std::move(source));
}

} // namespace kernelmill::detail

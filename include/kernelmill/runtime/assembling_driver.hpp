// What the drivers of AMD targets share: their images are code objects that LLVM makes.
#pragma once

#include <kernelmill/runtime/driver.hpp>
#include <kernelmill/toolchain/encoder.hpp>

namespace kernelmill::detail {

class assembling_driver : public driver {
public:
    using driver::driver;

    std::string image_of(std::string const& text) const final {
        std::vector<std::byte> const object = assemble_generated(text, name_of(identity().gpu));
        return {reinterpret_cast<char const*>(object.data()), object.size()};
    }
};

} // namespace kernelmill::detail

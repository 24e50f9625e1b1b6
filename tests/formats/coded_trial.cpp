#include "coded_trial.hpp"

#include "ptxas.hpp"

#include <kernelmill/generate/generate.hpp>
#include <kernelmill/runtime/compile.hpp>

#include <algorithm>
#include <cmath>

namespace kernelmill::test {
namespace {

/// Which NaN a float's NaN is, is not defined. That of a small float is.
bool are_alike(element_type type, u64 one, u64 other) {
    return one == other ||
           (detail::is_float(type) && std::isnan(detail::decode(type, one)) && std::isnan(detail::decode(type, other)));
}

void check_ptx(dynamic const& kernel, schedule const& wanted) {
    for (program const& step : generate(kernel, target::sm_90, wanted).steps()) {
        test::check_ptx(step.text(), "-O1");
    }
}

} // namespace

codes each(std::size_t count, std::function<u64(std::size_t)> const& element) {
    codes all(count);
    for (std::size_t at = 0; at < count; ++at) {
        all[at] = element(at);
    }
    return all;
}

codes encoded(element_type type, std::vector<double> const& values) {
    return each(values.size(), [&](std::size_t at) { return detail::encode(type, values[at]); });
}

/// It ends with the byte of the last element.
std::vector<std::byte> coded_trial::held_tensor::image_of(codes const& given) const {
    std::size_t const bits = bits_of(type);
    std::vector image(((std::ranges::max(offsets) + 1) * bits + 7) / 8, std::byte{0x5a});
    for (std::size_t at = 0; at < given.size() * bits; ++at) {
        std::size_t const bit = offsets[at / bits] * bits + at % bits;
        image[bit / 8] &= ~(std::byte{1} << bit % 8);
        image[bit / 8] |= static_cast<std::byte>(given[at / bits] >> at % bits & 1U) << bit % 8;
    }
    return image;
}

codes coded_trial::held_tensor::codes_in(std::vector<std::byte> const& image) const {
    std::size_t const bits = bits_of(type);
    codes found(offsets.size());
    for (std::size_t at = 0; at < found.size() * bits; ++at) {
        std::size_t const bit = offsets[at / bits] * bits + at % bits;
        found[at / bits] |= (std::to_integer<u64>(image[bit / 8]) >> bit % 8 & 1U) << at % bits;
    }
    return found;
}

dynamic::value coded_trial::declare(element_type type, axes const& along, spread lying, codes const& contents,
                                    bool is_output) {
    std::vector<std::size_t> offsets{0};
    bool const is_dense = lying.strides.empty();
    lying.strides.resize(lying.extents.size());
    for (std::size_t axis = lying.extents.size(); axis-- > 0;) {
        std::size_t const inner = offsets.size();
        lying.strides[axis] = is_dense ? static_cast<i64>(inner) : lying.strides[axis];
        offsets.resize(inner * lying.extents[axis]);
        for (std::size_t at = inner; at < offsets.size(); ++at) {
            offsets[at] = offsets[at - inner] + lying.strides[axis];
        }
    }
    REQUIRE((contents.size() == offsets.size() || (is_output && contents.empty())));
    std::string const name = fmt::format("tensor{}", tensors_.size());
    tensors_.emplace_back(name, held_tensor{type, offsets, lying, contents, is_output});
    return kernel.tensor(name, type, along);
}

dynamic::value coded_trial::input(element_type type, axes const& along, spread const& lying, codes const& contents) {
    return declare(type, along, lying, contents, false);
}

dynamic::value coded_trial::output(element_type type, axes const& along, spread const& lying, codes const& right) {
    return declare(type, along, lying, right, true);
}

codes coded_trial::run(device const& where, schedule const& wanted) {
    CAPTURE(where.name());
    std::map<std::string, buffer<std::byte>> buffers;
    std::vector<argument> arguments;
    arguments.reserve(tensors_.size());
    for (auto const& [name, held] : tensors_) {
        buffers[name] = where.upload(held.image_of(held.is_output ? codes{} : held.contents));
        auto const& [extents, strides, swizzled_extents] = held.lying;
        arguments.emplace_back(name, swizzled_extents.empty()
                                         ? view(held.type, buffers[name], extents, strides)
                                         : view(held.type, buffers[name], swizzled_extents).swizzled());
    }
    executable const compiled = compile(kernel, where, wanted);
    steps = compiled.prepare(arguments).steps().size();
    compiled(arguments);
    codes found;
    for (auto const& [name, held] : tensors_) {
        if (!held.is_output) {
            continue;
        }
        std::vector<std::byte> const image = where.download(buffers.at(name));
        found = held.codes_in(image);
        std::string fault = image == held.image_of(found) ? "" : name + " was written between its elements";
        for (std::size_t at = held.contents.size(); at-- > 0;) {
            if (!are_alike(held.type, found[at], held.contents[at])) {
                fault = fmt::format("element {} of {}, in {}, is {:#x}, not {:#x}", at, name, name_of(held.type),
                                    found[at], held.contents[at]);
            }
        }
        CHECK(fault == "");
    }
    return found;
}

void coded_trial::check(schedule const& wanted) {
    for (device const& where : devices()) {
        run(where, wanted);
    }
    check_ptx(kernel, wanted);
}

} // namespace kernelmill::test

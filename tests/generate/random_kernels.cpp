// The property test: every drawn kernel gives the host's result, or its drawn schedule is refused for a resource, or
// its output for lying on a contraction's input. KERNELMILL_SEED and KERNELMILL_CASES choose other cases.
#include "devices.hpp"
#include "generate/random_kernel.hpp"

#include <kernelmill/runtime/compile.hpp>

namespace km = kernelmill;

namespace {

std::uint32_t setting(char const* name, std::uint32_t otherwise) {
    char const* const given = std::getenv(name);
    return given != nullptr ? std::stoul(given) : otherwise;
}

std::string text_of(km::schedule const& wanted) {
    std::string text = fmt::format("stages {}, policy {}", wanted.stages(), static_cast<int>(wanted.policy()));
    for (auto const& along : wanted.settings.dimensions) {
        text += fmt::format(", {} {} on {} waves", along.name(), along.tile.value, along.waves.value);
    }
    return text;
}

/// What `generate` gives, whatever the call.
km::program generate_for_any_call(km::detail::definition const& source, km::target gpu, km::detail::code_key const& key,
                                  km::detail::pass_observer const& observer) {
    return generate_any_program(source, gpu, {key.cut}, observer);
}

/// Returns whether the kernel ran.
bool run_case(km::device const& device, std::uint32_t seed) {
    km::test::random_kernel const kernel(device, seed);
    INFO(device.name(), ", seed ", seed, ": ", kernel.description, "; ", text_of(kernel.wanted));
    try {
        auto const generator = seed % 11 == 0 ? generate_for_any_call : km::detail::generate_any_program<>;
        km::executable(km::detail::definition_of(kernel.definition), generator, device,
                       kernel.wanted)(kernel.arguments);
    } catch (km::error const& refused) {
        std::string const why = refused.what();
        bool const is_limit =
            why.find("the limit") != std::string::npos || why.find("need a multiple of") != std::string::npos ||
            why.find("a workgroup on") != std::string::npos || why.find("use a smaller tile") != std::string::npos;
        bool const is_untileable = why.find("but it must be 1") != std::string::npos;
        bool const is_overlap = why.find("in memory; give it memory of its own") != std::string::npos;
        CHECK_MESSAGE(((kernel.has_schedule && (is_limit || is_untileable)) || (kernel.may_overlap && is_overlap)),
                      why);
        return false;
    }
    CHECK(kernel.difference() == "");
    return true;
}

} // namespace

TEST_CASE("random kernels match the host") {
    std::vector<km::device> const devices = km::test::every_device();
    std::uint32_t const first = setting("KERNELMILL_SEED", 0);
    std::uint32_t const wanted =
        devices.empty() ? 0 : setting("KERNELMILL_CASES", km::test::is_long_run() ? 10'000 : 500);
    std::uint32_t ran = 0;
    std::uint32_t seed = first;
    for (; ran < wanted && seed - first < 2 * wanted; ++seed) {
        ran += run_case(devices[seed % devices.size()], seed) ? 1 : 0;
    }
    MESSAGE(ran, " kernels ran, and ", seed - first - ran, " schedules were refused");
    CHECK(ran == wanted);
}

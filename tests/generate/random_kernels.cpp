// The property test: every drawn kernel gives the host's result. Only tiles or waves that were drawn may be refused,
// for a resource or a size. KERNELMILL_SEED and KERNELMILL_CASES choose other cases.
#include "devices.hpp"
#include "generate/drawn_call.hpp"
#include "generate/exact_kernel.hpp"
#include "generate/random_kernel.hpp"

#include <kernelmill/generate/share_reductions.hpp>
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
    return generate_program(source, gpu, {key.tiling}, observer);
}

bool blames_schedule(std::string_view why) {
    return std::ranges::any_of(std::array{"the limit", "need a multiple of", "a workgroup on", "use a smaller tile",
                                          "but it must be 1", "use a multiple of that"},
                               [&](char const* words) { return why.find(words) != std::string_view::npos; });
}

enum class outcome : std::uint8_t { ran, refused, too_slow };

/// `draw` gives the same kernel each time, on new buffers. `is_too_slow` may decline the prepared code before it runs.
outcome run_case(km::device const& device, std::uint32_t seed, auto const& draw, auto const& is_too_slow) {
    auto const kernel = draw();
    INFO(device.name(), ", seed ", seed, ": ", kernel.description, "; ", text_of(kernel.wanted));
    try {
        auto const generator = seed % 11 == 0 ? generate_for_any_call : km::detail::generate_program<>;
        km::executable const run(km::detail::definition_of(kernel.definition), generator, device, kernel.wanted);
        if (is_too_slow(kernel, run.prepare(kernel.arguments))) {
            return outcome::too_slow;
        }
        run(kernel.arguments);
        // A call of a known shape takes a shorter way.
        if (seed % 13 == 0) {
            auto const again = draw();
            run(again.arguments);
            CHECK(again.difference() == "");
        }
    } catch (km::error const& refused) {
        std::string const why = refused.what();
        bool const is_internal = dynamic_cast<km::detail::internal_error const*>(&refused) != nullptr;
        CHECK_MESSAGE((kernel.has_schedule && !is_internal && blames_schedule(why)), why);
        return outcome::refused;
    }
    CHECK(kernel.difference() == "");
    return outcome::ran;
}

std::uint32_t cases_wanted() { return setting("KERNELMILL_CASES", km::test::is_long_run() ? 10'000 : 500); }

void run_cases(std::function<outcome(km::device const&, std::uint32_t)> const& run) {
    std::vector<km::device> const devices = km::test::every_device();
    std::uint32_t const first = setting("KERNELMILL_SEED", 0);
    std::uint32_t const wanted = devices.empty() ? 0 : cases_wanted();
    std::uint32_t ran = 0;
    std::uint32_t seed = first;
    for (; ran < wanted && seed - first < 2 * wanted; ++seed) {
        ran += run(devices[seed % devices.size()], seed) == outcome::ran ? 1 : 0;
    }
    MESSAGE(ran, " kernels ran, and ", seed - first - ran, " schedules were refused");
    CHECK(ran == wanted);
}

/// As a call would, short of a launch.
void generate_steps(km::detail::definition const& source, km::target gpu, std::vector<km::argument> const& arguments) {
    using namespace km::detail;
    signature const kernel(source);
    bound_call const bound(kernel, arguments, nullptr);
    extents_by_dimension extents = bound.extents();
    reduction_sharing const sharing = choose_sharing(source, describe(gpu), extents);
    extents.at(source.dimensions.size()) = sharing.parts;
    step_plan const plan = plan_steps(source, gpu, {}, {sharing.shared});
    for (step const& part : plan.steps) {
        step_call const own(part, bound.values(), extents, {plan, extents}, 0);
        generate_program(part.source, gpu, own.code(describe(gpu)));
    }
}

} // namespace

TEST_CASE("random kernels match the host") {
    run_cases([](km::device const& device, std::uint32_t seed) {
        return run_case(
            device, seed, [&] { return km::test::random_kernel(device, seed); },
            [](auto const&, km::program const&) { return false; });
    });
}

TEST_CASE("random kernels of whole numbers equal the host") {
    run_cases([](km::device const& device, std::uint32_t seed) {
        // A case with more tiles than an emulator runs quickly is drawn again, smaller.
        int const most_tiles = !device.name().starts_with("emulator") ? 100'000 : seed % 10 == 0 ? 160 : 40;
        outcome result = outcome::too_slow;
        for (std::int64_t room = 40'000; result == outcome::too_slow; room /= 4) {
            result = run_case(
                device, seed, [&] { return km::test::exact_kernel(device, seed, room); },
                [&](km::test::exact_kernel const& kernel, km::program const& code) {
                    return room > 5 && kernel.tiles_in(code) > most_tiles;
                });
        }
        return result;
    });
}

TEST_CASE("random kernels get code from the default schedule at any size") {
    std::vector<km::device> const devices = km::test::every_device();
    std::uint32_t const first = setting("KERNELMILL_SEED", 0);
    for (std::uint32_t seed = first; !devices.empty() && seed - first < cases_wanted() / 2; ++seed) {
        km::device const& device = devices[seed % devices.size()];
        // sm_89 and sm_90 multiply the same types as these.
        bool const is_like_hopper =
            !km::test::has_fp8_products(device.name()) || device.target() == km::target::gfx1200;
        std::array const others{device.target(), km::target::sm_90, km::target::sm_89, km::target::sm_90};
        km::target const gpu = is_like_hopper ? others.at(seed / devices.size() % 4) : device.target();
        km::test::exact_kernel const kernel(device, seed, 500);
        km::detail::definition const source = km::detail::definition_of(kernel.definition);
        INFO(km::detail::describe(gpu).name, ", seed ", seed);
        CHECK_NOTHROW(generate_steps(source, gpu, km::test::drawn_call(source, seed)));
    }
}

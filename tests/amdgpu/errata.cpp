// Generated code keeps clear of the processors' known bugs. The emulator would object; the text is checked too.
#include "devices.hpp"
#include "hand_kernel.hpp"
#include "samples.hpp"
#include "tools.hpp"

#include <kernelmill/define/typed/functions.hpp>
#include <kernelmill/generate/generate_program.hpp>

#include <algorithm>
#include <bit>
#include <random>

namespace kernelmill::test {
namespace {

/// A finding is thrown.
void launch_on(emulator::memory const& memory, target gpu, detail::launch_plan const& plan) {
    detail::launch const& filled = plan.launches.front();
    emulator::code_object(memory, detail::assemble(plan.code.text(), name_of(gpu)))
        .launch(plan.code.symbol(), {{filled.workgroups, 1, 1}, {filled.work_items, 1, 1}},
                std::span{filled.arguments}.first(filled.argument_bytes));
}

/// Each work-item shifts by an amount of its own, which is loaded last of so many words that are all live.
void check_shift(target gpu, bool is_left, value_type type, int live_words) {
    std::mt19937_64 random(live_words);
    std::vector<std::uint64_t> numbers(64);
    std::vector<std::uint32_t> amounts(64);
    std::ranges::generate(numbers, random);
    std::ranges::generate(amounts, [&] { return random() % 64; });

    hand_kernel kernel(gpu);
    auto const words = kernel.input(amounts);
    auto const output = kernel.output(64 * 8);
    value const number = kernel.load_each(kernel.input(numbers), type, 8);
    std::vector<value> held(live_words);
    std::ranges::generate(held, [&] { return kernel.load_each(words, value_type::u32, 4); });
    kernel.machine.ordering_point();
    std::vector const operands{number, held.back()};
    value const shifted = kernel.machine.allocate(type, 8, register_use::any);
    kernel.machine.move(shifted, is_left ? kernel.compute(ex::shift_left{}, type, operands)
                                         : kernel.compute(ex::shift_right{}, type, operands));
    kernel.store_each(output, shifted);
    auto const spare = kernel.output(64 * 4);
    for (value const each : held) {
        kernel.store_each(spare, each);
    }
    std::string const text = kernel.run(scheduling_policy::in_order).text;

    for (std::size_t lane = 0; lane < numbers.size(); ++lane) {
        std::uint64_t& each = numbers[lane];
        each = is_left                   ? each << amounts[lane]
               : type == value_type::u64 ? each >> amounts[lane]
                                         : static_cast<std::int64_t>(each) >> amounts[lane];
    }
    CHECK(kernel.read<std::uint64_t>(output) == numbers);
    std::size_t const amount =
        text.find("], v", text.find("rev_" + std::string(is_left || type == value_type::u64 ? "b64" : "i64")));
    REQUIRE(amount != std::string::npos);
    CHECK(std::stoi(text.substr(amount + 4)) % 8 != 7);
}

TEST_CASE("a 64-bit shift never takes its amount from the last VGPR") {
    for (target const gpu : {target::gfx90a, target::gfx942, target::gfx950}) {
        for (int live_words = 1; live_words <= 16 && !llvm_lacks(name_of(gpu)); ++live_words) {
            INFO(name_of(gpu), " with ", live_words, " words");
            check_shift(gpu, true, value_type::u64, live_words);
            check_shift(gpu, false, value_type::u64, live_words);
            check_shift(gpu, false, value_type::i64, live_words);
        }
    }
}

TEST_CASE("nor does a rotation of 64-bit integers that fills eight VGPRs") {
    dynamic kernel("rotate");
    auto const i = dynamic::dim("i");
    auto const a = kernel.tensor("a", element_type::i64, {i});
    auto const b = kernel.tensor("b", element_type::i64, {i});
    kernel.store(kernel.tensor("d", element_type::i64, {i}), (a << b) | (a >> (64 - b)));
    std::vector<std::int64_t> numbers(256);
    std::vector<std::int64_t> amounts(256);
    std::mt19937_64 random(1);
    std::ranges::generate(numbers, [&] { return random() >> 1U; });
    std::ranges::generate(amounts, [&] { return 1 + random() % 63; });
    std::vector<std::int64_t> expected(256);
    std::ranges::transform(numbers, amounts, expected.begin(),
                           [](std::uint64_t number, int by) { return std::rotl(number, by); });
    for (target const gpu : {target::gfx90a, target::gfx942}) {
        for (int const tile : {128, 256}) {
            emulator::memory memory;
            std::vector<argument> arguments;
            auto const place = [&](char const* name, std::vector<std::int64_t> const& values) {
                std::uint64_t const address = memory.allocate(8 * values.size());
                memory.write(address, std::as_bytes(std::span(values)));
                // NOLINTNEXTLINE(performance-no-int-to-ptr): a GPU's address
                arguments.emplace_back(name, view(element_type::i64, reinterpret_cast<void*>(address), {256}));
                return address;
            };
            place("a", numbers);
            place("b", amounts);
            std::uint64_t const d = place("d", std::vector<std::int64_t>(256, -1));
            launch_on(memory, gpu,
                      detail::plan_launch(detail::definition_of(kernel), detail::generate_program<>, gpu,
                                          schedule{}.tile(dimension_value{"i", tile}), arguments));
            std::vector<std::int64_t> result(256);
            memory.read(d, std::as_writable_bytes(std::span(result)));
            CHECK(result == expected);
        }
    }
}

TEST_CASE("a kernel for gfx1250 starts as LLVM's do") {
    std::vector<std::string> lines = lines_of(sample_kernel{.gpu = target::gfx1250}.generate().text());
    std::erase_if(lines, [](std::string const& line) { return !line.starts_with('\t') || line.starts_with("\t."); });
    lines.resize(4);
    CHECK(lines == std::vector<std::string>{"\ts_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1",
                                            "\ts_mov_b64 s[64:65], 0", "\tv_nop",
                                            "\tglobal_prefetch_b8 v0, s[64:65] scope:SCOPE_SE"});
}

TEST_CASE("at most ten tensor loads are unfinished when another starts" * doctest::skip(llvm_lacks("gfx1250"))) {
    for (int const stages : {5, 6, 8}) {
        INFO(stages, " stages");
        emulator::memory memory;
        detail::launch_plan const plan = sample_kernel{.gpu = target::gfx1250,
                                                       .tile = {32, 32, 32},
                                                       .waves = {1, 1},
                                                       .stages = stages,
                                                       .options = {.operands = data_path::mover}}
                                             .plan(memory, 32 * 4 * stages);
        int unfinished = 0;
        int most = 0;
        for (std::string const& line : lines_of(plan.code.text())) {
            if (std::string_view const wait = "\ts_wait_tensorcnt "; line.starts_with(wait)) {
                unfinished = std::min(unfinished, std::stoi(line.substr(wait.size())));
            }
            most = std::max(most, line.starts_with("\ttensor_load") ? unfinished++ : 0);
        }
        CHECK(most == std::min(2 * stages - 1, 10));
        CHECK_NOTHROW(launch_on(memory, target::gfx1250, plan));
    }
}

} // namespace
} // namespace kernelmill::test

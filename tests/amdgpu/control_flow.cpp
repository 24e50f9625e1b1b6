// Branches, loops, blocks, barriers and checks, run on the emulator.
#include "devices.hpp"
#include "random_flow.hpp"

#include <numeric>

namespace kernelmill::test {
namespace {

using enum value_type;
using doctest::Contains;

TEST_CASE("random nests of control flow do what each work-item would do alone") {
    for (std::uint32_t seed = 0; seed < (is_long_run() ? 3000U : 120U); ++seed) {
        INFO("seed ", seed);
        code_options const options{.most_in_flight = seed % 7 == 0 ? 2 : 0,
                                   .checks = seed % 5 == 0 ? check_action::memory_fault : check_action::trap};
        hand_kernel kernel(amd_target(seed), flow_work_items, 4 * flow_work_items, options);
        flow_expectation const expected = add_random_flow(kernel, seed);
        REQUIRE_NOTHROW(kernel.run(all_policies.at(seed % 3), seed));
        REQUIRE(kernel.read<std::uint32_t>(expected.output) == expected.words);
    }
}

TEST_CASE("a kernel may have thousands of blocks, and what each makes for itself takes no register elsewhere") {
    constexpr std::uint32_t branches = 1500;
    hand_kernel kernel(target::gfx942);
    value const lane = kernel.compute(ex::lane{}, u32);
    value const total = kernel.machine.allocate(u32, 4, register_use::any);
    kernel.machine.move(total, kernel.constant(0));
    std::vector<std::uint32_t> expected(64);
    for (std::uint32_t step = 0; step < branches; ++step) {
        value const outside = kernel.machine.allocate(u32, 4, register_use::any);
        value const taken = kernel.compute(ex::less{}, boolean, {lane, kernel.constant(step % 64)});
        kernel.machine.begin_branch(taken, true);
        kernel.depth = 1;
        value const inside = kernel.machine.allocate(u32, 4, register_use::any);
        kernel.machine.move(inside, kernel.constant(step));
        kernel.machine.move(outside, kernel.compute(ex::add{}, u32, {total, inside}));
        kernel.machine.end_branch();
        kernel.depth = 0;
        kernel.machine.move(total, kernel.compute(ex::select{}, u32, {taken, outside, total}));
        std::for_each_n(expected.begin(), step % 64, [&](std::uint32_t& each) { each += step; });
    }
    auto const output = kernel.output(64 * 4);
    kernel.store_each(output, total);
    CHECK(kernel.run().vector_registers <= 8);
    CHECK(kernel.read<std::uint32_t>(output) == expected);
}

TEST_CASE("a loop and a branch may be several times as long as one branch instruction reaches") {
    for (target const gpu : {target::gfx942, target::gfx1201}) {
        hand_kernel kernel(gpu, 128);
        value const total = kernel.machine.allocate(u32, 4, register_use::any);
        kernel.machine.move(total, kernel.constant(0));
        auto const add = [&](std::uint32_t amount) {
            kernel.machine.move(total, kernel.compute(ex::add{}, u32, {total, kernel.constant(amount)}));
        };
        value const counter = kernel.machine.begin_loop(kernel.constant(0), kernel.argument(3), 1);
        kernel.depth = 1;
        kernel.machine.begin_branch(kernel.compute(ex::less{}, boolean, {counter, kernel.constant(2)}), true);
        kernel.depth = 2;
        for (int count = 1; count <= 60'000; ++count) {
            count % 1000 == 0 ? add(1) : kernel.machine.barrier({128});
        }
        kernel.machine.end_branch();
        kernel.depth = 1;
        add(1000);
        kernel.machine.end_loop();
        kernel.depth = 0;
        auto const output = kernel.output(128UL * 4);
        kernel.store_each(output, total);
        CHECK(kernel.run(scheduling_policy::in_order).text.find("s_branch") != std::string::npos);
        CHECK(kernel.read<std::uint32_t>(output) == std::vector<std::uint32_t>(128, 2 * 60 + 3 * 1000));
    }
}

TEST_CASE("a branch that no lane takes is skipped, with its scalar work") {
    for (target const gpu : amd_targets()) {
        INFO(std::string(name_of(gpu)));
        for (std::uint32_t const limit : {0U, 1U}) {
            hand_kernel kernel(gpu);
            auto const output = kernel.output(4);
            detail::memory_access const place = kernel.far_access(output, kernel.constant(0));
            value const lane = kernel.compute(ex::lane{}, u32);
            kernel.machine.begin_branch(kernel.compute(ex::less{}, boolean, {lane, kernel.argument(limit)}), true);
            kernel.machine.store_uniform(kernel.constant(7), place);
            kernel.machine.end_branch();
            kernel.run();
            CHECK(kernel.read<std::uint32_t>(output)[0] == (limit == 0 ? 0xa5a5a5a5 : 7));
        }
    }
}

TEST_CASE("windows take uniform addresses and steps from VGPRs") {
    for (target const gpu : amd_targets()) {
        INFO(std::string(name_of(gpu)));
        hand_kernel kernel(gpu);
        auto const output = kernel.output(2 * 64 * 4);
        auto const in_lanes = [&](value uniform) {
            value const home = kernel.machine.allocate(u64, 8, register_use::any);
            kernel.machine.move(home, uniform);
            return home;
        };
        value const window = kernel.machine.open_window(in_lanes(output.address), true);
        kernel.machine.advance_window(window, in_lanes(kernel.constant(64 * 4, u64)));
        kernel.machine.store(kernel.machine.gather(std::array{kernel.constant(9)}),
                             {{}, window, kernel.lane_offset(4)});
        kernel.run();
        std::vector<std::uint32_t> expected(64, 0xa5a5a5a5);
        expected.resize(128, 9);
        CHECK(kernel.read<std::uint32_t>(output) == expected);
    }
}

TEST_CASE("a failed check stops the kernel, and the finding has its name") {
    std::size_t turn = 0;
    for (check_action const action : {check_action::trap, check_action::memory_fault}) {
        for (std::string const name : {"index < size", "\"; .error \\ %41 @plt /* \u00e9 {} # //", ""}) {
            for (std::uint32_t const failing : {100U, 128U}) {
                hand_kernel kernel(amd_target(turn++), 128, 0, {.checks = action});
                value const item = kernel.lane_offset(1);
                kernel.machine.check(kernel.compute(ex::equal{}, boolean, {item, kernel.constant(999)}), "another");
                kernel.machine.check(kernel.compute(ex::equal{}, boolean, {item, kernel.argument(failing)}), name);
                auto const output = kernel.output(128 * 4);
                kernel.store_each(output, kernel.machine.gather(std::array{item}));
                std::string const message = fmt::format("{}: the check \"{}\" failed",
                                                        action == check_action::trap ? "trap" : "out of bounds", name);
                if (failing < 128) {
                    CHECK_THROWS_WITH_AS(kernel.run(), Contains(message.c_str()), emulator::finding_error);
                } else {
                    kernel.run();
                }
                CHECK(kernel.read<std::uint32_t>(output)[100] == (failing < 128 ? 0xa5a5a5a5 : 100));
            }
        }
    }
}

/// The emulator has no caches, so it is the text that shows the wait.
TEST_CASE("after a global barrier a wave sees what another has stored, which has finished by then") {
    for (target const gpu : amd_targets()) {
        INFO(std::string(name_of(gpu)));
        for (int const work_items : {generation_of(gpu).lanes(), 256}) {
            for (std::uint32_t seed = 0; seed < 6; ++seed) {
                hand_kernel kernel(gpu, work_items);
                auto const passed = kernel.output(work_items * 4);
                auto const output = kernel.output(work_items * 4);
                kernel.store_each(passed, kernel.machine.gather(std::array{kernel.lane_offset(1)}));
                kernel.machine.barrier({work_items, true});
                value const other =
                    kernel.compute(ex::bit_xor{}, u32, {kernel.lane_offset(4), kernel.constant(4 * (work_items - 1))});
                value const held = kernel.machine.allocate(u32, 4, register_use::any);
                kernel.machine.load(held, kernel.near_access(passed, other));
                kernel.store_each(output, held);
                std::string const text = kernel.run(all_policies.at(seed % 3), seed).text;
                std::vector<int> expected(work_items);
                std::iota(expected.rbegin(), expected.rend(), 0);
                CHECK(kernel.read<int>(output) == expected);
                CHECK(text.find(generation_of(gpu).is_gfx12()    ? "s_wait_storecnt"
                                : generation_of(gpu).is_wave32() ? "s_waitcnt_vscnt"
                                                                 : "vmcnt(0)",
                                text.find("buffer_store")) <
                      std::min(text.find("s_barrier"), text.find("buffer_load")));
            }
        }
    }
}

TEST_CASE("loads are hoisted out of a plain block, but not past an ordering point or within an ordered block") {
    auto const most_hoisted = [](auto const& around_copy) {
        hand_kernel kernel(target::gfx942);
        auto const input = kernel.input(std::vector<int>(64));
        for (int copy = 0; copy < 4; ++copy) {
            auto const output = kernel.output(64 * 4);
            around_copy(kernel, [&] {
                kernel.store_each(output, kernel.load_each(input, u32, 4));
                kernel.store_each(output, kernel.load_each(input, u32, 4));
            });
        }
        std::string const text = kernel.run().text;
        int loads = 0;
        for (std::size_t at = text.find("buffer_load"); at < text.find("buffer_store");
             at = text.find("buffer_load", at + 1)) {
            ++loads;
        }
        return loads;
    };
    auto const in_block = [](bool in_order) {
        return [=](hand_kernel& kernel, auto const& copy) {
            kernel.machine.begin_block(in_order);
            kernel.depth = 1;
            copy();
            kernel.machine.end_block();
            kernel.depth = 0;
        };
    };
    CHECK(most_hoisted(in_block(false)) == 8);
    CHECK(most_hoisted(in_block(true)) == 1);
    CHECK(most_hoisted([](hand_kernel& kernel, auto const& copy) {
              copy();
              kernel.machine.ordering_point();
          }) == 2);
}

} // namespace
} // namespace kernelmill::test

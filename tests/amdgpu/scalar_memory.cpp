// Scalar loads and stores, wide reads of arguments, and the options for memory instructions.
#include "hand_kernel.hpp"
#include "tools.hpp"

#include <algorithm>
#include <numeric>

namespace kernelmill::test {
namespace {

using enum value_type;

std::vector<std::uint8_t> counting_bytes(std::size_t count) {
    std::vector<std::uint8_t> bytes(count);
    std::iota(bytes.begin(), bytes.end(), 1);
    return bytes;
}

detail::memory_access guarded(hand_kernel& kernel, hand_kernel::tensor const& of, bool near, bool inside) {
    // A masked access is far outside the tensor.
    value const offset = kernel.argument(inside ? 16 : 1 << 20);
    value const guard = kernel.argument(inside ? 1 : 0, boolean);
    detail::memory_access access = near ? kernel.near_access(of, offset, guard) : kernel.far_access(of, offset, guard);
    access.constant = 16;
    return access;
}

TEST_CASE("a uniform load gives its bytes as elements, or zeros if it is masked") {
    for (target const gpu : amd_targets()) {
        INFO(std::string(name_of(gpu)));
        for (value_type const type : {u8, f16, u32, f64}) {
            for (int variant = 0; variant < 12; ++variant) {
                int const size = detail::bytes_of(type);
                int const bytes = std::max(size, 4 << variant % 3);
                bool const inside = variant % 2 == 0;
                hand_kernel kernel(gpu);
                std::vector<std::uint8_t> const contents = counting_bytes(32 + bytes);
                value const loaded = kernel.machine.load_uniform(
                    type, bytes, guarded(kernel, kernel.input(contents), variant < 6, inside));
                std::vector<value> reversed;
                std::vector<std::uint8_t> expected;
                for (int at = bytes - size; at >= 0; at -= size) {
                    reversed.push_back(loaded.part(at, size));
                    expected.insert(expected.end(), &contents[32 + at], &contents[32 + at] + size);
                }
                auto const output = kernel.output(64 * bytes);
                kernel.store_each(output, kernel.machine.gather(reversed));
                kernel.run();
                std::vector<std::uint8_t> got = kernel.read<std::uint8_t>(output);
                got.resize(bytes);
                CHECK(got == (inside ? expected : std::vector<std::uint8_t>(bytes)));
            }
        }
    }
}

TEST_CASE("a uniform store reaches memory from either unit, unless it is masked") {
    for (target const gpu : amd_targets()) {
        INFO(std::string(name_of(gpu)));
        for (value_type const type : {u32, f32, i64, f64}) {
            for (int variant = 0; variant < 4; ++variant) {
                bool const inside = variant % 2 == 0;
                hand_kernel kernel(gpu, 128);
                auto const output = kernel.output(48);
                value const home = kernel.machine.allocate_uniform(type);
                kernel.machine.move(home, kernel.argument(0x0807060504030201, type));
                kernel.machine.store_uniform(home, guarded(kernel, output, variant < 2, inside));
                std::string const text = kernel.run().text;
                std::vector<std::uint8_t> expected(48, hand_kernel::poison);
                std::ranges::copy(counting_bytes(inside ? home.bytes : 0), &expected[32]);
                CHECK(kernel.read<std::uint8_t>(output) == expected);
                CHECK((text.find("s_store_dword") == std::string::npos) == generation_of(gpu).is_wave32());
            }
        }
    }
}

TEST_CASE("scalar and vector accesses to one place keep their order") {
    for (target const gpu : amd_targets()) {
        INFO(std::string(name_of(gpu)));
        for (std::uint32_t seed = 0; seed < 6; ++seed) {
            hand_kernel kernel(gpu, generation_of(gpu).lanes());
            auto const place = kernel.input(std::vector{1});
            auto const output = kernel.output(64 * 8);
            detail::memory_access const access = kernel.far_access(place, kernel.constant(0));
            std::array const seen{kernel.machine.allocate(u32, 4, register_use::any),
                                  kernel.machine.allocate(u32, 4, register_use::any)};
            kernel.machine.load(seen[0], access);
            kernel.machine.store_uniform(kernel.constant(2), access);
            kernel.machine.load(seen[1], access);
            kernel.machine.store_uniform(kernel.constant(3), access);
            kernel.store_each(output, kernel.machine.gather(seen));
            kernel.run(all_policies.at(seed % 3), seed);
            std::vector<int> const got = kernel.read<int>(output);
            CHECK(std::array{got[0], got[1], kernel.read<int>(place)[0]} == std::array{1, 2, 3});
        }
    }
}

TEST_CASE("arguments arrive whatever their number, in reads of up to 64 bytes") {
    for (std::uint32_t count = 1; count < 70; count += 3) {
        hand_kernel kernel(amd_target(count));
        value digest = kernel.constant(0);
        std::uint32_t expected = 0;
        for (std::uint32_t at = 0; at < count; ++at) {
            value const next = kernel.argument(at * at + 1);
            if (at != 21) {
                digest = kernel.compute(
                    ex::shift_add{}, u32,
                    {digest, kernel.constant(0), kernel.compute(ex::multiply{}, u32, {next, kernel.constant(at + 7)})});
                expected += (at * at + 1) * (at + 7);
            }
        }
        auto const output = kernel.output(64 * 4);
        kernel.store_each(output, kernel.machine.gather(std::array{digest}));
        std::string const text = kernel.run().text;
        CHECK(kernel.read<std::uint32_t>(output)[0] == expected);
        CHECK((std::min(text.find("s_load_dwordx16"), text.find("s_load_b512")) != std::string::npos) == (count >= 13));
    }
}

/// The lines of a kernel that has copied twelve tensors, half of them through LDS.
std::vector<std::string> copying_kernel(code_options const& options, target gpu = target::gfx942) {
    hand_kernel kernel(gpu, 64, 12 * 256, options);
    std::vector<std::uint8_t> const contents = counting_bytes(256);
    std::vector<hand_kernel::tensor> outputs(12);
    for (std::uint32_t at = 0; at < outputs.size(); ++at) {
        outputs[at] = kernel.output(256);
        value const held = kernel.load_each(kernel.input(contents), u32, 4);
        if (at % 2 == 0) {
            detail::memory_access const place{{detail::memory_space::lds, at}, {}, kernel.lane_offset(4), 256 * at};
            kernel.machine.store(held, place);
            kernel.machine.load(held, place);
        }
        kernel.store_each(outputs[at], held);
    }
    std::vector<std::string> lines = lines_of(kernel.run().text);
    for (hand_kernel::tensor const& output : outputs) {
        CHECK(kernel.read<std::uint8_t>(output) == contents);
    }
    return lines;
}

/// The most that `counter` reaches, and the most while an instruction whose name has `watched` may be unfinished and
/// anything but a wait issues.
std::pair<int, int> peaks_of(std::vector<std::string> const& lines, std::string const& counter,
                             std::string_view counted, std::string_view watched) {
    int unfinished = 0;
    std::pair peaks{0, 0};
    bool watching = false;
    for (std::string const& line : lines) {
        if (std::size_t const at = line.find(counter + '('); at != std::string::npos) {
            unfinished = std::min(unfinished, std::stoi(line.substr(at + counter.size() + 1)));
        }
        peaks.second = std::max(peaks.second, watching ? unfinished : 0);
        watching = line.starts_with(counted) && line.find(watched) != std::string::npos;
        unfinished += line.starts_with(counted) ? 1 : 0;
        peaks.first = std::max(peaks.first, unfinished);
    }
    return peaks;
}

TEST_CASE("options bound what is in flight") {
    auto const global = [](code_options const& options, std::string_view watched) {
        return peaks_of(copying_kernel(options), "vmcnt", "\tbuffer_", watched);
    };
    CHECK(global({}, "load").first > 3);
    CHECK(global({.most_in_flight = 3}, "load").first == 3);
    CHECK(peaks_of(copying_kernel({}), "lgkmcnt", "\tds_", "read").first > 1);
    CHECK(peaks_of(copying_kernel({.most_in_flight = 1}), "lgkmcnt", "\tds_", "read").first == 1);
    CHECK(global({.wait_after_loads = true}, "load").second == 0);
    CHECK(global({.wait_after_loads = true}, "store").second > 0);
    CHECK(global({.wait_after_stores = true}, "store").second == 0);
    CHECK(global({.wait_after_stores = true}, "load").second > 0);
}

TEST_CASE("every target copies rightly under each option") {
    for (target const gpu : amd_targets()) {
        INFO(std::string(name_of(gpu)));
        copying_kernel({.loads = cache_policy::streaming, .stores = cache_policy::coherent, .most_in_flight = 2}, gpu);
        copying_kernel({.loads = cache_policy::coherent, .stores = cache_policy::streaming, .wait_after_loads = true},
                       gpu);
        copying_kernel({.wait_after_stores = true}, gpu);
    }
}

TEST_CASE("a wait that only bounds the LDS accesses is not taken to cover a scalar load") {
    hand_kernel kernel(target::gfx942, 64, 256, {.most_in_flight = 2});
    auto const output = kernel.output(256);
    detail::memory_access const to = kernel.near_access(output, kernel.lane_offset(4));
    value const late =
        kernel.machine.load_uniform(u32, 4, kernel.far_access(kernel.input(std::vector{5}), kernel.constant(0)));
    for (int store = 0; store < 4; ++store) {
        kernel.machine.store(kernel.machine.gather(std::array{to.offset}),
                             {{detail::memory_space::lds}, {}, to.offset});
    }
    kernel.machine.store(kernel.machine.gather(std::array{late}), to);
    kernel.run(scheduling_policy::in_order);
    CHECK(kernel.read<int>(output) == std::vector(64, 5));
}

TEST_CASE("cache policies mark the global loads and stores, and nothing else") {
    for (std::string const& line :
         copying_kernel({.loads = cache_policy::coherent, .stores = cache_policy::streaming})) {
        CHECK(line.ends_with(" sc1") == line.starts_with("\tbuffer_load"));
        CHECK(line.ends_with(" nt") == line.starts_with("\tbuffer_store"));
    }
}

} // namespace
} // namespace kernelmill::test

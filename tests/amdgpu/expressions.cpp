// Every kind of expression, with every mix of constant, uniform and per-lane operands, against the host.
#include "hand_kernel.hpp"

#include <kernelmill/numeric/narrow_float.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

namespace kernelmill::test {
namespace {

using enum value_type;
using bits = std::uint64_t;
constexpr int lanes = 64;

float as_float(bits word) { return std::bit_cast<float>(static_cast<std::uint32_t>(word)); }
bits of_float(float number) { return std::bit_cast<std::uint32_t>(number); }

float as_number(bits word, value_type type) {
    auto const half = static_cast<std::uint16_t>(word);
    return type == f16    ? float{kernelmill::f16::from_bits(half)}
           : type == bf16 ? float{kernelmill::bf16::from_bits(half)}
                          : as_float(word);
}

/// Ends of ranges, ends of the inline constants, ties, subnormals, infinities and NaNs.
std::vector<bits> edges_of(value_type type) {
    switch (type) {
    case boolean: return {0, 1};
    case u32: return {0, 1, 64, 65, 0xfffffff0, 0xffffffef, 0xffffffff, 0x80000000, 0x7fffffff, 0x3f800000, 0x10000};
    case u64: return {0, 1, 64, 65, 0xffffffff, 0xfffffff0, 1ULL << 32U, ~0ULL, ~0ULL - 15, 1ULL << 63U, 0x3f800000};
    case f32:
        return {0,          0x80000000, 1,          0x007fffff, 0x3f800000, 0xc0800000, 0x41000000, 0x3f80c000,
                0x3f808000, 0x3f818000, 0x3f801000, 0x3f803000, 0x33000000, 0x33000001, 0x35800000, 0x477ff000,
                0x7f7fffff, 0x7f800000, 0xff800000, 0x7f800001, 0x7fffffff, 0xffffffff};
    default: return {0, 0x8000, 1, 64, 0x03ff, 0x3c00, 0x3f80, 0x7bff, 0x7c00, 0x7c01, 0x7f80, 0x7f81, 0xffff};
    }
}

struct rule {
    detail::ex::all_kinds::tag kind;
    value_type result;
    std::vector<value_type> operands;
    bits (*on_host)(bits, bits, bits);
    /// Bounds the last operand.
    bits limit = 0;
    /// Within 2 ulp, with subnormals perhaps flushed.
    bool approximate = false;
};

// clang-format off
#define HOST(formula) []([[maybe_unused]] bits a, [[maybe_unused]] bits b, [[maybe_unused]] bits c) -> bits { return formula; }
std::vector<rule> const rules{
    {ex::convert{}, u64, {u32}, HOST(a)},
    {ex::convert{}, f32, {f16}, HOST(of_float(as_number(a, f16)))},
    {ex::convert{}, f32, {bf16}, HOST(a << 16U)},
    {ex::convert{}, f16, {f32}, HOST(kernelmill::f16(as_float(a)).bits())},
    {ex::convert{}, bf16, {f32}, HOST(kernelmill::bf16(as_float(a)).bits())},
    {ex::negate{}, f32, {f32}, HOST(of_float(-as_float(a)))},
    {ex::exp2{}, f32, {f32}, HOST(of_float(std::exp2(as_float(a)))), 0, true},
    {ex::reciprocal{}, f32, {f32}, HOST(of_float(1 / as_float(a))), 0, true},
    {ex::add{}, u32, {u32, u32}, HOST(a + b)},
    {ex::add{}, u64, {u64, u64}, HOST(a + b)},
    {ex::add{}, f32, {f32, f32}, HOST(of_float(as_float(a) + as_float(b)))},
    {ex::subtract{}, u32, {u32, u32}, HOST(a - b)},
    {ex::subtract{}, f32, {f32, f32}, HOST(of_float(as_float(a) - as_float(b)))},
    {ex::multiply{}, u32, {u32, u32}, HOST(a * b)},
    {ex::multiply{}, u64, {u64, u64}, HOST(a * b)},
    {ex::multiply{}, f32, {f32, f32}, HOST(of_float(as_float(a) * as_float(b)))},
    {ex::multiply_high{}, u32, {u32, u32}, HOST(a * b >> 32U)},
    {ex::minimum{}, u32, {u32, u32}, HOST(std::min(a, b))},
    {ex::shift_left{}, u32, {u32, u32}, HOST(a << b), 32},
    {ex::shift_left{}, u64, {u64, u32}, HOST(a << b), 64},
    {ex::shift_right{}, u32, {u32, u32}, HOST(a >> b), 32},
    {ex::bit_and{}, u32, {u32, u32}, HOST(a & b)},
    {ex::bit_and{}, boolean, {boolean, boolean}, HOST(a & b)},
    {ex::bit_xor{}, u32, {u32, u32}, HOST(a ^ b)},
    {ex::less{}, boolean, {u32, u32}, HOST(a < b)},
    {ex::less{}, boolean, {f32, f32}, HOST(as_float(a) < as_float(b))},
    {ex::select{}, u32, {boolean, u32, u32}, HOST(a != 0 ? b : c)},
    {ex::select{}, f32, {boolean, f32, f32}, HOST(a != 0 ? b : c)},
};
#undef HOST
// clang-format on

bits trimmed(bits word, value_type type) { return type == u64 ? word : word % (1ULL << 8U * detail::bytes_of(type)); }

enum class source : std::uint8_t { constant, uniform, per_lane, second_in_group };
constexpr int source_count = 4;

/// An operand, and what it is in each lane.
struct sample {
    value held;
    std::vector<bits> by_lane;
};

/// `second_in_group` is an upper half for a 16-bit type, and an accumulator for an f32.
sample make_sample(hand_kernel& kernel, value_type type, source from, bits limit, std::mt19937_64& random) {
    std::vector<bits> const edges = edges_of(type);
    std::vector<bits> by_lane(lanes);
    for (bits& each : by_lane) {
        each = type == boolean || random() % 4 != 0 ? edges[random() % edges.size()] : trimmed(random(), type);
        each = from < source::per_lane && &each != by_lane.data() ? by_lane[0] : limit != 0 ? each % limit : each;
    }
    if (from == source::constant) {
        return {kernel.constant(by_lane[0], type), by_lane};
    }
    value_type const stored = type == boolean ? u32 : type;
    int const bytes = detail::bytes_of(stored);
    value held;
    if (from == source::uniform) {
        held = kernel.argument(by_lane[0], stored);
    } else {
        int const skipped = from == source::second_in_group ? bytes : 0;
        std::vector<std::uint8_t> contents(lanes * (skipped + bytes), hand_kernel::poison);
        for (int lane = 0; lane < lanes; ++lane) {
            std::memcpy(&contents[lane * (skipped + bytes) + skipped], &by_lane[lane], bytes);
        }
        held = kernel.load_each(kernel.input(contents), stored, skipped + bytes).part(skipped, bytes);
    }
    if (from == source::second_in_group && type == f32) {
        value const sum = kernel.machine.allocate(f32, 16, true).part(4, 4);
        kernel.machine.move(sum, held);
        held = sum;
    }
    return {type == boolean ? kernel.compute(ex::less{}, boolean, {kernel.constant(0), held}) : held, by_lane};
}

bool agrees(rule const& tested, bits got, bits wanted) {
    if (!detail::is_float(tested.result) || got == wanted) {
        return got == wanted;
    }
    float const exact = as_number(wanted, tested.result);
    float const result = as_number(got, tested.result);
    if (tested.approximate && (std::abs(exact) < 0x1p-126F || std::abs(exact) > 0x1p126F)) {
        return std::abs(exact) < 1 ? std::abs(result) < 0x1p-126F : result / exact > 0.5F || std::isinf(result);
    }
    return (std::isnan(exact) && std::isnan(result)) || (tested.approximate && got + 2 - wanted <= 4);
}

struct expectation {
    hand_kernel::tensor output;
    std::vector<bits> by_lane;
};

expectation add_case(hand_kernel& kernel, rule const& tested, int mix, std::mt19937_64& random) {
    std::vector<value> operands;
    std::vector<std::vector<bits>> inputs(3, std::vector<bits>(lanes));
    for (std::size_t at = 0; at < tested.operands.size(); ++at, mix /= source_count) {
        bits const limit = at + 1 == tested.operands.size() ? tested.limit : 0;
        sample const next =
            make_sample(kernel, tested.operands[at], static_cast<source>(mix % source_count), limit, random);
        operands.push_back(next.held);
        inputs[at] = next.by_lane;
    }
    value result = kernel.compute(tested.kind, tested.result, operands);
    if (tested.result == boolean) {
        result = kernel.compute(ex::select{}, u32, {result, kernel.constant(1), kernel.constant(0)});
    }
    expectation expected{kernel.output(lanes * result.bytes), {}};
    kernel.store_each(expected.output, kernel.machine.gather(std::array{result}));
    for (int lane = 0; lane < lanes; ++lane) {
        expected.by_lane.push_back(
            trimmed(tested.on_host(inputs[0][lane], inputs[1][lane], inputs[2][lane]), result.type));
    }
    return expected;
}

void check_rule(target gpu, rule const& tested, std::uint32_t seed) {
    constexpr int cases = 64;
    std::mt19937_64 random(seed);
    hand_kernel kernel(gpu);
    std::vector<expectation> expected;
    expected.reserve(cases);
    for (int mix = 0; mix < cases; ++mix) {
        expected.push_back(add_case(kernel, tested, mix, random));
    }
    kernel.run(all_policies[seed % all_policies.size()], seed);
    for (int mix = 0; mix < cases; ++mix) {
        std::vector<std::uint8_t> const bytes = kernel.read<std::uint8_t>(expected[mix].output);
        for (int lane = 0; lane < lanes; ++lane) {
            bits got = 0;
            std::memcpy(&got, &bytes[lane * bytes.size() / lanes], bytes.size() / lanes);
            bits const wanted = expected[mix].by_lane[lane];
            if (!agrees(tested, got, wanted)) {
                FAIL(fmt::format("mix {}, lane {}: {:#x} in place of {:#x}", mix, lane, got, wanted));
            }
        }
    }
}

TEST_CASE("each kind of expression agrees with the host, wherever its operands are") {
    std::uint32_t seed = 0;
    for (std::size_t row = 0; row < rules.size(); ++row) {
        for (target const gpu : amd_targets) {
            INFO("rule ", row, " on ", std::string(name_of(gpu)));
            CHECK_NOTHROW(check_rule(gpu, rules[row], ++seed));
        }
    }
}

TEST_CASE("a wave knows its lane, its place and its workgroup") {
    constexpr std::uint32_t workgroups = 3;
    constexpr std::uint32_t work_items = 192;
    hand_kernel kernel(target::gfx942, work_items);
    auto const output = kernel.output(workgroups * work_items * 16);
    value const workgroup = kernel.compute(ex::workgroup{}, u32);
    value const start = kernel.compute(ex::multiply{}, u32, {workgroup, kernel.constant(work_items * 16)});
    value const row = kernel.machine.gather(
        std::array{kernel.compute(ex::lane{}, u32), kernel.compute(ex::wave{}, u32), workgroup, kernel.constant(77)});
    kernel.machine.store(row, {{},
                               kernel.machine.open_window(output.address, true),
                               kernel.compute(ex::add{}, u32, {start, kernel.lane_offset(16)})});
    kernel.run(scheduling_policy::latency, 0, workgroups);
    std::vector<std::uint32_t> expected;
    for (std::uint32_t item = 0; item < workgroups * work_items; ++item) {
        expected.insert(expected.end(), {item % lanes, item % work_items / lanes, item / work_items, 77});
    }
    CHECK(kernel.read<std::uint32_t>(output) == expected);
}

TEST_CASE("gather packs halves from anywhere") {
    for (target const gpu : amd_targets) {
        for (value_type const type : {f16, bf16}) {
            std::mt19937_64 random(static_cast<int>(type));
            hand_kernel kernel(gpu);
            std::vector<sample> halves;
            for (int const from : {0, 1, 2, 3, 3, 2}) {
                halves.push_back(make_sample(kernel, type, static_cast<source>(from), 0, random));
            }
            for (source const from : {source::per_lane, source::second_in_group}) {
                sample rounded = make_sample(kernel, f32, from, 0, random);
                rounded.held = kernel.compute(ex::convert{}, type, {kernel.compute(ex::negate{}, f32, {rounded.held})});
                for (bits& each : rounded.by_lane) {
                    each = type == f16 ? kernelmill::f16(-as_float(each)).bits()
                                       : kernelmill::bf16(-as_float(each)).bits();
                }
                halves.push_back(rounded);
            }
            std::vector<value> elements(halves.size());
            std::ranges::transform(halves, elements.begin(), &sample::held);
            auto const output = kernel.output(lanes * 16);
            kernel.store_each(output, kernel.machine.gather(elements));
            kernel.run();
            std::vector<std::uint16_t> const got = kernel.read<std::uint16_t>(output);
            for (std::size_t at = 0; at < got.size(); ++at) {
                REQUIRE(agrees({.result = type}, got[at], halves[at % 8].by_lane[at / 8]));
            }
        }
    }
}

} // namespace
TEST_CASE("each lane reads the lane whose number differs by a constant") {
    for (target const gpu : {target::gfx942, target::gfx950}) {
        for (std::uint32_t const difference : {1U, 2U, 16U, 32U, 63U}) {
            hand_kernel kernel(gpu, 2 * lanes);
            std::vector<float> held(2 * lanes);
            std::iota(held.begin(), held.end(), 0.5F);
            value const own = kernel.load_each(kernel.input(held), f32, 4);
            value const other = kernel.compute(ex::from_lane{}, f32, {own, kernel.constant(difference)});
            hand_kernel::tensor const output = kernel.output(4 * held.size());
            kernel.store_each(output, kernel.machine.gather(std::array{other}));
            kernel.run();
            std::vector<float> const got = kernel.read<float>(output);
            for (std::uint32_t item = 0; item < held.size(); ++item) {
                REQUIRE(got[item] == held[item ^ difference]);
            }
        }
    }
}

} // namespace kernelmill::test

// Memory, the loader and the checks before a launch; and seeded mutations of code objects and of machine code.
#include "devices.hpp"
#include "harness.hpp"

#include <algorithm>
#include <future>
#include <random>
#include <set>

namespace {

using doctest::Contains;
using kernelmill::error;
using namespace harness::emulator;

/// A kernel with one instruction that can be replaced.
class patchable {
public:
    explicit patchable(std::string const& processor)
        : is_gfx9_(processor.starts_with("gfx9")), is_gfx12_(processor.starts_with("gfx12")) {
        bytes_ = harness::snippet{.body = ".long 0x12345678, 0, 0, 0", .processor = processor}.assemble();
        at_ = std::ranges::search(bytes_, harness::pack(0x12345678U)).begin() - bytes_.begin();
    }

    std::optional<finding> run(std::uint32_t first, std::uint32_t second) {
        std::uint32_t const end = is_gfx9_ ? 0xbf810000 : 0xbfb00000;
        // gfx12's vector memory instructions have a third word.
        std::uint32_t const third = is_gfx12_ && (first >> 26U == 0x31 || first >> 26U == 0x3b) ? 2 : end;
        std::ranges::copy(harness::pack(first, second, third, end), bytes_.begin() + at_);
        try {
            code_object(gpu_.memory, bytes_)
                .launch("test", {{1, 1, 1}, {64, 1, 1}}, harness::pack(data_), {.instruction_budget = 50});
        } catch (finding_error const& failure) {
            return failure.details();
        }
        return std::nullopt;
    }

private:
    bool is_gfx9_;
    bool is_gfx12_;
    harness::device gpu_;
    std::uint64_t data_ = gpu_.memory.allocate(2048);
    std::vector<std::byte> bytes_;
    std::ptrdiff_t at_;
};

struct encoding {
    std::uint32_t first;
    unsigned opcode_shift;
    unsigned opcodes;
    std::vector<std::uint32_t> seconds;
};

/// With operands that suit as many of their opcodes as may be (CDNA3 ISA guide, "Microcode Formats").
std::vector<encoding> const gfx9_encodings = {
    {0x8004080c, 23, 96, {0xbf800000}},
    {0xb0040001, 23, 29, {0xbf800000}},
    {0xbe840008, 8, 64, {0xbf800000}},
    {0xbf000408, 16, 32, {0xbf800000}},
    {0xbf800000, 16, 32, {0xbf800000}},
    {0xc0020402, 18, 256, {16}},
    {0x7e080108, 9, 128, {0xbf800000}},
    {0xd0000004, 16, 896, {0x108, 0x21908, 0x4421908, 0x421908}},
    {0xd3800000, 16, 128, {0x4a24110, 0x18024110}},
    {0xd8000000, 17, 256, {0x100c0804, 0xc0804, 0x804, 0x10000004, 0x10000804}},
    {0xe0001000, 18, 128, {0x80010804}},
    {0xdc008000, 18, 128, {0x7f0804}},
    {0xdc000000, 18, 128, {0x804}},
    {0xdc004000, 18, 128, {0x20800}},
};

/// Likewise, from the RDNA4 and CDNA5 ISA guides.
std::vector<encoding> const gfx12_encodings = {
    {0x8004080c, 23, 96, {0xbf800000}},
    {0xb0040001, 23, 29, {0xbf800000}},
    {0xbe840008, 8, 128, {0xbf800000}},
    {0xbf000408, 16, 128, {0xbf800000}},
    {0xbf800000, 16, 128, {0xbf800000}},
    {0xf4000402, 13, 64, {0xf8000010}},
    {0x7e080108, 9, 128, {0xbf800000}},
    {0x00081108, 25, 62, {0xbf800000}},
    {0xd4000004, 16, 1024, {0x108, 0x21908, 0x4421908, 0x421908}},
    {0xcc004000, 16, 256, {0x1ca24110, 0x4a24110}},
    {0xc8001108, 17, 512, {0x04061309}},
    {0xd8000000, 18, 256, {0x100c0804, 0xc0804, 0x804, 0x10000004, 0x10000804}},
    {0xc400007c, 14, 256, {0x40801808}},
    {0xec00007c, 14, 256, {8, 0x4000000}},
    {0xee00007c, 14, 256, {8, 0x4000000}},
};

/// Likewise. gfx11's differ from gfx12's only for memory.
std::vector<encoding> const gfx11_encodings = [] {
    std::vector<encoding> all(gfx12_encodings.begin(), gfx12_encodings.end() - 3);
    std::erase_if(all, [](encoding const& one) { return one.first >> 26U == 0x3d; });
    all.insert(all.end(), {{0xf4000402, 18, 64, {0xf8000010}},
                           {0xe0000000, 18, 256, {0x80430804, 0}},
                           {0xdc020000, 18, 128, {0x7c0804, 0x107c0004}},
                           {0xdc000000, 18, 128, {0x7c0804, 0x107c0004}},
                           {0xdc010000, 18, 128, {0x820800, 0x10820000}}});
    return all;
}();

std::vector<encoding> const& encodings_of(std::string_view processor) {
    return processor.starts_with("gfx9")    ? gfx9_encodings
           : processor.starts_with("gfx11") ? gfx11_encodings
                                            : gfx12_encodings;
}

/// Of all that the processor has.
std::set<std::string> unknown_instructions(std::string const& processor) {
    patchable kernel(processor);
    std::set<std::string> unknown;
    for (encoding const& base : encodings_of(processor)) {
        for (unsigned opcode = 0; opcode < base.opcodes; ++opcode) {
            for (std::uint32_t const second : base.seconds) {
                auto const found = kernel.run(base.first + (opcode << base.opcode_shift), second);
                if (found && found->message.ends_with("implement this instruction")) {
                    unknown.insert(found->instruction.substr(0, found->instruction.find(' ')));
                }
            }
        }
    }
    return unknown;
}

void check_unknown(std::string const& processor, std::vector<std::string_view> const& listed) {
    std::set<std::string> unknown = unknown_instructions(processor);
    CHECK(unknown.contains("s_sendmsg"));
    std::erase_if(unknown, [&](std::string const& name) {
        return std::ranges::any_of(listed, [&](std::string_view part) { return name.find(part) != std::string::npos; });
    });
    for (std::string const& name : unknown) {
        FAIL_CHECK(processor, " ", name);
    }
}

} // namespace

TEST_CASE("memory is sparse, exact and checked") {
    harness::device gpu;
    std::uint64_t const size = 96ULL << 30U;
    std::uint64_t const huge = gpu.memory.allocate(size);
    std::uint64_t const small = gpu.memory.allocate(3);
    CHECK(huge % 256 == 0);
    CHECK(small - (huge + size) >= 1ULL << 32U);
    gpu.memory.write(huge + size - 4, harness::pack(77U));
    CHECK(gpu.download<std::uint32_t>(huge + size - 8, 2) == std::vector<std::uint32_t>{0, 77});
    CHECK_THROWS_WITH_AS(gpu.memory.write(small, harness::pack(~0U)), Contains("outside the allocation of 3 bytes"),
                         error);
    CHECK(gpu.download<char>(small, 3) == std::vector<char>(3));
    gpu.memory.free(small);
    CHECK_THROWS_WITH_AS(gpu.download<char>(small, 1), Contains("cannot copy"), error);
    CHECK_THROWS_WITH_AS(gpu.memory.free(small), Contains("no live allocation"), error);
    CHECK_THROWS_WITH_AS(gpu.memory.allocate(~0ULL), Contains("cannot allocate"), error);
}

TEST_CASE("addresses are used again only around live allocations") {
    harness::device gpu;
    std::uint64_t const kept = gpu.upload(std::vector<int>{5});
    bool apart = true;
    for (int round = 0; round < 1200; ++round) {
        std::uint64_t const size = 1ULL << 39U;
        std::uint64_t const address = gpu.memory.allocate(size);
        apart = apart && (address > kept || address + size < kept) && address + size <= 1ULL << 48U;
        gpu.memory.free(address);
    }
    CHECK(apart);
}

TEST_CASE("threads share a memory and a code object") {
    harness::device gpu;
    code_object const object(gpu.memory, harness::snippet{.body = "global_store_dword v1, v0, s[4:5]"}.assemble());
    std::array<std::future<int>, 6> results;
    for (auto& result : results) {
        result = std::async(std::launch::async, [&] {
            std::uint64_t const out = gpu.poisoned<int>(64);
            object.launch("test", {{1, 1, 1}, {64, 1, 1}}, harness::pack(out));
            return gpu.download<int>(out, 64).back();
        });
    }
    for (auto& result : results) {
        CHECK(result.get() == 63);
    }
}

TEST_CASE("surplus argument bytes are taken, and are no part of what the kernel may read") {
    harness::device gpu;
    std::uint64_t const out = gpu.poisoned<std::uint32_t>(64);
    std::vector<std::byte> arguments = harness::pack(out);
    arguments.resize(656, std::byte{0xff});
    auto const launch = [&](char const* body) {
        code_object(gpu.memory, harness::snippet{.body = body}.assemble())
            .launch("test", {.workgroup = {64, 1, 1}}, arguments);
    };
    launch("global_store_dword v1, v0, s[4:5]");
    CHECK(gpu.download<std::uint32_t>(out, 64)[63] == 63);
    CHECK_THROWS_WITH_AS(
        launch(
            "s_load_dword s8, s[0:1], 512\ns_waitcnt lgkmcnt(0)\nv_mov_b32 v2, s8\nglobal_store_dword v1, v2, s[4:5]"),
        Contains("s_load_dword s8"), error);
}

TEST_CASE("a launch that does not suit the kernel is refused") {
    memory const space;
    code_object const object(space, harness::snippet{}.assemble());
    auto const pointer = harness::pack(0ULL);
    CHECK(object.processor() == "gfx942");
    CHECK(object.launch("test", {}, pointer).instructions == 7);
    CHECK_THROWS_WITH_AS(object.launch("other", {}, pointer), Contains("no kernel 'other'; it has [test]"), error);
    CHECK_THROWS_WITH_AS(object.launch("test", {}, harness::pack(0)), Contains("takes 8 bytes of arguments, not 4"),
                         error);
    CHECK_THROWS_WITH_AS(object.launch("test", {.workgroup = {32, 33, 1}}, pointer), Contains("not 32 x 33 x 1"),
                         error);
    CHECK_THROWS_WITH_AS(object.launch("test", {.grid = {1, 0, 1}}, pointer), Contains("grid of 1 x 0 x 1"), error);
    CHECK_THROWS_WITH_AS(object.launch("test", {{1U << 26U, 1, 1}, {64, 1, 1}}, pointer), Contains("2^32 - 1"), error);
    CHECK_THROWS_WITH_AS(object.launch("test", {.dynamic_lds_bytes = 63489}, pointer), Contains("gfx942 has 65536"),
                         error);
}

TEST_CASE("what is not a code object for these processors is refused") {
    memory const space;
    auto const whole = harness::snippet{}.assemble();
    auto const with_byte = [&](std::size_t at, int value) {
        auto changed = whole;
        changed[at] = static_cast<std::byte>(value);
        return changed;
    };
    CHECK_THROWS_WITH_AS(code_object(space, {}), Contains("not a code object"), error);
    auto for_gfx908 = harness::snippet{}.assemble();
    for_gfx908.at(48) = std::byte{0x30}; // the low byte of e_flags
    CHECK_THROWS_WITH_AS(code_object(space, for_gfx908), Contains("is for gfx908; the emulator runs gfx90a, "), error);
    CHECK_THROWS_WITH_AS(code_object(space, with_byte(16, 1)), Contains("not linked"), error);
    CHECK_THROWS_WITH_AS(code_object(space, with_byte(18, 62)), Contains("not a code object for AMD GPUs"), error);
    CHECK_THROWS_WITH_AS(code_object(space, with_byte(8, 0)), Contains("version 2"), error);
    CHECK_THROWS_WITH_AS(code_object(space, std::as_bytes(std::span("__CLANG_OFFLOAD_BUNDLE__"))), Contains("bundle"),
                         error);
    for (std::size_t size = 4; size < whole.size(); size += 7) {
        CHECK_THROWS_WITH_AS(code_object(space, std::span(whole).first(size)), Contains("truncated"), error);
    }
}

TEST_CASE("a mutated code object loads and runs, or gets an error") {
    harness::device gpu;
    auto const arguments = harness::pack(gpu.memory.allocate(2048));
    auto const whole =
        harness::snippet{.body = "km.op.1.store: global_store_dword v1, v0, s[4:5]\n.data\n.quad test\n.text"}
            .assemble();
    std::mt19937 random(whole.size());
    int refused = 0;
    constexpr int rounds = 8000;
    for (int round = 0; round < rounds; ++round) {
        auto bytes = whole;
        for (int changes = 1 + round % 4; changes > 0; --changes) {
            std::size_t const at = random() % (bytes.size() - 8);
            auto const value = static_cast<std::byte>(random() % 2 == 0 ? random() : 0xff);
            std::fill_n(&bytes[at], random() % 4 == 0 ? 8 : 1, value);
        }
        try {
            code_object(gpu.memory, bytes)
                .launch("test", {{1, 1, 1}, {64, 1, 1}}, arguments, {.instruction_budget = 100});
        } catch (error const&) {
            ++refused;
        }
    }
    CHECK(refused > rounds / 10);
    CHECK(refused < rounds * 9 / 10);
}

TEST_CASE("mutated instructions run, or give a finding") {
    for (char const* const processor : {"gfx90a", "gfx942", "gfx950", "gfx1151", "gfx1201", "gfx1250"}) {
        patchable kernel(processor);
        auto const& encodings = encodings_of(processor);
        std::mt19937 random(encodings.size());
        std::set<finding_kind> kinds;
        for (int round = 0; round < 1200; ++round) {
            encoding const& base = encodings[random() % encodings.size()];
            auto const few_bits = [&] {
                auto bits = static_cast<std::uint32_t>(random());
                bits &= random();
                return bits & static_cast<std::uint32_t>(random());
            };
            // Every fourth is a short vector instruction with an SDWA or DPP word.
            std::uint32_t const first =
                round % 4 == 0 ? (random() & 0x7e201e00U) | (0xf9U + random() % 2)
                               : (base.first + (random() % base.opcodes << base.opcode_shift)) ^ (few_bits() & 0xffffU);
            if (auto const found = kernel.run(first, base.seconds[random() % base.seconds.size()] ^ few_bits())) {
                kinds.insert(found->kind);
            }
        }
        CHECK(kinds.size() >= 3);
    }
}

TEST_CASE("only the instructions that the manual lists are unknown") {
    std::vector<std::string_view> const on_gfx9 = {
        "_format_",       "ds_condxchg32",      "s_atc_probe",  "s_cbranch_cdbg", "_fork",
        "s_cbranch_join", "s_endpgm_",          "s_rfe",        "s_scratch_",     "s_sendmsg",
        "s_setkill",      "s_setvskip",         "s_ttracedata", "_u8_f32",        "v_mfma_ld_scale",
        "qsad",           "v_screen_partition", "v_smfmac"};

    check_unknown("gfx950", on_gfx9);
    if (!kernelmill::test::is_long_run()) {
        return;
    }
    std::vector<std::string_view> on_gfx11 = on_gfx9;
    on_gfx11.insert(on_gfx11.end(), {"csub", "bvh", "addtid", "movrelsd_2", "swaprel", "s_subvector_loop",
                                     "s_wait_event", "v_dot2_f16", "v_dot2_bf16", "dx9", "mullit", "permlane64"});
    check_unknown("gfx1151", on_gfx11);
    std::vector<std::string_view> on_gfx12 = on_gfx11;
    on_gfx12.insert(on_gfx12.end(),
                    {"v_swmmac", "cond_sub",     "sub_clamp",    "ordered_add", "_fi_",          "_block",
                     "load_tr",  "s_alloc_vgpr", "barrier",      "s_sleep_var", "v_dot",         "v_permlane_",
                     "cluster",  "monitor",      "from_lds",     "s_add_pc",    "shader_cycles", "tensor_s",
                     "add_max",  "add_min",      "cvt_scale_pk", "perm_pk",     "sat_pk4",       "cvt_sr_pk"});
    check_unknown("gfx1201", on_gfx12);
    check_unknown("gfx1250", on_gfx12);
}

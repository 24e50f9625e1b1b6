// Instructions that look alike, and that LLVM encodes differently or refuses.
#include "devices.hpp"
#include "refused.hpp"

#include <kernelmill/toolchain/assemble.hpp>
#include <kernelmill/toolchain/encoder.hpp>

#include <array>
#include <future>

using kernelmill::detail::assemble;
using kernelmill::detail::assemble_generated;
using kernelmill::detail::encode_instructions;

TEST_CASE("registers and numbers that change an encoding give the parser's bytes") {
    struct look_alikes {
        char const* processor;
        char const* text;
    };
    for (auto const& [processor, text] : std::initializer_list<look_alikes>{
             {"gfx942",
              "\tv_add_f32 v1, v1, v1\n\tv_add_f32 v1, v2, v1\n\tv_add_f32 v3, v4, v5\n\tv_add_f32 v3, v4, s5"},
             {"gfx942",
              "\tv_mul_f32 v0, 0x3e22f984, v1\n\tv_mul_f32 v2, 0x3e22f983, v3\n\tv_mul_f32 v2, 0x3f800000, v3"},
             {"gfx950", "\tv_mul_f32 v0, 0x3e22f983, v1\n\tv_mul_f32 v2, 0x3e22f984, v3"},
             {"gfx942", "\ts_mov_b32 s0, 0x80000001\n\ts_mov_b32 s1, 0xffffffef\n\ts_mov_b32 s1, 0xfffffff0"},
             {"gfx950", "\tv_mfma_f32_16x16x32_f16 a[0:3], v[0:3], v[0:3], a[0:3]\n"
                        "\tv_mfma_f32_16x16x32_f16 a[4:7], v[0:3], v[4:7], a[8:11]\n"
                        "\tv_mfma_f32_16x16x32_f16 a[252:255], v[8:11], v[252:255], a[252:255]"},
             {"gfx1201", "\tv_cvt_f16_f32 v1, v2\n\tv_cvt_f16_f32 v129, v2\n\tv_cvt_f16_f32 v3, v130"},
             {"gfx1250",
              "\ts_mov_b64 s[0:1], 0x70000001\n\ts_mov_b64 s[2:3], 0x80000001\n\ts_mov_b64 s[4:5], 0x90000001"},
             {"gfx1250",
              ".Lagain:\n\tds_load_b32 v0, v1 offset:65\n\tds_load_b32 v2, v3 offset:4095\n\ts_branch .Lagain"}}) {
        INFO(std::string(text));
        if (!kernelmill::test::llvm_lacks(processor)) {
            CHECK((assemble(encode_instructions(text, processor), processor) == assemble(text, processor)));
        }
    }
    CHECK(encode_instructions("\ts_movk_i32 s3, 0x1234", "gfx942") == "\t.ascii \"\064\022\003\260\"\n");
    std::string every_byte;
    for (int byte = 0; byte < 256; ++byte) {
        every_byte += "\ts_mov_b32 s3, " + std::to_string(0x40000100 + byte * 0x10001) + "\n";
    }
    CHECK((assemble(encode_instructions(every_byte, "gfx942"), "gfx942") == assemble(every_byte, "gfx942")));
}

TEST_CASE("what the parser refuses is refused after a legal instruction of the same shape, by its line") {
    for (char const* const text :
         {"\tglobal_load_dword v0, v[2:3], off offset:4095\n\tglobal_load_dword v0, v[2:3], off offset:4096",
          "\tds_read_b32 v0, v1 offset:65535\n\tds_read_b32 v0, v1 offset:65536",
          "\tds_read_b64 v[0:1], v4\n\tds_read_b64 v[1:2], v4", "\ts_mov_b32 s0, s1\n\ts_mov_b32 s110, s1",
          "\tv_fma_f32 v0, s0, s0, v1\n\tv_fma_f32 v0, s0, s1, v1"}) {
        INFO(std::string(text));
        for (int turn = 0; turn < 2; ++turn) {
            CHECK_REFUSED(assemble_generated(text, "gfx942"), "assembly:2:");
        }
    }
    CHECK_REFUSED(
        assemble_generated(
            "\tbuffer_load_b32 v0, off, s[0:3], 0 offset:4095\n\tbuffer_load_b32 v0, off, s[0:3], 0 offset:4096",
            "gfx1100"),
        "assembly:2:");
}

TEST_CASE("threads that meet new forms at once each get their own result") {
    auto const source = [](std::size_t index) { return fmt::format("\ts_min_i32 s{}, s9, {}", index, index / 2); };
    std::array<std::future<std::vector<std::byte>>, 8> results;
    for (std::size_t index = 0; index < results.size(); ++index) {
        results[index] = std::async(std::launch::async, [=] { return assemble_generated(source(index), "gfx90a"); });
    }
    for (std::size_t index = 0; index < results.size(); ++index) {
        CHECK(results[index].get() == assemble(source(index), "gfx90a"));
    }
}

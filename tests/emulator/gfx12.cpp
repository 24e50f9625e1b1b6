// What is new on gfx12: each finding beside a twin that is clean, and instructions that clang's kernels do not reach.
#include "twins.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace {

using enum harness::emulator::finding_kind;
using harness::check_twins;
using harness::kernel;
using harness::result_of;
using std::uint32_t;

constexpr char const* processors[] = {"gfx1201", "gfx1250"};

std::string idle(int count) { return fmt::format(".rept {};v_nop;.endr;s_nop 7", count); }

} // namespace

TEST_CASE("gfx12 counts loads, stores, LDS and scalar loads apart") {
    for (std::string const processor : processors) {
        std::string const load = "global_load_b32 v2, v1, s[4:5];";
        auto const twins = [&](std::string const& body, std::string const& wrong, std::string const& right) {
            check_twins(kernel(processor, body), wrong, right, load_in_flight,
                        "it needs " + right.substr(right.rfind(';') + 1));
        };
        twins(load + "global_load_b32 v3, v1, s[4:5];?;v_mov_b32 v4, v2", "s_wait_loadcnt 2", "s_wait_loadcnt 1");
        twins(load + "global_store_b32 v1, v3, s[4:5];?;v_mov_b32 v4, v2", "s_wait_loadcnt 1;s_wait_storecnt 0",
              "s_wait_loadcnt 0");
        twins((load + "?;").append(load), "", "s_wait_loadcnt 0");
        twins("ds_load_b32 v2, v1;ds_load_b32 v3, v1;?;v_mov_b32 v4, v2", "s_wait_kmcnt 0;s_wait_loadcnt_dscnt 2",
              "s_wait_dscnt 1");
        twins("s_load_b32 s8, s[4:5];s_load_b32 s9, s[4:5];?;s_mov_b32 s10, s8", "s_wait_kmcnt 1;s_wait_dscnt 0",
              "s_wait_kmcnt 0");
        twins("v_mov_b32 v2, s4;v_mov_b32 v3, s5;flat_load_b32 v4, v[2:3];?;v_mov_b32 v5, v4", "s_wait_loadcnt 0",
              "s_wait_loadcnt 0;s_wait_dscnt 0");
    }
}

TEST_CASE("a split barrier orders only what finished before its signal, among 32 waves") {
    std::string const exchange = "v_xor_b32 v2, 2048, v1;?;ds_load_b32 v3, v2";
    std::string const store = "ds_store_b32 v1, v0;";
    std::string const right = store + "s_wait_dscnt 0;s_barrier_signal -1;s_barrier_wait -1";
    for (std::string const processor : processors) {
        auto frame = kernel(processor, exchange, 1024);

        check_twins(frame, store + "s_barrier_signal -1;s_wait_dscnt 0;s_barrier_wait -1", right, lds_race,
                    "which wave");
        check_twins(frame, "s_barrier_signal -1;" + store + "s_wait_dscnt 0;s_barrier_wait -1", right, lds_race,
                    "which wave");
        check_twins(frame, store + "s_wait_dscnt 0;s_barrier_signal -1", right, lds_race, "which wave");
        check_twins(frame, "s_barrier_wait -1", right, barrier_not_reached, "has not signalled");
        check_twins(frame, "s_barrier_signal -1;s_barrier_signal -1", right, barrier_not_reached, "again");
    }
}

TEST_CASE("an access in the scope of a shader engine does not reach other workgroups") {
    for (char const* const processor : processors) {
        for (auto const& [store, load] : {std::pair{"?", "SCOPE_DEV"}, std::pair{"SCOPE_SYS", "?"}}) {
            // Stores are followed only in a kernel that has an atomic.
            harness::snippet frame = kernel(
                processor, fmt::format("global_atomic_add_u32 v1, v2, s[4:5] offset:512 scope:SCOPE_DEV;"
                                       "s_cmp_eq_u32 ttmp9, 0;s_cbranch_scc0 second;global_store_b32 v1, v2, s[4:5] "
                                       "scope:{};s_endpgm;second: global_load_b32 v3, v1, s[4:5] scope:{}",
                                       store, load));
            frame.workgroups = 2;
            frame.options.threads = 1;
            check_twins(frame, "SCOPE_SE", "SCOPE_DEV", not_visible, "stored this with `global_store_b32");
        }
    }
}

TEST_CASE("RDNA4 needs s_wait_alu after a write of a scalar register that a vector instruction has read") {
    auto const twins = [](std::string const& body, std::string const& wrong, std::string const& right) {
        check_twins(kernel("gfx1201", body), "s_wait_alu " + wrong, "s_wait_alu " + right, missing_wait_states, right);
        kernel("gfx1250", body.substr(0, body.find('?')) + body.substr(body.find('?') + 1)).run_clean();
    };
    twins("v_mov_b32 v2, s8;s_mov_b32 s9, 1;?;s_mov_b32 s10, s9", "depctr_va_sdst(0)", "depctr_sa_sdst(0)");
    twins("v_mov_b32 v2, s8;v_readfirstlane_b32 s8, v0;?;v_mov_b32 v2, s8", "depctr_sa_sdst(0)", "depctr_va_sdst(0)");
    twins(".rept 2;v_cmp_eq_u32 vcc_lo, v0, v1;?;v_cndmask_b32 v2, v0, v1, vcc_lo;.endr", "depctr_va_sdst(0)",
          "depctr_va_vcc(0)");
    kernel("gfx1201", "v_mov_b32 v2, s8;s_mov_b32 s10, 1;v_mov_b32 v2, s10").run_clean();
}

TEST_CASE("only vector instructions fill the slots after a WMMA or a transcendental instruction") {
    auto const needs = [](std::string const& processor, std::string const& first, int slots,
                          std::string const& second) {
        check_twins(kernel(processor, first + ";?;" + second), idle(slots - 1), idle(slots), missing_wait_states,
                    fmt::format("{} vector instructions", slots));
    };
    std::string const rdna = "v_wmma_f32_16x16x16_f16 v[8:15], v[16:19], v[20:23], v[8:15]";
    needs("gfx1201", rdna, 1, "v_wmma_f32_16x16x16_f16 v[24:31], v[8:11], v[20:23], 0");
    kernel("gfx1201", rdna + ";" + rdna + ";v_mov_b32 v2, v8").run_clean();
    std::string const halves = "v_wmma_f32_16x16x32_f16 v[8:15], v[16:23], v[24:31], v[8:15]";
    for (char const* const second : {"v_mov_b32 v2, v8", "v_mov_b32 v8, 0", "v_mov_b32 v16, 0"}) {
        needs("gfx1250", halves, 4, second);
    }
    needs("gfx1250", "v_wmma_f32_16x16x32_f16 v[8:15], v[16:23], v[24:31], v[32:39]", 4, "v_mov_b32 v32, 0");
    needs("gfx1250", halves, 5, "v_wmma_f32_16x16x32_f16 v[32:39], v[8:15], v[24:31], 0");
    needs("gfx1250", "v_wmma_i32_16x16x64_iu8 v[8:15], v[16:23], v[24:31], 0", 8, "v_mov_b32 v2, v8");
    needs("gfx1250", "v_wmma_f32_16x16x64_fp8_fp8 v[8:15], v[16:23], v[24:31], 0", 1, "v_mov_b32 v2, v8");
    needs("gfx1250", "v_wmma_f32_16x16x128_f8f6f4 v[8:15], v[16:31], v[16:31], 0", 3, "v_mov_b32 v2, v8");
    needs("gfx1250", "v_exp_f32 v8, v4", 1, "v_mov_b32 v2, v8");
    needs("gfx1250", "v_exp_f32 v8, v4", 1, "v_mov_b32 v4, 0");
    kernel("gfx1250", halves + ";" + halves).run_clean();
    check_twins(kernel("gfx1201", "s_mov_b32 exec_lo, ?;" + rdna), "1", "-1", disputed, "all lanes");
}

TEST_CASE("v_nop does not part v_cmpx from a lane permute") {
    for (std::string const processor : processors) {
        check_twins(kernel(processor, "v_cmpx_eq_u32 v0, v0;?;v_permlane16_var_b32 v10, v0, v1"), "v_nop",
                    "v_mov_b32 v2, v2", missing_wait_states, "a vector instruction other than v_nop");
    }
}

TEST_CASE("gfx1250 drops an s_set_vgpr_msb that follows a write of MODE at once") {
    check_twins(kernel("gfx1250", "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 2), 0;?;s_set_vgpr_msb 0"), "",
                "s_nop 0", missing_wait_states, "s_nop must follow");
}

TEST_CASE("a tensor load starts with at most ten unfinished") {
    // A descriptor whose count is 0 copies nothing.
    std::string const load = "tensor_load_to_lds s[8:11], s[12:19];";
    auto const frame =
        kernel("gfx1250", "s_mov_b64 s[16:17], 0;s_mov_b64 s[18:19], 0;.rept 11;" + load + ".endr;?;" + load);
    check_twins(frame, "", "s_wait_tensorcnt 10", missing_wait_states, "s_wait_tensorcnt 10 must follow");
    check_twins(frame, "s_wait_tensorcnt 11", "s_wait_tensorcnt 0", missing_wait_states, "s_wait_tensorcnt 10");
}

TEST_CASE("gfx12's 16-bit results keep the other half of their register") {
    for (std::string const processor : processors) {
        CHECK(result_of(processor, "v_mov_b32 v10, -1;v_cvt_f16_f32 v10, 1.0")[0] == 0xffff3c00);
        CHECK(result_of(processor, "v_mov_b32 v10, -1;global_load_d16_hi_b16 v10, v1, s[4:5];s_wait_loadcnt 0")[0] ==
              0xffff);
        CHECK(result_of(processor, "v_mov_b32 v10, -1;ds_store_b32 v1, v0;ds_load_u8_d16 v10, v1;s_wait_dscnt 0")[5] ==
              0xffff0005);
        check_twins(kernel(processor, "v_cvt_f16_f32 v70, 1.0;global_store_? v1, v70, s[4:5]"), "b32", "b16",
                    never_written, "v70");
    }
}

TEST_CASE("dual instructions, lane moves and registers past v255") {
    for (std::string const processor : processors) {
        CHECK(result_of(processor, "v_mov_b32 v11, 7;v_dual_mov_b32 v11, v10 :: v_dual_mov_b32 v10, v11")[0] == 7);
        CHECK(result_of(processor, "v_mov_b32 v10, v0 row_xmask:5")[17] == 20);
        CHECK(result_of(processor, "v_mov_b32 v10, v0 row_share:3")[17] == 19);
        CHECK(result_of(processor, "v_mov_b32 v10, v0 dpp8:[7,6,5,4,3,2,1,0]")[9] == 14);
        CHECK(result_of(processor, "v_permlane16_var_b32 v10, v0, v1")[17] == 20);
        CHECK(result_of(processor, "ds_bpermute_b32 v10, v1, v0 offset:132;s_wait_dscnt 0")[31] == 0);
        CHECK(result_of(processor, "v_mov_b32 v2, 0x380000;v_cvt_f32_fp8 v10, v2 byte_sel:2")[0] == 0x3f800000);
    }
    // 0x80 moves the destination up by 512, and 0x08 the second source.
    auto upper = kernel("gfx1250", "s_set_vgpr_msb 0x80;v_mov_b32 v0, 9;s_set_vgpr_msb 0x08;v_add_nc_u32 v10, v0, "
                                   "v0;s_set_vgpr_msb 0;global_store_b32 v1, v10, s[4:5]");
    upper.vector_registers = 640;
    CHECK(upper.run_clean()[3] == 12);
}

TEST_CASE("gfx12's buffer descriptors check ranges") {
    for (std::string const processor : processors) {
        auto edge = kernel(processor, "v_mov_b32 v2, 4084;buffer_load_b128 v[8:11], v2, s[12:15], null "
                                      "offen;s_wait_loadcnt 0;buffer_store_b128 v[8:11], off, s[12:15], null");
        std::ranges::fill(edge.data, 5);
        auto const found = edge.run_clean();
        CHECK(std::vector(found.begin(), found.begin() + 4) == std::vector<uint32_t>{5, 5, 5, 0});
    }
    // gfx9's last word selects a check against a stride of 0.
    CHECK(kernel("gfx1201", "s_mov_b32 s15, 0x20000;buffer_store_b32 v0, v1, s[12:15], null offen").run_clean()[1] ==
          0);
}

TEST_CASE("an asynchronous load to LDS needs its own wait") {
    check_twins(kernel("gfx1250", "global_load_async_to_lds_b32 v1, v1, s[4:5];?;ds_load_b32 v2, v1"),
                "s_wait_loadcnt_dscnt 0", "s_wait_asynccnt 0", load_in_flight, "asynccnt");
}

TEST_CASE("gfx1250 needs s_wait_xcnt before the source of a memory instruction is overwritten") {
    std::string const loads = "global_load_b32 v8, v2, s[4:5];global_load_b32 v9, v3, s[4:5];";
    std::string const start = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1;";
    auto const twins = [&](std::string const& body, std::string const& wrong, std::string const& right) {
        check_twins(kernel("gfx1250", start + body), wrong, right, missing_wait_states, "s_wait_xcnt");
    };
    twins(loads + "?;v_mov_b32 v2, 0", "s_wait_xcnt 2", "s_wait_xcnt 1");
    twins(loads + "?;v_mov_b32 v3, 0", "s_wait_loadcnt 1", "s_wait_loadcnt 0");
    twins(loads + "?;s_mov_b32 exec_lo, 1", "", "s_load_b32 s8, s[4:5]");
    twins("s_load_b32 s8, s[4:5];s_load_b32 s9, s[0:1];?;s_mov_b32 s4, 0", "s_wait_xcnt 1", "s_wait_kmcnt 0");
    kernel("gfx1250", loads + "v_mov_b32 v2, 0").run_clean();
}

TEST_CASE("the tensor data mover pads rows and fills what is outside the tensor with zeros") {
    // 16-bit elements; a tile of 32 by 6 from a tensor of 27 by 5 with a pitch of 50; 16 bytes of padding after
    // every 64.
    auto frame = kernel("gfx1250",
                        "v_mov_b32 v2, -1;ds_store_b32 v1, v2;s_wait_dscnt 0;s_barrier_signal -1;s_barrier_wait -1;"
                        "s_bfe_u32 s8, ttmp8, 0x50019;s_cmp_eq_u32 s8, 0;s_cselect_b32 s16, 1, 0;s_mov_b32 s17, "
                        "16;s_mov_b32 s18, s4;s_or_b32 s19, s5, 2 << 30;"
                        "s_mov_b32 s20, 0x06d10000;s_mov_b32 s21, 27 << 16;s_mov_b32 s22, 5 << 16;s_mov_b32 s23, 32 << "
                        "16;s_mov_b32 s24, 6;s_mov_b32 s25, 50;s_mov_b64 s[26:27], 0;"
                        "tensor_load_to_lds s[16:19], s[20:27];?;s_barrier_signal -1;s_barrier_wait -1;ds_load_b32 v2, "
                        "v1;s_wait_dscnt 0;global_store_b32 v1, v2, s[4:5] offset:2048",
                        128);
    check_twins(frame, "s_wait_loadcnt_dscnt 0", "s_wait_tensorcnt 0", load_in_flight, "tensorcnt");
    frame.body.replace(frame.body.find('?'), 1, "s_wait_tensorcnt 0");
    for (uint32_t word = 0; word < 512; ++word) {
        frame.data[word] = (2 * word + 1) | (2 * word + 2) << 16U;
    }
    std::vector<std::uint16_t> expected(256, 0xffff);
    for (std::size_t row = 0; row < 6; ++row) {
        for (std::size_t column = 0; column < 32; ++column) {
            expected[8 + 40 * row + column] = row < 5 && column < 27 ? 50 * row + column + 1 : 0;
        }
    }
    CHECK(std::memcmp(&frame.run_clean()[512], expected.data(), 512) == 0);
}

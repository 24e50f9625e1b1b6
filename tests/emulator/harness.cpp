// The frame around a snippet, and files.
#include "harness.hpp"

#include <kernelmill/toolchain/assemble.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>

namespace harness {

std::vector<std::byte> read_file(std::filesystem::path const& path) {
    std::vector<std::byte> bytes(std::filesystem::file_size(path));
    std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
    return bytes;
}

std::string output_of(std::string const& command) {
    std::string output;
    std::FILE* const pipe = popen(command.c_str(), "r"); // NOLINT(bugprone-command-processor): the tests' own commands
    REQUIRE(pipe != nullptr);
    for (int letter = std::fgetc(pipe); letter != EOF; letter = std::fgetc(pipe)) {
        output += static_cast<char>(letter);
    }
    pclose(pipe);
    return output;
}

std::vector<std::byte> snippet::assemble() const {
    bool const is_gfx9 = processor.starts_with("gfx9");
    bool const is_gfx11 = processor.starts_with("gfx11");
    char const* const gfx11_start = R"(s_load_b64 s[4:5], s[0:1], 0
s_mov_b32 s2, s15
v_lshlrev_b32 v1, 2, v0
s_waitcnt lgkmcnt(0)
s_mov_b64 s[12:13], s[4:5]
s_mov_b32 s14, data_bytes
s_mov_b32 s15, 0x31004000)";
    char const* const gfx12_start = R"(.if .amdgcn.gfx_generation_minor == 5
s_mov_b64 s[64:65], 0
v_nop
global_prefetch_b8 v0, s[64:65] scope:SCOPE_SE
.endif
s_load_b64 s[4:5], s[0:1], 0
s_mov_b32 s2, ttmp9
v_lshlrev_b32 v1, 2, v0
s_wait_kmcnt 0
.if .amdgcn.gfx_generation_minor == 5
s_or_b32 s13, s5, (data_bytes & 127) << 25
s_mov_b32 s12, s4
s_mov_b64 s[14:15], data_bytes >> 7
.else
s_mov_b64 s[12:13], s[4:5]
s_mov_b32 s14, data_bytes
s_mov_b32 s15, 0x31004000
.endif)";
    char const* const gfx9_start = R"(s_load_dwordx2 s[4:5], s[0:1], 0
s_mov_b32 s6, data_bytes
s_mov_b32 s7, 0x20000
v_lshlrev_b32 v1, 2, v0
s_waitcnt lgkmcnt(0)
s_nop 4)";
    constexpr char const* frame = R"(
.amdhsa_code_object_version 5
.text
.globl test
.p2align 8
test:
.set data_bytes, {data_bytes}
{start}
{body}
s_endpgm
.rodata
.p2align 6
.amdhsa_kernel test
.amdhsa_user_sgpr_kernarg_segment_ptr 1
.amdhsa_group_segment_fixed_size {lds_bytes}
.amdhsa_next_free_vgpr {vector_registers}
.amdhsa_next_free_sgpr 32
{registers}
{descriptor}
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - {{.name: test, .symbol: test.kd, .kernarg_segment_size: 8, .kernarg_segment_align: 8, .wavefront_size: {lanes},
     .group_segment_fixed_size: {lds_bytes}, .private_segment_fixed_size: 0, .sgpr_count: 32, .vgpr_count: 128,
     .max_flat_workgroup_size: 1024, .args: [{{.offset: 0, .size: 8, .value_kind: global_buffer}}]}}
.end_amdgpu_metadata
)";
    return kernelmill::detail::assemble(
        fmt::format(fmt::runtime(frame), fmt::arg("data_bytes", 4 * data.size()), fmt::arg("body", body),
                    fmt::arg("lds_bytes", lds_bytes), fmt::arg("descriptor", descriptor),
                    fmt::arg("start", is_bare    ? ""
                                      : is_gfx9  ? gfx9_start
                                      : is_gfx11 ? gfx11_start
                                                 : gfx12_start),
                    fmt::arg("vector_registers", vector_registers),
                    fmt::arg("registers", is_gfx9
                                              ? fmt::format(".amdhsa_accum_offset {}", std::min(vector_registers, 64))
                                          : is_gfx11 && !is_bare ? ".amdhsa_user_sgpr_count 15"
                                                                 : ""),
                    fmt::arg("lanes", is_gfx9 ? 64 : 32)),
        processor);
}

snippet::outcome snippet::run() const {
    device gpu;
    outcome result{.address = gpu.upload(data)};
    try {
        result.report = emulator::code_object(gpu.memory, assemble())
                            .launch("test", {{workgroups, 1, 1}, {work_items, 1, 1}}, pack(result.address), options);
    } catch (emulator::finding_error const& failure) {
        result.finding = failure.details();
    }
    result.data = gpu.download<std::uint32_t>(result.address, data.size());
    return result;
}

std::vector<std::uint32_t> snippet::run_clean() const {
    outcome const result = run();
    INFO(processor, ": ", body);
    if (result.finding || !result.report.warnings.empty()) {
        FAIL_CHECK(to_string(result.finding ? *result.finding : result.report.warnings.front()));
    }
    return result.data;
}

void check_llvm_warnings(emulator::launch_report const& report) {
    for (emulator::finding const& warning : report.warnings) {
        auto const says = [&](char const* words) { return warning.message.find(words) != std::string::npos; };
        CHECK_MESSAGE((says("entry sequence") || says("such an op_sel") || says("addend's upper half") ||
                       says("must follow `scratch_store")),
                      to_string(warning));
    }
}

std::optional<std::filesystem::path> optional_path(char const* variable, char const* skipped) {
    char const* const value = std::getenv(variable);
    if (value == nullptr || *value == '\0') {
        fmt::print("SKIPPED {}: {} is not set\n", skipped, variable);
        return std::nullopt;
    }
    return value;
}

} // namespace harness

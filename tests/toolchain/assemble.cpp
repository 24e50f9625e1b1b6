// The assembler and linker, through their one entry point.
#include <kernelmill/support/error.hpp>
#include <kernelmill/toolchain/assemble.hpp>

#include <doctest/doctest.h>
#include <llvm/Config/llvm-config.h>

#include <algorithm>
#include <array>
#include <future>
#include <span>
#include <string>

using doctest::Contains;
using kernelmill::error;
using kernelmill::detail::assemble;

namespace {

bool holds(std::vector<std::byte> const& object, std::string_view text) {
    return !std::ranges::search(object, std::as_bytes(std::span(text))).empty();
}

} // namespace

TEST_CASE("assembly becomes a shared object that keeps its code and its local labels") {
    auto const object = assemble("entry:\nkm.op.7.store:\n s_movk_i32 s3, 0x1234\n s_endpgm\n", "gfx942");
    CHECK(holds(object, "\177ELF"));
    CHECK(object.at(16) == std::byte{3}); // ET_DYN
    CHECK(holds(object, "\x34\x12\x03\xb0"));
    CHECK(holds(object, "km.op.7.store"));
}

TEST_CASE("what the assembler or the linker objects to is thrown, and the next call works") {
    CHECK_THROWS_WITH_AS(assemble("s_nop 0\nv_bogus v0", "gfx942"), Contains("assembly:2:1: error: invalid"), error);
    CHECK_THROWS_WITH_AS(assemble("v_permlane64_b32 v0, v1", "gfx942"), Contains("not supported"), error);
    CHECK_THROWS_WITH_AS(assemble("s_branch nowhere", "gfx942"), Contains("nowhere"), error);
    CHECK_THROWS_WITH_AS(assemble("s_branch far\n.fill 40000, 4, 0\nfar:", "gfx942"), Contains("branch size"), error);
    CHECK_THROWS_WITH_AS(assemble(".data\n.quad missing", "gfx942"), Contains("undefined symbol: missing"), error);
    CHECK_THROWS_WITH_AS(assemble("s_endpgm", "gfx999"), Contains("'gfx999' is not an AMD processor"), error);
    CHECK(holds(assemble("v_permlane64_b32 v0, v1", "gfx1201"), "\177ELF"));
}

TEST_CASE("a buffer offset that LLVM would cut to 12 bits is refused") {
    for (char const* const processor : {"gfx942", "gfx1100"}) {
        CHECK(holds(assemble("buffer_load_dword v0, off, s[0:3], 0.5 offset:4095", processor), "\177ELF"));
        CHECK_THROWS_WITH_AS(assemble("s_nop 0\nbuffer_load_dword v0, off, s[0:3], 0 offset:4096", processor),
                             Contains("assembly:2:1: error: a buffer instruction's offset must be at most 4095"),
                             error);
    }
    CHECK(holds(assemble("buffer_load_b32 v0, off, s[0:3], null offset:4096", "gfx1201"), "\177ELF"));
}

TEST_CASE("a processor that is newer than LLVM is refused, with the version that it needs") {
    for (auto const& [processor, needed] : {std::pair{"gfx950", 20}, {"gfx1250", 22}}) {
        if (needed <= LLVM_VERSION_MAJOR) {
            CHECK(holds(assemble("s_endpgm", processor), "\177ELF"));
        } else {
            std::string const wanted = fmt::format("{} needs LLVM {} or later", processor, needed);
            CHECK_THROWS_WITH_AS(assemble("s_endpgm", processor), Contains(wanted.c_str()), error);
        }
    }
}

TEST_CASE("threads that assemble at once each get their own result") {
    auto const source = [](std::size_t index) { return "s_movk_i32 s0, " + std::to_string(100 + index); };
    std::array<std::future<std::vector<std::byte>>, 8> results;
    for (std::size_t index = 0; index < results.size(); ++index) {
        results[index] = std::async(std::launch::async, [=] { return assemble(source(index), "gfx942"); });
    }
    for (std::size_t index = 0; index < results.size(); ++index) {
        CHECK(results[index].get() == assemble(source(index), "gfx942"));
    }
}

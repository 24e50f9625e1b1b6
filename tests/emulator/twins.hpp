// Kernels in wave32 from a line of assembly, and pairs of them that differ in one place.
#pragma once

#include "harness.hpp"

#include <algorithm>

namespace harness {

/// A semicolon stands for a new line. v2 to v63 and s8 to s11 start as zero.
inline snippet kernel(std::string const& processor, std::string body, std::uint32_t work_items = 32) {
    std::ranges::replace(body, ';', '\n');
    return {.body = ".set at, 2\n.rept 62\nv_mov_b32 v[at], 0\n.set at, at + 1\n.endr\ns_mov_b64 s[8:9], 0\ns_mov_b64 "
                    "s[10:11], 0\nkm.op.1.test:\n" +
                    body,
            .processor = processor,
            .work_items = work_items,
            .lds_bytes = 4096,
            .data = std::vector<std::uint32_t>(1024)};
}

/// The kernel has `wrong`, and its twin `right`, in place of the question mark.
inline void check_twins(snippet const& frame, std::string const& wrong, std::string const& right,
                        emulator::finding_kind kind, std::string const& message) {
    auto const with = [&](std::string part) {
        snippet filled = frame;
        std::ranges::replace(part, ';', '\n');
        filled.body.replace(filled.body.find('?'), 1, part);
        return filled;
    };
    INFO(frame.processor, ": ", wrong);
    with(right).run_clean();
    auto const found = with(wrong).run().finding;
    REQUIRE(found);
    INFO(to_string(*found));
    CHECK(found->kind == kind);
    CHECK(found->message.find(message) != std::string::npos);
}

/// What `code` leaves in v10, in each lane.
inline std::vector<std::uint32_t> result_of(std::string const& processor, std::string const& code) {
    return kernel(processor, code + ";global_store_b32 v1, v10, s[4:5]").run_clean();
}

} // namespace harness

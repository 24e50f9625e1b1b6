// On gfx110x, a vector instruction may read the old value of a register that a transcendental one has just written.
// The rule is that of LLVM's fixVALUTransUseHazard.
#pragma once

#include <kernelmill/emulator/checks/hazards.hpp>

#include <algorithm>

namespace kernelmill::emulator::detail {

class transcendental_results {
public:
    void reset() { recent_ = {}; }

    std::optional<hazards::shortfall> issue(instruction const& next) {
        if (drains(next)) {
            reset();
        }
        if (!next.is_vector_alu()) {
            return std::nullopt;
        }
        std::optional<hazards::shortfall> found;
        for (result& earlier : recent_) {
            if (earlier.by != nullptr && reads(next, earlier.by->writes.front())) {
                found = {earlier.by, earlier.by->writes.front().first,    0, 0,
                         false,      "s_waitcnt_depctr depctr_va_vdst(0)"};
            }
            if (++earlier.followers == safe_distance) {
                earlier = {};
            }
        }
        if (next.special == trait::transcendental) {
            recent_ = {recent_[1], {&next}};
        }
        return found;
    }

private:
    struct result {
        instruction const* by = nullptr;
        /// The vector instructions since.
        int followers = 0;
    };

    static constexpr int safe_distance = 6;

    /// Memory instructions wait by themselves until va_vdst is 0.
    static bool drains(instruction const& next) {
        constexpr unsigned va_vdst = 0xf000;
        return (next.alu_counts & va_vdst) == 0 || next.runs_on == unit::vector_memory || next.runs_on == unit::lds ||
               (next.runs_on == unit::control && next.mnemonic.starts_with("buffer_"));
    }

    static bool reads(instruction const& next, register_use const& written) {
        return std::ranges::any_of(next.reads, [&](register_use const& use) {
            return use.purpose != role::kept && use.first < written.end() && written.first < use.end() &&
                   (use.half == written.half || use.half == register_half::both || written.half == register_half::both);
        });
    }

    /// Two later transcendental instructions also make a result safe.
    std::array<result, 2> recent_{};
};

} // namespace kernelmill::emulator::detail

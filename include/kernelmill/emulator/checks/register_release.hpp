// What must come before and after RDNA3's s_sendmsg MSG_DEALLOC_VGPRS, which gives a wave's vector registers back
// while its stores finish. The rules are those of LLVM's SIInsertWaitcnts and requiresNopBeforeDeallocVGPRs.
#pragma once

#include <kernelmill/emulator/checks/hazards.hpp>

#include <utility>

namespace kernelmill::emulator::detail {

class register_release {
public:
    void reset() { *this = {}; }

    void wait(queue stream, int left) {
        if (stream == queue::stores && left <= later_stores_) {
            scratch_store_ = nullptr;
        }
    }

    std::optional<hazards::shortfall> issue(instruction const& next) {
        instruction const* const previous = std::exchange(previous_, &next);
        if (next.waits_in == queue::stores && next.mnemonic.starts_with("scratch_")) {
            scratch_store_ = &next;
            later_stores_ = 0;
        } else if (next.waits_in == queue::stores) {
            ++later_stores_;
        }
        if (release_ != nullptr && next.runs_on >= unit::vector) {
            return {{release_, -1, 0, 0, false, "s_endpgm, and no vector instruction,"}};
        }
        // No other message is implemented.
        if (next.runs_on != unit::control || next.mnemonic != "s_sendmsg") {
            return std::nullopt;
        }
        release_ = &next;
        if (scratch_store_ != nullptr) {
            return {{scratch_store_, -1, 0, 0, true, "s_waitcnt_vscnt"}};
        }
        if (previous != nullptr && previous->mnemonic != "s_nop") {
            return {{previous, -1, 0, 0, true, "s_nop"}};
        }
        return std::nullopt;
    }

private:
    instruction const* previous_ = nullptr;
    instruction const* release_ = nullptr;
    /// The latest, if it is unfinished.
    instruction const* scratch_store_ = nullptr;
    int later_stores_ = 0;
};

} // namespace kernelmill::emulator::detail

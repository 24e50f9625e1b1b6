// Checks a wave's global accesses against the stores of other workgroups.
#include <kernelmill/emulator/machine/addressing.hpp>
#include <kernelmill/emulator/machine/program.hpp>
#include <kernelmill/emulator/machine/wave.hpp>

#include <fmt/format.h>

#include <utility>

namespace kernelmill::emulator::detail {

inline bool is_compare_and_swap(instruction const& code) { return code.mnemonic.find("cmpswap") != std::string::npos; }

KERNELMILL_INLINE wave_knowledge& wave::settled_knowledge() {
    knowledge_.settle(source(), counters_);
    return knowledge_;
}

KERNELMILL_INLINE void wave::write_back_caches() {
    if (history() != nullptr) {
        knowledge_.write_back(source(), counters_);
    }
}

KERNELMILL_INLINE void wave::invalidate_caches() {
    if (history() != nullptr) {
        knowledge_.visible = settled_knowledge().known;
    }
}

KERNELMILL_INLINE void wave::invalidate_gl1() {
    if (history() != nullptr) {
        knowledge_.known_at_gl1 = settled_knowledge().known;
    }
}

KERNELMILL_INLINE void wave::invalidate_gl0() {
    if (history() != nullptr) {
        knowledge_.known_at_gl0 = settled_knowledge().known;
        knowledge_.visible = knowledge_.known_at_gl1;
    }
}

KERNELMILL_INLINE void wave::require_visible(recorded_store const& store, bool coherent, int lane,
                                             std::uint64_t address) {
    auto const covers = [&](store_knowledge const& held) {
        return store.ticket <= (store.goes_through ? held.of(store.from).finished : held.of(store.from).written_back);
    };
    bool const is_neighbour = store.from.workgroup == around_.workgroup;
    if ((is_neighbour && (store.from.wave == number_ || around_.code.waves_share_caches())) ||
        (coherent && store.releases) ||
        covers(coherent       ? knowledge_.known
               : is_neighbour ? knowledge_.known_at_gl0
                              : knowledge_.visible)) {
        return;
    }
    // Compilers start a loop of compare-and-swap with a plain load, whose value may be stale.
    if (is_compare_and_swap(*store.by)) {
        guesses_[address] = current_;
        return;
    }
    std::string_view const cause =
        covers(knowledge_.known) ? "no invalidation of this one's caches has followed the news of it"
        : is_neighbour ? "in WGP mode it must be awaited before a barrier, and buffer_gl0_inv must follow that"
        : store.ticket <= knowledge_.known.of(store.from).finished
            ? "it was not written back before the flag that tells of it"
            : "no flag that this workgroup has read was written after it had finished";
    report({finding_kind::not_visible,
            fmt::format("workgroup {}, wave {}, stored this with {}, and {}", store.from.workgroup, store.from.wave,
                        around_.code.cite(*store.by), cause),
            lane, address});
}

KERNELMILL_INLINE void wave::require_guesses_checked() const {
    if (!guesses_.empty()) {
        auto const [address, load] = *guesses_.begin();
        report({finding_kind::not_visible,
                fmt::format("{} read another workgroup's compare-and-swap with no release and acquire between, "
                            "and the wave ends with no compare-and-swap of its own there",
                            around_.code.cite(*load)),
                std::nullopt, address});
    }
}

KERNELMILL_INLINE void wave::follow_global_load(lane_targets const& targets, bool coherent) {
    settled_knowledge();
    recorded_store const* checked = nullptr;
    for_each_lane(targets.global, [&](int lane) {
        for (std::uint64_t at = targets.addresses[lane]; at < targets.addresses[lane] + targets.in_range[lane]; ++at) {
            recorded_store const* store = history()->last_store(at);
            if (store == nullptr || std::exchange(checked, store) == store) {
                continue;
            }
            require_visible(*store, coherent, lane, at);
            if (coherent && store->releases && !current_->writes.empty()) {
                knowledge_.learn_when_finished(source(), counters_, *store->releases);
            }
        }
    });
}

/// An atomic also passes on what the one before it released.
KERNELMILL_INLINE void wave::follow_global_store(lane_targets const& targets, bool coherent, bool atomic) {
    architecture const& machine = around_.code.machine();
    recorded_store own{source(), counters_.issued(current_->waits_in), current_,
                       coherent || machine.stores_write_through()};
    if (coherent || !machine.marks_coherent_stores()) {
        own.releases = settled_knowledge().known;
    }
    std::map<recorded_store const*, recorded_store const*> successors;
    for_each_lane(targets.global, [&](int lane) {
        recorded_store const* before = atomic ? history()->last_store(targets.addresses[lane]) : nullptr;
        recorded_store const*& after = successors[before];
        if (after == nullptr) {
            recorded_store made = own;
            if (before != nullptr && before->releases && made.releases) {
                made.releases->add(*before->releases);
            }
            after = history()->add(std::move(made));
        }
        history()->note(targets.addresses[lane], targets.in_range[lane], after);
        if (!guesses_.empty() && is_compare_and_swap(*current_)) {
            guesses_.erase(guesses_.lower_bound(targets.addresses[lane]),
                           guesses_.lower_bound(targets.addresses[lane] + targets.in_range[lane]));
        }
    });
}

} // namespace kernelmill::emulator::detail

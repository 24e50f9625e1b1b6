// What one workgroup may see of another's stores, by LLVM's memory model for AMD GPUs at agent scope.
//
// A store is *out* when it has finished and, where caches keep stores, has been written back or gone past them. A wave
// *knows* that of its own stores by its waits, of its workgroup's by barriers, and of others' by reading what an atomic
// or a coherent store wrote when that wave knew it. A coherent load may read what its wave knows to be out; a plain
// one, only what was known when the caches were last invalidated.
//
// RDNA3 invalidates its two levels apart, and the outer one, GL1, must come first. In WGP mode a workgroup's waves do
// not share the inner one, GL0, so each must invalidate it, even to read what another of them has stored.
#pragma once

#include <kernelmill/emulator/checks/counters.hpp>

#include <deque>
#include <map>
#include <mutex>
#include <unordered_map>

namespace kernelmill::emulator::detail {

/// One queue of one wave.
struct store_source {
    std::uint64_t workgroup = 0;
    int wave = 0;
    queue stream = queue::none;

    auto operator<=>(store_source const&) const = default;
};

/// Up to which tickets the stores of each source have come so far.
class store_knowledge {
public:
    struct tickets {
        std::uint64_t finished = 0;
        std::uint64_t written_back = 0;
    };

    KERNELMILL_INLINE void add(store_source from, tickets more);
    KERNELMILL_INLINE void add(store_knowledge const& more);
    KERNELMILL_INLINE tickets of(store_source from) const;
    /// What writing back a workgroup's cache would add.
    KERNELMILL_INLINE store_knowledge written_back(std::uint64_t workgroup) const;

private:
    std::map<store_source, tickets> sources_;
};

/// One wave's knowledge. `now` is its current instruction's source, and `issued` are its counters.
class wave_knowledge {
public:
    /// Takes in what the instructions that have finished have shown.
    KERNELMILL_INLINE void settle(store_source now, counters const& issued);
    KERNELMILL_INLINE void learn_when_finished(store_source now, counters const& issued, store_knowledge shown);
    KERNELMILL_INLINE void write_back(store_source now, counters const& issued);

    store_knowledge known;
    store_knowledge visible;
    /// On RDNA3: what was known when each level was last invalidated.
    store_knowledge known_at_gl1;
    store_knowledge known_at_gl0;

private:
    struct lesson {
        queue stream;
        std::uint64_t ticket;
        store_knowledge shown;
    };
    std::vector<lesson> lessons_;
};

struct recorded_store {
    store_source from;
    std::uint64_t ticket = 0;
    instruction const* by = nullptr;
    /// It needs no write-back.
    bool goes_through = false;
    /// Of one that others may watch for.
    std::optional<store_knowledge> releases;
};

/// The last store to each byte in one launch. Whoever holds `mutex` may use it, and the memory that it describes.
class store_history {
public:
    KERNELMILL_INLINE recorded_store const* last_store(std::uint64_t address) const;
    recorded_store const* add(recorded_store made) { return &stores_.emplace_back(std::move(made)); }
    KERNELMILL_INLINE void note(std::uint64_t address, int bytes, recorded_store const* store);

    std::mutex mutex;

private:
    static constexpr std::uint64_t page_bytes = 256;

    std::deque<recorded_store> stores_;
    std::unordered_map<std::uint64_t, std::array<recorded_store const*, page_bytes>> pages_;
};

} // namespace kernelmill::emulator::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/emulator/checks/visibility.ipp>
#endif

// The tilings that were lately chosen for a step's contractions. A server brings a new row count with nearly every
// call, and the search takes several times as long as a launch. Nothing here allocates or waits, and any thread may
// call it.
#pragma once

#include <kernelmill/schedule/tiling.hpp>

#include <atomic>

namespace kernelmill::detail {

class tiling_memo {
public:
    /// `hash` is of all that the choice depends on. Null if it is not known.
    kernel_tiling const* find(std::uint64_t hash) const {
        std::uint64_t const entry = entry_for(hash).load(std::memory_order_acquire);
        return entry != 0 && (entry ^ hash) <= number_bits ? &tilings_.at((entry & number_bits) - 1) : nullptr;
    }

    void keep(std::uint64_t hash, kernel_tiling const& tiling) {
        if (adding_.exchange(true, std::memory_order_acquire)) {
            return;
        }
        std::size_t place = 0;
        while (place < count_ && tilings_.at(place) != tiling) {
            ++place;
        }
        if (place == count_ && count_ < tilings_.size()) {
            tilings_.at(count_++) = tiling;
        }
        if (place < count_) {
            entry_for(hash).store((hash & ~number_bits) | (place + 1), std::memory_order_release);
        }
        adding_.store(false, std::memory_order_release);
    }

private:
    /// An entry has the upper bits of a hash, and in these the number of its tiling, from 1.
    static constexpr std::uint64_t number_bits = 63;

    std::atomic<std::uint64_t>& entry_for(std::uint64_t hash) const { return entries_.at(hash % entries_.size()); }

    mutable std::array<std::atomic<std::uint64_t>, 4093> entries_{};
    std::array<kernel_tiling, 32> tilings_;
    std::size_t count_ = 0;
    std::atomic<bool> adding_ = false;
};

} // namespace kernelmill::detail

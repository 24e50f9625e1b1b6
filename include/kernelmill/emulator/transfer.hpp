// Data on its way between registers and memory, and the memories that keep the doubts about their contents.
#pragma once

#include <kernelmill/emulator/registers.hpp>

#include <cstring>
#include <type_traits>

namespace kernelmill::emulator::detail {

/// Up to 16 bytes for each lane.
struct transfer {
    using lane_words = std::array<std::uint32_t, 4>;
    std::array<lane_words, lane_count> values{};
    std::array<lane_words, lane_count> doubts{};
    /// If not, `doubts` is all zero.
    bool doubted = false;
};

/// Calls `function` with the size of an access as a constant, so that its loops and copies unroll.
template <class Function>
void with_constant_size(int bytes, Function const& function) {
    switch (bytes) {
    case 1: return function(std::integral_constant<int, 1>{});
    case 2: return function(std::integral_constant<int, 2>{});
    case 4: return function(std::integral_constant<int, 4>{});
    case 8: return function(std::integral_constant<int, 8>{});
    case 12: return function(std::integral_constant<int, 12>{});
    default: return function(std::integral_constant<int, 16>{});
    }
}

/// LDS or scratch. The caller checks the addresses.
class tracked_bytes {
public:
    void reset(std::size_t size) {
        values_.assign(size, 0xff);
        doubts_.assign(size, 0xff);
    }

    std::size_t size() const { return values_.size(); }
    std::uint8_t value(std::size_t address) const { return values_[address]; }

    void read(lane_row const& addresses, lane_mask lanes, int bytes, transfer& data) const {
        std::uint32_t any_doubt = 0;
        with_constant_size(bytes, [&, values = values_.data(), doubts = doubts_.data()](auto size) {
            for_each_lane(lanes, [&](int lane) {
                transfer::lane_words doubt{};
                std::memcpy(doubt.data(), doubts + addresses[lane], size);
                std::memcpy(data.values[lane].data(), values + addresses[lane], size);
                data.doubts[lane] = doubt;
                any_doubt |= doubt[0] | doubt[1] | doubt[2] | doubt[3];
            });
        });
        data.doubted = data.doubted || any_doubt != 0;
    }

    void write(lane_row const& addresses, lane_mask lanes, int bytes, transfer const& data) {
        with_constant_size(bytes, [&, values = values_.data(), doubts = doubts_.data()](auto size) {
            for_each_lane(lanes, [&](int lane) {
                std::memcpy(values + addresses[lane], data.values[lane].data(), size);
                std::memcpy(doubts + addresses[lane], data.doubts[lane].data(), size);
            });
        });
    }

private:
    std::vector<std::uint8_t> values_;
    std::vector<std::uint8_t> doubts_;
};

} // namespace kernelmill::emulator::detail

// A quick test of whole accesses against the sets, and a slow one, byte by byte, that says what is wrong.
#include <kernelmill/emulator/lds.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace kernelmill::emulator::detail {

/// Calls `function` with the entries of `table` for each lane's bytes, and their count as a constant.
template <class Entry, class Function>
void for_each_footprint(lds_access const& access, Entry* table, Function const& function) {
    with_constant_size(access.bytes, [&](auto size) {
        for_each_lane(access.lanes, [&](int lane) { function(table + access.addresses[lane], size); });
    });
}

inline std::uint16_t union_over(lds_access const& access, std::vector<std::uint16_t> const& sets) {
    std::array<std::uint16_t, 16> all{};
    for_each_footprint(access, sets.data(), [&](std::uint16_t const* entries, auto size) {
        for (int byte = 0; byte < size; ++byte) {
            all[byte] |= entries[byte];
        }
    });
    std::uint16_t joined = 0;
    for (std::uint16_t const set : all) {
        joined |= set;
    }
    return joined;
}

inline bool uses_conflict(lds_access::kind first, std::size_t second) {
    return first == lds_access::kind::write || static_cast<std::size_t>(first) != second;
}

KERNELMILL_INLINE void lds::reset(std::uint32_t bytes, int waves) {
    contents.reset(bytes);
    in_flight_.resize(waves);
    for (auto& sets : users_) {
        sets.resize(bytes);
    }
    arriving_.resize(bytes);
    pass_barrier();
}

KERNELMILL_INLINE void lds::check_bounds(lds_access const& access) {
    for_each_lane(access.lanes, [&](int lane) {
        if (std::uint64_t{access.addresses[lane]} + access.bytes > contents.size()) {
            raise_fault({finding_kind::out_of_bounds,
                         fmt::format("{} bytes at LDS address {} are outside the workgroup's {} bytes of LDS",
                                     access.bytes, access.addresses[lane], contents.size()),
                         lane, access.addresses[lane]});
        }
    });
}

KERNELMILL_INLINE bool lds::meets_others(lds_access const& access) const {
    for (std::size_t use = 0; use < users_.size(); ++use) {
        if (used_[use] && uses_conflict(access.use, use) &&
            (union_over(access, users_[use]) & ~(1U << access.wave)) != 0) {
            return true;
        }
    }
    return arrivals_ > 0 && union_over(access, arriving_) != 0;
}

KERNELMILL_INLINE void lds::check_byte(lds_access const& access, int lane, int byte, transfer const* written) const {
    constexpr std::string_view verbs[] = {"reads", "writes", "atomically updates"};
    std::string_view const verb = verbs[static_cast<std::size_t>(access.use)];
    std::uint32_t const address = access.addresses[lane] + byte;
    unsigned const self = 1U << access.wave;
    // Loads to LDS land in the order of issue, and those of other waves are caught below.
    if (arriving_[address] != 0 && !access.arrives_late()) {
        raise_fault(
            {finding_kind::load_in_flight,
             fmt::format(
                 "this {} LDS byte {} while a load to it is in flight: the loading wave has not waited on vmcnt", verb,
                 address),
             lane, address});
    }
    // All who have written the byte wrote the same value. Writing it again, or reading it back, is harmless.
    unsigned const writers = users_[static_cast<std::size_t>(lds_access::kind::write)][address];
    bool const agrees = written != nullptr
                            ? (written->values[lane][byte / 4] >> (byte % 4 * 8) & 0xffU) == contents.value(address)
                            : access.use == lds_access::kind::read && (writers & self) != 0;
    for (std::size_t use = 0; use < users_.size(); ++use) {
        unsigned const others = users_[use][address] & ~self & ~(agrees ? writers : 0);
        if (others != 0 && uses_conflict(access.use, use)) {
            raise_fault(
                {finding_kind::lds_race,
                 fmt::format("this {} LDS byte {}, which wave {} {}; either no barrier lies between them, or the "
                             "first was not waited for before it",
                             verb, address, std::countr_zero(others), verbs[use]),
                 lane, address});
        }
    }
}

/// A load to LDS takes another path than the wave's LDS instructions, so nothing keeps it behind them.
KERNELMILL_INLINE void lds::check_overtaking(lds_access const& access) const {
    // Its lanes' addresses rise.
    std::uint32_t const first = access.addresses[std::countr_zero(access.lanes)];
    std::uint32_t const end = access.addresses[std::bit_width(access.lanes) - 1] + access.bytes;
    for (lds_access const& earlier : in_flight_[access.wave][static_cast<std::size_t>(queue::lds)]) {
        for_each_lane(earlier.lanes, [&](int earlier_lane) {
            std::uint32_t const address = earlier.addresses[earlier_lane];
            for_each_lane(address < end && address + earlier.bytes > first ? access.lanes : 0, [&](int lane) {
                if (address < access.addresses[lane] + access.bytes &&
                    address + earlier.bytes > access.addresses[lane]) {
                    std::uint32_t const shared = std::max(address, access.addresses[lane]);
                    raise_fault(
                        {finding_kind::load_in_flight,
                         fmt::format(
                             "this refills LDS byte {} while the wave's own access to it is in flight: wait on lgkmcnt",
                             shared),
                         lane, shared});
                }
            });
        });
    }
}

KERNELMILL_INLINE void lds::enter(lds_access const& access) {
    auto const use = static_cast<std::size_t>(access.use);
    used_[use] = true;
    for_each_footprint(access, users_[use].data(),
                       [self = static_cast<wave_set>(1U << access.wave)](wave_set* entries, auto size) {
                           for (int byte = 0; byte < size; ++byte) {
                               entries[byte] |= self;
                           }
                       });
}

KERNELMILL_INLINE void lds::count_arrivals(lds_access const& access, int change) {
    arrivals_ += change;
    for_each_footprint(access, arriving_.data(), [change](wave_set* entries, auto size) {
        for (int byte = 0; byte < size; ++byte) {
            entries[byte] = static_cast<wave_set>(entries[byte] + change);
        }
    });
}

KERNELMILL_INLINE void lds::begin(lds_access const& access, transfer const* written) {
    if (access.lanes == 0) {
        return;
    }
    check_bounds(access);
    if (meets_others(access)) {
        for_each_lane(access.lanes, [&](int lane) {
            for (int byte = 0; byte < access.bytes; ++byte) {
                check_byte(access, lane, byte, written);
            }
        });
    }
    if (access.arrives_late()) {
        check_overtaking(access);
        count_arrivals(access, 1);
    }
    enter(access);
    in_flight_[access.wave][static_cast<std::size_t>(access.stream)].push_back(access);
}

KERNELMILL_INLINE void lds::finish(int wave, queue stream, std::uint64_t ticket) {
    auto& accesses = in_flight_[wave][static_cast<std::size_t>(stream)];
    for (; !accesses.empty() && accesses.front().ticket <= ticket; accesses.pop_front()) {
        if (accesses.front().arrives_late()) {
            count_arrivals(accesses.front(), -1);
        }
    }
}

KERNELMILL_INLINE void lds::pass_barrier() {
    for (std::size_t use = 0; use < users_.size(); ++use) {
        if (std::exchange(used_[use], false)) {
            std::memset(users_[use].data(), 0, users_[use].size() * sizeof(wave_set));
        }
    }
    for (auto const& queues : in_flight_) {
        for (auto const& accesses : queues) {
            for (lds_access const& access : accesses) {
                enter(access);
            }
        }
    }
}

} // namespace kernelmill::emulator::detail

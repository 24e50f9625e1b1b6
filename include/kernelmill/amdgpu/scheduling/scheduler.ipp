#include <kernelmill/amdgpu/scheduling/dependences.hpp>
#include <kernelmill/amdgpu/scheduling/pace.hpp>
#include <kernelmill/amdgpu/scheduling/pressure.hpp>
#include <kernelmill/amdgpu/scheduling/scheduler.hpp>
#include <kernelmill/amdgpu/scheduling/timetable.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>
#include <utility>

namespace kernelmill::detail::amdgpu {

/// Moves each instruction by up to a few hundred places. The generator is spelled out so that a seed means the same
/// everywhere; its constants are Knuth's for MMIX.
inline lean_vector<int> random_priorities(std::size_t count, std::uint64_t& state) {
    lean_vector<int> priorities(count);
    for (std::size_t node = 0; node < count; ++node) {
        state = state * 6364136223846793005ULL + 1442695040888963407ULL;
        priorities[node] = static_cast<int>(node + (state >> 56U));
    }
    return priorities;
}

class list_scheduler {
public:
    /// With `timed`, matrix instructions keep their order and their pace, and the rest go into the gaps between them.
    list_scheduler(std::span<instruction const> instructions, dependence_graph const& graph, generation_info const& isa,
                   timetable plan, bool timed)
        : instructions_(instructions), timed_(timed), clock_(instructions, graph, isa, plan.longest_latency),
          priorities_(std::move(plan.due)), blockers_(priorities_.size()), earliest_(priorities_.size()),
          first_follower_(priorities_.size() + 1), followers_(graph.edges.size()) {
        for (dependence const& edge : graph.edges) {
            ++first_follower_[edge.on];
        }
        std::partial_sum(first_follower_.begin(), first_follower_.end(), first_follower_.begin());
        for (std::uint32_t node = 0; node < priorities_.size(); ++node) {
            for (dependence const& edge : graph.of(node)) {
                // Sums pass straight from one matrix instruction to the next.
                followers_[--first_follower_[edge.on]] = {node, is_paced(node) && is_paced(edge.on) ? 0 : edge.latency};
                ++blockers_[node];
            }
            if (blockers_[node] == 0 && !is_paced(node)) {
                ready_.emplace(priorities_[node], node);
            }
        }
    }

    lean_vector<std::uint32_t> run(pressure_forecast& pressure, register_counts const& budget) {
        lean_vector<std::uint32_t> order;
        for (std::uint32_t oldest = 0, matrix = 0; order.size() < priorities_.size();) {
            while (pressure.is_issued(oldest)) {
                ++oldest;
            }
            while (matrix < priorities_.size() && (!is_paced(matrix) || pressure.is_issued(matrix))) {
                ++matrix;
            }
            auto const is_allowed = [&](std::uint32_t node) { return node == oldest || pressure.allows(node, budget); };
            bool const can_multiply = matrix < priorities_.size() && blockers_[matrix] == 0 && is_allowed(matrix);
            // Packed instructions wait for the matrix unit, so once one has run, all that are ready go before it
            // restarts.
            auto const packed = ranges::find_if(ready_, [&](auto const& next) {
                return !in_packed_run_ || (is_packed(next.second) && is_allowed(next.second));
            });
            order.push_back(!can_multiply                              ? soonest(oldest, is_allowed)
                            : in_packed_run_ && packed != ready_.end() ? packed->second
                                                                       : fill_gap(matrix, is_allowed));
            in_packed_run_ = is_packed(order.back()) || (in_packed_run_ && !is_paced(order.back()));
            pressure.issue(order.back());
            release_followers(order.back());
        }
        return order;
    }

private:
    struct follower {
        std::uint32_t node = 0;
        int latency = 0;
    };
    static constexpr int most_tries = 24;

    bool is_paced(std::uint32_t node) const { return timed_ && sets_pace(instructions_[node]); }

    bool is_packed(std::uint32_t node) const { return timed_ && instructions_[node].op->has(trait::packed_floats); }

    /// What is due before the next matrix instruction and would not hold it up; else that one.
    template <class Allowed>
    std::uint32_t fill_gap(std::uint32_t matrix, Allowed const& is_allowed) const {
        auto candidate = ready_.begin();
        for (int tries = 0; tries < most_tries && candidate != ready_.end() && candidate->first <= priorities_[matrix];
             ++tries, ++candidate) {
            std::uint32_t const node = candidate->second;
            if (!is_packed(node) && earliest_[node] <= states_ && clock_.fits_before(node, matrix) &&
                is_allowed(node)) {
                return node;
            }
        }
        return matrix;
    }

    template <class Allowed>
    std::uint32_t soonest(std::uint32_t oldest, Allowed const& is_allowed) const {
        std::pair<int, std::uint32_t> best{std::numeric_limits<int>::max(), oldest};
        auto candidate = ready_.begin();
        for (int tries = 0; tries < most_tries && candidate != ready_.end() && best.first > 0; ++tries, ++candidate) {
            std::uint32_t const node = candidate->second;
            int const delay = clock_.delay_of(node) + (earliest_[node] > states_ ? slot_cycles : 0);
            if (delay < best.first && is_allowed(node)) {
                best = {delay, node};
            }
        }
        return best.second;
    }

    void release_followers(std::uint32_t node) {
        constexpr int most_wait_states = 4;
        ready_.erase({priorities_[node], node});
        clock_.issue(node);
        states_ = std::max(states_, earliest_[node]);
        for (std::uint32_t at = first_follower_[node]; at < first_follower_[node + 1]; ++at) {
            auto const [next, latency] = followers_[at];
            clock_.follow(next, latency);
            if (timed_ && latency <= most_wait_states * slot_cycles) {
                earliest_[next] = std::max(earliest_[next], states_ + latency / slot_cycles);
            }
            if (--blockers_[next] == 0 && !is_paced(next)) {
                ready_.emplace(priorities_[next], next);
            }
        }
        ++states_;
    }

    std::span<instruction const> instructions_;
    bool timed_;
    bool in_packed_run_ = false;
    issue_clock clock_;
    /// Short latencies are wait states, which only instructions pass, not time.
    int states_ = 0;
    lean_vector<int> priorities_;
    lean_vector<int> blockers_;
    lean_vector<int> earliest_;
    lean_vector<std::uint32_t> first_follower_;
    lean_vector<follower> followers_;
    std::set<std::pair<int, std::uint32_t>> ready_;
};

KERNELMILL_INLINE void schedule_blocks(machine_code& code, liveness const& live, register_counts const& budget,
                                       scheduling_policy policy, std::uint32_t seed) {
    std::uint64_t random_state = seed;
    cell_set scratch{code.cell_count()};
    for (std::size_t at = 0; at < code.blocks.size() && policy != scheduling_policy::in_order; ++at) {
        block& each = code.blocks[at];
        if (each.in_order) {
            continue;
        }
        lean_vector<instruction> movable = each.instructions;
        if (!movable.empty() && movable.back().op->has(trait::branches)) {
            movable.pop_back();
        }
        bool const repeats = each.target >= 0 && static_cast<std::size_t>(each.target) <= at;
        dependence_graph const graph = find_dependences(movable, scratch);
        bool const timed = policy != scheduling_policy::random;
        list_scheduler scheduler{movable, graph, *code.isa,
                                 timed ? make_timetable(movable, graph, *code.isa, repeats, each.early_copies)
                                       : timetable{random_priorities(movable.size(), random_state)},
                                 timed};
        pressure_forecast pressure{code, movable, live.on_entry[at], live.on_exit[at], scratch};
        ranges::transform(scheduler.run(pressure, budget), each.instructions.begin(),
                          [&](std::uint32_t node) { return movable[node]; });
    }
}

} // namespace kernelmill::detail::amdgpu

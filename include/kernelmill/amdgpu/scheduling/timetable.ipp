#include <kernelmill/amdgpu/scheduling/pace.hpp>
#include <kernelmill/amdgpu/scheduling/timetable.hpp>

#include <algorithm>
#include <queue>

namespace kernelmill::detail::amdgpu {

/// How many times as long as its matrix instructions a loop takes, if the others need far more time than those.
inline int stretch_of(std::span<instruction const> loop) {
    std::array<int, 2> cycles{};
    for (instruction const& next : loop) {
        cycles.at(sets_pace(next) ? 1 : 0) += sets_pace(next) ? next.op->cycles : issue_cycles(next);
    }
    auto const [others, paced] = cycles;
    return paced != 0 && others > 2 * paced ? others / paced + 2 : 1;
}

class timetable_maker {
public:
    timetable_maker(std::span<instruction const> instructions, dependence_graph const& graph,
                    generation_info const& isa, bool repeats)
        : instructions_(instructions), graph_(graph), isa_(isa), repeats_(repeats), due_(instructions.size()),
          users_(instructions.size()) {
        for (dependence const& edge : graph.edges) {
            ++users_[edge.on];
        }
        int const stretch = repeats ? stretch_of(instructions) : 1;
        for (std::uint32_t node = 0; node < due_.size(); ++node) {
            if (sets_pace(instructions_[node])) {
                due_[node] = busy_cycles_;
                beat_ = stretch * op_of(node).cycles;
                spare_slots_ = (beat_ - issue_cycles(instructions_[node])) / slot_cycles;
                busy_cycles_ += beat_;
                paced_end_ = repeats ? due_.size() : node + 1;
            } else if (op_of(node).runs_on == unit::vector_memory && op_of(node).loads()) {
                load_runs& runs = repeats && op_of(node).has(trait::copies) ? copies_ : loads_;
                if (runs.empty() || due_[runs.back().back()] != busy_cycles_) {
                    runs.emplace_back();
                }
                runs.back().push_back(node);
                due_[node] = busy_cycles_;
            }
        }
    }

    timetable run(bool early_copies) {
        set_last_moments();
        if (paced_end_ == 0) {
            meet_latencies();
            fill_pauses();
        } else {
            spread(loads_);
            spread(copies_);
            if (early_copies) {
                hurry_copies();
            }
            place_backwards();
        }
        return {std::move(due_), busy_cycles_ / 4};
    }

private:
    /// Loads from global memory, in runs that no matrix instruction interrupts.
    using load_runs = lean_vector<lean_vector<std::uint32_t>>;

    opcode const& op_of(std::size_t node) const { return *instructions_[node].op; }

    /// An LDS read goes out early enough that one wait can cover its neighbours too. A latency that the matrix
    /// instructions cannot hide would only crowd the start of the block.
    int lead_time(dependence const& edge) const {
        int const wanted = op_of(edge.on).runs_on == unit::lds ? 2 * edge.latency : edge.latency;
        return edge.on < paced_end_ ? std::min(wanted, busy_cycles_ / 4) : wanted;
    }

    /// A loop ends on a matrix instruction, which hides the branch. The next turn may need what it read at once.
    void set_last_moments() {
        for (std::uint32_t node = 0; node < due_.size(); ++node) {
            if (!sets_pace(instructions_[node])) {
                due_[node] = node < paced_end_ ? busy_cycles_ - 2 * beat_
                                               : busy_cycles_ + slot_cycles * static_cast<int>(node - paced_end_);
            }
            if (repeats_ && op_of(node).reads_lds()) {
                due_[node] -= op_of(node).latency;
            }
        }
    }

    void meet_latencies() {
        for (std::size_t node = due_.size(); node-- > 0;) {
            for (dependence const& edge : graph_.of(node)) {
                due_[edge.on] = std::min(due_[edge.on], due_[node] - lead_time(edge));
            }
        }
    }

    /// Constants for later blocks, such as a loop's first sums, are set while loads queue for memory.
    void fill_pauses() {
        lean_vector<std::uint32_t> constants;
        for (std::uint32_t node = 0; node < due_.size(); ++node) {
            if (users_[node] == 0 && op_of(node).runs_on == unit::vector && op_of(node).sources == 1 &&
                instructions_[node].sources[0].in == storage::constant) {
                constants.push_back(node);
            }
        }
        for (std::size_t rank = 0; rank < constants.size() && !loads_.empty(); ++rank) {
            std::size_t const first = loads_[0].size() / 3;
            due_[constants[rank]] = due_[loads_[0][first + rank * (loads_[0].size() - first) / constants.size()]];
        }
    }

    /// Each run of loads between matrix instructions belongs to one step. Copies start once the step has read its slot.
    /// Registers are free sooner, and wanted again sooner. In a step that is shorter than their latency, all hurry.
    void spread(load_runs const& steps) {
        for (int step = 0; step < std::ssize(steps) && repeats_; ++step) {
            int const period = busy_cycles_ / static_cast<int>(steps.size());
            int words = 0;
            for (std::uint32_t const node : steps[step]) {
                words += words_moved(instructions_[node]);
            }
            for (int done = 0; std::uint32_t const node : steps[step]) {
                std::int64_t const eighths = op_of(node).has(trait::copies) ? words + 7 * done : 4 * done;
                int const pace = std::max<int>({period, op_of(node).latency, 1});
                auto const delay = static_cast<int>(eighths * period * period / (std::int64_t{8} * words * pace));
                due_[node] = std::min(due_[node], step * period + delay);
                done += words_moved(instructions_[node]);
            }
        }
    }

    /// One for every other matrix instruction, from the start.
    void hurry_copies() {
        for (int node = 0, rank = 0; node < std::ssize(due_); ++node) {
            if (op_of(node).has(trait::copies)) {
                due_[node] = std::min(due_[node], 2 * beat_ * ++rank);
            }
        }
    }

    /// The latest first, each once all its users have their places. One slot in every other gap is left for a wait.
    void place_backwards() {
        std::priority_queue<std::pair<int, std::uint32_t>> ready;
        auto const place = [&](std::uint32_t node) {
            for (dependence const& edge : graph_.of(node)) {
                if (!sets_pace(instructions_[edge.on])) {
                    due_[edge.on] = std::min(due_[edge.on], due_[node] - lead_time(edge));
                    if (--users_[edge.on] == 0) {
                        ready.emplace(due_[edge.on], edge.on);
                    }
                }
            }
        };
        for (std::uint32_t node = 0; node < due_.size(); ++node) {
            if (sets_pace(instructions_[node])) {
                place(node);
            } else if (users_[node] == 0) {
                ready.emplace(due_[node], node);
            }
        }
        int const slot = 2 * beat_ / std::max(1, 2 * spare_slots_ - 1);
        int issue_free = busy_cycles_;
        int lds_free = busy_cycles_;
        while (!ready.empty()) {
            std::uint32_t const node = ready.top().second;
            ready.pop();
            if (node < paced_end_) {
                issue_free = std::min(due_[node], issue_free - slot);
                // Loads keep their even spacing, and so does the scalar work between them.
                bool const stays = op_of(node).runs_on == unit::vector_memory || op_of(node).runs_on == unit::scalar;
                due_[node] = stays ? due_[node] : issue_free;
            }
            if (node < paced_end_ && op_of(node).runs_on == unit::lds) {
                due_[node] = lds_free = std::min(due_[node], lds_free - lds_cycles(instructions_[node], isa_) * 9 / 8);
            }
            place(node);
        }
    }

    std::span<instruction const> instructions_;
    dependence_graph const& graph_;
    generation_info const& isa_;
    bool repeats_;
    lean_vector<int> due_;
    lean_vector<int> users_;
    /// A loop's copies close each step and its other loads open one, so their runs are counted apart.
    load_runs loads_;
    load_runs copies_;
    /// The instructions before this one go among the matrix instructions, and the rest after them.
    std::size_t paced_end_ = 0;
    int busy_cycles_ = 0;
    /// The cycles of one matrix instruction, and how many others can issue in them.
    int beat_ = 0;
    int spare_slots_ = 0;
};

KERNELMILL_INLINE timetable make_timetable(std::span<instruction const> instructions, dependence_graph const& graph,
                                           generation_info const& isa, bool repeats, bool early_copies) {
    return timetable_maker{instructions, graph, isa, repeats}.run(early_copies);
}

} // namespace kernelmill::detail::amdgpu

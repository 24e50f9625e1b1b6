#include <kernelmill/amdgpu/timetable.hpp>

#include <algorithm>
#include <numeric>
#include <tuple>

namespace kernelmill::detail::amdgpu {

class timetable_maker {
public:
    timetable_maker(std::span<instruction const> instructions, dependence_graph const& graph, bool repeats)
        : instructions_(instructions), graph_(graph), due_(instructions.size()), leader_(instructions.size()) {
        std::iota(leader_.begin(), leader_.end(), 0);
        for (std::size_t node = 0; node < due_.size(); ++node) {
            if (sets_pace(node)) {
                due_[node] = busy_cycles_;
                beat_ = op_of(node).cycles;
                busy_cycles_ += beat_;
                paced_end_ = repeats ? due_.size() : node + 1;
            }
        }
        for (std::size_t node = 0; node < due_.size(); ++node) {
            if (!sets_pace(node)) {
                due_[node] = busy_cycles_ + slot_cycles * static_cast<int>(std::max(node, paced_end_) - paced_end_);
            }
            // The next turn may need it at once.
            if (repeats && op_of(node).runs_on == unit::lds && op_of(node).loads()) {
                due_[node] -= op_of(node).latency;
            }
        }
    }

    std::vector<int> run() {
        meet_latencies();
        if (paced_end_ > 0) {
            refill_at_once();
            meet_latencies();
            spread();
        }
        return std::move(due_);
    }

private:
    opcode const& op_of(std::size_t node) const { return *instructions_[node].op; }
    bool sets_pace(std::size_t node) const { return op_of(node).runs_on == unit::matrix; }

    /// An LDS read goes out early enough that one wait can cover its neighbours too. A latency that the matrix
    /// instructions cannot hide would only crowd the start of the block.
    int lead_time(dependence const& edge) const {
        int const wanted = op_of(edge.on).runs_on == unit::lds ? 2 * edge.latency : edge.latency;
        return edge.on < paced_end_ ? std::min(wanted, busy_cycles_ / 4) : wanted;
    }

    void meet_latencies() {
        for (std::size_t node = due_.size(); node-- > 0;) {
            for (dependence const& edge : graph_.of(node)) {
                if (!sets_pace(edge.on)) {
                    due_[edge.on] = std::min(due_[edge.on], due_[node] - lead_time(edge));
                }
            }
        }
    }

    /// A prefetch directly follows the instruction that frees its registers.
    void refill_at_once() {
        for (std::size_t node = 0; node < paced_end_; ++node) {
            if (op_of(node).runs_on != unit::vector_memory || !op_of(node).loads()) {
                continue;
            }
            for (dependence const& edge : graph_.of(node)) {
                unit const freed_by = op_of(edge.on).runs_on;
                if (edge.latency == 0 && (freed_by == unit::lds || freed_by == unit::vector)) {
                    leader_[node] = edge.on;
                }
            }
            due_[node] = std::min(due_[node], due_[leader_[node]]);
        }
    }

    void spread() {
        std::vector<std::uint32_t> fillers;
        for (std::uint32_t node = 0; node < paced_end_; ++node) {
            if (!sets_pace(node)) {
                fillers.push_back(node);
            }
        }
        std::ranges::sort(fillers, {}, [&](std::uint32_t node) { return std::tuple{due_[node], leader_[node], node}; });
        auto const count = static_cast<int>(fillers.size());
        double const even = static_cast<double>(busy_cycles_) / (count + 1);
        double const densest = std::min(even, beat_ / 2.0);
        double time = busy_cycles_ - beat_;
        for (int rank = count; rank-- > 0;) {
            std::uint32_t const node = fillers[rank];
            time = std::min<double>(time - even, due_[node]);
            // What would fall before the start of the block is packed in after it.
            due_[node] = static_cast<int>(std::max(time, (rank - 2) * densest));
            if (&op_of(node) == &op::s_barrier) {
                time -= op::ds_write[0].latency - even;
            }
        }
    }

    std::span<instruction const> instructions_;
    dependence_graph const& graph_;
    std::vector<int> due_;
    /// Among instructions that are due together, each goes with this one.
    std::vector<std::uint32_t> leader_;
    /// The instructions before this one go among the matrix instructions, and the rest after them.
    std::size_t paced_end_ = 0;
    int busy_cycles_ = 0;
    /// The cycles of one matrix instruction.
    int beat_ = 0;
};

KERNELMILL_INLINE std::vector<int> make_timetable(std::span<instruction const> instructions,
                                                  dependence_graph const& graph, bool repeats) {
    return timetable_maker{instructions, graph, repeats}.run();
}

} // namespace kernelmill::detail::amdgpu

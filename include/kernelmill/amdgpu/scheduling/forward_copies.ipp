#include <kernelmill/amdgpu/scheduling/forward_copies.hpp>

#include <algorithm>
#include <limits>
#include <numeric>

namespace kernelmill::detail::amdgpu {

/// Instructions are numbered through all blocks.
class copy_forwarder {
public:
    explicit copy_forwarder(machine_code& code)
        : code_(code), first_read_(code.cell_count(), std::numeric_limits<int>::max()), last_read_(code.cell_count()),
          writes_(code.cell_count()), definitions_(code.cell_count()), names_(code.cell_count()) {
        std::iota(names_.begin(), names_.end(), 0U);
        for (int number = 0; block const& each : code.blocks) {
            for (instruction const& next : each.instructions) {
                next.for_each_cell_read([&](std::uint32_t cell) {
                    first_read_[cell] = std::min(first_read_[cell], number);
                    last_read_[cell] = number;
                });
                next.for_each_cell_written([&](std::uint32_t cell) {
                    writes_[cell].push_back(number);
                    definitions_[cell] += next.op != &op::undefined ? 1 : 0;
                });
                ++number;
            }
        }
    }

    void run() {
        for (int number = 0; block& each : code_.blocks) {
            int const end = number + static_cast<int>(each.instructions.size());
            for (instruction& next : each.instructions) {
                if (is_plain_copy(next) && first_read_[next.result.index] > number) {
                    std::uint32_t const source = names_[next.sources[0].index];
                    int const last = last_read_[next.result.index];
                    if (last < end && !is_written(source, number, last) && !is_written(exec.index, number, last)) {
                        names_[next.result.index] = source;
                        next.op = nullptr;
                    }
                }
                ++number;
            }
        }
        for (block& each : code_.blocks) {
            erase_if(each.instructions, [&](instruction const& next) {
                return next.op == nullptr ||
                       (next.op == &op::undefined && names_[next.result.index] != next.result.index);
            });
        }
        code_.rename(names_);
    }

private:
    /// It alone writes its result, which belongs to no tuple.
    bool is_plain_copy(instruction const& next) const {
        if (next.op != &op::v_mov_b32 || next.partial || next.sources[0].in != storage::vector) {
            return false;
        }
        register_group const& group = code_.groups[code_.group_of[next.result.index]];
        return group.cells == next.result && group.fixed < 0 && definitions_[next.result.index] == 1;
    }

    bool is_written(std::uint32_t cell, int first, int last) const {
        int const* const next = std::upper_bound(writes_[cell].begin(), writes_[cell].end(), first);
        return next != writes_[cell].end() && *next <= last;
    }

    machine_code& code_;
    /// By cell.
    lean_vector<int> first_read_;
    lean_vector<int> last_read_;
    lean_vector<lean_vector<int>> writes_;
    /// The writes that give it a value.
    lean_vector<int> definitions_;
    lean_vector<std::uint32_t> names_;
};

KERNELMILL_INLINE void forward_copies(machine_code& code) { copy_forwarder(code).run(); }

} // namespace kernelmill::detail::amdgpu

// Has a machine compute expressions, sharing their common parts without keeping more than a few of them in registers.
#pragma once

#include <kernelmill/emit/argument_list.hpp>
#include <kernelmill/expr/legalize.hpp>

namespace kernelmill::detail {

/// A result is used again only if it was wanted lately, or if it is kept in any case because a loop needs it. That
/// bounds the registers that sharing takes, however large the tile.
class expression_walker {
public:
    expression_walker(kernel_graph& data, machine& target, argument_list& arguments)
        : data_(data), machine_(target), arguments_(arguments), legal_(data.pool, data.gpu->conversions) {}

    /// With `hoist`, each part is computed outside the loops that do not change it.
    KERNELMILL_INLINE value compute(expr root, bool hoist = false);
    /// Outside every loop, computes it for all who want it later.
    void keep(expr root) {
        if (depth() == 0) {
            compute(root, true);
            results_[legal_(root)].kept = true;
        }
    }
    /// One of `ex::machine_kinds`, on values that no expression stands for. Nothing is shared.
    value apply(expr_kind kind, value_type type, std::initializer_list<value> operands) {
        return machine_.compute({.kind = kind, .type = type}, operands, depth());
    }
    value number(std::uint32_t constant) { return compute(data_.number(constant)); }
    /// The window at an address, which is computed as by `compute`.
    KERNELMILL_INLINE value window_at(expr address, bool near, bool hoist = false);

    /// What came from a tile's element stays good for as long as the same element is bound, so that work on a broadcast
    /// value is not repeated for each place.
    KERNELMILL_INLINE void bind_element(coordinate_id tile, value element);
    /// For when registers may have been written again.
    void forget_elements() { rebound_.fill(++bindings_); }
    /// Counts an access to memory, which is what "lately" is measured in.
    void next_access() { ++clock_; }

    /// Call these as the machine opens and closes a block.
    KERNELMILL_INLINE void open_block();
    KERNELMILL_INLINE void bind_counter(coordinate_id counter, value held);
    KERNELMILL_INLINE void close_block();

private:
    struct result {
        value held;
        int depth = 0;
        int block = 0;
        /// It could not have been computed any further out.
        bool outermost = false;
        bool kept = false;
        std::int64_t last_wanted = 0;
        /// The tiles whose elements it came from, as bits that index `rebound_`, and `bindings_` when it did.
        std::uint64_t tiles = 0;
        std::int64_t bindings = 0;
    };

    int depth() const { return static_cast<int>(blocks_.size()) - 1; }

    KERNELMILL_INLINE bool is_usable(result const& known, bool strict = false) const;
    KERNELMILL_INLINE void finish(expr which, bool hoist);

    kernel_graph& data_;
    machine& machine_;
    argument_list& arguments_;
    legalizer legal_;
    side_table<expr, result> results_;
    /// By their addresses.
    side_table<expr, result> windows_;
    /// The serial numbers of the open blocks.
    lean_vector<int> blocks_{0};
    int blocks_opened_ = 0;
    std::int64_t clock_ = 0;
    std::int64_t bindings_ = 0;
    /// When each tile was last bound. Tiles may share a place, which only loses some sharing.
    std::array<std::int64_t, 64> rebound_{};
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/emit/expression_walker.ipp>
#endif

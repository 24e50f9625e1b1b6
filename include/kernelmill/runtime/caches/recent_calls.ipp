#include <kernelmill/generate/step_call.hpp>
#include <kernelmill/runtime/caches/recent_calls.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>
#include <cstring>

namespace kernelmill::detail {

KERNELMILL_INLINE served_code::served_code(program made, std::unique_ptr<loaded_kernel const> kernel)
    : code(std::move(made)), loaded(std::move(kernel)) {
    program_data const& data = data_of(code);
    auto const is_given = [](expr_node const& node) { return node.is<ex::address>() || node.is<ex::scalar>(); };
    computes_from_values_ = is_given(data.formulas[data.workgroups]);
    for (expr_node const& node : data.formulas) {
        for (expr const operand : node.operands) {
            computes_from_values_ = computes_from_values_ || is_given(data.formulas[operand]);
        }
    }
    for (std::size_t at = 0; at < data.sources.size(); ++at) {
        if (expr const formula = data.sources[at].formula; formula && is_given(data.formulas[formula])) {
            plain_.push_back({data.formulas[formula].is<ex::address>(), data.formulas[formula].payload,
                              data.frame.arguments[at].offset, data.frame.arguments[at].size});
        }
    }
}

KERNELMILL_INLINE void served_code::refill(step_plan const& plan, bound_call const& bound, launch_site const& site,
                                           launch& filled) const {
    call const values = bound.values();
    if (computes_from_values_) {
        // The step's extents and strides are not the call's where it merges dimensions.
        step_call const own(plan.steps[0], values, bound.extents(), {plan, bound.extents()}, 0);
        fill_launch(data_of(code), own.values(), own.extents(), site, filled);
        return;
    }
    for (auto const& [is_address, number, offset, size] : plain_) {
        std::memcpy(&filled.arguments[offset], is_address ? &values.tensors[number].address : &values.scalars[number],
                    size);
    }
    for (tensor_map& map : filled.tensor_maps) {
        map.address = values.tensors[map.tensor].address;
    }
}

KERNELMILL_INLINE call_shape::call_shape(definition const& source, bound_call const& bound, std::int64_t settings) {
    std::size_t count = 1 + source.dimensions.size();
    for (tensor_argument const& tensor : bound.values().tensors) {
        count += 1 + tensor.strides.size();
    }
    if (count > std::size(numbers_.items)) {
        return;
    }
    std::uint64_t mixed = 0;
    auto const add = [&](std::int64_t number) {
        numbers_.push_back(number);
        mixed = mixed * 31 + static_cast<std::uint64_t>(number);
    };
    add(settings);
    std::for_each_n(bound.extents().begin(), source.dimensions.size(), add);
    // No code depends on more alignment than an allocation has.
    std::uint64_t const alignment = 256;
    for (tensor_argument const& tensor : bound.values().tensors) {
        add(16 * std::countr_zero(tensor.address | alignment) + 2 * tensor.ways + (tensor.swizzled ? 1 : 0));
        ranges::for_each(tensor.strides, add);
    }
    hash_ = mixed << 1U | 1U;
}

/// Tries once to take a flag, and gives it back at the end of its scope.
class taken_flag {
public:
    explicit taken_flag(std::atomic<bool>& flag)
        : flag_(flag.exchange(true, std::memory_order_acquire) ? nullptr : &flag) {}
    taken_flag(taken_flag const&) = delete;
    taken_flag& operator=(taken_flag const&) = delete;
    ~taken_flag() {
        if (flag_ != nullptr) {
            flag_->store(false, std::memory_order_release);
        }
    }

    explicit operator bool() const { return flag_ != nullptr; }

private:
    std::atomic<bool>* flag_;
};

KERNELMILL_INLINE bool recent_calls::start(call_shape const& shape, bound_call const& bound, driver& owner,
                                           workspace_pool& workspaces, on const& where) {
    std::optional<workspace_pool::lease> space;
    for (std::size_t at = 0; at < capacity && shape.hash() != 0; ++at) {
        if (hashes_[at].load(std::memory_order_relaxed) != shape.hash()) {
            continue;
        }
        entry& known = entries_[at];
        if (taken_flag const mine(known.taken); mine && known.shape == shape && known.place.serves(where)) {
            if (known.place.is_in_pool()) {
                workspace_pool::lease& own = space ? *space : space.emplace(workspaces, where.queue);
                // No block is freed while the kernel lives, so an address names one.
                if (own->address() != known.place.site.workspace) {
                    continue;
                }
                own.begin_work();
            }
            bound.check_outputs_apart(known.plan->must_differ);
            known.served->refill(*known.plan, bound, known.place.site, known.filled);
            known.place.clear(owner, where.queue);
            known.served->loaded->start(known.filled, where.queue);
            return true;
        }
    }
    return false;
}

KERNELMILL_INLINE void recent_calls::remember(call_shape const& shape, step_plan const& plan, served_code const& served,
                                              call_place const& place, launch const& filled) {
    // A server's row counts may never come again, and would push out the shapes that do.
    if (std::atomic<std::uint64_t>& seen = seen_once_.at(shape.hash() % seen_once_.size());
        remembered_ >= capacity && seen != shape.hash()) {
        seen.store(shape.hash(), std::memory_order_relaxed);
        return;
    }
    std::size_t const at = remembered_.fetch_add(1, std::memory_order_relaxed) % capacity;
    entry& oldest = entries_[at];
    if (taken_flag const mine(oldest.taken); mine) {
        oldest.filled.copy_from(filled);
        oldest.shape = shape;
        oldest.place = place;
        oldest.plan = &plan;
        oldest.served = &served;
        hashes_[at].store(shape.hash(), std::memory_order_relaxed);
    }
}

} // namespace kernelmill::detail

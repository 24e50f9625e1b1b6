// The kernels of one ready-made call, which hand on their results through scratch memory.
#pragma once

#include <kernelmill/kernels/operand.hpp>
#include <kernelmill/runtime/caches/device_cache.hpp>
#include <kernelmill/runtime/caches/kernel_cache.hpp>
#include <kernelmill/runtime/compile.hpp>
#include <kernelmill/runtime/memory/workspace_pool.hpp>

#include <bit>
#include <memory>
#include <optional>
#include <vector>

namespace kernelmill::detail {

inline constexpr type_set model_floats = just(element_type::f16) | just(element_type::bf16) | just(element_type::f32);

/// The least power of two that is not below the count.
constexpr std::int64_t power_above(std::int64_t count) {
    return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(count)));
}

/// A device's scratch memory, for each stream.
struct scratch_memory {
    brief_mutex opening;
    std::shared_ptr<driver> owner;
    std::optional<workspace_pool> pool;
};

struct ready_kernel {
    KERNELMILL_INLINE ready_kernel(dynamic const& written, device const& where, schedule const& wanted);

    /// It outlives the code, whose unloading waits for the launches that still run.
    std::shared_ptr<scratch_memory> memory;
    executable code;
    signature takes;
};

KERNELMILL_INLINE argument view_argument(std::string_view name, view_data const& seen);
/// Removes those that the kernel does not take, which depends on what its expressions come to use.
KERNELMILL_INLINE void drop_unused(signature const& kernel, std::vector<argument>& arguments);
/// With its axes in this order.
KERNELMILL_INLINE view_data rearranged(view_data const& seen, bounded_vector<int, most_axes> const& axes);
/// Throws unless the operand is given, with as many axes as `axes` names, and a type of `types`.
KERNELMILL_INLINE view_data const& required(std::string_view kernel, std::string_view name, operand const& given,
                                            std::string_view axes, type_set types);

class launch_sequence {
public:
    launch_sequence(device const& where, on at) : where_(where), at_(at) {}

    /// Dense, and good for this call alone.
    KERNELMILL_INLINE view_data scratch(element_type type, axis_numbers const& extents);
    /// `Kind` is all that its `define()` depends on. Arguments that the kernel does not take are dropped.
    template <class Kind>
    void add(Kind const& kind, schedule const& wanted, std::vector<argument> arguments) {
        auto const make = [](Kind const& which, device const& owner, schedule const& chosen) {
            return ready_kernel(which.define(), owner, chosen);
        };
        add(cache_of(where_).entry<kernel_cache<Kind, ready_kernel>>().find_or_compile(where_, kind, wanted, make),
            std::move(arguments));
    }
    KERNELMILL_INLINE void add(ready_kernel const& kernel, std::vector<argument> arguments);
    /// The last that was added stands for the call in its program.
    void mark_main() { main_ = launches_.size() - 1; }
    device const& where() const { return where_; }

    /// Every check comes before the first launch. Launches if it `runs`, and else returns the program.
    KERNELMILL_INLINE std::optional<program> finish(bool runs);

private:
    struct queued {
        ready_kernel const* kernel = nullptr;
        std::vector<argument> arguments;
    };

    KERNELMILL_INLINE void move_scratch_to(std::uint64_t address);

    device const& where_;
    on at_;
    std::vector<queued> launches_;
    std::size_t main_ = 0;
    std::size_t scratch_bytes_ = 0;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/kernels/sequence.ipp>
#endif

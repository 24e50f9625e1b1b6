#include <kernelmill/runtime/memory/overlap.hpp>
#include <kernelmill/runtime/memory/workspace.hpp>

#include <algorithm>

namespace kernelmill::detail {

KERNELMILL_INLINE void check_workspace_apart(std::span<std::byte> given, definition const& source, call const& values) {
    if (given.data() == nullptr || given.empty()) {
        return;
    }
    tensor_argument const space{reinterpret_cast<std::uint64_t>(given.data()), {std::ssize(given)}, {1}};
    for (std::size_t number = 0; number < values.tensors.size(); ++number) {
        tensor_argument const& tensor = values.tensors[number];
        element_type const type = source.tensors[number].type;
        // Most tensors lie wholly before or after it.
        bool const is_before =
            !tensor.swizzled && tensor.address + spanned_elements(tensor) * bytes_of(type) <= space.address;
        if (is_before || tensor.address >= space.address + given.size() || tensor.extents.contains(0)) {
            continue;
        }
        if (overlap const found = find_overlap(footprint(tensor, type), bytes_of(type), space, 1);
            found != overlap::none) {
            fail("the workspace, {} bytes at {}, {} \"{}\" in memory; give it memory of its own", given.size(),
                 static_cast<void*>(given.data()), found == overlap::certain ? "overlaps" : "may overlap",
                 source.tensors[number].name);
        }
    }
}

KERNELMILL_INLINE void check_given_workspace(std::span<std::byte> given, workspace_need need) {
    if (given.size() < need.counter_bytes + need.other_bytes ||
        reinterpret_cast<std::uint64_t>(given.data()) % workspace_alignment != 0) {
        fail("the workspace has {} bytes at {}, but this call needs {}, at a multiple of {}", given.size(),
             static_cast<void*>(given.data()), need.counter_bytes + need.other_bytes, workspace_alignment);
    }
}

KERNELMILL_INLINE void workspace::reserve(driver& owner, workspace_need need, std::size_t step_count,
                                          bool is_captured) {
    if (need.counter_bytes > held_.counter_bytes || need.other_bytes > held_.other_bytes) {
        // Growing by half at least keeps the outgrown blocks within twice the current one.
        std::size_t const usual_counter_bytes = 1U << 14U;
        std::size_t const counters = need.counter_bytes > held_.counter_bytes
                                         ? std::max(2 * need.counter_bytes, usual_counter_bytes)
                                         : held_.counter_bytes;
        workspace_need const grown{counters, std::max(need.other_bytes, held_.other_bytes + held_.other_bytes / 2)};
        device_memory block;
        // The caller's allocator may call the runtime.
        owner.run_outside_capture([&] {
            block = {owner.shared_from_this(), grown.counter_bytes + grown.other_bytes, stored_bits<std::byte>};
        });
        // During a capture, an allocator such as PyTorch's lends memory that the graph's earlier launches write.
        bool const may_be_overwritten = is_captured && owner.lender() != nullptr;
        if (counters != 0) {
            owner.clear_unused(block.address(), counters);
        }
        fork_guard const whole;
        blocks_.push_back(std::move(block));
        held_ = grown;
        counters_need_clearing_ = may_be_overwritten;
    }
    if (step_count > steps.size()) {
        fork_guard const whole;
        steps.resize(step_count);
    }
}

} // namespace kernelmill::detail

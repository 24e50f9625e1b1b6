// The values of one call, and the choice of the code that serves it.
#pragma once

#include <kernelmill/generate/tiling_memo.hpp>
#include <kernelmill/schedule/access_class.hpp>
#include <kernelmill/schedule/choose_tiling.hpp>

#include <cstring>
#include <span>

namespace kernelmill::detail {

struct tensor_argument {
    std::uint64_t address = 0;
    bounded_vector<std::int64_t, most_axes> extents;
    /// In elements.
    bounded_vector<std::int64_t, most_axes> strides;
    /// Block scales in the order of `swizzled_scale_place`.
    bool swizzled = false;
    /// If not 0, its rows are in the order of `interleaved_place`.
    int ways = 0;
};

/// In the order of the definition's tensors and scalars.
struct call {
    std::span<tensor_argument const> tensors;
    /// The bits of each, in its type.
    std::span<std::uint64_t const> scalars;
};

/// Throws for a wrong rank, extents that disagree or are out of range, a negative stride, a null or misaligned address,
/// and an output that overlaps itself. It cannot know the size of a buffer.
KERNELMILL_INLINE extents_by_dimension check_call(definition const& source, call const& values);

/// Whether the outputs have no elements, so that there is nothing to generate or launch.
KERNELMILL_INLINE bool is_empty(definition const& source, extents_by_dimension const& extents);

/// All that generated code depends on, beside its definition and target.
struct code_key {
    kernel_tiling tiling;
    std::array<access_class, most_tensors> classes{};

    bool operator==(code_key const& other) const {
        static_assert(std::has_unique_object_representations_v<access_class>);
        return tiling == other.tiling && std::memcmp(&classes, &other.classes, sizeof classes) == 0;
    }
};

/// Allocates nothing unless it throws, which it does for an impossible schedule. A `memo` serves one kernel, schedule
/// and GPU.
KERNELMILL_INLINE code_key choose_code(definition const& source, kernel_outline const& outline, target_info const& gpu,
                                       schedule const& wanted, call const& values, extents_by_dimension const& extents,
                                       tiling_memo* memo = nullptr);

/// For code that is right for every size, stride and alignment.
KERNELMILL_INLINE code_key choose_code(definition const& source, kernel_outline const& outline, target gpu,
                                       schedule const& wanted);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/generate/call.ipp>
#endif

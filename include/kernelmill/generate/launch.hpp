// One kernel launch with its values filled in: all that a driver needs. It holds no heap memory.
#pragma once

#include <kernelmill/emit/kernel_frame.hpp>
#include <kernelmill/numeric/element_type.hpp>
#include <kernelmill/support/bounded_vector.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace kernelmill::detail {

/// The arguments of cuTensorMapEncodeTiled, innermost axis first. The rest are fixed: element strides of 1, no
/// interleave, zeros outside the tensor.
struct tensor_map {
    static constexpr int bytes = tensor_map_bytes;

    /// Where among the argument bytes the encoded map goes; a multiple of 64.
    int offset = 0;
    /// Index into the definition's tensors.
    int tensor = 0;
    element_type type{};
    std::uint64_t address = 0;
    bounded_vector<std::uint64_t, 5> extents;
    /// Of every axis but the innermost.
    bounded_vector<std::uint64_t, 4> byte_strides;
    bounded_vector<std::uint32_t, 5> box;
    /// 32, 64 or 128.
    int swizzle_bytes = 0;
};

/// Where a launch runs.
struct launch_site {
    /// 0 for as many as its target usually has.
    int compute_units = 0;
    /// It starts with the launch's counters, which must be 0. Its sums go to the bytes from `first_free_byte` on.
    std::uint64_t workspace = 0;
    std::uint64_t first_free_byte = 0;
    /// For a kernel with checks or prints.
    std::uint64_t log = 0;
};

struct launch_sizes {
    std::uint32_t workgroups = 0;
    /// How many of them form a cluster. The code says so too, unless the launch is to give it.
    std::uint32_t cluster = 1;
    bool gives_cluster = false;
    /// The code waits for the launch before it, so it may start before that one ends.
    bool is_dependent = false;
    std::uint32_t work_items = 0;
    std::uint32_t dynamic_lds_bytes = 0;
    std::uint32_t argument_bytes = 0;
};

struct launch : launch_sizes {
    /// The maps' places are zero. A map that is never used, as of an empty tensor, stays zero, and is not in
    /// `tensor_maps`.
    alignas(64) std::array<std::byte, most_argument_bytes> arguments;
    bounded_vector<tensor_map, most_argument_bytes / tensor_map_bytes> tensor_maps;

    /// Just what is in use, which is a small part.
    void copy_from(launch const& other) {
        launch_sizes::operator=(other);
        std::copy_n(other.arguments.begin(), argument_bytes, arguments.begin());
        tensor_maps.count = other.tensor_maps.size();
        std::copy_n(other.tensor_maps.begin(), tensor_maps.size(), tensor_maps.begin());
    }
};

} // namespace kernelmill::detail

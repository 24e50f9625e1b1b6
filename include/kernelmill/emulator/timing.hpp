// A model of how long one compute unit takes over a kernel. Every figure is modelled, none measured: docs/timing.md.
#pragma once

#include <kernelmill/emulator/code_object.hpp>
#include <kernelmill/emulator/timing/figures.hpp>

namespace kernelmill::emulator {

struct timing_options {
    /// Which workgroup of the grid runs, counting along x first.
    std::uint64_t workgroup = 0;
    launch_options launch = {};
};

/// Runs one workgroup of the launch on the emulator, with all its checks and effects on memory, and models its time.
/// Throws as `launch` does, and a finding that ends the workgroup even if findings are collected. Throws `error` for
/// gfx1250, or if the workgroup runs more than 2^24 instructions.
KERNELMILL_INLINE modelled_timing model_timing(code_object const& object, std::string_view kernel,
                                               launch_shape const& shape, std::span<std::byte const> arguments,
                                               timing_options const& options = {});

namespace detail {

/// Runs the whole launch. Returns its `launch_cycles`, by the first workgroup.
KERNELMILL_INLINE std::int64_t launch_modelled(code_object const& object, std::string_view kernel,
                                               launch_shape const& shape, std::span<std::byte const> arguments,
                                               launch_options options);

} // namespace detail

/// A summary of a few lines.
KERNELMILL_INLINE std::string to_string(modelled_timing const& timing);

} // namespace kernelmill::emulator

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/emulator/timing/model.ipp>
#endif

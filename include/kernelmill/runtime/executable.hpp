// A kernel on a device: it checks each call, generates the code for it on first use, and launches that.
#pragma once

#include <kernelmill/generate/generator.hpp>
#include <kernelmill/generate/step_plan.hpp>
#include <kernelmill/runtime/arguments.hpp>
#include <kernelmill/runtime/device.hpp>

#include <vector>

namespace kernelmill {

/// Times are the host's. Generating includes looking in memory, and assembling includes the disk and loading the code.
struct generation_statistics {
    int kernels = 0;
    double last_generate_ms = 0;
    double last_assemble_ms = 0;
    double total_generate_ms = 0;
    double total_assemble_ms = 0;
    /// How many of the kernels came from the device's cache in memory, or had their code object on disk.
    int cached = 0;
};

namespace detail {

class code_cache;

/// In braces, or any contiguous range of arguments.
struct argument_span {
    std::span<argument const> all;

    argument_span(std::initializer_list<argument> const& arguments) : all(arguments.begin(), arguments.size()) {}
    template <std::convertible_to<std::span<argument const>> Range>
    argument_span(Range const& arguments) : all(arguments) {}
};

/// The code and the launches that would serve a call. The views' addresses matter only for their alignment and overlap.
struct launch_plan {
    program code;
    /// One for each step. That of a step with nothing to do has no workgroups.
    std::vector<launch> launches;
    /// What each step's code was generated from.
    struct origin {
        definition source;
        code_key key;
        std::string_view cause;
        extents_by_dimension extents{};
        /// For each of its tensors: its view, and whether that is one of the call's.
        lean_vector<tensor_argument> views;
        lean_vector<tensor_origin> tensors;
    };
    lean_vector<origin> origins;
    program_generator generator = nullptr;
    /// So many at the start of the workspace must be 0 before the first launch.
    std::size_t cleared_bytes = 0;
};

KERNELMILL_INLINE launch_plan plan_launch(definition source, program_generator generator, target gpu,
                                          schedule const& wanted, argument_span arguments, std::uint64_t workspace = 0,
                                          driver const* user = nullptr);

} // namespace detail

/// What `compile` makes of a `dynamic` kernel. A handle: copies share their code. Every member may be called from any
/// thread.
class executable {
public:
    /// Not for users, who call `compile`.
    KERNELMILL_INLINE executable(detail::definition source, detail::program_generator generator, device const& where,
                                 schedule const& wanted);
    executable(executable const&) = default;
    executable& operator=(executable const&) = default;

    /// Every error comes before the launch. Once its code is generated and its stream has enough workspace, a call
    /// neither allocates nor waits.
    KERNELMILL_INLINE void operator()(on where, detail::argument_span arguments) const;
    void operator()(detail::argument_span arguments) const { (*this)(on(stream{}), arguments); }

    /// Generates and loads the code that serves this call, reserves its workspace, and launches nothing. With no
    /// stream, it reserves for each that has been used, or else for the first that will be. Given a workspace, even an
    /// empty one at an address, it reserves nothing.
    KERNELMILL_INLINE program prepare(detail::argument_span arguments) const;
    KERNELMILL_INLINE program prepare(on where, detail::argument_span arguments) const;

    KERNELMILL_INLINE generation_statistics statistics() const;

private:
    std::shared_ptr<detail::code_cache> cache_;
};

} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/runtime/executable.ipp>
#endif

// Generated code, with what it takes to launch it.
#pragma once

#include <kernelmill/emit/kernel_frame.hpp>
#include <kernelmill/generate/call.hpp>
#include <kernelmill/generate/launch.hpp>
#include <kernelmill/graph/messages.hpp>
#include <kernelmill/schedule/work_shares.hpp>

#include <memory>
#include <string>
#include <vector>

namespace kernelmill {
namespace detail {

/// What a launch needs to share the tiles of a contraction.
struct work_grid {
    work_rule rule;
    /// By dimension of the output, what one cluster covers at a time; else 0.
    std::array<int, most_dimensions> spans{};
    /// The dimension whose tiles are the steps, or -1 for one step in each part.
    int summed = -1;
    int depth = 1;
    /// Of one workgroup's sums, if they may go to the workspace; else 0.
    std::int64_t slot_bytes = 0;
    /// Unless it is -1, a cluster has a workgroup for each so many places along this dimension.
    int shared_row = -1;
    int row_part = 1;
};

/// Counters are 0 before a launch, and again after it.
struct workspace_need {
    std::size_t counter_bytes = 0;
    std::size_t other_bytes = 0;
};

struct program_data {
    target gpu{};
    schedule chosen;
    kernel_frame frame;
    kernel_text code;
    /// Where each of `frame.arguments` comes from.
    lean_vector<argument_source> sources;
    /// Computes the arguments and the grid.
    launch_formulas formulas;
    expr workgroups;
    work_grid grid;
    lean_vector<message_site> message_sites;
};

KERNELMILL_INLINE workspace_need workspace_for(program_data const& code, extents_by_dimension const& extents,
                                               int compute_units);

/// Allocates nothing unless it throws, which it does for a grid past the target's limit.
KERNELMILL_INLINE void fill_launch(program_data const& code, call const& values, extents_by_dimension const& extents,
                                   launch_site const& site, launch& filled);

} // namespace detail

/// The registers are those of one work-item or, if scalar, one wave. They are 0 for PTX, where the driver allocates
/// them.
struct resources {
    int vector_registers = 0;
    int accumulator_registers = 0;
    int scalar_registers = 0;
    int lds_bytes = 0;
    int work_items = 0;
    /// 2 where a workgroup takes both of an RDNA workgroup processor (WGP).
    int compute_units = 1;
};

/// The kernels of one or more steps. Of several, the members that describe one kernel describe the main step. Cheap to
/// copy; never changes.
class program {
public:
    explicit program(std::shared_ptr<detail::program_data const> data) : data_(std::move(data)) {}
    /// Not for users.
    program(std::vector<program> steps, std::size_t main, std::size_t workspace_bytes)
        : data_(steps.at(main).data_), steps_(std::make_shared<std::vector<program> const>(std::move(steps))),
          workspace_bytes_(workspace_bytes) {}

    /// In the order in which they run, each with one kernel.
    std::vector<program> steps() const { return steps_ ? *steps_ : std::vector{*this}; }
    /// Of the call that it was prepared for; 0 from `generate`, which knows no sizes.
    std::size_t workspace_bytes() const { return workspace_bytes_; }

    /// AMD assembly or PTX.
    std::string const& text() const& { return data_->code.text; }
    std::string text() const&& { return data_->code.text; }
    std::string const& symbol() const& { return data_->frame.symbol; }
    std::string symbol() const&& { return data_->frame.symbol; }
    kernelmill::target target() const { return data_->gpu; }
    /// With nothing left out.
    kernelmill::schedule const& schedule() const& { return data_->chosen; }
    kernelmill::schedule schedule() const&& { return data_->chosen; }
    kernelmill::resources resources() const {
        return {data_->code.vector_registers, data_->code.accumulator_registers, data_->code.scalar_registers,
                data_->frame.lds_bytes,       data_->frame.work_items,           data_->code.compute_units};
    }

    friend detail::program_data const& data_of(program const& code) { return *code.data_; }

private:
    std::shared_ptr<detail::program_data const> data_;
    std::shared_ptr<std::vector<program> const> steps_;
    std::size_t workspace_bytes_ = 0;
};

} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/generate/program.ipp>
#endif

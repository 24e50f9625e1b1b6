#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/generate/operand_copies.hpp>
#include <kernelmill/generate/share_reductions.hpp>
#include <kernelmill/generate/step_call.hpp>
#include <kernelmill/generate/steps.hpp>
#include <kernelmill/runtime/caches/device_cache.hpp>
#include <kernelmill/runtime/caches/growing_table.hpp>
#include <kernelmill/runtime/caches/recent_calls.hpp>
#include <kernelmill/runtime/caches/shared_code.hpp>
#include <kernelmill/runtime/caches/tuned_definitions.hpp>
#include <kernelmill/runtime/executable.hpp>
#include <kernelmill/runtime/memory/workspace_pool.hpp>
#include <kernelmill/runtime/message_log.hpp>
#include <kernelmill/support/fork.hpp>
#include <kernelmill/support/ieee.hpp>
#include <kernelmill/support/wall_clock.hpp>

namespace kernelmill {
namespace detail {

/// A call that has passed every check, with the steps that serve it.
struct checked_call {
    template <class PlanFor>
    checked_call(signature const& kernel, bound_call const& given, target_info const& gpu, tensor_set copied,
                 PlanFor plan_for)
        : bound(given), extents(bound.extents()), sharing(choose_sharing(kernel.source, gpu, extents)),
          plan(plan_for(added_steps{sharing.shared, copied})) {
        bound.check_outputs_apart(plan.must_differ);
        if (sharing.shared != 0) {
            extents.at(kernel.source.dimensions.size()) = sharing.parts;
        }
    }

    step_call of(step const& part, workspace_layout const& layout, std::uint64_t workspace) const {
        return {part, bound.values(), extents, layout, workspace};
    }

    bound_call const& bound;
    extents_by_dimension extents;
    reduction_sharing sharing;
    step_plan const& plan;
};

/// Of a workspace, only the alignment decides the code.
inline constexpr std::uint64_t imagined_workspace = 1ULL << 32U;

/// The intermediates come first among the other bytes. Steps run in turn, so their counters and sums share the rest.
inline void widen(workspace_need& need, workspace_layout const& layout, program const& code, step_call const& own,
                  int compute_units) {
    workspace_need const of_step =
        own.has_work() ? workspace_for(data_of(code), own.extents(), compute_units) : workspace_need{};
    need = {std::max(need.counter_bytes, of_step.counter_bytes),
            std::max(need.other_bytes, layout.bytes() + of_step.other_bytes)};
}

/// It holds the driver, not the device, so that a device may keep executables.
class code_cache {
public:
    code_cache(definition source, program_generator generator, device const& where, schedule const& wanted)
        : kernel_(std::move(source)), generator_(generator), driver_(driver_of(where).shared_from_this()),
          shared_(cache_of(where).shared_entry<shared_code>()),
          tuned_(cache_of(where).shared_entry<tuned_schedule_slot>()),
          log_(cache_of(where).shared_entry<message_log>()), wanted_(wanted), workspaces_(*driver_) {
        default_float_environment const ieee;
        // Throws now for a schedule that no call could use.
        plan_for({}, nullptr);
        if (kernel_.source.program) {
            for_each_statement(kernel_.source.program->body, [&](statement const& next) {
                prints_ = prints_ || next.what == statement_kind::print;
                log_address_ = writes_messages(next.what) ? log_->open(*driver_) : log_address_;
            });
        }
    }

    void run(argument_span arguments, on const& where) {
        if (prints_ && driver_->identify(where.queue).capture) {
            fail("kernel \"{}\" prints, so its calls wait for the device, and cannot be captured in a graph",
                 kernel_.source.name);
        }
        try {
            prints_ ? log_->print_after([&] { start(arguments, where); }) : start(arguments, where);
        } catch (error const& failure) {
            log_->throw_with_failed_check(failure);
        }
    }

    void start(argument_span arguments, on const& where) {
        bound_call const bound(kernel_, arguments.all, driver_.get());
        check_workspace_apart(where.workspace, kernel_.source, bound.values());
        if (call_shape const shape(kernel_.source, bound,
                                   2 * tuned_->changes + (driver_->launches_dependently ? 1 : 0));
            !recent_.start(shape, bound, *driver_, workspaces_, where)) {
            default_float_environment const ieee;
            if (checked_call const call = check(bound, tuned_for(arguments), where.workspace);
                has_work(call.plan, call.extents)) {
                call.plan.steps.size() == 1 ? run_only_step(call, shape, where) : run_steps(call, where);
            }
        }
    }

    void run_only_step(checked_call const& call, call_shape const& shape, on const& where) {
        step const& part = call.plan.steps[0];
        workspace_layout const layout(call.plan, call.extents);
        step_call const own = call.of(part, layout, 0);
        served_code const& served = serve(part, own.code(gpu_));
        call_place place{{gpu_.compute_units}};
        std::optional<workspace_pool::lease> space;
        if (workspace_need const need = workspace_for(data_of(served.code), own.extents(), gpu_.compute_units);
            need.other_bytes != 0) {
            place = where.workspace.data() != nullptr
                        ? place_in_given(where.workspace, need, layout)
                        : place_in_pool(space.emplace(workspaces_, where.queue), need, layout);
        }
        place.site.log = log_address_;
        launch filled;
        fill_launch(data_of(served.code), own.values(), own.extents(), place.site, filled);
        recent_.remember(shape, call.plan, served, place, filled);
        place.clear(*driver_, where.queue);
        served.loaded->start(filled, where.queue);
    }

    void run_steps(checked_call const& call, on const& where) {
        lean_vector<step> const& parts = call.plan.steps;
        workspace_layout const layout(call.plan, call.extents);
        workspace_pool::lease space(workspaces_, where.queue);
        space.reserve({}, parts.size());
        workspace_need need{0, layout.bytes()};
        for (std::size_t at = 0; at < parts.size(); ++at) {
            step_call const own = call.of(parts[at], layout, imagined_workspace);
            space->steps[at].served = own.has_work() ? &serve(parts[at], own.code(gpu_)) : nullptr;
            if (own.has_work()) {
                widen(need, layout, space->steps[at].served->code, own, gpu_.compute_units);
            }
        }
        call_place const place = where.workspace.data() != nullptr ? place_in_given(where.workspace, need, layout)
                                                                   : place_in_pool(space, need, layout);
        std::uint64_t const intermediates = place.site.workspace + place.site.first_free_byte - layout.bytes();
        for (std::size_t at = 0; at < parts.size(); ++at) {
            if (auto& [served, filled] = space->steps[at]; served != nullptr) {
                step_call const own = call.of(parts[at], layout, intermediates);
                fill_launch(data_of(served->code), own.values(), own.extents(), place.site, filled);
            }
        }
        place.clear(*driver_, where.queue);
        for (auto& [served, filled] : std::span(space->steps).first(parts.size())) {
            if (served != nullptr) {
                served->loaded->start(filled, where.queue);
            }
        }
    }

    /// `where` is null for whichever stream the call will be on.
    program prepare(argument_span arguments, on const* where) {
        default_float_environment const ieee;
        bound_call const bound(kernel_, arguments.all, driver_.get());
        if (where != nullptr) {
            check_workspace_apart(where->workspace, kernel_.source, bound.values());
        }
        // A workspace of no bytes asks how many the call would like.
        bool const is_limited = where != nullptr && !where->workspace.empty();
        checked_call const call =
            check(bound, tuned_for(arguments), is_limited ? where->workspace : std::span<std::byte>{});
        workspace_layout const layout(call.plan, call.extents);
        std::vector<program> codes;
        codes.reserve(call.plan.steps.size());
        workspace_need need{0, layout.bytes()};
        for (step const& part : call.plan.steps) {
            step_call const own = call.of(part, layout, imagined_workspace);
            codes.push_back(serve(part, own.code(gpu_)).code);
            widen(need, layout, codes.back(), own, gpu_.compute_units);
        }
        need = has_work(call.plan, call.extents) ? need : workspace_need{};
        bool const uses_workspace = codes.size() > 1 || need.other_bytes != 0;
        if (uses_workspace && where == nullptr) {
            workspaces_.reserve_all(need, codes.size());
        } else if (uses_workspace) {
            workspace_pool::lease(workspaces_, where->queue)
                .reserve(where->workspace.data() != nullptr ? workspace_need{} : need, codes.size());
        }
        return {std::move(codes), call.plan.main, need.counter_bytes + need.other_bytes};
    }

    open_recordings& recordings() const { return driver_->recordings; }

    generation_statistics statistics() {
        std::scoped_lock const lock(counting_);
        return statistics_;
    }

private:
    call_place place_in_given(std::span<std::byte> given, workspace_need need, workspace_layout const& layout) const {
        check_given_workspace(given, need);
        return {
            {gpu_.compute_units, reinterpret_cast<std::uint64_t>(given.data()), need.counter_bytes + layout.bytes()},
            true,
            given,
            need.counter_bytes};
    }

    call_place place_in_pool(workspace_pool::lease& space, workspace_need need, workspace_layout const& layout) const {
        space.reserve(need, 0);
        space.begin_work();
        return {{gpu_.compute_units, space->address(), space->counter_bytes() + layout.bytes()},
                true,
                {},
                space->counters_need_clearing() ? need.counter_bytes : 0};
    }

    tuned_entry const* tuned_for(argument_span arguments) const {
        if (!tuned_->may_serve(wanted_)) {
            return nullptr;
        }
        problem_parts const parts = parts_of(kernel_.source, arguments.all);
        return tuned_->all->find({kernel_.source.name, {parts.begin(), parts.size()}});
    }

    step_plan const& plan_for(added_steps added, tuned_entry const* tuned) {
        return plans_.find_or_add({added, tuned}, [&] {
            schedule const wanted = tuned != nullptr ? keeping_result(kernel_.source, tuned->best) : wanted_;
            return naming_origin(tuned, [&] { return plan_steps(kernel_.source, gpu_.which, wanted, added); });
        });
    }

    /// A call whose `given` workspace is too small for copies of its operands does without them.
    checked_call check(bound_call const& bound, tuned_entry const* tuned, std::span<std::byte> given) {
        auto const with = [&](tensor_set copied) {
            return checked_call(kernel_, bound, gpu_, copied,
                                [&](added_steps added) -> step_plan const& { return plan_for(added, tuned); });
        };
        tensor_set const copied = choose_copies(kernel_.source, gpu_, wanted_, bound.values(), bound.extents());
        checked_call const call = with(copied);
        return copied == 0 || given.data() == nullptr || fits_in(call, given.size()) ? call : with(0);
    }

    bool fits_in(checked_call const& call, std::size_t bytes) {
        workspace_layout const layout(call.plan, call.extents);
        workspace_need need{0, layout.bytes()};
        for (step const& part : call.plan.steps) {
            if (step_call const own = call.of(part, layout, imagined_workspace);
                need.other_bytes <= bytes && own.has_work()) {
                widen(need, layout, serve(part, own.code(gpu_)).code, own, gpu_.compute_units);
            }
        }
        return need.counter_bytes + need.other_bytes <= bytes;
    }

    served_code const& serve(step const& part, code_key key) {
        key.tiling.options.dependent_launch |= gpu_.dependent_launches && driver_->launches_dependently;
        return codes_.find_or_add({&part, key}, [&] { return generate(part.source, key); });
    }

    served_code generate(definition const& source, code_key const& key) {
        wall_clock const clock;
        auto const [found, was_cached, assemble_ms] = shared_->find_or_generate(source, key, generator_, *driver_);
        double const generate_ms = clock.milliseconds() - assemble_ms;
        served_code made(found->code, driver_->load(found->code, found->image));
        log_->add_sites(data_of(found->code).message_sites);

        std::scoped_lock const lock(counting_);
        ++statistics_.kernels;
        statistics_.cached += was_cached ? 1 : 0;
        statistics_.last_generate_ms = generate_ms;
        statistics_.last_assemble_ms = assemble_ms + made.loaded->load_milliseconds;
        statistics_.total_generate_ms += statistics_.last_generate_ms;
        statistics_.total_assemble_ms += statistics_.last_assemble_ms;
        return made;
    }

    recent_calls recent_;
    signature kernel_;
    program_generator generator_;
    std::shared_ptr<driver> driver_;
    target_info gpu_ = driver_->identity().described();
    std::shared_ptr<shared_code> shared_;
    std::shared_ptr<tuned_schedule_slot> tuned_;
    std::shared_ptr<message_log> log_;
    /// 0 unless the kernel has checks or prints.
    std::uint64_t log_address_ = 0;
    bool prints_ = false;
    schedule wanted_;
    /// Outlives the code, whose unloading waits for the launches that still run.
    workspace_pool workspaces_;
    growing_table<std::pair<added_steps, tuned_entry const*>, step_plan> plans_;
    growing_table<std::pair<step const*, code_key>, served_code> codes_;
    brief_mutex counting_;
    generation_statistics statistics_;
};

KERNELMILL_INLINE launch_plan plan_launch(definition source, program_generator generator, target gpu,
                                          schedule const& wanted, argument_span arguments, std::uint64_t workspace,
                                          driver const* user) {
    default_float_environment const ieee;
    signature const kernel(std::move(source));
    step_plan plan = plan_steps(kernel.source, gpu, wanted);
    bound_call const bound(kernel, arguments.all, user);
    target_info const described = user != nullptr ? user->identity().described() : describe(gpu);
    tensor_set const copied = choose_copies(kernel.source, described, wanted, bound.values(), bound.extents());
    checked_call const call(kernel, bound, described, copied, [&](added_steps added) -> step_plan const& {
        return added == added_steps{} ? plan : plan = plan_steps(kernel.source, gpu, wanted, added);
    });
    workspace_layout const layout(plan, call.extents);
    std::vector<program> codes;
    std::vector<launch> launches(plan.steps.size());
    lean_vector<launch_plan::origin> origins;
    workspace_need need{0, layout.bytes()};
    for (step const& part : plan.steps) {
        step_call const own = call.of(part, layout, workspace);
        origins.push_back({part.source,
                           own.code(described),
                           part.cause,
                           own.extents(),
                           {own.values().tensors.begin(), own.values().tensors.end()},
                           part.tensors});
        codes.push_back(generator(part.source, gpu, origins.back().key, {}));
        widen(need, layout, codes.back(), own, described.compute_units);
    }
    for (std::size_t at = 0; at < codes.size() && has_work(plan, call.extents); ++at) {
        if (step_call const own = call.of(plan.steps[at], layout, workspace + need.counter_bytes); own.has_work()) {
            fill_launch(data_of(codes[at]), own.values(), own.extents(),
                        {described.compute_units, workspace, need.counter_bytes + layout.bytes()}, launches[at]);
        }
    }
    return {{std::move(codes), plan.main, need.counter_bytes + need.other_bytes},
            std::move(launches),
            std::move(origins),
            generator,
            need.counter_bytes};
}

} // namespace detail

KERNELMILL_INLINE executable::executable(detail::definition source, detail::program_generator generator,
                                         device const& where, schedule const& wanted)
    : cache_(std::make_shared<detail::code_cache>(std::move(source), generator, where, wanted)) {}

KERNELMILL_INLINE void executable::operator()(on where, detail::argument_span arguments) const {
    if (detail::open_recordings& open = cache_->recordings(); !open.empty() && !open.keep(where.queue, cache_) &&
                                                              where.queue.hip() == nullptr &&
                                                              where.queue.cuda() == nullptr) {
        open.refuse_while_recording("a call on the default stream; give it the stream that your function gets");
    }
    cache_->run(arguments, where);
}

KERNELMILL_INLINE program executable::prepare(detail::argument_span arguments) const {
    return cache_->prepare(arguments, nullptr);
}

KERNELMILL_INLINE program executable::prepare(on where, detail::argument_span arguments) const {
    return cache_->prepare(arguments, &where);
}

KERNELMILL_INLINE generation_statistics executable::statistics() const { return cache_->statistics(); }

} // namespace kernelmill

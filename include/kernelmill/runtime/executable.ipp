#include <kernelmill/generate/share_reductions.hpp>
#include <kernelmill/generate/step_call.hpp>
#include <kernelmill/generate/steps.hpp>
#include <kernelmill/runtime/executable.hpp>
#include <kernelmill/runtime/workspace.hpp>
#include <kernelmill/support/wall_clock.hpp>

#include <atomic>

namespace kernelmill {
namespace detail {

/// Entries are only ever added, so finding one takes no lock, even while another thread adds.
template <class Key, class Value>
class growing_table {
public:
    /// `make` runs under `adding`.
    template <class Make>
    Value& find_or_add(Key const& key, std::mutex& adding, Make make) {
        if (entry* found = find(key)) {
            return found->value;
        }
        std::scoped_lock const lock(adding);
        entry* found = find(key);
        if (found == nullptr) {
            found = entries_.emplace_back(new entry{key, make(), newest_.load()}).get();
            newest_.store(found, std::memory_order_release);
        }
        return found->value;
    }

private:
    struct entry {
        Key key;
        Value value;
        entry* older = nullptr;
    };

    entry* find(Key const& key) const {
        entry* next = newest_.load(std::memory_order_acquire);
        while (next != nullptr && next->key != key) {
            next = next->older;
        }
        return next;
    }

    std::atomic<entry*> newest_ = nullptr;
    std::vector<std::unique_ptr<entry>> entries_;
};

/// A call that has passed every check, with the steps that serve it.
struct checked_call {
    template <class PlanFor>
    checked_call(signature const& kernel, argument_span arguments, driver const* user, target gpu, PlanFor plan_for)
        : bound(kernel, arguments.all, user), extents(bound.extents()),
          sharing(choose_sharing(kernel.source, gpu, extents)), plan(plan_for(sharing.shared)) {
        bound.check_outputs_apart(plan.must_differ);
        if (sharing.shared != 0) {
            extents.at(kernel.source.dimensions.size()) = sharing.parts;
        }
    }

    step_call of(step const& part, workspace_layout const& layout, std::uint64_t workspace) const {
        return {part, bound.values(), extents, layout, workspace};
    }

    bound_call bound;
    extents_by_dimension extents;
    reduction_sharing sharing;
    step_plan const& plan;
};

/// Of a workspace, only the alignment decides the code.
inline constexpr std::uint64_t imagined_workspace = 1ULL << 32U;

/// It holds the driver, not the device, so that a device may keep executables.
class code_cache {
public:
    code_cache(definition source, program_generator generator, driver& user, schedule const& wanted)
        : kernel_(std::move(source)), generator_(generator), driver_(user.shared_from_this()), wanted_(wanted) {
        // Throws now for a schedule that no call could use.
        plan_for(0);
    }

    void run(argument_span arguments, stream queue) {
        checked_call const call = check(arguments);
        if (!has_work(call.plan, call.extents)) {
            return;
        }
        workspace_layout const layout(call.plan, call.extents);
        if (call.plan.steps.size() == 1) {
            workspace::queued_step only_step;
            fill(only_step, call.plan.steps[0], call.of(call.plan.steps[0], layout, 0));
            only_step.kernel->start(only_step.filled, queue);
            return;
        }
        workspace& space = workspaces_.of(queue);
        std::scoped_lock const lock(space.in_use);
        space.reserve(*driver_, layout.bytes(), call.plan.steps.size());
        std::size_t count = 0;
        for (step const& part : call.plan.steps) {
            if (step_call const own = call.of(part, layout, space.address()); own.has_work()) {
                fill(space.steps[count++], part, own);
            }
        }
        for (workspace::queued_step& next : std::span(space.steps).first(count)) {
            next.kernel->start(next.filled, queue);
        }
    }

    /// `queue` is null for whichever stream the call will be on.
    program prepare(argument_span arguments, stream const* queue) {
        checked_call const call = check(arguments);
        workspace_layout const layout(call.plan, call.extents);
        std::vector<program> codes;
        codes.reserve(call.plan.steps.size());
        for (step const& part : call.plan.steps) {
            codes.push_back(serve(part, call.of(part, layout, imagined_workspace).code(gpu())).code);
        }
        std::size_t const bytes = has_work(call.plan, call.extents) ? layout.bytes() : 0;
        if (codes.size() > 1 && queue == nullptr) {
            workspaces_.reserve_all(*driver_, bytes, codes.size());
        } else if (codes.size() > 1) {
            workspace& space = workspaces_.of(*queue);
            std::scoped_lock const lock(space.in_use);
            space.reserve(*driver_, bytes, codes.size());
        }
        return {std::move(codes), call.plan.main, bytes};
    }

    generation_statistics statistics() {
        std::scoped_lock const lock(generating_);
        return statistics_;
    }

private:
    struct served_code {
        program code;
        std::unique_ptr<loaded_kernel const> loaded;
    };

    target gpu() const { return driver_->identity().gpu; }

    step_plan const& plan_for(reduction_set shared) {
        return plans_.find_or_add(shared, generating_,
                                  [&] { return plan_steps(kernel_.source, gpu(), wanted_, shared); });
    }

    checked_call check(argument_span arguments) {
        return {kernel_, arguments, driver_.get(), gpu(),
                [this](reduction_set shared) -> step_plan const& { return plan_for(shared); }};
    }

    served_code const& serve(step const& part, code_key const& key) {
        return codes_.find_or_add({&part, key}, generating_, [&] { return generate(part.source, key); });
    }

    served_code generate(definition const& source, code_key const& key) {
        wall_clock const clock;
        program const code = generator_(source, gpu(), key, {});
        double const generate_ms = clock.milliseconds();
        served_code made{code, driver_->load(code)};

        ++statistics_.kernels;
        statistics_.last_generate_ms = generate_ms;
        statistics_.last_assemble_ms = made.loaded->load_milliseconds;
        statistics_.total_generate_ms += statistics_.last_generate_ms;
        statistics_.total_assemble_ms += statistics_.last_assemble_ms;
        return made;
    }

    void fill(workspace::queued_step& queued, step const& part, step_call const& own) {
        served_code const& served = serve(part, own.code(gpu()));
        queued.kernel = served.loaded.get();
        fill_launch(data_of(served.code), own.values(), own.extents(), queued.filled);
    }

    signature kernel_;
    program_generator generator_;
    std::shared_ptr<driver> driver_;
    schedule wanted_;
    /// Outlives the code, whose unloading waits for the launches that still run.
    workspace_pool workspaces_;
    /// Guards additions to the members below it.
    std::mutex generating_;
    growing_table<reduction_set, step_plan> plans_;
    growing_table<std::pair<step const*, code_key>, served_code> codes_;
    generation_statistics statistics_;
};

KERNELMILL_INLINE launch_plan plan_launch(definition source, program_generator generator, target gpu,
                                          schedule const& wanted, argument_span arguments, std::uint64_t workspace) {
    signature const kernel(std::move(source));
    step_plan plan = plan_steps(kernel.source, gpu, wanted);
    checked_call const call(kernel, arguments, nullptr, gpu, [&](reduction_set shared) -> step_plan const& {
        return shared == 0 ? plan : plan = plan_steps(kernel.source, gpu, wanted, shared);
    });
    workspace_layout const layout(plan, call.extents);
    std::vector<program> codes;
    std::vector<launch> launches(plan.steps.size());
    std::vector<launch_plan::origin> origins;
    for (step const& part : plan.steps) {
        step_call const own = call.of(part, layout, workspace);
        origins.push_back({part.source, own.code(gpu)});
        codes.push_back(generator(part.source, gpu, origins.back().key, {}));
        if (own.has_work() && has_work(plan, call.extents)) {
            fill_launch(data_of(codes.back()), own.values(), own.extents(), launches[codes.size() - 1]);
        }
    }
    return {{std::move(codes), plan.main, layout.bytes()}, std::move(launches), std::move(origins), generator};
}

} // namespace detail

KERNELMILL_INLINE executable::executable(detail::definition source, detail::program_generator generator,
                                         device const& where, schedule const& wanted)
    : cache_(std::make_shared<detail::code_cache>(std::move(source), generator, driver_of(where), wanted)) {}

KERNELMILL_INLINE void executable::operator()(on where, detail::argument_span arguments) const {
    cache_->run(arguments, where.queue);
}

KERNELMILL_INLINE program executable::prepare(detail::argument_span arguments) const {
    return cache_->prepare(arguments, nullptr);
}

KERNELMILL_INLINE program executable::prepare(on where, detail::argument_span arguments) const {
    return cache_->prepare(arguments, &where.queue);
}

KERNELMILL_INLINE generation_statistics executable::statistics() const { return cache_->statistics(); }

} // namespace kernelmill

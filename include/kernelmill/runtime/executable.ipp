#include <kernelmill/runtime/executable.hpp>
#include <kernelmill/support/wall_clock.hpp>

#include <atomic>
#include <mutex>

namespace kernelmill {
namespace detail {

/// A call with empty outputs launches nothing, so any code serves it.
inline code_key code_for_call(signature const& kernel, target gpu, schedule const& wanted, bound_call const& bound) {
    return is_empty(kernel.source, bound.extents())
               ? choose_code(kernel.outline, gpu, wanted)
               : choose_code(kernel.source, kernel.outline, gpu, wanted, bound.values(), bound.extents());
}

/// It holds the driver, not the device, so that a device may keep executables.
class code_cache {
public:
    struct entry {
        code_key key;
        program code;
        std::unique_ptr<loaded_kernel const> loaded;
        entry const* older = nullptr;
    };

    code_cache(definition source, program_generator generator, driver& user, schedule const& wanted)
        : kernel_(std::move(source)), generator_(generator), driver_(user.shared_from_this()), wanted_(wanted) {
        // Throws now for a schedule that no call could use.
        choose_code(kernel_.outline, gpu(), wanted_);
    }

    bound_call bind(argument_span arguments) const { return {kernel_, arguments.all, driver_.get()}; }
    bool has_work(bound_call const& bound) const { return !is_empty(kernel_.source, bound.extents()); }

    /// Entries are only ever added, so a warm call takes no lock, even while another thread generates.
    entry const& serve(bound_call const& bound) {
        code_key const key = code_for_call(kernel_, gpu(), wanted_, bound);
        if (entry const* found = find(key)) {
            return *found;
        }
        std::scoped_lock const lock(generating_);
        entry const* found = find(key);
        return found != nullptr ? *found : generate(key);
    }

    generation_statistics statistics() {
        std::scoped_lock const lock(generating_);
        return statistics_;
    }

private:
    target gpu() const { return driver_->identity().gpu; }

    entry const* find(code_key const& key) const {
        entry const* next = newest_.load(std::memory_order_acquire);
        while (next != nullptr && next->key != key) {
            next = next->older;
        }
        return next;
    }

    entry const& generate(code_key const& key) {
        wall_clock const clock;
        program const code = generator_(kernel_.source, gpu(), key, {});
        double const generate_ms = clock.milliseconds();
        entry const& added =
            *entries_.emplace_back(std::make_unique<entry>(entry{key, code, driver_->load(code), newest_.load()}));
        newest_.store(&added, std::memory_order_release);

        ++statistics_.kernels;
        statistics_.last_generate_ms = generate_ms;
        statistics_.last_assemble_ms = added.loaded->load_milliseconds;
        statistics_.total_generate_ms += statistics_.last_generate_ms;
        statistics_.total_assemble_ms += statistics_.last_assemble_ms;
        return added;
    }

    signature kernel_;
    program_generator generator_;
    std::shared_ptr<driver> driver_;
    schedule wanted_;
    std::atomic<entry const*> newest_ = nullptr;
    /// Guards the members below it.
    std::mutex generating_;
    std::vector<std::unique_ptr<entry>> entries_;
    generation_statistics statistics_;
};

KERNELMILL_INLINE launch_plan plan_launch(definition source, program_generator generator, target gpu,
                                          schedule const& wanted, argument_span arguments) {
    signature const kernel(std::move(source));
    bound_call const bound(kernel, arguments.all, nullptr);
    launch_plan plan{generator(kernel.source, gpu, code_for_call(kernel, gpu, wanted, bound), {}), {}};
    if (!is_empty(kernel.source, bound.extents())) {
        fill_launch(data_of(plan.code), bound.values(), bound.extents(), plan.filled);
    }
    return plan;
}

} // namespace detail

KERNELMILL_INLINE executable::executable(detail::definition source, detail::program_generator generator,
                                         device const& where, schedule const& wanted)
    : cache_(std::make_shared<detail::code_cache>(std::move(source), generator, driver_of(where), wanted)) {}

KERNELMILL_INLINE void executable::operator()(on where, detail::argument_span arguments) const {
    detail::bound_call const bound = cache_->bind(arguments);
    if (cache_->has_work(bound)) {
        detail::code_cache::entry const& served = cache_->serve(bound);
        detail::launch filled;
        fill_launch(data_of(served.code), bound.values(), bound.extents(), filled);
        served.loaded->start(filled, where.queue);
    }
}

KERNELMILL_INLINE program executable::prepare(detail::argument_span arguments) const {
    return cache_->serve(cache_->bind(arguments)).code;
}

KERNELMILL_INLINE generation_statistics executable::statistics() const { return cache_->statistics(); }

} // namespace kernelmill

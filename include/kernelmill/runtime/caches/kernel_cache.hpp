// A device's ready-made kernels of one family.
#pragma once

#include <kernelmill/runtime/executable.hpp>
#include <kernelmill/support/fork.hpp>

#include <list>
#include <mutex>

namespace kernelmill::detail {

/// `Kind` is all that a definition depends on. It may be used from any thread.
template <class Kind, class Kernel = executable>
class kernel_cache {
public:
    using compiler = Kernel (*)(Kind const&, device const&, schedule const&);

    Kernel const& find_or_compile(device const& where, Kind const& kind, schedule const& wanted, compiler compile) {
        std::scoped_lock const lock(mutex_);
        for (compiled const& next : kernels_) {
            if (next.kind == kind && next.wanted == wanted) {
                return next.kernel;
            }
        }
        compiled const made{kind, compile(kind, where, wanted), wanted};
        fork_guard const whole;
        return kernels_.emplace_back(made).kernel;
    }

private:
    struct compiled {
        Kind kind;
        Kernel kernel;
        schedule wanted;
    };

    abandonable_mutex mutex_;
    std::list<compiled> kernels_;
};

} // namespace kernelmill::detail

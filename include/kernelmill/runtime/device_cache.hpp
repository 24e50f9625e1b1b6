// What ready-made kernels keep on a device between calls.
#pragma once

#include <map>
#include <memory>
#include <mutex>

namespace kernelmill::detail {

/// An entry must not hold a copy of the device that owns the cache, or neither would ever be freed.
struct device_cache {
    /// The one entry of this type, made on first use.
    template <class Entry>
    Entry& entry() {
        static constexpr char identity = 0;
        std::scoped_lock const lock(mutex_);
        std::shared_ptr<void>& held = entries_[&identity];
        if (!held) {
            held = std::make_shared<Entry>();
        }
        return *static_cast<Entry*>(held.get());
    }

private:
    std::mutex mutex_;
    std::map<void const*, std::shared_ptr<void>> entries_;
};

} // namespace kernelmill::detail

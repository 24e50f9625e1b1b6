// What kernels keep on a device between calls.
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
        return *static_cast<Entry*>(held<Entry>().get());
    }

    /// The same, for what may outlive the device.
    template <class Entry>
    std::shared_ptr<Entry> shared_entry() {
        return std::static_pointer_cast<Entry>(held<Entry>());
    }

private:
    template <class Entry>
    std::shared_ptr<void> const& held() {
        static constexpr char identity = 0;
        std::scoped_lock const lock(mutex_);
        std::shared_ptr<void>& found = entries_[&identity];
        if (!found) {
            found = std::make_shared<Entry>();
        }
        return found;
    }
    std::mutex mutex_;
    std::map<void const*, std::shared_ptr<void>> entries_;
};

} // namespace kernelmill::detail

// What kernels keep on a device between calls.
#pragma once

#include <kernelmill/support/fork.hpp>
#include <kernelmill/support/lean_vector.hpp>

#include <memory>
#include <mutex>

namespace kernelmill::detail {

/// An entry must not hold a copy of the device that owns the cache, or neither would ever be freed.
struct device_cache {
    /// The one entry of this type, made on first use.
    template <class Entry>
    Entry& entry() {
        std::scoped_lock const lock(mutex_);
        return *static_cast<Entry*>(held<Entry>().get());
    }

    /// The same, for what may outlive the device.
    template <class Entry>
    std::shared_ptr<Entry> shared_entry() {
        std::scoped_lock const lock(mutex_);
        return std::static_pointer_cast<Entry>(held<Entry>());
    }

private:
    struct typed_entry {
        void const* type;
        std::shared_ptr<void> entry;
    };

    /// The caller holds the mutex.
    template <class Entry>
    std::shared_ptr<void> const& held() {
        static constexpr char identity = 0;
        for (typed_entry const& next : entries_) {
            if (next.type == &identity) {
                return next.entry;
            }
        }
        entries_.push_back({&identity, std::make_shared<Entry>()});
        return entries_.back().entry;
    }

    brief_mutex mutex_;
    lean_vector<typed_entry> entries_;
};

} // namespace kernelmill::detail

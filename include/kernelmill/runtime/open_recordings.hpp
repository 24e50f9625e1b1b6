// The recordings that are being made on a device, and what their calls need kept alive. Any thread may use it.
#pragma once

#include <kernelmill/runtime/stream.hpp>
#include <kernelmill/support/error.hpp>
#include <kernelmill/support/fork.hpp>
#include <kernelmill/support/lean_vector.hpp>

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>

namespace kernelmill::detail {

class open_recordings {
public:
    using kept_objects = lean_vector<std::shared_ptr<void const>>;

    /// While it lives, this thread records the calls on a stream, and `kept` gets what they need.
    class scope {
    public:
        scope(open_recordings& all, stream queue, kept_objects& kept) : all_(all), queue_(queue), kept_(kept) {
            std::scoped_lock const lock(all.mutex_);
            all.open_.push_back(this);
            all.empty_ = false;
        }
        scope(scope const&) = delete;
        scope& operator=(scope const&) = delete;
        ~scope() {
            std::scoped_lock const lock(all_.mutex_);
            erase(all_.open_, this);
            all_.empty_ = all_.open_.empty();
        }

    private:
        friend open_recordings;

        open_recordings& all_;
        stream queue_;
        kept_objects& kept_;
        std::thread::id thread_ = std::this_thread::get_id();
    };

    bool empty() const { return empty_.load(std::memory_order_relaxed); }

    /// Whether the stream is that of a recording, which then keeps a copy.
    bool keep(stream queue, std::shared_ptr<void const> const& needed) {
        std::scoped_lock const lock(mutex_);
        for (scope const* open : open_) {
            if (open->queue_.hip() == queue.hip() && open->queue_.cuda() == queue.cuda()) {
                open->kept_.push_back(needed);
                return true;
            }
        }
        return false;
    }

    /// Throws if this thread is recording, as `what` would take effect now, and not in the replays.
    void refuse_while_recording(std::string_view what) {
        if (empty()) {
            return;
        }
        std::scoped_lock const lock(mutex_);
        for (scope const* open : open_) {
            if (open->thread_ == std::this_thread::get_id()) {
                fail("km::record cannot record {}", what);
            }
        }
    }

private:
    brief_mutex mutex_;
    lean_vector<scope*> open_;
    std::atomic<bool> empty_ = true;
};

} // namespace kernelmill::detail

// An emulator's streams: the default one, whose work runs at once, and one for each capture.
#pragma once

#include <kernelmill/runtime/driver.hpp>

#include <map>
#include <vector>

namespace kernelmill::detail {

/// Any thread may use it.
class emulated_streams {
public:
    using work_list = std::vector<std::function<void()>>;

    /// No other capture in the process has this number. It is also the handle, and above those that HIP reserves.
    stream open_capture() {
        static std::atomic<std::uint64_t> captures = 0;
        std::uint64_t const number = 256 * ++captures;
        std::scoped_lock const lock(mutex_);
        captures_[number];
        return reinterpret_cast<ihipStream_t*>(number); // NOLINT(performance-no-int-to-ptr)
    }

    work_list close_capture(stream queue) {
        std::scoped_lock const lock(mutex_);
        auto closed = captures_.extract(number_of(queue));
        return closed ? std::move(closed.mapped()) : work_list{};
    }

    /// Nothing for the default stream. Throws for any other that is not being captured.
    std::optional<std::uint64_t> capture_of(stream queue) {
        if (queue.hip() == nullptr && queue.cuda() == nullptr) {
            return std::nullopt;
        }
        std::scoped_lock const lock(mutex_);
        if (!captures_.contains(number_of(queue))) {
            fail("the emulator was given a {} stream; it has only its default stream", queue.hip() ? "HIP" : "CUDA");
        }
        return number_of(queue);
    }

    void submit(stream queue, std::function<void()> work) {
        if (std::optional<std::uint64_t> const capture = capture_of(queue)) {
            std::scoped_lock const lock(mutex_);
            captures_.at(*capture).push_back(std::move(work));
        } else {
            work();
        }
    }

private:
    static std::uint64_t number_of(stream queue) { return reinterpret_cast<std::uint64_t>(queue.hip()); }

    brief_mutex mutex_;
    std::map<std::uint64_t, work_list> captures_;
};

class emulated_capture final : public captured_graph {
public:
    explicit emulated_capture(std::shared_ptr<emulated_streams> streams)
        : streams_(std::move(streams)), queue_(streams_->open_capture()) {}
    ~emulated_capture() override { streams_->close_capture(queue_); }

    stream queue() const override { return queue_; }
    void finish() override { work_ = streams_->close_capture(queue_); }

    void replay(stream queue) const override {
        for (std::function<void()> const& next : work_) {
            streams_->submit(queue, next);
        }
    }

private:
    std::shared_ptr<emulated_streams> streams_;
    stream queue_;
    emulated_streams::work_list work_;
};

} // namespace kernelmill::detail

#include <kernelmill/runtime/caches/device_cache.hpp>
#include <kernelmill/runtime/message_log.hpp>
#include <kernelmill/runtime/recording.hpp>

namespace kernelmill {

struct recording::contents {
    explicit contents(device const& owner) : where(owner) {}

    device where;
    detail::open_recordings::kept_objects kept;
    /// It goes first, so its replays have ended before anything that they use is freed.
    std::unique_ptr<detail::captured_graph> graph;
    std::mutex replaying;
};

KERNELMILL_INLINE recording::recording(device const& where, detail::function_ref<void(stream)> calls)
    : contents_(std::make_shared<contents>(where)) {
    detail::driver& owner = driver_of(where);
    owner.recordings.refuse_while_recording("another recording");
    contents_->graph = owner.start_capture();
    detail::open_recordings::scope const open(owner.recordings, contents_->graph->queue(), contents_->kept);
    calls(contents_->graph->queue());
    contents_->graph->finish();
}

KERNELMILL_INLINE void recording::replay(stream queue) const {
    driver_of(contents_->where).recordings.refuse_while_recording("a replay; make its calls again");
    try {
        std::scoped_lock const lock(contents_->replaying);
        contents_->graph->replay(queue);
    } catch (error const& failure) {
        cache_of(contents_->where).entry<detail::message_log>().throw_with_failed_check(failure);
    }
}

} // namespace kernelmill

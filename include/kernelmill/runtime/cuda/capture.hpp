// A CUDA graph, captured from a stream.
#pragma once

#include <kernelmill/runtime/cuda/context.hpp>
#include <kernelmill/runtime/driver.hpp>

namespace kernelmill::detail::cuda {

class stream_capture final : public captured_graph {
public:
    explicit stream_capture(int device) : context_(device) {
        scope const current(context_);
        check(library().create_stream(&queue_, stream_non_blocking), "cuStreamCreate");
        // In this mode, other threads may go on allocating.
        if (result const status = library().begin_capture(queue_, capture_mode_thread_local); status != success) {
            library().destroy_stream(queue_);
            check(status, "cuStreamBeginCapture");
        }
    }

    ~stream_capture() override {
        scope const current(context_, std::nothrow);
        if (is_capturing_) {
            library().end_capture(queue_, &graph_);
        }
        if (instance_ != nullptr) {
            library().synchronize();
            library().destroy_instance(instance_);
        }
        if (graph_ != nullptr) {
            library().destroy_graph(graph_);
        }
        library().destroy_stream(queue_);
    }

    stream queue() const override { return queue_; }

    void finish() override {
        scope const current(context_);
        is_capturing_ = false;
        check(library().end_capture(queue_, &graph_), "cuStreamEndCapture");
        check(library().instantiate_graph(&instance_, graph_, 0), "cuGraphInstantiate");
    }

    void replay(stream queue) const override {
        scope const current(context_);
        check(library().launch_graph(instance_, handle_of(queue)), "cuGraphLaunch");
    }

private:
    primary_context context_;
    stream_handle queue_ = nullptr;
    bool is_capturing_ = true;
    graph graph_ = nullptr;
    graph_instance instance_ = nullptr;
};

} // namespace kernelmill::detail::cuda

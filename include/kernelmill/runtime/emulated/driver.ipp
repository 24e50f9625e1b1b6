#include <kernelmill/runtime/assembling_driver.hpp>
#include <kernelmill/runtime/emulated/driver.hpp>
#include <kernelmill/runtime/emulated/streams.hpp>
#include <kernelmill/support/wall_clock.hpp>

#include <atomic>

namespace kernelmill::detail {

struct modelled_clock {
    /// Null while no stopwatch runs.
    std::atomic<launch_model const*> model = nullptr;
    std::atomic<double> milliseconds = 0;
};

class emulated_kernel final : public loaded_kernel {
public:
    emulated_kernel(emulator::code_object object, std::string symbol, emulator::launch_options const& options,
                    std::shared_ptr<modelled_clock> clock, std::shared_ptr<emulated_streams> streams)
        : object_(std::move(object)), symbol_(std::move(symbol)), options_(options), clock_(std::move(clock)),
          streams_(std::move(streams)) {}

    void start(launch& filled, stream queue) const override {
        emulator::launch_shape const shape{
            {filled.workgroups, 1, 1}, {filled.work_items, 1, 1}, filled.dynamic_lds_bytes};
        std::vector const arguments(filled.arguments.begin(), filled.arguments.begin() + filled.argument_bytes);
        streams_->submit(queue, [this, shape, arguments] {
            if (launch_model const* const model = clock_->model) {
                clock_->milliseconds += model->launch(object_, symbol_, shape, arguments, options_);
            } else {
                object_.launch(symbol_, shape, arguments, options_);
            }
        });
    }

private:
    emulator::code_object object_;
    std::string symbol_;
    emulator::launch_options options_;
    std::shared_ptr<modelled_clock> clock_;
    std::shared_ptr<emulated_streams> streams_;
};

class emulated_stopwatch final : public stopwatch {
public:
    double stop() override { return clock_.milliseconds(); }

private:
    wall_clock clock_;
};

class modelled_stopwatch final : public stopwatch {
public:
    modelled_stopwatch(modelled_clock& clock, launch_model const& model) : clock_(clock) {
        clock.milliseconds = 0;
        clock.model = &model;
    }
    ~modelled_stopwatch() override { clock_.model = nullptr; }

    double stop() override { return clock_.milliseconds; }

private:
    modelled_clock& clock_;
};

class emulated_driver final : public assembling_driver {
public:
    emulated_driver(target gpu, emulator::launch_options const& options)
        : assembling_driver(
              {formatted("emulator:{}", name_of(gpu)), formatted("emulated {}", name_of(gpu)), gpu, true}),
          options_(options) {}

    std::uint64_t allocate(std::size_t bytes) override { return memory_.allocate(bytes); }
    void release(std::uint64_t address) noexcept override { memory_.free(address); }
    void write(std::uint64_t address, std::span<std::byte const> source) override { memory_.write(address, source); }
    void read(std::uint64_t address, std::span<std::byte> destination) override { memory_.read(address, destination); }
    void synchronize() override {}

    void clear(std::uint64_t address, std::size_t bytes, stream queue) override {
        streams_->submit(queue, [this, address, bytes] { driver::clear(address, bytes, {}); });
    }

    std::unique_ptr<captured_graph> start_capture() override { return std::make_unique<emulated_capture>(streams_); }
    stream_identity identify(stream queue) override { return {0, streams_->capture_of(queue)}; }

    std::unique_ptr<stopwatch> start_stopwatch(stream queue) override {
        streams_->capture_of(queue);
        return std::make_unique<emulated_stopwatch>();
    }
    std::unique_ptr<stopwatch> start_modelled_stopwatch(launch_model const& model) override {
        return std::make_unique<modelled_stopwatch>(*clock_, model);
    }

private:
    std::unique_ptr<loaded_kernel> build(kernel_source const& source) override {
        emulator::code_object object(memory_, std::as_bytes(std::span(source.image)));
        return std::make_unique<emulated_kernel>(std::move(object), source.symbol, options_, clock_, streams_);
    }

    emulator::memory memory_;
    std::shared_ptr<modelled_clock> clock_ = std::make_shared<modelled_clock>();
    std::shared_ptr<emulated_streams> streams_ = std::make_shared<emulated_streams>();
    emulator::launch_options options_;
};

KERNELMILL_INLINE std::shared_ptr<driver> open_emulator(target gpu, emulator::launch_options const& options) {
    if (describe(gpu).isa != instruction_set::amdgpu) {
        fail("the emulator runs AMD targets only, not {}", name_of(gpu));
    }
    return std::make_shared<emulated_driver>(gpu, options);
}

} // namespace kernelmill::detail

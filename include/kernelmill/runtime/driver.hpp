// What the library asks of HIP, CUDA and the emulator. Every member may be called from any thread.
#pragma once

#include <kernelmill/generate/launch.hpp>
#include <kernelmill/runtime/components.hpp>
#include <kernelmill/runtime/memory/allocator.hpp>
#include <kernelmill/runtime/open_recordings.hpp>
#include <kernelmill/runtime/stream.hpp>
#include <kernelmill/support/fork.hpp>
#include <kernelmill/support/lean_vector.hpp>
#include <kernelmill/target/target.hpp>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

namespace kernelmill {

class program;

namespace detail {

/// As much of a program as a driver needs.
struct kernel_source {
    /// AMD assembly or PTX.
    std::string text;
    std::string symbol;
    /// Where each of the kernel's parameters starts among a launch's argument bytes.
    lean_vector<int> argument_offsets;
    int dynamic_lds_bytes = 0;
    /// What `image_of` makes of the text. If it is empty, `load` makes it.
    std::string image = {};
};

/// What a vendor's compiler made of a kernel's text.
struct compiled_usage {
    /// Of one work-item. Local memory holds the registers that were spilled.
    int registers = 0;
    int local_bytes = 0;
    int workgroups_on_unit = 0;
};

/// It may outlive its driver.
class loaded_kernel {
public:
    loaded_kernel() = default;
    loaded_kernel(loaded_kernel const&) = delete;
    loaded_kernel& operator=(loaded_kernel const&) = delete;
    virtual ~loaded_kernel() = default;

    /// On a GPU this neither allocates nor waits. Tensor maps are encoded into `filled`.
    virtual void start(launch& filled, stream queue) const = 0;
    /// Nothing where the library allocates the registers itself.
    virtual std::optional<compiled_usage> usage(launch const& /*filled*/) const { return std::nullopt; }

    /// What it took to load, with any assembling or compiling that was left to do.
    double load_milliseconds = 0;
};

/// Measures the device's time between its making and `stop`, by events on a stream.
class stopwatch {
public:
    stopwatch() = default;
    stopwatch(stopwatch const&) = delete;
    stopwatch& operator=(stopwatch const&) = delete;
    virtual ~stopwatch() = default;

    /// Waits for the work in between, and returns milliseconds.
    virtual double stop() = 0;
};

/// Tells when the work that was queued on a stream is done, even if the stream is gone by then. One thread uses it at a
/// time.
class stream_marker {
public:
    stream_marker() = default;
    stream_marker(stream_marker const&) = delete;
    stream_marker& operator=(stream_marker const&) = delete;
    virtual ~stream_marker() = default;

    /// Moves it behind the work on a stream that is not being captured. If that fails, it is not passed.
    virtual void place(stream queue) noexcept = 0;
    /// It does not wait. One that was never placed is passed.
    virtual bool is_passed() noexcept = 0;
};

/// It captures a stream of its own from its making until `finish`, or else until it is destroyed.
class captured_graph {
public:
    captured_graph() = default;
    captured_graph(captured_graph const&) = delete;
    captured_graph& operator=(captured_graph const&) = delete;
    /// Waits for its replays.
    virtual ~captured_graph() = default;

    virtual stream queue() const = 0;
    /// On the thread that made it.
    virtual void finish() = 0;
    /// One thread calls it at a time.
    virtual void replay(stream queue) const = 0;
};

/// What the handle of a stream does not tell.
struct stream_identity {
    /// Tells apart streams that have had one handle, if the work of the first may outlast it.
    std::uint64_t id = 0;
    /// The capture that the stream is in. No other in the process has this id.
    std::optional<std::uint64_t> capture = {};

    bool operator==(stream_identity const&) const = default;
};

/// Where another library says that its memory is.
struct memory_place {
    enum class runtime : std::uint8_t { unknown, hip, cuda, cuda_managed };
    runtime of = runtime::unknown;
    /// As that runtime numbers its GPUs.
    int index = 0;
};

struct device_identity {
    /// As `open_device` takes it.
    std::string name;
    /// The product, for people.
    std::string description;
    target gpu{};
    bool emulated = false;
    /// 0 for as many as the target usually has.
    int compute_units = 0;
    /// As its runtime numbers it. An emulator stands for the first AMD GPU.
    int index = 0;

    /// Its target's row, with its own count of compute units.
    target_info described() const {
        target_info row = describe(gpu);
        row.compute_units = compute_units != 0 ? compute_units : row.compute_units;
        return row;
    }
};

struct launch_model;

class driver : public std::enable_shared_from_this<driver> {
public:
    explicit driver(device_identity identity) : identity_(std::move(identity)) {}
    driver(driver const&) = delete;
    driver& operator=(driver const&) = delete;
    virtual ~driver() = default;

    device_identity const& identity() const { return identity_; }
    /// A GPU that is opened twice has one memory; each emulator has its own.
    bool shares_memory_with(driver const& other) const {
        return this == &other || (!identity_.emulated && identity_.name == other.identity_.name);
    }

    /// Where it is not null, it stands in for the next two.
    std::shared_ptr<allocator const> lender() const {
        std::scoped_lock const lock(lending_);
        return lender_;
    }
    void set_lender(std::shared_ptr<allocator const> lender) {
        std::scoped_lock const lock(lending_);
        lender_.swap(lender);
    }
    /// `bytes` is not zero.
    virtual std::uint64_t allocate(std::size_t bytes) = 0;
    virtual void release(std::uint64_t address) noexcept = 0;
    /// These two wait for earlier work on every stream, and are complete when they return.
    virtual void write(std::uint64_t address, std::span<std::byte const> source) = 0;
    virtual void read(std::uint64_t address, std::span<std::byte> destination) = 0;
    /// Memory of the host's that kernels reach at the same address, and that outlasts their failure; or null.
    virtual std::shared_ptr<std::byte> allocate_on_host(std::size_t /*bytes*/) { return nullptr; }
    /// Sets bytes to zero, in a stream's order. This one waits; a GPU's does not.
    virtual void clear(std::uint64_t address, std::size_t bytes, stream /*queue*/) {
        write(address, lean_vector<std::byte>(bytes));
    }
    /// The same for bytes that nothing uses yet, complete when it returns.
    virtual void clear_unused(std::uint64_t address, std::size_t bytes) { driver::clear(address, bytes, {}); }
    virtual void synchronize() = 0;
    virtual std::unique_ptr<stopwatch> start_stopwatch(stream queue) = 0;

    /// An emulator has `model` run each launch until this stops, and tells the modelled time.
    virtual std::unique_ptr<stopwatch> start_modelled_stopwatch(launch_model const& /*model*/) {
        return start_stopwatch({});
    }

    virtual std::unique_ptr<captured_graph> start_capture() { fail("{} cannot record calls", identity_.name); }

    /// The defaults of these four suit a device with one stream and no graphs.
    virtual stream_identity identify(stream /*queue*/) { return {}; }
    virtual std::unique_ptr<stream_marker> make_marker() { return nullptr; }
    /// The graph that the stream is being captured in keeps a copy, until it can never run again.
    virtual void give_to_graph(stream /*queue*/, std::shared_ptr<void> const& /*token*/) {}
    /// Lets `work` allocate without spoiling a capture.
    virtual void run_outside_capture(std::function<void()> const& work) { work(); }

    /// The bytes of a code object; none where the vendor's driver compiles the text.
    virtual std::string image_of(std::string const& /*text*/) const { return {}; }
    /// One line that names what makes those; empty if this program cannot make any.
    virtual std::string assembler() const { return {}; }

    KERNELMILL_INLINE std::unique_ptr<loaded_kernel const> load(kernel_source source);
    KERNELMILL_INLINE std::unique_ptr<loaded_kernel const> load(program const& code, std::string const& image = {});

    open_recordings recordings;
    /// Every kernel gets the option `dependent_launch`.
    std::atomic<bool> launches_dependently = false;

private:
    virtual std::unique_ptr<loaded_kernel> build(kernel_source const& source) = 0;

    device_identity identity_;
    mutable brief_mutex lending_;
    std::shared_ptr<allocator const> lender_;
};

} // namespace detail
} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/runtime/driver.ipp>
#endif

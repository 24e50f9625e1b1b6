// A GPU or an emulator of one: opening it, and moving data to and from it.
#pragma once

#include <kernelmill/runtime/memory/buffer.hpp>
#include <kernelmill/support/callback.hpp>

#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace kernelmill {

template <class Element>
struct microscaled;

namespace detail {

struct device_cache;

template <class Range>
using range_element = typename decltype(std::span(std::declval<Range const&>()))::value_type;

} // namespace detail

/// A handle: copies share one device. Every member may be called from any thread.
class device {
public:
    /// Not for users, who call `open_device`. The new device has nothing cached.
    KERNELMILL_INLINE explicit device(std::shared_ptr<detail::driver> driver);

    /// As `open_device` takes it, such as "hip:0".
    std::string const& name() const { return driver_->identity().name; }
    /// The product, such as "NVIDIA H100 80GB HBM3".
    std::string const& description() const { return driver_->identity().description; }
    kernelmill::target target() const { return driver_->identity().gpu; }
    bool is_emulated() const { return driver_->identity().emulated; }

    /// The elements have no defined value.
    template <class T>
    buffer<T> allocate(std::size_t count) const {
        return buffer<T>(detail::device_memory(driver_, count, detail::stored_bits<T>));
    }

    /// Copies wait for earlier work on every stream, and are complete when they return.
    template <class Range, class T = detail::range_element<Range>>
    buffer<T> upload(Range const& values) const {
        buffer<T> made = allocate<T>(std::span(values).size());
        write(made, 0, values);
        return made;
    }

    /// The rows of the elements are `values.stride` apart.
    template <class Element>
    microscaled_buffers<Element> upload(microscaled<Element> const& values) const {
        std::size_t const count = values.shape.rows * values.stride;
        if (values.elements.size() != (count * Element::bit_count + 7) / 8) {
            detail::fail("{} bytes are not {} rows of {} elements", values.elements.size(), values.shape.rows,
                         values.stride);
        }
        microscaled_buffers<Element> made{allocate<Element>(count), upload(values.scales)};
        if (!values.elements.empty()) {
            driver_->write(made.elements.address(), values.elements);
        }
        return made;
    }

    template <class T>
    std::vector<T> download(buffer<T> const& source) const {
        return read(source, 0, source.size());
    }

    /// Copies `values` to the elements from `first` on.
    template <class Range>
    void write(buffer<detail::range_element<Range>>& destination, std::size_t first, Range const& values) const {
        std::span const source(values);
        waiting([&] { destination.memory_.write(*driver_, first, source.size(), source.data()); });
    }

    template <class T>
    std::vector<T> read(buffer<T> const& source, std::size_t first, std::size_t count) const {
        source.memory_.check_range(*driver_, first, count);
        std::vector<T> values(count);
        waiting([&] { source.memory_.read(*driver_, first, count, values.data()); });
        return values;
    }

    /// From now on, buffers and workspaces come from `lender`; with both its functions empty, from the device again.
    KERNELMILL_INLINE void use_allocator(allocator lender) const;

    /// From now on, every kernel that is prepared or called on this device has the option `dependent_launch`.
    void use_dependent_launch(bool wanted = true) const { driver_->launches_dependently = wanted; }

    /// The device's milliseconds for what `work` puts on the stream. It waits for that.
    template <std::invocable Work>
    double time(Work const& work, stream queue = {}) const {
        auto const watch = driver_->start_stopwatch(queue);
        work();
        double milliseconds = 0;
        waiting([&] { milliseconds = watch->stop(); });
        return milliseconds;
    }

    /// Waits for the work on every stream, and throws if any of it failed.
    void synchronize() const {
        waiting([&] { driver_->synchronize(); });
    }

    /// Where a `km::check` failed, in words, or nothing. It is for a failure that another library's call reported; the
    /// errors of this one's have those words already.
    KERNELMILL_INLINE std::string failed_check() const;

    /// From now on, each line of `km::print` goes to `printer`; with an empty one, to standard output again.
    KERNELMILL_INLINE void on_print(std::function<void(std::string_view)> printer) const;

    friend detail::driver& driver_of(device const& opened) { return *opened.driver_; }
    friend detail::device_cache& cache_of(device const& opened) { return *opened.cache_; }

private:
    /// Runs what waits for kernels, and so may learn of a failed check.
    KERNELMILL_INLINE void waiting(detail::callback work) const;

    std::shared_ptr<detail::driver> driver_;
    std::shared_ptr<detail::device_cache> cache_;
};

struct allow_emulator_t {
    explicit allow_emulator_t() = default;
};
inline constexpr allow_emulator_t allow_emulator{};

/// The first GPU that code can be generated for. The error says why each runtime offered none.
KERNELMILL_INLINE device open_device();
/// The same, or else an emulated gfx942.
KERNELMILL_INLINE device open_device(allow_emulator_t);
/// "hip:0", "cuda:0" or "emulator:gfx942". Without the colon: GPU 0, or gfx942.
KERNELMILL_INLINE device open_device(std::string_view name);

} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/runtime/device.ipp>
#endif

#include <kernelmill/runtime/memory/overlap.hpp>
#include <kernelmill/support/all_cores.hpp>
#include <kernelmill/support/ieee.hpp>
#include <kernelmill/tuning/bench.hpp>

#ifdef KERNELMILL_HAS_LLVM
#include <kernelmill/emulator/timing.hpp>
#include <kernelmill/runtime/emulated/driver.hpp>
#endif

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace kernelmill::detail {

/// Wide gaps close, and keep their alignment. Axes keep their order in memory.
inline void close_gaps(tensor_argument& layout) {
    std::vector<std::size_t> axes(layout.extents.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::sort(axes, {}, [&](std::size_t axis) { return layout.strides[axis]; });
    for (std::int64_t least = 1; std::size_t const axis : axes) {
        if (std::int64_t& stride = layout.strides[axis]; layout.extents[axis] > 1) {
            stride = least + ((stride - least) & 255);
            least = stride * layout.extents[axis];
        }
    }
}

KERNELMILL_INLINE view_data tuning_bench::take_over(std::string_view name, view_data const& output, bool reads) {
    tensor_argument layout{output.address, output.extents,
                           output.strides.empty() ? dense_strides(name, output) : output.strides, output.swizzled,
                           output.ways};
    if (layout.extents.contains(0)) {
        return output;
    }
    bool const is_plain = !output.swizzled && !is_packed(output.type);
    if (is_plain && !reads) {
        close_gaps(layout);
    }
    auto& made = outputs_.emplace_back();
    made = {std::string(name), is_plain ? output.type : element_type::u8, footprint(layout, output.type), reads,
            output.address % 256};
    made.initial.assign(spanned_elements(made.layout) * bytes_of(made.type), std::byte{0xff});
    if (reads) {
        driver_of(where_).read(output.address, made.initial);
    }
    made.memory = where_.allocate<std::byte>(made.lead + made.initial.size());
    return {output.type,    true,           reinterpret_cast<std::uint64_t>(made.memory.data()) + made.lead,
            layout.extents, layout.strides, output.swizzled,
            output.ways};
}

KERNELMILL_INLINE std::string tuning_bench::check(launcher const& kernel) {
    for (output& own : outputs_) {
        where_.write(own.memory, own.lead, own.initial);
    }
    kernel();
    for (output& own : outputs_) {
        std::vector<std::byte> found = where_.read(own.memory, own.lead, own.initial.size());
        if (own.expected.empty()) {
            own.expected = std::move(found);
        } else if (std::memcmp(found.data(), own.expected.data(), found.size()) != 0) {
            if (std::string fault = compare(own, std::move(found)); !fault.empty()) {
                return fault;
            }
        }
    }
    return "";
}

KERNELMILL_BEGIN_IEEE
/// Another order of a sum moves a result by a small part of the usual size in its row, and perhaps over to the next
/// value of its type. One product in k that is lost moves it by about 1 / sqrt(k) of that size.
KERNELMILL_INLINE std::string tuning_bench::compare(output const& own, std::vector<std::byte> found) const {
    default_float_environment const ieee;
    element_type const type = own.type;
    std::size_t const width = bytes_of(type);
    // An output may have a hundred million elements.
    std::vector<double> table(width <= 2 ? std::size_t{1} << 8 * width : 0);
    for (std::size_t bits = 0; bits < table.size(); ++bits) {
        table[bits] = decode(type, bits);
    }
    auto const value = [&](std::vector<std::byte> const& bytes, std::int64_t at) {
        std::uint64_t bits = 0;
        std::memcpy(&bits, &bytes[at * width], width);
        return table.empty() ? decode(type, bits) : table[bits];
    };
    bool const is_exact = ((float_types | small_float_types) & just(type)) == 0;
    double const step = is_exact ? 0 : decode(type, encode(type, 1) + 1) - 1;
    auto const& extents = own.layout.extents;
    auto const& strides = own.layout.strides;
    std::int64_t const length = extents.empty() ? 1 : extents.back();
    std::int64_t const pitch = extents.empty() ? 1 : strides.back();
    std::int64_t const rows =
        std::accumulate(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies{}) / length;
    auto const compare_row = [&](std::int64_t row) {
        std::int64_t first = 0;
        for (std::int64_t rest = row, axis = std::ssize(extents) - 2; axis >= 0; rest /= extents[axis--]) {
            first += rest % extents[axis] * strides[axis];
        }
        double squares = 0;
        for (std::int64_t place = 0; place < length; ++place) {
            double const wanted = value(own.expected, first + place * pitch);
            squares += is_finite(wanted) ? wanted * wanted : 0;
        }
        double const slack = decode(type, 1) + reordering_ * std::sqrt(squares / static_cast<double>(length));
        for (std::int64_t place = 0, at = first; place < length; ++place, at += pitch) {
            double const wanted = value(own.expected, at);
            double const given = value(found, at);
            if (given != wanted && !(is_nan(given) && is_nan(wanted)) &&
                !(std::abs(given - wanted) <= slack + step * std::min(std::abs(given), std::abs(wanted)))) {
                return fmt::format("element {} of row {} of \"{}\" is {}, not {}", place, row, own.name, given, wanted);
            }
            std::memcpy(&found[at * width], &own.expected[at * width], width);
        }
        return std::string{};
    };
    std::int64_t const rows_of_job = ceil_divide(1 << 20, length);
    std::vector<std::string> faults(is_exact ? 0 : ceil_divide(rows, rows_of_job));
    on_all_cores(faults.size(), [&](std::size_t job) {
        default_float_environment const also_here;
        auto const first = static_cast<std::int64_t>(job) * rows_of_job;
        for (std::int64_t row = first; row < std::min(rows, first + rows_of_job) && faults[job].empty(); ++row) {
            faults[job] = compare_row(row);
        }
    });
    if (auto const fault = std::ranges::find_if_not(faults, &std::string::empty); fault != faults.end()) {
        return *fault;
    }
    if (std::memcmp(found.data(), own.expected.data(), found.size()) == 0) {
        return "";
    }
    auto const differing = std::ranges::mismatch(found, own.expected).in1;
    return fmt::format("byte {} of \"{}\" differs", differing - found.begin(), own.name);
}
KERNELMILL_END_IEEE

/// On an emulator it tells modelled cycles, at 2 GHz, if the target has a model.
inline std::unique_ptr<stopwatch> start_tuning_clock(device const& where) {
#ifdef KERNELMILL_HAS_LLVM
    static constexpr launch_model model{[](emulator::code_object const& object, std::string_view kernel,
                                           emulator::launch_shape const& shape, std::span<std::byte const> arguments,
                                           emulator::launch_options const& options) {
        return static_cast<double>(emulator::detail::launch_modelled(object, kernel, shape, arguments, options)) / 2e6;
    }};
    if (where.target() != target::gfx1250) {
        return driver_of(where).start_modelled_stopwatch(model);
    }
#endif
    return driver_of(where).start_stopwatch({});
}

/// A model's kernels find their weights in memory, not in a cache. The clearing also keeps the GPU busy while the host
/// queues the launch.
KERNELMILL_INLINE double tuning_bench::time_once(launcher const& kernel) {
    for (output& own : outputs_) {
        if (own.is_read) {
            where_.write(own.memory, own.lead, own.initial);
        }
    }
    if (!where_.is_emulated()) {
        // The MI300X's last cache is the largest.
        std::size_t const bytes = 256U << 20U;
        if (evictor_.empty()) {
            evictor_ = where_.allocate<std::byte>(bytes);
        }
        driver_of(where_).clear(reinterpret_cast<std::uint64_t>(evictor_.data()), bytes, {});
    }
    auto const watch = start_tuning_clock(where_);
    kernel();
    return watch->stop();
}

KERNELMILL_INLINE std::array<double, 2> tuning_bench::milliseconds(launcher const& first, launcher const& second) {
    std::array const rough{time_once(first), time_once(second)};
    double const slower = std::ranges::max(rough);
    if (where_.is_emulated() || slower > 2 * std::ranges::min(rough) + 0.05) {
        return rough;
    }
    double const milliseconds_for_each = 10;
    auto const turns = static_cast<std::size_t>(std::clamp(milliseconds_for_each / slower, 5.0, 51.0));
    std::array<std::vector<double>, 2> times;
    for (std::size_t turn = 0; turn < turns; ++turn) {
        times[0].push_back(time_once(first));
        times[1].push_back(time_once(second));
    }
    std::ranges::for_each(times, std::ranges::sort);
    return {times[0][turns / 2], times[1][turns / 2]};
}

} // namespace kernelmill::detail

#include <kernelmill/define/typed/functions.hpp>
#include <kernelmill/define/typed/reductions.hpp>
#include <kernelmill/kernels/cumulative_sum.hpp>
#include <kernelmill/kernels/sequence.hpp>

namespace kernelmill {

namespace detail {

/// A long row is cut into parts. The first kernel sums each, and the second starts each from those before it.
struct cumulative_kind {
    enum class task : std::uint8_t { whole_rows, sum_parts, scan_parts };

    element_type x{};
    element_type y{};
    int tile = 0;
    task does{};

    dynamic define() const {
        dynamic kernel(does == task::sum_parts ? "sum_parts" : "cumulative_sum");
        auto const row = dynamic::dim("row");
        auto const n = dynamic::dim("n");
        auto const part = dynamic::dim("part");
        element_type const type = accumulated_type(y);
        dynamic::value const values = cast(type, kernel.tensor("x", x, {row, n}));
        dynamic::value const parts = kernel.tensor("parts", type, {row, part});
        dynamic::value const sums = kernel.variable("sums", type, {row, n});
        dynamic::value const before = kernel.variable("before", type, {row});
        kernel.for_each_workgroup({tiles(std::max(1, 1024 / tile), row), tiles(tile, n)}, [&] {
            if (does == task::sum_parts) {
                kernel.scatter(parts, sum(values, n), {part = kernel.tile_index(n)});
                return;
            }
            kernel.assign(sums, values);
            if (does == task::scan_parts) {
                kernel.for_each(tiles(tiles(256, part), kernel.tile_index(n)),
                                [&] { kernel.assign(before, before + sum(parts, part)); });
            }
            kernel.scan(n, [&] { kernel.assign(sums, earlier(sums) + sums); });
            kernel.store(kernel.tensor("y", y, {row, n}), cast(y, does == task::scan_parts ? before + sums : sums));
        });
        return kernel;
    }
    bool operator==(cumulative_kind const&) const = default;
};

inline launch_sequence queue_cumulative_sum(device const& where, cumulative_sum_operands const& operands,
                                            launch_options const& options) {
    using enum cumulative_kind::task;
    view_data const& x = required("km::cumulative_sum", "x", operands.x, "row, n", number_types | truth_type);
    view_data const& y = required("km::cumulative_sum", "y", operands.y, "row, n", number_types);
    auto const tile = static_cast<int>(std::clamp<std::int64_t>(power_above(x.extents[1]), 32, 2048));
    launch_sequence launches(where, on(options.stream, options.workspace));
    std::vector<argument> arguments{view_argument("x", x), view_argument("y", y)};
    if (x.extents[1] > tile) {
        arguments.push_back(view_argument(
            "parts", launches.scratch(accumulated_type(y.type), {x.extents[0], ceil_divide(x.extents[1], tile)})));
        launches.add(cumulative_kind{x.type, y.type, tile, sum_parts}, {}, arguments);
    }
    launches.add(cumulative_kind{x.type, y.type, tile, x.extents[1] > tile ? scan_parts : whole_rows}, {}, arguments);
    launches.mark_main();
    return launches;
}

} // namespace detail

KERNELMILL_INLINE void cumulative_sum(device const& where, cumulative_sum_operands const& operands,
                                      launch_options const& options) {
    detail::queue_cumulative_sum(where, operands, options).finish(true);
}

KERNELMILL_INLINE program prepare_cumulative_sum(device const& where, cumulative_sum_operands const& operands,
                                                 launch_options const& options) {
    return detail::queue_cumulative_sum(where, operands, options).finish(false).value();
}

} // namespace kernelmill

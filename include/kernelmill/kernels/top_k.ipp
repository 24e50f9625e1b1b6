#include <kernelmill/define/typed/reductions.hpp>
#include <kernelmill/kernels/rank_keys.hpp>
#include <kernelmill/kernels/top_k.hpp>

namespace kernelmill {

namespace detail {

// The k greatest elements lie in the k blocks with the greatest maxima. So the maxima of blocks are taken, level by
// level, until a row fits one tile. Then each level down sorts just the blocks that the one above has chosen.

/// The keys of a level are u64s. Those of `x` itself are computed.
struct maxima_kind {
    element_type type{};
    int block = 0;

    dynamic define() const {
        dynamic kernel("block_maxima");
        auto const row = dynamic::dim("row");
        auto const n = dynamic::dim("n");
        dynamic::value const x = kernel.tensor("x", type, {row, n});
        kernel.store(kernel.tensor("maxima", element_type::u64, {row, blocks(block, n)}),
                     max(type == element_type::u64 ? x : rank_key(x, kernel.index(n)), blocks(block, n)));
        return kernel;
    }
    bool operator==(maxima_kind const&) const = default;
};

struct selection_kind {
    element_type type{};
    int tile = 0;
    /// Of the blocks that the level above has chosen; 0 at the top.
    int block = 0;

    dynamic define() const {
        using enum element_type;
        dynamic kernel("select_greatest");
        auto const row = dynamic::dim("row");
        auto const n = dynamic::dim("n");
        auto const rank = dynamic::dim("rank");
        auto const slot = dynamic::dim("slot");
        dynamic::value place = kernel.index(slot);
        if (block != 0) {
            dynamic::value const above = gather(kernel.tensor("above", u64, {row, rank}), {rank = place / block});
            place = select(above == 0, ~0U,
                           (place_of_key(above) >> kernel.scalar("bits above", u32)) * block + place % block);
        }
        dynamic::value const x = kernel.tensor("x", type, {row, n});
        dynamic::value const keys = kernel.variable("keys", u64, {row, slot});
        auto const put = [&](std::string_view name, dynamic::value const& stored) {
            kernel.scatter(kernel.tensor(name, stored.type(), {row, rank}), stored, {rank = kernel.index(slot)});
        };
        kernel.for_each_workgroup({tiles(1, row)}, [&] {
            kernel.with_tile(tiles(tile, slot), 0, [&] {
                kernel.assign(keys, type == u64
                                        ? gather(x, {n = place})
                                        : select(place < kernel.extent(n), rank_key(gather(x, {n = place}), place), 0));
                kernel.sort_descending(slot, keys);
                if (type == u64) {
                    put("chosen", keys);
                } else {
                    put("indices", cast(i32, place_of_key(keys)));
                    put("values",
                        gather(x, {n = select(kernel.index(slot) < kernel.extent(rank), place_of_key(keys), ~0U)}));
                }
            });
        });
        return kernel;
    }
    bool operator==(selection_kind const&) const = default;
};

KERNELMILL_INLINE void add_top_k(launch_sequence& launches, view_data const& x, view_data const& values,
                                 view_data const& indices) {
    std::int64_t const rows = x.extents[0];
    std::int64_t const count = indices.extents[1];
    if (std::int64_t const most = std::min(most_top_k, x.extents[1]); count > most) {
        fail("the top {} of {} elements are wanted, but the limit is {}", count, x.extents[1], most);
    }
    auto const listed = static_cast<int>(power_above(count));
    int const tile = std::max(1024, 4 * listed);
    int const block = std::min(longest_block, tile / listed);
    std::vector<view_data> levels{x};
    while (levels.back().extents[1] > tile) {
        view_data const below = levels.back();
        levels.push_back(launches.scratch(element_type::u64, {rows, ceil_divide(below.extents[1], block)}));
        launches.add(maxima_kind{below.type, block}, {},
                     {view_argument("x", below), view_argument("maxima", levels.back())});
    }
    view_data above;
    for (std::size_t level = levels.size(); level-- > 0;) {
        bool const is_top = level + 1 == levels.size();
        view_data const chosen = level > 0 ? launches.scratch(element_type::u64, {rows, count}) : view_data{};
        launches.add(selection_kind{levels[level].type,
                                    std::max(64, is_top ? static_cast<int>(power_above(levels[level].extents[1]))
                                                        : block * listed),
                                    is_top ? 0 : block},
                     {},
                     {view_argument("x", levels[level]),
                      view_argument("above", above),
                      view_argument("chosen", chosen),
                      view_argument("values", values),
                      view_argument("indices", indices),
                      {"bits above", (level + 1) * std::countr_zero(static_cast<unsigned>(block))}});
        above = chosen;
    }
}

inline launch_sequence queue_top_k(device const& where, top_k_operands const& operands, launch_options const& options) {
    using enum element_type;
    view_data const& x =
        required("km::top_k", "x", operands.x, "row, n", number_types & ~(just(f64) | just(i64) | just(u64)));
    launch_sequence launches(where, on(options.stream, options.workspace));
    add_top_k(launches, x, required("km::top_k", "values", operands.values, "row, k", just(x.type)),
              required("km::top_k", "indices", operands.indices, "row, k", just(i32)));
    return launches;
}

} // namespace detail

KERNELMILL_INLINE void top_k(device const& where, top_k_operands const& operands, launch_options const& options) {
    detail::queue_top_k(where, operands, options).finish(true);
}

KERNELMILL_INLINE program prepare_top_k(device const& where, top_k_operands const& operands,
                                        launch_options const& options) {
    return detail::queue_top_k(where, operands, options).finish(false).value();
}

} // namespace kernelmill

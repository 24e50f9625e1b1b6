#include <kernelmill/dynamic.hpp>
#include <kernelmill/kernels/attention/tile_lists.hpp>

namespace kernelmill::detail {

inline constexpr int partly_seen = 0;
inline constexpr int wholly_seen = 1;
inline constexpr int hidden = 2;

class classifier_author : attention_frame {
public:
    explicit classifier_author(attention_kind const& kind) : attention_frame("attention_tiles", kind) {}

    tile_classifier define() && {
        looped_head_ = tile_of(kv_head_) * kernel_.scalar("group", i32) + tile_of(group_);
        value const seen = is_seen() && place(query_) < query_count();
        dimension const sequences = tiles(1, batch_);
        std::vector grid{kind_.key_lengths ? sequences : tiles(sequences, kernel_.scalar("sequences", i32)),
                         tiles(query_, kernel_.scalar("most_queries", i32)),
                         tiles(key_, kernel_.scalar("whole room", i32))};
        if (reads_head_) {
            grid.insert(grid.begin() + 1, tiles(tiles(1, kv_head_), kernel_.scalar("kv heads", i32)));
        }
        kernel_.for_each_workgroup(grid, [&] { classify(seen); });
        return {written_, reads_head_};
    }

private:
    void classify(value const& seen) {
        value const count = kernel_.variable("count", i32, {});
        auto const add_head = [&] { kernel_.assign(count, count + sum(sum(cast(i32, seen), query_), key_)); };
        value const first = tile_of(key_) * tile_size(key_);
        value const is_early = first < end_key();
        kernel_.if_(kind_.window ? is_early && first_key() < first + tile_size(key_) : is_early, [&] {
            reads_head_ ? kernel_.for_each(tiles(tiles(1, group_), kernel_.scalar("group", i32)), add_head)
                        : add_head();
        });
        value const rows = min(query_count() - tile_of(query_) * tile_size(query_), tile_size(query_));
        value const all = reads_head_ ? rows * tile_size(key_) * kernel_.scalar("group", i32) : rows * tile_size(key_);
        dimension const list = dynamic::dim("list");
        dimension const tile = dynamic::dim("tile");
        kernel_.scatter(kernel_.tensor("states", i32, {list, tile}),
                        select(count == 0, hidden, partly_seen + cast(i32, count == all)),
                        {list = list_number(reads_head_), tile = tile_of(key_)});
    }
};

KERNELMILL_INLINE tile_classifier define_tile_classifier(attention_kind const& kind) {
    return classifier_author(kind).define();
}

/// A workgroup goes through a row of states twice: to count them, and to place each tile after the earlier ones of its
/// state.
KERNELMILL_INLINE dynamic define_tile_sorter() {
    using enum element_type;
    int const chunk = 64;
    dynamic kernel("attention_lists");
    dynamic::dimension const list = dynamic::dim("list");
    dynamic::dimension const tile = dynamic::dim("tile");
    dynamic::dimension const other = dynamic::dim("other");
    dynamic::dimension const listed = dynamic::dim("listed");
    dynamic::value const states = kernel.tensor("states", i32, {list, tile});
    dynamic::value const own = cast(i32, kernel.index(tile));
    dynamic::value const neighbour = cast(i32, kernel.tile_index(tile) * chunk + kernel.index(other));
    dynamic::value const goes_before = neighbour < own && gather(states, {tile = neighbour}) == states;
    dynamic::value const partial = kernel.variable("partial", i32, {list});
    dynamic::value const whole = kernel.variable("whole", i32, {list});
    dynamic::value const rank = kernel.variable("rank", i32, {list, tile});
    auto const count = [&] {
        kernel.assign(partial, partial + sum(cast(i32, states == partly_seen), tile));
        kernel.assign(whole, whole + sum(cast(i32, states == wholly_seen), tile));
    };
    auto const put = [&](dynamic::value const& stored, dynamic::value const& is_wanted, dynamic::value const& entry) {
        kernel.scatter(kernel.tensor("lists", i32, {list, listed}), stored, {listed = select(is_wanted, entry, -1)});
    };
    kernel.for_each_workgroup({tiles(1, list)}, [&] {
        kernel.for_each(tiles(chunk, tile), count);
        kernel.for_each(tiles(chunk, other), [&] {
            dynamic::value const entry = cast(i32, kernel.index(other));
            put(select(entry == 0, partial, partial + whole), entry < list_heading, entry);
        });
        kernel.assign(whole, partial);
        kernel.assign(partial, 0);
        kernel.for_each(tiles(chunk, tile), [&] {
            kernel.for_each(tiles(chunk, other), [&] { kernel.assign(rank, sum(cast(i32, goes_before), other)); });
            put(own, states != hidden, list_heading + rank + select(states == partly_seen, partial, whole));
            count();
        });
    });
    return kernel;
}

} // namespace kernelmill::detail

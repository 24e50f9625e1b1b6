// The kinds of statement and of variable in a tile program.
#pragma once

#include <cstdint>
#include <string_view>

namespace kernelmill {

/// In place of a factor, for a loop whose bounds are plain numbers.
inline constexpr int unroll_fully = 0;

/// In place of an LDS tile's padding: the library permutes each row, and adds nothing to it.
inline constexpr int swizzled_rows = -1;

namespace detail {

inline constexpr char work_item_name[] = "work_item";

enum class variable_home : std::uint8_t { registers, lds, counter };

enum class statement_kind : std::uint8_t {
    write,
    branch,
    repeat,
    tile_loop,
    counted_loop,
    chosen_tile,
    scope,
    block,
    /// These three work across the places of a tile.
    scan,
    reduce,
    sort,
    check,
    print,
    barrier,
    wait_all,
    no_op,
    /// Gives a dimension of the grid its extent.
    extent,
    grid,
};

/// It has a name, and tells the host of its value.
constexpr bool writes_messages(statement_kind what) {
    return what == statement_kind::check || what == statement_kind::print;
}

constexpr bool is_collective(statement_kind what) {
    return what >= statement_kind::scan && what <= statement_kind::sort;
}

/// How a store meets what the tensor holds. All but the first are atomic.
enum class update : std::uint8_t { replace, add, min, max };

} // namespace detail

} // namespace kernelmill

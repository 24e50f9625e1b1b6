// How an operation names the coordinates that it reads and writes.
#pragma once

#include <kernelmill/graph/coordinates.hpp>

namespace kernelmill::detail {

using op_id = id<struct op_tag>;
using body_id = id<struct body_tag>;

enum class use : std::uint8_t { read, write, read_write };

struct connection {
    coordinate_id to;
    use how = use::read;
};

/// Those to no coordinate are ignored.
using connections = bounded_vector<connection, 3 + most_indexed_axes>;

/// Along a dimension, a move goes to the places that a tile of u32 holds, and not to its own.
struct pick {
    int dimension = 0;
    coordinate_id places;
};

using pick_list = bounded_vector<pick, most_indexed_axes>;

inline connections after_picks(pick_list const& picks, connections const& rest) {
    connections all;
    for (pick const axis : picks) {
        all.push_back({axis.places, use::read});
    }
    for (connection const next : rest) {
        all.push_back(next);
    }
    return all;
}

} // namespace kernelmill::detail

// Contractions, from the whole one down to matrix instructions.
#pragma once

#include <kernelmill/graph/connections.hpp>
#include <kernelmill/graph/index_plan.hpp>

namespace kernelmill::detail::op {

/// Tiles of small floats hold codes, so only `types` says what they are.
struct factors {
    coordinate_id a;
    coordinate_id b;
    product_types types;
    /// None, or a tensor; later a ring, and last a tile. Those that are promoted are a tile of f32 throughout.
    coordinate_id a_scales;
    coordinate_id b_scales;

    factors swapped() const { return {b, a, {types.b, types.a, types.block, types.promoted}, b_scales, a_scales}; }
    connections and_then(connection last) const {
        return {{a, use::read}, {b, use::read}, {a_scales, use::read}, {b_scales, use::read}, last};
    }
};

struct contraction : factors {
    static constexpr std::string_view name = "contraction";
    coordinate_id result;
    int dimension = 0;

    connections connect() const { return and_then({result, use::write}); }
};

/// accumulator[m][n] += a[m][k] b[n][k], where m, n and k are the numbers of dimensions.
struct product : factors {
    coordinate_id accumulator;
    int m = 0;
    int n = 0;
    int k = 0;
    /// As in `slice_order`.
    int interleave = 1;
    /// If not 0, the length of a lane's runs along k, as an operand that is already in registers has them.
    int run = 0;
    /// The accumulator starts at zero, whatever it held.
    bool overwrites = false;

    connections connect() const { return and_then({accumulator, overwrites ? use::write : use::read_write}); }
};

/// Of whole tiles. After staging, an operand is a ring, or a tile that lies as the matrix instruction wants it.
struct multiply : product {
    static constexpr std::string_view name = "multiply";
};

/// Of tiles in the instruction's own layouts.
struct multiply_fragments : product {
    static constexpr std::string_view name = "multiply_fragments";
    /// Where along k they start. The tiles of scales span all of it.
    int first = 0;
    /// And so do these operands.
    bool whole_a = false;
    bool whole_b = false;
};

/// Starts to multiply the current tile of a ring by that of another, or by a tile.
struct start_multiply : product {
    static constexpr std::string_view name = "start_multiply";
    plan_id plan;
    /// Waves take turns at the matrix unit, in the order of their numbers: it waits for its wave's turn before, and
    /// passes that on afterwards. No barrier stands between the two.
    bool takes_turn = false;
    bool passes_turn = false;
};

/// Waits until only the last `pending` of the started multiplies are unfinished.
struct finish_multiplies {
    static constexpr std::string_view name = "finish_multiplies";
    int pending = 0;
};

} // namespace kernelmill::detail::op

#include <kernelmill/graph/tensor_views.hpp>
#include <kernelmill/numeric/scale_order.hpp>
#include <kernelmill/passes/staging/lds_layouts.hpp>

#include <algorithm>
#include <numeric>

namespace kernelmill::detail {

/// The bits of a row's number, as weights, that flip the bits of a chunk's place in the row, from the lowest up. Lanes
/// that LDS serves together then meet in no bank. With no reading given, it is what Hopper's hardware does.
inline lean_vector<int> swizzling_rows(coord::ring const& ring, operand_reading reading) {
    int const chunk = ring.grain.chunk_elements();
    lean_vector<int> rows;
    if (!reading.transposes) {
        for (int row = (reading.wide ? 256 : 128) / ring.row_bytes; row < (reading.wide ? 16 : 8); row *= 2) {
            rows.push_back(row);
        }
        if (rows.size() > 1 && reading.lanes_apart == 2 * chunk) {
            std::swap(rows[0], rows[1]);
        }
        return rows;
    }
    // Sixteen lanes read so many rows, each as wide as 16 elements. The first of them differ in their banks as it is.
    rows.resize(16 / chunk / 2 + (reading.wide ? 1 : 0));
    for (int row = 256 / ring.row_bytes; row < ring.grain.transposed_elements(); row *= 2) {
        rows.push_back(row);
    }
    rows.push_back(reading.lanes_apart);
    rows.resize(std::countr_zero(static_cast<unsigned>(ring.row_bytes / widest_access_bytes)));
    return rows;
}

inline coord::ring ring_with_rows(kernel_graph& data, element_type type, int outer, int inner, int row_bytes) {
    return {.type = held_type(type),
            .outer = outer,
            .inner = inner,
            .row_bytes = row_bytes,
            .sequence = data.number(0),
            .filling_waves = data.tiling.wave_count(),
            .grain = {bits_of(type)}};
}

inline layout_digit chunks_of_row(coord::ring const& ring) {
    return {ring.row_bytes / widest_access_bytes, ring.inner, ring.grain.chunk_elements()};
}

/// Where a place along `inner` lies: within its chunk, among the chunks of `row_bytes`, and among the panels.
inline layout columns_of(kernel_graph const& data, coord::ring const& ring, int panel_bytes) {
    layout_digit const chunks = chunks_of_row(ring);
    int const unit = ring.grain.unit();
    int const panel = chunks.size * chunks.stride;
    return {{{{chunks.stride / unit, ring.inner, unit}, byte_axis, ring.grain.bytes_of(unit)},
             {chunks, byte_axis, widest_access_bytes},
             {{data.dimension(ring.inner).tile / panel, ring.inner, panel}, byte_axis, panel_bytes}}};
}

/// Four lanes that store across the rows get a quarter of the banks each: the two bits in which their rows differ flip
/// those of 32 and 64 in the address. Lanes that read together lie within eight rows, and are all moved alike.
inline void spread_crossing_stores(coord::ring const& ring, layout& map) {
    int const chunk = ring.grain.chunk_elements();
    layout_digit const low{2, ring.outer, chunk};
    layout_digit const high{2, ring.outer, 2 * chunk};
    if (ring.row_bytes == 128) {
        map.before.push_back({{2, ring.inner, 2 * chunk}, low});
        map.before.push_back({{2, ring.inner, 4 * chunk}, high});
        return;
    }
    layout_digit const parity{2, ring.outer, 1};
    map.before.push_back({{2, ring.inner, 2 * chunk}, high});
    map.before.push_back({parity, low});
    int const rows = map.terms.back().from.size;
    map.terms.back().from = parity;
    map.terms.push_back({{rows / 2, ring.outer, 2}, byte_axis, 2 * ring.row_bytes});
}

/// Rows of 128 bytes or less, whose 16-byte chunks are exchanged by the row's number.
KERNELMILL_INLINE coord::ring operand_ring(kernel_graph& data, element_type type, int outer, int inner,
                                           operand_reading reading) {
    int const rows = data.dimension(outer).tile;
    int const whole_row = lds_bytes_of(type, data.dimension(inner).tile);
    coord::ring ring = ring_with_rows(data, type, outer, inner,
                                      std::gcd(reading.half_rows ? 64 : 128, whole_row / reading.inner_waves));
    ring.slot_bytes = static_cast<int>(round_up(whole_row * rows, data.gpu->lds_slot_alignment));

    layout map = columns_of(data, ring, rows * ring.row_bytes);
    map.terms.push_back({{rows, outer, 1}, byte_axis, ring.row_bytes});
    lean_vector<int> const weights = swizzling_rows(ring, reading);
    for (std::size_t first = 0, end = 1; first < weights.size(); first = end++) {
        // Neighbouring bits are one digit, which takes fewer instructions.
        while (end < weights.size() && weights[end] == 2 * weights[end - 1]) {
            ++end;
        }
        if (int const size = 1 << (end - first); weights[first] != 0) {
            map.before.push_back({{size, inner, ring.grain.chunk_elements() << first}, {size, outer, weights[first]}});
        }
    }
    if (reading.stored_across && ring.row_bytes >= 64 && ring.grain.chunk_elements() >= 8 && rows % 2 == 0) {
        spread_crossing_stores(ring, map);
    }
    data.lay_out(ring, map);
    return ring;
}

KERNELMILL_INLINE coord::ring padded_operand_ring(kernel_graph& data, element_type type, int outer, int inner) {
    int const rows = data.dimension(outer).tile;
    int const whole_row = lds_bytes_of(type, data.dimension(inner).tile);
    coord::ring ring = ring_with_rows(data, type, outer, inner, padding_interval(whole_row));
    ring.padding = widest_access_bytes;
    ring.slot_bytes = padded_row_bytes(whole_row) * rows;
    layout map = columns_of(data, ring, ring.row_bytes + ring.padding);
    map.terms.push_back({{rows, outer, 1}, byte_axis, padded_row_bytes(whole_row)});
    data.lay_out(ring, map);
    return ring;
}

/// The order of `swizzled_scale_place`, for so many rows and blocks.
inline layout scale_panels(layout_digit rows, layout_digit blocks) {
    layout map;
    for (layout_digit const whole : {rows, blocks}) {
        int const period = whole == rows ? scale_panel_rows : scale_panel_blocks;
        for (auto const& [size, stride] : {std::pair{period / 2, 1}, {2, period / 2}, {whole.size / period, period}}) {
            std::int64_t const step = whole == rows ? swizzled_scale_place(stride, 0, blocks.size)
                                                    : swizzled_scale_place(0, stride, blocks.size);
            map.terms.push_back({{size, whole.axis, stride * whole.stride}, byte_axis, static_cast<int>(step)});
        }
    }
    return map;
}

KERNELMILL_INLINE coord::ring scale_ring(kernel_graph& data, int outer, int inner, int block, bool in_panels) {
    layout_digit const rows{data.dimension(outer).tile, outer, 1};
    layout_digit const blocks{data.dimension(inner).tile / block, inner, block};
    coord::ring ring{.type = element_type::u8,
                     .outer = outer,
                     .inner = inner,
                     .slot_bytes = static_cast<int>(round_up(blocks.size * rows.size, widest_access_bytes)),
                     .sequence = data.number(0),
                     .widest_access = std::gcd(blocks.size, widest_access_bytes),
                     .grain = {8, block},
                     .in_panels = in_panels};
    data.lay_out(ring, in_panels ? scale_panels(rows, blocks)
                                 : layout{{{blocks, byte_axis, 1}, {rows, byte_axis, blocks.size}}});
    return ring;
}

KERNELMILL_INLINE coord::ring block_ring(kernel_graph& data, coord::tensor const& tensor, int along, int k) {
    auto const blocks_along = [&](int number) {
        int const tile = data.dimension(number).tile;
        int const block = tensor.dimensions.contains(number) ? std::min(block_along(data, tensor, number), tile) : tile;
        return layout_digit{tile / block, number, block};
    };
    layout_digit const rows = blocks_along(tensor.inner() == along ? k : along);
    layout_digit const columns = blocks_along(tensor.inner() == along ? along : k);
    int const row_bytes = columns.size * bytes_of(tensor.type);
    coord::ring ring{.type = tensor.type,
                     .outer = rows.axis,
                     .inner = columns.axis,
                     .slot_bytes = static_cast<int>(round_up(rows.size * row_bytes, data.gpu->lds_slot_alignment)),
                     .sequence = data.number(0),
                     .widest_access = std::gcd(row_bytes, widest_access_bytes),
                     .grain = {tensor.grain.bits, columns.stride},
                     .plain_row_bytes = row_bytes,
                     .outer_block = rows.stride};
    data.lay_out(ring, layout{{{columns, byte_axis, bytes_of(tensor.type)}, {rows, byte_axis, row_bytes}}});
    return ring;
}

struct lds_axis {
    coordinate_id place;
    int extent = 1;
};

inline lds_axis held_part(kernel_graph& data, int number, std::span<layout_digit const> left_out) {
    lds_axis axis{data.dimension(number).within_tile, data.dimension(number).tile};
    for (layout_digit const digit : left_out) {
        if (digit.axis == number && digit.size > 1) {
            auto const parts =
                data.split(axis.place, {digit.stride, digit.size, axis.extent / digit.stride / digit.size});
            axis = {data.join("place", {{parts[0], 1}, {parts[2], digit.stride}}), axis.extent / digit.size};
        }
    }
    return axis;
}

/// Exchanges up to eight chunks of each row by two digits of the row's number, so that neither neighbouring rows nor
/// rows one chunk of elements apart meet in a bank. The first two terms are the columns and the rows.
inline void swizzle_rows(layout& map, int chunk) {
    layout_digit const columns = map.terms[0].from;
    layout_digit const chunks{std::gcd(columns.size / chunk, 8), columns.axis, chunk};
    for (int const stride : {1, chunk}) {
        map.before.push_back({chunks, {chunks.size, map.terms[1].from.axis, stride}});
    }
    // As terms of their own, the digits that are not exchanged can become constant offsets.
    int const span = chunk * chunks.size;
    map.terms[0].from.size = chunk;
    map.terms.push_back({chunks, byte_axis, widest_access_bytes});
    map.terms.push_back({{columns.size / span, columns.axis, span}, byte_axis, widest_access_bytes * chunks.size});
}

KERNELMILL_INLINE coord::ring plain_ring(kernel_graph& data, element_type type, dimension_list const& dimensions,
                                         int padding, std::span<layout_digit const> left_out) {
    coord::ring ring{.type = held_type(type),
                     .inner = dimensions.empty() ? layout_digit::replicated : dimensions.back(),
                     .sequence = data.number(0),
                     .filling_waves = data.tiling.wave_count()};
    layout map;
    per_dimension<coordinate_id> places;
    std::int64_t bytes = bytes_of(type);
    for (std::size_t at = dimensions.size(); at-- > 0;) {
        lds_axis const axis = held_part(data, dimensions[at], left_out);
        places.at(dimensions[at]) = axis.place;
        int const gap = map.terms.empty() && at > 0 ? std::max(padding, 0) : 0;
        map.terms.push_back({{axis.extent, dimensions[at], 1}, byte_axis, static_cast<int>(bytes)});
        // So much is refused in any case, and its sum with others stays in range.
        bytes = std::min<std::int64_t>(bytes * (axis.extent + gap), 1 << 22);
    }
    int run = widest_access_bytes / bytes_of(type);
    if (map.terms.size() > 1 && padding == swizzled_rows && map.terms[0].from.size % run == 0) {
        swizzle_rows(map, run);
    }
    while (run > 1 && !left_divide(map, {{run, ring.inner, 1}, byte_axis, bytes_of(type)})) {
        run /= 2;
    }
    ring.widest_access = run * bytes_of(type);
    ring.slot_bytes = static_cast<int>(round_up(bytes, widest_access_bytes));
    data.lay_out(ring, map, places);
    return ring;
}

} // namespace kernelmill::detail

#include <kernelmill/define/term_queries.hpp>
#include <kernelmill/graph/tensor_views.hpp>
#include <kernelmill/passes/staging/lds_layouts.hpp>
#include <kernelmill/passes/staging/matrix_layouts.hpp>
#include <kernelmill/passes/staging/operand_paths.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE int direct_bytes_of(kernel_graph const& data) {
    return data.tiling.options.widest_access >= data.gpu->direct_bytes ? data.gpu->direct_bytes : 4;
}

/// Elements of 6 bits would need loads of three words, and sources disagree on where those put each lane's. Unasked, a
/// target that loads only one word is not taken up on it, as that needs four times the instructions.
KERNELMILL_INLINE bool loads_directly(kernel_graph const& data, coord::tensor const& tensor) {
    int const bytes = direct_bytes_of(data);
    data_path const wanted = data.tiling.options.operands;
    bool const is_best = wanted == data_path::chosen && data.gpu->direct_bytes != 0 && bytes == widest_access_bytes;
    return (wanted == data_path::direct || is_best) && tensor.lies.aligned &&
           (tensor.lies.offset32 || !data.gpu->masks_by_offset) && !data.tiling.frugal &&
           bytes <= data.tiling.options.widest_access && tensor.grain.bits != 6 && tensor.grain.bits <= 8 * bytes;
}

/// Tensor copies that no map bounds are taken only on request, as one report has AMD's reading past the end of a row.
/// Each direct load fills neighbouring bytes of LDS from all its lanes.
inline data_path path_for_copy(kernel_graph const& data, coord::tensor const& tensor, int tile_bytes) {
    data_path const wanted = data.tiling.options.operands;
    bool const is_best = wanted == data_path::chosen && data.gpu->tensor_maps && !data.tiling.frugal;
    if (tensor.lies.tensor_copies && (data.gpu->tensor_maps || !tensor.is_view()) &&
        (wanted == data_path::mover || is_best)) {
        return data_path::mover;
    }
    return loads_directly(data, tensor) && tile_bytes % (direct_bytes_of(data) * data.gpu->wave_size) == 0
               ? data_path::direct
               : data_path::registers;
}

/// Whether the operand can lie with k outermost.
inline bool can_be_read_across(kernel_graph const& data, matrix_instruction const& unit, element_type type,
                               int extent) {
    // Each element is a read of its own.
    if (unit.family == matrix_family::mma && bits_of(type) >= 32) {
        return true;
    }
    if (unit.reads_lds() || data.gpu->block_reads) {
        return bits_of(type) == 16 && extent % 16 == 0 && (unit.reads_lds() || data.tiling.options.transposing_reads);
    }
    return data.gpu->transposing_reads && data.tiling.options.transposing_reads && bits_of(type) <= 16 &&
           lds_bytes_of(type, extent) % widest_access_bytes == 0;
}

KERNELMILL_INLINE coord::ring ring_for_operand(kernel_graph& data, op::product const& product, bool is_a,
                                               op::load const* first, bool is_copy) {
    matrix_instruction const& unit = instruction_of(data, product);
    element_type const type = is_a ? product.types.a : product.types.b;
    coord::dimension const along = data.dimension(is_a ? product.m : product.n);
    coord::tensor const tensor = first != nullptr ? data.at<coord::tensor>(first->tensor) : coord::tensor{};
    // The tile keeps the order of its tensor if it can.
    bool const across = tensor.inner() == along.number && can_be_read_across(data, unit, type, along.tile);
    auto const [outer, inner] = across ? std::pair{product.k, along.number} : std::pair{along.number, product.k};
    bool const copies = is_copy && tensor.inner() == inner && tensor.dimensions.contains(outer) &&
                        tensor.grain == memory_grain{bits_of(type)} && !has_blocks(data, tensor);
    data_path const path =
        copies
            ? path_for_copy(data, tensor, lds_bytes_of(type, data.dimension(inner).tile) * data.dimension(outer).tile)
            : data_path::registers;
    operand_reading const reading =
        unit.reads_lds() ? operand_reading{across ? along.waves : 1}
        : unit.family == matrix_family::mma || unit.lanes_along_k() == 1
            ? operand_reading{.half_rows = unit.is_double_mma() && !across}
            : operand_reading{1, fragment_order(data, product, is_a).lanes[1].stride, across,
                              tensor.inner() == outer && !data.gpu->transposing_reads,
                              unit.is_large() && data.gpu->lds_banks == 64};
    coord::ring ring = path == data_path::mover && !data.gpu->tensor_maps
                           ? padded_operand_ring(data, type, outer, inner)
                           : operand_ring(data, type, outer, inner, reading);
    ring.path = path;
    ring.own = along.number;
    return ring;
}

/// Producers would wait for each of their loads, so with those it takes the tensor mover.
inline std::optional<coord::ring> ring_for_blocks(kernel_graph& data, coord::tensor const& tensor, int along, int k) {
    if (tensor.grain.is_packed() || tensor.lies.swizzled || straddled_dimensions(data, tensor) != 0) {
        return std::nullopt;
    }
    coord::ring ring = block_ring(data, tensor, along, k);
    if (!data.gpu->has_arrival_barriers()) {
        // Each lane copies a word, which may be any one element.
        coord::tensor in_words = tensor;
        in_words.lies.aligned = tensor.grain.bits == 32 ||
                                (tensor.lies.aligned && tensor.inner() == ring.inner && ring.plain_row_bytes % 4 == 0);
        if (tensor.grain.bits <= 32 && loads_directly(data, in_words)) {
            ring.path = data_path::direct;
            // The waves can then share the loads evenly.
            ring.slot_bytes = std::max(static_cast<int>(std::bit_ceil(static_cast<unsigned>(ring.slot_bytes))),
                                       4 * data.gpu->wave_size);
        }
        return ring;
    }
    int const longest_box = 256;
    bool const is_box = tensor.inner() == ring.inner && tensor.dimensions.contains(ring.outer) &&
                        ring.plain_row_bytes % widest_access_bytes == 0 &&
                        ring.plain_row_bytes / bytes_of(ring.type) <= longest_box &&
                        data.dimension(ring.outer).tile / ring.outer_block <= longest_box;
    ring.path = data_path::mover;
    return is_box && path_for_copy(data, tensor, 0) == data_path::mover ? std::optional{ring} : std::nullopt;
}

inline bool can_be_read_ahead(kernel_graph const& data, coord::tensor const& tensor, int along, int k) {
    auto const is_own = [&](int number) { return number == along || number == k || data.dimension(number).tile == 1; };
    return !tensor.aliases.stored && tensor.dimensions.contains(k) && !tensor.is_shifted_along(k) &&
           ranges::all_of(tensor.dimensions, is_own);
}

KERNELMILL_INLINE std::optional<coord::ring> ring_to_transpose(kernel_graph& data, coord::tensor const& tensor,
                                                               int along, int k) {
    if (!can_be_read_ahead(data, tensor, along, k) || tensor.inner() != along || has_blocks(data, tensor) ||
        path_for_copy(data, tensor, 0) != data_path::mover) {
        return std::nullopt;
    }
    coord::ring ring = operand_ring(data, tensor.type, k, along);
    ring.path = data_path::mover;
    ring.own = along;
    return ring;
}

KERNELMILL_INLINE std::optional<coord::ring> ring_for_source(kernel_graph& data, coord::tensor const& tensor, int along,
                                                             int k) {
    if (!can_be_read_ahead(data, tensor, along, k)) {
        return std::nullopt;
    }
    if (block_along(data, tensor, k) > 1) {
        return ring_for_blocks(data, tensor, along, k);
    }
    element_type const type = data.source->tensors.at(tensor.argument).type;
    int const row_bytes = lds_bytes_of(type, data.dimension(k).tile);
    if (tensor.inner() != k || !tensor.dimensions.contains(along) || has_blocks(data, tensor) ||
        !can_be_unpacked(tensor.grain.bits) || tensor.grain.bits != bits_of(type) || row_bytes % 32 != 0) {
        return std::nullopt;
    }
    data_path const path = path_for_copy(data, tensor, row_bytes * data.dimension(along).tile);
    coord::ring ring = path == data_path::mover && !data.gpu->tensor_maps ? padded_operand_ring(data, type, along, k)
                                                                          : operand_ring(data, type, along, k);
    ring.path = path;
    ring.own = along;
    ring.grain.ways = tensor.grain.ways;
    return ring;
}

} // namespace kernelmill::detail

#include <kernelmill/layout/tile_layouts.hpp>
#include <kernelmill/passes/indexing/result_boxes.hpp>
#include <kernelmill/passes/layouts/conversions.hpp>
#include <kernelmill/passes/layouts/epilogue.hpp>
#include <kernelmill/passes/layouts/relay_results.hpp>
#include <kernelmill/passes/staging/matrix_layouts.hpp>

namespace kernelmill::detail {

/// The most of a wave's columns that go at once, with one block of its rows; 0 if LDS has no room, or they are too few
/// to gain. Where they lie along the tensor's rows, they fill a cache line at most.
inline int columns_of_slice(kernel_graph const& data, op::product const& product, bool is_turned) {
    int const own = data.dimension(product.n).tile / data.dimension(product.n).waves;
    int const column_bytes = 2 * instruction_of(data, product).m * data.tiling.wave_count();
    int const spare = spare_lds_bytes(data);
    for (int columns = is_turned ? 128 : 64; columns >= (is_turned ? result_box_rows : 32) && own >= 32;
         columns -= result_box_rows) {
        if (own % columns == 0 && columns * column_bytes <= spare &&
            (is_turned || std::has_single_bit(static_cast<unsigned>(columns)))) {
            return columns;
        }
    }
    return 0;
}

KERNELMILL_INLINE void relay_results::apply(kernel_graph& data) {
    std::optional<final_store> const last = store_of_sums(data);
    if (!last) {
        return;
    }
    op::store store = *data.get_if<op::store>(last->store);
    op::product const& product = last->product;
    auto const tensor = data.at<coord::tensor>(store.tensor);
    int const inner = tensor.inner();
    auto const breaks_runs = [&](pick axis) {
        return axis.dimension == inner || (data.at<coord::tile>(axis.places).dimensions & only(inner)) != 0;
    };
    bool const is_aligned = tensor.lies.aligned;
    if (store.through || !(is_aligned || (tensor.lies.contiguous && store.picks.empty())) ||
        tensor.grain != memory_grain{16} || (inner != product.m && inner != product.n) ||
        ranges::any_of(store.picks, breaks_runs) || data.dimension(product.k).waves != 1) {
        return;
    }
    bool const is_turned = inner == product.m;
    int const columns = columns_of_slice(data, product, is_turned && is_aligned);
    if (columns == 0) {
        return;
    }
    std::pair const along_m{product.m, instruction_of(data, product).m};
    std::pair const along_n{product.n, columns};
    lane_layout const sums = accumulator_layout_of(data, product);
    coord::tile const shape = data.at<coord::tile>(store.tile);
    data.lay_out(store.tile, sums);
    coordinate_id const source = std::exchange(store.tile, data.add_tile(shape.type, shape.dimensions));
    // A misaligned row is stored an element to a lane, which then takes its chunk of LDS across the rows.
    int const chunk = tensor.grain.chunk_elements();
    op_id const relayout =
        add_relayout_in_slices(data, store.tile, source, product, is_turned ? along_m : along_n,
                               is_turned ? along_n : along_m, is_aligned ? chunk : 1, is_aligned ? 1 : chunk);
    held_as<op::relayout>(data.operations[relayout]).stores_blocks = true;
    data.operations[last->store] = store;
    op_list& root = data.bodies[data.root];
    root.insert(ranges::find(root, last->store), relayout);
}

} // namespace kernelmill::detail

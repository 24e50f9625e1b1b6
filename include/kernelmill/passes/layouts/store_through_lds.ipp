#include <kernelmill/layout/tile_layouts.hpp>
#include <kernelmill/passes/layouts/conversions.hpp>
#include <kernelmill/passes/layouts/epilogue.hpp>
#include <kernelmill/passes/layouts/store_through_lds.hpp>
#include <kernelmill/passes/staging/matrix_layouts.hpp>

#include <numeric>

namespace kernelmill::detail {

inline op_list relay_sums(kernel_graph& data, op::product const& product) {
    matrix_instruction const& unit = instruction_of(data, product);
    bool const rows_along_m = unit.vector_axis() == matrix_instruction::axis_m;
    coord::dimension const inner = data.dimension(rows_along_m ? product.m : product.n);
    coord::dimension const outer = data.dimension(rows_along_m ? product.n : product.m);
    int const longest_row = 64;
    int const columns = std::gcd(inner.tile / inner.waves, longest_row);
    int const rows = rows_along_m ? unit.n : unit.m;
    lane_layout layout = layout_for_memory(
        {{{inner.number, columns}, {outer.number, rows}}, data.gpu->wave_size, run_for_stores(data, inner.number)});
    layout_digits const lanes = data.at<coord::tile>(product.accumulator).layout.lanes;
    for (std::size_t wave_digit = unit.accumulator_layout().lanes.size(); wave_digit < lanes.size(); ++wave_digit) {
        layout.lanes.push_back(lanes[wave_digit]);
    }
    bounded_vector<layout_digit, 2> const slices{{inner.tile / inner.waves / columns, inner.number, columns},
                                                 {outer.tile / outer.waves / rows, outer.number, rows}};
    for (layout_digit const digit : slices) {
        layout.values.push_back(digit);
    }
    coordinate_id const source = divert_accumulator(data, product.accumulator);
    data.lay_out(product.accumulator, layout);
    return {add_relayout(data, product.accumulator, source, slices)};
}

KERNELMILL_INLINE void store_through_lds::apply(kernel_graph& data) {
    if (data.tiling.options.store_through_lds) {
        // There may be no final accumulator, and the schedule then says so.
        data.tiling.options.store_through_lds = false;
        convert_final_accumulators(data, [&](op::product const& product) {
            data.tiling.options.store_through_lds = true;
            return relay_sums(data, product);
        });
    }
}

} // namespace kernelmill::detail

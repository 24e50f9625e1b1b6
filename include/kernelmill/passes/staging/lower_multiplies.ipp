#include <kernelmill/passes/staging/lower_multiplies.hpp>
#include <kernelmill/passes/staging/matrix_layouts.hpp>
#include <kernelmill/passes/staging/scale_fragments.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE op_list lower_multiplies::operator()(kernel_graph& data, op_id /*which*/,
                                                       op::multiply const& whole) const {
    lay_out_accumulator(data, whole);
    op_list slices;
    op::multiply_fragments slice{whole, 0, data.is<coord::tile>(whole.a), data.is<coord::tile>(whole.b)};
    slice.a = slice.whole_a ? whole.a : add_fragment(data, whole, true);
    slice.b = slice.whole_b ? whole.b : add_fragment(data, whole, false);
    if (whole.types.block != 0) {
        slice.a_scales = read_scales(data, whole, true, slices);
        slice.b_scales = read_scales(data, whole, false, slices);
    }
    slice_order const order = slices_of(data, whole);
    for (int number = 0; number < data.dimension(whole.k).tile / order.depth; ++number) {
        slice.first = order.first_of(number);
        slice.overwrites = whole.overwrites && number == 0;
        for (auto const& [fragment, source] : {std::pair{slice.a, whole.a}, {slice.b, whole.b}}) {
            if (fragment != source) {
                slices.push_back(data.add(op::lds_load{fragment, source, {}, true, whole.k, slice.first}));
            }
        }
        slices.push_back(data.add(slice));
    }
    return slices;
}

} // namespace kernelmill::detail

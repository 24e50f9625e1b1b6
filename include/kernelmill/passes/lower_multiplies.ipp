#include <kernelmill/graph/matrix_layouts.hpp>
#include <kernelmill/graph/scale_fragments.hpp>
#include <kernelmill/passes/lower_multiplies.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE void lower_multiplies::run(kernel_graph& data) {
    data.replace_each([&](op_id which) -> op_list {
        if (data.get_if<op::multiply>(which) == nullptr) {
            return {which};
        }
        op::product const whole = *data.get_if<op::multiply>(which);
        lay_out_sums(data, whole);
        op_list slices;
        op::multiply_fragments slice{whole};
        slice.a = add_fragment(data, whole, true);
        slice.b = add_fragment(data, whole, false);
        slice.a_scales = read_scales(data, whole, true, slices);
        slice.b_scales = read_scales(data, whole, false, slices);
        slice_order const order = slices_of(data, whole);
        for (int number = 0; number < data.dimension(whole.k).tile / order.depth; ++number) {
            slice.first = order.first_of(number);
            slices.push_back(data.add(op::lds_load{slice.a, whole.a, {}, true, whole.k, slice.first}));
            slices.push_back(data.add(op::lds_load{slice.b, whole.b, {}, true, whole.k, slice.first}));
            slices.push_back(data.add(slice));
        }
        return slices;
    });
}

} // namespace kernelmill::detail

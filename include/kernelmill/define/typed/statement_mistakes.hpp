// What the compiler says of a wrong tile program. See <kernelmill/define/typed/mistakes.hpp>.
#pragma once

#include <kernelmill/define/typed/mistakes.hpp>

namespace kernelmill::detail::mistake {

template <class Given>
struct not_a_statement {
    static_assert(
        absent<sizeof(Given*)>,
        "a body holds assignments to variables, km::store to tensors, and other statements, with commas between them");
};

template <fixed_string Dimension>
struct dimension_for_its_tiles {
    static_assert(absent<Dimension>, "write km::tiles(dimension)");
};

template <fixed_string Dimension>
struct range_in_the_grid {
    static_assert(absent<Dimension>,
                  "workgroups have no order and start at place 0: write km::tiles(dimension, count), "
                  "and gather by km::part");
};

template <class Condition>
struct condition_is_not_boolean {
    static_assert(absent<sizeof(Condition*)>, "compare the value with something");
};

template <fixed_string Dimension>
struct barrier_under_divergent_lanes {
    static_assert(absent<Dimension>,
                  "the condition differs along this dimension: move the barrier out, or reduce the condition");
};

template <fixed_string Written, fixed_string Dimension>
struct written_under_divergent_lanes {
    static_assert(absent<Written>, "the condition differs along this dimension: give it to what is written");
};

template <fixed_string Dimension>
struct reduction_under_divergent_lanes {
    static_assert(absent<Dimension>, "the condition differs along this dimension, and a contraction or reduction needs "
                                     "every lane: move it out, or use km::select");
};

template <fixed_string FirstInput, fixed_string Dimension>
struct bound_differs_between_elements {
    static_assert(absent<Dimension>,
                  "give one integer for the whole workgroup; where elements differ, use km::while_ or km::gather");
};

template <fixed_string Dimension>
struct tile_is_already_chosen {
    static_assert(absent<Dimension>, "the grid, or a statement around this one, has the same dimension: remove one");
};

template <fixed_string Counter>
struct counter_outside_its_loop {
    static_assert(absent<Counter>,
                  "read a counter only inside the loop that it counts, or assign it to a variable there");
};

template <fixed_string Tensor, fixed_string Dimension>
struct output_lacks_grid_dimension {
    static_assert(absent<Tensor>,
                  "several workgroups would write each element: add the dimension to the tensor, or scatter");
};

template <int Factor, int Most>
struct unroll_out_of_range {
    static_assert(absent<Factor>, "unroll from 1 time to the last number, or by km::unroll_fully");
};

template <fixed_string Dimension, int Size, int Most>
struct fixed_tile_out_of_range {
    static_assert(absent<Dimension>, "give the tile a size from 1 to the last number");
};

template <fixed_string Counter>
struct range_has_no_step {
    static_assert(absent<Counter>, "give km::range a step above 0 to count up, or below 0 to count down");
};

} // namespace kernelmill::detail::mistake

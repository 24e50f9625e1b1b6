// The operators that work along each row.
#pragma once

#include "call.hpp"

#include <kernelmill/kernels/cumulative_sum.hpp>
#include <kernelmill/kernels/sample.hpp>
#include <kernelmill/kernels/top_k.hpp>

namespace kernelmill::python {

inline void run_sample(call& now) {
    auto const [logits, seeds_given, seed, temperature, top_k, top_p] = now.arguments<6>();
    tensor seeds("seeds", seeds_given);
    // PyTorch can do little with its uint64, and a sum that wraps round has the same bits in both types.
    seeds.type = seeds.type == element_type::i64 ? element_type::u64 : seeds.type;
    sample_operands const operands{now.input("logits", logits), now.output("tokens"), now.input(seeds)};
    now.run(sample, prepare_sample,
            sample_options{static_cast<std::uint64_t>(nb::cast<std::int64_t>(seed)), now.option<double>(temperature),
                           now.option<std::int64_t>(top_k), now.option<double>(top_p)},
            operands);
}

inline void run_top_k(call& now) {
    auto const [x, k] = now.arguments<2>();
    now.run(top_k, prepare_top_k, launch_options{},
            top_k_operands{now.input("x", x), now.output("values"), now.output("indices")});
}

inline void run_cumulative_sum(call& now) {
    auto const [x, out_dtype] = now.arguments<2>();
    now.run(cumulative_sum, prepare_cumulative_sum, launch_options{},
            cumulative_sum_operands{now.input("x", x), now.output("y")});
}

} // namespace kernelmill::python

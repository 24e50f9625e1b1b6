// From a staged graph to PTX.
#pragma once

#include <kernelmill/emit/walk.hpp>
#include <kernelmill/ptx/clusters.hpp>
#include <kernelmill/ptx/multiply.hpp>
#include <kernelmill/ptx/occupancy.hpp>
#include <kernelmill/ptx/rings.hpp>
#include <kernelmill/ptx/tensor_copies.hpp>

namespace kernelmill::detail::ptx {

using mma_capabilities = kind_set<capability::gathering_copies>;
using hopper_capabilities =
    kinds_plus<mma_capabilities, kind_set<capability::arrival_barriers, capability::asynchronous_multiplies,
                                          capability::tensor_stores, capability::clusters>>;

struct own_operations : ring_operations {
    using ring_operations::operator();

    void operator()(op::start_multiply const& product) const { emit_wgmma(out, target, product); }
    void operator()(op::multiply_fragments const& product) const { emit_fragment_products(out, target, product); }
    void operator()(op::open_cluster const& /*step*/) const { open_cluster(out, target); }
    void operator()(op::share_in_cluster const& step) const { share_in_cluster(out, target, step); }

    void operator()(op::finish_multiplies const& step) const {
        target.line("wgmma.wait_group.sync.aligned {};", step.pending);
    }
};

template <class Kinds, class Properties>
emitted_kernel emit_kernel(graph<Kinds, Properties> const& staged, expression_selector select) {
    backend target(*staged.data->gpu, staged.data->tiling.options, select);
    emitter out(*staged.data, target);
    if constexpr (Kinds::template has<op::start_multiply>) {
        out.store_through_ring = [&](op::store const& store) { emit_tensor_store(out, target, store); };
    }
    emit_graph(staged, out, target, own_operations{{out, target}});
    return {out.frame(), target.finish(out.frame(), bounds_of(*staged.data)), std::move(out.arguments)};
}

} // namespace kernelmill::detail::ptx

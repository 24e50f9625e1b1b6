// A graph's type says which kinds of operation it can hold, which passes it has been through, and what its target can
// do.
#pragma once

#include <kernelmill/graph/hooks.hpp>
#include <kernelmill/graph/kernel_graph.hpp>

#include <memory>

namespace kernelmill::detail {

template <class Kinds, class Properties>
struct graph {
    using kinds = Kinds;
    using properties = Properties;

    std::unique_ptr<kernel_graph> data;
    pass_observer observer;
};

/// Those that more than one pass can establish. Each pass is also the property that it has run.
namespace property {

/// Operations work on the current tiles, and no contraction or reduction is left.
struct tiled {};
/// Every LDS access is ordered against those of other waves, and the loops have their final shape.
struct synchronized {};

} // namespace property

/// What a back end can emit. They are properties too, so a pass that needs one is instantiated only where it is there.
namespace capability {

/// Barriers in LDS at which some waves arrive and others wait: mbarriers. Waves can then have different roles.
struct arrival_barriers {};
/// Matrix instructions that read LDS themselves, and run in the background.
struct asynchronous_multiplies {};
/// Tensor copies from LDS to global memory.
struct tensor_stores {};
/// Loads to LDS for which each lane gives both addresses: cp.async.
struct gathering_copies {};
/// Workgroups that run together, and can write each other's LDS.
struct clusters {};

} // namespace capability

} // namespace kernelmill::detail

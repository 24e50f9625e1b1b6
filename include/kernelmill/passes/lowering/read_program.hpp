// Turns the statements of a tile program into the tiled graph.
#pragma once

#include <kernelmill/passes/lowering/read_definition.hpp>

namespace kernelmill::detail {

struct read_program : pass {
    static constexpr std::string_view name = "read_program";
    using acts_on = op::control_kinds;
    using adds = kind_set<op::for_loop, op::set_coordinate, op::lds_load, op::lds_store, op::barrier, op::join_parts,
                          op::load_sums, op::partner>;
    using after = kind_set<read_definition>;

    KERNELMILL_INLINE static void apply(kernel_graph& data);
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/lowering/read_program.ipp>
#endif

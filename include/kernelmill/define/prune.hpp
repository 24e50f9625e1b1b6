// Which parts of a definition its stores or statements depend on.
#pragma once

#include <kernelmill/define/definition.hpp>
#include <kernelmill/define/term_queries.hpp>

namespace kernelmill::detail {

/// Without the terms, tensors, scalars and dimensions that nothing uses. The rest keep their order, but for the
/// dimensions, which come in the order in which the tensors name them, and then those that no tensor has.
KERNELMILL_INLINE definition pruned(definition const& source);

/// The tensors that may not share memory with an output, as they are not just read where it is written.
KERNELMILL_INLINE tensor_set contracted_tensors(definition const& source);

} // namespace kernelmill::detail

// Which parts of a definition its stores or statements depend on.
#pragma once

#include <kernelmill/define/definition.hpp>

namespace kernelmill::detail {

/// Without the terms, tensors, scalars and dimensions that nothing uses. The rest keep their order, but for the
/// dimensions, which come in the order in which the tensors name them, and then those that no tensor has.
KERNELMILL_INLINE definition pruned(definition const& source);

/// Where `node` holds the ids of its operands.
KERNELMILL_INLINE bounded_vector<term_id*, 4> operand_places(term_node& node);

/// The tensor, or the variable, that `node` is or gathers from; else -1.
KERNELMILL_INLINE int accessed_tensor(term_node const& node);
KERNELMILL_INLINE int accessed_variable(term_node const& node);

/// `roots` and the terms that they are computed from, each after its operands. With `element_wise`, it leaves out
/// what only contractions and reductions read.
KERNELMILL_INLINE lean_vector<term_id> terms_under(definition const& source, lean_vector<term_id> const& roots,
                                                   bool element_wise = false);

/// Bit i stands for tensor i of a definition.
using tensor_set = std::uint32_t;

/// The tensors that may not share memory with an output, as they are not just read where it is written.
KERNELMILL_INLINE tensor_set contracted_tensors(definition const& source);

} // namespace kernelmill::detail

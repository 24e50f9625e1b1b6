// What a term reads.
#pragma once

#include <kernelmill/define/definition.hpp>
#include <kernelmill/support/config.hpp>

#include <bitset>

namespace kernelmill::detail {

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

/// The variables are numbered first, and then the tensors.
inline constexpr std::size_t cell_count = most_variables + most_tensors;
using cell_set = std::bitset<cell_count>;

/// The variable or tensor that `node` is or gathers from; else -1.
KERNELMILL_INLINE int cell_of(term_node const& node);

/// That of a contraction or a reduction; else none.
KERNELMILL_INLINE dimension_set reduced_dimensions(term_node const& node);

constexpr bool can_be_unpacked(int bits) { return bits == 4 || bits == 8; }
/// If a 16-bit operand is computed from a tensor that `can_be_unpacked`, whose rows go along the sum, and otherwise
/// only from tensors and scalars: the first such. Else -1.
KERNELMILL_INLINE int narrow_source(definition const& source, term_id operand, int summed);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/define/term_queries.ipp>
#endif

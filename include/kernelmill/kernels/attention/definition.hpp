// Attention, written in the public language.
#pragma once

#include <kernelmill/kernels/attention/frame.hpp>
#include <kernelmill/support/config.hpp>

namespace kernelmill::detail {

/// Its tensors have `head` as (kv_head, group), and each row's dimensions in the order batch, kv_head, group, query.
/// The schedule must give the tiles of "query", "group" and "key".
KERNELMILL_INLINE authored_kernel define_attention(attention_kind const& kind, bool lists_by_head = false);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/kernels/attention/definition.ipp>
#endif

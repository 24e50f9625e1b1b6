// Attention, written in the public language.
#pragma once

#include <kernelmill/define/dynamic.hpp>
#include <kernelmill/support/config.hpp>

namespace kernelmill::detail {

/// All that its definition depends on.
struct attention_kind {
    element_type queries{};
    element_type keys{};
    element_type values{};
    element_type out{};
    /// The slots of a page; 0 without pages.
    int page = 0;
    /// One tile cannot hold the depth of the keys, so a loop goes along it.
    bool deep = false;
    bool query_starts = false;
    bool key_starts = false;
    bool key_lengths = false;
    bool lse = false;
    bool sinks = false;
    bool k_scales = false;
    bool v_scales = false;
    bool causal = false;
    bool window = false;
    bool soft_cap = false;
    bool large_cap = false;
    /// Then the greatest product is the greatest score.
    bool positive_scale = false;
    /// The grid may be too small for the sequences, so the kernel checks.
    bool trusts_most_queries = false;

    bool operator==(attention_kind const&) const = default;
};

/// Its tensors have `head` as (kv_head, group), and each row's dimensions in the order batch, kv_head, group, query.
/// The schedule must give the tiles of "query", "group" and "key".
KERNELMILL_INLINE dynamic define_attention(attention_kind const& kind);

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/kernels/attention_definition.ipp>
#endif

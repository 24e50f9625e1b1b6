// What tells one kernel of attention from another.
#pragma once

#include <kernelmill/kernels/attention/variant.hpp>

namespace kernelmill::detail {

/// Where tiles of queries differ in their work, the longest go first: within each head, each sequence, or the whole
/// call.
enum class attention_order : std::uint8_t { by_head, by_sequence, by_length };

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

    attention_order order = attention_order::by_sequence;
    attention_mask mask = nullptr;
    attention_score score = nullptr;

    bool operator==(attention_kind const&) const = default;
};

} // namespace kernelmill::detail

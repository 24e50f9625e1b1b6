#include <kernelmill/kernels/attention/call.hpp>
#include <kernelmill/numeric/real_bits.hpp>

#include <cmath>

namespace kernelmill::detail {

inline constexpr int most_attention_depth = 1024;
/// Of a sequence. Sums of a few such stay within an i32.
inline constexpr std::int64_t most_attention_tokens = std::int64_t{1} << 29U;

inline std::string extents_text(bounded_vector<std::int64_t, most_axes> const& extents) {
    std::string text;
    for (std::int64_t const extent : extents) {
        text += (text.empty() ? "" : ", ") + (extent < 0 ? "any" : std::to_string(extent));
    }
    return text;
}

/// If it is given. An extent of -1 may be any.
inline void check_operand(std::string_view name, operand const& given, type_set types, std::string_view axes,
                          bounded_vector<std::int64_t, most_axes> const& wanted) {
    if (!given) {
        return;
    }
    view_data const& seen = data_of(given);
    if ((just(seen.type) & types) == 0) {
        std::string choices;
        for (; types != 0; types &= types - 1) {
            choices += formatted("{}{}", choices.empty() ? "" : ", ",
                                 name_of(static_cast<element_type>(std::countr_zero(types))));
        }
        fail("attention's \"{}\" is {}; it must be one of: {}", name, name_of(seen.type), choices);
    }
    bool fits = seen.extents.size() == wanted.size() && (seen.strides.empty() || seen.strides.size() == wanted.size());
    for (std::size_t axis = 0; fits && axis < wanted.size(); ++axis) {
        fits = seen.extents[axis] >= 0 && seen.extents[axis] <= most_extent &&
               (wanted[axis] < 0 || wanted[axis] == seen.extents[axis]);
    }
    if (!fits) {
        fail("attention's \"{}\" has the extents ({}) and {} strides; it must have ({}), which here are ({})", name,
             extents_text(seen.extents), seen.strides.size(), axes, extents_text(wanted));
    }
}

inline std::int64_t key_room(attention_operands const& given) {
    return data_of(given.k).extents[1] * (given.pages ? data_of(given.pages).extents[1] : 1);
}

/// Returns the count of sequences.
inline std::int64_t check_operands(attention_operands const& given) {
    using enum element_type;
    if (!given.q || !given.k || !given.v || !given.out) {
        fail("attention needs q, k, v and out, but \"{}\" is left out", !given.q   ? "q"
                                                                        : !given.k ? "k"
                                                                        : !given.v ? "v"
                                                                                   : "out");
    }
    if (given.pages && given.key_starts) {
        fail("attention takes pages or key_starts, not both; with pages, give key_lengths");
    }
    check_operand("q", given.q, just(f16) | just(bf16), "batch, query, head, depth",
                  {given.query_starts ? 1 : -1, -1, -1, -1});
    check_operand("query_starts", given.query_starts, just(i32), "sequences + 1", {-1});
    auto const& q = data_of(given.q).extents;
    std::int64_t const sequences =
        given.query_starts ? std::max<std::int64_t>(0, data_of(given.query_starts).extents[0] - 1) : q[0];
    type_set const cached =
        just(data_of(given.q).type) | just(i8) | just(e4m3) | just(e5m2) | just(e4m3fnuz) | just(e5m2fnuz);
    std::string_view const axes = given.pages ? "page, slot, kv_head, depth" : "batch, key, kv_head, depth";
    check_operand("k", given.k, cached, axes, {given.pages ? -1 : given.key_starts ? 1 : sequences, -1, -1, q[3]});
    auto const& k = data_of(given.k).extents;
    check_operand("v", given.v, cached, axes, {k[0], k[1], k[2], -1});
    std::int64_t const width = data_of(given.v).extents[3];
    check_operand("out", given.out, just(data_of(given.q).type) | just(f32), "batch, query, head, the depth of v",
                  {q[0], q[1], q[2], width});
    check_operand("lse", given.lse, just(f32), "batch, query, head", {q[0], q[1], q[2]});
    check_operand("query_starts", given.query_starts, just(i32), "sequences + 1", {sequences + 1});
    check_operand("key_starts", given.key_starts, just(i32), "sequences + 1", {sequences + 1});
    check_operand("key_lengths", given.key_lengths, just(i32), "sequences", {sequences});
    check_operand("pages", given.pages, just(i32), "sequences, page", {sequences, -1});
    check_operand("sinks", given.sinks, just(f32), "head", {q[2]});
    check_operand("k_scales", given.k_scales, just(f32), "kv_head", {k[2]});
    check_operand("v_scales", given.v_scales, just(f32), "kv_head", {k[2]});
    if (k[2] == 0 || q[2] % k[2] != 0) {
        fail("attention has {} heads and {} kv heads; the first must be a multiple of the second", q[2], k[2]);
    }
    if (std::min(q[3], width) < 1 || std::max(q[3], width) > most_attention_depth) {
        fail("attention has depths of {} and {}; each must be from 1 to {}", q[3], width, most_attention_depth);
    }
    if (given.pages && k[1] == 0) {
        fail("attention has pages of 0 slots; a page has at least 1");
    }
    if (std::int64_t const keys = key_room(given); std::max(keys, q[1]) > most_attention_tokens) {
        fail("attention has room for {} queries and {} keys in a sequence; the limit is {}", q[1], keys,
             most_attention_tokens);
    }
    return sequences;
}

KERNELMILL_INLINE attention_call::attention_call(attention_operands const& operands, attention_options const& options) {
    std::int64_t const sequences = check_operands(operands);
    auto const& q = data_of(operands.q).extents;
    auto const& k = data_of(operands.k).extents;

    shape = {sequences,
             k[2],
             q[1],
             q[2] / k[2],
             static_cast<int>(q[3]),
             static_cast<int>(data_of(operands.v).extents[3]),
             key_room(operands)};
    kind = {.queries = data_of(operands.q).type,
            .keys = data_of(operands.k).type,
            .values = data_of(operands.v).type,
            .out = data_of(operands.out).type,
            .page = operands.pages ? static_cast<int>(k[1]) : 0,
            .deep = q[3] > 256,
            .query_starts = bool{operands.query_starts},
            .key_starts = bool{operands.key_starts},
            .key_lengths = bool{operands.key_lengths},
            .lse = bool{operands.lse},
            .sinks = bool{operands.sinks},
            .k_scales = bool{operands.k_scales},
            .v_scales = bool{operands.v_scales}};

    using axes = bounded_vector<int, 4>;
    axes const by_query = kind.query_starts ? axes{2, 1, 3} : axes{0, 2, 1, 3};
    axes const by_key = kind.key_starts ? axes{2, 1, 3} : axes{0, 2, 1, 3};
    add("q", operands.q, by_query, 2);
    add("k", operands.k, by_key);
    add("v", operands.v, by_key);
    add("out", operands.out, by_query, 2);
    add("lse", operands.lse, kind.query_starts ? axes{2, 1} : axes{0, 2, 1}, 2);
    add("query_starts", operands.query_starts, {0});
    add("key_starts", operands.key_starts, {0});
    add("key_lengths", operands.key_lengths, {0});
    add("pages", operands.pages, {0, 1});
    add("sinks", operands.sinks, {0}, 0);
    add("k_scales", operands.k_scales, {0});
    add("v_scales", operands.v_scales, {0});
    if (kind.query_starts && kind.key_starts && !kind.key_lengths) {
        arguments_.at(count_++) = {"sequences", sequences};
    }
    add_options(options);
}

KERNELMILL_INLINE void attention_call::add_options(attention_options const& options) {
    auto const is_finite = [](float number) {
        return real_bits_of_float(std::bit_cast<std::uint32_t>(number)).size() < real_bits::infinity;
    };
    auto const scale = static_cast<float>(options.scale.value_or(1 / std::sqrt(shape.depth)));
    auto const cap = static_cast<float>(options.soft_cap);
    if (!is_finite(scale) || !is_finite(cap) || cap < 0 || options.window < 0 || options.most_queries < 0) {
        fail("attention has a scale of {}, a soft_cap of {}, a window of {} and most_queries of {}; all must be "
             "finite, and only the first may be negative",
             scale, cap, options.window, options.most_queries);
    }
    kind.window = options.window != 0;
    kind.causal = options.causal || kind.window;
    kind.soft_cap = cap > 0;
    kind.large_cap = cap > 128;
    kind.positive_scale = scale > 0x1p-100F;
    kind.mask = options.mask;
    kind.score = options.score;
    // Each sequence gets lists for as many tiles as any can have.
    if (kind.mask != nullptr &&
        ((kind.query_starts && options.most_queries == 0) || (kind.key_starts && options.most_keys < 1))) {
        fail("attention with a mask needs most_queries if it has query_starts, and most_keys if it has key_starts; "
             "both from 1");
    }
    shape.room = kind.mask != nullptr && kind.key_starts ? std::min(shape.room, options.most_keys) : shape.room;
    arguments_.at(count_++) = {"scale", scale};
    if (kind.soft_cap) {
        arguments_.at(count_++) = {"soft_cap", cap};
    }
    if (kind.window) {
        shape.window = std::min(options.window, most_attention_tokens);
        arguments_.at(count_++) = {"window", shape.window};
    }
    if (kind.query_starts) {
        kind.trusts_most_queries = options.most_queries != 0;
        shape.queries = kind.trusts_most_queries ? std::min(options.most_queries, shape.queries) : shape.queries;
        arguments_.at(count_++) = {"most_queries", shape.queries};
    }
}

KERNELMILL_INLINE void attention_call::add(std::string_view name, operand const& given,
                                           bounded_vector<int, 4> const& axes, int heads) {
    if (!given) {
        return;
    }
    view_data const& seen = data_of(given);
    view_data& ordered = start_view(arguments_.at(count_++), name) = seen;
    ordered.extents = {};
    ordered.strides = {};
    for (int const axis : axes) {
        double dense = 1;
        for (std::size_t inner = axis + 1; inner < seen.extents.size(); ++inner) {
            dense *= static_cast<double>(seen.extents[inner]);
        }
        // One that is this large is refused in any case.
        auto const bounded = [](double stride) {
            return static_cast<std::int64_t>(std::clamp(stride, -0x1p62, 0x1p62));
        };
        std::int64_t const stride = seen.strides.empty() ? bounded(dense) : seen.strides[axis];
        if (axis == heads) {
            ordered.extents.push_back(shape.kv_heads);
            ordered.strides.push_back(bounded(static_cast<double>(stride) * static_cast<double>(shape.group)));
        }
        ordered.extents.push_back(axis == heads ? shape.group : seen.extents[axis]);
        ordered.strides.push_back(stride);
    }
}

} // namespace kernelmill::detail

// The operator `attention`. A variant is a C++ function, so Python chooses among ready ones by the tensors it gives.
#pragma once

#include "../../examples/attention_variants.hpp"
#include "call.hpp"

#include <nanobind/stl/optional.h>

namespace kernelmill::python {

/// An element of a (batch, head, query, key) tensor. A mask that does not read the head is evaluated once for all.
inline dynamic::value read_at(attention_place const& at, std::string_view name, element_type type, bool by_head) {
    dynamic::value const query = at.query() - at.scalar("first query", element_type::i32);
    return by_head ? at.read(name, type, {at.batch(), at.head(), query, at.key()})
                   : at.read(name, type, {at.batch(), query, at.key()});
}

enum mask_part : unsigned { shared_mask = 1, mask_by_head = 2, prefix_mask = 4, document_mask = 8, mask_sets = 16 };

template <unsigned Parts>
dynamic::value mask_of(attention_place const& at) {
    std::optional<dynamic::value> seen;
    auto const require = [&](dynamic::value const& condition) { seen = seen ? *seen && condition : condition; };
    if ((Parts & (shared_mask | mask_by_head)) != 0) {
        require(read_at(at, "mask", element_type::boolean, (Parts & mask_by_head) != 0));
    }
    if ((Parts & prefix_mask) != 0) {
        require(variants::prefix(at));
    }
    if ((Parts & document_mask) != 0) {
        require(variants::documents(at));
    }
    return seen.value();
}

inline attention_mask mask_with(unsigned parts) {
    static constexpr auto all = []<unsigned... Parts>(std::integer_sequence<unsigned, Parts...>) {
        return std::array{mask_of<Parts>...};
    }(std::make_integer_sequence<unsigned, mask_sets>());
    return parts == 0 ? nullptr : all.at(parts);
}

template <element_type Type, bool WithSlopes>
dynamic::value biased(attention_place const& at, dynamic::value const& score) {
    return (WithSlopes ? variants::alibi(at, score) : score) + cast(element_type::f32, read_at(at, "bias", Type, true));
}

template <bool WithSlopes>
attention_score score_with(tensor const& bias) {
    using enum element_type;
    if (!bias) {
        return WithSlopes ? variants::alibi : nullptr;
    }
    switch (bias.type) {
    case f16: return biased<f16, WithSlopes>;
    case bf16: return biased<bf16, WithSlopes>;
    case f32: return biased<f32, WithSlopes>;
    default: bias.refuse("f16, bf16 or f32");
    }
}

/// By PyTorch's rules. An axis that is repeated gets a stride of 0.
inline tensor broadcast(tensor given, numbers const& extents) {
    numbers strides;
    bool fits = given.rank() <= extents.size();
    for (std::size_t axis = 0; fits && axis < extents.size(); ++axis) {
        std::size_t const missing = extents.size() - given.rank();
        bool const is_repeated = axis < missing || given.extents[axis - missing] == 1;
        fits = is_repeated || given.extents[axis - missing] == extents[axis];
        strides.push_back(is_repeated ? 0 : given.strides[axis - missing]);
    }
    if (!fits) {
        given.refuse(fmt::format("one that broadcasts to ({})", listed(extents)));
    }
    given.extents = extents;
    given.strides = strides;
    return given;
}

struct variant_tensors {
    tensor mask;
    tensor bias;
    tensor slopes;
    tensor prefixes;
    tensor documents;
};

/// The library reads 0 outside an extra operand, so a wrong shape must be caught here.
inline void add_variant(call& now, variant_tensors const& given, attention_operands& operands,
                        attention_options& options) {
    auto const& q = data_of(operands.q).extents;
    auto const& k = data_of(operands.k).extents;
    auto const length_of = [](operand const& list) { return data_of(list).extents.back(); };
    if (q.size() != 4 || k.size() != 4 || (operands.pages && data_of(operands.pages).extents.size() != 2) ||
        (operands.query_starts && data_of(operands.query_starts).extents.size() != 1)) {
        return; // The library refuses these, in its own words.
    }
    std::int64_t const sequences = operands.query_starts ? length_of(operands.query_starts) - 1 : q[0];
    std::int64_t const keys = operands.key_starts ? std::min(k[1], options.most_keys)
                                                  : k[1] * (operands.pages ? length_of(operands.pages) : 1);
    auto const add = [&](tensor const& extra) {
        now.note(std::hash<std::string_view>()(extra.name));
        operands.extra.emplace_back(extra.name, now.read(extra));
    };
    if (given.mask || given.bias) {
        if (operands.query_starts || operands.key_starts || operands.key_lengths) {
            fail("a mask or a bias needs sequences of one length, so it cannot go with starts or key_lengths");
        }
        operands.extra.emplace_back("first query", keys - q[1]);
    }
    unsigned parts = 0;
    if (given.mask) {
        tensor mask = broadcast(given.mask, {sequences, q[2], q[1], keys});
        parts = mask.strides[1] == 0 ? shared_mask : mask_by_head;
        if (parts == shared_mask) {
            mask.extents = {sequences, q[1], keys};
            mask.strides = {mask.strides[0], mask.strides[2], mask.strides[3]};
        }
        add(mask);
    }
    if (given.bias) {
        add(broadcast(given.bias, {sequences, q[2], q[1], keys}));
    }
    if (given.slopes) {
        add(broadcast(given.slopes, {q[2]}));
    }
    if (given.prefixes) {
        if (options.causal || options.window != 0) {
            fail("prefixes imply a causal mask after the prefix, so they cannot go with causal or a window");
        }
        parts |= prefix_mask;
        add(broadcast(given.prefixes, {sequences}));
    }
    if (given.documents) {
        if (operands.key_starts && options.most_keys < 1) {
            fail("attention with documents needs most_keys if it has key_starts");
        }
        parts |= document_mask;
        add(broadcast(given.documents, {sequences, keys}));
    }
    options.mask = mask_with(parts);
    options.score = given.slopes ? score_with<true>(given.bias) : score_with<false>(given.bias);
}

inline void run_attention(call& now) {
    auto const [q, k, v, query_starts, key_starts, key_lengths, pages, sinks, k_scales, v_scales, mask, bias, slopes,
                prefixes, documents, scale, causal, window, soft_cap, most_queries, most_keys, out_dtype, with_lse,
                schedule] = now.arguments<24>();
    attention_operands operands{.q = now.input("q", q),
                                .k = now.input("k", k),
                                .v = now.input("v", v),
                                .out = now.output("out"),
                                .lse = now.option<bool>(with_lse) ? now.output("lse") : operand(),
                                .query_starts = now.input("query_starts", query_starts),
                                .key_starts = now.input("key_starts", key_starts),
                                .key_lengths = now.input("key_lengths", key_lengths),
                                .pages = now.input("pages", pages),
                                .sinks = now.input("sinks", sinks),
                                .k_scales = now.input("k_scales", k_scales),
                                .v_scales = now.input("v_scales", v_scales)};
    attention_options options{.scale = now.option<std::optional<double>>(scale),
                              .causal = now.option<bool>(causal),
                              .window = now.option<std::int64_t>(window),
                              .soft_cap = now.option<double>(soft_cap),
                              .most_queries = now.option<std::int64_t>(most_queries),
                              .most_keys = now.option<std::int64_t>(most_keys),
                              .schedule = now.schedule(schedule)};
    add_variant(now,
                {{"mask", mask}, {"bias", bias}, {"slopes", slopes}, {"prefixes", prefixes}, {"documents", documents}},
                operands, options);
    now.run(attention, prepare_attention, options, operands);
}

} // namespace kernelmill::python

// One pass of some tokens through the model, as a list of calls.
#pragma once

#include "calls.hpp"
#include "kernels.hpp"
#include "weights.hpp"

namespace decoder {

/// The tokens of a pass, a row for each, on the device.
struct pass {
    int rows = 0;
    km::buffer<int> tokens, positions;
    /// Where each row's key and value go in the cache.
    km::buffer<int> slots;
    /// Of whole prompts: the row at which each starts, and their end. Otherwise each row continues a sequence.
    km::buffer<int> starts;
    int longest = 1;
};

/// Any sequence's keys and values may lie in any pages.
struct paged_cache {
    int sequences = 0, pages_each = 0;
    /// (sequence, page), and (sequence).
    km::buffer<int> pages, lengths;
    /// For each layer: (slot, key or value, kv_head, depth).
    std::vector<km::buffer<km::bf16>> layers;
};

class transformer {
public:
    /// No pass has more rows than these.
    transformer(km::device const& device, config const& model, weights const& held, int rows)
        : model_(model), held_(held), rotation_{model.heads * model.depth, model.kv_heads * model.depth, model.depth,
                                                model.has_head_norms() ? 1 : 0},
          embed_(km::compile(kernels::update_residual(true, model.width), device)),
          add_(km::compile(kernels::update_residual(false, model.width), device)),
          rotate_(km::compile(kernels::rotate_and_cache_apart(rotation_), device)),
          pick_(km::compile(kernels::pick_rows(), device)) {
        auto const room = [&]<class T>(km::buffer<T>& memory, std::size_t columns) {
            memory = device.allocate<T>(rows * columns);
        };
        room(residual_, model.width);
        room(x_, model.width);
        room(added_, model.width);
        room(projected_, model.projected());
        room(qkv_, model.projected());
        room(attended_, model.heads * model.depth);
        room(hidden_, model.hidden);
        room(routes_, model.experts);
        std::vector<float> frequencies(model.projected());
        for (int column = 0; column < (model.heads + model.kv_heads) * model.depth; ++column) {
            frequencies[column] = model.frequencies[column % model.depth / 2] * (column % 2 == 0 ? -1.0F : 1.0F);
        }
        frequencies_ = device.upload(frequencies);
    }

    void add_layers(calls& list, pass const& step, paged_cache& cache) {
        int const rows = step.rows;
        auto const update = [&](km::buffer<float> const& gains, std::vector<km::argument> arguments) {
            arguments.insert(arguments.end(), {{"residual", km::view(residual_, {rows, model_.width})},
                                               {"x", km::view(x_, {rows, model_.width})},
                                               {"gains", km::view(gains, {model_.width})},
                                               {"epsilon", model_.epsilon}});
            return arguments;
        };
        km::view const added(added_, {rows, model_.width});
        list.add("embed", embed_,
                 update(held_.gains[0], {{"embedding", km::view(held_.embedding.memory, {model_.words, model_.width})},
                                         {"tokens", km::view(step.tokens, {rows})}}));
        for (int layer = 0; layer < model_.layers; ++layer) {
            layer_weights const& held = held_.layers[layer];
            add_projections(list, step, held, cache.layers[layer]);
            add_attention(list, step, cache, cache.layers[layer]);
            list.add_linear("out", {km::view(attended_, {rows, model_.heads * model_.depth}), held.out.operand, added});
            list.add("add", add_, update(held_.gains[2 * layer + 1], {{"added", added}}));
            add_mlp(list, rows, held, added);
            list.add("add", add_, update(held_.gains[2 * layer + 2], {{"added", added}}));
        }
    }

    /// Of the first `count` rows of the last pass or, if there are `picks`, of those.
    void add_logits(calls& list, int count, km::buffer<int> const& picks, km::buffer<float>& logits) {
        km::view const x(picks.empty() ? x_ : added_, {count, model_.width});
        if (!picks.empty()) {
            list.add("pick", pick_,
                     {{"x", km::view(x_, {x_.size() / model_.width, model_.width})},
                      {"picks", km::view(picks, {count})},
                      {"picked", x}});
        }
        list.add_linear("head", {x, held_.head.operand, km::view(logits, {count, model_.words})});
    }

private:
    void add_projections(calls& list, pass const& step, layer_weights const& held, km::buffer<km::bf16>& cached) {
        int const rows = step.rows, columns = 2 * model_.kv_heads * model_.depth;
        km::view const x(x_, {rows, model_.width});
        km::view const qkv(qkv_, {rows, model_.projected()});
        std::vector<km::argument> extra{{"qkv", qkv},
                                        {"cache", km::view(cached, {cached.size() / columns, columns})},
                                        {"slots", km::view(step.slots, {rows})},
                                        {"positions", km::view(step.positions, {rows})},
                                        {"frequencies", km::view(frequencies_, {model_.projected()})}};
        if (model_.has_head_norms()) {
            extra.insert(extra.end(),
                         {{"gains", km::view(held.head_gains, {model_.projected()})}, {"epsilon", model_.epsilon}});
        }
        // With few rows a launch costs most. With many, the matrix unit would stand idle during so long an epilogue.
        if (rows <= 64) {
            list.add_linear("qkv", {.x = x, .w = held.qkv.operand, .extra = extra},
                            {.epilogue = {"qkv", kernels::rotate_and_cache, rotation_}});
        } else {
            km::view const projected(projected_, {rows, model_.projected()});
            list.add_linear("qkv", {x, held.qkv.operand, projected});
            extra.emplace_back("projected", projected);
            list.add("rotate", rotate_, extra);
        }
    }

    /// Whole prompts have their keys and values at hand, and do not read the cache.
    void add_attention(calls& list, pass const& step, paged_cache const& cache, km::buffer<km::bf16> const& cached) {
        int const rows = step.rows, depth = model_.depth, all = model_.projected();
        int const queries = model_.heads * depth, keys = model_.kv_heads * depth;
        int const pages = cache.sequences * cache.pages_each;
        km::attention_operands operands;
        if (step.starts.empty()) {
            auto const in_pages = [&](int first) {
                return km::view(cached.data() + first, {pages, kernels::page_size, model_.kv_heads, depth},
                                {kernels::page_size * 2 * keys, 2 * keys, depth, 1});
            };
            operands = {.q = km::view(qkv_, {rows, 1, model_.heads, depth}, {all, all, depth, 1}),
                        .k = in_pages(0),
                        .v = in_pages(keys),
                        .out = km::view(attended_, {rows, 1, model_.heads, depth}),
                        .key_lengths = km::view(cache.lengths, {rows}),
                        .pages = km::view(cache.pages, {rows, cache.pages_each})};
        } else {
            auto const in_rows = [&](int first, int heads) {
                return km::view(qkv_.data() + first, {1, rows, heads, depth}, {0, all, depth, 1});
            };
            operands = {.q = in_rows(0, model_.heads),
                        .k = in_rows(queries, model_.kv_heads),
                        .v = in_rows(queries + keys, model_.kv_heads),
                        .out = km::view(attended_, {1, rows, model_.heads, depth})};
            if (cache.sequences > 1) {
                operands.query_starts = operands.key_starts = km::view(step.starts, {step.starts.size()});
            }
        }
        list.add("attention", km::attention, km::prepare_attention, operands,
                 {.causal = !step.starts.empty(), .most_queries = operands.query_starts ? step.longest : 0});
    }

    void add_mlp(calls& list, int rows, layer_weights const& held, km::operand const& y) {
        km::view const x(x_, {rows, model_.width});
        if (held.router.operand) {
            km::view const routes(routes_, {rows, model_.experts});
            list.add_linear("router", {x, held.router.operand, routes});
            list.add("experts", km::experts, km::prepare_experts,
                     {x, routes, held.gate.operand, held.up.operand, held.down.operand, y},
                     {.top = model_.top, .normalize = model_.normalizes_top});
        } else {
            km::view const hidden(hidden_, {rows, model_.hidden});
            list.add_linear("swiglu", {.x = x, .w = held.gate.operand, .y = hidden, .up = held.up.operand});
            list.add_linear("down", {hidden, held.down.operand, y});
        }
    }

    config const& model_;
    weights const& held_;
    km::linear_epilogue::constants rotation_;
    km::executable embed_, add_, rotate_, pick_;
    km::buffer<float> residual_, routes_, frequencies_;
    /// The residual, normalised; and what a half of a layer adds to it.
    km::buffer<km::bf16> x_, added_;
    km::buffer<km::bf16> projected_, qkv_, attended_, hidden_;
};

} // namespace decoder

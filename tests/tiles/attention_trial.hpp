// One attention loop in the many ways that users write it, with its data and the host's result.
#pragma once

#include "trial.hpp"

#include <cmath>
#include <numeric>

namespace kernelmill::test {

enum class attention_form : std::uint8_t {
    full,
    /// These four are causal.
    ranged,
    backwards,
    counted,
    branched,
    /// Two heads share each head of keys, which is found by a table.
    indexed,
    /// Each head is a sequence with a start and a length of its own.
    ragged,
    paged,
};

struct attention_shape {
    int queries = 150;
    int keys = 320;
    int depth = 64;
    /// The loop has a rule to join its parts.
    bool joins = false;
    /// Of the queries, where the loop ends by their tile.
    int causal_tile = 128;
};

class attention_trial : public trial {
public:
    static constexpr int heads = 2;
    static constexpr int page_keys = 64;

    attention_trial(attention_form form, attention_shape shape) : form_(form), shape_(shape) {
        using enum element_type;
        dynamic::value const q = input("q", bf16, {head_, query_, depth_}, queries_);
        dynamic::value const top = kernel.variable("top", f32, {head_, query_});
        dynamic::value const next = kernel.variable("next", f32, {head_, query_});
        dynamic::value const total = kernel.variable("total", f32, {head_, query_});
        dynamic::value const acc = kernel.variable("acc", f32, {head_, query_, width_});
        dynamic::value const s = kernel.variable("s", f32, {head_, query_, key_});
        dynamic::value const p = kernel.variable("p", f32, {head_, query_, key_});
        dynamic::value const scores = scale * contract(f32, q, cached("k", depth_, keys_), depth_);
        dynamic::value const v = cached("v", width_, values_);
        auto const trip = [&] {
            kernel.assign(s,
                          is_causal() ? select(kernel.index(key_) <= kernel.index(query_), scores, -infinity) : scores);
            kernel.assign(next, max(top, max(s, key_)));
            kernel.assign(p, exp(s - next));
            kernel.assign(total, total * exp(top - next) + sum(p, key_));
            kernel.assign(acc, acc * exp(top - next) + contract(f32, cast(bf16, p), v, key_));
            kernel.assign(top, next);
        };
        auto const rule = [&] {
            dynamic::value const both = max(top, earlier(top));
            kernel.assign(total, total * exp(top - both) + earlier(total) * exp(earlier(top) - both));
            kernel.assign(acc, acc * exp(top - both) + earlier(acc) * exp(earlier(top) - both));
            kernel.assign(top, both);
        };
        kernel.for_each_workgroup({tiles(1, head_), is_causal() ? tiles(shape_.causal_tile, query_) : query_}, [&] {
            kernel.assign(top, std::numeric_limits<float>::lowest());
            add_loop(trip, shape.joins ? dynamic::body(rule) : dynamic::body());
            kernel.store(output("out", bf16, {head_, query_, width_}), cast(bf16, acc / max(total, 1)));
        });
    }

    /// The weights and the result are each rounded to bf16, and no value is above 4.
    void check(device const& where, schedule const& wanted = {}) {
        std::vector<double> const found = run(where, "out", wanted);
        std::vector<double> const expected = on_host();
        auto const [ours, theirs] = std::ranges::mismatch(
            found, expected, [](double one, double other) { return std::abs(one - other) <= 4 * 0x1p-7; });
        INFO(where.name(), ", form ", static_cast<int>(form_), ": element ", ours - found.begin());
        CHECK((ours == found.end() ? 0 : *ours - *theirs) == 0);
    }

private:
    static constexpr double scale = 0x1p-6;

    bool is_causal() const { return form_ >= attention_form::ranged && form_ <= attention_form::branched; }

    dynamic::value of_head(std::string const& name, std::vector<double> const& numbers) {
        return gather(input(name, element_type::i32, {head_}, numbers), {head_ = kernel.tile_index(head_)});
    }

    /// Keys or values. What no query sees is NaN.
    dynamic::value cached(std::string const& name, dynamic::dimension const& along, std::vector<double> contents) {
        using enum attention_form;
        if (form_ == indexed) {
            dynamic::dimension const shared = dim("kv_head", heads);
            return gather(input(name, element_type::bf16, {shared, key_, along}, contents),
                          {shared = of_head("shared", {1, 1})});
        }
        if (form_ == ragged) {
            for (int row = 0; row < heads * shape_.keys; ++row) {
                if (row % shape_.keys < start_ || row % shape_.keys >= start_ + length(row / shape_.keys)) {
                    std::fill_n(&contents[static_cast<std::size_t>(row) * shape_.depth], shape_.depth, NAN);
                }
            }
            dynamic::dimension const token = dim("token", std::int64_t{heads} * shape_.keys);
            return gather(
                input(name, element_type::bf16, {token, along}, contents),
                {token = part(key_, of_head("starts", {1.0 * start_, 1.0 * shape_.keys + start_}), lengths())});
        }
        if (form_ == paged) {
            int const pages = shape_.keys / page_keys;
            dynamic::dimension const entry = dim("entry", pages);
            dynamic::dimension const page = dim("page", std::int64_t{heads} * pages);
            dynamic::dimension const slot = dim("slot", page_keys);
            auto const table = input("table", element_type::i32, {head_, entry},
                                     tabulate(heads, pages, [&](int head, int at) { return page_of(head, at); }));
            return gather(input(name, element_type::bf16, {page, slot, along}, contents),
                          {page = gather(table, {head_ = kernel.tile_index(head_), entry = kernel.tile_index(key_)}),
                           slot = kernel.index(key_) % page_keys});
        }
        return input(name, element_type::bf16, {head_, key_, along}, contents);
    }

    dynamic::value lengths() { return of_head("lengths", {1.0 * length(0), 1.0 * length(1)}); }

    void add_loop(dynamic::body const& trip, dynamic::body const& rule) {
        using enum attention_form;
        auto const last_seen = [&] { return (kernel.tile_index(query_) + 1) * shape_.causal_tile; };
        if (form_ == counted) {
            dynamic::value const tile = kernel.counter("tile");
            kernel.for_each(tile, 0, last_seen() / 64, [&] { kernel.with_tile(tiles(64, key_), tile, trip); });
        } else if (form_ == branched) {
            kernel.for_each(tiles(64, key_), [&] { kernel.if_(kernel.tile_index(key_) * 64 < last_seen(), trip); });
        } else {
            kernel.for_each(form_ == ranged      ? tiles(key_, 0, last_seen())
                            : form_ == backwards ? kernelmill::backwards(tiles(key_, last_seen()))
                            : form_ == ragged    ? tiles(key_, lengths())
                            : form_ == paged     ? tiles(tiles(page_keys, key_), lengths())
                                                 : key_,
                            trip, rule);
        }
    }

    int length(int head) const { return shape_.keys - 11 - 70 * head; }
    int page_of(int head, int entry) const { return (shape_.keys / page_keys - 1 - entry) * heads + head; }

    int row_of(int head, int key) const {
        using enum attention_form;
        return form_ == paged ? page_of(head, key / page_keys) * page_keys + key % page_keys
                              : (form_ == indexed ? 1 : head) * shape_.keys + key + (form_ == ragged ? start_ : 0);
    }

    std::vector<double> on_host() const {
        auto const size = static_cast<std::size_t>(shape_.depth);
        std::vector<double> all(queries_.size());
        for (int row = 0; row < heads * shape_.queries; ++row) {
            int const head = row / shape_.queries;
            int const seen = is_causal()                       ? std::min(row % shape_.queries + 1, shape_.keys)
                             : form_ >= attention_form::ragged ? length(head)
                                                               : shape_.keys;
            double const* const query = &queries_[row * size];
            double weights = 0;
            for (int key = 0; key < seen; ++key) {
                std::size_t const first = row_of(head, key) * size;
                double const weight = std::exp(scale * std::inner_product(query, query + size, &keys_[first], 0.0));
                weights += weight;
                for (std::size_t at = 0; at < size; ++at) {
                    all[row * size + at] += weight * values_[first + at];
                }
            }
            std::for_each_n(&all[row * size], size, [&](double& mixed) { mixed /= weights; });
        }
        return all;
    }

    attention_form form_;
    attention_shape shape_;
    int start_ = 5;
    dynamic::dimension head_ = dim("head", heads);
    dynamic::dimension query_ = dim("query", shape_.queries);
    dynamic::dimension key_ = dim("key", shape_.keys);
    dynamic::dimension depth_ = dim("depth", shape_.depth);
    dynamic::dimension width_ = dim("width", shape_.depth);
    std::vector<double> queries_ = numbers(std::size_t{heads} * shape_.queries * shape_.depth);
    std::vector<double> keys_ = numbers(std::size_t{heads} * shape_.keys * shape_.depth);
    std::vector<double> values_ = numbers(keys_.size());
};

} // namespace kernelmill::test

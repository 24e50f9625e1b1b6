#include <kernelmill/dynamic.hpp>
#include <kernelmill/kernels/attention_definition.hpp>

#include <limits>
#include <numbers>

namespace kernelmill::detail {

/// One pass over the keys with a running maximum, in powers of 2.
class attention_author {
public:
    explicit attention_author(attention_kind const& kind) : kind_(kind) {}

    dynamic define() && {
        dimension const rows = kind_.query_starts ? tiles(query_, kernel_.scalar("most_queries", i32)) : query_;
        bool const has_batch = !kind_.query_starts || !kind_.key_starts || kind_.key_lengths;
        dimension const sequences = tiles(1, batch_);
        std::vector grid{has_batch ? sequences : tiles(sequences, kernel_.scalar("sequences", i32)), tiles(1, kv_head_),
                         rows, group_, width_};
        if (kind_.causal) {
            // The longest tiles of all heads then go first.
            std::swap(grid[1], grid[2]);
        }
        kernel_.for_each_workgroup(grid, [&] {
            if (kind_.trusts_most_queries) {
                kernel_.check("a sequence has at most most_queries", query_count() <= extent(query_));
            }
            kernel_.assign(top_, std::numeric_limits<float>::lowest());
            kernel_.for_each(visible_keys(), [&] { add_tile_of_keys(); }, [&] { join_parts(); });
            finish();
        });
        return kernel_;
    }

private:
    using value = dynamic::value;
    using dimension = dynamic::dimension;
    using enum element_type;

    value place(dimension const& along) { return cast(i32, kernel_.index(along)); }
    value extent(dimension const& along) { return cast(i32, kernel_.extent(along)); }

    value start(std::string_view starts, int later = 0) {
        return gather(kernel_.tensor(starts, i32, {bound_}), {bound_ = kernel_.tile_index(batch_) + later});
    }

    value query_count() {
        return kind_.query_starts ? start("query_starts", 1) - start("query_starts") : extent(query_);
    }

    /// It is never more than there is room for.
    value key_count() {
        value const room = kind_.page != 0 ? extent(entry_) * kind_.page : extent(kind_.key_starts ? key_token_ : key_);
        if (kind_.key_lengths) {
            return min(gather(kernel_.tensor("key_lengths", i32, {batch_}), {batch_ = kernel_.tile_index(batch_)}),
                       room);
        }
        return kind_.key_starts ? min(start("key_starts", 1) - start("key_starts"), room) : room;
    }

    /// The key at which the query of that number stands.
    value own_key(value const& query) { return query + (key_count() - query_count()); }

    /// The last tile goes first, so that the trips after it need no causal mask.
    dimension visible_keys() {
        value const first = cast(i32, kernel_.tile_index(query_) * kernel_.tile_size(query_));
        value end =
            kind_.causal ? min(key_count(), own_key(first + cast(i32, kernel_.tile_size(query_)))) : key_count();
        end = kind_.query_starts ? select(first < query_count(), end, 0) : end;
        return backwards(kind_.window ? tiles(key_, own_key(first) - window() + 1, end) : tiles(key_, end));
    }

    value window() { return kernel_.scalar("window", i32); }

    /// A tensor with a row for each query.
    value by_query(std::string_view name, element_type type, std::vector<dimension> const& row) {
        std::vector all = kind_.query_starts ? std::vector{kv_head_, group_, query_token_}
                                             : std::vector{batch_, kv_head_, group_, query_};
        all.insert(all.end(), row.begin(), row.end());
        return kernel_.tensor(name, type, all);
    }

    /// The keys or the values, in the type of the queries.
    value cached(std::string_view name, element_type type, dimension const& row) {
        if (kind_.page != 0) {
            value const page =
                gather(kernel_.tensor("pages", i32, {batch_, entry_}), {entry_ = kernel_.index(key_) / kind_.page});
            return cast(kind_.queries, gather(kernel_.tensor(name, type, {page_, kv_head_, slot_, row}),
                                              {page_ = page, slot_ = kernel_.index(key_) % kind_.page}));
        }
        return cast(kind_.queries, kind_.key_starts ? gather(kernel_.tensor(name, type, {kv_head_, key_token_, row}),
                                                             {key_token_ = start("key_starts") + place(key_)})
                                                    : kernel_.tensor(name, type, {batch_, kv_head_, key_, row}));
    }

    bool scales_later() const { return kind_.positive_scale && !kind_.k_scales; }

    /// It is positive, and makes a score the exponent of 2.
    value score_factor() {
        return kind_.soft_cap   ? abs(kernel_.scalar("soft_cap", f32)) * std::numbers::log2e
               : scales_later() ? abs(kernel_.scalar("scale", f32)) * std::numbers::log2e
                                : cast(f32, kernel_.tile_size(batch_));
    }

    /// But for that factor.
    value scores() {
        value q = by_query("q", kind_.queries, {depth_});
        q = kind_.query_starts ? gather(q, {query_token_ = start("query_starts") + place(query_)}) : q;
        value products = contract(f32, q, cached("k", kind_.keys, depth_), depth_);
        if (kind_.deep) {
            value const sums = kernel_.variable("sums", f32, {batch_, kv_head_, group_, query_, key_});
            kernel_.assign(sums, 0);
            kernel_.for_each(depth_, [&] { kernel_.assign(sums, sums + products); });
            products = sums;
        }
        value scale = kernel_.scalar("scale", f32);
        scale = kind_.k_scales ? scale * kernel_.tensor("k_scales", f32, {kv_head_}) : scale;
        if (kind_.soft_cap) {
            // Near zero the sigmoid is off by 2^-23, which only a large cap shows.
            value const ratio = scale / kernel_.scalar("soft_cap", f32);
            return kind_.large_cap ? tanh(products * ratio) : multiply_add(sigmoid(products * (2 * ratio)), 2, -1);
        }
        return scales_later() ? products : products * (scale * std::numbers::log2e);
    }

    value masked(value const& score) {
        value const own = own_key(place(query_));
        value const seen = place(key_) <= own;
        return kind_.causal ? select(kind_.window ? seen && own - window() < place(key_) : seen, score, -infinity)
                            : score;
    }

    /// A weight's exponent is rounded once, and the maximum that it loses was rounded before. Past 2^26 the two could
    /// differ by enough to overflow. There only the greatest score has any weight, so a power of 2 serves as the
    /// factor.
    static value factor_for(value const& scaled, value const& factor) {
        value const exact = abs(reinterpret(f32, (reinterpret(u32, factor) + 0x7f'ffffU) & 0xff80'0000U));
        return select(abs(scaled) < 0x1p26, factor, exact);
    }

    void add_tile_of_keys() {
        value const score = scores();
        value const factor = score_factor();
        value const s = kernel_.variable("s", f32, {batch_, kv_head_, group_, query_, key_});
        value const p = kernel_.variable("p", f32, {batch_, kv_head_, group_, query_, key_});
        value const next = kernel_.variable("next", f32, {batch_, kv_head_, group_, query_});
        value const kept = kernel_.variable("kept", f32, {batch_, kv_head_, group_, query_});
        kernel_.assign(s, masked(score));
        value const greatest = max(s, key_);
        kernel_.assign(next, max(top_, greatest * factor_for(greatest * factor, factor)));
        kernel_.assign(p, exp2(multiply_add(s, factor_for(next, factor), -next)));
        kernel_.assign(kept, exp2(top_ - next));
        kernel_.assign(total_, total_ * kept + sum(p, key_));
        kernel_.assign(acc_,
                       acc_ * kept + contract(f32, cast(kind_.queries, p), cached("v", kind_.values, width_), key_));
        kernel_.assign(top_, next);
    }

    void join_parts() {
        value const both = max(top_, earlier(top_));
        kernel_.assign(total_, total_ * exp2(top_ - both) + earlier(total_) * exp2(earlier(top_) - both));
        kernel_.assign(acc_, acc_ * exp2(top_ - both) + earlier(acc_) * exp2(earlier(top_) - both));
        kernel_.assign(top_, both);
    }

    void store(value const& tensor, value const& stored, bool lacks_width) {
        if (kind_.query_starts) {
            value const first = gather(kernel_.tensor("query_starts", i32, {bound_}), {bound_ = kernel_.index(batch_)});
            kernel_.scatter(tensor, stored,
                            {query_token_ = select(place(query_) < query_count(), first + place(query_), -1)});
        } else if (lacks_width) {
            kernel_.scatter(tensor, stored, {batch_ = kernel_.index(batch_)});
        } else {
            kernel_.store(tensor, stored);
        }
    }

    void finish() {
        value const factor = score_factor();
        value const highest = select(abs(top_) < 0x1p26, top_, top_ * (factor / factor_for(top_, factor)));
        value top = highest;
        value total = total_;
        if (kind_.sinks) {
            value const sink = kernel_.tensor("sinks", f32, {kv_head_, group_}) * std::numbers::log2e;
            top = max(highest, sink);
            total = total_ * exp2(highest - top) + exp2(sink - top);
        }
        // A query that sees no key has a total of 0.
        value share = select(total == 0, 0, (kind_.sinks ? exp2(highest - top) / total : reciprocal(total)));
        share = kind_.v_scales ? share * kernel_.tensor("v_scales", f32, {kv_head_}) : share;
        store(by_query("out", kind_.out, {width_}), cast(kind_.out, acc_ * share), false);
        if (kind_.lse) {
            store(by_query("lse", f32, {}), (top + log2(total)) * std::numbers::ln2, true);
        }
    }

    attention_kind kind_;
    dynamic kernel_{"attention"};
    dimension batch_ = dynamic::dim("batch");
    dimension kv_head_ = dynamic::dim("kv_head");
    dimension group_ = dynamic::dim("group");
    dimension query_ = dynamic::dim("query");
    dimension key_ = dynamic::dim("key");
    dimension depth_ = dynamic::dim("depth");
    dimension width_ = dynamic::dim("width");
    /// Of sequences that follow each other.
    dimension query_token_ = dynamic::dim("query token");
    dimension key_token_ = dynamic::dim("key token");
    dimension bound_ = dynamic::dim("sequences + 1");
    /// Of pages, and of their table.
    dimension page_ = dynamic::dim("page");
    dimension slot_ = dynamic::dim("slot");
    dimension entry_ = dynamic::dim("entry");
    value top_ = kernel_.variable("top", f32, {batch_, kv_head_, group_, query_});
    value total_ = kernel_.variable("total", f32, {batch_, kv_head_, group_, query_});
    value acc_ = kernel_.variable("acc", f32, {batch_, kv_head_, group_, query_, width_});
};

KERNELMILL_INLINE dynamic define_attention(attention_kind const& kind) { return attention_author(kind).define(); }

} // namespace kernelmill::detail

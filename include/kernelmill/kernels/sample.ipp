#include <kernelmill/define/typed/reductions.hpp>
#include <kernelmill/kernels/rank_keys.hpp>
#include <kernelmill/kernels/sample.hpp>
#include <kernelmill/kernels/top_k.hpp>

#include <numbers>

namespace kernelmill {

namespace detail {

struct sampling_kind {
    element_type type{};
    int tile = 0;
    bool has_seeds = false;
    /// The logits are a row's greatest, and a table has their tokens.
    bool is_listed = false;

    KERNELMILL_INLINE dynamic define() const;
    bool operator==(sampling_kind const&) const = default;
};

/// Top-p needs no sort. A token is drawn, and kept if those above it have less than that share. If not, the next is
/// drawn from among those, which halves them on average.
class sampling_author {
public:
    explicit sampling_author(sampling_kind const& kind) : kind_(kind) {}

    dynamic define() && {
        kernel_.for_each_workgroup({tiles(1, row_)}, [&] {
            find_greatest();
            // The last test fails for NaN and for both infinities.
            kernel_.if_(kernel_.scalar("factor", f32) > 0 && top_ - top_ == 0, [&] {
                weigh_all_above();
                kernel_.assign(limit_, mass_ * kernel_.scalar("top_p", f32));
                kernel_.do_while(
                    [&] {
                        draw();
                        kernel_.assign(mass_, 0);
                        kernel_.if_(kernel_.scalar("top_p", f32) < 1, [&] { weigh_all_above(); });
                    },
                    mass_ > 0 && mass_ >= limit_);
            });
            value const token =
                kind_.is_listed ? of_row(kernel_.tensor("listed", i32, {row_, n_}), {n_ = token_}) : cast(i32, token_);
            kernel_.store(kernel_.tensor("tokens", i32, {row_}), token);
        });
        return kernel_;
    }

private:
    using value = dynamic::value;
    using enum element_type;

    value of_row(value const& tensor, std::vector<dynamic::indexed> places = {}) {
        places.push_back(row_ = kernel_.tile_index(row_));
        return gather(tensor, places);
    }
    value logits(std::vector<dynamic::indexed> const& places = {}) {
        return cast(f32, of_row(kernel_.tensor("logits", kind_.type, {row_, n_}), places));
    }
    /// 0 unless it is above the pivot.
    value weight(value const& logit, value const& place) {
        return select(rank_key(logit, place) > pivot_, exp2((logit - top_) * kernel_.scalar("factor", f32)), 0);
    }

    value uniform(unsigned which) {
        value const seed = kernel_.scalar("seed", u64);
        return kind_.has_seeds
                   ? random_uniform(seed + of_row(kernel_.tensor("seeds", u64, {row_})), 0U, 2 * round_ + which)
                   : random_uniform(seed, kernel_.tile_index(row_), 2 * round_ + which);
    }

    void find_greatest() {
        value const best = kernel_.variable("best", u64, {n_});
        kernel_.for_each(tiles(kind_.tile, n_),
                         [&] { kernel_.assign(best, max(best, rank_key(logits(), kernel_.index(n_)))); });
        kernel_.assign(token_, place_of_key(max(best, n_)));
        kernel_.assign(top_, logits({n_ = token_}));
    }

    /// Each place of a tile gets the sum of its column: the weights at that place in all the tiles.
    void weigh_all_above() {
        kernel_.assign(columns_, 0);
        kernel_.for_each(n_, [&] { kernel_.assign(columns_, columns_ + weight(logits(), kernel_.index(n_))); });
        kernel_.assign(mass_, sum(columns_, n_));
    }

    /// The last place with a weight whose share starts at or below `target`, plus 1; or 0. `running` becomes the scan.
    value pick(value const& weights, value const& running, value const& target, dynamic::dimension const& along) {
        kernel_.assign(running, weights);
        kernel_.scan(along, [&] { kernel_.assign(running, earlier(running) + running); });
        return max(select(weights > 0 && running - weights <= target, kernel_.index(along) + 1, 0), along);
    }

    /// First a column, and then a place in it.
    void draw() {
        auto const step = dynamic::dim("step");
        value const column = kernel_.variable("column", u32, {});
        value const left = kernel_.variable("left", f32, {});
        value const found = kernel_.variable("found", u32, {});
        kernel_.with_tile(n_, 0, [&] {
            kernel_.assign(column, pick(columns_, kernel_.variable("across", f32, {n_}), uniform(0) * mass_, n_) - 1);
            kernel_.assign(left, uniform(1) * sum(select(kernel_.index(n_) == column, columns_, 0), n_));
        });
        kernel_.assign(found, 0);
        kernel_.for_each(tiles(tiles(64, step), (kernel_.extent(n_) - column + (kind_.tile - 1)) / kind_.tile), [&] {
            value const place = kernel_.index(step) * kind_.tile + column;
            value const weights = kernel_.variable("weights", f32, {step});
            kernel_.assign(weights, weight(logits({n_ = place}), place));
            kernel_.assign(found, max(found, pick(weights, kernel_.variable("down", f32, {step}), left, step)));
            kernel_.assign(left, left - sum(weights, step));
        });
        kernel_.assign(token_, (found - 1) * kind_.tile + column);
        kernel_.assign(pivot_, rank_key(logits({n_ = token_}), token_));
        kernel_.assign(round_, round_ + 1);
    }

    sampling_kind kind_;
    dynamic kernel_{"sample"};
    dynamic::dimension row_ = dynamic::dim("row");
    dynamic::dimension n_ = dynamic::dim("n");
    value columns_ = kernel_.variable("columns", f32, {n_});
    value token_ = kernel_.variable("token", u32, {});
    value top_ = kernel_.variable("top", f32, {});
    /// The key of the last token that was drawn, and the weight of all above it.
    value pivot_ = kernel_.variable("pivot", u64, {});
    value mass_ = kernel_.variable("mass", f32, {});
    value limit_ = kernel_.variable("limit", f32, {});
    value round_ = kernel_.variable("round", u32, {});
};

KERNELMILL_INLINE dynamic sampling_kind::define() const { return sampling_author(*this).define(); }

inline launch_sequence queue_sample(device const& where, sample_operands const& operands,
                                    sample_options const& options) {
    std::string_view const name = "km::sample";
    view_data logits = required(name, "logits", operands.logits, "row, n", model_floats);
    view_data const& tokens = required(name, "tokens", operands.tokens, "row", just(element_type::i32));
    if (operands.seeds) {
        required(name, "seeds", operands.seeds, "row", just(element_type::u64));
    }
    // By their bits, so that no flag of the compiler lets NaN through.
    auto const is_within = [](double const& number, double const& most) {
        return real_bits_of(number).bits <= real_bits_of(most).bits;
    };
    if (!is_within(options.temperature, 1e30) || !is_within(options.top_p, 1) || options.top_k < 0 ||
        logits.extents[1] == 0) {
        fail("{} has a temperature of {}, top_k = {}, top_p = {} and {} logits; it needs a logit, none may be "
             "negative, the temperature is at most 1e30, and top_p is at most 1",
             name, options.temperature, options.top_k, options.top_p, logits.extents[1]);
    }
    if (options.top_k > most_top_k && options.top_k < logits.extents[1]) {
        fail("{}'s top_k is {}; it must be at most {}, or at least the {} logits", name, options.top_k, most_top_k,
             logits.extents[1]);
    }
    launch_sequence launches(where, on(options.stream, options.workspace));
    bool const is_listed = options.top_k != 0 && options.top_k < logits.extents[1] && options.temperature > 0;
    view_data listed;
    if (is_listed) {
        view_data const greatest = launches.scratch(logits.type, {logits.extents[0], options.top_k});
        listed = launches.scratch(element_type::i32, greatest.extents);
        add_top_k(launches, std::exchange(logits, greatest), greatest, listed);
    }
    double const factor = options.temperature > 0 ? std::min(std::numbers::log2e / options.temperature, 1e30) : 0;
    launches.add(
        sampling_kind{logits.type, logits.extents[1] > 1024 ? 4096 : 256, static_cast<bool>(operands.seeds), is_listed},
        {},
        {view_argument("logits", logits),
         view_argument("listed", listed),
         view_argument("tokens", tokens),
         view_argument("seeds", data_of(operands.seeds)),
         {"seed", options.seed},
         {"factor", factor},
         {"top_p", options.top_p}});
    launches.mark_main();
    return launches;
}

} // namespace detail

KERNELMILL_INLINE void sample(device const& where, sample_operands const& operands, sample_options const& options) {
    detail::queue_sample(where, operands, options).finish(true);
}

KERNELMILL_INLINE program prepare_sample(device const& where, sample_operands const& operands,
                                         sample_options const& options) {
    return detail::queue_sample(where, operands, options).finish(false).value();
}

} // namespace kernelmill

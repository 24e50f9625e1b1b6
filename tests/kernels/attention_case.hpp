// One call of km::attention with random data, and its result in f64.
#pragma once

#include "devices.hpp"
#include "variant_case.hpp"

#include <kernelmill/kernels.hpp>

#include <cmath>
#include <deque>
#include <numeric>
#include <random>

namespace kernelmill::test {

enum class key_storage : std::uint8_t { dense, lengths, starts, paged };

struct attention_case {
    /// Of each sequence. Unless they are ragged, the queries are all equal, and so are dense keys.
    std::vector<int> queries{70};
    std::vector<int> keys{150};
    int heads = 2;
    int kv_heads = 1;
    int depth = 64;
    int width = 64;
    bool ragged = false;
    key_storage storage = key_storage::dense;
    int page = 16;
    element_type type = element_type::bf16;
    /// If there is one, the keys and values have it, with scales.
    std::optional<element_type> cache = {};
    bool lse = true;
    bool sinks = false;
    /// Each row of a tensor is followed by so many unused elements.
    int gap = 0;
    /// Of the queries and keys.
    double spread = 1;
    variant_kind variant = variant_kind::none;
    attention_options options = {};
    unsigned seed = 1;
};

class attention_run {
public:
    attention_run(device const& where, attention_case given)
        : where_(where), case_(std::move(given)), random_(case_.seed),
          variant_(where, case_.variant,
                   {static_cast<int>(case_.keys.size()), case_.heads, std::ranges::max(case_.keys)}, case_.seed) {
        variant_.give_to(operands, case_.options);
        if (case_.options.mask != nullptr) {
            case_.options.most_queries = std::max(1, std::ranges::max(case_.queries));
            case_.options.most_keys = std::max(1, std::ranges::max(case_.keys));
        }
        int const sequences = static_cast<int>(case_.queries.size());
        int const longest = std::ranges::max(case_.keys);
        std::vector<int> query_starts = starts_of(case_.queries);
        int const rows = query_starts.back();
        std::array const by_query{case_.ragged ? 1 : sequences, case_.ragged ? rows : case_.queries[0], case_.heads};
        q_ = filled(rows * case_.heads * case_.depth, case_.type, case_.spread);
        operands.q = upload(q_, case_.type, by_query, case_.depth);
        operands.out = upload(std::vector(rows * case_.heads * case_.width, poison), case_.type, by_query, case_.width);
        out_ = buffers_.size() - 1;
        if (case_.lse) {
            operands.lse =
                view(element_type::f32, upload(std::vector(rows * case_.heads, poison), element_type::f32), by_query);
        }
        if (case_.ragged) {
            operands.query_starts = view(element_type::i32, upload(query_starts), {sequences + 1});
        }
        std::array const by_key = place_keys(sequences, longest);
        element_type const cache = case_.cache.value_or(case_.type);
        k_ = only_used(filled(by_key[0] * by_key[1] * case_.kv_heads * case_.depth, cache, case_.spread), case_.depth);
        v_ = only_used(filled(by_key[0] * by_key[1] * case_.kv_heads * case_.width, cache, 1), case_.width);
        operands.k = upload(k_, cache, by_key, case_.depth);
        operands.v = upload(v_, cache, by_key, case_.width);
        auto const factors = [&](bool is_given, int count, operand& place) {
            std::vector<double> const all = is_given ? filled(count, element_type::f32, 1) : std::vector(count, 1.0);
            place = is_given ? view(element_type::f32, upload(all, element_type::f32), {count}) : operand{};
            return all;
        };
        sinks_ = factors(case_.sinks, case_.heads, operands.sinks);
        k_scales_ = factors(case_.cache.has_value(), case_.kv_heads, operands.k_scales);
        v_scales_ = factors(case_.cache.has_value(), case_.kv_heads, operands.v_scales);
    }

    static constexpr double poison = 113;
    attention_operands operands;

    std::vector<double> out() const { return download(out_, case_.type); }

    attention_options& options() { return case_.options; }

    /// Within those that the sequences were made with. It is for the host's result alone.
    void shorten_keys(std::vector<int> const& keys) { case_.keys = keys; }

    void check() {
        attention(where_, operands, case_.options);
        check_result();
    }

    void check_result() const {
        std::vector<double> const found = out();
        std::vector<double> const logarithms =
            case_.lse ? download(out_ + 1, element_type::f32) : std::vector<double>{};
        int wrong = 0;
        auto const compare = [&](double ours, double expected, double tolerance, std::string_view what, int row) {
            if (ours != expected && !(std::abs(ours - expected) <= tolerance) && ++wrong == 1) {
                FAIL_CHECK(where_.name(), ": ", what, " of row ", row, " is ", ours, ", not ", expected);
            }
        };
        // Each weight is rounded once, and so is the result.
        double const rounding = case_.type == element_type::bf16 ? 0x1p-7 : 0x1p-10;
        for (int sequence = 0, row = 0; sequence < std::ssize(case_.queries); ++sequence) {
            for (int place = 0; place < case_.queries[sequence] * case_.heads; ++place, ++row) {
                expected_row const expected = on_host(sequence, place / case_.heads, row);
                for (int at = 0; at < case_.width + case_.gap; ++at) {
                    bool const exists = at < case_.width;
                    compare(found[row * (case_.width + case_.gap) + at], exists ? expected.out[at] : poison,
                            exists ? (expected.size[at] + 0x1p-10) * rounding * 1.1 : 0, "out", row);
                }
                if (case_.lse) {
                    compare(logarithms[row], expected.lse,
                            std::isinf(expected.lse) ? 0 : 1e-4 * (1 + std::abs(expected.lse)), "lse", row);
                }
            }
        }
        CHECK(wrong == 0);
    }

private:
    struct expected_row {
        std::vector<double> out;
        /// The same sums, of magnitudes.
        std::vector<double> size;
        double lse = 0;
    };

    static std::vector<int> starts_of(std::vector<int> const& lengths) {
        std::vector<int> starts(lengths.size() + 1);
        std::partial_sum(lengths.begin(), lengths.end(), starts.begin() + 1);
        return starts;
    }

    /// Gives each key its token, and returns the extents of the cache before its depth. Unused entries of the table are
    /// -1.
    std::array<int, 3> place_keys(int sequences, int longest) {
        using enum key_storage;
        int const entries = longest / case_.page + 1;
        std::vector<int> table(sequences * entries);
        std::iota(table.begin(), table.end(), 1);
        std::ranges::shuffle(table, random_);
        std::vector<int> const key_starts = starts_of(case_.keys);
        tokens_.resize(sequences);
        for (int sequence = 0; sequence < sequences; ++sequence) {
            for (int key = 0; key < case_.keys[sequence]; ++key) {
                tokens_[sequence].push_back(
                    case_.storage == paged
                        ? table[sequence * entries + key / case_.page] * case_.page + key % case_.page
                        : (case_.storage == starts ? key_starts[sequence] : sequence * longest) + key);
            }
            std::fill(table.begin() + sequence * entries + (case_.keys[sequence] + case_.page - 1) / case_.page,
                      table.begin() + (sequence + 1) * entries, -1);
        }
        if (case_.storage == starts) {
            operands.key_starts = view(element_type::i32, upload(key_starts), {sequences + 1});
            return {1, key_starts.back() + 3, case_.kv_heads};
        }
        if (case_.storage != dense) {
            operands.key_lengths = view(element_type::i32, upload(case_.keys), {sequences});
        }
        if (case_.storage == paged) {
            operands.pages = view(element_type::i32, upload(table), {sequences, entries});
            return {sequences * entries + 1, case_.page, case_.kv_heads};
        }
        return {sequences, longest, case_.kv_heads};
    }

    std::vector<double> filled(int count, element_type type, double spread) {
        std::vector<double> all(count);
        for (double& number : all) {
            double const drawn = std::clamp(std::normal_distribution()(random_), -3.0, 3.0) * spread;
            number = detail::decode(type, detail::encode(type, detail::is_integer(type) ? std::round(drawn) : drawn));
        }
        return all;
    }

    /// The tokens of no sequence become NaN.
    std::vector<double> only_used(std::vector<double> const& all, int depth) const {
        std::vector<double> kept(all.size(), case_.cache == element_type::i8 ? 100 : NAN);
        for (std::vector<int> const& sequence : tokens_) {
            for (int const token : sequence) {
                std::copy_n(all.begin() + token * case_.kv_heads * depth, case_.kv_heads * depth,
                            kept.begin() + token * case_.kv_heads * depth);
            }
        }
        return kept;
    }

    template <class Number>
    buffer<std::byte>& upload(std::vector<Number> const& numbers, element_type type = element_type::i32) {
        std::size_t const width = detail::bytes_of(type);
        std::vector<std::byte> bytes(numbers.size() * width);
        for (std::size_t at = 0; at < numbers.size(); ++at) {
            std::uint64_t const bits = detail::encode(type, static_cast<double>(numbers[at]));
            std::memcpy(&bytes[at * width], &bits, width);
        }
        return buffers_.emplace_back(where_.upload(bytes));
    }

    operand upload(std::vector<double> const& numbers, element_type type, std::array<int, 3> outer, int depth) {
        int const pitch = depth + case_.gap;
        std::vector<double> spaced(numbers.size() / depth * pitch, poison);
        for (std::size_t at = 0; at < numbers.size(); ++at) {
            spaced[at / depth * pitch + at % depth] = numbers[at];
        }
        return view(type, upload(spaced, type), {outer[0], outer[1], outer[2], depth},
                    {outer[1] * outer[2] * pitch, outer[2] * pitch, pitch, 1});
    }

    std::vector<double> download(std::size_t which, element_type type) const {
        std::vector<std::byte> const bytes = where_.download(buffers_[which]);
        std::size_t const width = detail::bytes_of(type);
        std::vector<double> numbers(bytes.size() / width);
        for (std::size_t at = 0; at < numbers.size(); ++at) {
            std::uint64_t bits = 0;
            std::memcpy(&bits, &bytes[at * width], width);
            numbers[at] = detail::decode(type, bits);
        }
        return numbers;
    }

    expected_row on_host(int sequence, int query, int row) const {
        attention_options const& options = case_.options;
        int const head = row % case_.heads;
        int const kv_head = head / (case_.heads / case_.kv_heads);
        int const own = query + case_.keys[sequence] - case_.queries[sequence];
        std::vector<std::pair<double, int>> scores;
        double top = case_.sinks ? sinks_[head] : -HUGE_VAL;
        for (int key = 0; key < case_.keys[sequence]; ++key) {
            if (((options.causal || options.window != 0) && key > own) ||
                (options.window != 0 && key <= own - options.window) || !variant_.sees(sequence, head, own, key)) {
                continue;
            }
            int const cached = tokens_[sequence][key] * case_.kv_heads + kv_head;
            double const* const first = q_.data() + row * case_.depth;
            double score = std::inner_product(first, first + case_.depth, k_.data() + cached * case_.depth, 0.0) *
                           options.scale.value_or(1 / std::sqrt(case_.depth)) * k_scales_[kv_head];
            score = options.soft_cap != 0 ? options.soft_cap * std::tanh(score / options.soft_cap) : score;
            top = std::max(top, scores.emplace_back(variant_.changed(sequence, head, own, key, score), cached).first);
        }
        double total = case_.sinks ? std::exp(sinks_[head] - top) : 0;
        for (auto const& [score, cached] : scores) {
            total += std::exp(score - top);
        }
        expected_row expected{std::vector<double>(case_.width), std::vector<double>(case_.width),
                              top + std::log(total)};
        for (auto const& [score, cached] : scores) {
            double const weight = std::exp(score - top) / total * v_scales_[kv_head];
            for (int at = 0; at < case_.width; ++at) {
                expected.out[at] += weight * v_[cached * case_.width + at];
                expected.size[at] += std::abs(weight * v_[cached * case_.width + at]);
            }
        }
        return expected;
    }

    device where_;
    attention_case case_;
    std::mt19937 random_;
    variant_case variant_;
    std::deque<buffer<std::byte>> buffers_;
    /// Its place among those. The next is that of `lse`.
    std::size_t out_ = 0;
    /// By sequence and key, its row of the cache.
    std::vector<std::vector<int>> tokens_;
    std::vector<double> q_, k_, v_, sinks_, k_scales_, v_scales_;
};

} // namespace kernelmill::test

// The variants that attention is tested with: each as the library takes it, and on the host.
#pragma once

#include "../../examples/attention_variants.hpp"

#include <random>

namespace kernelmill::test {

/// `bands` has holes that differ by head, and a bias for each score.
enum class variant_kind : std::uint8_t { none, alibi, prefix, documents, bands };

class variant_case {
public:
    /// The keys are those of the longest sequence.
    variant_case(device const& where, variant_kind kind, std::array<int, 3> sequences_heads_keys, unsigned seed)
        : kind_(kind), extents_(sequences_heads_keys) {
        auto const [sequences, heads, keys] = extents_;
        std::mt19937 random(seed);
        reals_.resize(kind == variant_kind::bands ? sequences * heads * bias_rows * keys : heads);
        std::ranges::generate(reals_, [&] { return std::uniform_real_distribution(0.0F, 0.5F)(random); });
        integers_.resize(sequences * std::max(keys, 1));
        for (int document = 0; std::int32_t& next : integers_) {
            document += random() % 200 == 0 ? 1 : 0;
            next = kind == variant_kind::prefix ? static_cast<int>(random() % (keys + 9)) : document;
        }
        real_buffer_ = where.upload(reals_);
        integer_buffer_ = where.upload(integers_);
    }

    void give_to(attention_operands& operands, attention_options& options) const {
        auto const [sequences, heads, keys] = extents_;
        switch (kind_) {
        case variant_kind::alibi:
            options.score = variants::alibi;
            operands.extra = {{"slopes", view(real_buffer_, {heads})}};
            break;
        case variant_kind::prefix:
            options.mask = variants::prefix;
            operands.extra = {{"prefixes", view(integer_buffer_, {sequences})}};
            break;
        case variant_kind::documents:
            options.mask = variants::documents;
            operands.extra = {{"documents", view(integer_buffer_, {sequences, keys})}};
            break;
        case variant_kind::bands:
            options.mask = [](attention_place const& at) {
                return (at.key() / at.scalar("band", element_type::i32) + at.head()) % 3 != 1;
            };
            options.score = [](attention_place const& at, dynamic::value const& score) {
                return score - at.read("bias", element_type::f32, {at.batch(), at.head(), at.query(), at.key()});
            };
            operands.extra = {{"band", band},
                              {"bias", view(real_buffer_, {sequences, heads, bias_rows, keys},
                                            {heads * keys * bias_rows, keys * bias_rows, 1, bias_rows})}};
            break;
        default: break;
        }
    }

    bool sees(int sequence, int head, int query, int key) const {
        auto const document = [&](int place) { return place < 0 ? 0 : integers_[sequence * extents_[2] + place]; };
        switch (kind_) {
        case variant_kind::prefix: return key <= query || key < integers_[sequence];
        case variant_kind::documents: return document(query) == document(key);
        case variant_kind::bands: return (key / band + head) % 3 != 1;
        default: return true;
        }
    }

    double changed(int sequence, int head, int query, int key, double score) const {
        if (kind_ == variant_kind::bands && query >= 0 && query < bias_rows) {
            return score - reals_[((sequence * extents_[1] + head) * extents_[2] + key) * bias_rows + query];
        }
        return kind_ == variant_kind::alibi ? score + reals_[head] * (key - query) : score;
    }

private:
    static constexpr int band = 140;
    /// Later queries read past the bias, and get 0.
    static constexpr int bias_rows = 200;

    variant_kind kind_;
    std::array<int, 3> extents_;
    std::vector<float> reals_;
    std::vector<std::int32_t> integers_;
    buffer<float> real_buffer_;
    buffer<std::int32_t> integer_buffer_;
};

} // namespace kernelmill::test

#include <kernelmill/kernels/attention/schedule.hpp>
#include <kernelmill/kernels/sequence.hpp>
#include <kernelmill/schedule/resources.hpp>

#include <bit>
#include <cmath>
#include <numeric>

namespace kernelmill::detail {

class attention_scheduler {
public:
    attention_scheduler(target_info const& gpu, attention_kind& kind, attention_shape const& shape,
                        schedule const& wanted)
        : gpu_(gpu), unit_(instruction_for(gpu, {kind.queries, kind.queries}, 0)), kind_(kind), shape_(shape),
          wanted_(wanted) {}

    schedule complete() && {
        depth_ = suggest("depth", kind_.deep ? 64 : round_up(shape_.depth, std::max(16, unit_.k)));
        // The values' depth is cut where a wave's sums would not fit, and each part computes the scores again.
        std::int64_t const parts = ceil_divide(shape_.width, widest_sums());
        width_ = suggest("width", round_up(ceil_divide(shape_.width, parts), 16));
        // Few queries leave room in the tile for the other heads of their group, which then share the loads of the
        // keys.
        group_ = suggest("group", shape_.queries < 64 ? std::min<std::int64_t>(power_above(shape_.group), 64) : 1);
        query_ = suggest("query", std::max<std::int64_t>(1, usual_rows() / group_));
        std::int64_t const rows = query_ * group_;
        if (wanted_.waves_of("query") + wanted_.waves_of("key") + wanted_.waves_of("width") == 0) {
            choose_waves(rows);
        }
        key_ = suggest("key", usual_keys());
        kind_.order = kind_.causal && !kind_.window ? attention_order::by_sequence : attention_order::by_head;
        if (unit_.reads_lds() && !kind_.deep && !is_decoding()) {
            choose_persistence();
        } else if (is_decoding()) {
            choose_split();
        }
        // A score that is NaN reaches the result through its weight, but a user's own maximum would drop it. A mask
        // must come out the same in the kernel that lists its tiles.
        code_options options = wanted_.options();
        options.ignore_nan = options.ignore_nan || (kind_.score == nullptr && kind_.mask == nullptr);
        options.fuse_multiply_adds = options.fuse_multiply_adds || (kind_.score != nullptr && kind_.mask == nullptr);
        return wanted_.options(options);
    }

private:
    static constexpr int most_parts = 64;

    /// Returns the tile, whoever gave it.
    std::int64_t suggest(std::string_view dimension, std::int64_t tile) {
        if (!wanted_.settings.find(dimension).tile.given) {
            wanted_ = wanted_.tile(dimension_value{dimension, tile});
        }
        return std::clamp<std::int64_t>(wanted_.tile_of(dimension), 1, most_tile);
    }

    /// No operand is gathered or converted, so the loop needs few registers beside its sums.
    bool is_plain() const { return kind_.page == 0 && group_ == 1 && !converts(); }
    bool converts() const { return kind_.keys != kind_.queries || kind_.values != kind_.queries; }

    int widest_sums() const {
        bool const is_bare = shape_.queries >= 64 && is_plain() && !kind_.soft_cap && !kind_.query_starts && !kind_.lse;
        return gpu_.wave_size > 32 || (gpu_.block_reads && is_bare) ? 256 : 128;
    }

    std::int64_t usual_rows() const {
        std::int64_t const longest = std::max(depth_, width_);
        std::int64_t most = kind_.deep ? 64 : 128;
        if (unit_.reads_lds()) {
            // At small depths the exponentials set the pace, and a third wave hides more of them.
            most = longest <= 64 && is_plain() && !kind_.deep ? 192 : most;
            most = longest > 128 && !is_plain() ? 64 : most;
        } else if (!kind_.deep) {
            // Where registers run out, the queries must fit in LDS.
            most = is_plain() && longest <= 128 && gpu_.wave_size > 32 && !kind_.query_starts ? 256
                   : longest > 128                                                            ? 64
                                                                                              : most;
        }
        return std::clamp<std::int64_t>(power_above(shape_.queries * group_), unit_.m, most);
    }

    void choose_waves(std::int64_t rows) {
        std::int64_t const waves = std::clamp<std::int64_t>(rows / unit_.m, 1, runs_in_pairs() ? 4 : 8);
        wanted_ = wanted_.waves(dimension_value{"query", waves});
        // One warp alone has too few registers to copy, or to convert, all the keys and values.
        if (gpu_.block_reads && waves < 4) {
            wanted_ = wanted_.waves(dimension_value{"width", std::gcd(4 / waves, width_ / 16)});
        }
    }

    /// What leaves registers for the scores of two blocks of rows.
    std::int64_t keys_in_pairs() const { return width_ > 96 ? 48 : 64; }

    /// With mma.sync, a wave that has two blocks of rows reads each key half as often. That takes two workgroups on a
    /// compute unit, so that each SIMD still has a wave to multiply while another does its softmax.
    bool runs_in_pairs() const {
        std::int64_t const elements = query_ * depth_ + 2 * keys_in_pairs() * (depth_ + width_);
        return gpu_.block_reads && query_ == 128 && is_plain() && !kind_.query_starts && !kind_.deep && width_ <= 128 &&
               2 * elements * bytes_of(kind_.queries) <= gpu_.lds_bytes;
    }

    std::int64_t usual_keys() const {
        if (runs_in_pairs()) {
            return keys_in_pairs();
        }
        std::int64_t const longest = kind_.deep ? 256 : std::max(depth_, width_);
        if (unit_.reads_lds()) {
            if (is_decoding() && longest <= 128) {
                // A trip's latency limits shallow heads. Pages make a workgroup slow to start, which a second one
                // hides.
                return (kind_.page != 0 && count_tiles() >= 6 * gpu_.compute_units ? 64 : 128) +
                       (longest <= 64 ? 64 : 0);
            }
            return longest <= 128 ? 128 : 64;
        }
        if (gpu_.block_reads && is_decoding() && !converts() && longest <= 128) {
            return 64;
        }
        // Each warp converts a whole tile of keys in its registers.
        if (gpu_.block_reads && is_decoding() && converts() && kind_.page == 0 && longest > 128) {
            return 16;
        }
        // A longer tile spreads the scaling of the sums over more keys. Operands that come through registers leave no
        // room.
        if (gpu_.direct_bytes == widest_access_bytes && longest <= 128 && is_plain() &&
            (!kind_.query_starts || (gpu_.block_reads && longest == 128))) {
            return gpu_.wave_size > 32 ? 128 : 64;
        }
        return longest <= (gpu_.wave_size > 32 ? 128 : 64) ? 64 : 32;
    }

    bool is_decoding() const { return query_ * group_ <= unit_.m; }

    double count_tiles() const {
        return static_cast<double>(shape_.sequences * shape_.kv_heads) *
               static_cast<double>(ceil_divide(shape_.group, group_) * ceil_divide(shape_.queries, query_) *
                                   ceil_divide(shape_.width, width_));
    }

    /// Decoding is limited by memory, which only all compute units together keep busy. So the keys are shared out in
    /// the power of two that leaves least of the last round empty, for what the parts cost.
    void choose_split() {
        if (wanted_.split() != 0 || wanted_.settings.streams || wanted_.options().persistent == persistence::on) {
            return;
        }
        auto const trips = static_cast<double>(
            ceil_divide(kind_.window ? std::min(shape_.room, shape_.window + key_) : shape_.room, key_));
        // As so many trips: starting a part, and joining it to the others.
        double const start = 2;
        double const join = 0.3;
        auto const time_with = [&](int split) {
            double const rounds = std::ceil(count_tiles() * split / gpu_.compute_units);
            return rounds * (std::ceil(trips / split) + start) + join * split;
        };
        int best = 1;
        for (int split = 2; split <= most_parts; split *= 2) {
            best = time_with(split) < 0.93 * time_with(best) ? split : best;
        }
        wanted_ = wanted_.split(best);
    }

    /// A workgroup that persists loads for its next tile while it ends this one. With lengths that only the device
    /// knows, the hardware deals the tiles more evenly.
    void choose_persistence() {
        double const tiles = count_tiles();
        code_options options = wanted_.options();
        if (options.persistent == persistence::chosen && wanted_.split() == 0 && tiles > 2 * gpu_.compute_units &&
            !kind_.query_starts && !kind_.key_starts && !kind_.key_lengths) {
            options.persistent = persistence::on;
            wanted_ = wanted_.options(options);
        }
        // The longest tiles of the whole call first come out most even, but then only the heads of a group meet in the
        // cache. With many rounds of tiles, evenness matters less.
        if (options.persistent == persistence::on && kind_.causal && !kind_.window) {
            kind_.order = shape_.group < 4 && tiles > 12 * gpu_.compute_units ? attention_order::by_head
                                                                              : attention_order::by_length;
        }
    }

    target_info const& gpu_;
    matrix_instruction const& unit_;
    attention_kind& kind_;
    attention_shape const& shape_;
    schedule wanted_;
    /// The tiles.
    std::int64_t depth_ = 0;
    std::int64_t width_ = 0;
    std::int64_t group_ = 1;
    std::int64_t query_ = 1;
    std::int64_t key_ = 1;
};

KERNELMILL_INLINE schedule attention_schedule(target_info const& gpu, attention_kind& kind,
                                              attention_shape const& shape, schedule const& wanted) {
    return attention_scheduler(gpu, kind, shape, wanted).complete();
}

} // namespace kernelmill::detail

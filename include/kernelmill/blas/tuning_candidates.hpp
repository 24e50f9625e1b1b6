// What the tuner tries. Each round changes one setting of the best schedule so far; a new setting needs one more row.
#pragma once

#include <string_view>

namespace kernelmill::detail {

struct tuning_round {
    /// As in a schedule's text.
    std::string_view key;
    /// With spaces between them. {m} and {n} stand for the best tile so far.
    std::string_view values;
};

/// Those that matter most come first, as time may run out. What a target refuses, or generates the same code for, costs
/// only milliseconds.
inline constexpr tuning_round tuning_rounds[]{
    {"tile", "256x256 256x128 128x256 128x128 256x192 192x256 192x192 240x128 224x128 208x128 192x128 176x128 160x128 "
             "144x128 112x128 96x128 80x128 128x192 128x160 "
             "256x64 64x256 128x64 96x64 64x128 64x80 64x64 48x64 64x48 128x32 32x128 64x32 32x64 32x32 128x16 16x128 "
             "64x16 16x64 32x16 16x32 16x16"},
    {"split", "1 stream-k 2 3 4 8"},
    {"cluster", "1x1 1x2 2x1"},
    {"tile", "{m}x{n}x32 {m}x{n}x64 {m}x{n}x128 {m}x{n}x256 {m}x{n}x512"},
    {"stages", "1 2 3 4 5 6 8"},
    {"waves", "1x1 1x2 2x1 2x2 1x4 4x1 2x4 4x2"},
    {"operands", "registers direct mover"},
    {"scales", "lds direct exchange"},
    {"persistent", "off on"},
    {"band", "1 2 4 8 16"},
    {"chiplets", "1"},
    {"store_through_lds", "on"},
    {"transposing_reads", "off"},
};

} // namespace kernelmill::detail

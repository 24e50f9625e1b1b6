// Which contractions and data paths a target has, and the room that their operands take in LDS.
#pragma once

#include <kernelmill/define/options.hpp>
#include <kernelmill/target/target.hpp>

namespace kernelmill::detail {

/// The target as one kernel sees it. That is `in_lanes` if its tiles, or its other contractions, do not suit the blocks
/// of mma in f64. It then multiplies f64 and f32 by multiply-adds.
constexpr target_info for_kernel(target_info gpu, code_options const& options, bool in_lanes) {
    gpu.allows_tf32 = options.tf32 && !in_lanes;
    gpu.allows_double_mma = !in_lanes;
    return gpu;
}

/// The fastest instruction that divides a tile of `depth`; failing that, the shallowest; null if the target has none
/// for these types. One that takes scales also serves without.
constexpr matrix_instruction const* find_instruction(target_info const& gpu, product_types types, int depth,
                                                     bool large = false) {
    matrix_instruction const* shallowest = nullptr;
    for (matrix_instruction const& unit : gpu.matrix_instructions) {
        if (((just(types.a) | just(types.b)) & ~unit.inputs) != 0 || (types.block != 0 && types.block != unit.block) ||
            unit.is_large() != large || types.promoted % unit.k != 0 || !gpu.allows(unit)) {
            continue;
        }
        // No shallower instruction has the layout, or the precision, of these.
        if (depth % unit.k == 0 || unit.is_tf32 || unit.is_double_mma()) {
            return &unit;
        }
        shallowest = shallowest == nullptr || unit.k < shallowest->k ? &unit : shallowest;
    }
    return shallowest;
}

/// The target has one.
constexpr matrix_instruction const& instruction_for(target_info const& gpu, product_types types, int depth,
                                                    bool large = false) {
    return *find_instruction(gpu, types, depth, large);
}

/// `unit`, which is one of the target's, or its form with fewer columns if a tile has just so many.
constexpr matrix_instruction const& with_columns(target_info const& gpu, matrix_instruction const& unit, int columns) {
    matrix_instruction const* found = &unit;
    for (matrix_instruction const& other : gpu.matrix_instructions) {
        found = other.n == columns && other.n < unit.n && other.inputs == unit.inputs && other.family == unit.family
                    ? &other
                    : found;
    }
    return *found;
}

/// Whether the sums of both can be in one kernel.
constexpr bool sum_alike(matrix_instruction const& one, matrix_instruction const& other) {
    return one.accumulator_layout() == other.accumulator_layout() && one.reads_lds() == other.reads_lds();
}

constexpr bool offers(target_info const& gpu, data_path path) {
    return path == data_path::direct ? gpu.direct_bytes != 0 : path != data_path::mover || gpu.tensor_copy_rank != 0;
}

/// Only where lanes hold the scales of different blocks is there anything to exchange.
constexpr bool offers(matrix_instruction const& unit, scale_path path) {
    return path != scale_path::exchange || unit.family == matrix_family::mfma;
}

/// Text that the compiler can make too.
struct offer_text : bounded_vector<char, 255> {
    constexpr void add(std::string_view before_all_but_first, std::string_view more) {
        for (std::string_view const part : {empty() ? std::string_view{} : before_all_but_first, more}) {
            for (char const letter : part) {
                push_back(letter);
            }
        }
    }
    constexpr std::string_view view() const { return {begin(), size()}; }
};

/// With scales in such blocks; 0 for none.
constexpr auto multiplied_types(target_info const& gpu, int block) {
    bounded_vector<element_type, std::size(all_elements)> found;
    for (unsigned number = 0; number < std::size(all_elements); ++number) {
        if (auto const type = static_cast<element_type>(number);
            find_instruction(gpu, {type, type, block}, 0) != nullptr) {
            found.push_back(type);
        }
    }
    return found;
}

/// As in "f16, bf16, e4m3, e5m2; in blocks of 32: e4m3, e5m2".
constexpr offer_text offered_types(target_info const& gpu) {
    offer_text text;
    for (auto const& [block, heading] :
         {std::pair<int, std::string_view>{0, ""}, {16, "; in blocks of 16: "}, {32, "; in blocks of 32: "}}) {
        std::string_view separator = heading;
        for (element_type const type : multiplied_types(gpu, block)) {
            text.add(separator, name_of(type));
            separator = ", ";
        }
    }
    return text;
}

inline constexpr std::string_view data_path_names[]{"chosen", "registers", "direct", "mover"};

/// Those of the same kind as the one that is `lacking`.
constexpr offer_text offered_paths(target_info const& gpu, std::string_view lacking) {
    offer_text text;
    if (lacking == "exchange") {
        text.add({}, "lds, direct");
        return text;
    }
    for (data_path const path : {data_path::registers, data_path::direct, data_path::mover}) {
        if (offers(gpu, path)) {
            text.add(", ", data_path_names[static_cast<int>(path)]);
        }
    }
    return text;
}

/// In LDS, sixteen elements of 6 bits take the room of 16 bytes.
constexpr int lds_bits_of(element_type type) { return bits_of(type) == 6 ? 8 : bits_of(type); }
constexpr int lds_bytes_of(element_type type, int elements) { return elements * lds_bits_of(type) / 8; }
/// How many elements of the wider operand so many bytes of a row hold.
constexpr int depth_in(int row_bytes, product_types types) {
    return 8 * row_bytes / (lds_bits_of(types.a) > lds_bits_of(types.b) ? lds_bits_of(types.a) : lds_bits_of(types.b));
}

/// AMD's tensor mover can skip bytes after each power of two of them, up to 1024.
constexpr int padding_interval(int row_bytes) { return std::gcd(row_bytes, 1024); }
constexpr int padded_row_bytes(int row_bytes) {
    return row_bytes + row_bytes / padding_interval(row_bytes) * widest_access_bytes;
}

} // namespace kernelmill::detail

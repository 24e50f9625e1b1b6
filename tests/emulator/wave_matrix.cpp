// Runs each WMMA instruction on random operands, placed in lanes as an outside source says, against a plain product.
#include "layouts.hpp"

#include <fmt/core.h>

#include <map>
#include <numeric>
#include <random>

namespace {

using harness::element;
using harness::layout;

auto const shared = harness::optional_path("KERNELMILL_SHARED", "WMMA layouts (needs reference/)");

/// How the scales of one factor lie. A block of 128 means that there are none.
struct scaling {
    int block = 128;
    int first_lane = 0;
    /// The codes of 1 and 2.
    std::array<std::uint32_t, 2> codes = {127, 128};
};

/// The data has a row for each register. A is in v[16:31], B in v[32:47], C in v[48:63], and scales in v[12:15].
int first_register(char matrix) { return 16 * (matrix - 'A' + 1); }

void put(std::vector<std::uint32_t>& data, int first, int lane, int first_bit, int bits, std::uint64_t value) {
    for (int bit = first_bit; bit < first_bit + bits; ++bit, value >>= 1U) {
        std::uint32_t& word = data.at((first + bit / 32) * 32 + lane);
        word = (word & ~(1U << bit % 32)) | static_cast<std::uint32_t>(value & 1U) << bit % 32;
    }
}

std::vector<std::uint32_t> run_instruction(layout const& shape, std::vector<std::uint32_t> const& data) {
    auto const each_register = [&](char const* access) {
        return fmt::format(".set at, 12\n.rept 52\n{} offset:128 * at - 4096\n.set at, at + 1\n.endr\n{}\n", access,
                           shape.processor.starts_with("gfx11") ? "s_waitcnt vmcnt(0)" : "s_wait_loadcnt 0");
    };
    auto const registers = [&](char matrix) { return harness::registers_of(shape, matrix, first_register(matrix)); };
    std::string const multiply = fmt::format("{0} {1}, {2}, {3}, {1}{4}\n", shape.instruction, registers('C'),
                                             registers('A'), registers('B'), shape.modifiers);
    return harness::snippet{.body = "v_add_nc_u32 v1, 4096, v1\n" + each_register("global_load_b32 v[at], v1, s[4:5]") +
                                    multiply + each_register("global_store_b32 v1, v[at], s[4:5]"),
                            .processor = shape.processor,
                            .work_items = 32,
                            .data = data}
        .run_clean();
}

void check_layout(layout const& shape, std::array<scaling, 2> const& scales = {}) {
    INFO(shape.processor, " ", shape.instruction, shape.modifiers);
    std::mt19937 random(shape.elements.size());
    // What no element covers must stay as it is.
    std::vector<std::uint32_t> data(64 * 32, 0x12345678);
    std::array<std::array<std::array<int, 8>, 32>, 2> doublings{};
    for (int which = 0; which < 2 && scales[0].block != 128; ++which) {
        for (int lane = 0; lane < 32; ++lane) {
            for (int block = 0; block < 8; ++block) {
                int& doubled = doublings[which][(lane + scales[which].first_lane) % 32][block] =
                    static_cast<int>(random() % 2);
                put(data, 12 + 2 * which, lane, 8 * block, 8, scales[which].codes[doubled]);
            }
        }
    }
    // By matrix, by row or for B by column, then by the other index.
    std::vector<std::array<std::array<int, 128>, 32>> values(3);
    // An element may be in several lanes.
    std::map<std::tuple<char, int, int>, int> drawn;
    for (element const& place : shape.elements) {
        int const which = place.matrix - 'A';
        // bf16 holds sums of up to 256 exactly.
        int const value = drawn.try_emplace({place.matrix, place.row, place.column}, random() % 5).first->second -
                          (shape.types[which].starts_with('u') ? 0 : 2);
        auto const [line, other] = which == 1 ? std::pair(place.column, place.row) : std::pair(place.row, place.column);
        values[which][line][other] = value * (which == 2 ? 1 : 1 + doublings[which][line][other / scales[which].block]);
        put(data, first_register(place.matrix), place.lane, place.first_bit, place.bits,
            harness::bits_of(value, shape.types[which], shape.processor));
    }
    std::vector<std::uint32_t> const found = run_instruction(shape, data);
    for (element const& place : shape.elements) {
        if (place.matrix == 'C') {
            auto const& row = values[0][place.row];
            int const sum = std::inner_product(row.begin(), row.end(), values[1][place.column].begin(),
                                               values[2][place.row][place.column]);
            put(data, first_register('C'), place.lane, place.first_bit, place.bits,
                harness::bits_of(sum, shape.types[2], shape.processor));
        }
    }
    CHECK(found == data);
}

/// From the tables of the CDNA5 ISA guide, element by element of the matrices.
layout by_rule(std::string const& name, int rows, int depth, std::array<std::string, 3> const& types,
               std::string const& modifiers = "") {
    layout shape{name, "gfx1250", types, {}, modifiers};
    for (int const which : {0, 1}) {
        int const bits = harness::width_of(types[which]);
        int const run = bits == 32 ? 2 : bits < 8 ? 32 : name.ends_with("f8f6f4") ? 16 : 8;
        for (int line = 0; line < (which == 0 ? rows : 16); ++line) {
            for (int k = 0; k < depth; ++k) {
                int const slot = line / 16 * depth / 2 + k / (2 * run) * run + k % run;
                shape.elements.push_back({"AB"[which], which == 0 ? line : k, which == 0 ? k : line, 0,
                                          line % 16 + k / run % 2 * 16, slot * bits, bits});
            }
        }
    }
    int const bits = harness::width_of(types[2]);
    for (int row = 0; row < rows; ++row) {
        for (int column = 0; column < 16; ++column) {
            shape.elements.push_back(
                {'C', row, column, 0, column + row % 16 / 8 * 16, (row / 16 * 8 + row % 8) * bits, bits});
        }
    }
    return shape;
}

/// A is signed and B unsigned, where they are integers.
std::vector<layout> calculator_layouts(std::string const& folder, std::array<char const*, 2> const& processors) {
    std::vector<layout> shapes;
    for (auto const& file : std::filesystem::directory_iterator(*shared / "reference/matrix-layouts" / folder)) {
        layout& shape = shapes.emplace_back(harness::read_layout(file.path(), processors[shapes.size() % 2]));
        if (shape.types[0].starts_with("iu")) {
            shape.types[1].erase(0, 1);
            shape.modifiers = " neg_lo:[1,0,0]";
        }
    }
    return shapes;
}

} // namespace

TEST_CASE("RDNA3's WMMA instructions follow AMD's calculator" * doctest::skip(!shared)) {
    std::vector<layout> shapes = calculator_layouts("rdna3", {"gfx1100", "gfx1151"});
    CHECK(shapes.size() == 6);
    for (layout& shape : shapes) {
        check_layout(shape);
        if (harness::width_of(shape.types[2]) == 16) {
            shape.modifiers = " op_sel:[0,0,1]";
            for (element& place : shape.elements) {
                place.first_bit += place.matrix == 'C' ? 16 : 0;
            }
            check_layout(shape);
        }
    }
}

TEST_CASE("RDNA4's WMMA instructions follow AMD's calculator" * doctest::skip(!shared)) {
    std::vector<layout> const shapes = calculator_layouts("rdna4", {"gfx1200", "gfx1201"});
    CHECK(shapes.size() == 11);
    for (layout const& shape : shapes) {
        check_layout(shape);
    }
}

TEST_CASE("gfx1250's plain WMMA instructions") {
    check_layout(by_rule("v_wmma_f32_16x16x4_f32", 16, 4, {"f32", "f32", "f32"}));
    check_layout(by_rule("v_wmma_i32_16x16x64_iu8", 16, 64, {"u8", "i8", "i32"}, " neg_lo:[0,1,0]"));
    check_layout(by_rule("v_wmma_f32_32x16x128_f4", 32, 128, {"fp4", "fp4", "f32"}));
    check_layout(
        by_rule("v_wmma_f32_16x16x128_f8f6f4", 16, 128, {"fp8", "bf6", "f32"}, " matrix_b_fmt:MATRIX_FMT_BF6"));
    for (std::string const type : {"f16", "bf16"}) {
        for (std::string const& result : {type, std::string("f32")}) {
            check_layout(by_rule(fmt::format("v_wmma_{}_16x16x32_{}", result, type), 16, 32, {type, type, result}));
        }
    }
    for (int const depth : {64, 128}) {
        check_layout(by_rule(fmt::format("v_wmma_f32_16x16x{}_fp8_bf8", depth), 16, depth, {"fp8", "bf8", "f32"}));
        check_layout(by_rule(fmt::format("v_wmma_f16_16x16x{}_bf8_fp8", depth), 16, depth, {"bf8", "fp8", "f16"}));
    }
}

TEST_CASE("gfx1250's 25 scaled pairings, with scales that vary along k") {
    std::pair<std::string, char const*> const formats[] = {
        {"fp8", "FP8"}, {"bf8", "BF8"}, {"fp6", "FP6"}, {"bf6", "BF6"}, {"fp4", "FP4"}};
    for (auto const& [a, a_name] : formats) {
        for (auto const& [b, b_name] : formats) {
            check_layout(by_rule("v_wmma_scale_f32_16x16x128_f8f6f4", 16, 128, {a, b, "f32"},
                                 fmt::format(", v12, v14 matrix_a_fmt:MATRIX_FMT_{} matrix_b_fmt:MATRIX_FMT_{} "
                                             "matrix_b_scale:MATRIX_SCALE_ROW1",
                                             a_name, b_name)),
                         {{{32, 0}, {32, 16}}});
        }
    }
    check_layout(by_rule("v_wmma_scale_f32_32x16x128_f4", 32, 128, {"fp4", "fp4", "f32"}, ", v12, v14"),
                 {{{32}, {32}}});
    check_layout(by_rule("v_wmma_scale16_f32_16x16x128_f8f6f4", 16, 128, {"fp8", "fp4", "f32"},
                         ", v[12:13], v[14:15] matrix_b_fmt:MATRIX_FMT_FP4 matrix_a_scale:MATRIX_SCALE_ROW1 "
                         "matrix_b_scale_fmt:MATRIX_SCALE_FMT_E4M3"),
                 {{{16, 16}, {16, 0, {0x38, 0x40}}}});
}

#include "devices.hpp"
#include "refused.hpp"

#include <kernelmill/target/target.hpp>

#include <fstream>
#include <set>
#include <sstream>

namespace km = kernelmill;
using km::detail::matrix_instruction;

namespace {

struct matrix_view {
    km::detail::lane_layout layout;
    int row_axis = 0;
    int column_axis = 0;
    int bits = 32;
};

km::element_type first_input(matrix_instruction const& unit) {
    return static_cast<km::element_type>(std::countr_zero(unit.inputs));
}

matrix_view view_of(matrix_instruction const& unit, char matrix, km::element_type input) {
    switch (matrix) {
    case 'A':
        return {unit.operand_layout(unit.axis_m, unit.run_of(input), unit.k), unit.axis_m, unit.axis_k, bits_of(input)};
    case 'B':
        return {unit.operand_layout(unit.axis_n, unit.run_of(input), unit.k), unit.axis_k, unit.axis_n, bits_of(input)};
    default:
        return {unit.accumulator_layout(), unit.axis_m, unit.axis_n, bits_of(km::detail::product_types{input}.sum())};
    }
}

/// Returns how many elements the file has.
int check_against(matrix_instruction const& unit, std::ifstream file) {
    int elements = 0;
    std::string line;
    for (std::getline(file, line); std::getline(file, line); ++elements) {
        CAPTURE(line);
        std::ranges::replace(line, ',', ' ');
        char matrix = 0;
        int row = 0, column = 0, block = 0, word = 0, lane = 0, first_bit = 0;
        std::istringstream(line) >> matrix >> row >> column >> block >> word >> lane >> first_bit;
        matrix_view const view = view_of(unit, matrix, first_input(unit));
        int const value = (32 * word + first_bit) / view.bits;
        // A and the result may number their rows in any order that they share.
        row = unit.repeats_operands && matrix != 'B' ? row / 8 * 8 + row % 2 * 4 + row / 2 % 4 : row;
        REQUIRE(value < count_of(view.layout.values));
        REQUIRE(view.layout.position(view.row_axis, lane, value) == row);
        REQUIRE(view.layout.position(view.column_axis, lane, value) == column);
    }
    return elements;
}

} // namespace

TEST_CASE("the generator's layouts equal those of AMD's matrix instruction calculator") {
    char const* const shared = std::getenv("KERNELMILL_SHARED");
    if (shared == nullptr) {
        return km::test::skip("KERNELMILL_SHARED does not name the folder with the reference layouts");
    }
    for (auto const& [gpu, folder] : {std::pair{km::target::gfx90a, "cdna2"},
                                      {km::target::gfx942, "cdna3"},
                                      {km::target::gfx1100, "rdna3"},
                                      {km::target::gfx1151, "rdna3"},
                                      {km::target::gfx1200, "rdna4"},
                                      {km::target::gfx1201, "rdna4"}}) {
        for (matrix_instruction const& unit : km::detail::describe(gpu).matrix_instructions) {
            std::string const path = fmt::format("{}/reference/matrix-layouts/{}/{}{}.csv", shared, folder, unit.name,
                                                 input_suffix(unit, {first_input(unit)}));
            CAPTURE(path);
            // A multiply-add has no layout but the one that the generator gives it.
            if (unit.k > 1) {
                CHECK(check_against(unit, std::ifstream(path)) >= unit.m * unit.k + unit.k * unit.n + unit.m * unit.n);
            }
        }
    }
}

// The calculator stops short of gfx1250. These go the other way, from an element to its place.
TEST_CASE("gfx1250's layouts are those of section 7.12 of the CDNA5 ISA guide") {
    for (matrix_instruction const& unit : km::detail::describe(km::target::gfx1250).matrix_instructions) {
        for (km::element_type const input : {first_input(unit), km::element_type::e2m3, km::element_type::e2m1}) {
            if (unit.k == 1 || (unit.inputs & km::detail::just(input)) == 0) {
                continue;
            }
            int const run = input == km::element_type::f32 ? 2 : bits_of(input) < 8 ? 32 : unit.block != 0 ? 16 : 8;
            auto const element_at = [&](char matrix, int lane, int slot) {
                matrix_view const view = view_of(unit, matrix, input);
                return std::pair{view.layout.position(view.row_axis, lane, slot),
                                 view.layout.position(view.column_axis, lane, slot)};
            };
            for (int row = 0; row < 16; ++row) {
                for (int k = 0; k < unit.k; ++k) {
                    int const lane = row + 16 * (k / run % 2);
                    int const slot = k / (2 * run) * run + k % run;
                    CHECK(element_at('A', lane, slot) == std::pair{row, k});
                    CHECK(element_at('B', lane, slot) == std::pair{k, row});
                }
                for (int column = 0; column < 16; ++column) {
                    CHECK(element_at('D', column + 16 * (row / 8), row % 8) == std::pair{row, column});
                }
            }
        }
    }
}

TEST_CASE("every layout reaches each element of its matrix, and each sum once") {
    for (km::detail::target_info const& gpu : km::detail::all_targets) {
        for (matrix_instruction const& unit : gpu.matrix_instructions) {
            std::array const extents{unit.m, unit.n, unit.k};
            for (char const matrix : std::string_view(unit.reads_lds() ? "D" : "ABD")) {
                CAPTURE(fmt::format("{} of {} on {}", matrix, unit.name, gpu.name));
                auto const [layout, rows, columns, bits] = view_of(unit, matrix, first_input(unit));
                int const values = count_of(layout.values);
                REQUIRE(count_of(layout.lanes) == gpu.wave_size);
                std::set<std::pair<int, int>> reached;
                for (int at = 0; at < gpu.wave_size * values; ++at) {
                    reached.emplace(layout.position(rows, at / values, at % values),
                                    layout.position(columns, at / values, at % values));
                }
                CHECK(std::ssize(reached) == extents.at(rows) * extents.at(columns));
                CHECK(*reached.rbegin() == std::pair{extents.at(rows) - 1, extents.at(columns) - 1});
                CHECK((matrix != 'D' || std::ssize(reached) == gpu.wave_size * values));
            }
        }
    }
}

TEST_CASE("targets are found by the names that tools print") {
    CHECK(km::parse_target(" GFX942:sramecc+:xnack-") == km::target::gfx942);
    CHECK(km::parse_target("gfx950\r\n") == km::target::gfx950);
    CHECK(km::parse_target("gfx90a:xnack+") == km::target::gfx90a);
    CHECK(km::parse_target("gfx1250-strict:sramecc+") == km::target::gfx1250);
    CHECK(km::parse_target("sm_90a") == km::target::sm_90);
    CHECK_REFUSED(
        km::parse_target("gfx942a"),
        "unknown target \"gfx942a\"; the targets are gfx942, gfx950, sm_90, gfx90a, gfx1200, gfx1201, gfx1250");
}

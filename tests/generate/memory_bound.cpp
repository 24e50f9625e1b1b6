// Kernels that memory limits: how wide and how many their accesses are, and their results where the tiling changes.
#include "devices.hpp"
#include "ptxas.hpp"

#include <kernelmill/define.hpp>
#include <kernelmill/generate/generate_program.hpp>
#include <kernelmill/runtime/compile.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <sstream>

namespace km = kernelmill;

namespace {

constexpr km::dim<"row"> row;
constexpr km::dim<"column"> column;
constexpr auto x = km::tensor<"x", km::any_type>(row, column);
constexpr auto y = km::tensor<"y", km::any_type>(row, column);
constexpr auto turned = km::tensor<"y", km::any_type>(column, row);
constexpr auto gain = km::tensor<"gain", km::any_type>(column);

constexpr auto wide = km::cast<km::f32>(x);
constexpr auto weights = km::exp(wide - km::max(wide, column));
constexpr auto axpy = km::kernel<"axpy">(km::store(y, 2 * x + gain));
constexpr auto transpose = km::kernel<"transpose">(km::store(turned, x));
constexpr auto softmax =
    km::kernel<"softmax">(km::store(y, km::cast<km::any_type>(weights / km::sum(weights, column))));
constexpr auto rms_norm = km::kernel<"rms_norm">(km::store(
    y, km::cast<km::any_type>(wide* km::rsqrt(km::sum(wide* wide, column) + 1e-5) * km::cast<km::f32>(gain))));

/// Nothing follows these addresses.
km::view<km::any_type> imagined(std::uint64_t place, km::element_type type, std::vector<int> const& extents) {
    return {type, reinterpret_cast<void*>(place << 32U), extents}; // NOLINT(performance-no-int-to-ptr)
}

/// The code that a call on aligned, dense tensors gets: of axpy, transpose, softmax and RMSNorm.
std::vector<km::program> prepare_all(km::device const& device, km::element_type type, int columns) {
    int const rows = 4096;
    auto const from = x = imagined(1, type, {rows, columns});
    auto const to = y = imagined(2, type, {rows, columns});
    auto const gains = gain = imagined(3, type, {columns});
    return {
        km::compile(axpy, device, x = type, y = type, gain = type).prepare(from, to, gains),
        km::compile(transpose, device, x = type, y = type).prepare(from, turned = imagined(2, type, {columns, rows})),
        km::compile(softmax, device, x = type, y = type).prepare(from, to),
        km::compile(rms_norm, device, x = type, y = type, gain = type).prepare(from, to, gains)};
}

/// The mnemonics that start with `stem`, in order.
std::vector<std::string> instructions(km::program const& code, std::string_view stem) {
    std::vector<std::string> found;
    std::istringstream lines(code.text());
    for (std::string mnemonic, rest; lines >> mnemonic && std::getline(lines, rest);) {
        if (mnemonic.starts_with(stem)) {
            found.push_back(mnemonic);
        }
    }
    return found;
}

std::vector<km::device> amd_devices() {
    std::vector<km::device> found = km::test::devices();
    std::erase_if(found, km::test::is_nvidia);
    if (found.empty()) {
        km::test::skip("no AMD device is under test");
    }
    return found;
}

} // namespace

TEST_CASE("on AMD every aligned access of axpy, transpose, softmax and RMSNorm is 16 bytes wide") {
    for (km::device const& device : amd_devices()) {
        for (km::element_type const type : {km::element_type::f32, km::element_type::bf16}) {
            for (int const columns : {128, 768, 4096, 131072}) {
                for (km::program const& code : prepare_all(device, type, columns)) {
                    CAPTURE(fmt::format("{} {} {} {}", device.name(), name_of(type), columns, code.symbol()));
                    std::vector<std::string> const accesses = instructions(code, "buffer_");
                    auto const widest = [&](std::string const& stem) {
                        return std::ranges::count(accesses, stem + "dwordx4") +
                               std::ranges::count(accesses, stem + "b128");
                    };
                    auto const loads = widest("buffer_load_");
                    auto const stores = widest("buffer_store_");
                    CHECK(std::min(loads, stores) > 0);
                    CHECK(loads + stores == std::ssize(accesses));
                    CHECK(instructions(code, "global_").empty());
                }
            }
        }
    }
}

TEST_CASE("a softmax whose rows fit the registers loads each element once, and takes its exponential once") {
    km::element_type const type = km::element_type::f32;
    for (km::device const& device : amd_devices()) {
        for (int const columns : {128, 1024, 16384}) {
            km::program const code =
                km::compile(softmax, device, x = type, y = type)
                    .prepare(x = imagined(1, type, {4096, columns}), y = imagined(2, type, {4096, columns}));
            auto const elements =
                code.schedule().tile_of("row") * code.schedule().tile_of("column") / code.resources().work_items;
            CHECK(std::ssize(instructions(code, "buffer_load")) == elements / 4);
            CHECK(std::ssize(instructions(code, "v_exp_f32")) == elements);
        }
    }
}

TEST_CASE("a softmax is right in place on both sides of each change of tiling") {
    km::element_type const type = km::element_type::f32;
    std::mt19937 random(3); // NOLINT(bugprone-random-generator-seed): a failure must repeat
    for (km::device const& device : km::test::devices()) {
        auto const run = km::compile(softmax, device, x = type, y = type);
        for (std::size_t const columns :
             {1, 32, 33, 768, 4096, 4097, 6144, 6145, 8193, 32768, 32769, 65540, 163840, 262148}) {
            CAPTURE(fmt::format("{} {}", device.name(), columns));
            std::size_t const rows = columns < 1000 ? 70 : 2;
            // All are negative, so a masked zero would be the maximum, and would swamp the sum.
            std::vector<float> values(rows * columns);
            std::ranges::generate(values, [&] { return std::uniform_real_distribution(-208.F, -200.F)(random); });
            auto both = device.upload(values);
            run(x = km::view(both, {rows, columns}), y = km::view(both, {rows, columns}));
            std::vector<float> const found = device.download(both);
            std::size_t wrong = 0;
            for (std::size_t first = 0; first < values.size(); first += columns) {
                std::span const line(&values[first], columns);
                double const sum = std::accumulate(line.begin(), line.end(), 0.0,
                                                   [](double so_far, double next) { return so_far + std::exp(next); });
                for (std::size_t at = first; at < first + columns; ++at) {
                    wrong += std::abs(found[at] * sum / std::exp(double{values[at]}) - 1) < 1e-5 ? 0 : 1;
                }
            }
            CHECK(wrong == 0);
        }
    }
}

TEST_CASE("on sm_90 a cluster holds a row that is too long for one workgroup, and loads each element once") {
    using km::element_type;
    km::dynamic kernel("centre");
    auto const along = km::dynamic::dim("column");
    auto const values = kernel.tensor("x", element_type::f32, {km::dynamic::dim("row"), along});
    kernel.store(kernel.tensor("y", element_type::f32, {km::dynamic::dim("row"), along}),
                 values - km::max(values, along));
    for (auto const& [columns, cluster] : {std::pair{8192, 1}, {32772, 3}, {131072, 8}, {262144, 8}, {262148, 1}}) {
        CAPTURE(columns);
        auto const plan = km::detail::plan_launch(km::detail::definition_of(kernel), km::detail::generate_program<>,
                                                  km::target::sm_90, {},
                                                  {{"x", imagined(1, element_type::f32, {1000, columns})},
                                                   {"y", imagined(2, element_type::f32, {1000, columns})}});
        CHECK(std::cmp_equal(plan.launches[0].cluster, cluster));
        CHECK(std::cmp_equal(plan.launches[0].workgroups, 1000 * cluster));
        CHECK((plan.code.text().find(" bra ") != std::string::npos) == (columns > 8192));
        km::test::check_ptx(plan.code.text(), "");
    }
}

TEST_CASE("many long rows are right, with a value for each row beside them") {
    using km::element_type;
    km::dynamic kernel("centre");
    auto const line = km::dynamic::dim("row");
    auto const along = km::dynamic::dim("column");
    auto const values = kernel.tensor("x", element_type::i32, {line, along});
    auto const total = km::sum(cast(element_type::i64, values), along);
    kernel.store(kernel.tensor("y", element_type::i32, {line, along}), values - km::min(values, along));
    kernel.store(kernel.tensor("total", element_type::i64, {line}), total);
    std::mt19937 random(4); // NOLINT(bugprone-random-generator-seed): a failure must repeat
    for (km::device const& device : km::test::devices()) {
        // Fewer rows would be shared out in steps, and the emulator is too slow for so many.
        if (!km::test::is_nvidia(device)) {
            km::test::skip("it needs an NVIDIA GPU");
            return;
        }
        for (std::size_t const columns : {32769, 50000, 131072, 160001, 262144}) {
            std::size_t const rows = 200;
            std::vector<std::int32_t> given(rows * columns);
            std::ranges::generate(given, [&] { return static_cast<std::int32_t>(random() / 4 + 1); });
            auto both = device.upload(given);
            auto totals = device.upload(std::vector<std::int64_t>(rows, -1));
            km::compile(kernel, device)({{"x", km::view(both, {rows, columns})},
                                         {"y", km::view(both, {rows, columns})},
                                         {"total", km::view(totals, {rows})}});
            std::vector<std::int64_t> sums;
            for (auto first = given.begin(); first != given.end(); first += static_cast<std::ptrdiff_t>(columns)) {
                std::span const part(first, columns);
                sums.push_back(std::accumulate(part.begin(), part.end(), std::int64_t{}));
                std::ranges::for_each(part, [least = std::ranges::min(part)](std::int32_t& next) { next -= least; });
            }
            CAPTURE(columns);
            CHECK((device.download(both) == given));
            CHECK((device.download(totals) == sums));
        }
    }
}

TEST_CASE("long rows are not cut into short pieces to save a little at their ends") {
    using km::element_type;
    km::detail::definition const source =
        axpy.expand({{"x", element_type::f32}, {"y", element_type::f32}, {"gain", element_type::f32}});
    for (km::detail::target_info const& gpu : km::detail::all_targets) {
        for (std::int64_t const columns : {257, 1025, 4097, 50257}) {
            km::detail::extents_by_dimension const extents{65536, columns};
            CHECK(choose_tiling(outline_of(source), gpu, {}, &extents).tiling.tile[1] >= 32);
        }
    }
}

TEST_CASE("a sweep of a softmax's row length or of its rows needs few tilings") {
    using km::element_type;
    km::detail::definition const source = softmax.expand({{"x", element_type::f32}, {"y", element_type::f32}});
    km::detail::kernel_outline const outline = outline_of(source);
    for (km::detail::target_info const& gpu : km::detail::all_targets) {
        for (int const swept : {0, 1}) {
            std::vector<km::detail::kernel_tiling> seen;
            km::detail::extents_by_dimension extents{4096, 4096};
            for (extents.at(swept) = 1; extents.at(swept) < 1 << 20; extents.at(swept) += 1 + extents.at(swept) / 16) {
                if (auto const cut = choose_tiling(outline, gpu, {}, &extents).tiling;
                    std::ranges::count(seen, cut) == 0) {
                    seen.push_back(cut);
                }
            }
            CHECK(seen.size() <= (swept == 0 ? 1 : 12));
        }
    }
}

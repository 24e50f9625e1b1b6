// Each function on a device, over the whole range of f32, against the host in double precision and the manual's bound.
#include "devices.hpp"

#include <kernelmill/define/functions.hpp>
#include <kernelmill/runtime/compile.hpp>

#include <cmath>
#include <numbers>
#include <random>

namespace km = kernelmill;

namespace {

struct function_case {
    std::string_view name;
    km::dynamic::value (*built)(km::dynamic::value const&, km::dynamic::value const&);
    double (*exact)(double, double);
    /// From x and the exact result.
    double (*bound)(double, double);
};

double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double either(double x, double y, double chosen) { return std::isunordered(x, y) ? x + y : chosen; }

double none(double /*x*/, double /*exact*/) { return 0; }
double usual(double /*x*/, double exact) { return 0x1p-21 * std::abs(exact) + 0x1p-126; }
double growing(double x, double exact) { return (4 + std::abs(x)) * (0x1p-22 * std::abs(exact) + 0x1p-126); }
double absolute(double /*x*/, double exact) { return 0x1p-21 * std::max(1.0, std::abs(exact)); }
double of_tanh(double /*x*/, double exact) { return 0x1p-18 * std::abs(exact); }

// clang-format off
#define CASE(device, host, bound)                                                                                       \
    function_case{#device,                                                                                              \
                  [](km::dynamic::value const& x, [[maybe_unused]] km::dynamic::value const& y) { return device; },     \
                  [](double x, [[maybe_unused]] double y) -> double { return host; }, bound}
std::array const cases{
    CASE(x / y, x / y, usual),
    CASE(km::min(x, y), either(x, y, std::min(x, y)), none),
    CASE(km::max(x, y), either(x, y, std::max(x, y)), none),
    CASE(km::abs(x), std::abs(x), none),
    CASE(km::relu(x), x < 0 ? 0 : x, none),
    CASE(km::reciprocal(x), 1 / x, usual),
    CASE(km::sqrt(x), std::sqrt(x), usual),
    CASE(km::rsqrt(x), 1 / std::sqrt(x), usual),
    CASE(km::exp2(x), std::exp2(x), usual),
    CASE(km::exp(x), std::exp(x), growing),
    CASE(km::log2(x), std::log2(x), absolute),
    CASE(km::tanh(x), std::tanh(x), of_tanh),
    CASE(km::sigmoid(x), logistic(x), growing),
    CASE(km::silu(x), x * logistic(x), growing),
    CASE(km::gelu(x), x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))), absolute),
};
#undef CASE
// clang-format on

/// Every pair of edges, then any bits, then moderate values.
std::pair<std::vector<float>, std::vector<float>> draw_operands() {
    using limits = std::numeric_limits<float>;
    std::vector<float> edges;
    for (float const edge : {0.F, limits::denorm_min(), limits::min(), 0x1p-96F, 0.25F, 1.F, 88.F, 0x1p96F,
                             limits::max(), limits::infinity(), limits::quiet_NaN()}) {
        edges.insert(edges.end(), {edge, -edge});
    }
    std::pair<std::vector<float>, std::vector<float>> operands;
    for (float const edge : edges) {
        operands.first.insert(operands.first.end(), edges.size(), edge);
        operands.second.insert(operands.second.end(), edges.begin(), edges.end());
    }
    std::mt19937 random(4);
    for (std::vector<float>* side : {&operands.first, &operands.second}) {
        for (int drawn = 0; drawn < 4000; ++drawn) {
            side->push_back(std::bit_cast<float>(static_cast<std::uint32_t>(random())));
            side->push_back(std::normal_distribution<float>(0, drawn % 2 == 0 ? 0.5F : 30.F)(random));
        }
    }
    return operands;
}

bool is_within(float found, double exact, double bound) {
    if (std::isnan(exact) || std::isinf(found) || std::isinf(exact)) {
        // A result within its bound of the largest float may overflow.
        return std::isnan(exact)
                   ? std::isnan(found)
                   : found == static_cast<float>(std::isinf(exact) ? exact : exact + std::copysign(bound, exact));
    }
    return found == exact || std::abs(found - exact) <= bound;
}

} // namespace

TEST_CASE("each function is within its stated bound") {
    auto const [xs, ys] = draw_operands();
    auto const along = km::dynamic::dim("i");
    for (km::device const& device : km::test::devices()) {
        auto const first = device.upload(xs);
        auto const second = device.upload(ys);
        for (function_case const& tested : cases) {
            km::dynamic kernel(tested.name);
            auto const declare = [&](char const* name) { return kernel.tensor(name, km::element_type::f32, {along}); };
            kernel.store(declare("out"), tested.built(declare("x"), declare("y")));
            auto out = device.upload(std::vector(xs.size(), 12345.F));
            std::vector<km::argument> arguments{{"out", km::view(out, {xs.size()})},
                                                {"x", km::view(first, {xs.size()})}};
            if (tested.name.find('y') != std::string_view::npos) {
                arguments.emplace_back("y", km::view(second, {ys.size()}));
            }
            km::compile(kernel, device)(arguments);
            std::vector<float> const found = device.download(out);
            std::string wrong;
            for (std::size_t at = 0; at < xs.size() && wrong.empty(); ++at) {
                if (double const exact = tested.exact(xs[at], ys[at]);
                    !is_within(found[at], exact, tested.bound(xs[at], exact))) {
                    wrong = fmt::format("{} on {} with {} and {}: {}, not {}", tested.name, device.name(), xs[at],
                                        ys[at], found[at], exact);
                }
            }
            CHECK(wrong == "");
        }
    }
}

// Kernels at the stated limits must fit with no schedule, and a partial schedule must be completed to one that fits.
#include "devices.hpp"
#include "host_tensor.hpp"

#include <kernelmill/blas/gemm.hpp>
#include <kernelmill/define.hpp>
#include <kernelmill/define/typed/functions.hpp>
#include <kernelmill/runtime/compile.hpp>

#include <bit>
#include <deque>

namespace km = kernelmill;
using km::element_type;
using km::test::host_tensor;

namespace {

enum axis : int { m, n, k };

/// The sum of many inputs over (m, n), or of the products of many pairs.
class long_sum {
public:
    long_sum(km::device const& device, km::test::place const& extents, int count, bool contracts)
        : device_(device), extents_(extents) {
        std::vector<host_tensor> terms;
        std::optional<km::dynamic::value> total;
        for (int at = 0; at < count; ++at) {
            auto [built, host] = contracts ? input(element_type::f16, {m, k}) : input(element_type::f32, {m, n});
            if (contracts) {
                auto const [other, other_host] = input(element_type::f16, {n, k});
                built = km::contract(element_type::f32, built, other, km::dynamic::dim("k"));
                host = contracted(element_type::f32, host, other_host, k);
            }
            total = total ? *total + built : built;
            terms.push_back(host);
        }
        expected_.emplace(element_type::f32, std::vector<int>{m, n}, extents, [&](km::test::place const& at) {
            km::test::estimate sum;
            for (host_tensor const& term : terms) {
                sum = km::test::rounded(element_type::f32, {sum.value + term(at).value, sum.error + term(at).error});
            }
            return sum;
        });
        kernel.store(declare(*expected_), *total);
    }

    km::dynamic kernel{"long_sum"};

    std::string run() const {
        km::compile(kernel, device_)(arguments_);
        return tensors_.back().difference_from(*expected_);
    }

    km::program code_for(km::target gpu) const {
        return km::detail::plan_launch(km::detail::definition_of(kernel), km::detail::generate_program<>, gpu, {},
                                       arguments_)
            .code;
    }

private:
    km::dynamic::value declare(host_tensor const& shape) {
        auto const name = [&](std::size_t place) {
            return km::dynamic::dim(std::array{"m", "n", "k"}.at(shape.axes.at(place)));
        };
        names_.push_back(fmt::format("t{}", names_.size()));
        arguments_.emplace_back(names_.back(), tensors_.emplace_back(device_, shape, km::test::placement{}).view());
        return kernel.tensor(names_.back(), shape.type, {name(0), name(1)});
    }

    std::pair<km::dynamic::value, host_tensor> input(element_type type, std::vector<int> const& axes) {
        host_tensor const values = host_tensor::random(type, axes, extents_, random_);
        km::dynamic::value const declared = declare(values);
        tensors_.back().fill(values);
        return {declared, values};
    }

    km::device device_;
    km::test::place extents_;
    std::mt19937 random_{3};
    std::deque<std::string> names_;
    std::deque<km::test::device_tensor> tensors_;
    std::vector<km::argument> arguments_;
    std::optional<host_tensor> expected_;
};

} // namespace

TEST_CASE("the most tensors, and the most contractions, fit with no schedule") {
    for (km::device const& device : km::test::devices()) {
        for (km::test::place const& extents : {km::test::place{33, 21, 50}, {24, 16, 200}}) {
            CAPTURE(fmt::format("{} {}", device.name(), extents));
            CHECK(long_sum(device, extents, km::detail::most_tensors - 1, false).run() == "");
            CHECK(long_sum(device, extents, km::detail::most_contractions, true).run() == "");
        }
        // Aligned, so that each operand would have a tensor map.
        long_sum const aligned(device, {24, 16, 200}, km::detail::most_contractions, true);
        CHECK_NOTHROW(aligned.code_for(km::target::sm_90));
        CHECK(km::generate(long_sum(device, {1, 1, 1}, 4, true).kernel, device.target()).resources().work_items > 0);
    }
}

TEST_CASE("a partial schedule keeps what was given, and gets the rest to fit") {
    using given = km::dimension_value;
    km::gemm_problem const problem{.m = 4096, .n = 4096, .k = 4096, .a_type = element_type::f16};
    auto const at = [](std::uint64_t place) { return std::bit_cast<km::f16*>(place << 32U); };
    auto const completed = [&](km::target gpu, km::schedule const& wanted) {
        return km::detail::plan_gemm(gpu, problem, {.a = at(1), .b = at(2), .d = at(3)}, wanted).code.schedule();
    };
    km::schedule const crowded = completed(km::target::gfx950, km::schedule{}.waves(given{"m", 4}, given{"n", 4}));
    CHECK(crowded.waves_of("m") * crowded.waves_of("n") == 16);
    km::schedule const odd = completed(km::target::sm_90, km::schedule{}.tile(given{"m", 192}, given{"n", 192}));
    CHECK(odd.waves_of("m") * odd.waves_of("n") == 3);
}

namespace chain {

constexpr km::dim<"i"> i;
constexpr auto x = km::tensor<"x", km::u32>(i);
constexpr auto y = km::tensor<"y", km::u32>(i);

constexpr auto mix(auto const& held, auto const& input) { return ((held * 3U ^ input) + 7U - (input >> 3U)); }

/// Five operations for each round. Halving keeps the compiler's recursion shallow.
template <int Rounds>
constexpr auto mixed(auto const& held) {
    if constexpr (Rounds == 1) {
        return mix(held, x);
    } else {
        return mixed<Rounds - Rounds / 2>(mixed<Rounds / 2>(held));
    }
}

TEST_CASE("a typed definition of 500 operations compiles, generates and runs") {
    constexpr auto kernel = km::kernel<"chain">(km::store(y, mixed<100>(x)));
    std::vector<km::u32> inputs(777);
    std::ranges::generate(inputs, std::mt19937(1));
    std::vector<km::u32> expected = inputs;
    for (int round = 0; round < 100; ++round) {
        std::ranges::transform(expected, inputs, expected.begin(),
                               [](km::u32 held, km::u32 input) { return mix(held, input); });
    }
    for (km::device const& device : km::test::devices()) {
        auto const given = device.upload(inputs);
        auto result = device.upload(inputs);
        km::compile(kernel, device)(x = km::view(given, {777}), y = km::view(result, {777}));
        CHECK(device.download(result) == expected);
    }
}

} // namespace chain

// What the tuner gains over the default schedule on an NVIDIA GPU, and how long it takes. Both schedules are timed
// again afterwards, in turns and with a cold cache. Last comes the time to prepare many kernels, one by one and all at
// once.
#include "cold_bench.hpp"

#include <kernelmill/kernelmill.hpp>
#include <kernelmill/kernels.hpp>
#include <kernelmill/runtime/prepare_all.hpp>
#include <kernelmill/support/wall_clock.hpp>
#include <kernelmill/tune.hpp>
#include <kernelmill/tuning/schedule_text.hpp>

#include <cmath>
#include <iterator>
#include <list>
#include <numeric>

namespace km = kernelmill;
using km::element_type;

namespace {

class tuning_bench {
public:
    void gemm(int m, int n, int k) {
        km::gemm_problem const problem{.m = m, .n = n, .k = k, .transpose_a = true, .a_type = element_type::bf16};
        km::gemm_operands const operands{
            .a = memory(std::int64_t{m} * k), .b = memory(std::int64_t{n} * k), .d = memory(std::int64_t{m} * n)};
        contest(
            fmt::format("GEMM {}x{}x{}", m, n, k),
            [&](km::device const& own) { return km::tune_gemm(own, problem, operands); },
            [&](km::schedule const& wanted) { km::gemm(device_, problem, operands, {wanted}); });
    }

    void attention(int batch, int queries, int keys, int heads, int depth) {
        km::attention_operands const operands{tensor({batch, queries, heads, depth}), tensor({batch, keys, 8, depth}),
                                              tensor({batch, keys, 8, depth}), tensor({batch, queries, heads, depth})};
        contest(
            fmt::format("attention {} x {}/8 x {}/{} x {}", batch, heads, queries, keys, depth),
            [&](km::device const& own) { return km::tune(km::attention, own, operands, {.causal = true}); },
            [&](km::schedule const& wanted) {
                km::attention(device_, operands, {.causal = true, .schedule = wanted});
            });
    }

    void grouped(int groups, int rows, int n, int k) {
        std::vector<std::int32_t> ends(groups);
        for (int group = 0; group < groups; ++group) {
            ends[group] = (group + 1) * rows - group * 37 % (rows / 4);
        }
        auto const held = device_.upload(ends);
        km::grouped_gemm_operands const operands{tensor({ends.back(), k}), tensor({groups, n, k}),
                                                 km::view(held, {groups}), tensor({ends.back(), n})};
        contest(
            fmt::format("grouped {} x {}x{}x{}", groups, rows, n, k),
            [&](km::device const& own) { return km::tune(km::grouped_gemm, own, operands); },
            [&](km::schedule const& wanted) { km::grouped_gemm(device_, operands, {.schedule = wanted}); });
    }

    /// For each point, the greatest of its products with many centres.
    void nearest(int points, int centres, int depth) {
        km::dynamic kernel("nearest");
        auto const [point, centre, k] =
            std::array{km::dynamic::dim("point"), km::dynamic::dim("centre"), km::dynamic::dim("k")};
        auto const products = contract(element_type::f32, kernel.tensor("x", element_type::bf16, {point, k}),
                                       kernel.tensor("centres", element_type::bf16, {centre, k}), k);
        auto const best = kernel.variable("best", element_type::f32, {point});
        kernel.for_each_workgroup({point}, [&] {
            kernel.assign(best, -km::infinity);
            kernel.for_each(centre,
                            [&, along = centre] { kernel.assign(best, km::max(best, km::max(products, along))); });
            kernel.store(kernel.tensor("y", element_type::bf16, {point}), cast(element_type::bf16, best));
        });
        std::vector<km::argument> const arguments{
            {"x", tensor({points, depth})}, {"centres", tensor({centres, depth})}, {"y", tensor({points})}};
        std::vector<std::pair<km::schedule, km::executable>> compiled;
        contest(
            fmt::format("nearest centre {}x{}x{}", points, centres, depth),
            [&](km::device const& own) { return km::tune(kernel, own, arguments); },
            [&](km::schedule const& wanted) {
                auto found = std::ranges::find(compiled, wanted, &decltype(compiled)::value_type::first);
                found = found != compiled.end() ? found
                                                : compiled.emplace(found, wanted, km::compile(kernel, device_, wanted));
                found->second(arguments);
            });
    }

    /// Each kernel has an activation or a layout of its own. The two halves differ in their type.
    void preparing() {
        for (bool const at_once : {false, true}) {
            km::gemm_operands const operands{.a = memory(1 << 24), .b = memory(1 << 24), .d = memory(1 << 24)};
            std::vector<std::function<void()>> preparations;
            for (int kind = 0; kind < 16; ++kind) {
                km::gemm_problem const problem{.m = 4096,
                                               .n = 4096,
                                               .k = 4096,
                                               .transpose_a = kind % 2 == 0,
                                               .transpose_b = kind / 2 % 2 == 0,
                                               .a_type = at_once ? element_type::f16 : element_type::bf16,
                                               .activation = static_cast<km::activation>(1 + kind / 4)};
                preparations.emplace_back([=, this] { km::prepare_gemm(device_, problem, operands); });
            }
            km::detail::wall_clock const clock;
            at_once ? km::prepare_all(preparations)
                    : void(std::ranges::for_each(preparations, [](auto const& next) { next(); }));
            fmt::print("16 GEMM kernels, prepared {}: {:.2f} s\n", at_once ? "at once" : "one by one",
                       clock.milliseconds() / 1000);
        }
    }

    void sum_up() const {
        if (contests_ > 0) {
            fmt::print("the default takes {:.3f} of the winner's time, as the geometric mean of {}\n",
                       std::exp(logarithms_ / contests_), contests_);
        }
    }

private:
    std::byte* memory(std::int64_t count) { return held_.emplace_back(values_.on_device(count)).data(); }

    km::view<km::any_type> tensor(std::vector<std::int64_t> const& extents) {
        return {element_type::bf16,
                memory(std::accumulate(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies{})), extents};
    }

    void contest(std::string const& name, std::function<km::tuning_result(km::device const&)> const& tune,
                 std::function<void(km::schedule const&)> const& launch) {
        km::detail::wall_clock const clock;
        // On a device of its own, so that the default stays untuned.
        km::tuning_result const found = tune(km::open_device(device_.name()));
        double const seconds = clock.milliseconds() / 1000;
        std::array const schedules{km::schedule{}, found.schedule};
        std::array<std::vector<float>, 2> times;
        std::ranges::for_each(schedules, launch);
        for (std::size_t turn = 0; turn < 12; ++turn) {
            std::size_t const whose = (turn + turn / 2) % 2;
            timer_.time([&] { launch(schedules.at(whose)); }, times.at(whose));
        }
        double const untuned = km::benchmark::median_of(times[0]);
        double const tuned = km::benchmark::median_of(times[1]);
        logarithms_ += std::log(untuned / tuned);
        ++contests_;
        fmt::print("{:<40} {:4.1f} s, {:3} trials: {:8.1f} us, tuned {:8.1f}, {:.3f}  {}\n", name, seconds,
                   found.trials, 1000 * untuned, 1000 * tuned, untuned / tuned,
                   km::detail::schedule_text(found.schedule));
        std::fflush(stdout);
        held_.clear();
    }

    km::device device_ = km::benchmark::open_gpu();
    km::benchmark::random_values values_{device_, element_type::bf16, 1};
    km::benchmark::cold_timer timer_{device_, 8};
    std::list<km::buffer<std::byte>> held_;
    double logarithms_ = 0;
    int contests_ = 0;
};

} // namespace

/// Each line of the input is one of: gemm M N K; attention BATCH QUERIES KEYS HEADS DEPTH; grouped GROUPS ROWS N K;
/// nearest POINTS CENTRES DEPTH; prepare.
int main() try {
    tuning_bench bench;
    for (std::string line; std::getline(std::cin, line);) {
        std::istringstream words(line);
        std::string kind;
        words >> kind;
        std::vector<int> const sizes(std::istream_iterator<int>(words), {});
        auto const is = [&](std::string_view name, std::size_t count) {
            return kind == name && sizes.size() == count &&
                   std::ranges::all_of(sizes, [](int size) { return size > 0; });
        };
        if (is("gemm", 3)) {
            bench.gemm(sizes[0], sizes[1], sizes[2]);
        } else if (is("attention", 5)) {
            bench.attention(sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]);
        } else if (is("grouped", 4) && sizes[1] >= 4) {
            bench.grouped(sizes[0], sizes[1], sizes[2], sizes[3]);
        } else if (is("nearest", 3)) {
            bench.nearest(sizes[0], sizes[1], sizes[2]);
        } else if (is("prepare", 0)) {
            bench.preparing();
        } else {
            km::detail::fail("cannot read the line \"{}\"; see benchmarks/tuning_shapes.txt", line);
        }
    }
    bench.sum_up();
} catch (std::exception const& failure) {
    fmt::print(stderr, "tuning-gain: {}\n", failure.what());
    return 1;
}

// Times those kernels of versus_model_kernels.py that are not ready-made, and so not in the PyTorch package, with a
// cold cache, and checks samples of their results. It reads one case from each line of its input, and answers with the
// median milliseconds, so that the script can have it take turns with a peer.
#include "../examples/convolution.hpp"
#include "../examples/weight_format.hpp"
#include "cold_bench.hpp"
#include "schedule_flags.hpp"

#include <kernelmill/kernelmill.hpp>
#include <kernelmill/kernels.hpp>

#include <CLI/CLI.hpp>

#include <map>

namespace {

using enum km::element_type;
using km::benchmark::random_values;
using numbers = std::vector<std::int64_t>;

struct model_case {
    std::string kernel;
    numbers sizes;
    km::schedule schedule;
};

model_case read_case(std::string const& line) {
    model_case read;

    CLI::App words;
    words.add_option("kernel", read.kernel)->required();
    words.add_option("sizes", read.sizes)->required();
    km::benchmark::schedule_flags flags(words);
    words.parse(line);
    read.schedule = flags.wanted();
    return read;
}

double sum_of(std::int64_t count, auto const& term) {
    double total = 0;
    for (std::int64_t at = 0; at < count; ++at) {
        total += term(at);
    }
    return total;
}

class model_bench {
public:
    double milliseconds(model_case const& asked) {
        using timer = double (model_bench::*)(model_case const&);
        static std::map<std::string, std::pair<timer, std::size_t>> const all{
            {"q4_1", {&model_bench::linear, 3}},
            {"argmax", {&model_bench::argmax, 2}},
            {"convolution", {&model_bench::convolve, 4}}};
        auto const found = all.find(asked.kernel);
        if (found == all.end() || asked.sizes.size() < found->second.second || std::ranges::min(asked.sizes) < 0) {
            km::detail::fail("there is no kernel \"{}\" that takes those {} sizes", asked.kernel, asked.sizes.size());
        }
        return (this->*found->second.first)(asked);
    }

private:
    template <class T>
    km::buffer<T> poisoned(std::int64_t count) const {
        auto made = device_.allocate<T>(count);
        km::benchmark::check(cudaMemset(made.data(), 0xff, count * sizeof(T)));
        return made;
    }

    /// `expected` takes a place in `out`.
    template <class T>
    double checked_time(std::function<void()> const& launch, km::buffer<T> const& out, double tolerance,
                        auto const& expected) {
        launch();
        for (std::int64_t sample = 1; sample <= 4; ++sample) {
            std::int64_t const place = sample * 2'654'435'761 % std::ssize(out);
            double const wanted = expected(place);
            if (double const found = device_.read(out, place, 1)[0]; !(std::abs(found - wanted) <= tolerance)) {
                km::detail::fail("element {} is {}, not {}", place, found, wanted);
            }
        }
        std::vector<float> times;
        timer_.time(launch, times, 8);
        return km::benchmark::median_of(times);
    }

    /// The codes are random bytes. Those of the scales vary only in their low bits, so that all are moderate.
    static km::weight_planes planes_for(std::int64_t n, std::int64_t k) {
        km::weight_planes made = q4_1_planes({}, 0, 0);
        made.n = n;
        made.k = k;
        made.largest = 0;
        std::vector<std::byte> pattern(100'003);
        std::ranges::generate(pattern,
                              [random = std::mt19937(1)]() mutable { return static_cast<std::byte>(random()); });
        for (km::weight_plane& plane : made.planes) {
            std::vector<std::byte> repeated = pattern;
            if (plane.block > 4) {
                std::ranges::transform(pattern, repeated.begin(),
                                       [](std::byte next) { return (next & std::byte{7}) | std::byte{0x30}; });
            }
            plane.bytes.resize(n * km::detail::bytes_of(plane.type, km::detail::ceil_divide(k, plane.block)));
            for (std::size_t at = 0; at < plane.bytes.size(); at += repeated.size()) {
                std::memcpy(&plane.bytes[at], repeated.data(), std::min(repeated.size(), plane.bytes.size() - at));
            }
        }
        return made;
    }

    /// ROWS N K. The tests compare the format with the host; here the same weights times f32 are the reference.
    double linear(model_case const& asked) {
        auto const [rows, n, k] = std::array{asked.sizes[0], asked.sizes[1], asked.sizes[2]};
        km::packed_weights& w = packed_[{n, k}];
        w = w ? w : km::pack_weights(device_, planes_for(n, k));
        auto const x = first_.on_device(rows * k);
        std::vector<float> wide(k);
        std::ranges::generate(wide, [&, at = (rows - 1) * k]() mutable { return static_cast<float>(first_[at++]); });
        auto const last_row = device_.upload(wide);
        auto reference = poisoned<float>(n);
        km::linear(device_, {km::view(last_row, {1, k}), w, km::view(reference, {1, n})});
        std::vector<float> const expected = device_.download(reference);
        double const size = std::sqrt(sum_of(n, [&](std::int64_t at) { return double{expected[at]} * expected[at]; }) /
                                      static_cast<double>(n));
        auto y = poisoned<km::bf16>(rows * n);
        auto const launch = [&] {
            km::linear(device_, {km::view(bf16, x, {rows, k}), w, km::view(y, {rows, n})}, {asked.schedule});
        };
        launch();
        auto const found = device_.upload(device_.read(y, (rows - 1) * n, n));
        return checked_time(launch, found, size / 16, [&](std::int64_t place) { return expected[place]; });
    }

    /// ROWS N, of f32.
    double argmax(model_case const& asked) {
        std::int64_t const rows = asked.sizes[0], n = asked.sizes[1];
        auto const memory = floats_.on_device(rows * n);
        km::view const x(f32, memory, {rows, n});
        auto places = poisoned<std::int32_t>(rows);
        auto const greatest = [&](std::int64_t row) {
            std::int64_t best = 0;
            for (std::int64_t at = 1; at < n; ++at) {
                best = floats_[row * n + at] > floats_[row * n + best] ? at : best;
            }
            return static_cast<double>(best);
        };
        km::dynamic kernel("argmax");
        auto const row = km::dynamic::dim("row"), column = km::dynamic::dim("n");
        kernel.store(kernel.tensor("places", i32, {row}),
                     km::cast(i32, km::argmax(kernel.tensor("x", f32, {row, column}), column)));
        km::executable const run = km::compile(kernel, device_, asked.schedule);
        return checked_time([&] { run({{"x", x}, {"places", km::view(places, {rows})}}); }, places, 0, greatest);
    }

    /// IMAGES SIDE CHANNELS FILTERS, with 3 x 3 taps.
    double convolve(model_case const& asked) {
        std::int64_t const images = asked.sizes[0], side = asked.sizes[1], channels = asked.sizes[2],
                           filters = asked.sizes[3];
        auto const x = first_.on_device(images * side * side * channels), w = second_.on_device(filters * 9 * channels);
        auto y = poisoned<km::bf16>(images * side * side * filters);
        auto const run = km::compile(convolution::kernel, device_, asked.schedule);
        auto const launch = [&] {
            run(convolution::x = km::view(bf16, x, {images, side, side, channels}),
                convolution::w = km::view(bf16, w, {filters, 3, 3, channels}),
                convolution::y = km::view(y, {images * side * side, filters}), convolution::padding = 1);
        };
        return checked_time(launch, y, std::sqrt(channels) / 8, [&](std::int64_t place) {
            std::int64_t const pixel = place / filters;
            return sum_of(9 * channels, [&](std::int64_t step) {
                std::int64_t const down = step / channels / 3 - 1, across = step / channels % 3 - 1;
                auto const [low, high] = std::minmax({pixel / side % side + down, pixel % side + across});
                return low < 0 || high >= side ? 0
                                               : first_[(pixel + down * side + across) * channels + step % channels] *
                                                     second_[place % filters * 9 * channels + step];
            });
        });
    }

    km::device device_ = km::benchmark::open_gpu();
    random_values first_{device_, bf16, 1};
    random_values second_{device_, bf16, 2};
    random_values floats_{device_, f32, 4};
    km::benchmark::cold_timer timer_{device_, 10};
    std::map<std::pair<std::int64_t, std::int64_t>, km::packed_weights> packed_;
};

} // namespace

int main() try {
    model_bench bench;
    km::benchmark::answer_lines([&](std::string const& line) { return bench.milliseconds(read_case(line)); });
} catch (std::exception const& failure) {
    fmt::print(stderr, "{}\n", failure.what());
    return 1;
}

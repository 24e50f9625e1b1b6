// Times kernels that memory limits, on 1 GB of f32, beside the CUDA runtime's own copy of the same buffer.
#include <kernelmill/kernelmill.hpp>

#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <random>

namespace km = kernelmill;

namespace {

constexpr km::dim<"row"> row;
constexpr km::dim<"column"> column;
constexpr auto x = km::tensor<"x", km::f32>(row, column);
constexpr auto y = km::tensor<"y", km::f32>(row, column);
constexpr auto gain = km::tensor<"gain", km::f32>(column);
constexpr auto factor = km::scalar<"factor", km::f32>();

constexpr auto weights = km::exp(x - km::max(x, column));
constexpr auto axpy = km::kernel<"axpy">(km::store(y, factor* x + gain));
constexpr auto softmax = km::kernel<"softmax">(km::store(y, weights / km::sum(weights, column)));
constexpr auto rms_norm =
    km::kernel<"rms_norm">(km::store(y, x* km::rsqrt(km::sum(x* x, column) * factor + 1e-5) * gain));

struct contender {
    std::string_view name;
    std::function<void()> launch;
    std::vector<double> milliseconds = {};

    double median() {
        std::ranges::sort(milliseconds);
        return milliseconds[milliseconds.size() / 2];
    }
};

void compare(km::device const& device, km::buffer<float> const& input, km::buffer<float>& output, std::size_t columns) {
    km::view const from(input, {input.size() / columns, columns});
    km::view const to(output, {input.size() / columns, columns});
    km::view const gains(input, {columns});
    auto const copy = [&] {
        if (cudaMemcpyAsync(output.data(), input.data(), input.size() * sizeof(float), cudaMemcpyDeviceToDevice) !=
            cudaSuccess) {
            km::detail::fail("the copy failed");
        }
    };
    std::vector<contender> field{
        {"copy", copy},
        {"axpy", [&, run = km::compile(axpy, device)] { run(x = from, y = to, gain = gains, factor = 2.F); }},
        {"softmax", [&, run = km::compile(softmax, device)] { run(x = from, y = to); }},
        {"RMSNorm",
         [&, run = km::compile(rms_norm, device)] { run(x = from, y = to, gain = gains, factor = 1.F / columns); }},
    };
    for (int round = 0; round < 21; ++round) {
        for (contender& next : field) {
            // The first launch keeps the GPU busy while the host queues the timed one.
            next.launch();
            auto const clock = driver_of(device).start_stopwatch({});
            next.launch();
            next.milliseconds.push_back(clock->stop());
        }
    }
    fmt::print("rows of {}\n", columns);
    for (contender& next : field) {
        double const bytes = 2.0 * sizeof(float) * static_cast<double>(input.size());
        fmt::print("  {:<8} {:6.0f} GB/s {:5.1f}%\n", next.name, bytes / next.median() / 1e6,
                   100 * field[0].median() / next.median());
    }
}

} // namespace

int main() try {
    km::device const device = km::open_device("cuda:0");
    std::vector<float> values(1U << 28U);
    std::ranges::generate(
        values, [random = std::minstd_rand()]() mutable { return std::uniform_real_distribution(-4.F, 4.F)(random); });
    auto const input = device.upload(values);
    auto output = device.allocate<float>(values.size());
    fmt::print("{}\n", device.description());
    for (std::size_t const columns : {1024, 4096, 16384}) {
        compare(device, input, output, columns);
    }
} catch (km::error const& failure) {
    fmt::print(stderr, "{}\n", failure.what());
    return 1;
}

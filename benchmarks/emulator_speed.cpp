// Times an emulated f16 km::gemm, with every check on, against OpenBLAS's sgemm, and reports the peak memory.
// Times are processor time, summed over threads, and the least of several runs. OpenBLAS gets one thread, so that
// it is not charged for threads that spin.
#include <kernelmill/blas/gemm.hpp>

#include <cblas.h>
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <ctime>
#include <random>

namespace km = kernelmill;

namespace {

constexpr int runs = 3;

double least_processor_seconds(auto const& work) {
    std::array<double, runs> seconds{};
    for (double& spent : seconds) {
        std::clock_t const start = std::clock();
        work();
        spent = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    }
    return std::ranges::min(seconds);
}

double peak_megabytes() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

/// Small whole numbers, so that every order of the sums gives the same result.
template <class Element>
std::vector<Element> random_matrix(int size, unsigned seed) {
    std::mt19937 random(seed);
    std::vector<Element> values(static_cast<std::size_t>(size) * size);
    std::ranges::generate(values, [&] { return static_cast<Element>(static_cast<int>(random() % 7) - 3); });
    return values;
}

struct emulated_run {
    std::string device;
    int size;
    double seconds;
    double peak_megabytes;
    /// A column of the result, which is little enough to keep while memory is measured.
    std::vector<km::f16> last_column;
};

emulated_run emulate(std::string const& name, int size) {
    km::device const device = km::open_device(name);
    auto const a = device.upload(random_matrix<km::f16>(size, 1));
    auto const b = device.upload(random_matrix<km::f16>(size, 2));
    auto d = device.allocate<km::f16>(a.size());
    km::gemm_problem const problem{.m = size, .n = size, .k = size, .a_type = km::element_type::f16};
    double const seconds = least_processor_seconds([&] { km::gemm(device, problem, {.a = a, .b = b, .d = d}); });
    std::vector<km::f16> const result = device.download(d);
    return {name, size, seconds, peak_megabytes(), {result.end() - size, result.end()}};
}

/// Whether the emulator's result was right.
bool compare(emulated_run const& run) {
    int const size = run.size;
    auto const a = random_matrix<float>(size, 1);
    auto const b = random_matrix<float>(size, 2);
    std::vector<float> d(a.size());
    double const native = least_processor_seconds([&] {
        cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, size, size, size, 1, a.data(), size, b.data(), size, 0,
                    d.data(), size);
    });
    bool const right = std::equal(d.end() - size, d.end(), run.last_column.begin(),
                                  [](float exact, float found) { return float{km::f16{exact}} == found; });
    fmt::print("{} {}^3: {:.3f} s against {:.4f} s, {:.1f} times; operands {:.0f} MB, peak memory {:.0f} MB{}\n",
               run.device, size, run.seconds, native, run.seconds / native, 3e-6 * sizeof(km::f16) * size * size,
               run.peak_megabytes, right ? "" : "; WRONG");
    return right;
}

} // namespace

int main() {
    openblas_set_num_threads(1);
    fmt::print("{}\n", openblas_get_config());
    // All emulation comes first, so that the peak is not OpenBLAS's. The larger size is ten times the work.
    std::vector<emulated_run> emulated;
    for (int const size : {1024, 2208}) {
        for (char const* const device : {"emulator:gfx942", "emulator:gfx950"}) {
            emulated.push_back(emulate(device, size));
        }
    }
    return std::ranges::count_if(emulated, compare) == std::ssize(emulated) ? 0 : 1;
}

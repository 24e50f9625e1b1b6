// Times km::gemm and cuBLAS side by side, on the same normal random data, after checking both results on the host.
// Contenders take turns; each launch follows a write that empties the L2 cache, and is timed by events.
#include "cublas_product.hpp"
#include "gemm/reference.hpp"

#include <kernelmill/blas/gemm.hpp>
#include <kernelmill/blas/schedule_text.hpp>

#include <CLI/CLI.hpp>
#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <functional>

namespace km = kernelmill;

namespace {

struct settings {
    std::vector<std::string> shapes{"4096x4096x4096"};
    std::vector<std::string> transposes{"TN"};
    std::vector<std::string> schedules{""};
    std::vector<std::string> types{"bf16"};
    bool wide_output = false;
    int rounds = 10;
    int launches = 10;
};

struct contender {
    std::string name;
    std::function<void()> launch;
    std::string remarks = {};
    std::vector<float> milliseconds = {};

    double median() {
        std::ranges::sort(milliseconds);
        return milliseconds[milliseconds.size() / 2];
    }
};

void check(cudaError_t status) {
    if (status != cudaSuccess) {
        km::detail::fail("CUDA: {}", cudaGetErrorString(status));
    }
}

/// Of the inputs, and of D.
std::map<std::string, std::pair<km::element_type, km::element_type>> known_types() {
    using enum km::element_type;
    return {{"bf16", {bf16, bf16}}, {"f16", {f16, f16}}, {"fp8", {e4m3, bf16}}, {"i8", {i8, i32}}};
}

km::gemm_problem problem_of(std::string const& shape, std::string const& transposes, std::string const& type,
                            bool wide_output) {
    auto const [input, output] = known_types().at(type);
    std::array<int, 3> sizes{};
    std::array<char, 2> crosses{};
    std::istringstream text(shape);
    if (!(text >> sizes[0] >> crosses[0] >> sizes[1] >> crosses[1] >> sizes[2]) || !text.eof() ||
        crosses != std::array{'x', 'x'} || std::ranges::min(sizes) < 1) {
        km::detail::fail("cannot read the shape \"{}\"; write it like 4096x4096x4096", shape);
    }
    return {.m = sizes[0],
            .n = sizes[1],
            .k = sizes[2],
            .transpose_a = transposes[0] == 'T',
            .transpose_b = transposes[1] == 'T',
            .a_type = input,
            .d_type = wide_output ? km::detail::sum_type(input, input) : output};
}

class bench {
public:
    explicit bench(settings chosen) : settings_(std::move(chosen)), events_(2 * settings_.launches) {
        for (cudaEvent_t& event : events_) {
            check(cudaEventCreate(&event));
        }
        fmt::print("{}, median of {} launches; the error is the root mean square, over that of the exact result\n",
                   device_.description(), settings_.rounds * settings_.launches);
    }
    bench(bench const&) = delete;
    bench& operator=(bench const&) = delete;
    ~bench() { std::ranges::for_each(events_, cudaEventDestroy); }

    /// Whether every contender ran and was right.
    bool compare(km::gemm_problem const& problem) {
        km::client::trial data(problem, {.values = km::client::initialization::normal});
        km::gemm_operands const operands = data.upload(device_);
        std::vector<contender> field;
        std::string const peer = bits_of(*problem.a_type) == 8 ? "cuBLASLt" : "cuBLAS";
        try {
            field.push_back({peer, cublas_.product(problem, operands)});
        } catch (km::error const& refusal) {
            fmt::print("  {} refuses: {}; percentages are of the first below\n", peer, refusal.what());
        }
        bool right = true;
        for (std::string const& text : settings_.schedules) {
            try {
                field.push_back(generated(problem, operands, {km::detail::parse_gemm_schedule(text)}));
            } catch (km::error const& refusal) {
                fmt::print("  {}: {}\n", text, refusal.what());
                right = false;
            }
        }
        for (contender& next : field) {
            right = check_result(next, data, operands) && right;
        }
        for (int round = -1; round < settings_.rounds; ++round) {
            for (contender& next : field) {
                // The first round only warms up.
                next.milliseconds.resize(round <= 0 ? 0 : next.milliseconds.size());
                time(next);
            }
        }
        double const operations = 2.0 * static_cast<double>(problem.m * problem.n) * static_cast<double>(problem.k);
        for (contender& next : field) {
            fmt::print("  {:<40} {:8.4f} ms {:6.1f} TFLOP/s {:5.1f}%{}\n", next.name, next.median(),
                       operations / next.median() / 1e9, 100 * field[0].median() / next.median(), next.remarks);
        }
        return right;
    }

private:
    contender generated(km::gemm_problem const& problem, km::gemm_operands const& operands,
                        km::gemm_options const& options) const {
        km::program const code = km::prepare_gemm(device_, problem, operands, options);
        auto const times = km::detail::gemm_statistics(device_, problem, operands, options.schedule);
        return {km::detail::gemm_schedule_text(code.schedule()),
                [=, this] { km::gemm(device_, problem, operands, options); },
                fmt::format("; generated in {:.1f} ms, compiled by the driver in {:.0f} ms", times.last_generate_ms,
                            times.last_assemble_ms)};
    }

    static bool check_result(contender& next, km::client::trial const& data, km::gemm_operands const& operands) {
        check(cudaMemset(const_cast<void*>(operands.d.first), 0xff, data.host(km::client::operand_d).bytes().size()));
        next.launch();
        km::client::verdict const found = verify(data, data.result());
        next.remarks = fmt::format("  error {:.3e}{}{}{}", found.relative_error, next.remarks,
                                   found.complaint.empty() ? "" : "; WRONG: ", found.complaint);
        return found.complaint.empty();
    }

    /// The write also keeps the GPU busy while the host queues the launch, so the events see the kernel alone.
    void time(contender& next) {
        for (std::size_t at = 0; at < events_.size(); at += 2) {
            check(cudaMemsetAsync(cache_filler_.data(), 0, cache_filler_.size()));
            check(cudaEventRecord(events_[at]));
            next.launch();
            check(cudaEventRecord(events_[at + 1]));
        }
        device_.synchronize();
        for (std::size_t at = 0; at < events_.size(); at += 2) {
            check(cudaEventElapsedTime(&next.milliseconds.emplace_back(), events_[at], events_[at + 1]));
        }
    }

    settings settings_;
    km::device device_ = km::open_device("cuda:0");
    /// Five times an H100's L2 cache.
    km::buffer<std::byte> cache_filler_ = device_.allocate<std::byte>(256U << 20U);
    km::benchmark::cublas_library cublas_{device_};
    std::vector<cudaEvent_t> events_;
};

} // namespace

int main(int count, char** arguments) {
    settings chosen;
    CLI::App app("Times km::gemm against cuBLAS. Lists are separated by spaces; every combination is run.");
    app.add_option("--shape", chosen.shapes, "MxNxK, column-major")->capture_default_str();
    app.add_option("--transposes", chosen.transposes)
        ->check(CLI::IsMember({"NN", "NT", "TN", "TT"}))
        ->capture_default_str();
    app.add_option("--schedule", chosen.schedules, "As for kernelmill-gemm; \",\" leaves all to the library");
    app.add_option("--type", chosen.types, "Of the inputs; D is bf16 for fp8 (e4m3), and i32 for i8")
        ->check(CLI::IsMember(known_types()))
        ->capture_default_str();
    app.add_flag("--wide-output", chosen.wide_output,
                 "D is f32, so that its rounding does not hide the error of the sums");
    app.add_option("--rounds", chosen.rounds, "Turns of each contender")
        ->check(CLI::Range(1, 10000))
        ->capture_default_str();
    app.add_option("--launches", chosen.launches, "In each turn")->check(CLI::Range(1, 10000))->capture_default_str();
    CLI11_PARSE(app, count, arguments);

    try {
        bench contest(chosen);
        bool right = true;
        for (std::string const& type : chosen.types) {
            for (std::string const& shape : chosen.shapes) {
                for (std::string const& transposes : chosen.transposes) {
                    fmt::print("{} {} {}\n", type, shape, transposes);
                    right = contest.compare(problem_of(shape, transposes, type, chosen.wide_output)) && right;
                    std::fflush(stdout);
                }
            }
        }
        return right ? 0 : 1;
    } catch (km::error const& failure) {
        fmt::print(stderr, "versus-cublas: {}\n", failure.what());
        return 2;
    }
}

// Times km::gemm and cuBLAS side by side, in turns, on the same normal random data. First samples of each result are
// checked against the host, and all of ours against what cuBLAS gives when it keeps every sum in 32 bits.
#include "cold_bench.hpp"
#include "cublas_product.hpp"

#include <kernelmill/blas/tuner.hpp>
#include <kernelmill/kernelmill.hpp>
#include <kernelmill/support/wall_clock.hpp>
#include <kernelmill/tuning/schedule_text.hpp>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <atomic>
#include <thread>

namespace km = kernelmill;
using km::benchmark::check;
using km::benchmark::median_of;
using km::benchmark::random_values;

namespace {

struct settings {
    std::vector<std::string> shapes{"4096x4096x4096"};
    std::vector<std::string> transposes{"TN"};
    std::vector<std::string> schedules{""};
    std::vector<std::string> types{"bf16"};
    bool wide_output = false;
    bool tune = false;
    bool as_table = false;
    int rounds = 10;
    int launches = 10;
};

struct contender {
    std::string name;
    std::function<void()> launch = {};
    std::string remark = {};
    double error = 0;
    std::vector<float> milliseconds = {};
};

/// Of the inputs, and of D.
std::map<std::string, std::pair<km::element_type, km::element_type>> known_types() {
    using enum km::element_type;
    return {{"bf16", {bf16, bf16}}, {"f16", {f16, f16}},  {"fp8", {e4m3, bf16}}, {"i8", {i8, i32}},
            {"f32", {f32, f32}},    {"tf32", {f32, f32}}, {"f64", {f64, f64}}};
}

/// Counts the elements of each column that differ by more than rounding, or the order of a sum, explains.
km::executable compile_comparison(km::device const& device, km::element_type type) {
    km::dynamic kernel("differences");
    auto const m = km::dynamic::dim("m");
    auto const n = km::dynamic::dim("n");
    auto const found = cast(km::element_type::f32, kernel.tensor("found", type, {n, m}));
    auto const wanted = cast(km::element_type::f32, kernel.tensor("wanted", type, {n, m}));
    auto const is_near =
        km::abs(found - wanted) <= (km::abs(wanted) + kernel.scalar("usual", km::element_type::f32)) * 0x1p-7;
    kernel.store(kernel.tensor("count", km::element_type::f32, {n}),
                 km::sum(1.0 - cast(km::element_type::f32, is_near), m));
    return km::compile(kernel, device);
}

/// The operands of one problem.
class trial {
public:
    trial(km::device const& device, km::gemm_problem const& asked, random_values const& left,
          random_values const& right)
        : problem(asked), device_(device), a_(left.on_device(asked.m * asked.k)),
          b_(right.on_device(asked.n * asked.k)),
          d_(device.allocate<std::byte>(km::detail::bytes_of(*asked.d_type, asked.m * asked.n))) {
        std::mt19937 random(1);
        for (int count = 0; count < 8; ++count) {
            sample& next = samples_.emplace_back();
            next.column = static_cast<std::int64_t>(random() % asked.n);
            next.first_row = static_cast<std::int64_t>(random() % std::max<std::int64_t>(asked.m - 63, 1));
            for (std::int64_t row = next.first_row; row < std::min(asked.m, next.first_row + 64); ++row) {
                double& sum = next.exact.emplace_back();
                for (std::int64_t step = 0; step < asked.k; ++step) {
                    sum += left[asked.transpose_a ? row * asked.k + step : step * asked.m + row] *
                           right[asked.transpose_b ? step * asked.n + next.column : next.column * asked.k + step];
                }
            }
        }
    }

    km::gemm_operands operands() { return {.a = a_, .b = b_, .d = d_}; }

    void keep_as_reference(std::function<void()> const& launch) {
        launch();
        reference_ = device_.allocate<std::byte>(d_.size());
        check(cudaMemcpy(reference_.data(), d_.data(), d_.size(), cudaMemcpyDeviceToDevice));
    }

    /// Whether it is right. With no reference, only samples are checked.
    bool check_result(contender& next, km::executable const& comparison) {
        check(cudaMemset(d_.data(), 0xff, d_.size()));
        next.launch();
        double const usual = sample_errors(next.error);
        if (reference_.empty()) {
            return next.error < 0x1p-7;
        }
        comparison({{"found", km::view(*problem.d_type, d_.data(), {problem.n, problem.m})},
                    {"wanted", km::view(*problem.d_type, reference_.data(), {problem.n, problem.m})},
                    {"usual", usual},
                    {"count", km::view(counts_, {problem.n})}});
        std::vector<float> const counts = device_.download(counts_);
        return next.error < 0x1p-7 && std::ranges::max(counts) == 0;
    }

    km::gemm_problem problem;

private:
    struct sample {
        std::int64_t column = 0;
        std::int64_t first_row = 0;
        std::vector<double> exact;
    };

    /// Returns the root mean square of the exact results; `error` is that of the errors over it.
    double sample_errors(double& error) const {
        std::size_t const width = km::detail::bytes_of(*problem.d_type);
        double errors = 0;
        double squares = 0;
        for (sample const& next : samples_) {
            auto const bytes =
                device_.read(d_, (next.column * problem.m + next.first_row) * width, next.exact.size() * width);
            for (std::size_t at = 0; at < next.exact.size(); ++at) {
                std::uint64_t bits = 0;
                std::memcpy(&bits, &bytes[at * width], width);
                errors += std::pow(km::detail::decode(*problem.d_type, bits) - next.exact[at], 2);
                squares += next.exact[at] * next.exact[at];
            }
        }
        error = std::sqrt(errors / squares);
        return std::sqrt(squares / static_cast<double>(samples_.size() * samples_[0].exact.size()));
    }

    km::device device_;
    km::buffer<std::byte> a_;
    km::buffer<std::byte> b_;
    km::buffer<std::byte> d_;
    km::buffer<std::byte> reference_;
    km::buffer<float> counts_ = device_.allocate<float>(problem.n);
    std::vector<sample> samples_;
};

/// The contests of one type.
class bench {
public:
    bench(settings const& chosen, km::device const& device, std::string const& type)
        : settings_(chosen), device_(device), type_(type), input_(known_types().at(type).first),
          output_(chosen.wide_output ? km::detail::sum_type(input_, input_) : known_types().at(type).second) {}

    /// Whether every contender that ran was right.
    bool compare(std::string const& shape, std::string const& transposes) {
        auto const [m, n, k] = km::benchmark::parse_shape(shape);
        trial data(device_,
                   {.m = m,
                    .n = n,
                    .k = k,
                    .transpose_a = transposes[0] == 'T',
                    .transpose_b = transposes[1] == 'T',
                    .a_type = input_,
                    .d_type = output_},
                   left_, right_);
        std::vector<contender> field = contenders(data);
        bool right = true;
        for (contender& next : field) {
            if (next.launch && !data.check_result(next, comparison_)) {
                fmt::print(stderr, "{} is wrong for {} {}\n", next.name, shape, transposes);
                next.remark = "WRONG";
                right = false;
            }
            if (next.launch && &next == field.data()) {
                data.keep_as_reference(precise_cublas_.product(data.problem, data.operands()));
            }
        }
        take_turns(field);
        report(fmt::format("{}\t{}\t{}", type_, shape, transposes), 2.0 * m * n * k, field);
        return right;
    }

private:
    /// One that is refused has no launch. The driver takes a while to compile each, so all cores share that.
    std::vector<contender> contenders(trial& data) {
        std::vector<contender> field(settings_.schedules.size() + 1, {km::benchmark::cublas_library::call_for(input_)});
        std::atomic<std::size_t> taken = 0;
        auto const enter = [&] {
            for (std::size_t at = taken++; at < field.size(); at = taken++) {
                try {
                    field[at] = at == 0 ? contender{field[0].name, cublas_.product(data.problem, data.operands())}
                                        : generated(data, with_precision(settings_.schedules[at - 1]));
                } catch (km::error const& refusal) {
                    field[at] = {at == 0 ? field[0].name : settings_.schedules[at - 1], {}, refusal.what()};
                }
            }
        };
        {
            std::vector<std::jthread> threads(std::min<std::size_t>(std::thread::hardware_concurrency(), field.size()));
            std::ranges::generate(threads, [&] { return std::jthread(enter); });
        }
        if (settings_.tune) {
            // On a device of its own, so that the default stays untuned.
            km::detail::wall_clock const clock;
            km::tuning_result const found =
                km::tune_gemm(km::open_device(device_.name()), data.problem, data.operands(), {with_precision("")});
            double const seconds = clock.milliseconds() / 1000;
            field.push_back(generated(data, found.schedule));
            field.back().remark = fmt::format("tuned in {:.1f} s, with {} trials", seconds, found.trials);
        }
        return field;
    }

    km::schedule with_precision(std::string const& text) const {
        km::schedule const wanted = km::detail::parse_schedule(text);
        km::code_options options = wanted.options();
        options.tf32 = options.tf32 || type_ == "tf32";
        return wanted.options(options);
    }

    contender generated(trial& data, km::schedule const& wanted) const {
        km::program const code = km::prepare_gemm(device_, data.problem, data.operands(), {wanted});
        auto const times = km::detail::gemm_statistics(device_, data.problem, data.operands(), wanted);
        return {km::detail::gemm_schedule_text(code.schedule()),
                [&data, wanted, this] { km::gemm(device_, data.problem, data.operands(), {wanted}); },
                fmt::format("generated in {:.1f} ms, compiled by the driver in {:.0f} ms", times.last_generate_ms,
                            times.last_assemble_ms)};
    }

    /// Each round starts one further on, as the clock depends on what ran before. In a large field, those that are far
    /// behind get only one turn.
    void take_turns(std::vector<contender>& field) {
        double fastest = HUGE_VAL;
        for (int round = 0; round < settings_.rounds; ++round) {
            for (std::size_t turn = 0; turn < field.size(); ++turn) {
                contender& next = field[(turn + round * (field.size() / settings_.rounds + 1)) % field.size()];
                if (next.launch && (round == 0 || field.size() < 16 || median_of(next.milliseconds) < 1.25 * fastest)) {
                    timer_.time(next.launch, next.milliseconds);
                    fastest = std::min(fastest, median_of(next.milliseconds));
                }
            }
        }
    }

    void report(std::string const& problem, double operations, std::vector<contender> const& field) const {
        if (!settings_.as_table) {
            fmt::print("{}\n", problem);
        }
        for (contender const& next : field) {
            double const time = next.launch ? median_of(next.milliseconds) : NAN;
            if (settings_.as_table) {
                fmt::print("{}\t{}\t{:.5f}\t{:.3e}\t{}\n", problem, next.name, time, next.error, next.remark);
            } else if (next.launch) {
                fmt::print("  {:<56} {:8.4f} ms {:6.1f} TFLOP/s {:5.1f}%  error {:.3e}  {}\n", next.name, time,
                           operations / time / 1e9,
                           field[0].launch ? 100 * median_of(field[0].milliseconds) / time : NAN, next.error,
                           next.remark);
            } else {
                fmt::print("  {} is refused: {}\n", next.name, next.remark);
            }
        }
        std::fflush(stdout);
    }

    settings const& settings_;
    km::device device_;
    std::string type_;
    km::element_type input_;
    km::element_type output_;
    random_values left_{device_, input_, 1};
    random_values right_{device_, input_, 2};
    km::executable comparison_ = compile_comparison(device_, output_);
    km::benchmark::cold_timer timer_{device_, settings_.launches};
    km::benchmark::cublas_library cublas_{device_, type_ == "tf32" ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH};
    km::benchmark::cublas_library precise_cublas_{device_, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION};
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
    app.add_flag("--tune", chosen.tune, "The tuner's best takes part too");
    app.add_flag(
        "--table", chosen.as_table,
        "One line for each contender, with tabs between type, shape, transposes, name, milliseconds, error and remark");
    app.add_option("--rounds", chosen.rounds, "Turns of each contender")
        ->check(CLI::Range(1, 10000))
        ->capture_default_str();
    app.add_option("--launches", chosen.launches, "In each turn")->check(CLI::Range(1, 10000))->capture_default_str();
    CLI11_PARSE(app, count, arguments);

    try {
        km::device const device = km::benchmark::open_gpu();
        fmt::print(stderr,
                   "{}, median of {} launches; the error is the root mean square, over that of the exact result\n",
                   device.description(), chosen.rounds * chosen.launches);
        bool right = true;
        for (std::string const& type : chosen.types) {
            bench contest(chosen, device, type);
            for (std::string const& shape : chosen.shapes) {
                for (std::string const& transposes : chosen.transposes) {
                    right = contest.compare(shape, transposes) && right;
                }
            }
        }
        return right ? 0 : 1;
    } catch (km::error const& failure) {
        fmt::print(stderr, "versus-cublas: {}\n", failure.what());
        return 2;
    }
}

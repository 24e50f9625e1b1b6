// An element may differ from the exact result by what summing in f32 and rounding once to D's type can cause.
//
// Each rounding in a sum errs by at most 2^-23 S, where S bounds the sum of the products' magnitudes; by Cauchy and
// Schwarz, the product of the row's and the column's norms is such a bound. Roundings to nearest grow as the square
// root of their count (Higham and Mary, "A new approach to probabilistic rounding error analysis", 2019). Matrix units
// may truncate, and those errors add up: one is allowed for every 8 products, which is two for each instruction.
//
// Hopper keeps only 14 bits when it adds products of 8-bit floats (DeepSeek-V3 Technical Report, 3.3.2), so their sums
// are moved to f32 after every few instructions. Integers must be exact.
#include "reference.hpp"

#include "epilogue_check.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <thread>

namespace kernelmill::client {
namespace {

constexpr double f32_step = 0x1p-23;
/// The edge of the block of D that a thread takes, how much of k it packs at once, and the edge of a register tile.
constexpr std::int64_t block = 128;
constexpr std::int64_t slab = 128;
constexpr std::int64_t group = 4;

/// What a sum may err by, as parts of S and of its own size.
struct sum_errors {
    double of_magnitude = 0;
    double of_sum = 0;
};

sum_errors sum_errors_of(trial const& inputs, code_options const& options, double step) {
    auto const depth = static_cast<double>(inputs.problem().k);
    element_type const a = inputs.host(operand_a).layout().type;
    element_type const b = inputs.host(operand_b).layout().type;
    if (detail::sum_type(a, b) == element_type::i32) {
        return {};
    }
    double const usual = roundings_in_sum(depth) * step;
    if (inputs.where() && name_of(inputs.where()->target()).starts_with("sm_") && detail::is_small_float(a) &&
        detail::is_small_float(b)) {
        return {usual + std::min(depth, 128 / std::sqrt(depth)) * 0x1p-13, 0x1p-7};
    }
    // Each factor may lose a part in 2^10.
    bool const is_cut = options.tf32 && step == f32_step && (bits_of(a) >= 32 || bits_of(b) >= 32);
    return {usual + (is_cut ? 0x1p-9 : 0)};
}

/// Inputs of a smaller size count as zero, where gfx90a has been asked to flush subnormal f16 and bf16.
double least_input_of(trial const& inputs, code_options const& options) {
    element_type const type = inputs.host(operand_a).layout().type;
    if (!options.flush_subnormals || !inputs.where() || inputs.where()->target() != target::gfx90a ||
        type != inputs.host(operand_b).layout().type) {
        return 0;
    }
    return type == element_type::f16 ? 0x1p-14 : type == element_type::bf16 ? 0x1p-126 : 0;
}

/// Part of op(A)'s rows or op(B)'s columns, in groups whose members lie side by side for each step of k.
struct panel {
    std::vector<double> values = std::vector<double>(block * slab);
    std::array<double, block> squares{};

    void pack(std::int64_t lines, std::int64_t depth, auto element) {
        for (std::int64_t first = 0; first < lines; first += group) {
            for (std::int64_t step = 0; step < depth; ++step) {
                for (std::int64_t line = first; line < first + group; ++line) {
                    double const value = line < lines ? element(line, step) : 0;
                    values[first * slab + step * group + line - first] = value;
                    squares[line] += value * value;
                }
            }
        }
    }
};

/// One thread's work.
class block_checker {
public:
    block_checker(trial const& inputs, host_matrix const& d, code_options const& options, side_results const& others)
        : inputs_(inputs), problem_(inputs.problem()), layout_(detail::layout_of(problem_)),
          // The host's own sum in f64 errs as much as the device's.
          step_(layout_.single_scale.type == element_type::f64 ? 0x1p-51 : f32_step),
          epilogue_(inputs, d, others, step_), sum_errors_(sum_errors_of(inputs, options, step_)),
          least_input_(least_input_of(inputs, options)) {}

    void check(std::int64_t top, std::int64_t left, std::int64_t matrix) {
        std::int64_t const rows = std::min(block, problem_.m - top);
        std::int64_t const columns = std::min(block, problem_.n - left);
        std::fill_n(sums_.begin(), (columns + group - 1) / group * group * block, 0.0);
        a_.squares = b_.squares = {};
        host_matrix const& a = inputs_.host(operand_a);
        host_matrix const& b = inputs_.host(operand_b);
        bool const scales_a = inputs_.has(operand_scale_a);
        bool const scales_b = inputs_.has(operand_scale_b);
        for (std::int64_t start = 0; start < problem_.k && layout_.alpha != 0; start += slab) {
            std::int64_t const depth = std::min(slab, problem_.k - start);
            a_.pack(rows, depth, [&](std::int64_t row, std::int64_t step) {
                return flushed(problem_.transpose_a ? a.get(start + step, top + row, matrix)
                                                    : a.get(top + row, start + step, matrix)) *
                       (scales_a ? inputs_.scale(operand_scale_a, top + row, start + step, matrix) : 1);
            });
            b_.pack(columns, depth, [&](std::int64_t column, std::int64_t step) {
                return flushed(problem_.transpose_b ? b.get(left + column, start + step, matrix)
                                                    : b.get(start + step, left + column, matrix)) *
                       (scales_b ? inputs_.scale(operand_scale_b, left + column, start + step, matrix) : 1);
            });
            for (std::int64_t column = 0; column < columns; column += group) {
                for (std::int64_t row = 0; row < rows; row += group) {
                    multiply(row, column, depth);
                }
            }
        }
        for (std::int64_t column = 0; column < columns; ++column) {
            for (std::int64_t row = 0; row < rows; ++row) {
                double const sum = sums_[column * block + row];
                double const magnitude = std::sqrt(a_.squares[row] * b_.squares[column]);
                epilogue_.check({matrix, left + column, top + row},
                                {sum, magnitude * sum_errors_.of_magnitude + std::abs(sum) * sum_errors_.of_sum});
            }
        }
    }

    epilogue_check& found() { return epilogue_; }

private:
    double flushed(double input) const { return std::abs(input) < least_input_ ? 0 : input; }

    void multiply(std::int64_t row, std::int64_t column, std::int64_t depth) {
        std::array<std::array<double, group>, group> tile{};
        double const* a = &a_.values[row * slab];
        double const* b = &b_.values[column * slab];
        for (std::int64_t step = 0; step < depth; ++step, a += group, b += group) {
            for (std::int64_t across = 0; across < group; ++across) {
                for (std::int64_t down = 0; down < group; ++down) {
                    tile[across][down] += a[down] * b[across];
                }
            }
        }
        for (std::int64_t across = 0; across < group; ++across) {
            for (std::int64_t down = 0; down < group; ++down) {
                sums_[(column + across) * block + row + down] += tile[across][down];
            }
        }
    }

    trial const& inputs_;
    gemm_problem const& problem_;
    detail::gemm_layout layout_;
    double step_;
    epilogue_check epilogue_;
    sum_errors sum_errors_;
    double least_input_;
    panel a_;
    panel b_;
    std::vector<double> sums_ = std::vector<double>(block * block);
};

} // namespace

verdict verify(trial const& inputs, host_matrix const& d, code_options const& options, side_results const& others) {
    std::int64_t const down = (inputs.problem().m + block - 1) / block;
    std::int64_t const across = (inputs.problem().n + block - 1) / block;
    std::int64_t const blocks = down * across * inputs.problem().batch;
    std::atomic<std::int64_t> next = 0;
    std::mutex mutex;
    block_checker total(inputs, d, options, others);
    auto const work = [&] {
        block_checker checker(inputs, d, options, others);
        for (std::int64_t at = next++; at < blocks; at = next++) {
            checker.check(at % down * block, at / down % across * block, at / down / across);
        }
        std::scoped_lock const lock(mutex);
        total.found().add(checker.found());
    };
    {
        std::vector<std::jthread> threads;
        while (std::ssize(threads) + 1 < std::min<std::int64_t>(blocks, std::thread::hardware_concurrency())) {
            threads.emplace_back(work);
        }
        work();
    }
    return total.found().conclusion();
}

} // namespace kernelmill::client

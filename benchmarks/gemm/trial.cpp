#include "trial.hpp"

#include <random>

namespace kernelmill::client {
namespace {

std::int64_t padded_elements(detail::matrix_layout const& layout) {
    std::int64_t const one = layout.leading * layout.columns;
    return layout.batch == 0 ? 0 : layout.stride * (layout.batch - 1) + std::max(one, layout.stride);
}

void initialize(host_matrix& matrix, initialization values, std::uint64_t seed) {
    std::mt19937_64 random(seed);
    auto const draw_from = [&](auto distribution) { matrix.fill([&] { return distribution(random); }); };
    switch (values) {
    case initialization::uniform: return draw_from(std::uniform_real_distribution<double>(-0.5, 0.5));
    case initialization::normal: return draw_from(std::normal_distribution<double>());
    case initialization::integers: return draw_from(std::uniform_int_distribution<int>(-2, 2));
    case initialization::zero: return matrix.fill([] { return 0; });
    }
}

} // namespace

trial::trial(gemm_problem const& problem, trial_settings const& settings) : problem_(problem), settings_(settings) {
    detail::gemm_layout const layout = detail::layout_of(problem);
    // D is there twice: before the launch, and as its result.
    check_fits_host(distinct_bytes(layout.a) + distinct_bytes(layout.b) + distinct_bytes(layout.c) +
                    2 * distinct_bytes(layout.d));
    for (detail::matrix_layout const& matrix : {layout.a, layout.b, layout.c, layout.d, layout.bias}) {
        host_.emplace_back(matrix, settings.padded_end ? padded_elements(matrix) : matrix.span());
    }
    for (operand_name const name : {operand_a, operand_b, operand_c, operand_bias}) {
        initialize(host(name), settings.values, std::uint64_t{settings.seed} * operand_names.size() + name);
    }
}

gemm_operands trial::upload(device const& where) {
    device_ = where;
    buffers_.clear();
    std::vector<std::byte*> starts;
    for (host_matrix const& matrix : host_) {
        int const lead = settings_.misalignment * detail::bytes_of(matrix.layout().type);
        starts.push_back(buffers_.emplace_back(matrix.upload(where, lead)).data() + lead);
    }
    return {.a = starts[operand_a],
            .b = starts[operand_b],
            .c = starts[index(operand_c)],
            .d = starts[operand_d],
            .bias = settings_.bias ? starts[operand_bias] : nullptr};
}

host_matrix trial::result() const { return host(operand_d).download(device_.value(), buffers_[operand_d]); }

} // namespace kernelmill::client

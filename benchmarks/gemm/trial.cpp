#include "trial.hpp"

#include <kernelmill/numeric/scale_order.hpp>

#include <cmath>
#include <random>

namespace kernelmill::client {
namespace {

std::int64_t padded_elements(detail::matrix_layout const& layout) {
    std::int64_t const one = layout.leading * layout.columns;
    return layout.batch == 0 ? 0 : layout.stride * (layout.batch - 1) + std::max(one, layout.stride);
}

/// What the values of a type are multiplied by, so that they use its codes.
double spread_of(element_type type) {
    return detail::is_integer(type)  ? 256
           : detail::is_packed(type) ? 2 * detail::decode(type, detail::all_bits(type) / 2)
                                     : 1;
}

std::mt19937_64 random_for(trial_settings const& settings, operand_name name) {
    return std::mt19937_64(std::uint64_t{settings.seed} * operand_names.size() + name);
}

void initialize(host_matrix& matrix, initialization values, std::mt19937_64 random) {
    double const spread = spread_of(matrix.layout().type);
    auto const draw_from = [&](auto distribution) { matrix.fill([&] { return distribution(random); }); };
    switch (values) {
    case initialization::uniform: return draw_from(std::uniform_real_distribution<double>(-spread / 2, spread / 2));
    case initialization::normal: return draw_from(std::normal_distribution<double>(0, std::max(1.0, spread / 8)));
    case initialization::integers: return draw_from(std::uniform_int_distribution<int>(-2, 2));
    case initialization::zero: return matrix.fill([] { return 0; });
    }
}

} // namespace

by_operand<detail::matrix_layout> operand_layouts(gemm_problem const& problem) {
    detail::gemm_layout const all = detail::layout_of(problem);
    return {all.a,
            all.b,
            all.c,
            all.d,
            all.bias,
            all.scale_a,
            all.scale_b,
            all.single_scale,
            all.single_scale,
            all.alpha_vector,
            all.e,
            all.bias_gradient,
            all.single_scale};
}

bool has_operand(gemm_problem const& problem, trial_settings const& settings, operand_name name) {
    switch (name) {
    case operand_bias: return settings.bias;
    case operand_scale_a: return problem.scale_a != scale_mode::none;
    case operand_scale_b: return problem.scale_b != scale_mode::none;
    case operand_scale_c: return settings.scale_c;
    case operand_scale_d: return settings.scale_d;
    case operand_alpha_vector: return settings.alpha_vector;
    case operand_e: return settings.e_output || settings.e_input;
    case operand_bias_gradient: return settings.bias_gradient;
    case operand_amax_d: return settings.amax_d;
    default: return true;
    }
}

gemm_operands operands_at(gemm_problem const& problem, trial_settings const& settings, by_operand<std::byte*> starts) {
    auto const start = [&](operand_name name) { return has_operand(problem, settings, name) ? starts[name] : nullptr; };
    return {start(operand_a),
            start(operand_b),
            start(settings.in_place ? operand_d : operand_c),
            start(operand_d),
            start(operand_bias),
            start(operand_scale_a),
            start(operand_scale_b),
            start(operand_scale_c),
            start(operand_scale_d),
            start(operand_alpha_vector),
            settings.e_output ? starts[operand_e] : nullptr,
            settings.e_input ? starts[operand_e] : nullptr,
            start(operand_bias_gradient),
            start(operand_amax_d)};
}

trial::trial(gemm_problem const& problem, trial_settings const& settings) : problem_(problem), settings_(settings) {
    auto layouts = operand_layouts(problem);
    layouts[operand_e].batch = has(operand_e) ? problem.batch : 0;
    // An output is there twice: before the launch, and as its result.
    check_fits_host(distinct_bytes(layouts[operand_a]) + distinct_bytes(layouts[operand_b]) +
                    distinct_bytes(layouts[operand_c]) + 2 * distinct_bytes(layouts[operand_d]) +
                    2 * distinct_bytes(layouts[operand_e]));
    for (detail::matrix_layout const& matrix : layouts) {
        host_.emplace_back(matrix, settings.padded_end ? padded_elements(matrix) : matrix.span());
    }
    for (operand_name const name : {operand_a, operand_b, operand_c, operand_bias}) {
        initialize(host(name), settings.values, random_for(settings, name));
    }
    if (settings.e_input) {
        initialize(host(operand_e), settings.values, random_for(settings, operand_e));
    }
    for (operand_name const name :
         {operand_scale_a, operand_scale_b, operand_scale_c, operand_scale_d, operand_alpha_vector}) {
        draw_scales(name);
    }
}

void trial::draw_scales(operand_name name) {
    std::mt19937_64 random = random_for(settings_, name);
    if (element_type const type = host(name).layout().type; type != element_type::e8m0) {
        double const least = detail::is_integer(type) ? 2 : 0.5;
        host(name).fill([&] { return std::uniform_real_distribution(least, 4 * least)(random); });
        return;
    }
    // Scaled values stay near 1, so that sums fit f16.
    int const usual = -std::ilogb(spread_of(host(name == operand_scale_a ? operand_a : operand_b).layout().type));
    fill_scales(name, [&](std::int64_t /*line*/, std::int64_t /*step*/) {
        return std::ldexp(1.0, usual + std::uniform_int_distribution(-1, 2)(random));
    });
}

std::int64_t trial::scale_place(operand_name name, std::int64_t line, std::int64_t step) const {
    scale_mode const mode = mode_of(name);
    if (detail::scale_block(mode) == 0) {
        return mode == scale_mode::vector ? line : 0;
    }
    std::int64_t const block = step / detail::scale_block(mode);
    std::int64_t const pitch = host(name).layout().leading;
    switch (mode) {
    case scale_mode::block_32_swizzled: return detail::swizzled_scale_place(line, block, pitch);
    case scale_mode::block_128: return block * pitch + line;
    case scale_mode::block_128x128: return line / 128 * pitch + block;
    default: return line * pitch + block;
    }
}

double trial::scale(operand_name name, std::int64_t line, std::int64_t step, std::int64_t matrix) const {
    return has(name) ? host(name).get(scale_place(name, line, step), 0, host(name).layout().batch > 1 ? matrix : 0) : 1;
}

void trial::fill_scales(operand_name name, std::function<double(std::int64_t, std::int64_t)> const& next) {
    int const block = detail::scale_block(mode_of(name));
    for (std::int64_t matrix = 0; matrix < host(name).layout().batch; ++matrix) {
        for (std::int64_t line = 0; line < (name == operand_scale_a ? problem_.m : problem_.n); ++line) {
            for (std::int64_t step = 0; step < problem_.k; step += block != 0 ? block : problem_.k) {
                host(name).set(scale_place(name, line, step), 0, matrix, next(line, step));
            }
        }
    }
}

gemm_operands trial::upload(device const& where) {
    device_ = where;
    buffers_.clear();
    by_operand<std::byte*> starts{};
    for (std::size_t at = 0; host_matrix const& matrix : host_) {
        int const lead = settings_.misalignment * detail::bytes_of(matrix.layout().type);
        starts.at(at++) = buffers_.emplace_back(matrix.upload(where, lead)).data() + lead;
    }
    return operands_at(problem_, settings_, starts);
}

host_matrix trial::result() const { return host(operand_d).download(device_.value(), buffers_[operand_d]); }

side_results trial::other_results() const {
    side_results found;
    for (operand_name const name : {operand_e, operand_bias_gradient, operand_amax_d}) {
        if (writes(name)) {
            found.emplace(name, host(name).download(device_.value(), buffers_[name]));
        }
    }
    return found;
}

} // namespace kernelmill::client

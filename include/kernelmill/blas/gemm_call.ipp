#include <kernelmill/blas/gemm_call.hpp>

namespace kernelmill::detail {

/// `gemm_operands` took it as writable.
inline void* written(gemm_operand<true> const& output) { return const_cast<void*>(output.first); }

/// For operands whose type the problem does not state.
inline void check_own_type(std::string_view name, matrix_layout const& layout, operand_place const& place) {
    if (place.type && place.type != layout.type) {
        fail("the operand {} holds {}, but with these inputs it must hold {}", name, name_of(*place.type),
             name_of(layout.type));
    }
}

KERNELMILL_INLINE gemm_call::gemm_call(gemm_problem const& problem, gemm_operands const& operands, driver const* user)
    : user_(user), case_{{problem.m, problem.n, problem.k, problem.batch}} {
    gemm_layout layout = layout_of(problem, operands);
    std::int64_t const k = is_zero(layout.alpha) || layout.d.empty() ? 0 : problem.k;
    (problem.transpose_a ? layout.a.rows : layout.a.columns) = k;
    (problem.transpose_b ? layout.b.columns : layout.b.rows) = k;
    add_matrix("a", layout.a, operands.a);
    add_matrix("b", layout.b, operands.b);
    add_matrix("d", layout.d, operands.d);
    case_.kind = {{layout.a.type, problem.transpose_a,
                   add_scales("scale_a", problem.scale_a, layout.scale_a, operands.scale_a, problem.m, k)},
                  {layout.b.type, problem.transpose_b,
                   add_scales("scale_b", problem.scale_b, layout.scale_b, operands.scale_b, problem.n, k)},
                  layout.d.type,
                  problem.activation};
    // An empty sum adds nothing, even if alpha is infinite.
    arguments_.push_back({"alpha", problem.k == 0 ? 0.0 : layout.alpha});

    auto const add_single_scale = [&](std::string_view name, operand_place const& place) {
        return place.given &&
               add_scales(name, scale_mode::single, layout.single_scale, place, 1, 1) != scale_mode::none;
    };
    if (!is_zero(layout.beta)) {
        case_.kind.c = layout.c.type;
        add_matrix("c", layout.c, operands.c);
        arguments_.push_back({"beta", layout.beta});
        case_.kind.scales_c = add_single_scale("scale_c", operands.scale_c);
    }
    case_.kind.scales_d = add_single_scale("scale_d", operands.scale_d);
    case_.kind.alpha_vector =
        operands.alpha_vector.given && add_scales("alpha_vector", scale_mode::vector, layout.alpha_vector,
                                                  operands.alpha_vector, problem.m, k) != scale_mode::none;
    add_activation(layout, operands);
    if (operands.bias_gradient.given) {
        add_bias_gradient(problem, operands);
    }
    if (operands.amax_d.given) {
        case_.kind.amax_d = true;
        check_own_type("amax_d", layout.single_scale, operands.amax_d);
        check_operand("amax_d", layout.single_scale, operands.amax_d);
        arguments_.push_back({"amax_d", view(layout.single_scale.type, written(operands.amax_d), axis_numbers())});
    }
}

KERNELMILL_INLINE void gemm_call::add_activation(gemm_layout const& layout, gemm_operands const& operands) {
    gemm_kind& kind = case_.kind;
    if (matrix_layout const& bias = layout.bias; operands.bias.given) {
        kind.bias = bias.type;
        kind.bias_for_each_matrix = bias.batch != 1;
        check_operand("bias", bias, operands.bias);
        arguments_.push_back({"bias", kind.bias_for_each_matrix ? view(bias.type, operands.bias.first,
                                                                       {bias.batch, bias.rows}, {bias.stride, 1})
                                                                : view(bias.type, operands.bias.first, {bias.rows})});
    }
    if (kind.last_step == activation::clamp) {
        arguments_.push_back({"clamp_low", layout.clamp_low});
        arguments_.push_back({"clamp_high", layout.clamp_high});
    }
    if (operands.e_output.given) {
        kind.e_output = layout.e.type;
        add_matrix("e", layout.e, operands.e_output);
    } else if (operands.e_input.given) {
        kind.e_input = layout.e.type;
        add_matrix("e", layout.e, operands.e_input);
    }
}

KERNELMILL_INLINE void gemm_call::add_bias_gradient(gemm_problem const& problem, gemm_operands const& operands) {
    // Afresh, for an input with all of its k.
    gemm_layout const layout = layout_of(problem, operands);
    matrix_layout const& sums = layout.bias_gradient;
    gemm_kind& kind = case_.kind;
    kind.bias_gradient = sums.type;
    kind.gradient_source = problem.bias_source;
    kind.shared_bias_gradient = sums.batch != problem.batch;
    check_operand("bias_gradient", sums, operands.bias_gradient);
    void* const first = written(operands.bias_gradient);
    arguments_.push_back({"bias_gradient", kind.shared_bias_gradient
                                               ? view(sums.type, first, {sums.rows})
                                               : view(sums.type, first, {sums.batch, sums.rows}, {sums.stride, 1})});
    if (problem.bias_source != bias_source::d) {
        bool const of_a = problem.bias_source == bias_source::a;
        matrix_layout const& matrix = of_a ? layout.a : layout.b;
        operand_place const& place = of_a ? operands.a : operands.b;
        check_operand(of_a ? "a" : "b", matrix, place);
        add_matrix("summed", matrix, place);
    }
}

KERNELMILL_INLINE void gemm_call::check_operand(std::string_view name, matrix_layout const& matrix,
                                                operand_place const& place) const {
    if (!place.given && !matrix.empty()) {
        fail("the operand {} is missing{}", name, name == "c" ? "; give it, or set beta to 0" : "");
    }
    if (place.memory == nullptr) {
        return;
    }
    if (std::size_t const held = place.memory->room_for(bits_of(matrix.type)); std::cmp_greater(matrix.span(), held)) {
        fail("{} spans {} elements ({} x {} with leading dimension {}, a batch of {} with stride {}), but its "
             "buffer has {}",
             name, matrix.span(), matrix.rows, matrix.columns, matrix.leading, matrix.batch, matrix.stride, held);
    }
    if (user_ != nullptr) {
        place.memory->check_user(*user_);
    }
}

KERNELMILL_INLINE void gemm_call::add_matrix(std::string_view name, matrix_layout const& matrix,
                                             operand_place const& place) {
    check_operand(name, matrix, place);
    auto const starts = reinterpret_cast<std::uint64_t>(place.first) | bytes_of(matrix.type, matrix.leading) |
                        bytes_of(matrix.type, matrix.stride);
    case_.aligned = case_.aligned && (name == "c" || name == "e" || starts % widest_access_bytes == 0);
    // In place: the copies that a `view` goes through are slow enough to show in a warm call.
    view_data& seen = start_view(arguments_.add_blank(), name);
    seen.type = matrix.type;
    // Only D and E are written, and `gemm_operands` took those as writable.
    seen.writable = true;
    seen.address = reinterpret_cast<std::uint64_t>(place.first);
    seen.extents.push_back(matrix.batch);
    seen.extents.push_back(matrix.columns);
    seen.extents.push_back(matrix.rows);
    seen.strides.push_back(matrix.stride);
    seen.strides.push_back(matrix.leading);
    seen.strides.push_back(1);
}

KERNELMILL_INLINE scale_mode gemm_call::add_scales(std::string_view name, scale_mode mode, matrix_layout const& scales,
                                                   operand_place const& place, std::int64_t lines, std::int64_t k) {
    if (mode == scale_mode::none) {
        if (place.given) {
            fail("the operand {0} is given, but the problem's {0} is none; set it to a km::scale_mode", name);
        }
        return mode;
    }
    check_own_type(name, scales, place);
    if (k != 0) {
        check_operand(name, scales, place);
    }
    if (has_f32_blocks(mode)) {
        // `k` is 0 where the inputs are not read, whatever the problem's is.
        std::int64_t const blocks = ceil_divide(k, scale_block(mode));
        axis_numbers const extents = mode == scale_mode::block_128 ? axis_numbers{scales.batch, blocks, lines}
                                                                   : axis_numbers{scales.batch, scales.columns, blocks};
        arguments_.push_back({name, view(scales.type, place.first, extents, {scales.stride, scales.leading, 1})});
    } else if (int const block = scale_block(mode); block != 0) {
        view const seen(scales.type, place.first, {scales.batch, lines, ceil_divide(k, block)},
                        {scales.stride, scales.leading, 1});
        arguments_.push_back({name, mode == scale_mode::block_32_swizzled ? seen.swizzled() : seen});
    } else if (k == 0) {
        return scale_mode::none;
    } else {
        arguments_.push_back(
            {name, view(scales.type, place.first, mode == scale_mode::vector ? axis_numbers{lines} : axis_numbers())});
    }
    return mode;
}

} // namespace kernelmill::detail

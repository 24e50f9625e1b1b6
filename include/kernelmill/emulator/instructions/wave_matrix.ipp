// WMMA in wave32: D = A B + C, with 16 columns.
//
// Lane l holds row l % 16 of A and that column of B. The two halves of the wave take turns along k, a run of elements
// each. Element e of a lane of C or D is row 8 (l / 16) + e of column l % 16. A second 16 rows follow in further
// registers. (RDNA4 and CDNA5 ISA guides, "Matrix Element Storage in VGPRs".)
//
// On RDNA3 a lane holds every k of its row or column, so both halves of the wave hold the same. Register e of a lane of
// C or D is row 2 e + l / 16, and a 16-bit sum takes the half of it that op_sel picks. (AMD's matrix instruction
// calculator; LLVM's IntrinsicsAMDGPU.td.)
#include <kernelmill/emulator/instructions/dense_product.hpp>
#include <kernelmill/emulator/instructions/families.hpp>
#include <kernelmill/support/ieee.hpp>

#include <fmt/format.h>

KERNELMILL_BEGIN_IEEE
namespace kernelmill::emulator::detail {

inline constexpr float_format e5m3_format{5, 3, 15, float_format::specials::top_is_nan};

struct wave_factor {
    operand from;
    value_type type;
    code_values const* values = values_of_codes(type);
    int run = 8;
    /// For a scaled instruction: a byte for each block along k, in the lane of its row.
    std::optional<operand> scales;
    int first_scale_lane = 0;
    int block = 32;
    /// Null for e8m0.
    float_format const* scale_format = nullptr;

    double scale(register_file const& file, int row, int k) const {
        if (scales->is_constant() && scales->constant == 0) {
            return 1;
        }
        std::uint64_t const bits = scales->is_vector()
                                       ? file.value(*scales, (first_scale_lane + row) % 32) >> (k / block * 8)
                                       : file.value(*scales);
        return scale_format == nullptr ? decode_scale(bits)
                                       : decode_float(*scale_format, bits & (scale_format->sign() - 1));
    }
};

struct wave_matrix_plan {
    /// By k, then by row of A or column of B.
    using tile = std::array<factor_line<16>, 128>;

    int rows = 16;
    int depth = 0;
    wave_factor a;
    wave_factor b;
    operand c;
    value_type c_type;
    bool c_absolute = false;
    bool c_negated = false;
    operand result;
    value_type result_type;
    bool clamps = false;
    /// RDNA3's layouts.
    bool repeats_halves = false;
    /// Which half of their registers RDNA3's 16-bit sums take.
    int sum_half = 0;

    void operator()(register_file& file) const {
        if (file.exec() != file.present) {
            raise_fault({finding_kind::disputed, "WMMA is defined only when all lanes are active",
                         std::countr_one(file.exec())});
        }
        if (repeats_halves) {
            require_repeated(file, a.from, 'A');
            require_repeated(file, b.from, 'B');
        }
        tile left;
        tile right;
        unpack(right, file, b, 0);
        std::array<std::array<std::uint32_t, 32>, 16> words{};
        for (int top = 0; top < rows; top += 16) {
            unpack(left, file, a, top);
            std::array<factor_line<16>, 16> sums{};
            add_products<16>(sums.data(), left.data(), right.data(), depth);
            for (int row = 0; row < 16; ++row) {
                int const first_lane = (repeats_halves ? row % 2 : row / 8) * 16;
                int const element = repeats_halves ? row / 2 * 32 / result_type.bits + sum_half : top / 2 + row % 8;
                for (int lane = first_lane; lane < first_lane + 16; ++lane) {
                    int const bit = element * result_type.bits;
                    words[bit / 32][lane] |= encode(file, sums[row][lane % 16] + addend(file, lane, element))
                                             << bit % 32;
                }
            }
        }
        std::uint32_t const kept = keeps_other_half() ? 0xffff0000U >> (16 * sum_half) : 0;
        for (int word = 0; word < result.count; ++word) {
            lane_row& row = file.row(result.first + word);
            std::ranges::transform(words.at(word), row, row.begin(),
                                   [kept](std::uint32_t sum, std::uint32_t old) { return sum | (old & kept); });
        }
    }

    bool keeps_other_half() const { return repeats_halves && result_type.bits == 16; }

    static void require_repeated(register_file const& file, operand const& factor, char name) {
        for (int word = 0; word < factor.count; ++word) {
            lane_row const& row = file.row(factor.first + word);
            auto const lane = static_cast<int>(std::mismatch(&row[16], &row[32], row.data()).first - row.data());
            if (lane < 32) {
                raise_fault(
                    {finding_kind::disputed,
                     fmt::format(
                         "WMMA is defined only when lanes 16 to 31 of {} repeat lanes 0 to 15, and in v{} they do not",
                         name, factor.first + word - reg::first_vector),
                     lane});
            }
        }
    }

    void unpack(tile& values, register_file const& file, wave_factor const& factor, int top) const {
        factor_line<16> scales;
        for (int k = 0; k < depth; ++k) {
            int const element = top / 16 * depth / 2 + k / (2 * factor.run) * factor.run + k % factor.run;
            values[k] =
                decode_line<16>(file, factor.from, factor.type, factor.values, element, k / factor.run % 2 * 16);
            if (!factor.scales) {
                continue;
            }
            for (int row = 0; k % factor.block == 0 && row < 16; ++row) {
                scales[row] = factor.scale(file, top + row, k);
            }
            scale_line<16>(values[k], scales);
        }
    }

    double addend(register_file const& file, int lane, int element) const {
        double const value = decode_number(c_type, file.element(c, lane, c.is_vector() ? element : 0, c_type.bits));
        return (c_negated ? -1 : 1) * (c_absolute ? std::abs(value) : value);
    }

    std::uint32_t encode(register_file const& file, double sum) const {
        bool const saturates = float_mode{file.scalars[reg::mode]}.saturates_narrow();
        if (!result_type.is_real()) {
            return static_cast<std::uint32_t>(
                static_cast<std::int64_t>(clamps ? std::clamp(sum, -0x1p31, 0x1p31 - 1) : sum));
        }
        return result_type.format != nullptr ? encode_float(*result_type.format, sum, rounding::nearest_even, saturates)
                                             : static_cast<std::uint32_t>(encode_real(result_type, sum));
    }
};

/// The last word of a modifier such as "matrix_a_fmt:MATRIX_FMT_FP6", in lower case.
inline std::string matrix_choice(binding const& bound, char which, std::string_view field, std::string_view otherwise) {
    auto const found = bound.decoded.modifiers.find(std::string("matrix_") + which + "_" + std::string(field));
    std::string choice(found == bound.decoded.modifiers.end()
                           ? otherwise
                           : std::string_view(found->second).substr(found->second.rfind('_') + 1));
    std::ranges::transform(choice, choice.begin(), [](char letter) { return static_cast<char>(letter | 0x20); });
    return choice;
}

/// `types` ends the mnemonic, and `which` is 0 for A and 1 for B.
inline wave_factor bind_wave_factor(binding const& bound, std::string_view types, int depth, unsigned which) {
    bool const negated = (bound.decoded.list("neg_lo") >> which & 1U) != 0;
    bool const is_mixed = types == "f8f6f4" || types == "f4";
    std::string const name = types == "f4"             ? "fp4"
                             : is_mixed                ? matrix_choice(bound, "ab"[which], "fmt", "fp8")
                             : types.starts_with("iu") ? (negated ? "i" : "u") + std::string(types.substr(2))
                                                       : std::string(which == 0 ? types.substr(0, types.find('_'))
                                                                                : types.substr(types.find('_') + 1));
    auto const type = bound.type_named(name);
    if (!type || (negated && type->is_real()) || (bound.decoded.list("neg_hi") >> which & 1U) != 0) {
        raise_unknown("this format or modifier of a factor");
    }
    wave_factor factor{bound.read(1 + which), *type};
    if (bound.machine.family == generation::rdna3) {
        factor.run = depth;
    } else if (bound.machine.family == generation::rdna4) {
        factor.run = type->bits == 16 ? 4 : depth / 2;
    } else {
        factor.run = is_mixed ? (type->bits == 8 ? 16 : 32) : std::min(depth / 2, 8);
    }
    return factor;
}

inline void bind_wave_scales(binding const& bound, wave_factor& factor, unsigned which, int block) {
    std::string const format = matrix_choice(bound, "ab"[which], "scale_fmt", "e8");
    if (format != "e8" && (factor.type.bits != 4 || (format != "e4m3" && format != "e5m3"))) {
        raise_unknown("this format of scales for this factor");
    }
    factor.scales = bound.read(4 + which, role::accumulator);
    factor.block = block;
    factor.first_scale_lane = matrix_choice(bound, "ab"[which], "scale", "row0") == "row1" &&
                                      !(which == 0 && bound.decoded.mnemonic.ends_with("_f4"))
                                  ? 16
                                  : 0;
    factor.scale_format = format == "e8" ? nullptr : format == "e4m3" ? &e4m3_format : &e5m3_format;
}

/// CDNA5 ISA guide, "Requirements for WMMA data hazards".
inline int coexecution_slots(wave_matrix_plan const& plan) {
    if (!plan.a.type.is_real()) {
        return 8;
    }
    bool const is_short = plan.depth == 64 || (plan.rows == 16 && plan.a.type.bits == 4 && plan.b.type.bits == 4);
    return plan.a.type.bits == 16 ? 4 : is_short ? 1 : 3;
}

KERNELMILL_INLINE bool bind_wave_matrix(binding const& bound) {
    std::string_view name = bound.after("v_wmma_").value_or("");
    int const block = strip_prefix(name, "scale16_") ? 16 : strip_prefix(name, "scale_") ? 32 : 0;
    std::string_view result_name = name.substr(0, name.find('_'));
    name.remove_prefix(std::min(result_name.size() + 1, name.size()));
    bool const adds_singles = result_name == "bf16f32" && strip_suffix(result_name, "f32");
    auto const result_type = bound.type_named(result_name);
    if (!result_type) {
        return false;
    }
    wave_matrix_plan plan{
        .rows = take_number(name), .c_type = adds_singles ? real_type(32) : *result_type, .result_type = *result_type};
    take_number(name);
    plan.depth = take_number(name);
    plan.result = bound.write(0);
    plan.a = bind_wave_factor(bound, name, plan.depth, 0);
    plan.b = bind_wave_factor(bound, name, plan.depth, 1);
    plan.c = bound.read(3, role::accumulator, plan.c_type);
    plan.c_negated = (bound.decoded.list("neg_lo") & 4U) != 0;
    plan.c_absolute = (bound.decoded.list("neg_hi") & 4U) != 0;
    plan.clamps = bound.decoded.has("clamp");
    plan.repeats_halves = bound.machine.family == generation::rdna3;
    if (plan.keeps_other_half()) {
        plan.sum_half = static_cast<int>(bound.decoded.list("op_sel") >> 2U & 1U);
        bound.read(plan.result, role::kept);
    }
    if (block != 0) {
        bind_wave_scales(bound, plan.a, 0, block);
        bind_wave_scales(bound, plan.b, 1, block);
    }
    instruction& made = bound.made;
    // With f32 factors it is an ordinary vector instruction.
    made.runs_on = plan.a.type.bits == 32 ? unit::vector : unit::matrix;
    made.special = plan.a.type.bits == 32 ? trait::plain : trait::core_matrix;
    made.passes = bound.machine.family == generation::cdna5 ? coexecution_slots(plan) : 0;
    made.compute = plan;
    return true;
}

} // namespace kernelmill::emulator::detail
KERNELMILL_END_IEEE

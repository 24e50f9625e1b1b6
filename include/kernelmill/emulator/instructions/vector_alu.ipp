// VOP1, VOP2, VOP3, VOP3P, VOPC and VOPD, with SDWA and DPP, and scalar floats: from operands and modifiers to a plan
// for the lanes.
#include <kernelmill/emulator/instructions/families.hpp>
#include <kernelmill/emulator/instructions/vector_names.hpp>

namespace kernelmill::emulator::detail {

/// The lane that `lane` reads, or -1. Rows have 16 lanes (CDNA3 ISA guide, "DPP_CTRL").
inline int shuffled_lane(decoded_instruction const& decoded, int lane) {
    int const row = lane / 16 * 16;
    int const place = lane % 16;
    auto const by = [&](std::string_view control) { return static_cast<int>(decoded.number(control)); };
    auto const in_row = [&](int source) { return source >= 0 && source < 16 ? row + source : -1; };
    struct control {
        std::string_view name;
        int source;
    };
    control const controls[] = {
        {"quad_perm", lane / 4 * 4 + static_cast<int>(decoded.list("quad_perm", 0, 2) >> (lane % 4 * 2) & 3U)},
        {"row_shl", in_row(place + by("row_shl"))},
        {"row_shr", in_row(place - by("row_shr"))},
        {"row_ror", in_row((place + 16 - by("row_ror")) % 16)},
        {"row_newbcast", in_row(by("row_newbcast"))},
        {"row_share", in_row(by("row_share"))},
        {"row_xmask", lane ^ by("row_xmask")},
        {"dpp8", lane / 8 * 8 + static_cast<int>(decoded.list("dpp8", 0, 3) >> (lane % 8 * 3) & 7U)},
        {"row_mirror", lane ^ 15},
        {"row_half_mirror", lane ^ 7},
        {"row_bcast", by("row_bcast") == 15 ? row - 1
                      : lane >= 32          ? 31
                                            : -1},
        {"wave_shl", lane < 63 ? lane + 1 : -1},
        {"wave_shr", lane - 1},
        {"wave_rol", (lane + 1) % 64},
        {"wave_ror", (lane + 63) % 64},
    };
    for (auto const& [name, source] : controls) {
        if (decoded.has(name)) {
            return source;
        }
    }
    raise_unknown("this DPP control");
}

inline lane_shuffle read_shuffle(decoded_instruction const& decoded) {
    lane_shuffle shuffle{.enabled = 0,
                         .reads_zero = decoded.has("bound_ctrl") || decoded.has("dpp8"),
                         .reads_inactive = decoded.has("fi")};
    for (int lane = 0; lane < lane_count; ++lane) {
        shuffle.source_lane[lane] = static_cast<std::int8_t>(shuffled_lane(decoded, lane));
        shuffle.enabled |= static_cast<lane_mask>(decoded.number("row_mask", 15) >> (lane / 16) &
                                                  decoded.number("bank_mask", 15) >> (lane / 4 % 4) & 1)
                           << lane;
    }
    return shuffle;
}

struct bit_range {
    int shift = 0;
    int width = 32;
};

inline bit_range bits_of(register_half half) { return {half == register_half::high ? 16 : 0, 16}; }

/// "BYTE_2", "WORD_1" or "DWORD".
inline bit_range read_selector(decoded_instruction const& decoded, std::string_view modifier) {
    auto const found = decoded.modifiers.find(modifier);
    if (found == decoded.modifiers.end() || found->second == "DWORD") {
        return {};
    }
    int const width = found->second.starts_with("BYTE") ? 8 : 16;
    return {width * (found->second.back() - '0'), width};
}

class vector_binder {
public:
    vector_binder(binding const& bound, vector_name const& name)
        : bound_(bound), decoded_(bound.decoded), name_(name),
          first_source_(name.operation->form == shape::flags ? 2 : 1), op_sel_(decoded_.list("op_sel")) {}

    void bind() {
        lane_plan plan{.function = name_.operation->function,
                       .uniform = is_uniform(),
                       .clamps_nan = !bound_.machine.has_dx10_clamp_bit()};
        int const parts = name_.packed == packing::none || name_.packed == packing::mixed ? 1 : 2;
        for (int part = 0; part < parts; ++part) {
            plan.parts.push_back(bind_part(part));
        }
        if (name_.operation->form == shape::flags) {
            plan.flags = bound_.write(1);
        }
        if (name_.writes_exec) {
            plan.exec = bound_.write(bound_.lane_bits(reg::exec));
        }
        if (decoded_.encoding == "dpp") {
            plan.shuffle = read_shuffle(decoded_);
            bound_.made.shifts_lanes = true;
            bound_.read(plan.parts[0].result.to, role::kept);
        }
        plan.clamps = decoded_.has("clamp") || name_.operation->form == shape::saturates;
        plan.output_scale =
            static_cast<double>(decoded_.number("mul", 1)) / static_cast<double>(decoded_.number("div", 1));
        plan.fixed_rounding = name_.fixed_rounding;
        plan.flushes_singles = name_.operation->form == shape::transcendental || name_.operation->name == "mad_f32";
        plan.keeps_subnormals = name_.operation->name == "div_fmas" || name_.scaled;
        bound_.made.runs_on = bound_.after("s_") ? unit::scalar : unit::vector;
        bound_.made.relative = bound_.after("v_movrel").has_value();
        bound_.made.special = trait_of();
        bound_.made.compute = plan;
    }

private:
    using shape = vector_operation::shape;

    bool is_uniform() const { return bound_.after("s_") || bound_.after("v_s_"); }

    trait trait_of() const {
        std::string_view const operation = name_.operation->name;
        return name_.operation->form == shape::transcendental ? trait::transcendental
               : name_.operation->form == shape::dot          ? trait::dot
               : operation == "div_fmas"                      ? trait::divide_fmas
               : operation == "fma_f64"                       ? trait::double_fma
                                                              : trait::plain;
    }

    int written_sources() const { return static_cast<int>(decoded_.operands.size() - first_source_); }
    bool listed(std::string_view modifier, int source, unsigned otherwise = 0) const {
        return (decoded_.list(modifier, otherwise) >> source & 1U) != 0;
    }

    lane_part bind_part(int part) const {
        lane_part bound_part{.result = bind_result(part)};
        int next = 0;
        for (char const letter : name_.operation->sources) {
            bound_part.sources.push_back(std::string_view("vlwt").find(letter) != std::string_view::npos
                                             ? implicit_source(letter)
                                             : written_source(letter, next++, part));
        }
        return bound_part;
    }

    source_field implicit_source(char letter) const {
        switch (letter) {
        case 'v': return {bound_.read(bound_.lane_bits(reg::vcc), role::lane_bits), lane_bit_type};
        case 'l': return {{}, {value_type::family::lane_number}};
        case 'w': return {{.constant = static_cast<std::uint64_t>(name_.source.bits)}, {}};
        default: return {{.constant = name_.truth_table}, {}};
        }
    }

    value_type type_for(char letter, int source) const {
        switch (letter) {
        case 'r': return name_.result;
        case 'b': return natural_type(name_.source.bits);
        case 'i': return integer_type(std::min(name_.source.bits, 32));
        case 'u': return natural_type(32);
        case 'm': return lane_bit_type;
        default:
            return name_.packed == packing::mixed && listed("op_sel_hi", source) ? real_type(*name_.mixed_format)
                                                                                 : name_.source;
        }
    }

    source_field written_source(char letter, int source, int part) const {
        // An instruction that joins two sources has the second where others have their next.
        bool const two_operands =
            name_.packed == packing::joins && written_sources() > static_cast<int>(name_.operation->sources.size());
        int const written = !two_operands ? source : source == 0 ? part : source + 1;
        std::size_t const position = name_.accumulates && written == 2 ? 0 : first_source_ + written;
        source_field field{.type = type_for(letter, written)};
        bool const is_dot = name_.operation->form == shape::dot;
        field.from = bound_.resolve(position, letter == 'b' || (is_dot && letter == 'u') ? name_.source : field.type);
        decoded_operand const& text = decoded_.operands[position];
        field.absolute = text.absolute;
        field.negate = text.negate;
        field.sign_extend = text.sign_extend;
        if (text.kind == decoded_operand::form::real && field.type.format == &brain_format &&
            bound_.machine.family == generation::cdna5) {
            field.from.constant = encode_real(real_type(32), text.real); // op_sel has to pick its upper half
        }
        if (is_dot && (op_sel_ != 0 || decoded_.has("op_sel_hi") || decoded_.has("neg_lo") || decoded_.has("neg_hi"))) {
            raise_unknown("modifiers on a dot product");
        }
        if (name_.packed == packing::halves) {
            field.negate = listed(part == 0 ? "neg_lo" : "neg_hi", written);
        }
        if (text.half == register_half::both) {
            select_bits(field, written, part, two_operands);
        } else {
            field.shift = bits_of(text.half).shift;
            field.width = bits_of(text.half).width;
        }
        bound_.read(field.from,
                    letter == 'm'            ? role::lane_bits
                    : is_dot && written == 2 ? role::accumulator
                                             : role::source,
                    text.half);
        return field;
    }

    /// Which of the fields of its type's width, counting from the low end, a source takes.
    int field_number(value_type type, int written, int part, bool two_operands) const {
        if (name_.packed == packing::halves) {
            return static_cast<int>(part == 0 ? listed("op_sel", written) : listed("op_sel_hi", written, 7));
        }
        if (type.bits >= 24) {
            return 0;
        }
        if (name_.packed == packing::splits) {
            return 2 * static_cast<int>(op_sel_ & (type.bits == 4 ? 3U : 1U)) + part;
        }
        if (name_.packed == packing::joins && !two_operands) {
            return part;
        }
        return type.bits == 8 ? static_cast<int>(decoded_.number("byte_sel", op_sel_ & 3U))
                              : static_cast<int>(listed("op_sel", written));
    }

    void select_bits(source_field& field, int written, int part, bool two_operands) const {
        bit_range const selected = read_selector(decoded_, written == 0 ? "src0_sel" : written == 1 ? "src1_sel" : "");
        int const shift = selected.shift + name_.source_shift +
                          field.type.bits * field_number(field.type, written, part, two_operands);
        if (shift != 0 || selected.width < 32) {
            field.shift = shift;
            field.width = std::min(selected.width, field.type.bits);
        }
        // Only the register that holds the half counts as read.
        if (name_.packed == packing::halves && field.from.count == 2) {
            field.from = {field.from.first + shift / 32, 1};
            field.shift = 0;
        }
    }

    /// Of the 16-bit instructions, those that gfx9 added keep the other half of the register, and older ones clear it.
    bool keeps_other_bits() const {
        if (bound_.machine.keeps_other_half()) {
            return !is_uniform();
        }
        return (decoded_.encoding.empty() && decoded_.mnemonic.find("legacy") == std::string::npos) ||
               name_.accumulates;
    }

    bit_range result_bits(int part) const {
        int const bits = name_.result.bits;
        if (register_half const half = decoded_.operands[0].half; half != register_half::both) {
            return bits_of(half);
        }
        if (decoded_.encoding == "sdwa" && name_.packed == packing::none) {
            return read_selector(decoded_, "dst_sel");
        }
        if (bits >= 32 || name_.packed == packing::mixed) {
            return {name_.result_shift, std::min(bits, 32)};
        }
        // op_sel ends with the destination's bit; for 4-bit results, with two.
        int const selected =
            static_cast<int>(bits == 4                ? op_sel_ >> 2U
                             : decoded_.has("op_sel") ? op_sel_ >> (decoded_.modifiers.at("op_sel").size() / 2 - 1)
                                                      : 0);
        return {bits * (name_.packed == packing::none ? selected : bits == 16 ? part : 2 * selected + part), bits};
    }

    result_field bind_result(int part) const {
        result_field field{.to = bound_.resolve_result(0), .type = name_.result};
        if (field.type.kind == value_type::family::lane_bit) {
            bound_.write(field.to);
            return field;
        }
        bool const is_pair = name_.packed != packing::none && name_.packed != packing::mixed;
        if (is_pair && field.type.bits == 32) {
            field.to = {field.to.first + part, 1};
        }
        auto const [shift, width] = result_bits(part);
        auto const mask = static_cast<std::uint32_t>(low_bits(width) << shift);
        auto const unused = decoded_.modifiers.find("dst_unused");
        bool const is_sdwa = unused != decoded_.modifiers.end();
        bool const keeps = is_sdwa                  ? unused->second == "UNUSED_PRESERVE"
                           : is_pair && width == 16 ? part == 1
                                                    : keeps_other_bits();
        field.shift = shift;
        field.width = width;
        field.kept = keeps ? ~mask : 0;
        field.sign_filled =
            is_sdwa && unused->second == "UNUSED_SEXT" ? static_cast<std::uint32_t>(~low_bits(shift + width)) : 0;
        if (field.kept != 0 && !(is_pair && width == 16)) {
            bound_.read(field.to, role::kept);
        }
        if (part == 0) {
            bound_.made.writes_part = is_sdwa ? width < 32 : shift != 0 && name_.packed != packing::mixed;
        }
        bound_.write(field.to, decoded_.operands[0].half);
        return field;
    }

    binding const& bound_;
    decoded_instruction const& decoded_;
    vector_name const& name_;
    std::size_t first_source_;
    unsigned op_sel_;
};

/// Both halves of a dual instruction read their sources before either writes.
inline void bind_partner(binding const& bound) {
    instruction& made = bound.made;
    operand const result{made.writes.at(0).first, std::min(made.writes.at(0).count, 2)};
    auto const first = made.compute;
    if (!bind_vector_alu({bound.decoded.partner.at(0), bound.machine, bound.kernel, made, bound.vgprs})) {
        raise_unknown();
    }
    made.compute = [result, first, second = made.compute](register_file& file) {
        std::array<lane_row, 2> held;
        lane_row* const rows = &file.row(result.first);
        std::copy_n(rows, result.count, held.begin());
        first(file);
        std::swap_ranges(rows, rows + result.count, held.begin());
        second(file);
        std::copy_n(held.begin(), result.count, rows);
    };
}

KERNELMILL_INLINE bool bind_vector_alu(binding const& bound) {
    std::string_view mnemonic = bound.decoded.mnemonic;
    bool const is_vector = strip_prefix(mnemonic, "v_");
    bool const is_scalar_float = strip_prefix(mnemonic, "s_") && (mnemonic.find("_f16") != std::string_view::npos ||
                                                                  mnemonic.find("_f32") != std::string_view::npos);
    vector_name const name = is_vector || is_scalar_float ? read_vector_name(bound, mnemonic) : vector_name{};
    if (name.operation == nullptr) {
        return false;
    }
    vector_binder(bound, name).bind();
    if (!bound.decoded.partner.empty()) {
        bind_partner(bound);
    }
    return true;
}

} // namespace kernelmill::emulator::detail

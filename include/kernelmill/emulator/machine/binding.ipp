// Operands by name, within the limits of the kernel's descriptor.
#include <kernelmill/emulator/machine/binding.hpp>

#include <fmt/format.h>

#include <charconv>

namespace kernelmill::emulator::detail {

struct named_operand {
    std::string_view name;
    operand value;
};

inline constexpr named_operand named_operands[] = {
    {"vcc", {reg::vcc, 2}},
    {"vcc_lo", {reg::vcc, 1}},
    {"vcc_hi", {reg::vcc + 1, 1}},
    {"exec", {reg::exec, 2}},
    {"exec_lo", {reg::exec, 1}},
    {"exec_hi", {reg::exec + 1, 1}},
    {"flat_scratch", {reg::flat_scratch, 2}},
    {"flat_scratch_lo", {reg::flat_scratch, 1}},
    {"flat_scratch_hi", {reg::flat_scratch + 1, 1}},
    {"m0", {reg::m0, 1}},
    {"src_scc", {reg::scc, 1}},
    {"mode", {reg::mode, 1}},
    {"off", {}},
    {"null", {}},
    {"ttmp6", {reg::ttmp + 6, 1}},
    {"ttmp7", {reg::ttmp + 7, 1}},
    {"ttmp8", {reg::ttmp + 8, 1}},
    {"ttmp9", {reg::ttmp + 9, 1}},
    {"src_flat_scratch_base_lo", {.constant = flat_scratch_base}},
    {"src_flat_scratch_base_hi", {.constant = flat_scratch_base >> 32U}},
    {"src_shared_base", {.constant = lds_aperture << 32U}},
    {"src_shared_limit", {.constant = lds_aperture << 32U | 0xffffffffU}},
    {"src_private_base", {.constant = scratch_aperture << 32U}},
    {"src_private_limit", {.constant = scratch_aperture << 32U | 0xffffffffU}},
};

KERNELMILL_INLINE void raise_unknown(std::string_view what) {
    raise_fault({finding_kind::unknown_instruction, fmt::format("the emulator does not implement {}", what)});
}

KERNELMILL_INLINE int take_number(std::string_view& text) {
    int number = 0;
    text.remove_prefix(std::from_chars(text.data(), text.data() + text.size(), number).ptr - text.data());
    text.remove_prefix(text.find_first_of("x_") == 0 ? 1 : 0);
    return number;
}

KERNELMILL_INLINE std::string register_name(int index, kernel_descriptor const& kernel, int vgprs) {
    if (int const vector = index - reg::first_vector; vector >= 0) {
        return vector < vgprs ? fmt::format("v{}", vector) : fmt::format("a{}", vector - kernel.accumulator_offset);
    }
    for (auto [name, value] : named_operands) {
        if (value.first == index && value.count == 1 && (index >= reg::vcc || !kernel.wave32)) {
            strip_prefix(name, "src_");
            return std::string(name);
        }
    }
    return fmt::format("s{}", index);
}

inline operand registers_within(decoded_operand const& written, int base, int limit, std::string_view kind) {
    if (written.first < 0 || written.first + written.count > limit) {
        raise_fault(
            {finding_kind::out_of_bounds,
             fmt::format("{} is beyond the {} {} that the kernel's descriptor asks for", written.text, limit, kind)});
    }
    return {base + written.first, written.count};
}

inline std::uint64_t real_constant_bits(double value, value_type type) {
    return encode_real(type.is_real() && type.bits == 16 ? type : real_type(type.bits == 64 ? 64 : 32), value);
}

/// A literal has 32 bits. They are the upper half of a double, and the lower half of a 64-bit integer.
inline std::uint64_t literal_bits(std::uint64_t value, value_type type) {
    if (type.is_real() && type.bits == 64) {
        return value >> 32U == 0 ? value << 32U : value;
    }
    return type.is_signed() ? sign_extended(value, 32) : value & low_bits(32);
}

KERNELMILL_INLINE operand binding::resolve(std::size_t position, value_type type) const {
    using form = decoded_operand::form;
    if (position >= decoded.operands.size()) {
        raise_unknown("this form of the instruction");
    }
    decoded_operand const& written = decoded.operands[position];
    int const first_agpr = std::min(kernel.accumulator_offset, kernel.vector_registers);
    switch (written.kind) {
    case form::scalar:
        return registers_within(
            written, 0, std::min(kernel.scalar_registers, machine.has_106_sgprs() ? reg::vcc : reg::flat_scratch),
            "SGPRs");
    case form::vector: return registers_within(written, reg::first_vector, vgprs, "VGPRs");
    case form::accumulator:
        return registers_within(written, reg::first_vector + first_agpr, kernel.vector_registers - first_agpr, "AGPRs");
    case form::integer: return {.constant = static_cast<std::uint64_t>(written.integer)};
    case form::literal: {
        auto const bits = static_cast<std::uint64_t>(written.integer);
        bool const is_wide = machine.family == generation::cdna5 && (written.is_wide || bits >> 32U != 0);
        return {.constant = is_wide ? bits : literal_bits(bits, type)};
    }
    case form::real: return {.constant = real_constant_bits(written.real, type)};
    case form::named: break;
    }
    auto const* const named = row_named(named_operands, written.text);
    if (named == nullptr) {
        raise_unknown("the operand " + written.text);
    }
    return named->value;
}

KERNELMILL_INLINE operand binding::resolve_result(std::size_t position) const {
    operand const named = resolve(position);
    return decoded.operands[position].text == "null" ? operand{reg::discarded, 2} : named;
}

KERNELMILL_INLINE operand binding::read(operand const& source, role purpose, register_half half) const {
    if (!source.is_constant()) {
        made.reads.push_back({source.first, source.count, purpose, half});
    }
    return source;
}

KERNELMILL_INLINE operand binding::write(operand const& destination, register_half half) const {
    if (destination.is_constant() || (destination.first >= reg::ttmp && destination.first < reg::m0)) {
        raise_unknown("a write to a constant or to a trap handler's register");
    }
    made.writes.push_back({destination.first, destination.count, role::source, half});
    return destination;
}

KERNELMILL_INLINE std::optional<value_type> binding::type_named(std::string_view name) const {
    struct narrow {
        std::string_view name;
        float_format const* format;
    };
    narrow const formats[] = {{"f16", &half_format}, {"bf16", &brain_format}, {"fp8", machine.fp8},
                              {"bf8", machine.bf8},  {"fp6", &e2m3_format},   {"bf6", &e3m2_format},
                              {"fp4", &e2m1_format}};
    if (auto const* const found = row_named(formats, name)) {
        return real_type(*found->format);
    }
    int bits = 0;
    if (name.size() < 2 ||
        std::from_chars(&name[1], name.data() + name.size(), bits).ptr != name.data() + name.size()) {
        return std::nullopt;
    }
    switch (name[0]) {
    case 'f': return real_type(bits);
    case 'i': return integer_type(bits);
    case 'u':
    case 'b': return natural_type(bits);
    default: return std::nullopt;
    }
}

KERNELMILL_INLINE typed_name binding::split_types(std::string_view name) const {
    typed_name split{name, {}, {}};
    for (bool const is_last : {true, false}) {
        std::size_t const cut = split.stem.rfind('_');
        auto const type = cut == std::string_view::npos ? std::nullopt : type_named(split.stem.substr(cut + 1));
        if (!type) {
            break;
        }
        split = {split.stem.substr(0, cut), *type, is_last ? *type : split.source};
    }
    return split;
}

} // namespace kernelmill::emulator::detail

// Decodes an instruction and offers it to each family in turn.
#include <kernelmill/emulator/checks/errata.hpp>
#include <kernelmill/emulator/instructions/families.hpp>
#include <kernelmill/emulator/instructions/wave32_names.hpp>
#include <kernelmill/emulator/machine/program.hpp>

#include <fmt/format.h>

namespace kernelmill::emulator::detail {

/// Under s_set_gpr_idx_on, M0[7:0] is the index, and M0[15:12] enables it for the destination and sources 2, 1 and 0.
inline void apply_register_index(decoded_instruction& decoded, std::uint32_t m0) {
    if (std::string_view name = std::string_view(decoded.mnemonic).substr(2); strip_prefix(name, "movrel")) {
        for (char const letter : name.substr(0, name.find('_'))) {
            decoded.operands.at(letter == 's' ? 1 : 0).first += static_cast<int>(std::min(m0, 1024U));
        }
        return;
    }
    for (std::size_t position = 0; position < std::min<std::size_t>(decoded.operands.size(), 4); ++position) {
        decoded_operand& written = decoded.operands[position];
        bool const enabled = (m0 >> (position == 0 ? 15 : 11 + position) & 1U) != 0;
        if (enabled &&
            (written.kind == decoded_operand::form::vector || written.kind == decoded_operand::form::accumulator)) {
            written.first += static_cast<int>(m0 & 0xffU);
        }
    }
}

/// For each operand, the field of the upper bits that it takes: 0 for the destination, 1 to 3 for the sources (CDNA5
/// ISA guide, "Waves with up to 1024 VGPRs").
inline std::string_view upper_bit_fields(decoded_instruction const& decoded) {
    std::string_view const name = decoded.mnemonic;
    auto const has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
    if (name.starts_with("v_")) {
        return has("_co_") || has("div_scale") || has("mad_u64") || has("mad_i64") ? "0-123" : "0123";
    }
    bool const returns =
        has("load") || has("read") || has("rtn") || has("permute") || has("swizzle") || decoded.has("sc0");
    return returns || name.starts_with("buffer") ? "0123" : "123";
}

inline void apply_selection(decoded_instruction& decoded, register_selection const& selection) {
    apply_register_index(decoded, selection.m0);
    std::string_view const fields = upper_bit_fields(decoded);
    for (std::size_t position = 0; position < std::min(fields.size(), decoded.operands.size()); ++position) {
        if (decoded_operand& written = decoded.operands[position];
            written.kind == decoded_operand::form::vector && fields[position] != '-') {
            written.first += static_cast<int>((selection.upper_bits >> (2 * (fields[position] - '0')) & 3U) << 8U);
        }
    }
    for (decoded_instruction& partner : decoded.partner) {
        apply_selection(partner, selection);
    }
}

KERNELMILL_INLINE void program::bind(instruction& made, register_selection const& selection) const {
    auto const code = object_.contents_from(made.address, true);
    if (code.size() < 4 || made.address % 4 != 0) {
        made.text = "(no code)";
        raise_fault({finding_kind::out_of_bounds, "the wave has run or jumped out of the object's code"});
    }
    if (!decoder_) {
        decoder_.emplace(machine_.name);
    }
    std::optional<decoded_instruction> decoded = decoder_->decode(code);
    if (!decoded) {
        std::span const bytes(reinterpret_cast<std::uint8_t const*>(code.data()), 4);
        made.text = fmt::format(".byte {:#04x}", fmt::join(bytes, ", "));
        raise_fault(
            {finding_kind::unknown_instruction, fmt::format("these bytes are no {} instruction", machine_.name)});
    }
    made.text = decoded->text;
    made.immediate = decoded->immediate;
    made.size = decoded->size;
    if (machine_.has_gfx11_names()) {
        respell_as_gfx9(*decoded);
    }
    made.mnemonic = decoded->mnemonic;
    apply_selection(*decoded, selection);
    binding const bound{*decoded, machine_, kernel_.descriptor, made, vgprs()};
    for (auto* const family : {bind_wave32_control, bind_control, bind_scalar_memory, bind_scalar_alu, bind_cross_lane,
                               bind_block_conversion, bind_matrix, bind_wave_matrix, bind_vector_alu,
                               bind_vector_memory, bind_data_share, bind_tensor_mover}) {
        if (family(bound)) {
            made.meets = erratum_of(bound);
            return;
        }
    }
    raise_unknown();
}

KERNELMILL_INLINE instruction const& program::selected(std::uint64_t address,
                                                       register_selection const& selection) const {
    std::scoped_lock const lock(mutex_);
    auto const [place, is_new] = instructions_.try_emplace({address, selection});
    instruction& made = place->second;
    if (is_new) {
        made.address = address;
        try {
            bind(made, selection);
        } catch (fault const& found) {
            made.reads.clear();
            made.writes.clear();
            made.compute = nullptr;
            made.perform = [found](wave&) { raise_fault(found); };
        }
    }
    return made;
}

KERNELMILL_INLINE std::uint64_t program::end() const {
    std::uint64_t const entry = kernel_.descriptor.entry;
    std::uint64_t found = entry + object_.contents_from(entry, true).size();
    for (object_kernel const& other : object_.kernels) {
        found = other.descriptor.entry > entry ? std::min(found, other.descriptor.entry) : found;
    }
    return found;
}

KERNELMILL_INLINE bool program::names_agprs() const {
    kernelmill::detail::decoder reader(machine_.name);
    for (std::uint64_t address = kernel_.descriptor.entry, last = end(); address + 4 <= last;) {
        std::optional<decoded_instruction> const decoded = reader.decode(object_.contents_from(address, true));
        if (decoded &&
            std::ranges::count(decoded->operands, decoded_operand::form::accumulator, &decoded_operand::kind) != 0) {
            return true;
        }
        address += decoded ? decoded->size : 4;
    }
    return false;
}

KERNELMILL_INLINE int program::vgprs() const {
    std::call_once(divided_, [this] {
        kernel_descriptor const& asked = kernel_.descriptor;
        // Generated code is held to what its descriptor says.
        bool const is_divided =
            asked.accumulator_offset < asked.vector_registers && (!object_.operations.empty() || names_agprs());
        vgprs_ = is_divided ? asked.accumulator_offset : asked.vector_registers;
    });
    return vgprs_;
}

KERNELMILL_INLINE bool program::has_atomics() const {
    std::call_once(scanned_, [this] {
        for (std::uint64_t address = kernel_.descriptor.entry, last = end(); address < last && !has_atomics_;
             address += at(address).size) {
            has_atomics_ =
                at(address).runs_on == unit::vector_memory && at(address).mnemonic.find("atomic") != std::string::npos;
        }
    });
    return has_atomics_;
}

KERNELMILL_INLINE std::string program::operation_of(instruction const& one) const {
    auto const after = object_.operations.upper_bound(one.address);
    return after == object_.operations.begin() ? "" : std::prev(after)->second;
}

KERNELMILL_INLINE std::string program::cite(instruction const& other) const {
    std::string const operation = operation_of(other);
    return fmt::format("`{}` at {:+#x}{}{}", other.text, offset_of(other), operation.empty() ? "" : " from operation ",
                       operation);
}

} // namespace kernelmill::emulator::detail

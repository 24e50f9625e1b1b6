// Decodes an instruction and offers it to each family in turn.
#include <kernelmill/emulator/families.hpp>
#include <kernelmill/emulator/program.hpp>

#include <fmt/format.h>

namespace kernelmill::emulator::detail {

/// Under s_set_gpr_idx_on, M0[7:0] is the index, and M0[15:12] enables it for the destination and sources 2, 1 and 0.
inline void apply_register_index(decoded_instruction& decoded, std::uint32_t m0) {
    if (decoded.mnemonic.starts_with("s_movrel")) {
        decoded.operands.at(decoded.mnemonic.starts_with("s_movrels") ? 1 : 0).first +=
            static_cast<int>(std::min(m0, 0xffU));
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

KERNELMILL_INLINE void program::bind(instruction& made, std::optional<std::uint32_t> m0) const {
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
        made.text = fmt::format(".byte {:#04x}", fmt::join(code.first(4), ", "));
        raise_fault(
            {finding_kind::unknown_instruction, fmt::format("these bytes are no {} instruction", machine_.name)});
    }
    made.text = decoded->text;
    made.mnemonic = decoded->mnemonic;
    made.size = decoded->size;
    if (m0) {
        apply_register_index(*decoded, *m0);
    }
    binding const bound{*decoded, machine_, kernel_.descriptor, made};
    for (auto* const family :
         {bind_control, bind_scalar_memory, bind_scalar_alu, bind_cross_lane, bind_block_conversion, bind_matrix,
          bind_vector_alu, bind_vector_memory, bind_data_share}) {
        if (family(bound)) {
            return;
        }
    }
    raise_unknown();
}

KERNELMILL_INLINE instruction const& program::variant(std::uint64_t address, std::optional<std::uint32_t> m0) const {
    std::scoped_lock const lock(mutex_);
    auto const [place, is_new] = instructions_.try_emplace({address, m0});
    instruction& made = place->second;
    if (is_new) {
        made.address = address;
        try {
            bind(made, m0);
        } catch (fault const& found) {
            made.reads.clear();
            made.writes.clear();
            made.compute = nullptr;
            made.perform = [found](wave&) { raise_fault(found); };
        }
    }
    return made;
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

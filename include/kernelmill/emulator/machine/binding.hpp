// Turns a decoded instruction's operands into registers and constants, and notes which it reads and writes.
#pragma once

#include <kernelmill/emulator/machine/architecture.hpp>
#include <kernelmill/emulator/machine/instruction.hpp>
#include <kernelmill/toolchain/decoder.hpp>
#include <kernelmill/toolchain/object_file.hpp>

namespace kernelmill::emulator::detail {

using kernelmill::detail::decoded_instruction;
using kernelmill::detail::decoded_operand;
using kernelmill::detail::kernel_descriptor;

/// A mnemonic without its prefix, split at the types that end it: "mad_u64_u32" is "mad", u64 and u32.
struct typed_name {
    std::string_view stem;
    value_type result;
    value_type source;
};

struct binding {
    decoded_instruction const& decoded;
    architecture const& machine;
    kernel_descriptor const& kernel;
    instruction& made;
    /// How many of the vector registers may be named as VGPRs.
    int vgprs;

    /// `type` gives a constant its bits.
    KERNELMILL_INLINE operand resolve(std::size_t position, value_type type = {}) const;
    KERNELMILL_INLINE operand read(operand const& source, role purpose = role::source,
                                   register_half half = register_half::both) const;
    KERNELMILL_INLINE operand write(operand const& destination, register_half half = register_half::both) const;

    operand read(std::size_t position, role purpose = role::source, value_type type = {}) const {
        return read(resolve(position, type), purpose);
    }
    /// As `resolve`, but "null" is a register.
    KERNELMILL_INLINE operand resolve_result(std::size_t position) const;
    operand write(std::size_t position) const { return write(resolve_result(position)); }
    /// The registers from `first` on that hold a bit for each lane.
    operand lane_bits(int first) const { return {first, machine.lanes() / 32}; }

    KERNELMILL_INLINE std::optional<value_type> type_named(std::string_view name) const;
    KERNELMILL_INLINE typed_name split_types(std::string_view name) const;

    /// The rest of the mnemonic, if it starts so.
    std::optional<std::string_view> after(std::string_view prefix) const {
        std::string_view const name = decoded.mnemonic;
        return name.starts_with(prefix) ? std::optional(name.substr(prefix.size())) : std::nullopt;
    }
};

[[noreturn]] KERNELMILL_INLINE void raise_unknown(std::string_view what = "this instruction");

/// As the assembler spells it.
KERNELMILL_INLINE std::string register_name(int index, kernel_descriptor const& kernel, int vgprs);

/// Removes `suffix` if `text` ends with it.
constexpr bool strip_suffix(std::string_view& text, std::string_view suffix) {
    bool const found = text.ends_with(suffix);
    text.remove_suffix(found ? suffix.size() : 0);
    return found;
}

constexpr bool strip_prefix(std::string_view& text, std::string_view prefix) {
    bool const found = text.starts_with(prefix);
    text.remove_prefix(found ? prefix.size() : 0);
    return found;
}

/// Takes the digits that start `text`, and the separator after them.
KERNELMILL_INLINE int take_number(std::string_view& text);

/// The row of a table that has this `name`, or null.
template <class Table>
auto row_named(Table const& table, std::string_view name) {
    auto const found = std::ranges::find(table, name, [](auto const& row) { return row.name; });
    return found == std::ranges::end(table) ? nullptr : &*found;
}

} // namespace kernelmill::emulator::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/emulator/machine/binding.ipp>
#endif

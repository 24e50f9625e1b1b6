// Disassembles with LLVM MC, and splits the printed instruction into its parts.
#include <kernelmill/toolchain/decoder.hpp>
#include <kernelmill/toolchain/mc_target.ipp>

#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstPrinter.h>
#include <llvm/Support/Endian.h>
#include <llvm/Support/raw_ostream.h>

namespace kernelmill::detail {

inline bool strip_brackets(llvm::StringRef& text, llvm::StringRef opening, llvm::StringRef closing) {
    return text.ends_with(closing) && text.consume_front(opening) && text.consume_back(closing);
}

inline bool parse_register_range(llvm::StringRef text, decoded_operand& operand) {
    strip_brackets(text, "[", "]");
    auto const [first, last] = text.split(':');
    int end = 0;
    if (first.getAsInteger(10, operand.first) || (last.empty() ? first : last).getAsInteger(10, end)) {
        return false;
    }
    operand.count = end - operand.first + 1;
    return true;
}

inline decoded_operand parse_decoded_operand(llvm::StringRef text) {
    using form = decoded_operand::form;
    decoded_operand operand;
    operand.sign_extend = strip_brackets(text, "sext(", ")");
    bool const negative_number = text.size() > 1 && text[1] >= '0' && text[1] <= '9';
    operand.negate = strip_brackets(text, "neg(", ")") || (!negative_number && text.consume_front("-"));
    operand.absolute = strip_brackets(text, "|", "|");
    strip_brackets(text, "lit(", ")");
    operand.is_wide = strip_brackets(text, "lit64(", ")");
    operand.text = text;
    operand.half = text.consume_back(".l")   ? register_half::low
                   : text.consume_back(".h") ? register_half::high
                                             : register_half::both;
    if (text.find_first_of("sva") == 0 && parse_register_range(text.drop_front(), operand)) {
        operand.kind = text[0] == 's' ? form::scalar : text[0] == 'v' ? form::vector : form::accumulator;
    } else if (std::uint64_t bits = 0; text.starts_with("0x") && !text.getAsInteger(0, bits)) {
        operand.kind = form::literal;
        operand.integer = static_cast<std::int64_t>(bits);
    } else if (!text.getAsInteger(0, operand.integer)) {
        operand.kind = text.starts_with("-0x") ? form::literal : form::integer;
    } else if (!text.getAsDouble(operand.real)) {
        operand.kind = form::real;
    }
    return operand;
}

/// Up to the first space or comma outside brackets.
inline llvm::StringRef take_decoded_token(llvm::StringRef& text) {
    int depth = 0;
    llvm::StringRef const token = text.take_until([&](char letter) {
        depth += static_cast<int>(letter == '(' || letter == '[') - static_cast<int>(letter == ')' || letter == ']');
        return depth == 0 && (letter == ' ' || letter == ',');
    });
    text = text.drop_front(token.size()).ltrim();
    return token;
}

inline decoded_instruction parse_decoded_instruction(llvm::StringRef text) {
    decoded_instruction decoded{.text = text.str()};
    if (auto const [first, second] = text.split(" :: "); !second.empty()) {
        text = first;
        decoded.partner.push_back(parse_decoded_instruction(second));
    }
    llvm::StringRef mnemonic = take_decoded_token(text);
    if (auto const [stem, suffix] = mnemonic.rsplit('_');
        suffix == "e32" || suffix == "e64" || suffix == "sdwa" || suffix == "dpp") {
        mnemonic = stem;
        decoded.encoding = suffix;
    }
    mnemonic.consume_back("_e64"); // before "_dpp"
    decoded.mnemonic = mnemonic;
    for (bool is_operand = true; !text.empty(); is_operand = text.consume_front(",")) {
        text = text.ltrim();
        llvm::StringRef const token = take_decoded_token(text);
        if (is_operand) {
            decoded.operands.push_back(parse_decoded_operand(token));
        } else {
            auto const [name, value] = token.split(':');
            decoded.modifiers.emplace(name, value);
        }
    }
    return decoded;
}

KERNELMILL_INLINE std::int64_t decoded_instruction::number(std::string_view modifier, std::int64_t otherwise) const {
    auto const found = modifiers.find(modifier);
    std::int64_t value = 0;
    return found == modifiers.end() || llvm::StringRef(found->second).getAsInteger(0, value) ? otherwise : value;
}

KERNELMILL_INLINE unsigned decoded_instruction::list(std::string_view modifier, unsigned otherwise, int width) const {
    auto const found = modifiers.find(modifier);
    if (found == modifiers.end()) {
        return otherwise;
    }
    unsigned packed = 0;
    int shift = 0;
    for (char const letter : found->second) {
        if (letter >= '0' && letter <= '9') {
            packed |= static_cast<unsigned>(letter - '0') << shift;
            shift += width;
        }
    }
    return packed;
}

struct decoder::parts {
    mc_target const& mc = mc_target::get();
    std::unique_ptr<llvm::MCSubtargetInfo> subtarget;
    llvm::MCContext context = mc.context(*subtarget);
    std::unique_ptr<llvm::MCDisassembler> disassembler{mc.target->createMCDisassembler(*subtarget, context)};
    std::unique_ptr<llvm::MCInstPrinter> printer{
        mc.target->createMCInstPrinter(mc.triple, 0, *mc.syntax, *mc.instructions, *mc.registers)};

    /// LLVM 22 compiles for gfx11 with operands such as v1.h, which do not decode otherwise.
    explicit parts(std::string_view processor) : subtarget(mc.subtarget(processor, processor.starts_with("gfx11"))) {}
};

/// LLVM decodes the reserved values of SDWA's selectors, and then has undefined behaviour when it prints them.
inline bool has_reserved_selector(llvm::StringRef opcode, llvm::ArrayRef<std::uint8_t> code) {
    if (!opcode.contains("_sdwa")) {
        return false;
    }
    bool const bad_destination = (code[5] & 7U) == 7 || (code[5] >> 3U & 3U) == 3;
    return (code[6] & 7U) == 7 || (code[7] & 7U) == 7 || (bad_destination && !opcode.starts_with("V_CMP"));
}

KERNELMILL_INLINE decoder::decoder(std::string_view processor) {
    fork_guard const whole;
    parts_ = std::make_shared<parts>(processor);
}

KERNELMILL_INLINE std::optional<decoded_instruction> decoder::decode(std::span<std::byte const> code) {
    fork_guard const whole;
    llvm::ArrayRef const bytes(reinterpret_cast<std::uint8_t const*>(code.data()), code.size());
    llvm::MCInst instruction;
    std::uint64_t size = 0;
    std::string text;
    llvm::raw_string_ostream stream(text);
    if (parts_->disassembler->getInstruction(instruction, size, bytes, 0, stream) != llvm::MCDisassembler::Success ||
        has_reserved_selector(parts_->mc.instructions->getName(instruction.getOpcode()), bytes)) {
        return std::nullopt;
    }
    parts_->printer->printInst(&instruction, 0, "", *parts_->subtarget, stream);
    // LLVM answers a misaligned or illegal operand with a remark, and decodes something near it.
    if (!text.starts_with('\t') || text.find("/*") != std::string::npos) {
        return std::nullopt;
    }
    decoded_instruction decoded = parse_decoded_instruction(llvm::StringRef(text).trim());
    decoded.size = static_cast<int>(size);
    decoded.immediate = llvm::support::endian::read16le(bytes.data());
    return decoded;
}

} // namespace kernelmill::detail

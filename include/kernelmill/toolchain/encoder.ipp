#include <kernelmill/toolchain/assemble.hpp>
#include <kernelmill/toolchain/encoder.hpp>
#include <kernelmill/toolchain/instruction_form.hpp>
#include <kernelmill/toolchain/mc_target.ipp>

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCCodeEmitter.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCFixup.h>
#include <llvm/MC/MCInst.h>
#include <llvm/Support/raw_ostream.h>

#include <mutex>
#include <optional>

namespace kernelmill::detail {

/// LLVM's registers, by their names, such as "VGPR4_VGPR5".
class register_numbers {
public:
    /// Not valid if LLVM has no such run.
    static llvm::MCRegister of(form_value run) {
        static register_numbers const all;
        return all.numbers_.lookup(key_of(run));
    }

private:
    register_numbers() {
        llvm::MCRegisterInfo const& registers = *mc_target::get().registers;
        for (unsigned number = 1; number < registers.getNumRegs(); ++number) {
            llvm::StringRef const name = registers.getName(number);
            if (form_value run{llvm::toLower(name[0])}; name.substr(1, 3) == "GPR" && !name.ends_with("LO16") &&
                                                        !name.ends_with("HI16") &&
                                                        !name.substr(4).split('_').first.getAsInteger(10, run.number)) {
                run.count = static_cast<std::uint32_t>(name.count('_')) + 1;
                numbers_[key_of(run)] = number;
            }
        }
    }

    static std::uint64_t key_of(form_value run) {
        return static_cast<std::uint64_t>(run.file) << 56U | std::uint64_t{run.count & 0xffffU} << 32U | run.number;
    }

    llvm::DenseMap<std::uint64_t, llvm::MCRegister> numbers_;
};

/// One instruction of a form, as LLVM holds it.
struct resolved_form {
    llvm::MCInst sample;
    /// For each of its operands, which of the form's values it is; -1 for none.
    llvm::SmallVector<int, 16> places;
    /// 0 if the form is left to the parser.
    std::size_t bytes = 0;
};

inline bool holds(llvm::MCOperand const& operand, form_value value) {
    if (value.file == 0) {
        return operand.isImm() && static_cast<std::uint32_t>(operand.getImm()) == value.number;
    }
    llvm::MCRegister const named = register_numbers::of(value);
    return named.isValid() && operand.isReg() && named == operand.getReg();
}

/// A register may stand twice, where a source is tied to the result. A number that does may be a modifier.
inline bool find_places(resolved_form& found, instruction_form const& form) {
    found.places.assign(found.sample.getNumOperands(), -1);
    for (int place = 0; form_value const value : form.values) {
        int count = 0;
        for (unsigned at = 0; at < found.sample.getNumOperands(); ++at) {
            if (holds(found.sample.getOperand(at), value)) {
                found.places[at] = place;
                ++count;
            }
        }
        if (count == 0 || (count > 1 && value.file == 0)) {
            return false;
        }
        ++place;
    }
    // An expression would not outlive its context.
    return llvm::all_of(found.sample, [](llvm::MCOperand const& each) { return each.isReg() || each.isImm(); });
}

class instruction_encoder {
public:
    explicit instruction_encoder(std::string_view processor)
        : processor_(processor), subtarget_(mc_.subtarget(processor)) {}

    std::string run(std::string_view generated) {
        llvm::SmallVector<llvm::StringRef, 0> lines;
        llvm::StringRef(generated).split(lines, '\n');
        std::vector<line_of_code> const code = resolve(lines);
        std::string text;
        text.reserve(generated.size());
        for (std::size_t at = 0; at < lines.size(); ++at) {
            if (!append_bytes(code[at])) {
                write_bytes(text);
                text.append(lines[at].data(), lines[at].size()) += '\n';
            }
        }
        write_bytes(text);
        return text;
    }

private:
    struct line_of_code {
        resolved_form const* form = nullptr;
        decltype(instruction_form::values) values;
    };
    using form_table = llvm::StringMap<resolved_form>;

    /// No instruction is longer than 20 bytes.
    static constexpr std::size_t slot_bytes = 32;

    /// A form never changes or moves once the lock is given up.
    std::vector<line_of_code> resolve(llvm::ArrayRef<llvm::StringRef> lines) {
        static brief_mutex mutex;
        static llvm::StringMap<form_table> by_processor;
        std::scoped_lock const lock(mutex);
        form_table& forms = by_processor[processor_];

        std::vector<line_of_code> code(lines.size());
        std::vector<instruction_form> fresh;
        std::string samples;
        instruction_form form;
        for (std::size_t at = 0; at < lines.size(); ++at) {
            if (form.read(lines[at])) {
                auto const [entry, is_new] = forms.try_emplace(form.key);
                code[at] = {&entry->second, form.values};
                if (is_new) {
                    fresh.push_back(form);
                    samples += lines[at].str() + "\n.balign " + std::to_string(slot_bytes) + ", 0xff\n";
                }
            }
        }
        if (!fresh.empty()) {
            learn(forms, fresh, samples);
        }
        return code;
    }

    void learn(form_table& forms, std::vector<instruction_form> const& fresh, std::string const& samples) {
        std::string slots;
        try {
            slots = assemble_text_section(samples, processor_);
        } catch (error const&) {
            for (instruction_form const& each : fresh) {
                forms.erase(each.key);
            }
            throw;
        }
        ensure(slots.size() == fresh.size() * slot_bytes, "{} instructions take {} bytes", fresh.size(), slots.size());
        std::unique_ptr<llvm::MCDisassembler> const decoder(mc_.target->createMCDisassembler(*subtarget_, context_));
        for (std::size_t at = 0; at < fresh.size(); ++at) {
            llvm::StringRef const slot = llvm::StringRef(slots).substr(at * slot_bytes, slot_bytes);
            resolved_form& found = forms[fresh[at].key];
            std::uint64_t size = 0;
            if (decoder->getInstruction(found.sample, size, llvm::arrayRefFromStringRef(slot), 0, llvm::nulls()) ==
                    llvm::MCDisassembler::Success &&
                slot.find_first_not_of('\xff', size) == llvm::StringRef::npos && find_places(found, fresh[at]) &&
                encode(found.sample) == slot.take_front(size)) {
                found.bytes = size;
            }
        }
    }

    llvm::StringRef encode(llvm::MCInst const& instruction) {
        llvm::SmallVector<llvm::MCFixup, 1> fixups;
        encoded_.clear();
        emitter_->encodeInstruction(instruction, encoded_, fixups, *subtarget_);
        return encoded_;
    }

    /// False if the line is left to the parser.
    bool append_bytes(line_of_code const& line) {
        if (line.form == nullptr || line.form->bytes == 0) {
            return false;
        }
        llvm::MCInst filled = line.form->sample;
        for (unsigned at = 0; int const place : line.form->places) {
            llvm::MCOperand& operand = filled.getOperand(at++);
            if (place < 0) {
                continue;
            }
            if (form_value const value = line.values[place]; value.file == 0) {
                // The sample's sign extension holds for every number of its width.
                operand.setImm(operand.getImm() - static_cast<std::uint32_t>(operand.getImm()) + value.number);
            } else if (llvm::MCRegister const named = register_numbers::of(value); named.isValid()) {
                operand.setReg(named);
            } else {
                return false;
            }
        }
        // A number that an operand field happens to name makes the instruction shorter.
        if (encode(filled).size() != line.form->bytes) {
            return false;
        }
        pending_ += encoded_;
        return true;
    }

    void write_bytes(std::string& text) {
        if (pending_.empty()) {
            return;
        }
        text += "\t.ascii \"";
        for (unsigned char const byte : pending_) {
            // The parser takes any other byte as it is.
            if (byte != '"' && byte != '\\' && byte != '\n' && byte != '\r' && byte != 0) {
                text += static_cast<char>(byte);
                continue;
            }
            auto const digit = [&](unsigned shift) { return static_cast<char>('0' + (byte >> shift & 7U)); };
            text += {'\\', digit(6), digit(3), digit(0)};
        }
        text += "\"\n";
        pending_.clear();
    }

    mc_target const& mc_ = mc_target::get();
    std::string_view processor_;
    std::unique_ptr<llvm::MCSubtargetInfo> subtarget_;
    llvm::MCContext context_ = mc_.context(*subtarget_);
    std::unique_ptr<llvm::MCCodeEmitter> emitter_{mc_.target->createMCCodeEmitter(*mc_.instructions, context_)};
    llvm::SmallString<32> encoded_;
    llvm::SmallString<0> pending_;
};

KERNELMILL_INLINE std::string encode_instructions(std::string_view generated, std::string_view processor) {
    fork_guard const whole;
    return instruction_encoder(processor).run(generated);
}

KERNELMILL_INLINE std::vector<std::byte> assemble_generated(std::string_view generated, std::string_view processor) {
    try {
        return assemble(encode_instructions(generated, processor), processor);
    } catch (error const&) {
        // So that the message has the lines of the text.
        return assemble(generated, processor);
    }
}

} // namespace kernelmill::detail

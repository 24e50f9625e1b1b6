// Runs LLVM's assembler into memory, then LLD on files that exist only in memory.
#include <kernelmill/support/error.hpp>
#include <kernelmill/support/version.hpp>
#include <kernelmill/toolchain/assemble.hpp>
#include <kernelmill/toolchain/mc_target.ipp>

#include <fcntl.h>
#include <lld/Common/Driver.h>
#include <llvm-c/Core.h>
#include <llvm/MC/MCAsmBackend.h>
#include <llvm/MC/MCCodeEmitter.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCObjectFileInfo.h>
#include <llvm/MC/MCObjectWriter.h>
#include <llvm/MC/MCParser/MCAsmParser.h>
#include <llvm/MC/MCParser/MCTargetAsmParser.h>
#include <llvm/MC/MCStreamer.h>
#include <llvm/Object/ELF.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/raw_ostream.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <future>
#include <mutex>
#include <span>
#include <system_error>

LLD_HAS_DRIVER(elf)

namespace kernelmill::detail {

/// Keeps the first few diagnostics: later ones mostly follow from them.
struct assembler_diagnostics {
    static constexpr int most = 5;
    std::string text;
    int count = 0;

    void add(llvm::SMDiagnostic const& diagnostic) {
        if (count++ < most) {
            llvm::raw_string_ostream stream(text);
            diagnostic.print(nullptr, stream, false);
        }
    }
};

/// Before gfx12 a buffer instruction's offset has 12 bits. LLVM's parser takes 16, and its encoder drops the rest.
class offset_checking_emitter : public llvm::MCCodeEmitter {
public:
    offset_checking_emitter(std::unique_ptr<llvm::MCCodeEmitter> encoder, llvm::MCContext& context)
        : encoder_(std::move(encoder)), context_(context) {}

    void encodeInstruction(llvm::MCInst const& instruction, llvm::SmallVectorImpl<char>& bytes,
                           llvm::SmallVectorImpl<llvm::MCFixup>& fixups,
                           llvm::MCSubtargetInfo const& processor) const override {
        // Of such an instruction's numbers, only the offset can lie in this range.
        auto const is_cut = [](llvm::MCOperand const& each) {
            return each.isImm() && each.getImm() > 0xfff && each.getImm() <= 0xffff;
        };
        llvm::StringRef const name = mc_target::get().instructions->getName(instruction.getOpcode());
        if ((name.starts_with("BUFFER_") || name.starts_with("TBUFFER_")) && llvm::any_of(instruction, is_cut)) {
            context_.reportError(instruction.getLoc(), "a buffer instruction's offset must be at most 4095");
        }
        encoder_->encodeInstruction(instruction, bytes, fixups, processor);
    }

private:
    std::unique_ptr<llvm::MCCodeEmitter> encoder_;
    llvm::MCContext& context_;
};

inline llvm::SmallString<0> assemble_object(std::string_view assembly, std::string_view processor) {
    fork_guard const whole;
    mc_target const& mc = mc_target::get();
    auto const subtarget = mc.subtarget(processor);
    assembler_diagnostics diagnostics;
    llvm::SourceMgr source;
    source.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(assembly, "assembly"), {});
    source.setDiagHandler(
        [](llvm::SMDiagnostic const& found, void* kept) { static_cast<assembler_diagnostics*>(kept)->add(found); },
        &diagnostics);
    llvm::MCContext context = mc.context(*subtarget, &source);
    context.setDiagnosticHandler([&](llvm::SMDiagnostic const& found, auto&&...) { diagnostics.add(found); });
    std::unique_ptr<llvm::MCObjectFileInfo> const sections(mc.target->createMCObjectFileInfo(context, true));
    context.setObjectFileInfo(sections.get());

    llvm::SmallString<0> object;
    llvm::raw_svector_ostream stream(object);
    std::unique_ptr<llvm::MCAsmBackend> backend(mc.target->createMCAsmBackend(*subtarget, *mc.registers, mc.options));
    auto writer = backend->createObjectWriter(stream);
    std::unique_ptr<llvm::MCCodeEmitter> encoder(mc.target->createMCCodeEmitter(*mc.instructions, context));
    if (!processor.starts_with("gfx12")) {
        encoder = std::make_unique<offset_checking_emitter>(std::move(encoder), context);
    }
    std::unique_ptr<llvm::MCStreamer> const streamer(mc.target->createMCObjectStreamer(
        mc.triple, context, std::move(backend), std::move(writer), std::move(encoder), *subtarget));
    std::unique_ptr<llvm::MCAsmParser> const parser(llvm::createMCAsmParser(source, context, *streamer, *mc.syntax));
    std::unique_ptr<llvm::MCTargetAsmParser> const instruction_parser(mc.instruction_parser(*subtarget, *parser));
    parser->setTargetParser(*instruction_parser);
    if (parser->Run(false) || context.hadError()) {
        fail("cannot assemble for {}:\n{}", processor, diagnostics.text);
    }
    return object;
}

/// An open file, and a path to it: LLD reads and writes by path only.
class linker_file {
public:
    explicit linker_file(int descriptor) : descriptor_(descriptor) {
        if (descriptor < 0) {
            fail("cannot make a file in memory for the linker: {}", std::generic_category().message(errno));
        }
    }
    linker_file(linker_file const&) = delete;
    linker_file& operator=(linker_file const&) = delete;
    ~linker_file() { close(descriptor_); }

    std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

    void write(llvm::StringRef bytes) const {
        llvm::raw_fd_ostream stream(descriptor_, false, true);
        stream << bytes;
        if (std::error_code const problem = stream.error()) {
            stream.clear_error(); // or its destructor ends the process
            fail("cannot hand an object file to the linker: {}", problem.message());
        }
    }

    std::vector<std::byte> read_to_end() const {
        llvm::SmallString<0> text;
        if (llvm::Error problem = llvm::sys::fs::readNativeFileToEOF(descriptor_, text)) {
            fail("cannot read what the linker wrote: {}", llvm::toString(std::move(problem)));
        }
        auto const bytes = std::as_bytes(std::span(text.data(), text.size()));
        return {bytes.begin(), bytes.end()};
    }

private:
    int descriptor_;
};

/// LLD keeps its state in globals.
inline brief_mutex linker_mutex;

inline void run_linker(std::string const& input, std::string const& output) {
    char const* const arguments[] = {"ld.lld",      "-shared", "--no-undefined", "--fatal-warnings", "--threads=1",
                                     input.c_str(), "-o",      output.c_str()};
    std::string messages;
    llvm::raw_string_ostream stream(messages);
    std::scoped_lock const lock(linker_mutex);
    if (lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0) {
        fail("cannot link the code object:\n{}", messages);
    }
}

/// The output is a pipe because LLD tries a temporary file beside any regular one, which /proc does not allow. A
/// child that was forked meanwhile would hold the pipe open.
inline std::vector<std::byte> link_code_object(llvm::StringRef object) {
    fork_guard const whole;
    linker_file const input(memfd_create("kernelmill", MFD_CLOEXEC));
    input.write(object);
    int ends[2] = {-1, -1};
    linker_file const reading(pipe2(ends, O_CLOEXEC) == 0 ? ends[0] : -1);
    std::future<std::vector<std::byte>> linked;
    {
        linker_file const writing(ends[1]);
        linked = std::async(std::launch::async, [&] { return reading.read_to_end(); });
        run_linker(input.path(), writing.path());
    }
    return linked.get();
}

KERNELMILL_INLINE std::string assembler_version() {
    // LLVM is a shared library, which may be a later one than the program was built with. LLD is part of the program.
    unsigned major = 0;
    unsigned minor = 0;
    unsigned patch = 0;
    LLVMGetVersion(&major, &minor, &patch);
    return formatted("kernelmill {}, LLVM {}.{}.{}, LLD {}", library_version, major, minor, patch, LLVM_VERSION_STRING);
}

KERNELMILL_INLINE void check_processor(std::string_view processor) {
    fork_guard const whole;
    mc_target::get().subtarget(processor);
}

KERNELMILL_INLINE std::vector<std::byte> assemble(std::string_view assembly, std::string_view processor) {
    return link_code_object(assemble_object(assembly, processor));
}

KERNELMILL_INLINE std::string assemble_text_section(std::string_view assembly, std::string_view processor) {
    llvm::SmallString<0> const object = assemble_object(assembly, processor);
    auto const elf = llvm::cantFail(llvm::object::ELF64LEFile::create(object));
    for (auto const sections = llvm::cantFail(elf.sections()); auto const& section : sections) {
        if ((section.sh_flags & llvm::ELF::SHF_EXECINSTR) != 0) {
            return object.substr(section.sh_offset, section.sh_size).str();
        }
    }
    return {};
}

} // namespace kernelmill::detail

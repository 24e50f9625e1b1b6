// The LLVM MC objects that describe one AMD processor, shared by the assembler and the decoder.
#ifndef KERNELMILL_TOOLCHAIN_MC_TARGET_IPP // a guard, since this file is also compiled on its own
#define KERNELMILL_TOOLCHAIN_MC_TARGET_IPP

#include <kernelmill/support/error.hpp>
#include <kernelmill/support/fork.hpp>

#include <llvm-c/Target.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/MCTargetOptions.h>
#include <llvm/MC/TargetRegistry.h>

#include <memory>
#include <string>
#include <string_view>

static_assert(LLVM_VERSION_MAJOR >= 19, "kernelmill needs LLVM 19 or later");

namespace kernelmill::detail {

/// What all processors share. Immutable once made, so threads use it freely. They do so under a `fork_guard`,
/// as this and some of LLVM's own tables are made on first use.
struct mc_target {
    llvm::Triple triple{"amdgcn-amd-amdhsa"};
    llvm::Target const* target = nullptr;
    llvm::MCTargetOptions options;
    std::unique_ptr<llvm::MCRegisterInfo const> registers;
    std::unique_ptr<llvm::MCInstrInfo const> instructions;
    std::unique_ptr<llvm::MCAsmInfo const> syntax;

    static mc_target const& get() {
        static mc_target const instance;
        return instance;
    }

    /// The name is checked first because LLVM answers an unknown one by printing a warning and carrying on.
    std::unique_ptr<llvm::MCSubtargetInfo> subtarget(std::string_view processor, bool names_halves = false) const {
        if (int const needed = processor == "gfx1250"  ? 22
                               : processor == "gfx950" ? 20
                                                       : 19;
            needed > LLVM_VERSION_MAJOR) {
            fail("{} needs LLVM {} or later, and this program was built with LLVM {}", processor, needed,
                 LLVM_VERSION_MAJOR);
        }
        if (!processor.starts_with("gfx") || !any_subtarget_->isCPUStringValid(processor)) {
            fail("'{}' is not an AMD processor; names look like gfx942 or gfx950", processor);
        }
        // Whether 16-bit operands are named v0.l and v0.h by default depends on LLVM's version (as in pull 190452).
        return std::unique_ptr<llvm::MCSubtargetInfo>(target->createMCSubtargetInfo(
            triple_argument(), processor, names_halves ? "+real-true16" : "-real-true16"));
    }

    // LLVM 23 takes references, and the options from `syntax` (llvm-project pulls 191596, 194120, 194280 and 195032).
    llvm::MCContext context(llvm::MCSubtargetInfo const& processor, llvm::SourceMgr const* source = nullptr) const {
#if LLVM_VERSION_MAJOR >= 23
        return llvm::MCContext(triple, *syntax, *registers, processor, source);
#else
        return llvm::MCContext(triple, syntax.get(), registers.get(), &processor, source, &options);
#endif
    }

    /// The caller owns it.
    llvm::MCTargetAsmParser* instruction_parser(llvm::MCSubtargetInfo const& processor,
                                                llvm::MCAsmParser& parser) const {
#if LLVM_VERSION_MAJOR >= 23
        return target->createMCAsmParser(processor, parser, *instructions);
#else
        return target->createMCAsmParser(processor, parser, *instructions, options);
#endif
    }

private:
#if LLVM_VERSION_MAJOR >= 22
    llvm::Triple const& triple_argument() const { return triple; }
#else
    std::string const& triple_argument() const { return triple.str(); }
#endif

    mc_target() {
        LLVMInitializeAMDGPUTargetInfo();
        LLVMInitializeAMDGPUTargetMC();
        LLVMInitializeAMDGPUAsmParser();
        LLVMInitializeAMDGPUDisassembler();
        std::string problem;
        target = llvm::TargetRegistry::lookupTarget(triple_argument(), problem);
        ensure(target != nullptr, "LLVM has no AMDGPU target: {}", problem);
        options.MCFatalWarnings = true;
        registers.reset(target->createMCRegInfo(triple_argument()));
        instructions.reset(target->createMCInstrInfo());
        syntax.reset(target->createMCAsmInfo(*registers, triple_argument(), options));
        any_subtarget_.reset(target->createMCSubtargetInfo(triple_argument(), "gfx90a", ""));
    }

    /// Each knows the names of all.
    std::unique_ptr<llvm::MCSubtargetInfo const> any_subtarget_;
};

} // namespace kernelmill::detail

#endif

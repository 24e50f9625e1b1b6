// Reads the ELF file with LLVM, and checks whatever LLVM takes on trust.
#include <kernelmill/support/error.hpp>
#include <kernelmill/toolchain/object_file.hpp>

#include <llvm/Object/ELF.h>
#include <llvm/Support/AMDHSAKernelDescriptor.h>
#include <llvm/Support/MemoryBuffer.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace kernelmill::detail {

using elf_file = llvm::object::ELF64LEFile;
using symbol_addresses = std::map<std::string_view, std::uint64_t>;

inline constexpr std::uint64_t largest_loaded_object = 1ULL << 36U;

template <class T>
T elf_part(llvm::Expected<T> part) {
    if (!part) {
        fail("the code object is truncated or corrupt: {}", llvm::toString(part.takeError()));
    }
    return std::move(*part);
}

/// LLVM's own function for this has undefined behaviour on a number that it does not know. LLVM 19 has no name for two.
inline std::string elf_processor(elf_file::Elf_Ehdr const& header) {
    switch (unsigned const machine = header.e_flags & llvm::ELF::EF_AMDGPU_MACH) {
    case llvm::ELF::EF_AMDGPU_MACH_AMDGCN_GFX908: return "gfx908";
    case llvm::ELF::EF_AMDGPU_MACH_AMDGCN_GFX90A: return "gfx90a";
    case llvm::ELF::EF_AMDGPU_MACH_AMDGCN_GFX942: return "gfx942";
    case 0x4f: return "gfx950";
    case llvm::ELF::EF_AMDGPU_MACH_AMDGCN_GFX1100: return "gfx1100";
    case llvm::ELF::EF_AMDGPU_MACH_AMDGCN_GFX1101: return "gfx1101";
    case llvm::ELF::EF_AMDGPU_MACH_AMDGCN_GFX1102: return "gfx1102";
    case llvm::ELF::EF_AMDGPU_MACH_AMDGCN_GFX1150: return "gfx1150";
    case llvm::ELF::EF_AMDGPU_MACH_AMDGCN_GFX1151: return "gfx1151";
    case llvm::ELF::EF_AMDGPU_MACH_AMDGCN_GFX1200: return "gfx1200";
    case llvm::ELF::EF_AMDGPU_MACH_AMDGCN_GFX1201: return "gfx1201";
    case 0xeb: // gfx1250-strict, its first revision
    case 0x49: return "gfx1250";
    default: return "the AMD processor with ELF number " + std::to_string(machine);
    }
}

inline void check_elf_header(elf_file::Elf_Ehdr const& header) {
    namespace elf = llvm::ELF;
    if (header.getFileClass() != elf::ELFCLASS64 || header.getDataEncoding() != elf::ELFDATA2LSB ||
        header.e_machine != elf::EM_AMDGPU || header.e_ident[elf::EI_OSABI] != elf::ELFOSABI_AMDGPU_HSA) {
        fail("this ELF file is not a code object for AMD GPUs (amdgcn-amd-amdhsa)");
    }
    if (header.e_type != elf::ET_DYN) {
        fail("the code object is not linked: pass it through `ld.lld -shared`");
    }
    int const version = header.e_ident[elf::EI_ABIVERSION] + 2;
    if (version < 4 || version > 6) {
        fail("the code object has version {}; versions 4 to 6 can be read", version);
    }
    if (header.e_phoff % 8 != 0 || header.e_shoff % 8 != 0) {
        fail("the code object is corrupt: its tables are misaligned");
    }
}

inline void read_elf_segments(elf_file const& elf, object_file& object) {
    std::uint64_t file_bytes = 0;
    for (auto const headers = elf_part(elf.program_headers()); auto const& header : headers) {
        if (header.p_type != llvm::ELF::PT_LOAD) {
            continue;
        }
        auto const contents = elf_part(elf.getSegmentContents(header));
        file_bytes += contents.size();
        if (header.p_filesz > header.p_memsz || header.p_vaddr > largest_loaded_object ||
            header.p_memsz > largest_loaded_object || file_bytes > elf.getBufSize()) {
            fail("the code object is corrupt: a segment has an impossible size or address");
        }
        auto const bytes = std::as_bytes(std::span(contents.data(), contents.size()));
        object.segments.push_back(
            {header.p_vaddr, {bytes.begin(), bytes.end()}, (header.p_flags & llvm::ELF::PF_X) != 0});
        object.loaded_bytes = std::max<std::uint64_t>(object.loaded_bytes, header.p_vaddr + header.p_memsz);
    }
}

inline void read_elf_symbols(elf_file const& elf, elf_file::Elf_Shdr const& section, object_file& object,
                             symbol_addresses& symbols) {
    constexpr std::string_view marker = "km.op.";
    llvm::StringRef const names = elf_part(elf.getStringTableForSymtab(section));
    for (auto const table = elf_part(elf.symbols(&section)); auto const& symbol : table) {
        std::string_view const name = elf_part(symbol.getName(names));
        if (name.starts_with(marker)) {
            // Of several at one address, all but the last mark no instruction.
            object.operations[symbol.st_value] = name.substr(marker.size());
        } else if (symbol.isDefined()) {
            symbols[name] = symbol.st_value;
        }
    }
}

inline void read_elf_relocations(elf_file const& elf, elf_file::Elf_Shdr const& section, object_file& object) {
    for (auto const entries = elf_part(elf.relas(section)); auto const& entry : entries) {
        std::uint32_t const type = entry.getType(false);
        auto target = static_cast<std::uint64_t>(entry.r_addend);
        if (type == llvm::ELF::R_AMDGPU_ABS64) {
            auto const* symbol = elf_part(elf.getRelocationSymbol(entry, elf_part(elf.getSection(section.sh_link))));
            if (symbol == nullptr || !symbol->isDefined()) {
                fail("the code object refers to a symbol that it does not define");
            }
            target += symbol->st_value;
        } else if (type != llvm::ELF::R_AMDGPU_RELATIVE64) {
            fail("the code object has a relocation of type {}, which cannot be loaded", type);
        }
        if (entry.r_offset > object.loaded_bytes || object.loaded_bytes - entry.r_offset < sizeof target) {
            fail("the code object is corrupt: a relocation lies outside its segments");
        }
        object.relocations.push_back({entry.r_offset, target});
    }
}

inline void read_elf_notes(elf_file const& elf, elf_file::Elf_Shdr const& section, object_file& object) {
    if (elf_part(elf.getSectionContents(section)).size() % 4 != 0 || section.sh_offset % 4 != 0) {
        fail("the code object is corrupt: its notes are misaligned");
    }
    std::vector<std::string_view> notes;
    llvm::Error problem = llvm::Error::success();
    for (auto const note : elf.notes(section, problem)) {
        if (note.getName() == "AMDGPU" && note.getType() == llvm::ELF::NT_AMDGPU_METADATA) {
            notes.push_back(note.getDescAsStringRef(4));
        }
    }
    if (problem) {
        fail("the code object is truncated or corrupt: {}", llvm::toString(std::move(problem)));
    }
    for (std::string_view const note : notes) {
        for (kernel_metadata& kernel : read_metadata(note)) {
            object.kernels.push_back({std::move(kernel), {}});
        }
    }
}

/// USER_SGPR_COUNT, which LLVM's versions name differently, starts at bit 1.
inline int user_registers_in(llvm::amdhsa::kernel_descriptor_t const& raw, unsigned width) {
    return static_cast<int>(raw.compute_pgm_rsrc2 >> 1U & ((1U << width) - 1));
}

inline kernel_descriptor unpack_descriptor(llvm::amdhsa::kernel_descriptor_t const& raw, std::uint64_t address) {
    using namespace llvm::amdhsa;
    auto const field = [](std::uint32_t word, std::uint32_t mask) {
        return static_cast<int>((word & mask) >> std::countr_zero(mask));
    };
    auto const first = [&](std::int32_t mask) { return field(raw.compute_pgm_rsrc1, mask); };
    auto const second = [&](std::int32_t mask) { return field(raw.compute_pgm_rsrc2, mask); };
    auto const property = [&](std::int32_t mask) { return field(raw.kernel_code_properties, mask) != 0; };
    return {
        .address = address,
        .entry = address + static_cast<std::uint64_t>(raw.kernel_code_entry_byte_offset),
        .lds_bytes = raw.group_segment_fixed_size,
        .scratch_bytes = raw.private_segment_fixed_size,
        .dynamic_stack = property(KERNEL_CODE_PROPERTY_USES_DYNAMIC_STACK),
        .wave32 = property(KERNEL_CODE_PROPERTY_ENABLE_WAVEFRONT_SIZE32),
        .scalar_registers = 8 * (first(COMPUTE_PGM_RSRC1_GRANULATED_WAVEFRONT_SGPR_COUNT) + 1),
        .vector_registers = 8 * (first(COMPUTE_PGM_RSRC1_GRANULATED_WORKITEM_VGPR_COUNT) + 1),
        .accumulator_offset = 4 * (field(raw.compute_pgm_rsrc3, COMPUTE_PGM_RSRC3_GFX90A_ACCUM_OFFSET) + 1),
        .mode = static_cast<std::uint32_t>(
            first(COMPUTE_PGM_RSRC1_FLOAT_ROUND_MODE_32) | first(COMPUTE_PGM_RSRC1_FLOAT_ROUND_MODE_16_64) << 2 |
            first(COMPUTE_PGM_RSRC1_FLOAT_DENORM_MODE_32) << 4 | first(COMPUTE_PGM_RSRC1_FLOAT_DENORM_MODE_16_64) << 6 |
            first(COMPUTE_PGM_RSRC1_GFX6_GFX11_ENABLE_DX10_CLAMP) << 8 |
            first(COMPUTE_PGM_RSRC1_GFX6_GFX11_ENABLE_IEEE_MODE) << 9 |
            first(COMPUTE_PGM_RSRC1_GFX9_PLUS_FP16_OVFL) << 23),
        .private_segment_buffer = property(KERNEL_CODE_PROPERTY_ENABLE_SGPR_PRIVATE_SEGMENT_BUFFER),
        .dispatch_pointer = property(KERNEL_CODE_PROPERTY_ENABLE_SGPR_DISPATCH_PTR),
        .queue_pointer = property(KERNEL_CODE_PROPERTY_ENABLE_SGPR_QUEUE_PTR),
        .argument_pointer = property(KERNEL_CODE_PROPERTY_ENABLE_SGPR_KERNARG_SEGMENT_PTR),
        .dispatch_id = property(KERNEL_CODE_PROPERTY_ENABLE_SGPR_DISPATCH_ID),
        .flat_scratch = property(KERNEL_CODE_PROPERTY_ENABLE_SGPR_FLAT_SCRATCH_INIT),
        .private_segment_size = property(KERNEL_CODE_PROPERTY_ENABLE_SGPR_PRIVATE_SEGMENT_SIZE),
        .preloaded_dwords = field(raw.kernarg_preload, KERNARG_PRELOAD_SPEC_LENGTH),
        .first_preloaded_dword = field(raw.kernarg_preload, KERNARG_PRELOAD_SPEC_OFFSET),
        .user_registers = user_registers_in(raw, 5),
        .workgroup_id = {second(COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_ID_X) != 0,
                         second(COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_ID_Y) != 0,
                         second(COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_ID_Z) != 0},
        .workgroup_info = second(COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_INFO) != 0,
        .scratch_wave_offset = second(COMPUTE_PGM_RSRC2_ENABLE_PRIVATE_SEGMENT) != 0,
        .work_item_dimensions = second(COMPUTE_PGM_RSRC2_ENABLE_VGPR_WORKITEM_ID) + 1,
    };
}

/// These have no AGPRs, and give each wave all SGPRs. gfx12 has other uses for the bits of DX10_CLAMP and IEEE_MODE.
inline void read_as_gfx11_or_later(kernel_descriptor& descriptor, llvm::amdhsa::kernel_descriptor_t const& raw,
                                   std::string_view processor) {
    if (processor == "gfx1250") {
        descriptor.vector_registers *= 2;
        descriptor.user_registers = user_registers_in(raw, 6);
    } else {
        descriptor.wgp_mode = (raw.compute_pgm_rsrc1 & llvm::amdhsa::COMPUTE_PGM_RSRC1_GFX10_PLUS_WGP_MODE) != 0;
    }
    descriptor.accumulator_offset = descriptor.vector_registers;
    descriptor.scalar_registers = 106;
    if (processor.starts_with("gfx12")) {
        descriptor.mode &= ~(3U << 8U);
    }
}

inline kernel_descriptor find_descriptor(object_file const& object, symbol_addresses const& symbols,
                                         kernel_metadata const& kernel) {
    auto const symbol = symbols.find(kernel.symbol);
    llvm::amdhsa::kernel_descriptor_t raw{};
    if (symbol == symbols.end() || object.contents_from(symbol->second, false).size() < sizeof raw) {
        fail("the code object is corrupt: kernel '{}' has no descriptor '{}'", kernel.name, kernel.symbol);
    }
    std::memcpy(&raw, object.contents_from(symbol->second, false).data(), sizeof raw);
    kernel_descriptor descriptor = unpack_descriptor(raw, symbol->second);
    if (object.processor.starts_with("gfx11") || object.processor.starts_with("gfx12")) {
        read_as_gfx11_or_later(descriptor, raw, object.processor);
    }
    if (descriptor.address % 64 != 0 || descriptor.entry % 256 != 0 ||
        object.contents_from(descriptor.entry, true).empty()) {
        fail("the code object is corrupt: kernel '{}' needs its descriptor aligned to 64 bytes and its entry in code, "
             "aligned to 256; they are at {:#x} and {:#x}",
             kernel.name, descriptor.address, descriptor.entry);
    }
    return descriptor;
}

KERNELMILL_INLINE std::span<std::byte const> object_file::contents_from(std::uint64_t address, bool executable) const {
    for (segment const& part : segments) {
        if (address - part.address < part.contents.size() && (part.executable || !executable)) {
            return std::span(part.contents).subspan(address - part.address);
        }
    }
    return {};
}

KERNELMILL_INLINE object_file read_object_file(std::span<std::byte const> bytes) {
    // A copy, because LLVM reads the tables in place and needs them aligned.
    auto const copy = llvm::MemoryBuffer::getMemBufferCopy({reinterpret_cast<char const*>(bytes.data()), bytes.size()});
    llvm::StringRef const file = copy->getBuffer();
    if (file.starts_with("__CLANG_OFFLOAD_BUNDLE__") || file.starts_with("CCOB")) {
        fail("this is an offload bundle, not a code object: compile with --no-gpu-bundle-output, or unbundle it");
    }
    if (!file.starts_with(llvm::ELF::ElfMagic)) {
        fail("this is not a code object: its {} bytes do not start as an ELF file does", file.size());
    }
    elf_file const elf = elf_part(elf_file::create(file));
    check_elf_header(elf.getHeader());
    unsigned const xnack = elf.getHeader().e_flags & llvm::ELF::EF_AMDGPU_FEATURE_XNACK_V4;
    object_file object{.processor = elf_processor(elf.getHeader()),
                       .may_replay = xnack == llvm::ELF::EF_AMDGPU_FEATURE_XNACK_ANY_V4 ||
                                     xnack == llvm::ELF::EF_AMDGPU_FEATURE_XNACK_ON_V4};
    read_elf_segments(elf, object);
    symbol_addresses symbols;
    for (auto const sections = elf_part(elf.sections()); auto const& section : sections) {
        if (section.sh_type == llvm::ELF::SHT_SYMTAB || section.sh_type == llvm::ELF::SHT_DYNSYM) {
            read_elf_symbols(elf, section, object, symbols);
        } else if (section.sh_type == llvm::ELF::SHT_RELA && (section.sh_flags & llvm::ELF::SHF_ALLOC) != 0) {
            read_elf_relocations(elf, section, object);
        } else if (section.sh_type == llvm::ELF::SHT_NOTE) {
            read_elf_notes(elf, section, object);
        }
    }
    for (object_kernel& kernel : object.kernels) {
        kernel.descriptor = find_descriptor(object, symbols, kernel);
    }
    return object;
}

} // namespace kernelmill::detail

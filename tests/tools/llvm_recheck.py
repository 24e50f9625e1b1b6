"""Asks LLVM 22 which waits and wait states a kernel lacks.

The machine code is lifted to LLVM's machine IR and run through LLVM's own passes for waits and hazards, and whatever
they would add is printed. The lift counts only if it encodes back to the same bytes. The status is 0 if there is
nothing to add, 1 if there is, and 2 if the kernel could not be lifted.

It cannot see races between waves, and has no alias information: where loads go straight to LDS it takes every read of
LDS to depend on them. Use --hazards-only for those kernels.
"""

import argparse
import difflib
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

TRIPLE = "amdgcn-amd-amdhsa"

# How the name of a real opcode starts, and how that of its pseudo opcode does, where the two differ.
RENAMED = {
    "V_ADD_NC_U32": "V_ADD_U32",
    "V_SUB_NC_U32": "V_SUB_U32",
    "V_SUBREV_NC_U32": "V_SUBREV_U32",
    "V_ADD_CO_CI_U32": "V_ADDC_U32",
    "V_SUB_CO_CI_U32": "V_SUBB_U32",
    "V_SUBREV_CO_CI_U32": "V_SUBBREV_U32",
    "V_ADDC_CO_U32": "V_ADDC_U32",
    "V_MAD_CO_U64_U32": "V_MAD_U64_U32",
    "V_CLZ_I32_U32": "V_FFBH_U32",
    "V_CTZ_I32_B32": "V_FFBL_B32",
    "V_CLS_I32": "V_FFBH_I32",
    "V_CVT_PK_RTZ_F16_F32": "V_CVT_PKRTZ_F16_F32",
    "V_READLANE_B32_e64": "V_READLANE_B32",
    "V_WRITELANE_B32_e64": "V_WRITELANE_B32",
    "V_MIN_NUM_F32": "V_MIN_F32",
    "V_MAX_NUM_F32": "V_MAX_F32",
    "S_BUFFER_LOAD_B32": "S_BUFFER_LOAD_DWORD",
    "S_BUFFER_LOAD_B64": "S_BUFFER_LOAD_DWORDX2",
    "S_BUFFER_LOAD_B128": "S_BUFFER_LOAD_DWORDX4",
    "S_LOAD_B32": "S_LOAD_DWORD",
    **{f"S_LOAD_B{32 * words}": f"S_LOAD_DWORDX{words}" for words in (2, 3, 4, 8, 16)},
}


class CannotLift(Exception):
    pass


class Opcode(NamedTuple):
    operands: int
    results: int
    traits: list[str]
    implicit_results: list[str]
    implicit_sources: list[str]


class Opcodes:
    """What list_opcodes.cpp wrote. A kernel uses few of the many rows, so each is taken apart only when asked for."""

    def __init__(self, path: Path) -> None:
        self.rows = dict(line.split("\t", 1) for line in path.read_text().splitlines())

    def __getitem__(self, name: str) -> Opcode:
        operands, results, traits, written, read = self.rows[name].split("\t")
        return Opcode(int(operands), int(results), traits.split(), written.split(), read.split())

    def pseudo_for(self, real: str, operands: int) -> str:
        """The passes know only the opcodes that stand for an instruction of any generation."""
        base = re.sub(r"^V_\w+?\d(?=V_\w+_(fake16|t16))", "", re.sub(r"_(vi|gfx\w+)$", "", real))
        base = next((new + base.removeprefix(old) for old, new in RENAMED.items() if base.startswith(old)), base)
        if real.endswith(("_gfx12", "_gfx1250")):
            base = re.sub(r"^(V_LSHLREV_B64|V_ADD_F64|V_MUL_F64)_e", r"\1_pseudo_e", base)
        if re.search(r"_gfx1\d+$", real):
            base = re.sub(r"^(V_CMPX_\w+?)_e(32|64)", r"\1_nosdst_e\2", base)
        with_sums_in_vgprs = [base + "_vgprcd_e64"] if real.endswith("_vcd") else []
        for name in [*with_sums_in_vgprs, base + "_gfx9", base, base + "_e64", base + "_twoaddr"]:
            if name in self.rows and "pseudo" in self[name].traits and self[name].operands == operands:
                return name
        if "V_DUAL" in real:
            return real
        raise CannotLift(f"no pseudo opcode for {real} with {operands} operands")


class Instruction(NamedTuple):
    address: int
    opcode: str
    # As machine IR writes them.
    operands: list[str]

    def branch_target(self) -> int:
        return self.address + 4 + 4 * ((int(self.operands[0]) + 0x8000) % 0x10000 - 0x8000)


def output_of(*command: str, text: str | None = None) -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    if done.returncode != 0:
        raise CannotLift(f"{command[0]}: {done.stderr[:700]}")
    return done.stdout


def register(name: str) -> str:
    return "$" + re.sub(r"_(vi|ci|gfx\w+|pre)(?=_|$)", "", name.lower())


def disassemble(path: str, kernel: str) -> dict[int, str]:
    """The text of each instruction, by its address. A branch has its distance in place of a label."""
    symbols = output_of("llvm-nm-22", "-S", path)
    symbol = re.search(rf"^([0-9a-f]+) ([0-9a-f]+) \w {re.escape(kernel)}$", symbols, re.MULTILINE)
    if not symbol:
        raise CannotLift(f"no kernel named {kernel}")
    start, size = int(symbol[1], 16), int(symbol[2], 16)
    stop = [f"--stop-address={start + size}"] if size else []
    listing = output_of("llvm-objdump-22", "-d", f"--start-address={start}", *stop, path)
    rows = re.findall(r"^\t(.*?)\s*// ([0-9A-F]+): [0-9A-F]{4}([0-9A-F]{4})", listing, re.MULTILINE)
    while rows[-1][0].startswith(("s_nop", "s_code_end")):
        rows.pop()
    return {
        int(address, 16): f"{text.split()[0]} {int(distance, 16)}" if re.match("s_c?branch", text) else text
        for text, address, distance in rows
    }


def decode(texts: dict[int, str], target: str) -> tuple[list[Instruction], bytes]:
    flags = [f"-triple={TRIPLE}", f"-mcpu={target}", "-show-inst", "-show-encoding"]
    shown = output_of("llvm-mc-22", *flags, text="\n".join(texts.values()))
    instructions = []
    for address, dump in zip(texts, shown.split("<MCInst #")[1:], strict=True):
        operands = re.findall(r"<MCOperand (\w+):([^>]*)>", dump)
        values = [register(value) if kind == "Reg" else value for kind, value in operands]
        instructions.append(Instruction(address, dump.split()[1].rstrip(">"), values))
    encodings = re.findall(r"encoding: \[(.*?)\]", shown)
    return instructions, bytes(int(byte, 16) for encoding in encodings for byte in encoding.split(","))


def number_blocks(opcodes: Opcodes, instructions: list[Instruction]) -> dict[int, int]:
    """By the address at which each starts."""
    starts = set()
    has_ended = True
    for instruction in instructions:
        if has_ended:
            starts.add(instruction.address)
        branches = "branch" in opcodes[instruction.opcode].traits
        if branches:
            starts.add(instruction.branch_target())
        has_ended = branches or instruction.opcode.startswith("S_ENDPGM")
    return {address: number for number, address in enumerate(sorted(starts))}


def memory_operands(name: str, opcode: Opcode) -> list[str]:
    if re.match("(BUFFER|GLOBAL)_LOAD.*_LDS", name):
        return ["(load (s32), addrspace 1)", "(store (s32), addrspace 3)"]
    if re.match("(DS|BUFFER|GLOBAL)_", name):
        space = 3 if name.startswith("DS") else 1
        return [f"({way} (s32), addrspace {space})" for way in ("load", "store") if way in opcode.traits]
    return []


def pseudo_operands(instruction: Instruction) -> list[str]:
    """The assembler's operands, where those are not quite the pseudo opcode's."""
    opcode, values = instruction.opcode, instruction.operands
    # It adds the bit of DPP that fetches from inactive lanes, and a buffer atomic's bit for swizzling.
    if re.search(r"_dpp_gfx1\d+$|^BUFFER_ATOMIC\w+_gfx1\d+$", opcode) and values[-1] == "0":
        return values[:-1]
    # A load of 16 bits also reads the half that it keeps.
    if re.match(r"BUFFER_LOAD\w+_D16", opcode):
        return [*values, values[0]]
    if re.match(r"(GLOBAL|FLAT|SCRATCH)_LOAD\w+_D16", opcode):
        return [*values[:-1], values[0]]
    return values


def lift(opcodes: Opcodes, instruction: Instruction, blocks: dict[int, int]) -> str:
    values = pseudo_operands(instruction)
    name = opcodes.pseudo_for(instruction.opcode, len(values))
    if "twoaddr" in name and values[0] not in values[1:]:
        name = name.replace("twoaddr", "threeaddr")
    opcode = opcodes[name]
    if "branch" in opcode.traits:
        values = [f"%bb.{blocks[instruction.branch_target()]}"]
    sources = values[opcode.results :]
    sources += [f"implicit-def {register(each)}" for each in opcode.implicit_results]
    sources += [f"implicit {register(each)}" for each in opcode.implicit_sources]
    line = f"{name} {', '.join(sources)}"
    if opcode.results:
        line = f"{', '.join(values[: opcode.results])} = {line}"
    if "early-clobber" in opcode.traits:
        line = f"early-clobber {line}"
    memory = memory_operands(name, opcode)
    return f"{line} :: {', '.join(memory)}" if memory else line


def machine_ir(opcodes: Opcodes, instructions: list[Instruction]) -> str:
    lines = ["--- |", "  define amdgpu_kernel void @f() { ret void }", "...", "---", "name: f"]
    lines += ["machineFunctionInfo: {isEntryFunction: true}", "body: |"]
    blocks = number_blocks(opcodes, instructions)
    for instruction in instructions:
        if instruction.address in blocks:
            lines.append(f"  bb.{blocks[instruction.address]}:")
        lines.append(f"    {lift(opcodes, instruction, blocks)}")
    return "\n".join([*lines, "...", ""])


def llc(ir: str, target: str, *flags: str) -> str:
    return output_of("llc-22", f"-mtriple={TRIPLE}", f"-mcpu={target}", "-x", "mir", *flags, text=ir)


def encode(ir: str, target: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        llc(ir, target, "-start-after=branch-relaxation", "-filetype=obj", "-o", f"{folder}/object")
        output_of("llvm-objcopy-22", "-O", "binary", "-j", ".text", f"{folder}/object", f"{folder}/text")
        return Path(folder, "text").read_bytes()


def body_after(passes: list[str], ir: str, target: str) -> list[str]:
    printed = llc(ir, target, f"-run-pass={','.join(passes)}", "-o", "-")
    return [line.strip() for line in printed.split("\nbody:")[1].splitlines()]


def additions(ir: str, target: str, hazards_only: bool) -> list[str]:
    passes = ["post-RA-hazard-rec"] if hazards_only else ["si-insert-waitcnts", "post-RA-hazard-rec"]
    if target.startswith("gfx12"):
        passes.append("amdgpu-wait-sgpr-hazards")
    before, after = body_after(["none"], ir, target), body_after(passes, ir, target)
    changes = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    return [
        f"{' / '.join(before[old:old_end]) or 'nothing'} -> {' / '.join(after[new:end])}, before {after[end][:80]}"
        for change, old, old_end, new, end in changes
        # S_SENDMSG 3 frees the registers early, which is an optimisation and no missing wait.
        if change in ("insert", "replace") and not after[end - 1].startswith("S_SENDMSG 3")
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("opcodes", type=Path, help="opcodes.tsv, which the build writes")
    for name in ("code_object", "kernel", "target"):
        parser.add_argument(name)
    parser.add_argument("--hazards-only", action="store_true")
    asked = parser.parse_args()
    try:
        instructions, code = decode(disassemble(asked.code_object, asked.kernel), asked.target)
        ir = machine_ir(Opcodes(asked.opcodes), instructions)
        if not encode(ir, asked.target).startswith(code):
            raise CannotLift("the lifted kernel encodes to other bytes")
        found = additions(ir, asked.target, asked.hazards_only)
    except CannotLift as why:
        print(f"cannot lift: {why}")
        return 2
    print(*found, f"{asked.kernel}: {len(instructions)} instructions, {len(found)} to add", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())

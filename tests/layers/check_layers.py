"""Checks which folders of the library may include which, through indirect includes too."""

import re
import sys
from pathlib import Path

# A folder includes only folders before it.
ORDER = [
    "support",
    "numeric",
    "expr",
    "layout",
    "target",
    "define",
    "schedule",
    "graph",
    "analysis",
    "passes",
    "emit",
    "amdgpu",
    "ptx",
    "generate",
    "toolchain",
    "emulator",
    "runtime",
    "tuning",
    "blas",
    "kernels",
    "explain",
]
# The emulator checks the generator, so it shares nothing with it. The back ends do not know of each other.
NARROWER = {
    "toolchain": {"support"},
    "emulator": {"support", "numeric", "toolchain"},
    "ptx": set(ORDER[: ORDER.index("amdgpu")]),
}
FOREIGN_USERS = {"llvm": ("toolchain/",), "lld": ("toolchain/",), "hip": ("runtime/hip/",)}
VENDOR_NAMES = re.compile(r"\b(target::(gfx|sm_)\w+|instruction_set::\w+|amd_generation|isa\b)")
HOW_WRITTEN = re.compile(r"(->|\.)program\b|\btile_program\b(?!\.hpp)")
# The two readers make one form of both ways to write a kernel.
MIDDLE = ("graph/", "analysis/", "passes/", "emit/")
READERS = "passes/lowering/"
# With -ffast-math on a user's file, these answer as if every number were finite and every zero positive.
FOLDED_TESTS = re.compile(r"\bstd::(isnan|isinf|isfinite|isnormal|isunordered|signbit|numeric_limits<\w+>::infinity)\(")

Sources = dict[str, str]


def includes_of(name: str, text: str) -> list[str]:
    beside = [str(Path(name).parent / file) for file in re.findall(r'^\s*#\s*include\s*"(.+?)"', text, re.MULTILINE)]
    return re.findall(r"^\s*#\s*include\s*<kernelmill/(.+?)>", text, re.MULTILINE) + beside


def routes_from(start: str, graph: dict[str, list[str]]) -> dict[str, list[str]]:
    """A shortest chain of includes to each file that `start` reaches."""
    routes = {start: [start]}
    queue = [start]
    for name in queue:
        for included in graph.get(name, []):
            if included not in routes:
                routes[included] = [*routes[name], included]
                queue.append(included)
    return routes


def folder_of(name: str) -> str:
    """Empty for the headers at the top. Of those, define.hpp and dynamic.hpp stand for define."""
    return name.split("/")[0] if "/" in name else "define" if name in ("define.hpp", "dynamic.hpp") else ""


def problems_of(name: str, sources: Sources, graph: dict[str, list[str]]) -> list[str]:
    folder = folder_of(name)
    if not folder:
        return []
    if folder not in ORDER:
        return [f"{name}: {folder}/ is not one of the layers"]
    allowed = NARROWER.get(folder, set(ORDER[: ORDER.index(folder)])) | {folder}
    problems = [
        f"{folder}/ may not include {reached}: {' -> '.join(route)}"
        for reached, route in routes_from(name, graph).items()
        if reached not in sources or folder_of(reached) not in allowed
    ][:1]
    for library, users in FOREIGN_USERS.items():
        if re.search(rf"#\s*include\s*<{library}/", sources[name]) and not name.startswith(users):
            problems.append(f"{name}: only {', '.join(users)} may include <{library}/...>")
    if folded := FOLDED_TESTS.search(sources[name]):
        problems.append(f"{name}: use numeric/real_bits.hpp for std::{folded[1]}")
    code = re.sub(r"//.*", "", sources[name])
    if name.startswith((*MIDDLE, "amdgpu/", "ptx/")) and not name.startswith(READERS) and HOW_WRITTEN.search(code):
        problems.append(f"{name}: only the readers may ask how a kernel was written")
    if name.startswith(MIDDLE) and (vendor := VENDOR_NAMES.search(code)):
        problems.append(f"{name}: a pass asks what the target offers, not for {vendor[0]}")
    return problems


def needed_too_early(name: str, graph: dict[str, list[str]], read: set[str], unread: list[str]) -> list[str]:
    """Includes `name` as a header-only build does. A header is unread until it comes to the .ipp files at its end."""
    if name in unread:
        return [f"{name} is needed before it is read: {' -> '.join(unread)}"]
    if name in read:
        return []
    read.add(name)
    return [
        problem
        for included in graph.get(name, [])
        for problem in needed_too_early(
            included, graph, read, [*unread, name] if name.endswith(".hpp") and included.endswith(".hpp") else unread
        )
    ]


def check(sources: Sources) -> list[str]:
    graph = {name: includes_of(name, text) for name, text in sources.items()}
    compiled = routes_from("source.hpp", graph)
    declarations = {name: [other for other in included if other.endswith(".hpp")] for name, included in graph.items()}
    problems = [problem for name in sorted(sources) for problem in problems_of(name, sources, graph)]
    for first in routes_from("source.hpp", declarations):
        problems += needed_too_early(first, graph, set(), [])[:1]
    return problems + [
        f"{name}: source.hpp does not reach it" for name in sources if name.endswith(".ipp") and name not in compiled
    ]


def check_the_check() -> None:
    indirect = {
        "ptx/a.hpp": "#include <kernelmill/ptx/b.hpp>",
        "ptx/b.hpp": "#include <kernelmill/amdgpu/c.hpp>",
        "amdgpu/c.hpp": "",
    }
    circular = {
        "source.hpp": "#include <kernelmill/graph/a.hpp>",
        "graph/a.hpp": "#include <kernelmill/graph/b.hpp>",
        "graph/b.hpp": "#include <kernelmill/graph/b.ipp>",
        "graph/b.ipp": "#include <kernelmill/graph/a.hpp>",
    }
    for sources, expected in [
        (circular, "graph/a.hpp is needed before it is read"),
        (indirect, "ptx/a.hpp -> ptx/b.hpp -> amdgpu/c.hpp"),
        ({"graph/a.hpp": "#include <kernelmill/emit/b.hpp>", "emit/b.hpp": ""}, "graph/ may not include emit/b.hpp"),
        ({"emulator/a.hpp": "#include <kernelmill/target/b.hpp>", "target/b.hpp": ""}, "emulator/ may not include"),
        ({"generate/a.hpp": "#include <llvm/MC/MCInst.h>"}, "only toolchain/"),
        ({"passes/a.hpp": "gpu == target::gfx942"}, "not for target::gfx942"),
        ({"emit/a.hpp": "data.source->program"}, "how a kernel was written"),
        ({"expr/a.hpp": "std::isnan(x)"}, "real_bits.hpp for std::isnan"),
        ({"support/a.ipp": ""}, "source.hpp does not reach it"),
    ]:
        if not any(expected in problem for problem in check(sources)):
            raise SystemExit(f"the check does not find: {expected}")


def main() -> int:
    check_the_check()
    root = Path(sys.argv[1])
    sources = {str(path.relative_to(root)): path.read_text() for path in root.rglob("*.[hi]pp")}
    problems = check(sources) if sources else [f"{root} holds no headers"]
    print("\n".join(problems) or f"{len(sources)} files keep to their layers")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())

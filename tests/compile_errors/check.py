"""Checks that each file in cases/ fails to compile with MISTAKE defined, and compiles without it.

A case describes itself. Each `// expect: TEXT` line gives text that the first 25 lines of the compiler's output must
hold, once namespaces, spaces and the wrapping of string arguments are taken out. There must be exactly one error,
unless the case has the line `// errors: any`. All twins compile as one unit, each in a namespace of its own.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

MOST_LINES = 25
CASES = Path(__file__).resolve().parent / "cases"


def simplified(text: str) -> str:
    text = re.sub(r"\b(kernelmill|detail|mistake|typed)::", "", text)
    text = re.sub(r'(?:fixed_string<\d+>)?\{("[^"]*")\}', r"\1", text)
    return re.sub(r"(\d)U?L\b", r"\1", text).replace(" ", "")


def run(command: list[str]) -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, "LC_ALL": "C"}
    return subprocess.run(command, capture_output=True, text=True, check=False, env=environment)


def precompile(compiler: list[str], cases: list[Path], folder: Path) -> list[str]:
    """Returns the command that checks a file, with every header of the cases read only once."""
    includes = {line for case in cases for line in case.read_text().splitlines() if line.startswith("#include")}
    header = folder / "headers.hpp"
    header.write_text("\n".join(sorted(includes)) + "\n")
    command = [*compiler, f"-I{CASES}"]
    subprocess.run([*command, "-x", "c++-header", str(header), "-o", f"{header}.gch"], check=True)
    return [*command, "-include", str(header), "-fsyntax-only"]


def without_includes(case: Path) -> str:
    return f'#line 1 "{case}"\n' + re.sub(r"^#include.*", "", case.read_text(), flags=re.MULTILINE)


def fault_of(case: Path, result: subprocess.CompletedProcess[str]) -> str | None:
    text = case.read_text()
    expected = re.findall(r"^// expect: (.*)", text, flags=re.MULTILINE)
    opening = simplified("\n".join(result.stderr.splitlines()[:MOST_LINES]))
    errors = len(re.findall(r"^\S+: error: ", result.stderr, flags=re.MULTILINE))
    if not expected:
        return "it has no `// expect:` line"
    if result.returncode == 0:
        return "it compiles"
    for wanted in [*expected, ": error: ", f"{case.name}:"]:
        if simplified(wanted) not in opening:
            return f"the first {MOST_LINES} lines lack `{wanted}`"
    if errors != 1 and "// errors: any" not in text:
        return f"it gives {errors} errors"
    return None


def check(compiler: list[str], cases: list[Path], folder: Path, show: bool) -> bool:
    command = precompile(compiler, cases, folder)
    unit = folder / "unit.cpp"
    unit.write_text("".join(f"namespace case_{case.stem} {{\n{without_includes(case)}}}\n" for case in cases))
    twins = run([*command, str(unit)])
    passed = twins.returncode == 0
    if not passed:
        print(f"FAILED: the twins do not compile\n{twins.stderr}")
    for case in cases:
        unit.write_text(f"namespace case_{case.stem} {{\n{without_includes(case)}}}\n")
        result = run([*command, "-DMISTAKE", str(unit)])
        fault = fault_of(case, result)
        print(f"FAILED {case.stem}: {fault}" if fault else f"ok {case.stem}")
        if fault or show:
            print(result.stderr)
        passed = passed and fault is None
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="*", help="a pattern for the names of the cases")
    parser.add_argument("--show", action="store_true", help="print the compiler's messages")
    parser.add_argument("compiler", nargs=argparse.REMAINDER, help="the compiler and its flags")
    options = parser.parse_args()
    cases = sorted(CASES.glob(f"{options.only}.cpp"))
    if not cases or not options.compiler:
        parser.error("no case matches, or no compiler is given")
    with tempfile.TemporaryDirectory() as folder:
        return 0 if check(options.compiler, cases, Path(folder), options.show) else 1


if __name__ == "__main__":
    sys.exit(main())

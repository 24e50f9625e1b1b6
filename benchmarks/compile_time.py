"""Measures what kernelmill adds to a user's build, and exits with 1 if a budget is missed.

Times are processor times at -O2, as multiples of an empty file that includes boost/hana.hpp and fmt/format.h.
A machine's speed drifts, so that file is compiled just before and just after each unit.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

INCLUDE = Path(__file__).resolve().parent.parent / "include"
SEPARATE = ["-DKERNELMILL_SEPARATE_COMPILATION", "-O2"]
FURTHER_KERNELS = 8
MOST_GIGABYTES = 1.5
MOST_GROWTH = 2.5

EMPTY = "#include <boost/hana.hpp>\n#include <fmt/format.h>\n"

DIMENSIONS = """
namespace km = kernelmill;
constexpr km::dim<"m"> m;
constexpr km::dim<"n"> n;
constexpr km::dim<"k"> k;
"""

DEFINITION = """
constexpr auto x_{id} = km::tensor<"x_{id}", km::bf16>(m, k);
constexpr auto w_{id} = km::tensor<"w_{id}", km::bf16>(n, k);
constexpr auto bias_{id} = km::tensor<"bias_{id}", km::f32>(n);
constexpr auto y_{id} = km::tensor<"y_{id}", km::bf16>(m, n);
constexpr auto linear_{id} = km::kernel<"linear_{id}">(
    km::store(y_{id}, km::cast<km::bf16>(km::relu(km::contract<km::f32>(x_{id}, w_{id}, k) + bias_{id}))));
"""

CALL = """
void run{id}(km::device const& device, km::bf16* x, km::bf16* w, float* bias, km::bf16* y, int size) {{
    auto const run = km::compile(linear_{id}, device);
    run(x_{id} = km::view(x, {{size, size}}), w_{id} = km::view(w, {{size, size}}),
        bias_{id} = km::view(bias, {{size}}), y_{id} = km::view(y, {{size, size}}));
}}
"""


@dataclass(frozen=True, order=True)
class Cost:
    multiple: float
    seconds: float
    gigabytes: float


def definition() -> str:
    return "#include <kernelmill/define.hpp>\n" + DIMENSIONS + DEFINITION.format(id=0)


def gemms(count: int) -> str:
    kernels = "".join((DEFINITION + CALL).format(id=number) for number in range(count))
    return "#include <kernelmill/kernelmill.hpp>\n" + DIMENSIONS + kernels


def text_for(target: str) -> str:
    call = f"std::string text() {{ return km::generate<km::target::{target}>(linear_0).text(); }}\n"
    return "#include <kernelmill/generate/generate.hpp>\n" + definition() + call


def every_component() -> list[str]:
    """The flags for all components, with the newest of Debian's LLVMs."""
    headers = max(Path("/usr/lib").glob("llvm-*/include/lld"), default=None)
    if headers is None:
        sys.exit("the unit with every component needs the headers of LLVM and LLD under /usr/lib/llvm-*")
    components = [f"-DKERNELMILL_HAS_{name}" for name in ("LLVM", "HIP", "CUDA")]
    return [*components, "-D__HIP_PLATFORM_AMD__", "-isystem", str(headers.parent)]


def chain(operations: int) -> str:
    steps = ["{} * bias_0", "{} + 0.5", "km::relu({})", "bias_0 - {}"]
    lines = ["constexpr auto value0 = bias_0;"]
    for at in range(operations):
        lines.append(f"constexpr auto value{at + 1} = {steps[at % len(steps)].format(f'value{at}')};")
    lines.append(f'auto expand() {{ return km::kernel<"chain">(km::store(bias_0, value{operations})).expand(); }}')
    return definition() + "\n".join(lines)


def compile_once(command: list[str], source: str) -> tuple[float, float]:
    """Seconds and gigabytes."""
    with tempfile.TemporaryDirectory() as folder:
        unit = Path(folder) / "unit.cpp"
        unit.write_text(source)
        process = subprocess.Popen([*command, "-std=c++20", f"-I{INCLUDE}", "-c", unit, "-o", unit.with_suffix(".o")])
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", default="g++")
    parser.add_argument("--repeats", type=int, default=3, help="the median of this many counts")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")

    def measure(source: str, flags: list[str]) -> Cost:
        costs = []
        before = compile_once([options.compiler], EMPTY)[0]
        for _ in range(options.repeats):
            seconds, gigabytes = compile_once([options.compiler, *flags], source)
            after = compile_once([options.compiler], EMPTY)[0]
            costs.append(Cost(2 * seconds / (before + after), seconds, gigabytes))
            before = after
        return sorted(costs)[len(costs) // 2]

    one = measure(gemms(1), SEPARATE)
    many = measure(gemms(1 + FURTHER_KERNELS), SEPARATE)
    further = Cost(
        (many.multiple - one.multiple) / FURTHER_KERNELS, (many.seconds - one.seconds) / FURTHER_KERNELS, many.gigabytes
    )
    shorter = measure(chain(250), SEPARATE)
    opening = "km::device open() { return km::open_device(km::allow_emulator); }\n"
    rows: list[tuple[str, Cost, float | None]] = [
        ("empty file", measure(EMPTY, []), None),
        ("definition alone", measure(definition(), []), 1.5),
        ("one GEMM, compiled library", one, 5),
        ("each further kernel", further, 0.5),
        ("header-only, one target's text", measure(text_for("sm_90"), ["-O2"]), 25),
        ("header-only, every component", measure(gemms(1) + opening, ["-O2", *every_component()]), 50),
        ("definition of 250 operations", shorter, None),
        ("definition of 500 operations", measure(chain(500), SEPARATE), round(MOST_GROWTH * shorter.multiple, 1)),
    ]

    print(f"{options.compiler:38} {'seconds':>8} {'multiple':>8} {'budget':>7} {'GB':>6}")
    passed = True
    for name, cost, budget in rows:
        missed = (budget is not None and cost.multiple > budget) or cost.gigabytes >= MOST_GIGABYTES
        figures = f"{cost.seconds:8.2f} {cost.multiple:8.2f} {budget or '':>7} {cost.gigabytes:6.2f}"
        print(f"{name:38} {figures}{'  MISSED' if missed else ''}")
        passed = passed and not missed
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())

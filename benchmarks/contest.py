"""Has the package's operators take turns with their peers in PyTorch, each timed with a cold cache."""

import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from time import sleep

import kernelmill as km
import torch
from versus_vendors import cold_milliseconds

Launch = Callable[[], object]


class Contest:
    def __init__(self, fills: int = 1, program: "subprocess.Popen[str] | None" = None) -> None:
        """The program times kernels that only C++ has, and answers each line with milliseconds."""
        self.program = program
        self.fills = fills
        self.filler = torch.empty(256 << 20, dtype=torch.uint8, device="cuda")
        # As in cold_bench.hpp, a name such as cuda:0:sm_80 asks for an older target's code.
        _, _, *target = os.environ.get("KERNELMILL_BENCH_DEVICE", "cuda:0").split(":")
        km.use_target("cuda", target[0] if target else None)

    def time(self, contender: Launch | str) -> float:
        """A line that the program refuses gives NaN, and its reason is printed."""
        if not isinstance(contender, str):
            return cold_milliseconds(contender, self.filler, self.fills)
        assert self.program and self.program.stdin and self.program.stdout
        print(contender, file=self.program.stdin, flush=True)
        time, _, reason = self.program.stdout.readline().partition(" ")
        if reason:
            print(f"{contender}: {reason}", end="", file=sys.stderr)
        return float(time)

    def milliseconds(self, *contenders: Launch | str, rest: float = 0) -> list[float]:
        """`rest` is the seconds before each turn. Without it, long kernels slow down those that follow them."""

        def after_rest(contender: Launch | str) -> float:
            sleep(rest)
            return self.time(contender)

        rounds = [[*map(after_rest, contenders)] for _ in range(3)]
        return [statistics.median(times) for times in zip(*rounds, strict=True)]


def check(found: torch.Tensor, expected: torch.Tensor) -> None:
    """Ends the run if our result is further from the expected one than rounding to bf16 a few times explains."""
    error = float((found.float() - expected).norm() / expected.float().norm())
    if not error < 2**-6:
        raise SystemExit(f"a result of the shape {tuple(found.shape)} has a relative error of {error:.3g}")


def print_row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def print_heading(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))

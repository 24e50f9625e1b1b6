"""Has a benchmark program, which answers each line with milliseconds, take turns with a peer in PyTorch."""

import statistics
import subprocess
import sys
from collections.abc import Callable

import torch
from versus_vendors import cold_milliseconds


class Contest:
    def __init__(self, ours: "subprocess.Popen[str]", fills: int = 1) -> None:
        self.ours = ours
        self.fills = fills
        self.filler = torch.empty(256 << 20, dtype=torch.uint8, device="cuda")

    def time_ours(self, line: str) -> float:
        """A case that failed gives NaN, and its reason is printed."""
        assert self.ours.stdin is not None
        assert self.ours.stdout is not None
        print(line, file=self.ours.stdin, flush=True)
        time, _, reason = self.ours.stdout.readline().partition(" ")
        if reason:
            print(f"{line}: {reason}", end="", file=sys.stderr)
        return float(time)

    def milliseconds(self, lines: list[str], peer: Callable[[], object]) -> list[float]:
        """Ours for each line, and then the peer's."""
        rounds = [[*map(self.time_ours, lines), cold_milliseconds(peer, self.filler, self.fills)] for _ in range(3)]
        return [statistics.median(times) for times in zip(*rounds, strict=True)]


def print_row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def print_heading(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))

"""Runs the default schedule against cuBLAS, and fused layers against PyTorch, over the shapes of model_shapes.py.

It prints a table in Markdown, and can draw the first column of ratios.
"""

import argparse
import math
import statistics
import subprocess
from collections.abc import Callable
from pathlib import Path

import model_shapes
import torch

Ratios = dict[str, float]


def against_cublas(programs: Path, shapes: list[str], kind: str, transposes: str) -> tuple[Ratios, Ratios]:
    """By shape: cuBLAS's time over ours, and our TFLOP/s. Those that it refuses are left out."""
    command = [programs / "versus-cublas", "--table", "--rounds", "6", "--type", kind, "--transposes", transposes]
    printed = subprocess.run([*map(str, command), "--shape", *shapes], check=True, stdout=subprocess.PIPE, text=True)
    times = [float(line.split("\t")[4]) for line in printed.stdout.splitlines()]
    ratios, speeds = {}, {}
    for shape, theirs, ours in zip(shapes, times[::2], times[1::2], strict=True):
        if not math.isnan(theirs):
            ratios[shape] = theirs / ours
            speeds[shape] = 2 * math.prod(map(int, shape.split("x"))) / ours / 1e9
    return ratios, speeds


def cold_milliseconds(launch: Callable[[], object], filler: torch.Tensor, fills: int = 1) -> float:
    """As cold_bench.hpp measures."""
    launch()
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(10)]
    # The host must stay ahead, so that none of its time falls between the events.
    for _ in range(20):
        filler.zero_()
    for start, end in events:
        for _ in range(fills):
            filler.zero_()
        start.record()
        launch()
        end.record()
    torch.cuda.synchronize()
    return float(statistics.median(start.elapsed_time(end) for start, end in events))


def time_layers(ours: "subprocess.Popen[str]", shape: str, filler: torch.Tensor) -> list[float]:
    """The times of fused-layers, and then PyTorch's for its two layers."""
    assert ours.stdin is not None
    assert ours.stdout is not None
    features, tokens, depth = map(int, shape.split("x"))
    sizes = (tokens, depth), (features, depth), (features, depth), (features,)
    x, w, v, bias = (torch.randn(size, dtype=torch.bfloat16, device="cuda") for size in sizes)
    linear, silu = torch.nn.functional.linear, torch.nn.functional.silu
    layers = (lambda: silu(linear(x, w, bias)), lambda: silu(linear(x, w)) * linear(x, v))
    rounds = []
    for _ in range(3):
        print(shape, file=ours.stdin, flush=True)
        own = [float(time) for time in ours.stdout.readline().split()]
        if not own:
            raise SystemExit(f"fused-layers failed on {shape}")
        rounds.append(own + [cold_milliseconds(layer, filler) for layer in layers])
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def against_pytorch(programs: Path, shapes: list[str]) -> dict[str, Ratios]:
    filler = torch.empty(64 << 20, dtype=torch.int32, device="cuda")
    with subprocess.Popen(programs / "fused-layers", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as ours:
        times = {shape: time_layers(ours, shape, filler) for shape in shapes}
    pairs = {"SiLU": (3, 0), "SwiGLU": (4, 1), "Unfused": (2, 1)}
    return {name: {shape: row[a] / row[b] for shape, row in times.items()} for name, (a, b) in pairs.items()}


def print_table(layers: dict[str, str], speeds: Ratios, columns: dict[str, Ratios]) -> None:
    rows = [["m x n x k", "Layer", "TFLOP/s", *columns], ["---"] * (3 + len(columns))]
    for shape, layer in layers.items():
        cells = [f"{ratios[shape]:.2f}" if shape in ratios else "" for ratios in columns.values()]
        rows.append([shape, layer, f"{speeds[shape]:.{0 if speeds[shape] >= 10 else 1}f}", *cells])
    rows.append(["Geometric mean", "", "", *(f"{statistics.geometric_mean(r.values()):.3f}" for r in columns.values())])
    rows.append(["Least", "", "", *(f"{min(ratios.values()):.2f}" for ratios in columns.values())])
    for row in rows:
        print("|", " | ".join(row), "|")


def plot(ratios: Ratios, peer: str) -> str:
    """A bar for each shape, from the line where both are equal."""
    left, unit, pitch = 420, 800, 16
    height = pitch * len(ratios) + 50
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="800" height="{height}"',
        'font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{left}" y="14" text-anchor="middle">bf16, default schedule: speed as a share of {peer}\'s</text>',
    ]
    for percent in range(70, 150, 10):
        x = left + unit * (percent - 100) // 100
        parts.append(f'<path d="M{x} 22V{height - 22}" stroke="{"#333" if percent == 100 else "#ddd"}"/>')
        parts.append(f'<text x="{x}" y="{height - 8}" text-anchor="middle">{percent}%</text>')
    for row, (shape, ratio) in enumerate(sorted(ratios.items(), key=lambda item: -item[1])):
        y, length = 25 + pitch * row, unit * (ratio - 1)
        colour = "#2a6fb0" if ratio >= 1 else "#c8642a"
        parts.append(f'<text x="175" y="{y + 10}" text-anchor="end">{shape}</text>')
        parts.append(f'<path d="M{left} {y}h{length:.0f}v12H{left}z" fill="{colour}"/>')
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "programs", type=lambda text: Path(text).resolve(), help="the folder that has versus-cublas and fused-layers"
    )
    parser.add_argument("--plot", type=Path, help="an SVG file to write")
    model_shapes.add_options(parser)
    options = parser.parse_args()
    layers = model_shapes.shapes_for(options)
    shapes = list(layers)

    ratios, speeds = against_cublas(options.programs, shapes, "bf16", "TN")
    columns = {"TN": ratios}
    for transposes in ("NN", "NT", "TT"):
        columns[transposes] = against_cublas(options.programs, shapes, "bf16", transposes)[0]
    columns["fp8"] = against_cublas(options.programs, shapes, "fp8", "TN")[0]
    print_table(layers, speeds, columns | against_pytorch(options.programs, shapes))
    if options.plot:
        options.plot.write_text(plot(ratios, "cuBLAS"))


if __name__ == "__main__":
    main()

"""Runs the kernels of a model other than attention against PyTorch's, and prints tables in Markdown.

The two take turns on each shape, with a cold cache. Half of the shapes are drawn from public models.
"""

import argparse
import functools
import random
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

import model_shapes
import torch
from contest import Contest, print_heading, print_row

FP8 = [(4096, 7168, 4096), (4096, 4096, 7168), (4096, 7168, 2048), (64, 7168, 4096)]
# Experts, those of a token, tokens, n and k.
GROUPED = [
    (128, 8, 4096, 1536, 2048),
    (128, 8, 4096, 2048, 768),
    (8, 2, 4096, 14336, 4096),
    (32, 4, 1024, 5760, 2880),
    (128, 8, 32, 1536, 2048),
]
# Images, side, channels and filters: ResNet-50's layers of 3 x 3, and one of Stable Diffusion's.
CONVOLUTIONS = [(64, 56, 64, 64), (64, 28, 128, 128), (64, 14, 256, 256), (8, 64, 320, 320)]


def normal(*size: int) -> torch.Tensor:
    return torch.randn(size, device="cuda", dtype=torch.bfloat16)


def drawn_layers(draw: random.Random, multiple: int) -> Iterator[tuple[int, int]]:
    """n and k, which formats with blocks need to be such multiples."""
    while True:
        n, k = draw.choice(list(draw.choice(model_shapes.MODELS).layers().values()))
        if n % multiple == k % multiple == 0:
            yield n, k


def weights(contest: Contest, draw: random.Random) -> None:
    formats = ["int4", "q4_k", "q4_0", "q4_1", "mxfp4", "nvfp4", "q6_k", "q8_0"]
    print_heading("Rows x n x k", "cuBLAS in bf16, µs", *formats)
    layers = drawn_layers(draw, 256)
    for at, (n, k) in enumerate([(14336, 4096), (4096, 14336), next(layers), next(layers)]):
        w = normal(n, k)
        for rows in (1, 16, 64, 512):
            lines = [f"{name} {rows} {n} {k}" for name in (formats[:2] if at else formats)]
            *ours, theirs = contest.milliseconds(lines, functools.partial(torch.matmul, normal(rows, k), w.T))
            print_row(f"{rows} x {n} x {k}", f"{1000 * theirs:.1f}", *(theirs / time for time in ours))


def fp8(contest: Contest, draw: random.Random) -> None:
    print_heading("Block-scaled fp8: rows x n x k", "cuBLASLt, µs", "TFLOP/s", "Ratio")
    layers = drawn_layers(draw, 512)
    ratios = []
    for rows, n, k in FP8 + [(16 * round(2 ** draw.uniform(0, 9)), *next(layers)) for _ in FP8]:
        x, w = normal(rows, k).to(torch.float8_e4m3fn), normal(n, k).to(torch.float8_e4m3fn)
        scales = torch.rand(k // 128, rows, device="cuda").T, torch.rand(n // 128, k // 128, device="cuda").T
        peer = functools.partial(torch._scaled_mm, x, w.T, *scales, out_dtype=torch.bfloat16)
        ours, theirs = contest.milliseconds([f"fp8 {rows} {n} {k}"], peer)
        ratios.append(theirs / ours)
        print_row(f"{rows} x {n} x {k}", f"{1000 * theirs:.1f}", f"{2 * rows * n * k / ours / 1e9:.0f}", ratios[-1])
    print_row("Geometric mean", "", "", statistics.geometric_mean(ratios))


def drawn_group(draw: random.Random) -> tuple[int, int, int, int, int]:
    model = draw.choice(model_shapes.MIXTURES)
    n, k = draw.choice([(2 * model.hidden, model.width), (model.width, model.hidden)])
    return model.experts, model.top, round(2 ** draw.uniform(4, 13)), n, k


def grouped(contest: Contest, draw: random.Random) -> None:
    print_heading("Experts, top, tokens, n x k", "`torch._grouped_mm`, µs", "TFLOP/s", "Ratio")
    ratios = []
    for experts, top, tokens, n, k in GROUPED + [drawn_group(draw) for _ in GROUPED]:
        routes = torch.rand(tokens, experts, device="cuda").topk(top).indices.flatten()
        ends = torch.bincount(routes, minlength=experts).cumsum(0).int()
        peer = functools.partial(torch._grouped_mm, normal(tokens * top, k), normal(experts, n, k).mT, offs=ends)
        ours, theirs = contest.milliseconds([" ".join(map(str, ["grouped", n, k, *ends.tolist()]))], peer)
        ratios.append(theirs / ours)
        rate = f"{2 * tokens * top * n * k / ours / 1e9:.0f}"
        print_row(f"{experts}, {top}, {tokens}, {n} x {k}", f"{1000 * theirs:.0f}", rate, ratios[-1])
    print_row("Geometric mean", "", "", statistics.geometric_mean(ratios))


def experts_layer(
    top: int, x: torch.Tensor, logits: torch.Tensor, both: torch.Tensor, down: torch.Tensor
) -> torch.Tensor:
    """It never waits for the host, and gives the same bits on every run, as km::experts does."""
    greatest, chosen = logits.topk(top)
    in_order, order = chosen.flatten().sort(stable=True)
    ends = torch.searchsorted(in_order, torch.arange(len(both), device="cuda"), right=True, out_int32=True)
    gate, up = torch._grouped_mm(x[order // top], both.mT, offs=ends).chunk(2, 1)
    results = torch._grouped_mm(torch.nn.functional.silu(gate) * up, down.mT, offs=ends)
    places = torch.empty_like(order).scatter_(0, order, torch.arange(len(order), device="cuda"))
    return torch.bmm(greatest.softmax(1).to(x.dtype)[:, None], results[places].view(len(x), top, -1))


def layer(contest: Contest) -> None:
    experts, top, hidden, k = 128, 8, 768, 2048
    print_heading(f"Tokens through {experts} experts of {hidden} x {k}, top {top}", "PyTorch, µs", "Ratio")
    matrices = normal(experts, 2 * hidden, k), normal(experts, k, hidden)
    for tokens in (32, 4096):
        logits = torch.randn(tokens, experts, device="cuda")
        peer = functools.partial(experts_layer, top, normal(tokens, k), logits, *matrices)
        ours, theirs = contest.milliseconds([f"layer {tokens} {experts} {top} {hidden} {k}"], peer)
        print_row(tokens, f"{1000 * theirs:.0f}", theirs / ours)


def nucleus(logits: torch.Tensor) -> torch.Tensor:
    shares, tokens = logits.softmax(1).sort(descending=True)
    kept = shares * (shares.cumsum(1) - shares < 0.9)
    return tokens.gather(1, (kept / torch.empty_like(kept).exponential_()).argmax(1, keepdim=True))


def by_row(contest: Contest) -> None:
    print_heading("Rows x n, in f32", "PyTorch, µs", "Ratio")
    for rows, n in [(64, 151936), (8, 128256)]:
        x = torch.randn(rows, n, device="cuda")
        peers = {
            "argmax": functools.partial(x.argmax, 1),
            "top_50": functools.partial(x.topk, 50),
            "cumsum": functools.partial(x.cumsum, 1),
            "top_p": functools.partial(nucleus, x),
        }
        for name, peer in peers.items():
            ours, theirs = contest.milliseconds([f"{name} {rows} {n}"], peer)
            print_row(f"{rows} x {n}, {name}", f"{1000 * theirs:.0f}", theirs / ours)


def convolution(contest: Contest) -> None:
    print_heading("3 x 3 convolution: images x side x channels x filters", "cuDNN, µs", "TFLOP/s", "Ratio")
    torch.backends.cudnn.benchmark = True
    for images, side, channels, filters in CONVOLUTIONS:
        x, w = normal(images, side, side, channels), normal(filters, 3, 3, channels)
        peer = functools.partial(torch.conv2d, x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2), padding=1)
        ours, theirs = contest.milliseconds([f"convolution {images} {side} {channels} {filters}"], peer)
        rate = f"{18 * x.numel() * filters / ours / 1e9:.0f}"
        print_row(f"{images} x {side} x {channels} x {filters}", f"{1000 * theirs:.1f}", rate, theirs / ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder that holds model-kernels")
    parser.add_argument("--seed", type=int, default=1, help="of the shapes that are drawn from public models")
    options = parser.parse_args()
    draw = random.Random(options.seed)
    torch.manual_seed(options.seed)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}")
    command = [options.programs.resolve() / "model-kernels"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as ours:
        contest = Contest(ours, fills=8)
        weights(contest, draw)
        fp8(contest, draw)
        grouped(contest, draw)
        layer(contest)
        by_row(contest)
        convolution(contest)


if __name__ == "__main__":
    main()

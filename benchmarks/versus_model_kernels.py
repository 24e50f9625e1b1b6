"""Runs the kernels of a model other than attention against PyTorch's, and prints tables in Markdown.

The two take turns on each shape, with a cold cache. Half of the shapes are drawn from public models. Ours are the
package's operators, but for those that are written in C++'s kernel language, which model-kernels times.
"""

import argparse
import functools
import random
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

import kernelmill as km
import model_shapes
import torch
from contest import Contest, Launch, check, print_heading, print_row

# The weights and the bytes of a block, and which of those hold its scales.
GGUF = {
    "q4_k": (256, 144, slice(0, 4)),
    "q4_0": (32, 18, slice(0, 2)),
    "mxfp4": (32, 17, slice(0, 1)),
    "q6_k": (256, 210, slice(208, 210)),
    "q8_0": (32, 34, slice(0, 2)),
}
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


def random_bytes(*size: int) -> torch.Tensor:
    return torch.randint(256, size, dtype=torch.uint8)


def packed(name: str, n: int, k: int) -> km.PackedWeights:
    """The codes are random, and the scales moderate."""
    if name == "int4":
        scales = (torch.rand(n, k // 128) + 1).bfloat16()
        return km.pack_compressed_tensors(random_bytes(n, k // 2).view(torch.int32), scales, device="cuda")
    if name == "nvfp4":
        scales = (torch.rand(n, k // 16) + 1).to(torch.float8_e4m3fn)
        return km.pack_nvfp4(random_bytes(n, k // 2), scales, torch.ones(1), device="cuda")
    length, size, scale_bytes = GGUF[name]
    blocks = random_bytes(n, k // length, size)
    blocks[..., scale_bytes] = blocks[..., scale_bytes] & 7 | (120 if name == "mxfp4" else 0x30)
    return km.pack_gguf(blocks.flatten(1), name, k, device="cuda")


def weights(contest: Contest, draw: random.Random) -> None:
    formats = ["int4", "q4_k", "q4_0", "q4_1", "mxfp4", "nvfp4", "q6_k", "q8_0"]
    print_heading("Rows x n x k", "cuBLAS in bf16, µs", *formats)
    layers = drawn_layers(draw, 256)
    for at, (n, k) in enumerate([(14336, 4096), (4096, 14336), next(layers), next(layers)]):
        w = normal(n, k)
        names = formats[:2] if at else formats
        matrices = {name: packed(name, n, k) for name in names if name != "q4_1"}
        for rows in (1, 16, 64, 512):
            x = normal(rows, k)
            launches = {name: functools.partial(km.linear, x, matrix) for name, matrix in matrices.items()}
            # The tests compare the formats with the host. Here the same weights times f32 are the reference.
            for name, launch in launches.items():
                check(launch()[-1], km.linear(x[-1].float(), matrices[name]))
            contenders: list[Launch | str] = [launches.get(name) or f"{name} {rows} {n} {k}" for name in names]
            *ours, theirs = contest.milliseconds(*contenders, functools.partial(torch.matmul, x, w.T))
            print_row(f"{rows} x {n} x {k}", f"{1000 * theirs:.1f}", *(theirs / time for time in ours))


def checked_times(contest: Contest, ours: Launch, peer: Launch) -> list[float]:
    check(ours(), peer())
    return contest.milliseconds(ours, peer)


def fp8(contest: Contest, draw: random.Random) -> None:
    print_heading("Block-scaled fp8: rows x n x k", "cuBLASLt, µs", "TFLOP/s", "Ratio")
    layers = drawn_layers(draw, 512)
    ratios = []
    for rows, n, k in FP8 + [(16 * round(2 ** draw.uniform(0, 9)), *next(layers)) for _ in FP8]:
        x, w = normal(rows, k).to(torch.float8_e4m3fn), normal(n, k).to(torch.float8_e4m3fn)
        scales = torch.rand(k // 128, rows, device="cuda").T, torch.rand(n // 128, k // 128, device="cuda").T
        peer = functools.partial(torch._scaled_mm, x, w.T, *scales, out_dtype=torch.bfloat16)
        launch = functools.partial(km.linear, x, w, x_scale=scales[0], weight_scale=scales[1].T)
        ours, theirs = checked_times(contest, launch, peer)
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
        x, w = normal(tokens * top, k), normal(experts, n, k)
        peer = functools.partial(torch._grouped_mm, x, w.mT, offs=ends)
        ours, theirs = checked_times(contest, functools.partial(km.grouped_gemm, x, w, ends), peer)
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
    return torch.bmm(greatest.softmax(1).to(x.dtype)[:, None], results[places].view(len(x), top, -1))[:, 0]


def layer(contest: Contest) -> None:
    experts, top, hidden, k = 128, 8, 768, 2048
    print_heading(f"Tokens through {experts} experts of {hidden} x {k}, top {top}", "PyTorch, µs", "Ratio")
    both, down = normal(experts, 2 * hidden, k), normal(experts, k, hidden)
    for tokens in (32, 4096):
        x, logits = normal(tokens, k), torch.randn(tokens, experts, device="cuda")
        launch = functools.partial(km.experts, x, *both.chunk(2, 1), down, logits=logits, top=top)
        ours, theirs = checked_times(contest, launch, functools.partial(experts_layer, top, x, logits, both, down))
        print_row(tokens, f"{1000 * theirs:.0f}", theirs / ours)


def nucleus(logits: torch.Tensor) -> torch.Tensor:
    shares, tokens = logits.softmax(1).sort(descending=True)
    kept = shares * (shares.cumsum(1) - shares < 0.9)
    return tokens.gather(1, (kept / torch.empty_like(kept).exponential_()).argmax(1, keepdim=True))


def by_row(contest: Contest) -> None:
    print_heading("Rows x n, in f32", "PyTorch, µs", "Ratio")
    for rows, n in [(64, 151936), (8, 128256)]:
        x = torch.randn(rows, n, device="cuda")
        check(km.top_k(x, 50)[0], x.topk(50).values)
        check(km.cumulative_sum(x), x.cumsum(1))
        pairs: dict[str, tuple[Launch | str, Launch]] = {
            "argmax": (f"argmax {rows} {n}", functools.partial(x.argmax, 1)),
            "top_50": (functools.partial(km.top_k, x, 50), functools.partial(x.topk, 50)),
            "cumsum": (functools.partial(km.cumulative_sum, x), functools.partial(x.cumsum, 1)),
            "top_p": (functools.partial(km.sample, x, top_p=0.9, seed=0), functools.partial(nucleus, x)),
        }
        for name, pair in pairs.items():
            ours, theirs = contest.milliseconds(*pair)
            print_row(f"{rows} x {n}, {name}", f"{1000 * theirs:.0f}", theirs / ours)


def convolution(contest: Contest) -> None:
    print_heading("3 x 3 convolution: images x side x channels x filters", "cuDNN, µs", "TFLOP/s", "Ratio")
    torch.backends.cudnn.benchmark = True
    for images, side, channels, filters in CONVOLUTIONS:
        x, w = normal(images, side, side, channels), normal(filters, 3, 3, channels)
        peer = functools.partial(torch.conv2d, x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2), padding=1)
        ours, theirs = contest.milliseconds(f"convolution {images} {side} {channels} {filters}", peer)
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
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:
        contest = Contest(8, program)
        weights(contest, draw)
        fp8(contest, draw)
        grouped(contest, draw)
        layer(contest)
        by_row(contest)
        convolution(contest)


if __name__ == "__main__":
    main()

"""Runs kernelmill.attention against cuDNN and FlexAttention, and prints tables in Markdown.

The two take turns on each shape, in bf16 with a cold cache. Each peer has its tensors as (batch, head, token, depth).
"""

import argparse
import functools
import math
import random
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import kernelmill as km
import model_shapes
import torch
from contest import Contest, Launch, check, print_heading, print_row
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.nn.functional import scaled_dot_product_attention
from versus_vendors import plot

PAGE = 16
WINDOW = 1024
SOFT_CAP = 50
REST = 0.3
PREFIX = 2000
DOCUMENT = 3000
PEERS = {"cuDNN": SDPBackend.CUDNN_ATTENTION, "FlashAttention-2": SDPBackend.FLASH_ATTENTION}


class Shape(NamedTuple):
    batch: int
    heads: int
    kv_heads: int
    queries: int
    keys: int
    depth: int
    causal: bool = False
    model: str = ""

    def label(self) -> str:
        words = [f"{self.batch} x {self.heads}/{self.kv_heads} x {self.keys} x {self.depth}"]
        return ", ".join(words + ["causal"] * self.causal + [self.model] * bool(self.model))


PREFILL = [
    Shape(4, 32, 8, 4096, 4096, 128),
    Shape(4, 32, 8, 4096, 4096, 128, True),
    Shape(1, 32, 8, 4096, 4096, 128, True),
    Shape(1, 32, 8, 16384, 16384, 128, True),
    Shape(16, 32, 8, 1024, 1024, 128, True),
    Shape(4, 32, 32, 4096, 4096, 64),
    Shape(4, 64, 8, 4096, 4096, 64, True),
    Shape(2, 16, 8, 4096, 4096, 256, True),
]
DECODING = [
    Shape(32, 32, 8, 1, 4096, 128),
    Shape(1, 32, 8, 1, 32768, 128),
    Shape(128, 32, 8, 1, 1024, 128),
    Shape(8, 64, 8, 1, 8192, 64),
    Shape(1, 32, 8, 1, 2048, 128),
]
ERRORS = [Shape(1, 8, 2, 4096, 4096, 128), Shape(1, 8, 2, 4096, 4096, 64, True), Shape(8, 32, 8, 1, 4096, 128)]


def drawn(draw: random.Random, decodes: bool) -> Shape:
    model = draw.choice(model_shapes.MODELS)
    keys = 16 * round(2 ** draw.uniform(5, 9.5))
    batch = round(2 ** draw.uniform(0, 6 if decodes else 3))
    return Shape(
        batch, model.heads, model.key_heads, 1 if decodes else keys, keys, model.head_width, not decodes, model.name
    )


def operands(shape: Shape) -> list[torch.Tensor]:
    sizes = [(shape.heads, shape.queries), *[(shape.kv_heads, shape.keys)] * 2]
    return [torch.randn(shape.batch, *size, shape.depth, device="cuda", dtype=torch.bfloat16) for size in sizes]


def ours_on(inputs: list[torch.Tensor], **options: object) -> Callable[[], torch.Tensor]:
    """Our tensors are (batch, token, head, depth) in memory, and the result is seen as the peer's is."""
    attend = functools.partial(km.attention, *(part.transpose(1, 2).contiguous() for part in inputs), **options)
    return lambda: torch.transpose(attend(), 1, 2)


def ours_from_pages(inputs: list[torch.Tensor]) -> Callable[[], torch.Tensor]:
    q, k, v = inputs
    batch, keys = len(k), k.shape[2]
    order = torch.randperm(batch * keys // PAGE, device="cuda")
    k, v = (part.unflatten(2, (-1, PAGE)).transpose(1, 2).flatten(0, 1)[order] for part in (k, v))
    lengths = torch.full((batch,), keys, dtype=torch.int32, device="cuda")
    return ours_on([q, k, v], pages=order.argsort().int().view(batch, -1), key_lengths=lengths)


def against(name: str, contest: Contest, shape: Shape, paged: bool = False, schedule: str = "") -> list[float]:
    inputs = operands(shape)
    peer = functools.partial(scaled_dot_product_attention, *inputs, is_causal=shape.causal, enable_gqa=True)
    ours = [ours_on(inputs, causal=shape.causal, schedule=schedule), *([ours_from_pages(inputs)] if paged else [])]
    with sdpa_kernel(PEERS[name]):
        for launch in ours:
            check(launch(), peer())
        return contest.milliseconds(*ours, peer)


def prefill(contest: Contest, shapes: list[Shape], schedule: str, peer: str = "cuDNN") -> dict[str, float]:
    print_heading("Prefill: batch x heads/kv heads x tokens x depth", "TFLOP/s", peer, "Ratio")
    ratios = []
    for shape in shapes:
        ours, theirs = against(peer, contest, shape, schedule=schedule)
        work = (2 if shape.causal else 4) * shape.batch * shape.heads * shape.queries * shape.keys * shape.depth / 1e9
        ratios.append(theirs / ours)
        print_row(shape.label(), round(work / ours), round(work / theirs), ratios[-1])
    print_row("Geometric mean", "", "", statistics.geometric_mean(ratios))
    return {shape._replace(model="").label(): ratio for shape, ratio in zip(shapes, ratios, strict=True)}


def decoding(contest: Contest, shapes: list[Shape]) -> dict[str, float]:
    print_heading("Decoding", "cuDNN, µs", "Ratio", f"From pages of {PAGE}")
    ratios = []
    for shape in shapes:
        whole, paged, theirs = against("cuDNN", contest, shape, paged=True)
        ratios.append((theirs / whole, theirs / paged))
        print_row(shape.label(), f"{1000 * theirs:.1f}", *ratios[-1])
    print_row("Geometric mean", "", *map(statistics.geometric_mean, zip(*ratios, strict=True)))
    return {
        f"{shape._replace(model='').label()}, decoding": ratio[1] for shape, ratio in zip(shapes, ratios, strict=True)
    }


def window(contest: Contest) -> None:
    shape = Shape(2, 32, 8, 8192, 8192, 128)
    print_heading(f"{shape.label()}, window of {WINDOW}", "TFLOP/s", "FlexAttention", "Ratio")
    mask = create_block_mask(lambda _b, _h, i, j: (j <= i) & (i - j < WINDOW), None, None, shape.queries, shape.keys)
    work = 4 * shape.batch * shape.heads * shape.depth * sum(min(i + 1, WINDOW) for i in range(shape.queries)) / 1e9

    def capped(score: torch.Tensor, *_place: torch.Tensor) -> torch.Tensor:
        return SOFT_CAP * torch.tanh(score / SOFT_CAP)

    flex = torch.compile(flex_attention, dynamic=False)
    for cap, change in ((0, None), (SOFT_CAP, capped)):
        inputs = operands(shape)
        peer = functools.partial(flex, *inputs, score_mod=change, block_mask=mask, enable_gqa=True)
        launch = ours_on(inputs, window=WINDOW, soft_cap=cap)
        check(launch(), peer())
        ours, theirs = contest.milliseconds(launch, peer)
        print_row(f"Soft cap of {cap}" if cap else "Plain", round(work / ours), round(work / theirs), theirs / ours)


def variants(contest: Contest) -> None:
    """A tile is 128 queries by 128 keys, and is visited if any of its queries sees any of its keys."""
    shape = Shape(2, 32, 8, 8192, 8192, 128)
    print_heading(shape.label(), "Tiles visited", "ms", "Rate beside the causal one's")
    i, j = torch.arange(shape.queries, device="cuda")[:, None], torch.arange(shape.keys, device="cuda")
    slopes = torch.exp2(-0.25 * torch.arange(1, shape.heads + 1, device="cuda"))
    prefixes, documents = torch.tensor([PREFIX], dtype=torch.int32, device="cuda"), (j // DOCUMENT).int()
    cases: dict[str, tuple[dict[str, object], torch.Tensor]] = {
        "Causal": ({"causal": True}, j <= i),
        "Causal, with ALiBi": ({"causal": True, "slopes": slopes}, j <= i),
        f"A prefix of {PREFIX}": ({"prefixes": prefixes}, (j <= i) | (j < PREFIX)),
        f"Documents of {DOCUMENT}": ({"causal": True, "documents": documents}, (j <= i) & (i // DOCUMENT == documents)),
    }
    q, k, v = inputs = operands(shape)
    launches: list[Launch] = []
    some = slice(None, None, shape.queries // 8 + 1)
    for options, mask in cases.values():
        launches.append(launch := ours_on(inputs, **options))
        bias = (slopes[:, None, None] * ("slopes" in options) * (j - i[some])).masked_fill(~mask[some], -math.inf)
        expected = scaled_dot_product_attention(q[:, :, some].float(), k.float(), v.float(), bias, enable_gqa=True)
        check(launch()[:, :, some], expected)
    rates = []
    for (label, (_, mask)), time in zip(cases.items(), contest.milliseconds(*launches, rest=REST), strict=True):
        visited = int(mask.view(-1, 128, shape.keys // 128, 128).any(3).any(1).sum())
        rates.append(visited / time)
        print_row(label, visited, time, rates[-1] / rates[0])
    # As long as the documents, but each a sequence of its own.
    apart = shape._replace(batch=5, queries=DOCUMENT, keys=DOCUMENT, causal=True)
    (time,) = contest.milliseconds(ours_on(operands(apart), causal=True), rest=REST)
    visited = apart.batch * math.comb(math.ceil(DOCUMENT / 128) + 1, 2) // shape.batch
    print_row(f"No variant: {apart.label()}", visited, time, visited / time / rates[0])


def errors() -> None:
    print_heading("Error against f64, as a share of cuDNN's", "Root mean square", "Greatest")
    attend = scaled_dot_product_attention
    for shape in ERRORS:
        inputs = operands(shape)
        ours = ours_on(inputs, causal=shape.causal)()
        exact = attend(*(part.double() for part in inputs), is_causal=shape.causal, enable_gqa=True)
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            theirs = attend(*inputs, is_causal=shape.causal, enable_gqa=True)
        print_row(
            shape.label() + ", decoding" * (shape.queries == 1),
            *(float((ours - exact).norm(p) / (theirs - exact).norm(p)) for p in (2, math.inf)),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="of the shapes that are drawn from public models")
    parser.add_argument("--plot", type=Path, help="an SVG file to write")
    parser.add_argument("--schedule", default="", help="for the table of prefill, such as tile.query=128,waves.query=4")
    parser.add_argument("--flash", action="store_true", help="only prefill, against PyTorch's FlashAttention-2")
    options = parser.parse_args()
    draw = random.Random(options.seed)
    print(f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}")
    contest = Contest()
    if options.flash:
        prefill(contest, PREFILL, options.schedule, "FlashAttention-2")
        return
    ratios = prefill(contest, PREFILL + [drawn(draw, False) for _ in PREFILL], options.schedule)
    ratios |= decoding(contest, DECODING + [drawn(draw, True) for _ in DECODING])
    window(contest)
    variants(contest)
    errors()
    if options.plot:
        options.plot.write_text(plot(ratios, "cuDNN"))


if __name__ == "__main__":
    main()

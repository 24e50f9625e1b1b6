"""Processor time from definition to AMD code object, for kernelmill and for Triton, in one run.

Both generate an f16 GEMM with k contiguous in A and B, and an attention of depth 128, for the same tiles, in a warm
process with a cold cache. Neither needs a GPU. Triton's kernels are the easier ones: they handle no edges and no batch.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

# Kernel, target, tile, and the waves that Triton is given. Attention's tiles are those that kernelmill chooses.
CASES: list[tuple[str, str, tuple[int, ...], int]] = [
    ("gemm", "gfx942", (128, 128, 64), 4),
    ("gemm", "gfx942", (256, 256, 64), 8),
    ("gemm", "gfx950", (256, 256, 64), 8),
    ("attention", "gfx942", (256, 64), 8),
    ("attention", "gfx950", (256, 128), 8),
]


def gemm(
    a: tl.tensor,
    b: tl.tensor,
    d: tl.tensor,
    depth: tl.tensor,
    lda: tl.tensor,
    ldb: tl.tensor,
    ldd: tl.tensor,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * tile_m + tl.arange(0, tile_m)
    columns = tl.program_id(1) * tile_n + tl.arange(0, tile_n)
    steps = tl.arange(0, tile_k)
    left = a + rows[:, None] * lda + steps[None, :]
    right = b + columns[None, :] * ldb + steps[:, None]
    sums = tl.zeros((tile_m, tile_n), tl.float32)
    for _ in range(0, depth, tile_k):
        sums = tl.dot(tl.load(left), tl.load(right), sums)
        left += tile_k
        right += tile_k
    tl.store(d + rows[:, None] * ldd + columns[None, :], sums.to(tl.float16))


def attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    tokens: tl.tensor,
    stride: tl.tensor,
    queries: tl.constexpr,
    keys: tl.constexpr,
) -> None:
    """Of depth 128, on tensors of (token, head, depth)."""
    depth = tl.program_id(1) * 128 + tl.arange(0, 128)
    own = (tl.program_id(0) * queries + tl.arange(0, queries))[:, None] * stride + depth[None, :]
    asking = tl.load(q + own)
    next_keys = k + tl.arange(0, keys)[None, :] * stride + depth[:, None]
    next_values = v + tl.arange(0, keys)[:, None] * stride + depth[None, :]
    top = tl.full((queries,), float("-inf"), tl.float32)
    total = tl.zeros((queries,), tl.float32)
    sums = tl.zeros((queries, 128), tl.float32)
    scale = 1.44269504 / 128**0.5
    for _ in range(0, tokens, keys):
        scores = tl.dot(asking, tl.load(next_keys))
        new_top = tl.maximum(top, tl.max(scores, 1) * scale)
        weights = tl.exp2(scores * scale - new_top[:, None])
        decay = tl.exp2(top - new_top)
        total = total * decay + tl.sum(weights, 1)
        sums = tl.dot(weights.to(tl.float16), tl.load(next_values), sums * decay[:, None])
        top = new_top
        next_keys += keys * stride
        next_values += keys * stride
    tl.store(out + own, (sums / total[:, None]).to(tl.float16))


def triton_milliseconds(kind: str, target: str, tile: tuple[int, ...], waves: int) -> float:
    kernel = triton.jit(gemm if kind == "gemm" else attention)
    given = kernel.arg_names[: -len(tile)]
    constants = dict(zip(kernel.arg_names[len(given) :], tile, strict=True))
    arguments = {name: "*fp16" if at < (3 if kind == "gemm" else 4) else "i32" for at, name in enumerate(given)}
    source = ASTSource(
        kernel,
        arguments | dict.fromkeys(constants, "constexpr"),
        constants,
        {(index,): [["tt.divisibility", 16]] for index in range(len(arguments))},
    )
    options = {"num_warps": waves, "num_stages": 2, "matrix_instr_nonkdim": 16 if kind == "gemm" else 32}
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        start = time.process_time()
        compiled = triton.compile(source, target=GPUTarget("hip", target, 64), options=options)
        elapsed = time.process_time() - start
    if "v_mfma" not in compiled.asm["amdgcn"] or not compiled.asm["hsaco"]:
        raise RuntimeError(f"Triton made no matrix kernel for {target}")
    return 1000 * elapsed


def kernelmill_milliseconds(program: str, kind: str, target: str, tile: str) -> float:
    command = [
        program,
        f"--benchmark_filter=^{'code_object' if kind == 'gemm' else kind}/{target}/{tile}",
        "--benchmark_format=json",
        "--benchmark_min_time=0.2",
    ]
    report = json.loads(subprocess.run(command, check=True, capture_output=True, text=True).stdout)
    return float(report["benchmarks"][0]["cpu_time"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of generation-time")
    parser.add_argument("--rounds", type=int, default=5, help="turns of each contender")
    options = parser.parse_args()

    triton_milliseconds(*CASES[0])
    print(f"Median processor time of {options.rounds} turns; Triton {triton.__version__}")
    for kind, target, tile, waves in CASES:
        name = "x".join(map(str, tile))
        turns = [
            (
                kernelmill_milliseconds(options.program, kind, target, name),
                triton_milliseconds(kind, target, tile, waves),
            )
            for _ in range(options.rounds)
        ]
        ours, theirs = (statistics.median(times) for times in zip(*turns, strict=True))
        print(f"{kind:9} {target} {name:>11}: ours {ours:5.1f} ms, Triton {theirs:6.1f} ms, {theirs / ours:.1f} times")


if __name__ == "__main__":
    main()

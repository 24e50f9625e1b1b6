"""Processor time from definition to AMD code object, for kernelmill and for Triton, in one run.

Both generate an f16 GEMM with k contiguous in A and B, for the same tiles, in a warm process with a
cold cache. Neither needs a GPU. Triton's kernel is the easier one: it handles no edges and no batch.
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

# Target, tile, and the waves that Triton is given.
CASES = [
    ("gfx942", (128, 128, 64), 4),
    ("gfx942", (256, 256, 64), 8),
    ("gfx950", (256, 256, 64), 8),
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


def triton_milliseconds(target: str, tile: tuple[int, int, int], waves: int) -> float:
    constants = dict(zip(("tile_m", "tile_n", "tile_k"), tile, strict=True))
    arguments = dict.fromkeys(("a", "b", "d"), "*fp16") | dict.fromkeys(("depth", "lda", "ldb", "ldd"), "i32")
    source = ASTSource(
        triton.jit(gemm),
        arguments | dict.fromkeys(constants, "constexpr"),
        constants,
        {(index,): [["tt.divisibility", 16]] for index in range(len(arguments))},
    )
    options = {"num_warps": waves, "num_stages": 2, "matrix_instr_nonkdim": 16}
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        start = time.process_time()
        compiled = triton.compile(source, target=GPUTarget("hip", target, 64), options=options)
        elapsed = time.process_time() - start
    if "v_mfma" not in compiled.asm["amdgcn"] or not compiled.asm["hsaco"]:
        raise RuntimeError(f"Triton made no matrix kernel for {target}")
    return 1000 * elapsed


def kernelmill_milliseconds(program: str, target: str, tile: str) -> float:
    command = [
        program,
        f"--benchmark_filter=^code_object/{target}/{tile}",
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
    for target, tile, waves in CASES:
        name = "x".join(map(str, tile))
        turns = [
            (kernelmill_milliseconds(options.program, target, name), triton_milliseconds(target, tile, waves))
            for _ in range(options.rounds)
        ]
        ours, theirs = (statistics.median(times) for times in zip(*turns, strict=True))
        print(f"{target} {name:>11}: kernelmill {ours:6.1f} ms, Triton {theirs:6.1f} ms, {theirs / ours:.1f} times")


if __name__ == "__main__":
    main()

"""Compiles Triton GEMMs for AMD GPUs into the folder given, and prints a line on how to launch each.

A line has the file, the element type, the tile's m and n, whether B is transposed, the work-items and the LDS bytes.
"""

import os
import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

# Element type, tile, waves, rows of the matrix instruction.
CONFIGURATIONS = [
    ("fp16", (128, 128, 64), 4, 16),
    ("fp16", (256, 256, 64), 8, 16),
    ("bf16", (64, 128, 32), 4, 32),
    ("fp32", (32, 32, 16), 2, 16),
]


def gemm(
    a: tl.tensor,
    b: tl.tensor,
    d: tl.tensor,
    m: int,
    n: int,
    k: int,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
    transposed: tl.constexpr,
) -> None:
    """D = A B, where B is stored with k contiguous if it is `transposed`, and with n contiguous if not."""
    rows = tl.program_id(1) * tile_m + tl.arange(0, tile_m)[:, None]
    columns = tl.program_id(0) * tile_n + tl.arange(0, tile_n)[None, :]
    sums = tl.zeros((tile_m, tile_n), tl.float32)
    for first in range(0, k, tile_k):
        depth = first + tl.arange(0, tile_k)
        left = tl.load(a + rows * k + depth[None, :], (rows < m) & (depth[None, :] < k), 0.0)
        offsets = columns * k + depth[:, None] if transposed else depth[:, None] * n + columns
        right = tl.load(b + offsets, (columns < n) & (depth[:, None] < k), 0.0)
        sums = tl.dot(left, right, sums, input_precision="ieee")
    tl.store(d + rows * n + columns, sums.to(d.dtype.element_ty), (rows < m) & (columns < n))


def main() -> None:
    folder = Path(sys.argv[1])
    os.environ["TRITON_CACHE_DIR"] = str(folder / "cache")
    for processor in ("gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1151", "gfx1201"):
        lanes = 64 if processor.startswith("gfx9") else 32
        for index, (element, tile, waves, instruction_rows) in enumerate(CONFIGURATIONS):
            transposed = index % 2 == 1
            constants = dict(zip(("tile_m", "tile_n", "tile_k", "transposed"), (*tile, transposed), strict=True))
            signature = dict.fromkeys("abd", f"*{element}") | dict.fromkeys("mnk", "i32")
            aligned = [["tt.divisibility", 16]]
            # A known pointer range lets Triton use buffer instructions.
            pointer = [*aligned, ["tt.pointer_range", 32]] if index < 2 else aligned
            hints = {(0,): pointer, (1,): pointer, (2,): pointer, (4,): aligned, (5,): aligned}
            source = ASTSource(triton.jit(gemm), signature | dict.fromkeys(constants, "constexpr"), constants, hints)
            # Every WMMA has 16 rows.
            rows = instruction_rows if lanes == 64 else 16
            options = {"num_warps": waves, "num_stages": 2, "matrix_instr_nonkdim": rows}
            kernel = triton.compile(source, GPUTarget("hip", processor, lanes), options)
            name = f"{processor}-{index}.hsaco"
            (folder / name).write_bytes(kernel.asm["hsaco"])
            print(name, element, tile[0], tile[1], int(transposed), lanes * waves, kernel.metadata.shared)


if __name__ == "__main__":
    main()

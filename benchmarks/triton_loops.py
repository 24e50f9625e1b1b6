"""Compiles Triton's f16 GEMM and attention for gfx1100 and gfx1201, for `modelled-loops --triton`. It needs no GPU.

Each kernel comes in several configurations, as an autotuner would try them. `index.txt` in the folder has a line for
each: the target, the kernel, the file, the tile's rows and columns, the work-items and the LDS bytes. These kernels
handle no edges, which ours do.
"""

import argparse
import os
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from versus_triton import attention, gemm

# Tile, waves and stages.
Configurations = list[tuple[tuple[int, ...], int, int]]
GEMMS: Configurations = [
    ((64, 64, 32), 4, 2),
    ((128, 64, 64), 4, 2),
    ((128, 128, 32), 4, 2),
    ((128, 128, 32), 8, 2),
    ((128, 128, 64), 8, 2),
    ((256, 128, 32), 8, 2),
    ((256, 128, 64), 8, 2),
    ((256, 256, 32), 16, 2),
]
# The first two are AMD's choices for RDNA in FlashAttention's Triton back end.
ATTENTIONS: Configurations = [
    ((32, 32), 2, 1),
    ((32, 16), 2, 1),
    ((64, 32), 4, 1),
    ((64, 64), 4, 1),
    ((128, 32), 8, 1),
    ((128, 32), 8, 2),
    ((128, 64), 4, 1),
    ((128, 64), 8, 1),
    ((128, 64), 8, 2),
    ((256, 64), 16, 1),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["TRITON_CACHE_DIR"] = str(folder / "cache")
    lines = []
    for target in ("gfx1100", "gfx1201"):
        for function, pointers, configurations in ((gemm, 3, GEMMS), (attention, 4, ATTENTIONS)):
            kernel = triton.jit(function)
            for tile, waves, stages in configurations:
                given = kernel.arg_names[: -len(tile)]
                constants = dict(zip(kernel.arg_names[len(given) :], tile, strict=True))
                signature = {name: "*fp16" if at < pointers else "i32" for at, name in enumerate(given)}
                # What Triton learns from aligned tensors of under 2 GiB when it is launched.
                hints = {
                    (at,): [["tt.divisibility", 16], *([["tt.pointer_range", 32]] if at < pointers else [])]
                    for at in range(len(given))
                }
                source = ASTSource(kernel, signature | dict.fromkeys(constants, "constexpr"), constants, hints)
                code = triton.compile(source, GPUTarget("hip", target, 32), {"num_warps": waves, "num_stages": stages})
                name = f"{target}-{function.__name__}-{'x'.join(map(str, tile))}-{waves}waves-{stages}stages.hsaco"
                (folder / name).write_bytes(code.asm["hsaco"])
                if code.metadata.shared <= 65536:
                    lines.append(
                        f"{target} {function.__name__} {name} {tile[0]} {tile[1]} {32 * waves} {code.metadata.shared}\n"
                    )
    (folder / "index.txt").write_text("".join(lines))


if __name__ == "__main__":
    main()

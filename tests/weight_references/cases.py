"""Writes random quantised weights, and the values that their formats' own projects give them.

Usage: cases.py PROJECTS OUTPUT

PROJECTS holds checkouts called AutoGPTQ, AutoAWQ and compressed-tensors, and a folder ggml with libggml-base.so
somewhere in it. Python needs PyTorch, NumPy and the packages that compressed-tensors depends on.

OUTPUT gets a file for each array of each case, and a file "list" with a line for each case.
"""

import ctypes
import importlib
import importlib.util
import logging
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import torch

SCALE_TYPES = (torch.float16, torch.bfloat16, torch.float32)


@dataclass
class Case:
    format: str
    arrays: dict[str, torch.Tensor]
    # The reference's weights times an identity matrix, as (k, n), in the type that the reference gave.
    product: torch.Tensor
    group_size: int = 0
    # Whether 16 bits hold every value.
    is_exact: bool = False

    def tolerance(self) -> float:
        """Half a unit in the reference's last place, and a few of f32's for the order of NVFP4's factors."""
        if self.is_exact or self.product.dtype == torch.float32:
            return 0
        return float(torch.finfo(self.product.dtype).eps / 2 + 2**-21)


def random_bytes(dtype: torch.dtype, rows: int, columns: int) -> torch.Tensor:
    return torch.randint(256, (rows, columns * dtype.itemsize), dtype=torch.uint8).view(dtype)


def random_scales(rows: int, columns: int) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Scales to store, each with those to give the reference, which computes in their type.

    Any bits are widened to f32. In 16 bits the scales are moderate, since only the reference's products would overflow.
    """
    for dtype in SCALE_TYPES:
        scales = random_bytes(dtype, rows, columns)
        scales.view(-1)[:4] = torch.tensor([torch.inf, torch.nan, 0, torch.finfo(dtype).tiny / 4])
        yield scales, scales.float()
        if dtype != torch.float32:
            moderate = (torch.rand(rows, columns) + 0.01).to(dtype)
            yield moderate, moderate


def times_identity(weights: torch.Tensor) -> torch.Tensor:
    """Of (n, k) weights. One that is not finite meets a zero in every other sum of its row, and makes that NaN."""
    is_wild = ~weights.isfinite()
    return weights.masked_fill(is_wild.sum(1, keepdim=True) > is_wild, torch.nan).T


def groups_in_order(k: int, group_size: int) -> torch.Tensor:
    return torch.arange(k, dtype=torch.int32) // group_size


def load(path: Path) -> ModuleType:
    """One file without its package, which would bring in GPU extensions."""
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def gguf_cases(project: Path) -> Iterator[Case]:
    path = next(project.rglob("libggml-base.so"), None)
    if path is None:
        sys.exit(f"there is no libggml-base.so in {project}")
    library = ctypes.CDLL(str(path))

    def case(name: str, blocks: torch.Tensor, k: int) -> Case:
        weights = torch.empty(len(blocks), k)
        pointers = (ctypes.c_void_p(array.data_ptr()) for array in (blocks, weights))
        library[f"dequantize_row_{name}"](*pointers, ctypes.c_int64(weights.numel()))
        return Case(name, {"codes": blocks}, times_identity(weights))

    for name, size, size_bytes in (("q4_0", 32, 18), ("q8_0", 32, 34), ("q4_K", 256, 144), ("q6_K", 256, 210)):
        yield case(name, random_bytes(torch.uint8, 70, 512 // size * size_bytes), 512)
    yield case("mxfp4", random_bytes(torch.uint8, 70, 8 * 17), 256)
    # Every scale: with any codes, with 0 and 0.5 alone, which overflow at none, and with one code among zeros.
    for mask in ([0xFF] * 16, [0x99] * 16, [0x0F] + [0] * 15):
        codes = random_bytes(torch.uint8, 256, 16) & torch.tensor(mask, dtype=torch.uint8)
        yield case("mxfp4", torch.cat([torch.arange(256).byte()[:, None], codes], 1), 32)
    # Every code, alone in a block whose scale is 255.
    blocks = torch.zeros(16, 17, dtype=torch.uint8)
    blocks[:, 0] = 255
    blocks[:, 1] = torch.arange(16)
    yield case("mxfp4", torch.cat([blocks, torch.zeros_like(blocks)]), 32)


def gptq_cases(project: Path) -> Iterator[Case]:
    """AutoGPTQ has two layers that run on a CPU.

    qlinear_cuda_old.py reads a stored zero point of 15 as 0, like the CUDA kernels, but knows no g_idx and no short
    last group. qlinear_cuda.py knows both but reads 16, so it gets no 15.
    """
    logging.disable(logging.WARNING)  # Each warns that it has no CUDA extension.
    folder = project / "auto_gptq/nn_modules/qlinear"
    plain, ordered = load(folder / "qlinear_cuda_old.py"), load(folder / "qlinear_cuda.py")
    n = 64

    def pack(fields: torch.Tensor) -> torch.Tensor:
        return (fields[:, 0::2] | fields[:, 1::2] << 4).view(torch.int32)

    for source, k, group_size in ((plain, 128, 32), (plain, 160, -1), (ordered, 256, 128), (ordered, 160, 64)):
        size = k if group_size == -1 else group_size
        groups = -(-k // size)
        for scales, their_scales in random_scales(groups, n):
            zeros = torch.randint(16 if source is plain else 15, (groups, n), dtype=torch.uint8)
            layer = source.QuantLinear(4, group_size, k, n, bias=False)
            layer.qweight, layer.qzeros, layer.scales = random_bytes(torch.int32, k // 8, n), pack(zeros), their_scales
            arrays = {"codes": layer.qweight, "zeros": layer.qzeros, "scales": scales}
            if source is ordered:
                arrays["g_idx"] = layer.g_idx = groups_in_order(k, size)[torch.randperm(k)]
            product = layer(torch.eye(k, dtype=their_scales.dtype))
            yield Case("gptq", arrays, product, group_size)
        # AutoGPTQ does not read this form, so it is the last case with its zero points stored as they are.
        yield Case("gptq_v2", arrays | {"zeros": pack((zeros + 1) % 16)}, product, group_size)


def awq_cases(project: Path) -> Iterator[Case]:
    source = load(project / "awq/utils/packing_utils.py")
    n = 40
    for k, group_size in ((128, 32), (256, 128), (96, -1)):
        size = k if group_size == -1 else group_size
        for scales, their_scales in random_scales(k // size, n):
            codes, zeros = random_bytes(torch.int32, k, n // 8), random_bytes(torch.int32, k // size, n // 8)
            weights = source.dequantize_gemm(codes, zeros, their_scales, 4, size).T
            yield Case("awq", {"codes": codes, "zeros": zeros, "scales": scales}, times_identity(weights), group_size)


def import_compressed_tensors(project: Path, part: str) -> ModuleType:
    sys.path.insert(0, str(project / "src"))
    # Installing the package writes this module, so a checkout may lack it.
    version = ModuleType("compressed_tensors.version")
    vars(version)["__version__"] = "0"
    sys.modules.setdefault(version.__name__, version)
    return importlib.import_module(f"compressed_tensors.{part}")


def pack_quantized_cases(project: Path) -> Iterator[Case]:
    compressor = import_compressed_tensors(project, "compressors").PackedQuantizationCompressor
    scheme_of = import_compressed_tensors(project, "quantization").QuantizationScheme
    n = 44
    their_names = {"codes": "weight_packed", "zeros": "weight_zero_point", "g_idx": "weight_g_idx"}
    for k, group_size, symmetric, g_idx in (
        (256, 128, True, None),
        (100, -1, False, None),
        (128, 32, False, groups_in_order(128, 32)[torch.randperm(128)]),
        (128, 64, True, torch.full((128,), -1, dtype=torch.int32)),
    ):
        groups = 1 if group_size == -1 else k // group_size
        scheme = scheme_of(targets=[], weights={"num_bits": 4, "symmetric": symmetric, "group_size": group_size})
        for scales, their_scales in random_scales(n, groups):
            arrays = {"codes": random_bytes(torch.int32, n, -(-k // 8))}
            if not symmetric:
                arrays["zeros"] = random_bytes(torch.int32, -(-n // 8), groups)
            if g_idx is not None:
                arrays["g_idx"] = g_idx
            state = {their_names[name]: array for name, array in arrays.items()}
            state |= {"weight_scale": their_scales, "weight_shape": torch.tensor([n, k])}
            weights = compressor.decompress(state, scheme)["weight"]
            yield Case("compressed", arrays | {"scales": scales}, times_identity(weights), group_size)


def nvfp4_cases(project: Path) -> Iterator[Case]:
    """The reference gives bf16, which is exact if the global scale is a power of two."""
    compressor = import_compressed_tensors(project, "compressors").NVFP4PackedCompressor
    scheme = import_compressed_tensors(project, "quantization").preset_name_to_scheme("NVFP4A16", [])
    n, k = 70, 208
    for divisor, is_exact in ((1.0, True), (4096.0, True), (2688 / 0.37, False)):
        codes, scales = random_bytes(torch.uint8, n, k // 2), random_bytes(torch.float8_e4m3fn, n, k // 16)
        global_scale = torch.tensor([divisor])
        state = {"weight_packed": codes, "weight_scale": scales, "weight_global_scale": global_scale}
        product = times_identity(compressor.decompress(state, scheme)["weight"])
        yield Case("nvfp4", {"codes": codes, "scales": scales, "global_scale": global_scale}, product, 16, is_exact)


def write(case: Case, name: str, output: Path) -> str:
    """Returns the case's line of the list."""
    assert case.product.isfinite().float().mean() > 0.25, f"NaNs hide most of {name}"
    for part, array in (case.arrays | {"product": case.product.float()}).items():
        (output / f"{name}.{part}").write_bytes(array.contiguous().view(torch.uint8).numpy().tobytes())
    k, n = case.product.shape
    scale_type = str(case.arrays["scales"].dtype).removeprefix("torch.") if "scales" in case.arrays else "none"
    return f"{name} {case.format} {n} {k} {case.group_size} {scale_type} {case.tolerance()}\n"


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    projects, output = map(Path, sys.argv[1:])
    sources = (
        ("ggml", gguf_cases),
        ("AutoGPTQ", gptq_cases),
        ("AutoAWQ", awq_cases),
        ("compressed-tensors", pack_quantized_cases),
        ("compressed-tensors", nvfp4_cases),
    )
    if missing := sorted({project for project, _ in sources if not (projects / project).is_dir()}):
        sys.exit(f"{projects} lacks {', '.join(missing)}")
    with (output / "list").open("w") as lines:
        for project, cases in sources:
            torch.manual_seed(1)
            for number, case in enumerate(cases(projects / project)):
                lines.write(write(case, f"{case.format}-{number}", output))


if __name__ == "__main__":
    main()

"""Packs quantised matrices from the tensors of their checkpoints.

Each function takes the tensors of one matrix or, with one more axis in front, those of a layer's experts. The weights
go to `device`, or else to that of the first tensor.
"""

import weakref
from collections.abc import Callable
from typing import NoReturn, TypeAlias

import torch
from torch import Tensor

import kernelmill._native as native
from kernelmill._devices import device_at, index_of

Device: TypeAlias = torch.device | str | None

_dropped: list[native.Weights] = []


def _drop(held: native.Weights, is_on_gpu: bool) -> None:
    """Python may collect garbage during a capture, which freeing would spoil. A later drop then frees the memory."""
    if is_on_gpu and torch.cuda.is_current_stream_capturing():
        _dropped.append(held)
    elif is_on_gpu:
        _dropped.clear()


class PackedWeights:
    """Quantised weights on a device, whose `shape` is (n, k) or (group, n, k). They never change."""

    def __init__(self, held: native.Weights, shape: tuple[int, ...], device: torch.device) -> None:
        weakref.finalize(self, _drop, held, device.type == "cuda").atexit = False
        self.number: int = held.number
        self.nbytes: int = held.bytes
        self.shape = shape
        self.device = device

    def __copy__(self) -> "PackedWeights":
        return self

    def __deepcopy__(self, _memo: object) -> "PackedWeights":
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("packed weights cannot be pickled; save the tensors that they were packed from")

    def __repr__(self) -> str:
        return f"PackedWeights(shape={self.shape}, nbytes={self.nbytes}, device='{self.device}')"


def _matrix_shape(name: str, array: Tensor) -> tuple[int, int]:
    if array.dim() not in (2, 3):
        raise ValueError(f"{name} has the shape {tuple(array.shape)}; it must be a matrix, or one for each expert")
    return array.shape[-2], array.shape[-1]


def _pack(
    planes_of: Callable[..., native.Planes], arrays: list[Tensor | None], device: Device, n: int, k: int, *rest: object
) -> PackedWeights:
    first: Tensor = arrays[0]
    groups = tuple(first.shape[:-2])
    if any(array is not None and tuple(array.shape[: len(groups)]) != groups for array in arrays):
        raise ValueError(f"the first tensor is for {groups[0]} experts, so the others must have that first axis too")
    planes = [
        planes_of([None if array is None else array[at].detach().cpu().contiguous() for array in arrays], n, k, *rest)
        for at in (range(groups[0]) if groups else [...])
    ]
    where = first.device if device is None else torch.device(device)
    return PackedWeights(native.Weights(device_at(index_of(where)), planes), (*groups, n, k), where)


def pack_gguf(blocks: Tensor, kind: str, k: int, *, device: Device = None) -> PackedWeights:
    """`blocks` holds the bytes of each row. The kind is "q4_0", "q8_0", "q4_k", "q6_k" or "mxfp4"."""
    return _pack(native.gguf_planes, [blocks], device, _matrix_shape("blocks", blocks)[0], k, kind)


def pack_gptq(
    qweight: Tensor,
    qzeros: Tensor,
    scales: Tensor,
    g_idx: Tensor | None = None,
    *,
    group_size: int = 128,
    v2: bool = False,
    device: Device = None,
) -> PackedWeights:
    """GPTQ with 4 bits. `v2` is for the checkpoint format "gptq_v2"."""
    n, k = _matrix_shape("scales", scales)[1], 8 * _matrix_shape("qweight", qweight)[0]
    return _pack(native.gptq_planes, [qweight, qzeros, scales, g_idx], device, n, k, group_size, v2)


def pack_awq(
    qweight: Tensor, qzeros: Tensor, scales: Tensor, *, group_size: int = 128, device: Device = None
) -> PackedWeights:
    """AWQ with 4 bits."""
    n, k = _matrix_shape("scales", scales)[1], _matrix_shape("qweight", qweight)[0]
    return _pack(native.awq_planes, [qweight, qzeros, scales], device, n, k, group_size)


def pack_compressed_tensors(
    weight_packed: Tensor,
    weight_scale: Tensor,
    weight_zero_point: Tensor | None = None,
    weight_g_idx: Tensor | None = None,
    *,
    group_size: int = 128,
    device: Device = None,
) -> PackedWeights:
    """The format "pack-quantized" with 4 bits, where k is a multiple of 8."""
    n, k = _matrix_shape("weight_scale", weight_scale)[0], 8 * _matrix_shape("weight_packed", weight_packed)[1]
    arrays = [weight_packed, weight_scale, weight_zero_point, weight_g_idx]
    return _pack(native.compressed_planes, arrays, device, n, k, group_size)


def pack_nvfp4(
    weight_packed: Tensor, weight_scale: Tensor, weight_global_scale: Tensor, *, device: Device = None
) -> PackedWeights:
    """The global scale divides, as in compressed-tensors. ModelOpt's `weight_scale_2` is its reciprocal."""
    n, k = _matrix_shape("weight_scale", weight_scale)[0], 2 * _matrix_shape("weight_packed", weight_packed)[1]
    return _pack(native.nvfp4_planes, [weight_packed, weight_scale, weight_global_scale], device, n, k)

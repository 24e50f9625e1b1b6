"""The library's device for each of PyTorch's. The CPU's is an emulated AMD GPU."""

import functools

import torch

import kernelmill._native as native

# Devices go by the index that Tensor.get_device gives, which for the CPU is this one.
CPU = -1

_targets: dict[int, str | None] = {}


def index_of(device: torch.device | str) -> int:
    named = torch.device(device)
    if named.type == "cpu":
        return CPU
    if named.type != "cuda":
        raise ValueError(f"kernelmill runs on cuda and cpu devices, not on {named}")
    return int(torch.cuda.current_device() if named.index is None else named.index)


# No device is ever closed, as a captured graph may still launch its code.
@functools.cache
def _open(index: int, target: str | None) -> native.Device:
    words = ["emulator"] if index == CPU else ["hip" if torch.version.hip else "cuda", str(index)]
    allocate = functools.partial(torch.empty, dtype=torch.uint8, device="cpu" if index == CPU else f"cuda:{index}")
    try:
        return native.Device(":".join([*words, target] if target else words), index, allocate)
    except RuntimeError as refusal:
        if index == CPU:
            raise RuntimeError(f"kernelmill runs CPU tensors on its emulator, but {refusal}") from None
        raise


def device_at(index: int) -> native.Device:
    return _open(index, _targets.get(index))


def use_target(device: torch.device | str, target: str | None) -> None:
    """Chooses the GPU that the CPU emulates, such as "gfx950", or older code for an NVIDIA GPU, such as "sm_80".

    None restores the default. Weights that were packed on one emulator cannot be used on another.
    """
    index = index_of(device)
    _open(index, target)
    _targets[index] = target

"""Rounds the layers of a checkpoint to 4 bits, and saves them as GPTQ or AWQ does."""

import json
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

AWQ_ORDER = [0, 2, 4, 6, 1, 3, 5, 7]


def packed(codes: torch.Tensor, order: list[int] | None = None) -> torch.Tensor:
    """Eight neighbours along the last axis to a word, from its low bits up."""
    words = codes.long().unflatten(-1, (-1, 8))[..., order or list(range(8))]
    return (words << 4 * torch.arange(8, device=codes.device)).sum(-1).int().contiguous()


def quantized(weight: torch.Tensor, method: str, size: int, shuffled: bool) -> dict[str, torch.Tensor]:
    """The format's tensors, and under "weight" what they stand for. GPTQ is symmetric, as it usually is."""
    k = weight.shape[1]
    order = torch.randperm(k, generator=torch.Generator().manual_seed(k)) if shuffled else torch.arange(k)
    order = order.to(weight.device)
    groups = weight.float().T[order].unflatten(0, (-1, size))
    high = groups.abs().amax(1) if method == "gptq" else groups.amax(1)
    low = -high if method == "gptq" else groups.amin(1)
    scales = ((high - low) / 15).half()
    zeros = torch.full_like(low, 8) if method == "gptq" else (-low / scales).round().clamp(0, 15)
    index = order.argsort() // size
    codes = ((weight.T.float() / scales[index]).round() + zeros[index]).clamp(0, 15)
    made = {"scales": scales, "weight": ((codes - zeros[index]) * scales[index]).T}
    if method == "awq":
        return made | {"qweight": packed(codes, AWQ_ORDER), "qzeros": packed(zeros, AWQ_ORDER)}
    return made | {"qweight": packed(codes.T).T.contiguous(), "qzeros": packed(zeros - 1), "g_idx": index.int()}


def save_int4(
    source: Path, folder: Path, method: str, size: int = 128, shuffled: bool = False, device: str = "cpu"
) -> dict[str, torch.Tensor]:
    """Returns the tensors of a plain checkpoint with the same values. `shuffled` is GPTQ's desc_act."""
    stored: dict[str, torch.Tensor] = {}
    plain = {}
    for file in source.glob("*.safetensors"):
        for name, tensor in load_file(file, device).items():
            if name.endswith("_proj.weight"):
                parts = quantized(tensor, method, size, shuffled)
                plain[name] = parts.pop("weight").contiguous()
                stored |= {name.removesuffix("weight") + part: value for part, value in parts.items()}
            else:
                stored[name] = plain[name] = tensor
    config = json.loads((source / "config.json").read_text())
    config["quantization_config"] = {"quant_method": method, "bits": 4, "group_size": size, "desc_act": shuffled}
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    save_file(stored, folder / "model.safetensors")
    return plain

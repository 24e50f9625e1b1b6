"""The operators as users call them."""

from typing import TypeAlias

import torch
from torch import Tensor

from kernelmill import _operators as operators
from kernelmill._weights import PackedWeights

Matrices: TypeAlias = Tensor | PackedWeights


def _apart(matrices: Matrices) -> tuple[Tensor | None, int]:
    """An operator takes a tensor, or else the number of packed weights."""
    return (None, matrices.number) if isinstance(matrices, PackedWeights) else (matrices, 0)


def _rows_of(name: str, matrices: Matrices) -> int:
    if len(matrices.shape) != 3:
        raise ValueError(f"{name} has the shape {tuple(matrices.shape)}; it must be (group, n, k)")
    rows: int = matrices.shape[1]
    return rows


def linear(
    x: Tensor,
    weight: Matrices,
    bias: Tensor | None = None,
    *,
    activation: str = "none",
    limits: tuple[float, float] | None = None,
    addend: Tensor | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    x_scale: Tensor | None = None,
    weight_scale: Tensor | None = None,
    out_scale: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    return_preactivation: bool = False,
    return_amax: bool = False,
    schedule: str = "",
) -> Tensor | tuple[Tensor, ...]:
    """out_scale activation(alpha (x_scale x) (weight_scale weight)ᵀ + beta addend + bias), rounded once.

    x is (..., k) and weight is (n, k). The activation is "none", "relu", "gelu_tanh", "silu", "sigmoid", or "clamp",
    which takes `limits`. The result is followed by the activation's input and by the largest magnitude before
    out_scale, where those are asked for. Packed weights take only a bias.
    """
    if (limits is None) == (activation == "clamp"):
        raise ValueError('the activation "clamp" needs limits, and no other takes them')
    tensors = addend, x_scale, weight_scale, out_scale
    if isinstance(weight, PackedWeights):
        has_options = activation != "none" or alpha != 1 or return_preactivation or return_amax
        if has_options or any(tensor is not None for tensor in tensors):
            raise ValueError("with packed weights, linear takes only a bias, an out_dtype and a schedule")
        return operators.packed_linear(x, weight.number, weight.shape[-2], bias, out_dtype, schedule)[0]
    epilogue = activation, *(limits or (0.0, 0.0)), alpha, beta
    outputs = operators.linear(
        x, weight, bias, *tensors, *epilogue, out_dtype, return_preactivation, return_amax, schedule
    )
    return tuple(outputs) if return_preactivation or return_amax else outputs[0]


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    scale: float | None = None,
    causal: bool = False,
    window: int = 0,
    soft_cap: float = 0.0,
    query_starts: Tensor | None = None,
    key_starts: Tensor | None = None,
    key_lengths: Tensor | None = None,
    pages: Tensor | None = None,
    most_queries: int = 0,
    most_keys: int = 0,
    sinks: Tensor | None = None,
    k_scales: Tensor | None = None,
    v_scales: Tensor | None = None,
    mask: Tensor | None = None,
    bias: Tensor | None = None,
    slopes: Tensor | None = None,
    prefixes: Tensor | None = None,
    documents: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    return_lse: bool = False,
    schedule: str = "",
) -> Tensor | tuple[Tensor, ...]:
    """softmax(scale q kᵀ) v, for tensors of (batch, token, head, depth), with the meanings of km::attention.

    With `causal`, the last query stands at the last key. `mask` and `bias` broadcast to (batch, head, query, key).
    """
    operands = q, k, v, query_starts, key_starts, key_lengths, pages, sinks, k_scales, v_scales
    variant = mask, bias, slopes, prefixes, documents
    options = scale, causal, window, soft_cap, most_queries, most_keys
    outputs = operators.attention(*operands, *variant, *options, out_dtype, return_lse, schedule)
    return tuple(outputs) if return_lse else outputs[0]


def grouped_gemm(
    x: Tensor,
    w: Matrices,
    ends: Tensor,
    *,
    x_scales: Tensor | None = None,
    w_scales: Tensor | None = None,
    scale_block: int = 128,
    out_dtype: torch.dtype | None = None,
    schedule: str = "",
) -> Tensor:
    """Multiplies each group of the rows of x (row, k) by the transpose of its own matrix of w (group, n, k).

    `ends` holds the row after each group's last, in int32. The result's rows past the last group are undefined.
    """
    scales = x_scales, w_scales, scale_block
    return operators.grouped_gemm(x, *_apart(w), _rows_of("w", w), ends, *scales, out_dtype, schedule)[0]


def experts(
    x: Tensor,
    gate: Matrices,
    up: Matrices,
    down: Matrices,
    *,
    logits: Tensor | None = None,
    top: int = 0,
    normalize: bool = True,
    choices: Tensor | None = None,
    weights: Tensor | None = None,
    schedule: str = "",
) -> Tensor:
    """The weighted sum of down(silu(gate x) up x) over each token's experts, with the meanings of km::experts.

    Those are the `top` greatest of its `logits`, or else its `choices` with their `weights`.
    """
    matrices = *_apart(gate), *_apart(up), *_apart(down)
    routing = logits, choices, weights, top, normalize
    return operators.experts(x, *matrices, *routing, _rows_of("down", down), schedule)[0]


def sample(
    logits: Tensor,
    *,
    temperature: float = 1.0,
    top_k: int = 0,
    top_p: float = 1.0,
    seed: int | None = None,
    seeds: Tensor | None = None,
) -> Tensor:
    """Draws an int32 token from each row of logits (row, n).

    `seed` plus the row's int64 in `seeds` fixes its token. With neither, the seeds come from PyTorch's generator.
    """
    if seed is None and seeds is None and temperature != 0:
        seeds = torch.randint(1 << 62, logits.shape[:1], device=logits.device)
    return operators.sample(logits, seeds, 0 if seed is None else seed, temperature, top_k, top_p)[0]


def top_k(x: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The k greatest of each row of x (row, n) in falling order, and their int32 indices."""
    values, indices = operators.top_k(x, k)
    return values, indices


def cumulative_sum(x: Tensor, *, out_dtype: torch.dtype | None = None) -> Tensor:
    """The running sums along each row of x (row, n)."""
    return operators.cumulative_sum(x, out_dtype)[0]

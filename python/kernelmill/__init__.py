"""kernelmill's ready-made kernels as PyTorch operators. docs/pytorch.md is the manual."""

from kernelmill._devices import use_target
from kernelmill._functions import attention, cumulative_sum, experts, grouped_gemm, linear, sample, top_k
from kernelmill._modules import Linear, register_attention, replace_linears
from kernelmill._weights import PackedWeights, pack_awq, pack_compressed_tensors, pack_gguf, pack_gptq, pack_nvfp4

__all__ = [
    "Linear",
    "PackedWeights",
    "attention",
    "cumulative_sum",
    "experts",
    "grouped_gemm",
    "linear",
    "pack_awq",
    "pack_compressed_tensors",
    "pack_gguf",
    "pack_gptq",
    "pack_nvfp4",
    "register_attention",
    "replace_linears",
    "sample",
    "top_k",
    "use_target",
]

"""Defines the operators of torch.ops.kernelmill. The native module reads their arguments in the schemas' order.

Each is given by a function that allocates its outputs, which is also all that tracing needs of it.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.autograd import forward_ad

import kernelmill._native as native
from kernelmill._devices import CPU, device_at

Operator = Callable[..., list[Tensor]]

# torch.library.custom_op would be shorter, but its wrappers cost several times as much as a launch.
_library = torch.library.Library("kernelmill", "DEF")


def _refuse_gradients(name: str, arguments: tuple[object, ...]) -> None:
    if torch.is_grad_enabled() and any(isinstance(given, Tensor) and given.requires_grad for given in arguments):
        raise RuntimeError(
            f"kernelmill.{name} has no gradient, but one of its tensors requires one. "
            "Call it under torch.no_grad() or torch.inference_mode(), or detach the tensor"
        )
    if forward_ad._current_level >= 0 and any(
        isinstance(given, Tensor) and forward_ad.unpack_dual(given).tangent is not None for given in arguments
    ):
        raise RuntimeError(f"kernelmill.{name} has no gradient, but one of its tensors has a tangent")


def _operator(name: str, parameters: str) -> Callable[[Operator], Operator]:
    launch = getattr(native, name)

    def define(allocate: Operator) -> Operator:
        def trace(*arguments: object) -> list[Tensor]:
            _refuse_gradients(name, arguments)
            # A single meta tensor, such as an offloaded weight, sends the whole call here.
            devices = {str(given.device) for given in arguments if isinstance(given, Tensor)}
            if len(devices) > 1:
                raise RuntimeError(f"kernelmill.{name} has tensors on {' and '.join(sorted(devices))}")
            return allocate(*arguments)

        def run(*arguments: Tensor) -> list[Tensor]:
            _refuse_gradients(name, arguments)
            outputs = allocate(*arguments)
            index = arguments[0].get_device()
            # torch.cuda.current_stream makes an object, which takes microseconds.
            stream = 0 if index == CPU else torch._C._cuda_getCurrentRawStream(index)
            launch(device_at(index), stream, outputs, arguments)
            return outputs

        _library.define(f"{name}({parameters}) -> Tensor[]", tags=[torch.Tag.pt2_compliant_tag])
        _library.impl(name, run, "CPU")
        _library.impl(name, run, "CUDA")
        _library.impl(name, torch.library.fallthrough_kernel, "Autograd")
        torch.library.register_fake(f"kernelmill::{name}", trace, lib=_library)
        registered: Operator = getattr(torch.ops.kernelmill, name).default

        def call(*arguments: object) -> list[Tensor]:
            # torch.func's transforms hide from the kernels above that a gradient is wanted.
            _refuse_gradients(name, arguments)
            return registered(*arguments)

        return call

    return define


def _product_type(x: Tensor, wanted: torch.dtype | None) -> torch.dtype:
    return wanted or (x.dtype if x.element_size() > 1 else torch.bfloat16)


@_operator(
    "linear",
    "Tensor x, Tensor weight, Tensor? bias, Tensor? addend, Tensor? x_scale, Tensor? weight_scale, Tensor? out_scale, "
    "str activation, float low, float high, float alpha, float beta, "
    "ScalarType? out_dtype, bool with_preactivation, bool with_amax, str schedule",
)
def linear(x: Tensor, weight: Tensor, *rest: torch.dtype) -> list[Tensor]:
    out_dtype, with_preactivation, with_amax, _ = rest[-4:]
    shape = (*x.shape[:-1], *weight.shape[:1])
    outputs = [x.new_empty(shape, dtype=_product_type(x, out_dtype))]
    if with_preactivation:
        outputs.append(x.new_empty(shape, dtype=_product_type(outputs[0], None)))
    if with_amax:
        outputs.append(
            x.new_empty((), dtype=torch.float64 if torch.float64 in (x.dtype, weight.dtype) else torch.float)
        )
    return outputs


@_operator("packed_linear", "Tensor x, SymInt number, SymInt n, Tensor? bias, ScalarType? out_dtype, str schedule")
def packed_linear(
    x: Tensor, _number: int, n: int, _bias: Tensor | None, out_dtype: torch.dtype | None, _schedule: str
) -> list[Tensor]:
    return [x.new_empty((*x.shape[:-1], n), dtype=out_dtype)]


@_operator(
    "attention",
    "Tensor q, Tensor k, Tensor v, Tensor? query_starts, Tensor? key_starts, Tensor? key_lengths, Tensor? pages, "
    "Tensor? sinks, Tensor? k_scales, Tensor? v_scales, "
    "Tensor? mask, Tensor? bias, Tensor? slopes, Tensor? prefixes, Tensor? documents, "
    "float? scale, bool causal, SymInt window, float soft_cap, SymInt most_queries, SymInt most_keys, "
    "ScalarType? out_dtype, bool with_lse, str schedule",
)
def attention(q: Tensor, _k: Tensor, v: Tensor, *rest: torch.dtype) -> list[Tensor]:
    out_dtype, with_lse, _ = rest[-3:]
    out = q.new_empty((*q.shape[:-1], *v.shape[-1:]), dtype=out_dtype)
    return [out, q.new_empty(q.shape[:-1], dtype=torch.float)] if with_lse else [out]


@_operator(
    "grouped_gemm",
    "Tensor x, Tensor? w, SymInt number, SymInt n, Tensor ends, Tensor? x_scales, Tensor? w_scales, int scale_block, "
    "ScalarType? out_dtype, str schedule",
)
def grouped_gemm(x: Tensor, _w: Tensor | None, _number: int, n: int, *rest: torch.dtype) -> list[Tensor]:
    return [x.new_empty((*x.shape[:1], n), dtype=_product_type(x, rest[-2]))]


@_operator(
    "experts",
    "Tensor x, Tensor? gate, SymInt gate_number, Tensor? up, SymInt up_number, Tensor? down, SymInt down_number, "
    "Tensor? logits, Tensor? choices, Tensor? weights, int top, bool normalize, SymInt n, str schedule",
)
def experts(x: Tensor, *rest: int) -> list[Tensor]:
    return [x.new_empty((*x.shape[:1], rest[-2]))]


@_operator("sample", "Tensor logits, Tensor? seeds, SymInt seed, float temperature, SymInt top_k, float top_p")
def sample(logits: Tensor, *_rest: object) -> list[Tensor]:
    return [logits.new_empty(logits.shape[:1], dtype=torch.int32)]


@_operator("top_k", "Tensor x, SymInt k")
def top_k(x: Tensor, k: int) -> list[Tensor]:
    return [x.new_empty((*x.shape[:1], k), dtype=dtype) for dtype in (x.dtype, torch.int32)]


@_operator("cumulative_sum", "Tensor x, ScalarType? out_dtype")
def cumulative_sum(x: Tensor, out_dtype: torch.dtype | None) -> list[Tensor]:
    return [x.new_empty(x.shape, dtype=out_dtype)]

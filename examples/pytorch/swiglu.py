"""Registers swiglu.cpp as a PyTorch operator, and checks it eagerly, on a stream, in a CUDA graph and compiled.

./dev build example-pytorch && python3 examples/pytorch/swiglu.py build/bin/libexample-pytorch.so
"""

import ctypes
import sys

import torch

library = ctypes.CDLL(sys.argv[1])
library.swiglu.restype = ctypes.c_char_p
library.swiglu.argtypes = [ctypes.POINTER(ctypes.c_void_p), ctypes.c_void_p]
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def empty_result(x: torch.Tensor, gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    return x.new_empty(x.shape[0], gate.shape[0])


def launch(x: torch.Tensor, gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    y = empty_result(x, gate, up)
    capsules = [torch.utils.dlpack.to_dlpack(tensor) for tensor in (x, gate, up, y)]
    tensors = (ctypes.c_void_p * 4)(*(capsule_pointer(capsule, b"dltensor") for capsule in capsules))
    if problem := library.swiglu(tensors, torch.cuda.current_stream(x.device).cuda_stream):
        raise RuntimeError(problem.decode())
    return y


swiglu = torch.library.custom_op("kernelmill::swiglu", launch, mutates_args=(), device_types="cuda")
swiglu.register_fake(empty_result)


def main() -> int:
    x, gate, up = (torch.randn(rows, 1024, device="cuda", dtype=torch.bfloat16) / 6 for rows in (300, 2816, 2816))
    expected = torch.nn.functional.silu(x.double() @ gate.double().T) * (x.double() @ up.double().T)
    results = {"eager": swiglu(x, gate, up), "strided": swiglu(x.T.contiguous().T, gate, up)}
    results["compiled"] = torch.compile(lambda *inputs: swiglu(*inputs), fullgraph=True)(x, gate, up)

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        results["on a stream"] = swiglu(x, gate, up)
    with torch.cuda.graph(graph, stream=stream):
        results["in a graph"] = swiglu(x, gate, up)
    graph.replay()
    torch.cuda.synchronize()

    errors = {name: float((y.double() - expected).norm() / expected.norm()) for name, y in results.items()}
    for name, error in errors.items():
        print(f"{name}: relative error {error:.2e}")
    return 0 if all(error < 2**-8 for error in errors.values()) else 1


if __name__ == "__main__":
    sys.exit(main())

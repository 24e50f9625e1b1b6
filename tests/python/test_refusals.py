import subprocess
import sys

import kernelmill as km
import pytest
import torch
from reference import gptq, integers, normal


def test_bad_input(device):
    x, w, q, (packed, _) = (
        normal(device, 6, 64),
        normal(device, 24, 64),
        normal(device, 2, 9, 4, 32),
        gptq(device, 8, 32),
    )
    mask, lengths, ones = q[0, :, 0, :9] > 0, integers(device, 9, 9), torch.ones(8, 8, dtype=torch.int32)
    refusals = {
        r"weight is bf16 with the shape \(24, 32\); it must be \(n, 64\)": lambda: km.linear(x, w[:, :32]),
        r"weight is bf16 with the shape \(64\)": lambda: km.linear(x, w[0]),
        "has tensors on .* and meta": lambda: km.linear(x, w.to("meta")),
        "x is a single number": lambda: km.linear(x[0, 0], w),
        r"bias .* must be \(24\)": lambda: km.linear(x, w, x[0]),
        r"addend .* must be \(6, 24\)": lambda: km.linear(x, w, addend=x),
        "x_scale .* one for each of the 6 rows": lambda: km.linear(x, w, x_scale=x[0].float()),
        "out_scale .* one number of f32": lambda: km.linear(x, w, out_scale=x[0, 0]),
        'no activation "gelu"; it must be one of none, relu, gelu_tanh': lambda: km.linear(x, w, activation="gelu"),
        '"clamp" needs limits': lambda: km.linear(x, w, activation="clamp"),
        "no element type for torch.complex64": lambda: km.linear(x.to(torch.complex64), w),
        "is i64; it must be one of": lambda: km.linear(x.long(), w.long()),
        "nonsense": lambda: km.linear(x, w, schedule="nonsense=1"),
        "k = 32, but x has 64": lambda: km.linear(x, packed),
        "takes only a bias": lambda: km.linear(x, packed, activation="relu"),
        "no longer exist": lambda: torch.ops.kernelmill.packed_linear(
            x, gptq(device, 8, 64)[0].number, 8, None, None, ""
        ),
        "qzeros": lambda: km.pack_gptq(ones, ones, ones[:1].half(), device=device),
        "qweight is f32; it must be i32": lambda: km.pack_gptq(ones.float(), ones, ones[:1].half(), device=device),
        "it must be a matrix": lambda: km.pack_gguf(ones[0], "q4_0", 32, device=device),
        "for 2 experts": lambda: km.pack_awq(ones.view(2, 8, 4), ones, ones.half(), device=device),
        'no GGUF type "q5_0"': lambda: km.pack_gguf(ones, "q5_0", 32, device=device),
        "not on meta": lambda: km.use_target("meta", None),
        '"q" is f32': lambda: km.attention(q.float(), q, q),
        "batch, query, head, depth": lambda: km.attention(q[0], q, q, mask=mask),
        "4 heads and 3 kv heads": lambda: km.attention(q, q[:, :, :3], q[:, :, :3]),
        r"mask .* broadcasts to \(2, 4, 9, 9\)": lambda: km.attention(q, q, q, mask=mask[:8]),
        '"mask" must be .* of boolean': lambda: km.attention(q, q, q, mask=mask.half()),
        "bias .* must be f16, bf16 or f32": lambda: km.attention(q, q, q, bias=mask),
        "sequences of one length": lambda: km.attention(q, q, q, mask=mask, key_lengths=lengths),
        "cannot go with causal": lambda: km.attention(q, q, q, prefixes=lengths, causal=True),
        '"key_lengths" is i64': lambda: km.attention(q, q, q, key_lengths=lengths.long()),
        r"it must be \(group, n, k\)": lambda: km.grouped_gemm(x, w, lengths),
        "there are 2 ends": lambda: km.grouped_gemm(x, w[None], lengths),
        "temperature": lambda: km.sample(x, temperature=-1),
        "65": lambda: km.top_k(x, 65),
    }
    for message, attempt in refusals.items():
        with pytest.raises((RuntimeError, ValueError), match=message):
            attempt()


def test_tensors_on_two_devices(cuda):
    with pytest.raises(RuntimeError, match="weight is on cpu, but the first tensor is on cuda:0"):
        km.linear(normal(cuda, 6, 64), normal("cpu", 24, 64))


def test_a_fresh_process_runs_cpu_tensors_or_says_why_not():
    script = "import sys, torch, kernelmill; assert 'transformers' not in sys.modules; "
    script += "print(kernelmill.linear(torch.ones(3), torch.ones(1, 3)))"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    if ran.returncode == 0:
        assert (ran.stdout, ran.stderr) == ("tensor([3.])\n", "")
    else:
        assert "runs CPU tensors on its emulator" in ran.stderr and "without kernelmill::llvm" in ran.stderr

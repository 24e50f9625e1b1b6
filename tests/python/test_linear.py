import copy
import pickle

import kernelmill as km
import pytest
import torch
import torch.nn.functional as F
from reference import assert_near, e2m1, exact, gptq, int4_matrix, normal, pairs, spread, words

LAYOUTS = {
    "dense": lambda tensor: tensor,
    "turned": lambda tensor: tensor.mT.contiguous().mT if tensor.dim() > 1 else tensor,
    "padded": lambda tensor: F.pad(tensor, (1, 2))[..., 1:-2],
    "spread": spread,
    "repeated": lambda tensor: tensor[:1].expand(tensor.shape),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rows", [(19,), (3, 5)])
def test_any_strides(device, layout, rows):
    shapes = (*rows, 72), (40, 72), (40,), (*rows, 40)
    x, w, bias, addend = (LAYOUTS[layout](normal(device, *shape)) for shape in shapes)
    y = km.linear(x, w, bias, addend=addend, alpha=0.5, beta=-2)
    assert y.dtype == x.dtype and y.device == x.device and y.is_contiguous()
    assert_near(y, exact(x) @ exact(w).T / 2 - 2 * exact(addend) + exact(bias))


@pytest.mark.parametrize(
    ("shape", "n"), [((8,), 5), ((1, 1), 1), ((7, 1), 3), ((0, 8), 5), ((2, 0, 8), 5), ((3, 0), 4)]
)
def test_short_and_empty_axes(device, shape, n):
    x, w, bias = (normal(device, *size, dtype=torch.float) for size in (shape, (n, shape[-1]), (n,)))
    torch.testing.assert_close(exact(km.linear(x, w, bias)), exact(x) @ exact(w).T + exact(bias), rtol=0, atol=1e-5)


ACTIVATIONS = {
    "relu": F.relu,
    "gelu_tanh": lambda z: F.gelu(z, approximate="tanh"),
    "silu": F.silu,
    "sigmoid": F.sigmoid,
    "clamp": lambda z: z.clamp(-1, 0.5),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations(device, name):
    x, w = normal(device, 9, 32, dtype=torch.half), normal(device, 24, 32, dtype=torch.half) / 4
    y = km.linear(x, w, activation=name, limits=(-1, 0.5) if name == "clamp" else None, out_dtype=torch.float)
    assert_near(y, ACTIVATIONS[name](exact(x) @ exact(w).T), 1e-4)


def test_further_outputs(device):
    x, w, scale = normal(device, 9, 32), normal(device, 24, 32), torch.tensor(0.25, device=device)
    y, before, amax = km.linear(x, w, activation="relu", out_scale=scale, return_preactivation=True, return_amax=True)
    product = exact(x) @ exact(w).T
    assert_near(y, product.relu() / 4)
    assert_near(before, product)
    assert_near(amax, product.max(), 1e-5)


def test_f64_and_integers(device):
    x, w = normal(device, 9, 32, dtype=torch.double), normal(device, 24, 32, dtype=torch.double)
    assert_near(km.linear(x, w), exact(x) @ exact(w).T, 1e-14)
    x, w = (20 * x).to(torch.int8), (20 * w).to(torch.int8)
    assert_near(km.linear(x, w, out_dtype=torch.int32), exact(x) @ exact(w).T, 0)


@pytest.mark.parametrize(
    ("x_block", "w_block"), [((20, 256), (1, 256)), ((1, 256), (256, 256)), ((1, 128), (128, 128))]
)
def test_scales_of_fp8(device, x_block, w_block):
    # The emulator stands for gfx942, which has a format of its own.
    dtype = torch.float8_e4m3fnuz if device == "cpu" else torch.float8_e4m3fn
    x, w = (normal(device, rows, 256, dtype=dtype) for rows in (20, 256))
    x_scale, w_scale = (torch.rand(len(t) // a, 256 // b) + 0.5 for t, (a, b) in ((x, x_block), (w, w_block)))
    y = km.linear(x, w, x_scale=x_scale.to(device), weight_scale=w_scale.to(device))
    assert y.dtype == torch.bfloat16
    assert_near(y, exact(x) * x_scale.kron(torch.ones(x_block)) @ (exact(w) * w_scale.kron(torch.ones(w_block))).T)


@pytest.mark.parametrize(("dtype", "block"), [(torch.float8_e8m0fnu, 32), (torch.float8_e4m3fn, 16)])
def test_block_scales_of_fp4(device, dtype, block):
    x, codes = normal(device, 9, 128), torch.randint(16, (24, 128))
    scales = (2.0 ** torch.randint(-2, 2, (24, 128 // block))).to(dtype)
    w = pairs(codes).to(device).view(torch.float4_e2m1fn_x2)
    expected = exact(x) @ (e2m1(codes) * exact(scales).repeat_interleave(block, 1)).T
    assert_near(km.linear(x, w, weight_scale=scales.to(device)), expected)


def test_split_sums_get_a_workspace(device):
    x, w = normal(device, 4, 2048), normal(device, 32, 2048)
    for _ in range(2):
        assert_near(km.linear(x, w, schedule="split=4"), exact(x) @ exact(w).T)


def awq(device, n, k):
    codes, zeros, scales, weights = int4_matrix(n, k)
    order = 0, 2, 4, 6, 1, 3, 5, 7
    return km.pack_awq(words(codes.T, order), words(zeros.T, order), scales.T, group_size=32, device=device), weights


def gptq_v2_in_another_order(device, n, k):
    codes, zeros, scales, weights = int4_matrix(n, k)
    order = torch.randperm(k)
    arrays = words(codes[:, order]).T, words(zeros.T), scales.T, (order // 32).int()
    return km.pack_gptq(*(array.to(device) for array in arrays), group_size=32, v2=True), weights[:, order]


def compressed_tensors(device, n, k):
    codes, zeros, scales, weights = int4_matrix(n, k)
    return km.pack_compressed_tensors(words(codes), scales, words(zeros.T).T, group_size=32, device=device), weights


def nvfp4(device, n, k):
    codes, scales = torch.randint(16, (n, k)), (torch.rand(n, k // 16) + 0.5).to(torch.float8_e4m3fn)
    weights = e2m1(codes) * exact(scales).repeat_interleave(16, 1) / 3
    return km.pack_nvfp4(pairs(codes), scales, torch.tensor([3.0]), device=device), weights


def q8_0(device, n, k):
    codes, scales = torch.randint(-128, 128, (n, k // 32, 32), dtype=torch.int8), torch.rand(n, k // 32, 1).half()
    blocks = torch.cat([scales.view(torch.uint8), codes.view(torch.uint8)], 2).flatten(1)
    return km.pack_gguf(blocks, "q8_0", k, device=device), (codes * exact(scales)).flatten(1)


@pytest.mark.parametrize("pack", [gptq, gptq_v2_in_another_order, awq, compressed_tensors, nvfp4, q8_0])
def test_packed_weights(device, pack):
    packed, weights = pack(device, 40, 128)
    assert packed.shape == (40, 128) and packed.device.type == device and packed.nbytes < 40 * 128 * 1.2
    x, bias = normal(device, 2, 3, 128), normal(device, 40)
    assert_near(km.linear(x, packed, bias), exact(x) @ weights.T + exact(bias))


def test_packed_weights_with_any_strides(device):
    packed, weights = gptq(device, 40, 128)
    x = spread(normal(device, 2, 3, 128)).transpose(0, 1)
    assert_near(km.linear(x, packed, out_dtype=torch.float), exact(x) @ weights.T)


def test_packed_weights_are_copied_but_not_saved(device):
    packed, weights = gptq(device, 40, 128)
    x, packed = normal(device, 3, 128), copy.deepcopy(copy.copy(packed))
    assert_near(km.linear(x, packed), exact(x) @ weights.T)
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(packed)


def test_another_target(cpu):
    x, w = normal(cpu, 9, 32), normal(cpu, 24, 32)
    packed, _ = gptq(cpu, 8, 32)
    km.use_target(cpu, "gfx1201")
    assert_near(km.linear(x, w), exact(x) @ exact(w).T)
    with pytest.raises(RuntimeError, match="another device"):
        km.linear(x, packed)
    with pytest.raises(RuntimeError, match="gfx1"):
        km.use_target(cpu, "gfx1")

import kernelmill as km
import pytest
import torch
from reference import assert_near, exact, gptq, integers, normal, spread

GROUP_OF_ROW = [0] * 25 + [2] * 15


def plain(device, *shape):
    w = normal(device, *shape) / 8
    return w, exact(w)


def turned(device, *shape):
    w, weights = plain(device, *shape)
    return w.mT.contiguous().mT, weights


@pytest.mark.parametrize("make", [plain, turned, gptq])
def test_grouped_gemm(device, make):
    x, (w, weights) = normal(device, 40, 64), make(device, 3, 24, 64)
    y = km.grouped_gemm(x, w, spread(integers(device, 25, 25, 40)))
    assert_near(y, torch.einsum("rk,rnk->rn", exact(x), weights[GROUP_OF_ROW]))


def test_grouped_gemm_with_scales(device):
    x, w = (normal(device, *shape, dtype=torch.float8_e4m3fn) for shape in ((40, 128), (3, 64, 128)))
    x_scales, w_scales = torch.rand(40, 2), torch.rand(3, 1, 2)
    scales = {"x_scales": x_scales.to(device), "w_scales": w_scales.to(device), "scale_block": 64}
    y = km.grouped_gemm(x, w, integers(device, 25, 25, 40), out_dtype=torch.float, **scales)
    scaled_x, scaled_w = exact(x) * x_scales.repeat_interleave(64, 1), exact(w) * w_scales.repeat_interleave(64, 2)
    assert_near(y, torch.einsum("rk,rnk->rn", scaled_x, scaled_w[GROUP_OF_ROW]))


@pytest.mark.parametrize("make", [plain, gptq])
def test_layer(device, make):
    x, logits = normal(device, 10, 64), normal(device, 10, 4, dtype=torch.float)
    matrices, (gate, up, down) = zip(*(make(device, 4, n, k) for n, k in ((32, 64), (32, 64), (48, 32))), strict=True)
    greatest, choices = logits.cpu().topk(2)
    hidden = torch.nn.functional.silu(exact(x) @ gate.mT) * (exact(x) @ up.mT)
    results = (hidden @ down.mT)[choices, torch.arange(10)[:, None]]
    expected = (results * greatest.softmax(1)[..., None]).sum(1)
    assert_near(km.experts(x, *matrices, logits=logits, top=2), expected, 2**-6)
    routed = km.experts(x, *matrices, choices=choices.int().to(device), weights=greatest.softmax(1).to(device))
    assert_near(routed, expected, 2**-6)

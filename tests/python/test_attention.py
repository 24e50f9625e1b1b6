import kernelmill as km
import pytest
import reference
import torch
from reference import assert_near, distances, exact, integers, normal, spread


def operands(device, queries=20, keys=45, width=32):
    return normal(device, 2, queries, 4, 32), normal(device, 2, keys, 2, 32), normal(device, 2, keys, 2, width)


@pytest.mark.parametrize("layout", [lambda t: t, lambda t: t.transpose(1, 2).contiguous().transpose(1, 2), spread])
def test_any_strides(device, layout):
    q, k, v = map(layout, operands(device))
    assert_near(km.attention(q, k, v), reference.attention(q, k, v)[0])


def test_options(device):
    q, k, v = operands(device, width=48)
    sinks, gap = normal(device, 4, dtype=torch.float), distances(20, 45)
    options = {"scale": 0.3, "soft_cap": 2.0, "sinks": sinks}
    out, lse = km.attention(q, k, v, window=9, out_dtype=torch.float, return_lse=True, **options)
    expected, expected_lse = reference.attention(q, k, v, (gap >= 0) & (gap < 9), **options)
    assert out.dtype == lse.dtype == torch.float
    assert_near(out, expected)
    assert_near(lse, expected_lse, 1e-3)


def test_sequences_that_follow_each_other(device):
    q, k, v = (tensor[:1] for tensor in operands(device))
    starts = {"query_starts": integers(device, 0, 7, 20), "key_starts": integers(device, 0, 30, 45)}
    out = km.attention(q, k, v, causal=True, most_queries=13, **starts)
    for queries, keys in ((range(7), range(30)), (range(7, 20), range(30, 45))):
        seen = distances(len(queries), len(keys)) >= 0
        assert_near(out[:, queries], reference.attention(q[:, queries], k[:, keys], v[:, keys], seen)[0])


def test_pages_of_8_bits(device):
    q, pages = normal(device, 2, 1, 4, 32), torch.randperm(8).int().view(2, 4)
    k, v = torch.randint(-100, 100, (2, 8, 16, 2, 32), dtype=torch.int8)
    k_scales, v_scales = torch.rand(2, 2) / 50
    cache = {"pages": pages, "key_lengths": integers("cpu", 64, 21), "k_scales": k_scales, "v_scales": v_scales}
    out = km.attention(q, k.to(device), v.to(device), **{name: given.to(device) for name, given in cache.items()})
    whole = (part[pages].flatten(1, 2) * scales[:, None] for part, scales in ((k, k_scales), (v, v_scales)))
    assert_near(out, reference.attention(q, *whole, torch.arange(64) < cache["key_lengths"].view(2, 1, 1, 1))[0])


def test_long_decoding_gets_a_workspace(device):
    q, k, v = (tensor[:1] for tensor in operands(device, 1, 3000))
    assert_near(km.attention(q, k, v), reference.attention(q, k, v)[0])


@pytest.mark.parametrize("shape", [(20, 45), (2, 1, 1, 45), (2, 4, 20, 45)])
def test_masks(device, shape):
    q, k, v = operands(device)
    mask = torch.rand(shape) < 0.5
    mask[..., 0, :] &= len(shape) > 2
    assert_near(km.attention(q, k, v, mask=mask.to(device)), reference.attention(q, k, v, mask)[0])


def test_a_mask_for_more_queries_than_keys(device):
    q, k, v = operands(device, 45, 20)
    mask = torch.rand(45, 20) < 0.5
    assert_near(km.attention(q, k, v, mask=mask.to(device)), reference.attention(q, k, v, mask)[0])


def test_documents_among_sequences_that_follow_each_other(device):
    q, k, v = (tensor[:1] for tensor in operands(device, 20, 20))
    starts, documents = integers(device, 0, 10, 20), integers(device, *[0] * 4, *[1] * 6)
    options = {"query_starts": starts, "key_starts": starts, "documents": documents, "most_queries": 10}
    numbers = torch.cat([documents, documents + 2])
    expected = reference.attention(q, k, v, numbers[:, None] == numbers)[0]
    assert_near(km.attention(q, k, v, most_keys=10, **options), expected)
    with pytest.raises(RuntimeError, match="most_keys if it has key_starts"):
        km.attention(q, k, v, **options)


def test_a_bias_that_hides_keys(device):
    q, k, v = operands(device, 20, 300)
    bias = normal(device, 4, 20, 300)
    bias[0, :, :200] = -torch.inf
    bias[1, :, :200] = torch.finfo(bias.dtype).min
    assert_near(km.attention(q, k, v, bias=bias), reference.attention(q, k, v, bias=exact(bias))[0])


def test_variants_together(device):
    q, k, v = operands(device)
    slopes, bias, gap = torch.rand(4) / 4, torch.randn(45), distances(20, 45)
    prefixes, documents = integers("cpu", 30, 40), (torch.arange(45) // torch.tensor([[35], [28]])).int()
    mask = torch.rand(45) < 0.8
    seen = ((gap >= 0) | (torch.arange(45) < prefixes.view(2, 1, 1))) & (documents[:, 25:, None] == documents[:, None])
    variant = {"slopes": slopes, "bias": bias, "prefixes": prefixes, "documents": documents, "mask": mask}
    out = km.attention(q, k, v, **{name: given.to(device) for name, given in variant.items()})
    assert_near(out, reference.attention(q, k, v, seen[:, None] & mask, bias - slopes.view(4, 1, 1) * gap)[0])


def test_slopes_with_a_schedule(device):
    q, k, v = operands(device)
    slopes, gap = torch.rand(4) / 4, distances(20, 45)
    out = km.attention(q, k, v, causal=True, slopes=slopes.to(device), schedule="tile.key=32")
    assert_near(out, reference.attention(q, k, v, gap >= 0, -slopes.view(4, 1, 1) * gap)[0])

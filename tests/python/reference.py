"""Random operands, and what PyTorch makes of them in f64 on the CPU."""

import math

import kernelmill as km
import torch


def normal(device, *shape, dtype=torch.bfloat16):
    return torch.randn(shape).to(dtype).to(device)


def integers(device, *values):
    return torch.tensor(values, dtype=torch.int32, device=device)


def exact(tensor):
    return tensor.cpu().double()


def assert_near(found, expected, share=2**-7):
    """Each element is within that share of the largest that is expected."""
    assert found.shape == expected.shape
    torch.testing.assert_close(exact(found), expected, rtol=0, atol=share * float(expected.abs().max()))


def spread(tensor):
    """The same values, with no stride of 1 and an address that is aligned only to one element."""
    room = tensor.new_zeros(*tensor.shape, 3)[..., 1]
    return room.copy_(tensor)


def attention(q, k, v, seen=None, bias=0, scale=None, soft_cap=0, sinks=None):
    """Returns the result and the lse. `seen` and `bias` broadcast to (batch, head, query, key)."""
    q, k, v = exact(q), *(exact(part).repeat_interleave(q.shape[2] // k.shape[2], 2) for part in (k, v))
    scores = torch.einsum("bqhd,bkhd->bhqk", q, k) * (scale or q.shape[3] ** -0.5)
    scores = (soft_cap * torch.tanh(scores / soft_cap) if soft_cap else scores) + bias
    if seen is not None:
        scores = scores.masked_fill(~seen.cpu(), -math.inf)
    lse = scores.logsumexp(3)
    if sinks is not None:
        lse = torch.logaddexp(lse, exact(sinks)[:, None])
    weights = (scores - lse[..., None]).exp().nan_to_num(0)
    return torch.einsum("bhqk,bkhd->bqhd", weights, v), lse.transpose(1, 2)


def distances(queries, keys):
    """How far each key lies before each query, of which the last stands at the last key."""
    return torch.arange(keys - queries, keys)[:, None] - torch.arange(keys)


def words(codes, order=range(8)):
    """Packs each 8 codes of 4 bits along the last axis into an int32, from its low bits up."""
    eights = codes.unflatten(-1, (-1, 8))[..., list(order)]
    return (eights << 4 * torch.arange(8)).sum(-1).to(torch.int32)


def int4_matrix(*shape, group=32):
    """Codes, zero points and scales, all with k last, and the weights that they stand for."""
    codes = torch.randint(16, shape)
    zeros = torch.randint(1, 16, (*shape[:-1], shape[-1] // group))
    scales = (torch.rand(zeros.shape) / 32 + 0.01).half()
    weights = (codes - zeros.repeat_interleave(group, -1)) * exact(scales).repeat_interleave(group, -1)
    return codes, zeros, scales, weights


def gptq(device, *shape):
    codes, zeros, scales, weights = int4_matrix(*shape)
    return km.pack_gptq(words(codes).mT, words(zeros.mT - 1), scales.mT, group_size=32, device=device), weights


def e2m1(codes):
    sizes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], dtype=torch.double)
    return torch.cat([sizes, -sizes])[codes]


def pairs(codes):
    return (codes[..., ::2] | codes[..., 1::2] << 4).to(torch.uint8)

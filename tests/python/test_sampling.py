import kernelmill as km
import torch
from reference import assert_near, exact, normal, spread


def test_greedy(device):
    logits = spread(normal(device, 5, 300, dtype=torch.float))
    assert km.sample(logits, temperature=0).tolist() == logits.argmax(1).tolist()


def test_frequencies(device):
    """top_k leaves shares of 8, 6, 4 and 2, and top_p the first three of those."""
    draws, shares = 300, torch.tensor([1.0, 6, 1.5, 8, 2, 4])
    tokens = km.sample((2 * shares.log()).to(device).expand(draws, -1), temperature=2, top_k=4, top_p=0.8, seed=5)
    expected = torch.tensor([0, 6, 0, 8, 0, 4]) / 18
    deviations = (tokens.cpu().bincount(minlength=6) / draws - expected).abs()
    assert (deviations <= 4 * (expected * (1 - expected) / draws).sqrt()).all()


def test_seeds(device):
    logits, seeds = normal(device, 8, 300), torch.arange(8, device=device)
    tokens = km.sample(logits, seed=3, seeds=seeds)
    assert km.sample(logits.flip(0), seeds=seeds.flip(0) + 3).flip(0).equal(tokens)
    assert not km.sample(logits, seed=4, seeds=seeds).equal(tokens)


def test_pytorchs_generator(device):
    logits = normal(device, 8, 300)
    torch.manual_seed(2)
    first, second = km.sample(logits), km.sample(logits)
    torch.manual_seed(2)
    assert km.sample(logits).equal(first) and not second.equal(first)


def test_top_k(device):
    x = normal(device, 300, 5, dtype=torch.float).T
    values, indices = km.top_k(x, 7)
    assert values.equal(x.topk(7).values) and indices.long().equal(x.topk(7).indices)


def test_cumulative_sum(device):
    x = normal(device, 5, 300)
    assert_near(km.cumulative_sum(x, out_dtype=torch.float), exact(x).cumsum(1), 1e-5)

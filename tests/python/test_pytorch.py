"""What PyTorch asks of every operator."""

import concurrent.futures
import functools

import kernelmill as km
import pytest
import torch
from reference import assert_near, exact, gptq, integers, normal
from torch.utils._python_dispatch import TorchDispatchMode

NAMES = ["linear", "packed_linear", "attention", "grouped_gemm", "experts", "sample", "top_k", "cumulative_sum"]


@pytest.fixture(params=NAMES)
def name(request):
    return request.param


def case(name, device):
    """A function of one tensor that calls the operator, and such a tensor. Several of these calls need a workspace."""
    x, w, matrices = normal(device, 6, 64), normal(device, 24, 64), normal(device, 2, 64, 64)
    (packed, _), ends, logits = gptq(device, 24, 64), integers(device, 2, 6), normal(device, 6, 2)
    cache, mask = normal(device, 1, 700, 1, 32), torch.rand(700, device=device) < 0.5
    functions = {
        "linear": lambda x: km.linear(x, w, activation="relu", return_amax=True),
        "packed_linear": lambda x: km.linear(x, packed),
        "attention": lambda x: km.attention(x.view(1, -1, 2, 32), cache, cache, mask=mask, return_lse=True),
        "grouped_gemm": lambda x: km.grouped_gemm(x, matrices, ends),
        "experts": lambda x: km.experts(x, matrices, matrices, matrices, logits=logits, top=1),
        "sample": lambda x: km.sample(x, top_k=5, seed=1),
        "top_k": lambda x: km.top_k(x, 3),
        "cumulative_sum": km.cumulative_sum,
    }
    return functions[name], x


assert_same = functools.partial(torch.testing.assert_close, rtol=0, atol=0)


class Recorder(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        if operator.namespace == "kernelmill":
            self.seen = operator, arguments
        return operator(*arguments, **(options or {}))


def operator_call(function, x):
    with Recorder() as recorder:
        function(x)
    return recorder.seen


def test_all_operators_are_covered():
    registered = [name for name in torch._C._dispatch_get_all_op_names() if name.startswith("kernelmill::")]
    assert sorted(registered) == sorted(f"kernelmill::{name}" for name in NAMES)


def test_opcheck(device, name):
    function, x = case(name, device)
    operator, arguments = operator_call(function, x)
    assert operator.name() == f"kernelmill::{name}"
    assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


def test_compile(device):
    cases = [case(name, device) for name in NAMES]

    def run_all(x):
        return [function(x) for function, _ in cases]

    assert_same(torch.compile(run_all, fullgraph=True)(cases[0][1]), run_all(cases[0][1]))


def test_one_graph_serves_all_lengths_and_packed_weights(device):
    def layer(x, w):
        q = km.linear(x, w).unflatten(2, (2, 32))
        return km.attention(q, q, q, causal=True)

    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend="aot_eager")
    for length, stance in ((5, "default"), (9, "fail_on_recompile")):
        x, (w, _) = normal(device, 1, length, 96), gptq(device, 64, 96)
        with torch.compiler.set_stance(stance):
            assert_same(compiled(x, w), layer(x, w))


def test_gradients_are_refused(device, name):
    function, x = case(name, device)
    operator, arguments = operator_call(function, x)
    wanting = x.clone().requires_grad_()
    for attempt in (
        lambda: function(wanting),
        lambda: operator(arguments[0].clone().requires_grad_(), *arguments[1:]),
        lambda: torch.func.vjp(function, x),
        lambda: torch.compile(function, backend="aot_eager")(wanting),
    ):
        with pytest.raises(RuntimeError, match=f"kernelmill.{name} has no gradient"):
            attempt()
    with torch.no_grad():
        assert_same(function(wanting), function(x))


def test_forward_gradients_are_refused(device):
    function, x = case("cumulative_sum", device)
    with torch.no_grad(), pytest.raises(RuntimeError, match="has no gradient"):
        torch.func.jvp(function, (x,), (x,))


def test_threads(device):
    w, inputs = normal(device, 24, 64), [normal(device, rows, 64) for rows in range(1, 13)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for x, y in zip(inputs, pool.map(lambda x: km.linear(x, w), inputs), strict=True):
            assert_near(y, exact(x) @ exact(w).T)


def test_side_stream(cuda, name):
    """The input arrives late on that stream, so a launch on any other would read zeros."""
    function, x = case(name, cuda)
    expected, late = function(x), torch.zeros_like(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        function(late)
        torch.cuda._sleep(50_000_000)
        found = function(late.copy_(x))
    torch.cuda.synchronize()
    assert_same(found, expected)


def test_graph(cuda, name):
    function, x = case(name, cuda)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        # The second call gets the memory of the first one's workspace, with whatever that left in it.
        function(x + 1)
        found = function(x)
    for _ in range(2):
        x.normal_()
        graph.replay()
        assert_same(found, function(x))


def test_weights_may_be_dropped_during_a_capture(cuda):
    (function, x), unused = case("packed_linear", cuda), gptq(cuda, 8, 32)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        del unused
        found = function(x)
    graph.replay()
    assert_same(found, function(x))


def test_replays_draw_anew(cuda):
    logits = normal(cuda, 8, 300)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        tokens = km.sample(logits)
    graph.replay()
    first = tokens.clone()
    graph.replay()
    assert not tokens.equal(first)


def test_compile_with_graphs(cuda):
    (attend, x), (multiply, _) = case("attention", cuda), case("packed_linear", cuda)

    def both(x):
        return multiply(attend(x)[0].view(-1, 64))

    compiled = torch.compile(both, fullgraph=True, mode="reduce-overhead")
    for _ in range(4):
        assert_same(compiled(x.normal_()), both(x))


def test_workspaces_come_from_pytorch_and_go_back(cuda):
    x, w = normal(cuda, 64, 2048), normal(cuda, 64, 2048)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    y = km.linear(x, w, schedule="split=4")
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated() == before + y.nbytes

"""Small random models in bf16 must come as close to their f32 logits with our kernels as with transformers' own."""

import copy

import kernelmill as km
import pytest
import torch
import transformers

SIZES = {
    "vocab_size": 256,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "initializer_range": 0.1,
}
PROMPT, FURTHER = 14, 3


def build(config, attention, device):
    torch.manual_seed(3)
    model = transformers.AutoModelForCausalLM.from_config(copy.deepcopy(config), attn_implementation=attention)
    for parameter in model.parameters():
        parameter.data = parameter.data.bfloat16()
    return model.to(device).eval()


def contenders(config, device, usual="sdpa"):
    """In f32, in bf16, and with our kernels. All have the same weights."""
    ours = build(config, km.register_attention(), device)
    assert km.replace_linears(ours) > 0
    return build(config, "eager", device).float(), build(config, usual, device), ours


@torch.no_grad()
def logits_of(model, tokens, mask, is_static):
    """Of a prompt, of two more tokens at once, and then of one at a time."""
    cache = transformers.StaticCache(model.config, 32) if is_static else transformers.DynamicCache(config=model.config)
    ends = [PROMPT, *range(PROMPT + 2, tokens.shape[1] + 1)]
    steps = [
        model(tokens[:, start:end], attention_mask=mask[:, :end], past_key_values=cache).logits
        for start, end in zip([0, *ends], ends, strict=False)
    ]
    return torch.cat(steps, 1)[mask].float()


@pytest.fixture
def assert_as_close(request):
    def check(exact, theirs, ours):
        ratio = float((ours - exact).norm() / (theirs - exact).norm())
        request.node.user_properties.append(("our error over transformers' own", f"{ratio:.2f}"))
        assert ratio < 1.5

    return check


def all_logits(config, device, padding=0, is_static=False, usual="sdpa"):
    tokens = torch.randint(256, (2, PROMPT + FURTHER), device=device)
    mask = torch.ones_like(tokens, dtype=torch.bool)
    mask[1, :padding] = False
    return [logits_of(model, tokens, mask, is_static) for model in contenders(config, device, usual)]


CACHES = pytest.mark.parametrize("is_static", [False, True], ids=["dynamic", "static"])


@CACHES
@pytest.mark.parametrize("padding", [0, 5], ids=["unpadded", "padded"])
def test_llama(device, padding, is_static, assert_as_close):
    assert_as_close(*all_logits(transformers.LlamaConfig(**SIZES), device, padding, is_static))


@CACHES
def test_sliding_window(device, is_static, assert_as_close):
    assert_as_close(*all_logits(transformers.MistralConfig(**SIZES, sliding_window=6), device, 0, is_static))


def test_soft_cap(device, assert_as_close):
    config = transformers.Gemma2Config(**SIZES, sliding_window=6, attn_logit_softcapping=0.5, query_pre_attn_scalar=8)
    assert_as_close(*all_logits(config, device, usual="eager"))


def test_sinks(device, assert_as_close):
    config = transformers.GptOssConfig(**SIZES, sliding_window=6, num_local_experts=1, num_experts_per_tok=1)
    config._experts_implementation = "eager"
    assert_as_close(*all_logits(config, device, usual="eager"))


@torch.no_grad()
def test_packed_sequences(device, assert_as_close):
    tokens, positions = torch.randint(256, (1, 12), device=device), torch.arange(12, device=device)[None] % 7
    models = contenders(transformers.LlamaConfig(**SIZES), device)
    assert_as_close(*(model(tokens, position_ids=positions, use_cache=False).logits for model in models))


@torch.no_grad()
def test_mask_of_floats(device, assert_as_close):
    tokens, mask = torch.randint(256, (1, 12), device=device), torch.randn(1, 1, 12, 12, device=device).bfloat16()
    models = contenders(transformers.LlamaConfig(**SIZES), device)
    assert_as_close(*(model(tokens, attention_mask=mask.to(model.dtype)).logits for model in models))


@torch.no_grad()
def test_compiled_model(device, assert_as_close):
    tokens = torch.randint(256, (2, PROMPT), device=device)
    exact, theirs, ours = contenders(transformers.LlamaConfig(**SIZES), device)
    compiled = torch.compile(ours, fullgraph=True, backend="aot_eager")
    assert_as_close(*(model(tokens, use_cache=False).logits for model in (exact, theirs, compiled)))


def test_what_cannot_be_served_is_refused(device):
    tokens, name = torch.randint(256, (1, 5), device=device), km.register_attention()
    model = build(transformers.LlamaConfig(**SIZES, attention_dropout=0.1), name, device)
    with pytest.raises(RuntimeError, match="attention has no gradient"):
        model(tokens)
    with torch.no_grad():
        with pytest.raises(NotImplementedError, match="output_attentions"):
            model(tokens, output_attentions=True)
        with pytest.raises(NotImplementedError, match="indices"):
            model(tokens, indices=tokens)
        with pytest.raises(NotImplementedError, match="dropout"):
            model.train()(tokens)
        with pytest.raises(NotImplementedError, match="BloomConfig has an attention of its own"):
            build(transformers.BloomConfig(vocab_size=256), name, device)(tokens)


def test_replace_linears_keeps_parameters_and_subclasses():
    class Doubled(torch.nn.Linear):
        pass

    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Sequential(torch.nn.Linear(4, 4), Doubled(4, 4)))
    parameters = list(model.parameters())
    assert km.replace_linears(model) == 2
    assert [type(model[0]), *map(type, model[1])] == [km.Linear, km.Linear, Doubled]
    assert all(now is before for now, before in zip(model.parameters(), parameters, strict=True))

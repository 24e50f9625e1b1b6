"""The decoder of examples/decoder, against transformers on checkpoints that it saved."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
from int4_checkpoint import save_int4  # noqa: E402

DECODER = os.environ.get("KERNELMILL_DECODER")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
STEPS = 32
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
# The emulator gets a small model.
SIZES = (
    dict(hidden_size=1024, intermediate_size=2816, num_attention_heads=8, head_dim=128, num_hidden_layers=4)
    if DEVICE == "cuda"
    else dict(hidden_size=96, intermediate_size=160, num_attention_heads=4, head_dim=32, num_hidden_layers=2)
)
FAMILIES = {
    "llama": dict(rope_parameters=LLAMA3_ROPE, tie_word_embeddings=True),
    "qwen3": {},
    "qwen3_moe": dict(num_experts=6, num_experts_per_tok=2, moe_intermediate_size=64, norm_topk_prob=True),
}

pytestmark = pytest.mark.skipif(DECODER is None, reason="KERNELMILL_DECODER does not name the decoder")


def save_model(folder, family, **changes):
    torch.manual_seed(1)
    settings = SIZES | FAMILIES[family] | changes
    config = transformers.AutoConfig.for_model(
        family, vocab_size=203, num_key_value_heads=2, initializer_range=SIZES["hidden_size"] ** -0.5, **settings
    )
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, parameter in model.named_parameters():
        if "norm" in name:
            parameter.data.uniform_(0.5, 1.5)
    model.bfloat16().save_pretrained(folder, max_shard_size="50GB" if family == "llama" else "100KB")
    return folder


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folders = {family: save_model(tmp_path_factory.mktemp(family), family) for family in FAMILIES}
    dense = list(range(SIZES["num_hidden_layers"] - 1))
    last = save_model(tmp_path_factory.mktemp("last"), "qwen3_moe", mlp_only_layers=dense, norm_topk_prob=False)
    return folders | {"experts_last": last}


def decode(folder, *flags):
    return subprocess.run([DECODER, folder, *flags], capture_output=True, text=True, timeout=300)


def new_tokens(folder, *flags):
    result = decode(folder, *flags)
    assert result.returncode == 0, result.stderr
    return [list(map(int, line.split(","))) for line in result.stdout.splitlines()]


@torch.no_grad()
def run_transformers(folder, dtype, texts):
    """Each token's logits, and whether its experts are beyond doubt. At a near tie, any rounding may pick another."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype).to(DEVICE)
    logits, is_clear = [], []
    for text in texts:
        result = model.model(text, output_router_logits=True)
        logits.append(model.lm_head(result.last_hidden_state)[0])
        is_clear.append(torch.ones(text.shape[1], dtype=torch.bool))
        for routes in result.get("router_logits") or []:
            last, following = routes.topk(model.config.num_experts_per_tok + 1).values.T[-2:]
            is_clear[-1] &= (last - following > 0.05).cpu()
    return torch.cat(logits).float().cpu(), torch.cat(is_clear)


def check_logits(folder, plain, lengths, steps, scratch, has_early_ties=False):
    torch.manual_seed(2)
    prompts = [torch.randint(203, (length,)).tolist() for length in lengths]
    flags = [f"--prompt={prompt}" for prompt in prompts]
    made = new_tokens(folder, *flags, f"--tokens={steps + 1}", "--ignore-end", f"--logits={scratch / 'logits'}")
    written = torch.frombuffer(bytearray((scratch / "logits").read_bytes()), dtype=torch.float32).view(-1, 203)
    *of_prompts, of_steps = written.split([*lengths, steps * len(lengths)])
    ours = [torch.cat([first, of_steps[at :: len(lengths)]]) for at, first in enumerate(of_prompts)]
    assert [logits[-steps - 1 :].argmax(-1).tolist() for logits in ours] == made

    texts = [torch.tensor([prompt + new[:-1]], device=DEVICE) for prompt, new in zip(prompts, made, strict=True)]
    exact, is_clear = run_transformers(plain, torch.float32, texts)
    errors = [logits - exact for logits in (torch.cat(ours), run_transformers(plain, torch.bfloat16, texts)[0])]
    our_error, their_error = (error.norm(dim=1) for error in errors)
    overall = our_error.norm() / their_error.norm()
    # A token that goes to another expert in an early layer disturbs the later tokens too.
    statistic = torch.median if has_early_ties else torch.norm
    ratio = statistic(our_error[is_clear]) / statistic(their_error[is_clear])
    assert is_clear.float().mean() > 0.4
    assert ratio < 1.5
    return f"{overall:.2f}, and {ratio:.2f} by the {statistic.__name__} of the tokens without a near tie"


@pytest.mark.parametrize("family", FAMILIES)
def test_logits_of_a_prompt_and_further_tokens(saved, family, tmp_path, record_property):
    lengths = [200 if DEVICE == "cuda" else 21]
    ratios = check_logits(saved[family], saved[family], lengths, STEPS, tmp_path, family == "qwen3_moe")
    record_property("our error over transformers' own", ratios)


def test_a_ragged_batch_with_dense_and_sparse_layers(saved, tmp_path):
    check_logits(saved["experts_last"], saved["experts_last"], [15, 1, 33], 3, tmp_path)


@pytest.mark.parametrize(
    ("family", "method", "shuffled"),
    [("llama", "gptq", False), ("qwen3", "gptq", True), ("llama", "awq", False), ("experts_last", "awq", False)],
)
def test_int4_checkpoints(saved, family, method, shuffled, tmp_path):
    plain = tmp_path / "plain"
    plain.mkdir()
    shutil.copy(saved[family] / "config.json", plain)
    save_file(save_int4(saved[family], tmp_path / "int4", method, 32, shuffled), plain / "model.safetensors")
    check_logits(tmp_path / "int4", plain, [14], 4, tmp_path)


def change_config(folder, **changes):
    config = json.loads((folder / "config.json").read_text()) | changes
    (folder / "config.json").write_text("\ufeff" + json.dumps(config, indent=1).replace("\n", "\r\n"))


def test_the_config_of_transformers_4_and_the_end_of_a_text(saved, tmp_path):
    folder = shutil.copytree(saved["llama"], tmp_path / "model")
    flags = ["--prompt=5 3 8 1 9", "--tokens=6", "--temperature=2", "--seed=4"]
    [before] = new_tokens(folder, *flags, "--ignore-end")
    scaling = {name: value for name, value in LLAMA3_ROPE.items() if name != "rope_theta"}
    change_config(folder, rope_parameters=None, rope_scaling=scaling, rope_theta=500, eos_token_id=before[1])
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [before[3]]}))
    assert new_tokens(folder, *flags) == [before[: before.index(before[3]) + 1]]
    (folder / "generation_config.json").unlink()
    assert new_tokens(folder, *flags) == [before[: before.index(before[1]) + 1]]


def test_a_stored_head_is_used_even_if_the_config_ties_it(saved, tmp_path):
    folder = shutil.copytree(saved["qwen3"], tmp_path / "model")
    change_config(folder, tie_word_embeddings=True)
    assert new_tokens(folder) == new_tokens(saved["qwen3"])


def cut(folder, length):
    os.truncate(folder / "model.safetensors", length % (folder / "model.safetensors").stat().st_size)


def change_norm(folder, norm):
    tensors = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    del tensors["model.norm.weight"]
    save_file(tensors | ({} if norm is None else {"model.norm.weight": norm}), folder / "model.safetensors")


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda folder: cut(folder, -1), "model.safetensors is cut short: it lacks the end of model."),
        (lambda folder: cut(folder, 100), "model.safetensors is cut short"),
        (lambda folder: cut(folder, 0), "model.safetensors is cut short"),
        (lambda folder: change_norm(folder, None), "lacks model.norm.weight"),
        (lambda folder: change_norm(folder, torch.ones(2, 3)), "model.norm.weight has the shape [2, 3], but"),
        (lambda folder: change_norm(folder, torch.ones(SIZES["hidden_size"]).double()), "has the type F64"),
        (lambda folder: (folder / "model.safetensors").unlink(), "neither model.safetensors nor"),
        (lambda folder: os.truncate(folder / "config.json", 40), "config.json: [json.exception.parse_error"),
        (lambda folder: change_config(folder, model_type="gemma"), "it must be llama, qwen3 or qwen3_moe"),
        (lambda folder: change_config(folder, attention_bias=True), "attention_bias = true"),
        (lambda folder: change_config(folder, rope_scaling={"type": "yarn"}), 'rope_type = "yarn"'),
        (lambda folder: change_config(folder, rope_parameters={"rope_theta": 0}), "a positive rope_theta"),
        (lambda folder: change_config(folder, hidden_size=-4), "needs hidden_size"),
        (lambda folder: change_config(folder, rms_norm_eps="small"), "config.json's rms_norm_eps"),
    ],
)
def test_a_bad_folder_gets_a_clear_error(saved, spoil, complaint, tmp_path):
    folder = shutil.copytree(saved["llama"], tmp_path / "model")
    spoil(folder)
    result = decode(folder)
    assert (result.returncode, result.stdout) == (1, "")
    assert complaint in result.stderr


@pytest.mark.parametrize("prompt", ["1,203", "-1", "1,x", "1.5", " ", "99999999999"])
def test_a_bad_prompt_is_refused(saved, prompt):
    result = decode(saved["llama"], f"--prompt={prompt}")
    assert (result.returncode, result.stdout) == (1, "")
    assert "token ids" in result.stderr

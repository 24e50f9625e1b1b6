"""Times the decoder beside transformers under torch.compile, on Llama 3.2 1B's shape with random weights."""

import argparse
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from int4_checkpoint import save_int4
from transformers import LlamaConfig, LlamaForCausalLM, StaticCache

CONFIG = LlamaConfig(
    vocab_size=128256,
    hidden_size=2048,
    intermediate_size=8192,
    num_hidden_layers=16,
    num_attention_heads=32,
    num_key_value_heads=8,
    max_position_embeddings=8192,
    tie_word_embeddings=True,
)
CONTEXT = 512
STEPS = 100
LONG_PROMPT = 4096
REPEATS = 5


def seconds(work: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def ours(decoder: Path, folder: Path, prompt: int) -> tuple[float, float, float]:
    """Seconds until ready, with no cache of code; milliseconds for the prompt; tokens a second."""
    ids = ",".join(map(str, range(prompt)))
    command = [decoder, folder, f"--prompt={ids}", f"--tokens={STEPS + 1}", f"--repeats={REPEATS + 1}", "--ignore-end"]
    told = subprocess.run(
        list(map(str, command)),
        env=os.environ | {"CUDA_CACHE_DISABLE": "1"},
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    runs = re.findall(r"prompts in (\S+) ms, then (\S+) tokens/s", told)[1:]
    prefill, rate = (statistics.median(map(float, column)) for column in zip(*runs, strict=True))
    return float(re.findall(r"ready in (\S+) s", told)[0]), prefill, rate


def decode_with_peer(model: LlamaForCausalLM) -> tuple[float, float]:
    """Seconds until ready, and tokens a second."""
    cache = StaticCache(CONFIG, max_cache_len=1024)
    step = torch.compile(lambda token: model(token, past_key_values=cache).logits.argmax(-1), mode="reduce-overhead")

    def run(steps: int) -> float:
        cache.reset()
        token = model(torch.arange(CONTEXT, device="cuda")[None], past_key_values=cache).logits[:, -1:].argmax(-1)

        def generate() -> None:
            last = token.clone()
            for _ in range(steps):
                last = step(last).clone()

        return seconds(generate)

    return run(5), STEPS / statistics.median(run(STEPS) for _ in range(REPEATS))


def prefill_with_peer(model: LlamaForCausalLM, compiles: bool) -> float:
    """Milliseconds. It is spared writing a cache."""
    ids = torch.arange(LONG_PROMPT, device="cuda")[None]

    def forward() -> torch.Tensor:
        return model(ids, use_cache=False, logits_to_keep=1).logits.argmax(-1)

    run = torch.compile(forward, mode="reduce-overhead") if compiles else forward
    return 1e3 * statistics.median([seconds(run) for _ in range(3 + REPEATS)][3:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("decoder", type=Path, help="build/bin/example-decoder")
    decoder = parser.parse_args().decoder
    torch.set_grad_enabled(False)
    with torch.device("cuda"):
        model = LlamaForCausalLM(CONFIG).bfloat16().eval()
    with tempfile.TemporaryDirectory() as scratch:
        plain, narrow = Path(scratch, "bf16"), Path(scratch, "gptq")
        model.save_pretrained(plain)
        save_int4(plain, narrow, "gptq", device="cuda")
        print(f"{torch.cuda.get_device_name()}; PyTorch {torch.__version__}\n")
        print(f"| | Ready, s | Tokens/s after {CONTEXT} | A prompt of {LONG_PROMPT:,}, ms |\n|---|---|---|---|")
        ready, rate = decode_with_peer(model)
        print(f"| `torch.compile`, bf16 | {ready:.1f} | {rate:.0f} | {prefill_with_peer(model, True):.1f} |")
        print(f"| Eager PyTorch, bf16 | | | {prefill_with_peer(model, False):.1f} |", flush=True)
        for name, folder in [("bf16", plain), ("int4 layers", narrow)]:
            ready, _, rate = ours(decoder, folder, CONTEXT)
            print(f"| The decoder, {name} | {ready:.2f} | {rate:.0f} | {ours(decoder, folder, LONG_PROMPT)[1]:.1f} |")


if __name__ == "__main__":
    main()

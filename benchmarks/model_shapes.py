"""Prints shapes of products, as MxNxK in BLAS's terms: m is the features that a layer gives, and n the tokens."""

import argparse
import random
from typing import NamedTuple

# Squares, a language model's layers at several batch sizes, a long sum, and sizes that no tile divides.
FIXED = [
    "1024x1024x1024",
    "2048x2048x2048",
    "4096x4096x4096",
    "8192x8192x8192",
    "14336x4096x4096",
    "4096x4096x14336",
    "6144x2048x4096",
    "4096x16x4096",
    "14336x128x4096",
    "256x256x32768",
    "5000x3000x4104",
]


class Model(NamedTuple):
    name: str
    width: int
    feed_forward: int
    heads: int
    key_heads: int
    head_width: int

    def layers(self) -> dict[str, tuple[int, int]]:
        """The features that each gives and takes."""
        return {
            "qkv": ((self.heads + 2 * self.key_heads) * self.head_width, self.width),
            "output": (self.width, self.heads * self.head_width),
            "up": (self.feed_forward, self.width),
            "down": (self.width, self.feed_forward),
        }


MODELS = [
    Model("BERT base", 768, 3072, 12, 12, 64),
    Model("BERT large", 1024, 4096, 16, 16, 64),
    Model("Falcon 7B", 4544, 18176, 71, 1, 64),
    Model("Gemma 2 2B", 2304, 9216, 8, 4, 256),
    Model("Gemma 2 9B", 3584, 14336, 16, 8, 256),
    Model("GPT-2 XL", 1600, 6400, 25, 25, 64),
    Model("GPT-NeoX 20B", 6144, 24576, 64, 64, 96),
    Model("Llama 2 7B", 4096, 11008, 32, 32, 128),
    Model("Llama 2 13B", 5120, 13824, 40, 40, 128),
    Model("Llama 3 8B", 4096, 14336, 32, 8, 128),
    Model("Llama 3 70B", 8192, 28672, 64, 8, 128),
    Model("Llama 3.2 1B", 2048, 8192, 32, 8, 64),
    Model("Phi-3 mini", 3072, 8192, 32, 32, 96),
    Model("Qwen2.5 1.5B", 1536, 8960, 12, 2, 128),
    Model("Qwen2.5 7B", 3584, 18944, 28, 4, 128),
    Model("Qwen2.5 32B", 5120, 27648, 40, 8, 128),
]


class Mixture(NamedTuple):
    name: str
    width: int
    hidden: int
    experts: int
    top: int


MIXTURES = [
    Mixture("DeepSeek-V2 Lite", 2048, 1408, 64, 6),
    Mixture("gpt-oss 20B", 2880, 2880, 32, 4),
    Mixture("Mixtral 8x7B", 4096, 14336, 8, 2),
    Mixture("OLMoE 1B-7B", 2048, 1024, 64, 8),
    Mixture("Qwen1.5-MoE A2.7B", 2048, 1408, 60, 4),
    Mixture("Qwen3 30B-A3B", 2048, 768, 128, 8),
    Mixture("Qwen3 235B-A22B", 4096, 1536, 128, 8),
]


def draw(count: int, seed: int) -> dict[str, str]:
    """By shape, its layer. Tokens are log-uniform from 1 to 16,384, and a power of two half of the time."""
    chance = random.Random(seed)
    shapes: dict[str, str] = {}
    while len(shapes) < count:
        model = chance.choice(MODELS)
        layer, (given, taken) = chance.choice(list(model.layers().items()))
        power = chance.uniform(0, 14)
        tokens = round(2 ** (round(power) if chance.random() < 0.5 else power))
        shapes[f"{given}x{tokens}x{taken}"] = f"{model.name}, {layer}"
    return shapes


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--drawn", type=int, default=20, help="how many shapes follow the fixed ones")
    parser.add_argument("--seed", type=int, default=1)


def shapes_for(options: argparse.Namespace) -> dict[str, str]:
    return dict.fromkeys(FIXED, "") | draw(options.drawn, options.seed)


if __name__ == "__main__":
    command = argparse.ArgumentParser(description=__doc__)
    add_options(command)
    print(*shapes_for(command.parse_args()))

"""Puts the operators into existing models. Only `register_attention` needs transformers."""

from collections.abc import Iterator

import torch
from torch import Tensor

from kernelmill._functions import attention, linear

# Models hand these on to every attention, and PyTorch's own ignores them too: the mask has all that they say.
_IGNORED_TENSORS = ("position_ids", "cache_position", "cu_seq_lens_q", "cu_seq_lens_k", "seq_idx", "num_items_in_batch")


class Linear(torch.nn.Linear):
    """A torch.nn.Linear that runs on kernelmill.linear."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def replace_linears(model: torch.nn.Module) -> int:
    """Makes each torch.nn.Linear of the model a kernelmill.Linear, and returns their count.

    They keep their parameters and hooks. Subclasses may compute something else, so they are left alone.
    """
    layers = [module for module in model.modules() if type(module) is torch.nn.Linear]
    for layer in layers:
        layer.__class__ = Linear
    return len(layers)


def _attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    position_bias: Tensor | None = None,
    **others: object,
) -> tuple[Tensor, None]:
    """It follows the conventions of transformers' "sdpa", whose masks it gets."""
    refused = [name for name, given in others.items() if isinstance(given, Tensor) and name not in _IGNORED_TENSORS]
    refused += ["dropout"] * (dropout != 0) + ["output_attentions"] * bool(others.get("output_attentions"))
    if refused:
        raise NotImplementedError(f'kernelmill\'s attention cannot serve {", ".join(refused)}; use "eager" for that')

    queries = query.shape[2]
    causal = False
    if attention_mask is None:
        if queries > 1 and (getattr(module, "is_causal", True) if is_causal is None else is_causal):
            if key.shape[2] < queries:
                raise NotImplementedError("kernelmill's attention needs a mask for more causal queries than keys")
            # Without a mask the first query stands at the first key, and further keys are a static cache's empty room.
            causal, key, value = True, key[:, :, :queries], value[:, :, :queries]
            position_bias = None if position_bias is None else position_bias[..., :queries]
    elif not isinstance(attention_mask, Tensor) or attention_mask.dim() != 4:
        raise NotImplementedError("kernelmill's attention needs a mask that is a tensor of (batch, head, query, key)")
    elif attention_mask.dtype != torch.bool:
        position_bias = attention_mask if position_bias is None else attention_mask + position_bias
        attention_mask = None

    q, k, v = (tensor.transpose(1, 2) for tensor in (query, key, value))
    sinks = None if s_aux is None else s_aux.float()
    cap = softcap or 0.0
    out = attention(
        q, k, v, scale=scaling, causal=causal, soft_cap=cap, sinks=sinks, mask=attention_mask, bias=position_bias
    )
    return out, None


def _descendants(parent: type) -> Iterator[type]:
    for child in parent.__subclasses__():
        yield child
        yield from _descendants(child)


def register_attention(name: str = "kernelmill") -> str:
    """Registers the attention with transformers, and returns the name to give as `attn_implementation`."""
    import transformers
    from transformers.masking_utils import sdpa_mask

    verdicts: dict[type, bool] = {}

    def follows_conventions(config_class: type) -> bool:
        """transformers takes any registered name for any model, even one that would add our booleans to its scores."""
        if config_class not in verdicts:
            models: list[type[transformers.PreTrainedModel]] = list(_descendants(transformers.PreTrainedModel))
            # The configuration of a model's part may have no model of its own, but shares a folder with the whole.
            folder = config_class.__module__.rpartition(".")[0]
            owners = [model for model in models if model.config_class is config_class] or [
                model for model in models if model.__module__.rpartition(".")[0] == folder
            ]
            verdicts[config_class] = any(
                (model._supports_sdpa or model._supports_flash_attn) and model._can_set_attn_implementation()
                for model in owners
            )
        return verdicts[config_class]

    is_served = torch.compiler.assume_constant_result(follows_conventions)

    def make_mask(*arguments: object, **options: object) -> Tensor | None:
        config = options.get("config")
        if config is not None and not is_served(type(config)):
            raise NotImplementedError(
                f"the model of {type(config).__name__} has an attention of its own, which kernelmill's cannot replace"
            )
        return sdpa_mask(*arguments, **options)

    transformers.AttentionInterface.register(name, _attend)
    transformers.AttentionMaskInterface.register(name, make_mask)
    return name

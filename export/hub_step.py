"""One step of a causal model from transformers, with a cache that the caller keeps."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, PreTrainedModel
from transformers.pytorch_utils import Conv1D

from stegokit.carriers.text.kv_cache import MASKED_SCORE

_ATTENTION = "stegokit_cached"


@dataclass
class _Cache:
    past: tuple[Tensor, ...]  # keys and values alternately, each of shape (heads, slots, width)
    mask: Tensor  # of shape (new tokens, slots + new tokens)
    present: list[Tensor] = field(default_factory=list)


def _attend(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, *_: Any, step_cache: _Cache, **options: Any
) -> tuple[Tensor, None]:
    """Attend to the cache and the new tokens separately: concatenating would copy the cache."""
    (heads, count, width), shared_heads = query.shape[1:], key.shape[1]
    layer, scale, mask = len(step_cache.present), options.get("scaling") or width**-0.5, step_cache.mask
    past_key, past_value = step_cache.past[layer : layer + 2] or (key[0], value[0])
    step_cache.present += [key, value]
    if heads != shared_heads:
        query, mask = query.reshape(1, shared_heads, -1, width), mask.repeat(heads // shared_heads, 1)
    scores = torch.cat([query @ past_key.mT * scale, query @ key.mT * scale], 3) + mask
    old, new = scores.softmax(3).split([past_key.shape[1], count], 3)
    return (old @ past_value + new @ value).reshape(1, heads, count, width).transpose(1, 2), None


def _use_linear_layers(model: nn.Module) -> None:
    """Replace GPT-2's Conv1D, which exports with reshapes that keep an engine from fusing operators."""
    for name, layer in list(model.named_modules()):
        if isinstance(layer, Conv1D):
            linear = nn.Linear(layer.nx, layer.nf, device="meta")
            linear.weight, linear.bias = nn.Parameter(layer.weight.T.contiguous(), False), layer.bias
            model.set_submodule(name, linear)


class CausalStep(nn.Module):
    """Returns each token's next logits, and its keys and values. With no `past`, only those are valid."""

    mean_state: Tensor
    offset: Tensor

    def __init__(self, model: PreTrainedModel, mean_state: Tensor) -> None:
        """`mean_state` is subtracted from the last hidden state, whose outliers would spoil int8."""
        super().__init__()
        AttentionInterface.register(_ATTENTION, _attend)
        model.set_attn_implementation(_ATTENTION)
        _use_linear_layers(model)
        head = model.get_output_embeddings()
        self.body, self.words = model.base_model, head.weight
        self.register_buffer("mean_state", mean_state)
        self.register_buffer("offset", head(mean_state))

    def forward(
        self, tokens: Tensor, positions: Tensor, unused: Tensor, *past: Tensor
    ) -> tuple[Tensor, Tensor]:
        # New tokens at the same position belong to different texts of a beam, so they cannot see each other.
        order = torch.arange(tokens.shape[1])[None]
        unseen = ((positions >= positions.T) & (order != order.T)) * MASKED_SCORE
        cache = _Cache(past, torch.cat([unused, unseen], 1))
        states = self.body(input_ids=tokens, position_ids=positions, use_cache=False, step_cache=cache)
        centred = states.last_hidden_state[0] - self.mean_state
        return nn.functional.linear(centred, self.words, self.offset), torch.cat(cache.present)

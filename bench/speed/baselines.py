"""The speed of two published methods, with random weights in eager PyTorch: bits a second, by operation."""

from functools import cache
from itertools import accumulate

import torch
from torch import Tensor, nn
from transformers import DynamicCache, GPT2Config, GPT2LMHeadModel

from stegokit.bench.speed.timing import measure

_SIDE, _PLANES, _WIDTH = 512, 8, 32
_STEGANOGAN_BPP = 1.94  # what ideal error correction would leave of its 8 bit planes
_DISCOP_BITS = 4.04  # in a token
_CONTEXT = 16  # tokens; a short context favours the baseline


class _DenseNetwork(nn.Module):
    def __init__(self, message_planes: int, outputs: int) -> None:
        super().__init__()
        *hidden, last = accumulate((_WIDTH + message_planes, _WIDTH, _WIDTH))
        self.hidden = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(inputs, _WIDTH, 3, padding=1), nn.LeakyReLU(inplace=True), nn.BatchNorm2d(_WIDTH)
            )
            for inputs in (3, *hidden)
        )
        self.last = nn.Conv2d(last, outputs, 3, padding=1)

    def forward(self, picture: Tensor, *message: Tensor) -> Tensor:
        features = [self.hidden[0](picture), *message]
        for layer in self.hidden[1:]:
            features.append(layer(torch.cat(features, 1)))
        output: Tensor = self.last(torch.cat(features, 1))
        return output


@cache
@torch.inference_mode()
def steganogan(threads: int) -> dict[str, float]:
    """SteganoGAN's dense encoder and decoder, the baseline for pictures."""
    torch.set_num_threads(threads)
    encoder, decoder = _DenseNetwork(_PLANES, 3).eval(), _DenseNetwork(0, _PLANES).eval()
    picture, bits = torch.rand(1, 3, _SIDE, _SIDE), torch.rand(1, _PLANES, _SIDE, _SIDE).round()
    calls = {"embed": lambda: picture + encoder(picture, bits), "extract": lambda: decoder(picture)}
    return {name: _STEGANOGAN_BPP * _SIDE**2 / measure(call, 3).p50 for name, call in calls.items()}


@cache
@torch.inference_mode()
def discop(threads: int) -> dict[str, float]:
    """One cached step of GPT-2, the baseline for text. Discop's sender and receiver both take one a token."""
    torch.set_num_threads(threads)
    model, tokens = GPT2LMHeadModel(GPT2Config()).eval(), torch.zeros(1, _CONTEXT, dtype=torch.long)
    model(tokens, past := DynamicCache())
    return dict.fromkeys(
        ("embed", "extract"), _DISCOP_BITS / measure(lambda: model(tokens[:, :1], past), 20).p50
    )

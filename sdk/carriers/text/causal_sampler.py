"""One text by a causal language model."""

import copy
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from typing_extensions import Self

from stegokit.arrays import Floats
from stegokit.carriers.text.kv_cache import KvCache
from stegokit.carriers.text.sampler import Rng, TokenSampler
from stegokit.carriers.text.units import ascii_punctuation

if TYPE_CHECKING:
    from stegokit.carriers.text.causal import CausalCodec

_MAX_RUN = 32  # characters without a space: re-wrapping could split a much longer run
_SENTENCE_END = re.compile(r"\s[(\"]?(?!vs\.|etc\.)(?:[a-z']{2,}|[^\W\d_]{5,})[.?!][\")]*\Z")
_UNCLOSED = re.compile(r"(?:(?<!\S)\"[^\"\n]*|\([^)\n]*)\Z")
_TAIL_LENGTH = 300  # characters
_REPETITION_PENALTY = 2.0  # off a logit for each repeat of a trigram, because a loop carries no bits
_MAX_REPEATS_COUNTED = 8


class CausalSampler(TokenSampler):
    def __init__(
        self, codec: "CausalCodec", prompt: str, min_p: float, rng: Rng, instruction: Sequence[int] = ()
    ) -> None:
        """The model reads `instruction`, which is not part of the text, and then `prompt`, which is."""
        super().__init__(codec.tokens, min_p, rng)
        self._codec, self.prompt = codec, prompt
        graph = codec.bundle.graph(codec.step_graph)
        self._cache = KvCache(codec.engine, codec.step_graph, graph, pinned=len(instruction))
        self._pending = [*(instruction or [codec.settings.start_token]), *codec.tokeniser.encode(prompt)]
        self._text = self._tail = prompt
        self._pair = (codec.settings.start_token,) * 2
        self._followers: dict[tuple[int, int], list[int]] = {}

    @property
    def beam_width(self) -> int:
        """The beam narrows as the window fills, and is one text when that slides."""
        return max(1, min(self.max_beam_width, self._cache.free_slots))

    def fork(self) -> Self:
        twin = super().fork()
        twin._cache, twin._followers = copy.copy(self._cache), self._followers.copy()
        return twin

    def logits(self) -> Floats:
        return self._restrict(self._cache.feed(self._pending))

    def logits_of(self, forks: Sequence[Self]) -> list[Floats]:
        if len(forks) == 1:
            return super().logits_of(forks)
        logits = KvCache.feed_forks([fork._cache for fork in forks], [fork._pending[0] for fork in forks])
        return [fork._restrict(row) for fork, row in zip(forks, logits, strict=True)]

    def _restrict(self, logits: Floats) -> Floats:
        logits = logits + self._codec.bias
        np.subtract.at(logits, self._followers.get(self._pair, []), _REPETITION_PENALTY)
        run = len(re.split(r"\s", self._tail[-_MAX_RUN:])[-1])
        if run > _MAX_RUN // 2:
            logits[self._codec.run_lengths > _MAX_RUN - run] = -np.inf
        return logits

    def _write(self, token: int) -> bool:
        self._pending, spelling = [token], self._codec.spellings[token]
        self._text += spelling
        if spelling.startswith(" "):
            self._followers[self._pair] = [
                *self._followers.get(self._pair, [])[-_MAX_REPEATS_COUNTED:],
                token,
            ]
        self._pair = self._pair[1], token
        self._tail = self._tail[-_TAIL_LENGTH:] + ascii_punctuation(spelling)
        line = self._tail.rstrip("\n")
        return bool(_SENTENCE_END.search(line[-2 * _MAX_RUN :])) and not _UNCLOSED.search(line)

    @property
    def text(self) -> str:
        return self._text.strip()

"""A pretrained causal language model as a writer."""

import copy
import re
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt
from typing_extensions import Self

from stegokit.arrays import Floats
from stegokit.caching import cached_property
from stegokit.carriers.results import StegoText
from stegokit.carriers.spec import Option
from stegokit.carriers.text.bpe import TOKENS_FILE, BpeTokeniser
from stegokit.carriers.text.codec import TextCodec, WriterSettings, text_spec
from stegokit.carriers.text.kv_cache import KvCache
from stegokit.carriers.text.sampler import Rng, TokenSampler, TokenUnits, with_retries
from stegokit.carriers.text.units import ascii_punctuation, is_portable, normalise, split_units
from stegokit.crypto.keys import Key
from stegokit.errors import InputError

MAX_PROMPT_UNITS = 300
_MAX_PROMPT_LENGTH = 4000
_MAX_RUN = 32  # characters without a space: re-wrapping could split a much longer run
# Prose only. Markup would lead the model into code and tables, and some of it does not survive pasting.
_PROSE = re.compile(r"(?: ?(?:[^\W_]|[!\"$%&'(),.:;?£€-])*\n{0,2})")
_SENTENCE_END = re.compile(r"\s[(\"]?(?!vs\.|etc\.)(?:[a-z']{2,}|[^\W\d_]{5,})[.?!][\")]*\Z")
_UNCLOSED = re.compile(r"(?:(?<!\S)\"[^\"\n]*|\([^)\n]*)\Z")
_TAIL_LENGTH = 300  # characters
_REPETITION_PENALTY = 2.0  # off a logit for each repeat of a trigram, because a loop carries no bits
_MAX_REPEATS_COUNTED = 8


class CausalSettings(WriterSettings):
    start_token: NonNegativeInt


class CausalCodec(TextCodec):
    """Writes connected prose with a language model from `stegokit export --from-hub`."""

    spec = text_spec("causal", Option("prompt", "How a causal model's text begins."))

    def embed(
        self,
        message: bytes,
        key: Key,
        *,
        prompt: str | None = None,
        coder: str = "race",
        fluency: float | None = None,
        min_p: float | None = None,
        compress: bool = True,
    ) -> StegoText:
        """As `TextCodec.embed`. The text begins with `prompt`, which must be sent with the rest."""
        sampler = partial(self.sampler, prompt=prompt, min_p=min_p)
        return self.embed_from(sampler, message, key, coder, compress, fluency)

    def sample(self, words: int = 100, *, prompt: str | None = None, min_p: float | None = None) -> str:
        """As `TextCodec.sample`, and `prompt` is as for `embed`."""
        return with_retries(lambda: self.sampler(prompt=prompt, min_p=min_p).sample_text(words))

    def sampler(
        self, *, prompt: str | None = None, min_p: float | None = None, rng: Rng = None
    ) -> TokenSampler:
        return _CausalSampler(self, _clean_prompt(prompt or ""), self.settings.choose_min_p(min_p), rng)

    @cached_property
    def settings(self) -> CausalSettings:
        return self.bundle.settings(CausalSettings)

    @cached_property
    def tokeniser(self) -> BpeTokeniser:
        return self.bundle.record(TOKENS_FILE, BpeTokeniser)

    @cached_property
    def spellings(self) -> list[str]:
        return self.tokeniser.spellings()

    @cached_property
    def tokens(self) -> TokenUnits:
        return TokenUnits(self.spellings, whole_words=False)

    @cached_property
    def bias(self) -> Floats:
        prose = [
            bool(normalise(text) and _PROSE.fullmatch(ascii_punctuation(text)) and is_portable(text))
            for text in self.spellings
        ]
        return np.where(prose, np.float32(0), np.float32(-np.inf))

    @cached_property
    def run_lengths(self) -> NDArray[np.int64]:
        """The characters that each token adds before its first space."""
        return np.array([len(re.split(r"\s", text)[0]) for text in self.spellings])


def _clean_prompt(prompt: str) -> str:
    if not isinstance(prompt, str) or re.search("[\ud800-\udfff]", prompt):
        raise InputError("The prompt must be a string of valid Unicode.")
    if len(prompt) > _MAX_PROMPT_LENGTH or len(split_units(prompt)) > MAX_PROMPT_UNITS:
        raise InputError(
            f"The prompt is past the limit of {MAX_PROMPT_UNITS} words and marks, "
            f"or {_MAX_PROMPT_LENGTH:,} characters."
        )
    if not is_portable(prompt):
        raise InputError("The prompt has a character newer than Unicode 3.2, which a receiver might misread.")
    # Drop trailing spaces: the next token starts with its own.
    return prompt.removeprefix("\ufeff").replace("\r\n", "\n").lstrip().rstrip(" ")


class _CausalSampler(TokenSampler):
    def __init__(self, codec: CausalCodec, prompt: str, min_p: float, rng: Rng) -> None:
        super().__init__(codec.tokens, min_p, rng)
        self._codec, self.prompt = codec, prompt
        self._cache = KvCache(codec.engine, codec.step_graph, codec.bundle.graph(codec.step_graph))
        self._pending = [codec.settings.start_token, *codec.tokeniser.encode(prompt)]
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

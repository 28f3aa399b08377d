"""Token-by-token sampling from a writer (a language model): all that a coder needs from one."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf, log, log2
from typing import ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from stegokit.arrays import Floats
from stegokit.carriers.text.units import SENTENCE_ENDS, WORD, first_unit, normalise, unit_blocks
from stegokit.errors import InputError, ModelError

Ids = NDArray[np.intp]
Rng = np.random.Generator | None  # None seeds one from the operating system
MAX_SENTENCE_TOKENS = 1000
_Written = TypeVar("_Written")
_RETRIES = 2
_MAX_SAMPLE_WORDS = 10**6
_LOWEST_LOGIT = np.finfo(np.float32).min


class StuckError(ModelError):
    def __init__(
        self,
        text: str = "The writer is stuck: it repeats itself or never ends a sentence, and so carries "
        "nothing. Try another prompt, a lower min_p or another model.",
    ) -> None:
        super().__init__(text)


def with_retries(write: Callable[[], _Written]) -> _Written:
    """Start again after `StuckError`. Even a good writer sometimes loops, as in an endless list."""
    for _ in range(_RETRIES):
        with suppress(StuckError):
            return write()
    return write()


class TokenUnits:
    """A writer's tokens as the receiver sees them. A token's first unit decides its race position."""

    def __init__(self, texts: Sequence[str], *, whole_words: bool) -> None:
        self.whole_words = whole_words  # every token is one unit, and no two are the same
        self.pieces = [normalise(text) for text in texts]
        self.blocks = np.frombuffer(unit_blocks([*map(first_unit, self.pieces)]), np.uint64).reshape(-1, 2)
        # Whether each token can extend a word.
        self.continuing = np.array([WORD.match(piece) is not None for piece in self.pieces])
        self.ending = np.array([any(mark in piece for mark in SENTENCE_ENDS) for piece in self.pieces])


class TokenSampler(ABC):
    """Writes one text. `probs` gives the next token's distribution, and `append` adds a token."""

    prompt = ""
    max_beam_width: ClassVar[int] = 8
    default_fluency: ClassVar[float] = 0.85
    bits_left = inf  # of the frame. The coder sets it, so that a writer can tell when to close
    penalty_bits = 0.0  # what a search should pay for going on from here, beside the next token's surprisal

    def __init__(self, tokens: TokenUnits, min_p: float, rng: Rng = None) -> None:
        self.tokens, self.rng = tokens, rng or np.random.default_rng()
        self.surprisal = 0.0  # in bits: the sum of -log2(probability) over the tokens so far
        self._log_min_p = log(min_p) if min_p else -inf
        self._sentence_tokens = 0

    @abstractmethod
    def logits(self) -> Floats:
        """Run the model, once a token. Tokens that may not be written have minus infinity."""

    @abstractmethod
    def _write(self, token: int) -> bool:
        """Add a token, and say whether it ends a sentence."""

    @property
    @abstractmethod
    def text(self) -> str: ...

    @property
    def beam_width(self) -> int:
        """How many forks can take the next step together."""
        return self.max_beam_width

    def fork(self) -> Self:
        """A copy that goes on by itself. A subclass must replace its state, never change it in place."""
        return copy.copy(self)

    def logits_of(self, forks: Sequence[Self]) -> list[Floats]:
        """`logits` of every fork that is still wanted, in one batch if the model allows."""
        return [fork.logits() for fork in forks]

    def probs(self) -> tuple[Ids, Floats]:
        return self.probs_from(self.logits())

    def probs_from(self, logits: Floats) -> tuple[Ids, Floats]:
        best = logits.max()
        if not -inf < best < inf:
            raise ModelError("The writer gave no usable probabilities: train or export it again.")
        ids = (logits >= max(best + self._log_min_p, _LOWEST_LOGIT)).nonzero()[0]
        weights = np.exp(np.maximum(logits[ids] - best, -60))
        return ids, weights / weights.sum()

    def append(self, token: int, probability: float = 1.0) -> bool:
        self.surprisal -= log2(probability)
        ended = self._write(token)
        self._sentence_tokens = 0 if ended else self._sentence_tokens + 1
        if self._sentence_tokens > MAX_SENTENCE_TOKENS:
            raise StuckError
        return ended

    def draw(self, weights: NDArray[np.floating]) -> int:
        """A random index, in proportion to `weights`. It carries no message."""
        totals = weights.cumsum(dtype=np.float64)
        return int(totals.searchsorted(self.rng.random() * totals[-1]))

    def sample_token(self) -> bool:
        ids, probs = self.probs()
        index = self.draw(probs)
        return self.append(int(ids[index]), probs[index])

    def sample_text(self, words: int) -> str:
        """Whole sentences, until there are this many words."""
        if not isinstance(words, int) or not 0 < words <= _MAX_SAMPLE_WORDS:
            raise InputError(f"words must be a whole number from 1 to {_MAX_SAMPLE_WORDS:,}.")
        self._sample_words(words)
        return self.text

    def _sample_words(self, words: int) -> None:
        missing = words
        while missing > 0:
            # A token adds a word at most, so there is no need to count them after each sentence.
            for _ in range(missing - 1):
                self.sample_token()
            while not self.sample_token():
                pass
            missing = words - len(self.text.split())

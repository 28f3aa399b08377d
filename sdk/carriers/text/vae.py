"""A variational autoencoder (VAE) as a writer. Each sentence is decoded from a fresh latent."""

from collections.abc import Sequence
from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, PositiveFloat
from typing_extensions import Self

from stegokit.arrays import Floats
from stegokit.caching import cached_property
from stegokit.carriers.results import StegoText
from stegokit.carriers.spec import Option
from stegokit.carriers.text.codec import TextCodec, WriterSettings, text_spec
from stegokit.carriers.text.receiver import LoadVocabulary
from stegokit.carriers.text.sampler import Rng, TokenSampler, TokenUnits, with_retries
from stegokit.carriers.text.units import MARKS, SENTENCE_ENDS, is_portable
from stegokit.carriers.text.vocabulary import LINE_END, VOCABULARY_FILE, Vocabulary
from stegokit.crypto.keys import Key
from stegokit.errors import InputError
from stegokit.runtime.engine import FloatTensors

MAX_BATCH = 16  # rows of the step graph, and of a beam
_MAX_LIKE_LENGTH = 10_000  # characters
_FUNCTION_WORDS = 100  # the commonest words, which may repeat freely
_REPETITION_PENALTY = 5  # subtracted from a logit


class VaeSettings(WriterSettings):
    like_strength: NonNegativeFloat
    avoid: tuple[str, ...]
    damp: dict[str, PositiveFloat]


class VaeCodec(TextCodec):
    """Writes short, unconnected sentences, as `text-vae` does."""

    spec = text_spec("text", Option("like", "A sentence for text-vae to resemble."))
    coders = ("race", "beam", "greedy")

    def embed(
        self,
        message: bytes,
        key: Key,
        *,
        about: str | None = None,
        like: str | None = None,
        coder: str = "race",
        fluency: float | None = None,
        min_p: float | None = None,
        compress: bool = True,
    ) -> StegoText:
        """As `TextCodec.embed`. The sentences are steered towards the subject of the sentence `like`."""
        if about is not None:
            raise self._takes_no_instruction()
        return self.embed_from(
            lambda: self.sampler(like=like, min_p=min_p), message, key, coder, compress, fluency
        )

    def sample(self, words: int = 100, *, like: str | None = None, min_p: float | None = None) -> str:
        """As `TextCodec.sample`, and `like` is as for `embed`."""
        return with_retries(lambda: self.sampler(like=like, min_p=min_p).sample_text(words))

    def sampler(
        self, *, like: str | None = None, min_p: float | None = None, rng: Rng = None
    ) -> TokenSampler:
        latent_mean = None if like is None else self._latent_mean(like)
        return _VaeSampler(self, latent_mean, self.settings.choose_min_p(min_p), rng)

    @property
    def _greedy_vocabulary(self) -> LoadVocabulary:
        return lambda: self.vocabulary

    def input_shape(self, name: str) -> tuple[int, ...]:
        return self.bundle.graph(self.step_graph).inputs[name].min

    @cached_property
    def settings(self) -> VaeSettings:
        return self.bundle.settings(VaeSettings)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self.bundle.record(VOCABULARY_FILE, Vocabulary)

    @cached_property
    def tokens(self) -> TokenUnits:
        return TokenUnits([f" {word}" for word in self.vocabulary.words], whole_words=True)

    @cached_property
    def bias(self) -> Floats:
        """Added to the logits: masks words that are not one unit, and applies `avoid` and `damp`."""
        writable, bias = self.vocabulary.writable, np.full(len(self.vocabulary.words), -np.inf, np.float32)
        for word in writable.keys() - set(self.settings.avoid):
            if is_portable(self.vocabulary.words[writable[word]]):
                bias[writable[word]] = log(self.settings.damp.get(word, 1))
        return bias

    @cached_property
    def bias_without_marks(self) -> Floats:
        return np.where([word in MARKS for word in self.vocabulary.words], np.float32(-np.inf), self.bias)

    def _latent_mean(self, sentence: str) -> Floats:
        """The posterior mean, scaled to `like_strength`. Unscaled, it is too near zero to steer much."""
        if not isinstance(sentence, str) or not sentence.strip() or len(sentence) > _MAX_LIKE_LENGTH:
            raise InputError(f"like must be a string of 1 to {_MAX_LIKE_LENGTH:,} characters.")
        limit = self.bundle.graph("encoder").inputs["pieces"].max[1]
        pieces = self.vocabulary.wordpiece.encode(sentence, limit)
        mean = self.engine.run("encoder", {"pieces": np.array([pieces], np.int64)})["latent_mean"]
        latent_mean: Floats = mean * np.float32(self.settings.like_strength / (np.linalg.norm(mean) or 1))
        return latent_mean


class _VaeSampler(TokenSampler):
    max_beam_width = MAX_BATCH

    def __init__(self, codec: VaeCodec, latent_mean: Floats | None, min_p: float, rng: Rng) -> None:
        super().__init__(codec.tokens, min_p, rng)
        self._codec, self._latent_mean = codec, latent_mean
        self._zero_state = np.zeros(codec.input_shape("hidden"), np.float32)
        self._text = ""
        self._begin_sentence()

    def _begin_sentence(self) -> None:
        self._words: tuple[int, ...] = ()
        self._bias = self._codec.bias_without_marks
        latent = self.rng.standard_normal(self._codec.input_shape("latent"), np.float32)
        if self._latent_mean is not None:
            latent += self._latent_mean
        self._inputs: dict[str, NDArray[Any]] = {"word": np.array([LINE_END], np.int64), "latent": latent}
        self._inputs["hidden"] = self._inputs["cell"] = self._zero_state

    def logits(self) -> Floats:
        return self._take_row(self._codec.engine.run(self._codec.step_graph, self._inputs), 0)

    def logits_of(self, forks: Sequence[Self]) -> list[Floats]:
        codec = self._codec
        if len(forks) > codec.bundle.graph(codec.step_graph).inputs["word"].max[0]:
            return super().logits_of(forks)
        inputs = {name: np.concatenate([fork._inputs[name] for fork in forks]) for name in self._inputs}
        outputs = codec.engine.run(codec.step_graph, inputs)
        return [fork._take_row(outputs, row) for row, fork in enumerate(forks)]

    def _take_row(self, outputs: FloatTensors, row: int) -> Floats:
        state = {"hidden": outputs["next_hidden"][row, None], "cell": outputs["next_cell"][row, None]}
        self._inputs = self._inputs | state
        logits: Floats = outputs["logits"][row] + self._bias
        if self._latent_mean is not None:
            # Without a penalty, a steered sentence repeats its topic word.
            logits[[word for word in self._words if word >= _FUNCTION_WORDS]] -= _REPETITION_PENALTY
        return logits

    def _write(self, token: int) -> bool:
        vocabulary = self._codec.vocabulary
        self._words += (token,)
        self._inputs = self._inputs | {"word": np.array([token], np.int64)}
        word = vocabulary.words[token]
        if word not in SENTENCE_ENDS:
            self._bias = self._codec.bias_without_marks if word in MARKS else self._codec.bias
            return False
        self._text += f" {vocabulary.sentence(self._words)}"
        self._begin_sentence()
        return True

    @property
    def text(self) -> str:
        return self._text[1:]

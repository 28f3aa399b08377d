"""A variational autoencoder (VAE) as a writer. Each sentence is decoded from a fresh latent."""

from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, PositiveFloat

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
    coders = ("race", "greedy")

    def embed(
        self,
        message: bytes,
        key: Key,
        *,
        like: str | None = None,
        coder: str = "race",
        min_p: float | None = None,
        compress: bool = True,
    ) -> StegoText:
        """As `TextCodec.embed`. The sentences are steered towards the subject of the sentence `like`."""
        return self.embed_from(lambda: self.sampler(like=like, min_p=min_p), message, key, coder, compress)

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
    def __init__(self, codec: VaeCodec, latent_mean: Floats | None, min_p: float, rng: Rng) -> None:
        super().__init__(codec.tokens, min_p, rng)
        self._codec, self._latent_mean = codec, latent_mean
        self._zero_state = np.zeros(codec.input_shape("hidden"), np.float32)
        self._sentences: list[str] = []
        self._begin_sentence()

    def _begin_sentence(self) -> None:
        self._words: list[int] = []
        self._bias = self._codec.bias_without_marks
        latent = self.rng.standard_normal(self._codec.input_shape("latent"), np.float32)
        if self._latent_mean is not None:
            latent += self._latent_mean
        self._inputs: dict[str, NDArray[Any]] = {"word": np.array([LINE_END], np.int64), "latent": latent}
        self._inputs["hidden"] = self._inputs["cell"] = self._zero_state

    def logits(self) -> Floats:
        outputs = self._codec.engine.run(self._codec.step_graph, self._inputs)
        self._inputs["hidden"], self._inputs["cell"] = outputs["next_hidden"], outputs["next_cell"]
        logits: Floats = outputs["logits"][0] + self._bias
        if self._latent_mean is not None:
            # Without a penalty, a steered sentence repeats its topic word.
            logits[[word for word in self._words if word >= _FUNCTION_WORDS]] -= _REPETITION_PENALTY
        return logits

    def _write(self, token: int) -> bool:
        vocabulary = self._codec.vocabulary
        self._words.append(token)
        self._inputs["word"][0] = token
        word = vocabulary.words[token]
        if word not in SENTENCE_ENDS:
            self._bias = self._codec.bias_without_marks if word in MARKS else self._codec.bias
            return False
        self._sentences.append(vocabulary.sentence(self._words))
        self._begin_sentence()
        return True

    @property
    def text(self) -> str:
        return " ".join(self._sentences)

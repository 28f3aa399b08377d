"""The sentence VAE as a writer: each sentence is decoded from a fresh latent."""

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
from stegokit.carriers.text.frame import Payload
from stegokit.carriers.text.greedy import write_greedy
from stegokit.carriers.text.race_encoder import RaceEncoder
from stegokit.carriers.text.receiver import read_text
from stegokit.carriers.text.sampler import TokenSampler, TokenUnits, with_retries
from stegokit.carriers.text.units import MARKS, SENTENCE_ENDS, is_portable
from stegokit.carriers.text.vocabulary import LINE_END, Vocabulary
from stegokit.carriers.text.wordpiece import WordPiece
from stegokit.crypto.keys import Key
from stegokit.errors import InputError
from stegokit.media.source import Source

CODERS = ("race", "greedy")
_MAX_LIKE_LENGTH = 10_000  # characters
_FUNCTION_WORDS = 100  # the commonest
_REPETITION_PENALTY = 5


class VaeSettings(WriterSettings):
    like_strength: NonNegativeFloat
    avoid: tuple[str, ...]
    damp: dict[str, PositiveFloat]


class VaeCodec(TextCodec):
    spec = text_spec("text", Option("like", "A sentence for text-vae to resemble."))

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
        """Write sentences that carry `message`, and that lean towards the sentence `like`.

        A higher `min_p` gives plainer sentences, and more of them.
        """
        if coder not in CODERS:
            raise InputError(f"There is no coder {coder!r}: choose from {', '.join(CODERS)}.")

        def write(payload: Payload) -> str:
            sampler = self.sampler(like=like, min_p=min_p)
            if coder == "greedy":
                return write_greedy(sampler, payload)
            return RaceEncoder(sampler, payload, self.settings.tables).write()

        return self._embed(message, key, compress, write)

    def _read(self, source: Source, key: Key) -> bytes:
        return read_text(source.text, key, lambda: self.vocabulary)

    def sample(self, words: int = 100, *, like: str | None = None, min_p: float | None = None) -> str:
        """Ordinary text that carries nothing: whole sentences, of at least this many words."""
        return with_retries(lambda: self.sampler(like=like, min_p=min_p).sample_text(words))

    def sampler(self, *, like: str | None = None, min_p: float | None = None) -> TokenSampler:
        """The writer at the start of a text."""
        latent_mean = None if like is None else self._latent_mean(like)
        return _VaeSampler(self, latent_mean, self.settings.choose_min_p(min_p))

    def input_shape(self, name: str) -> tuple[int, ...]:
        return self.bundle.graph(self.step_graph).inputs[name].min

    @cached_property
    def settings(self) -> VaeSettings:
        return self.bundle.settings(VaeSettings)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.of(self.bundle)

    @cached_property
    def tokens(self) -> TokenUnits:
        return TokenUnits([f" {word}" for word in self.vocabulary.words], whole_words=True)

    @cached_property
    def bias(self) -> Floats:
        """Added to the logits: bars what the receiver could not read back, and applies the recipe's taste."""
        writable, bias = self.vocabulary.writable, np.full(len(self.vocabulary.words), -np.inf, np.float32)
        for word in writable.keys() - set(self.settings.avoid):
            if is_portable(self.vocabulary.words[writable[word]]):
                bias[writable[word]] = log(self.settings.damp.get(word, 1))
        return bias

    @cached_property
    def bias_without_marks(self) -> Floats:
        return np.where([word in MARKS for word in self.vocabulary.words], np.float32(-np.inf), self.bias)

    @cached_property
    def _splitter(self) -> WordPiece:
        return WordPiece(self.vocabulary.pieces, cased=self.vocabulary.cased_pieces)

    def _latent_mean(self, sentence: str) -> Floats:
        """The posterior's mean, lengthened: as it stands it is too near the prior's to steer much."""
        if not isinstance(sentence, str) or not sentence.strip() or len(sentence) > _MAX_LIKE_LENGTH:
            raise InputError(
                f"like must be a sentence, as a string of at most {_MAX_LIKE_LENGTH:,} characters."
            )
        pieces = self._splitter.encode(sentence, self.bundle.graph("encoder").inputs["pieces"].max[1])
        mean = self.engine.run("encoder", {"pieces": np.array([pieces], np.int64)})["latent_mean"]
        latent_mean: Floats = mean * np.float32(self.settings.like_strength / (np.linalg.norm(mean) or 1))
        return latent_mean


class _VaeSampler(TokenSampler):
    def __init__(self, codec: VaeCodec, latent_mean: Floats | None, min_p: float) -> None:
        super().__init__(codec.tokens, min_p)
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
            # A steered sentence would name its topic again and again.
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

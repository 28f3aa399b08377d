"""A pretrained causal language model as a writer."""

import re
from functools import partial

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt

from stegokit.arrays import Floats
from stegokit.caching import cached_property
from stegokit.carriers.results import StegoText
from stegokit.carriers.spec import Option
from stegokit.carriers.text.bpe import TOKENS_FILE, BpeTokeniser
from stegokit.carriers.text.causal_sampler import CausalSampler
from stegokit.carriers.text.chat import CHAT_MIN_P, ChatMasks, ChatSampler, ChatTemplate
from stegokit.carriers.text.codec import TextCodec, WriterSettings, text_spec
from stegokit.carriers.text.sampler import Rng, TokenSampler, TokenUnits, with_retries
from stegokit.carriers.text.units import ascii_punctuation, is_portable, normalise, split_units
from stegokit.crypto.keys import Key
from stegokit.errors import InputError

MAX_PROMPT_UNITS = 300
_MAX_PROMPT_LENGTH = 4000
# Prose only. Markup would lead the model into code and tables, and some of it does not survive pasting.
_PROSE = re.compile(r"(?: ?(?:[^\W_]|[!\"$%&'(),.:;?£€-])*\n{0,2})")


class CausalSettings(WriterSettings):
    start_token: NonNegativeInt
    chat: ChatTemplate | None = None  # of an instruction-tuned model


class CausalCodec(TextCodec):
    """Writes connected prose with a language model from `stegokit export --from-hub`."""

    spec = text_spec("causal", Option("prompt", "How a causal model's text begins."))

    def embed(
        self,
        message: bytes,
        key: Key,
        *,
        about: str | None = None,
        prompt: str | None = None,
        coder: str | None = None,
        fluency: float | None = None,
        min_p: float | None = None,
        compress: bool = True,
    ) -> StegoText:
        """As `TextCodec.embed`. The text begins with `prompt`, which must be sent with the rest."""
        sampler = partial(self.sampler, about=about, prompt=prompt, min_p=min_p)
        if coder is None:
            coder = "race" if about is None else "beam"
        return self.embed_from(sampler, message, key, coder, compress, fluency)

    def sample(
        self,
        words: int = 100,
        *,
        about: str | None = None,
        prompt: str | None = None,
        min_p: float | None = None,
    ) -> str:
        """As `TextCodec.sample`, and `about` and `prompt` are as for `embed`."""
        return with_retries(lambda: self.sampler(about=about, prompt=prompt, min_p=min_p).sample_text(words))

    def sampler(
        self,
        *,
        about: str | None = None,
        prompt: str | None = None,
        min_p: float | None = None,
        rng: Rng = None,
    ) -> TokenSampler:
        if about is None:
            return CausalSampler(self, _clean_prompt(prompt or ""), self.settings.choose_min_p(min_p), rng)
        if self.settings.chat is None:
            raise self._takes_no_instruction()
        if prompt is not None:
            raise InputError("Give about or prompt, not both.")
        min_p = self.settings.choose_min_p(CHAT_MIN_P if min_p is None else min_p)
        return ChatSampler(self, self.settings.chat, about, min_p, rng)

    @cached_property
    def chat_masks(self) -> ChatMasks:
        return ChatMasks(self.tokeniser, self.spellings)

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

"""An instruction-tuned model, asked in private for a text, and kept to the body of that text."""

import re
from math import log2
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt

from stegokit.arrays import Floats
from stegokit.carriers.text.bpe import BpeTokeniser
from stegokit.carriers.text.causal_sampler import CausalSampler
from stegokit.carriers.text.sampler import Rng, StuckError
from stegokit.errors import InputError
from stegokit.runtime.manifest import Record

if TYPE_CHECKING:
    from stegokit.carriers.text.causal import CausalCodec

MAX_ABOUT_LENGTH = 1000  # characters
CHAT_MIN_P = 0.003
_REQUEST = "Write {about}\n\nWrite it in the first person, in plain paragraphs, with specific details."
# The answer is begun for the model, or it would start with "Sure!", a subject line or "Dear [Name]".
_GREETING, _PREAMBLE = "Hi,", "Here it is:"
_IS_LETTER = re.compile(
    r"\b(e-?mail|letter|message|note|text|reply|invitation|postcard|card)\b", re.IGNORECASE
)

_SIGN_OFFS = (
    "Best",
    "Sincerely",
    "Regards",
    "Kind",
    "Warm",
    "Warmly",
    "Yours",
    "Cheers",
    "Love",
    "Respectfully",
)
_HEADINGS = ("Dear", "Hi", "Hello", "Hey", "Subject", "Title", "Note", "P", "Here", "Sure", "Certainly")
_LETTER_CLOSERS = ("Thank", "Thanks", "Please", "Let", "Looking", "Hope")
_OTHER_CLOSERS = ("Overall", "Ultimately", "Looking", "Finally")
_CLOSING = re.compile(
    r"(look(ing)? forward|let me know|thanks? (you )?(so much )?(again|for your|in advance)"
    r"|hesitate|feel free|take care|in conclusion|talk soon)\Z",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"\bI( can't| cannot| won't| will not|( am|'m) (unable|not able) to) "
    r"(assist|help|comply|fulfil+|write|provide)( you)?( with)? (that|this|your) ?(request|[.,])"
    r"|\bas an?( \w+){0,4} AI\b|\bI( am|'m) an? (AI|language model)\b",
    re.IGNORECASE,
)
# Placeholders, remarks to the user, and the name by which SmolLM2's template calls the model.
_CHATTER = re.compile(
    r"\b(XYZ|ABC|XX|Smol(?![a-z])|(?i:insert name|(best|kind|warm) (regards|wishes)|first.person"
    r"|here(?: is|'s) (a|an|the|your) (draft|revised|sample|example|e-?mail|letter|note)))"
)
_CHECKED_LENGTH = 80  # characters at the end of the text
_HEADING_LENGTH = 40  # characters at its start, where a colon would make a heading
_CLOSING_BITS = 30  # of the frame: about what a closing sentence carries
_BITS_A_WORD = 2  # about: a text with no message closes at the same pace
_CLOSING_PENALTY = 10.0  # bits, for a closing phrase that comes too early or again
_CLOSING_BOOST = 3.0  # on the logits of words that begin a closing sentence, once the text may close
_WISH_TO_END = 0.1  # the probability of ending or signing off at which the text ends
_OVERTIME = 30  # tokens past the frame, after which any sentence may be the last
_OVERTIME_BEAM_WIDTH = 2


class ChatTemplate(Record):
    """The tokens around a user's one message, and the token with which the model ends its answer."""

    before: tuple[NonNegativeInt, ...]
    after: tuple[NonNegativeInt, ...]
    end_token: NonNegativeInt

    def context(self, about: str, tokeniser: BpeTokeniser) -> list[int]:
        """All that the model reads before the text. `about` is plain text, so it holds no special token."""
        if not isinstance(about, str) or not re.search(r"\w", about) or re.search("[\ud800-\udfff]", about):
            raise InputError(
                'about must say what to write, as in "an e-mail to my landlord about the boiler".'
            )
        if len(about) > MAX_ABOUT_LENGTH:
            raise InputError(f"about is past the limit of {MAX_ABOUT_LENGTH:,} characters: shorten it.")
        subject = re.sub(r"(?i)\A(please )?write ", "", about.strip()).removesuffix(".")
        request = tokeniser.encode(_REQUEST.format(about=f"{subject}."))
        start = tokeniser.encode(_GREETING if _IS_LETTER.search(about) else _PREAMBLE)
        # Two tokens, as in running text. One token for both line breaks is what ends a document.
        return [*self.before, *request, *self.after, *start, *tokeniser.encode("\n") * 2]


class ChatMasks:
    """Sets of tokens, each as a boolean array over the vocabulary."""

    def __init__(self, tokeniser: BpeTokeniser, spellings: list[str]) -> None:
        def matching(pattern: str) -> NDArray[np.bool_]:
            return np.array([*map(bool, map(re.compile(pattern).search, spellings))])

        def beginning(words: tuple[str, ...]) -> NDArray[np.bool_]:
            return np.isin(np.arange(len(spellings)), [tokeniser.encode(word)[0] for word in words])

        self.brackets, self.colons = matching(r"[()]"), matching(":")
        self.breaks, self.spaced = matching(r"\n"), matching(r"\A\s")
        self.sign_offs = beginning(_SIGN_OFFS)
        self.letter_closers = matching(rf"\A ?({'|'.join(_LETTER_CLOSERS)})\Z")
        self.other_closers = matching(rf"\A ?({'|'.join(_OTHER_CLOSERS)})\Z")
        # A paragraph starts with a capital: never a bullet, a number or a second greeting.
        self.not_paragraph = ~matching(r"\A[A-Z]") | self.sign_offs | beginning(_HEADINGS)
        self.not_blank_line = ~matching(r"\A\n\Z")


class ChatSampler(CausalSampler):
    """A text ends only with the model's end token, which is barred until the frame is delivered."""

    default_fluency = 0.8

    def __init__(
        self, codec: "CausalCodec", template: ChatTemplate, about: str, min_p: float, rng: Rng
    ) -> None:
        super().__init__(codec, "", min_p, rng, instruction=template.context(about, codec.tokeniser))
        self._masks, self._end_token = codec.chat_masks, template.end_token
        self._closers = self._masks.letter_closers if _IS_LETTER.search(about) else self._masks.other_closers
        self._tail, self._at_sentence_end, self._has_closed = "\n\n", False, False
        self._overtime, self._phrase_penalty = 0, 0.0

    @property
    def beam_width(self) -> int:
        return super().beam_width if self.bits_left else min(super().beam_width, _OVERTIME_BEAM_WIDTH)

    def _sample_words(self, words: int) -> None:
        while True:
            self.bits_left = _BITS_A_WORD * max(0, words - len(self._text.split()))
            if self.sample_token():
                return

    def _restrict(self, logits: Floats) -> Floats:
        probs = np.exp(np.maximum(logits - logits.max(), -60))
        probs /= probs.sum()
        if self._at_sentence_end and not self.bits_left and self._should_end(probs):
            self.penalty_bits = 0
            return np.where(np.arange(len(logits)) == self._end_token, np.float32(0), np.float32(-np.inf))
        logits = super()._restrict(logits)
        logits[self._barred()] = -np.inf
        if self._at_sentence_end and self.bits_left <= _CLOSING_BITS and not self._has_closed:
            logits[self._closers | self._masks.breaks] += _CLOSING_BOOST
        # A text that led the model towards a barred token, as "My name is" leads to "[", pays for it.
        self.penalty_bits = self._phrase_penalty - log2(probs @ (logits > -np.inf) or 1)
        return logits

    def _barred(self) -> NDArray[np.bool_]:
        masks = self._masks
        barred = masks.brackets | masks.colons if len(self._text) < _HEADING_LENGTH else masks.brackets
        if self._tail.endswith("\n"):
            return barred | (masks.not_paragraph if self._tail.endswith("\n\n") else masks.not_blank_line)
        if self._tail.endswith(" "):
            return barred | masks.spaced
        return barred if self._at_sentence_end else barred | masks.breaks

    def _should_end(self, probs: Floats) -> bool:
        signing_off = probs[self._masks.sign_offs].sum() if self._tail.endswith("\n") else 0
        wish = float(probs[self._end_token] + signing_off)
        return self._has_closed or wish >= _WISH_TO_END or self._overtime > _OVERTIME

    def _write(self, token: int) -> bool:
        if token == self._end_token:
            return True
        self._at_sentence_end = super()._write(token)
        if self._at_sentence_end:
            self._sentence_tokens = 0
        self._overtime += not self.bits_left
        latest = self._tail[-_CHECKED_LENGTH:]
        if _REFUSAL.search(latest):
            raise StuckError("The model refuses to write this, or speaks as an assistant: reword about.")
        if _CHATTER.search(latest):
            raise StuckError("The model keeps writing placeholders or remarks: give about more details.")
        phrase, may_close = _CLOSING.search(latest), self.bits_left <= _CLOSING_BITS
        self._has_closed |= may_close and bool(phrase or self._closers[token])
        misplaced = phrase and (not may_close or self._text.lower().count(phrase[0].lower()) > 1)
        self._phrase_penalty = _CLOSING_PENALTY if misplaced else 0
        return False

"""Units are all that the receiver sees: words and marks, with case, accents and spacing removed."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

SENTENCE_ENDS = (".", "?", "!")
MARKS = (*SENTENCE_ENDS, ",", ":", ";", "-")
UNIT_BYTES = 16

_TO_ASCII = {
    **dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc\u2032", "'"),
    **dict.fromkeys("\u201c\u201d\u201e", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"),
    **dict.fromkeys("\u00ad\u200b\u200c\u200d\u2060\ufeff", ""),
    "\u2026": "...",
}
_TYPOGRAPHIC = re.compile(f"[{''.join(_TO_ASCII)}]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_NON_ASCII = re.compile(r"[^\0-\x7f]")
WORD = re.compile(r"[\w']+")
_UNIT = re.compile(rf"{WORD.pattern}|[{re.escape(''.join(MARKS))}]")


def ascii_punctuation(text: str) -> str:
    return text if text.isascii() else _TYPOGRAPHIC.sub(lambda match: _TO_ASCII[match[0]], text)


def normalise(text: str) -> str:
    """Works letter by letter, so a sender may normalise its tokens one at a time."""
    if text.isascii():
        return text.lower()
    return _NON_ASCII.sub(lambda match: _normalise_letter(match[0]), text).lower()


@lru_cache(maxsize=4096)
def _normalise_letter(letter: str) -> str:
    # Upper case first, or Turkish dotless i would not survive a change of case.
    folded = unicodedata.normalize("NFKD", ascii_punctuation(letter)).upper().casefold()
    return _ACCENTS.sub("", folded)


def is_portable(text: str) -> bool:
    """Whether every Python finds the same units. An older one may not know letters after Unicode 3.2."""
    return text.isascii() or all(
        unicodedata.ucd_3_2_0.category(letter) != "Cn"
        or (unicodedata.category(letter) != "Cn" and not split_units(letter))
        for letter in text
    )


def split_units(text: str) -> list[str]:
    return _UNIT.findall(normalise(text))


def first_unit(normalised: str) -> str:
    return match[0] if (match := _UNIT.search(normalised)) else ""


def unit_blocks(units: Sequence[str]) -> bytes:
    """One cipher block a unit: its UTF-8 bytes, cut or padded with zeros."""
    return b"".join([unit.encode()[:UNIT_BYTES].ljust(UNIT_BYTES, b"\0") for unit in units])


class UnitSplitter:
    """Splits a text that arrives in normalised pieces, as the receiver will split the whole."""

    open_word = ""  # the last unit, if the next piece could still lengthen it

    def peek(self, piece: str) -> tuple[bool, list[str]]:
        """Return whether the piece extends the last unit, and its units, with that one in full."""
        extends = bool(self.open_word and WORD.match(piece))
        return extends, _UNIT.findall(self.open_word + piece if extends else piece)

    def take(self, piece: str) -> tuple[bool, list[str]]:
        extends, units = self.peek(piece)
        self.open_word = units[-1] if WORD.match(piece[-1:]) else ""
        return extends, units

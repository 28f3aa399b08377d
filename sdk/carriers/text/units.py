"""Units are all that the receiver sees: words and marks, with case, accents and spacing removed."""

import copy
import re
import struct
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

SENTENCE_ENDS = (".", "?", "!")
MARKS = (*SENTENCE_ENDS, ",", ":", ";", "-")
UNIT_BYTES = 16
_BLOCK = struct.Struct(f"{UNIT_BYTES}s")
_CHUNK_LENGTH = 4096  # characters that `LazyUnits` splits at a time
_MAX_WORD_LENGTH = 8192  # no writer makes such a word, so the receiver may cut a longer one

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
    return b"".join(map(_BLOCK.pack, map(str.encode, units)))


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


class LazyUnits:
    """A text's units, split only as far as they are read. A list of them all can be 30 times the text."""

    def __init__(self, text: str) -> None:
        self._chunks = _split_in_chunks(text)
        self._units: list[str] = []
        self._offset, self._first = 0, ""

    def between(self, first: int, end: int) -> list[str]:
        while len(self._units) < self._offset + end and (chunk := next(self._chunks, None)) is not None:
            self._units += chunk
        units = self._units[self._offset + first : self._offset + end]
        if self._first and not first:
            units[0] = self._first
        return units

    def starting_at(self, index: int, first: str) -> "LazyUnits":
        """A view of the units from `index` on, with `first` in the place of that one."""
        view = copy.copy(self)
        view._offset, view._first = index, first
        return view


def _split_in_chunks(text: str) -> Iterator[list[str]]:
    open_word = ""
    for start in range(0, len(text), _CHUNK_LENGTH):
        piece = open_word + normalise(text[start : start + _CHUNK_LENGTH])
        units = _UNIT.findall(piece)
        open_word = units.pop()[:_MAX_WORD_LENGTH] if WORD.match(piece[-1:]) else ""
        yield units
    yield [open_word] if open_word else []

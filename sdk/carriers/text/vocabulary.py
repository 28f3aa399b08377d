"""A VAE's vocabulary, with its tokeniser and detokeniser."""

import re
from collections.abc import Sequence
from itertools import pairwise

from stegokit.caching import cached_property
from stegokit.carriers.text.units import normalise, split_units
from stegokit.carriers.text.wordpiece import WordPiece
from stegokit.runtime.manifest import Record

VOCABULARY_FILE = "vocabulary.json"
LINE_END, UNKNOWN = 0, 1
SPECIAL_WORDS = ("<end>", "<unknown>")

# Abbreviations and numbers keep their dots, so that a dot alone always ends a sentence.
_TOKEN = re.compile(
    r"(?:[^\W\d_]\.){2,}|(?:mrs?|ms|dr|st|mt|jr|prof|vs|etc)\.|\d+(?:[:.,]\d+)+|\w+(?:'\w+)*|\S",
    re.IGNORECASE,
)
_SPACE_BESIDE_MARK = re.compile(r" (?=[.,?!:;-])|(?<=-) ")


def tokenise(line: str) -> list[str]:
    """A line's words and punctuation marks."""
    return _TOKEN.findall(line)


class Vocabulary(Record):
    """The decoder's words, commonest first and each in its usual case, and the encoder's word pieces."""

    words: tuple[str, ...]
    phrases: tuple[tuple[str, str], ...]  # pairs whose case differs from their words': New York, in May
    pieces: tuple[str, ...]
    cased_pieces: bool

    @cached_property
    def wordpiece(self) -> WordPiece:
        return WordPiece(self.pieces, cased=self.cased_pieces)

    @cached_property
    def writable(self) -> dict[str, int]:
        """The ids of the words that the receiver sees as exactly one unit, by that unit."""
        units = reversed(list(enumerate(map(normalise, self.words))))
        return {unit: index for index, unit in units if split_units(unit) == [unit]}

    @cached_property
    def ids(self) -> dict[str, int]:
        return {word.lower(): index for index, word in enumerate(self.words)}

    @cached_property
    def _phrases(self) -> dict[tuple[str, str], tuple[str, str]]:
        return {(first.lower(), second.lower()): (first, second) for first, second in self.phrases}

    def encode(self, line: str) -> list[int]:
        return [self.ids.get(token, UNKNOWN) for token in tokenise(line.lower())]

    def sentence(self, ids: Sequence[int]) -> str:
        usual = [self.words[index] for index in ids]
        words = usual.copy()
        for position, pair in enumerate(pairwise(word.lower() for word in usual)):
            for index, word in enumerate(self._phrases.get(pair, ()), position):
                if word != usual[index]:
                    words[index] = word
        text = _SPACE_BESIDE_MARK.sub("", " ".join(words))
        return text[:1].upper() + text[1:]

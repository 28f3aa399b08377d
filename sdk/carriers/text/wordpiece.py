"""BERT's WordPiece tokeniser, for the encoder's input."""

import re
import unicodedata
from collections.abc import Sequence

_WORD = re.compile(r"[^\W_]+|\S")
_MAX_WORD_LENGTH = 100


class WordPiece:
    def __init__(self, pieces: Sequence[str], *, cased: bool) -> None:
        self._ids = {piece: index for index, piece in enumerate(pieces)}
        self._cased = cased

    def encode(self, text: str, limit: int) -> list[int]:
        """At most `limit` ids, including [CLS] and [SEP]."""
        if not self._cased:
            letters = unicodedata.normalize("NFD", text.lower())
            text = "".join(letter for letter in letters if not unicodedata.combining(letter))
        ids = [index for word in _WORD.findall(text) for index in self._split(word)]
        return [self._ids["[CLS]"], *ids[: limit - 2], self._ids["[SEP]"]]

    def _split(self, word: str) -> list[int]:
        ids: list[int] = []
        start, end = 0, len(word)
        while start < end <= _MAX_WORD_LENGTH:
            index = self._ids.get("##" * bool(start) + word[start:end])
            if index is None:
                end -= 1
            else:
                ids.append(index)
                start, end = end, len(word)
        return ids if start == len(word) else [self._ids["[UNK]"]]

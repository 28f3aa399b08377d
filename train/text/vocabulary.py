"""Choosing the decoder's words and the encoder's pieces from the training lines."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from stegokit.carriers.text.vocabulary import SPECIAL_WORDS, tokenise
from stegokit.carriers.text.wordpiece import WordPiece

_SENTENCE_OPENERS = {".", "?", "!", '"', ":", "'"}
_PHRASE_COUNT = 3


def choose_words(lines: Sequence[str], size: int) -> tuple[list[str], list[tuple[str, str]]]:
    """The commonest words in their usual case, and the pairs that are usually cased otherwise."""
    counts: Counter[str] = Counter()
    spellings: Counter[str] = Counter()
    pairs: Counter[tuple[str, str]] = Counter()
    for line in lines:
        tokens = tokenise(line)
        counts.update(map(str.lower, tokens))
        # A sentence's first word says nothing about its case.
        inner = ["" if before in _SENTENCE_OPENERS else token for before, token in pairwise([".", *tokens])]
        spellings.update(inner)
        pairs.update(pairwise(inner))
    usual = {spelling.lower(): spelling for spelling, _ in reversed(spellings.most_common())}
    words = [usual.get(word, word) for word, _ in counts.most_common(size - len(SPECIAL_WORDS))]
    known = {word.lower() for word in words}
    usual_pairs = {
        (first.lower(), second.lower()): (first, second)
        for (first, second), count in reversed(pairs.most_common())
        if count >= _PHRASE_COUNT
    }
    phrases = [
        pair
        for (first, second), pair in sorted(usual_pairs.items())
        if first in known and second in known and pair != (usual[first], usual[second])
    ]
    return [*SPECIAL_WORDS, *words], phrases


def choose_pieces(lines: Sequence[str], pieces: Sequence[str], size: int, *, cased: bool) -> list[int]:
    """The ids to keep: marks and single letters, then what the lines use, then the commonest others."""
    splitter = WordPiece(pieces, cased=cased)
    words = Counter(word for line in lines for word in line.split())
    used: Counter[int] = Counter()
    for word, count in words.items():
        used.update(dict.fromkeys(splitter.encode(word, len(word) + 2), count))

    def rank(index: int) -> tuple[bool, int, bool, int]:
        piece = pieces[index]
        essential = piece in ("[UNK]", "[CLS]", "[SEP]") or (piece.isascii() and len(piece.lstrip("#")) <= 1)
        return not essential, -used[index], piece.startswith("[") or not piece.isascii(), index

    return sorted(sorted(range(len(pieces)), key=rank)[:size])

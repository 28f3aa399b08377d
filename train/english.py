"""Builds the byte n-gram model that compresses short English messages.

    python -m stegokit.train.english COMMENTS SENTENCES... --out ngrams.npz

Smoothing is interpolated Kneser-Ney with power-law discounts: an n-gram keeps part of its count,
and passes the rest to its suffix. One that is pruned passes all of it.
"""

import gzip
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
from numpy.typing import NDArray

from stegokit.crypto.english.model import ESCAPE_WEIGHT, WEIGHTS

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

MAX_ORDER = 8  # bytes in an n-gram, which is held as one 64-bit key
_STOCK_NAMES = re.compile(rb"\b(Tom|Mary)\b")  # in so many of Tatoeba's sentences that they skew the counts


@dataclass(frozen=True)
class Smoothing:
    """The defaults minimise the cost of comments that were held out of the counts."""

    discounts: tuple[float, ...] = (0.7, 0.7, 0.5, 0.64, 0.74, 0.85, 0.93, 0.9)  # of a count of one, by order
    discount_power: float = 0.64
    concentration: float = 0.2  # added to every context's escape count
    sentence_weight: float = 0.3  # of a count among the sentences, where one among the comments weighs 1
    sentence_damping: float = 0.43  # that weight falls by this power of the context's count


@dataclass(frozen=True)
class Order:
    """The n-grams of one length, sorted by their bytes."""

    keys: NDArray[np.uint64]
    contexts: NDArray[np.intp]  # the same number for n-grams that differ only in their last byte
    prefixes: NDArray[np.intp]  # in the order below, the n-gram without its last byte
    suffixes: NDArray[np.intp]  # and without its first
    is_real: Mask  # false if it reaches back past the zero that starts a message

    def context_sums(self, values: Floats) -> Floats:
        return np.bincount(self.contexts, values)[self.contexts].astype(np.float64, copy=False)


class Counts:
    """Every n-gram of two corpora: comments, which are like messages, and sentences, which add vocabulary."""

    def __init__(self, comments: Sequence[bytes], sentences: Sequence[bytes]) -> None:
        corpora = [np.unique(longest_ngrams(each), return_counts=True) for each in (comments, sentences)]
        keys = np.unique(np.concatenate([each for each, _ in corpora]), return_index=True)[0]
        self._counts = [np.bincount(keys.searchsorted(each), counts, len(keys)) for each, counts in corpora]
        self.orders: list[Order] = []
        for length in range(MAX_ORDER, 0, -1):
            shorter, suffixes = np.unique(keys & np.uint64(256 ** (length - 1) - 1), return_inverse=True)
            heads = keys >> np.uint64(8)
            contexts = np.unique(heads, return_inverse=True)[1]
            prefixes = shorter.searchsorted(heads).clip(max=len(shorter) - 1)
            is_real = (keys >= 256 ** max(0, length - 2)) | (length == 1)
            self.orders.insert(0, Order(keys, contexts, prefixes, suffixes, is_real))
            keys = shorter

    def smoothed(self, smoothing: Smoothing, kept: Sequence[Mask]) -> list[tuple[Floats, Floats]]:
        """For each order: the count that each n-gram keeps, and its context's escape count."""
        counts, result = [each.astype(np.float64) for each in self._counts], []
        for order, discount, keep in zip(
            self.orders[::-1], smoothing.discounts[::-1], kept[::-1], strict=True
        ):
            passed = [
                np.where(keep, np.minimum(each, discount * each**smoothing.discount_power), each)
                for each in counts
            ]
            weight = (
                smoothing.sentence_weight / (1 + order.context_sums(counts[1])) ** smoothing.sentence_damping
            )
            own = counts[0] - passed[0] + weight * (counts[1] - passed[1])
            result.append((own, smoothing.concentration + order.context_sums(passed[0] + weight * passed[1])))
            counts = [np.bincount(order.suffixes, each).astype(np.float64, copy=False) for each in passed]
        return result[::-1]

    def most_useful(self, smoothing: Smoothing, size: int) -> list[Mask]:
        """About `size` n-grams: those that move the prediction furthest, with their prefixes."""
        gains, probs = [], np.array([1 / 256])
        smoothed = self.smoothed(smoothing, [order.is_real for order in self.orders])
        for order, (own, escape) in zip(self.orders, smoothed, strict=True):
            total, lower = order.context_sums(own) + escape, probs[order.suffixes]
            probs = (own + escape * lower) / total
            divergence = total * (probs * np.log(probs / lower) - probs + lower)
            gains.append(np.where((own > 0) & (probs > lower), divergence, 0))
        gains[0][:] = np.inf
        for index in range(MAX_ORDER - 1, 0, -1):
            np.maximum.at(gains[index - 1], self.orders[index].prefixes, gains[index])
        threshold = np.sort(np.concatenate(gains))[-size - 1 :][0]
        return [gain > threshold for gain in gains]

    def save(self, path: Path, smoothing: Smoothing, size: int) -> None:
        """Write the trie that `NgramModel` reads."""
        kept = self.most_useful(smoothing, size)
        midpoints = np.sqrt(np.multiply(WEIGHTS[:-1], WEIGHTS[1:], dtype=np.float64)) / ESCAPE_WEIGHT
        symbols, codes, fanouts, parents = [], [], [], np.array([True])
        for order, keep, (own, escape) in zip(self.orders, kept, self.smoothed(smoothing, kept), strict=True):
            symbols.append(order.keys[keep] & np.uint64(255))
            codes.append(midpoints.searchsorted((own / escape)[keep]))
            fanouts.append(np.bincount(order.prefixes[keep], minlength=len(parents))[parents])
            parents = keep
        trie = [np.concatenate(each).astype(np.uint8) for each in (symbols, codes, fanouts)]
        np.savez_compressed(path, symbols=trie[0], codes=trie[1], fanouts=trie[2])


def longest_ngrams(messages: Sequence[bytes]) -> NDArray[np.uint64]:
    """Each byte of each message, and the zero that ends it, with the bytes before it. Zeros pad the start."""
    padding = bytes(MAX_ORDER - 1)
    text = b"".join(padding + message + b"\0" for message in messages)
    keys = np.ndarray(len(text) - len(padding), ">u8", text, strides=1).astype(np.uint64)
    return keys[keys & np.uint64(0xFFFF) > 0]


def as_messages(lines: Sequence[bytes]) -> Iterator[bytes]:
    """Give some lines what real messages have and the corpora lack: line ends and curly apostrophes."""
    rng = random.Random(0)
    remaining = iter(lines)
    for line in remaining:
        newline = b"\r\n" if rng.random() < 0.2 else b"\n"
        while rng.random() < 0.04:
            line += newline * rng.choice((1, 2)) + next(remaining, b"")
        if rng.random() < 0.04:
            line = line.replace(b"'", "\N{RIGHT SINGLE QUOTATION MARK}".encode())
        yield line + newline * (rng.random() < 0.12)


def read_messages(path: Path) -> list[bytes]:
    lines = gzip.decompress(path.read_bytes()).splitlines()
    return list(as_messages([line for line in lines if line and not _STOCK_NAMES.search(line)]))


_CORPUS = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("comments", type=_CORPUS)
@click.argument("sentences", type=_CORPUS, nargs=-1, required=True)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), required=True)
@click.option("--size", type=click.IntRange(256), default=700_000, help="The number of n-grams to keep.")
def main(comments: Path, sentences: tuple[Path, ...], out: Path, size: int) -> None:
    """Count gzipped text files, of one message a line, and write the model."""
    counts = Counts(read_messages(comments), [line for path in sentences for line in read_messages(path)])
    counts.save(out, Smoothing(), size)


if __name__ == "__main__":
    main()

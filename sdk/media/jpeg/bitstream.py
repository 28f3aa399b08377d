"""The entropy-coded data of a scan: byte stuffing and restart markers, and symbols packed into bits."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Integers
from stegokit.media.jpeg.huffman import SIXTEEN_ZEROS, HuffmanTable
from stegokit.media.jpeg.segments import RST0, TruncatedError, damaged

# A token is a Huffman symbol plus 256 times its table's place among the scan's, or one of these.
RAW_BIT, RESTART = 8 * 256, 8 * 256 + 1
TOKEN_KINDS = RESTART + 1

_RESTART_MARKER = re.compile(rb"\xff([\xd0-\xd7])")
_SPARE_BYTES = 512  # readers run a little past the end before they notice


def count_restarts(coded: bytes) -> int:
    return len(_RESTART_MARKER.findall(coded))


def unstuff(coded: bytes, intervals: int) -> tuple[bytes, Integers]:
    """The bits of the first so many restart intervals, and the positions at which they start and end."""
    parts = _RESTART_MARKER.split(coded, intervals)
    pieces, markers = parts[::2][:intervals], b"".join(parts[1::2])
    if markers != bytes(RST0 + number % 8 for number in range(len(markers))):
        raise damaged("its restart markers are out of order")
    if len(pieces) < intervals:
        raise TruncatedError
    pieces = [piece.replace(b"\xff\0", b"\xff") for piece in pieces]
    return b"".join([*pieces, bytes(_SPARE_BYTES)]), 8 * np.cumsum([0, *map(len, pieces)])


def windows(stream: bytes) -> Integers:
    """The 64 bits from every 32nd on: `windows[p >> 5] << (p & 31)` starts with the 32 from bit `p` on."""
    return np.ndarray(len(stream) // 4 - 1, ">i8", stream, strides=4).astype(np.int64)


def signed(bits: Integers, sizes: Integers) -> Integers:
    """The values that the last `sizes` of these bits stand for. A leading zero means a negative one."""
    mask = (1 << sizes) - 1
    bits = bits & mask
    return np.where(2 * bits > mask, bits, bits - mask)


def values_before(words: Integers, ends: Integers, sizes: Integers) -> Integers:
    """The values of these sizes that end at these bit positions, in the `windows` of a stream."""
    starts = ends - sizes
    return signed(words.take(starts >> 5, mode="clip") >> (64 - (starts & 31) - sizes), sizes)


def sizes_of(values: NDArray[np.int16]) -> NDArray[np.int16]:
    """The bit length of each magnitude, from its exponent as a float."""
    exponents = (np.abs(values).astype(np.float32).view(np.int32) >> 23).astype(np.int16)
    sizes: NDArray[np.int16] = np.maximum(exponents - np.int16(126), np.int16(0))
    return sizes


@dataclass(frozen=True)
class Tokens:
    """A chunk of a scan. Each token is followed by the low bits of its value, as many as it calls for."""

    kinds: NDArray[np.int16]
    values: NDArray[np.int16]

    def inserted(self, before: Integers, kinds: NDArray[np.int16] | int) -> "Tokens":
        if not len(before):
            return self
        return Tokens(np.insert(self.kinds, before, kinds), np.insert(self.values, before, 0))


def pack(chunks: Iterable[Tokens], tables: Sequence[HuffmanTable], padding_bit: int) -> bytes:
    """A scan's coded data. Each restart interval, the last too, must end with a `RESTART` token."""
    codes, widths, masks = _token_codes(tables)
    words, restarts, position, unfinished = [], [0], 0, np.uint64(0)
    for tokens in chunks:
        kinds = tokens.kinds.astype(np.intp)
        # A negative value is sent as its ones' complement.
        bits = codes.take(kinds) | (tokens.values + (tokens.values >> 15)) & masks.take(kinds)
        lengths = widths.take(kinds)
        if len(stops := np.flatnonzero(tokens.kinds == RESTART)):
            lengths[stops] = -np.diff(np.cumsum(lengths)[stops], prepend=-position) % 8
            bits[stops] = ((1 << lengths[stops]) - 1) * padding_bit
        ends = np.cumsum(lengths)
        ends += position % 32
        restarts += ((ends[stops] + position // 32 * 32) // 8).tolist()
        packed = _into_words(bits, ends - lengths, ends)
        packed[0] |= unfinished
        whole = int(ends[-1]) // 32
        words.append(packed[:whole].astype(">u4").tobytes())
        position, unfinished = position // 32 * 32 + int(ends[-1]), packed[whole]
    stream = b"".join([*words, int(unfinished).to_bytes(4, "big")])
    return b"".join(
        stream[start:end].replace(b"\xff", b"\xff\0") + bytes([0xFF, RST0 + number % 8])
        for number, (start, end) in enumerate(pairwise(restarts))
    )[:-2]


def _into_words(bits: Integers, starts: Integers, ends: Integers) -> NDArray[np.uint64]:
    """Fields of up to 32 bits each, as 32-bit words. Each field lies within its first word and the next."""
    first_words = starts >> 5
    placed = bits.view(np.uint64) << (64 - (ends - (first_words << 5))).view(np.uint64)
    lasts = np.append(np.flatnonzero(first_words[1:] != first_words[:-1]), len(bits) - 1)
    # Fields never overlap, so their sum is their union, and overflow cancels in the differences.
    pairs = np.diff(np.cumsum(placed, out=placed).take(lasts), prepend=np.uint64(0))
    words = np.append(pairs >> np.uint64(32), np.uint64(0))
    words[1:] |= pairs & np.uint64(2**32 - 1)
    return words


def _token_codes(tables: Sequence[HuffmanTable]) -> tuple[Integers, Integers, NDArray[np.int16]]:
    """For each kind of token: its code with room for its value, their width, and a mask for the value."""
    codes, lengths, value_bits = np.zeros((3, TOKEN_KINDS), np.int64)
    symbols = np.arange(256)
    ends_band = (symbols & 15 == 0) & (symbols != SIXTEEN_ZEROS)
    for place, table in enumerate(tables):
        own = slice(256 * place, 256 * (place + 1))
        codes[own], lengths[own] = table.codes()
        value_bits[own] = np.where(ends_band, symbols >> 4, symbols & 15)
    value_bits[RAW_BIT] = 1
    return codes << value_bits, lengths + value_bits, ((1 << value_bits) - 1).astype(np.int16)

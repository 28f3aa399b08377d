"""The 5G NR LDPC codes (3GPP TS 38.212), with a layered sum-product decoder.

Long data is split round-robin, bit by bit, into equal blocks, which lie along the last axis of every array
and so are interleaved. Departures from the standard: no CRC, since the frame is authenticated,
and base graph 2 at every rate below 1/3. An LLR (log-likelihood ratio) is ln(P(0) / P(1)).
"""

import json
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Bits, Floats
from stegokit.coding import min_sum
from stegokit.parallel import in_threads, slices

Llrs = NDArray[np.float32 | np.int8]
Update = Callable[[NDArray[Any]], tuple[NDArray[Any], NDArray[Any]]]

MIN_RATE = 0.2
MAX_RATE = 22 / 24
MAX_LLR = 14.0  # below the strongest check message, so that checks can overrule any one bit

_LIFTING_SETS = (2, 3, 5, 7, 9, 11, 13, 15)
_LIFTINGS = sorted(
    (base << n, i) for i, base in enumerate(_LIFTING_SETS) for n in range(8) if base << n <= 384
)
_CORE_ROWS = 4
# These keep the working arrays in the cache.
_BLOCKS_CODED_AT_ONCE = 256
_BLOCKS_DECODED_AT_ONCE = 32
_ITERATIONS = 40
_MIN_SUM_ITERATIONS = 20
_MIN_SUM_BITS = 20_000  # below this, call overhead dominates and min-sum saves nothing


def encode(data: bytes, length: int) -> Bits:
    """Encode `data` as `length` bits, at a rate of `MAX_RATE` or less."""
    code, blocks = _code_for(len(data), length)
    split = np.unpackbits(np.frombuffer(data, np.uint8), count=code.data_bits * blocks).reshape(-1, blocks)
    coded = np.zeros(length, np.uint8)
    sent = coded[: code.sent_bits * blocks].reshape(-1, blocks)
    for group in slices(blocks, _BLOCKS_CODED_AT_ONCE):
        sent[:, group] = code.rate_match(code.encode(split[:, group]))
    return coded


def decode(
    llrs: Llrs, data_bytes: int, threads: int | None = 1, iterations: int = _ITERATIONS
) -> bytes | None:
    """Return the data, or None if some block fails to decode. A wrong answer is possible, though rare."""
    code, blocks = _code_for(data_bytes, len(llrs))
    received = llrs[: code.sent_bits * blocks].reshape(-1, blocks)
    data, differs = np.empty((code.data_bits, blocks), np.uint8), np.empty(blocks, bool)
    for group in slices(blocks, _BLOCKS_CODED_AT_ONCE):
        hard = (received[:, group] < 0).view(np.uint8)
        data[:, group] = guess = code.decode_hard(hard)
        differs[group] = (code.rate_match(code.encode(guess)) != hard).any(axis=0)

    def decode_group(chosen: NDArray[np.intp]) -> bool:
        if (decoded := code.decode(received[:, chosen], iterations)) is not None:
            data[:, chosen] = decoded
        return decoded is not None

    damaged = np.flatnonzero(differs)
    groups = [damaged[group] for group in slices(len(damaged), _BLOCKS_DECODED_AT_ONCE)]
    if not all(in_threads(decode_group, groups, threads)):
        return None
    return np.packbits(data.ravel()[: 8 * data_bytes]).tobytes()


def codeword_evidence(soft: Floats, data_bytes: int) -> Floats:
    """Roughly ln(P(a codeword) / P(random bits)) for each column, at a fraction of the cost of decoding.

    `soft` holds P(0) - P(1) for each bit of a code of one block. Random bits score over x with a
    probability of about exp(-x) at most.
    """
    return _code_for(data_bytes, len(soft))[0].evidence(soft)


@cache
def _base_graphs() -> Any:
    return json.loads(Path(__file__).with_name("ldpc_base_graphs.json").read_bytes())


@lru_cache(maxsize=32)
def _code_for(data_bytes: int, length: int) -> tuple["BlockCode", int]:
    bits = 8 * data_bytes
    rate = bits / length
    small = bits <= 292 or (bits <= 3824 and rate <= 0.67) or rate < 1 / 3
    blocks = -(-bits // (3840 if small else 8448))
    return BlockCode(2 if small else 1, -(-bits // blocks), length // blocks), blocks


class BlockCode:
    """One lifted base graph, shortened to `data_bits` and punctured or repeated to `sent_bits`."""

    def __init__(self, graph: int, data_bits: int, sent_bits: int) -> None:
        self.data_bits, self.sent_bits = data_bits, sent_bits
        columns = 22 if graph == 1 else 10
        filled = columns if graph == 1 else 6 + 2 * (data_bits > 192) + (data_bits > 560) + (data_bits > 640)
        size, lifting_set = next(each for each in _LIFTINGS if filled * each[0] >= data_bits)
        self._size, self._parity_start = size, columns * size
        parity_sent = sent_bits - (data_bits - 2 * size)
        rows = _base_graphs()[str(graph)][: max(_CORE_ROWS, -(-parity_sent // size))]
        self._length = (columns + len(rows)) * size
        # For each row of the base graph, the codeword positions in each of its checks: degree by size.
        self._checks = [
            entries[:, :1] * size + (entries[:, 1 + lifting_set, None] + np.arange(size)) % size
            for entries in map(np.array, rows)
        ]
        sendable = np.r_[2 * size : data_bits, self._parity_start : self._length]
        self._period = len(sendable)
        self._sent = np.resize(sendable, sent_bits)

    def encode(self, data: Bits) -> Bits:
        """Return each block's full codeword, before rate matching."""
        word = np.zeros((self._length, data.shape[1]), np.uint8)
        word[: self.data_bits] = data
        # Summed over the core rows, all parity cancels but for one copy of the first column.
        first = self._parity_start
        copies = [
            edge
            for check in self._checks[:_CORE_ROWS]
            for edge in check
            if first <= edge[0] < first + self._size
        ]
        survivor = next(edge for edge in copies if sum(edge[0] == other[0] for other in copies) % 2)
        word[survivor] = np.bitwise_xor.reduce([_parity(word, check) for check in self._checks[:_CORE_ROWS]])
        # Each other row ends in the one column that is still unknown. The last core row adds none.
        for check in self._checks[: _CORE_ROWS - 1] + self._checks[_CORE_ROWS:]:
            word[check[-1]] = _parity(word, check[:-1])
        return word

    def rate_match(self, word: Bits) -> Bits:
        """Select the codeword bits that are sent."""
        return word.take(self._sent, axis=0)

    def decode_hard(self, hard: Bits) -> Bits:
        """The data, assuming no errors. Rows 1 and 0 each recover one of the two punctured columns."""
        word = np.zeros((self._length, hard.shape[1]), np.uint8)
        word[self._sent] = hard
        for row, column in ((1, 0), (0, 1)):
            word[self._checks[row][column]] = _parity(word, self._checks[row])
        return word[: self.data_bits]

    def evidence(self, soft: Floats) -> Floats:
        """A check that holds just one punctured bit votes on it. In a codeword, a bit's votes agree."""
        word = np.zeros((self._length, soft.shape[1]), np.float32)
        word[self.data_bits : self._parity_start] = 1
        word[self._sent] = soft
        if_zero, if_one = np.ones((2, 2 * self._size, soft.shape[1]), np.float32)
        for check in self._checks:
            if check[0, 0] < 2 * self._size <= check[1, 0]:
                vote = word.take(check[1:], axis=0).prod(axis=0)
                if_zero[check[0]] *= 1 + vote
                if_one[check[0]] *= 1 - vote
        return np.asarray(np.log((if_zero + if_one) / 2).sum(axis=0))

    def decode(self, llrs: Llrs, iterations: int) -> Bits | None:
        """Run belief propagation. Return the data bits, or None if any block fails."""
        # Halved, because tanh(x / 2) is what the checks multiply.
        halved = np.nan_to_num(llrs.astype(np.float32)).clip(-MAX_LLR, MAX_LLR) / np.float32(2)
        belief = np.zeros((self._length, llrs.shape[1]), np.float32)
        belief[self.data_bits : self._parity_start] = 1e3
        for start in range(0, self.sent_bits, self._period):
            belief[self._sent[start : start + self._period]] += halved[start : start + self._period]
        data = np.empty((self.data_bits, llrs.shape[1]), np.uint8)
        blocks = np.arange(llrs.shape[1])
        if belief.size >= _MIN_SUM_BITS:
            blocks = self._iterate(
                min_sum.quantise(belief), min_sum.update, _MIN_SUM_ITERATIONS, blocks, data
            )
        if blocks.size:
            blocks = self._iterate(belief.take(blocks, axis=1), _sum_product, iterations, blocks, data)
        return None if blocks.size else data

    def _iterate(
        self, belief: NDArray[Any], update: Update, iterations: int, blocks: NDArray[np.intp], data: Bits
    ) -> NDArray[np.intp]:
        """Write the blocks that converge into `data`, and return the others."""
        messages = [np.zeros((*check.shape, len(blocks)), belief.dtype) for check in self._checks]
        for iteration in range(1, iterations + 1):
            messages = [_layer(belief, update, *row) for row in zip(self._checks, messages, strict=True)]
            word = (belief < 0).view(np.uint8)
            # At the end, accept a block whose core checks hold, even if an extension parity bit is wrong.
            is_last = iteration == iterations and update is _sum_product
            failing = _failing(word, self._checks[: _CORE_ROWS if is_last else None])
            if not failing.all():
                data[:, blocks[~failing]] = word[: self.data_bits, ~failing]
                blocks = blocks[failing]
                if not blocks.size:
                    break
                belief = belief.compress(failing, axis=-1)
                messages = [message.compress(failing, axis=-1) for message in messages]
        return blocks


def _parity(word: Bits, check: NDArray[np.intp]) -> Bits:
    parity: Bits = np.bitwise_xor.reduce(word.take(check, axis=0))
    return parity


def _failing(word: Bits, checks: list[NDArray[np.intp]]) -> NDArray[np.bool_]:
    failing = np.zeros(word.shape[1], bool)
    for check in checks:
        failing |= _parity(word, check).any(axis=0)
        if failing.all():
            break
    return failing


def _layer(
    belief: NDArray[Any], update: Update, check: NDArray[np.intp], previous: NDArray[Any]
) -> NDArray[Any]:
    """Replace one row's messages in `belief`, and return the new ones."""
    incoming = belief.take(check, axis=0)
    incoming -= previous
    outgoing, message = update(incoming)
    # Scattering whole rows as single items is several times faster than scattering their numbers.
    row = f"V{belief.strides[0]}"
    belief.view(row)[:, 0][check] = outgoing.view(row)[..., 0]
    return message


def _sum_product(incoming: Floats) -> tuple[Floats, Floats]:
    others = np.tanh(incoming)
    others += np.float32(1e-9)  # an erased bit must be divided out of the product again
    np.divide(others.prod(axis=0) * np.float32(1 - 2e-7), others, out=others)
    others.clip(-1 + 2e-7, 1 - 2e-7, out=others)
    # artanh, spelled out because NumPy vectorises log on more processors.
    message: Floats = (1 + others) / (1 - others)
    np.log(message, out=message)
    message *= np.float32(0.5)
    incoming += message
    return incoming, message

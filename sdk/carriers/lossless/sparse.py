"""The sparse layout: the body is the syndrome of many samples' lowest bits, set by a few changes of one.

Those samples, the pool, form a table. Each row lies in its own segment of the picture, so each column,
which is one block of the polar code, is spread over the whole picture.
"""

import numpy as np
from numpy.typing import NDArray

from stegokit.carriers.lossless.samples import (
    Indices,
    cheapest_header_positions,
    count_samples,
    header_positions_to_flip,
    step,
    visible_positions,
)
from stegokit.carriers.lossless.texture import Texture
from stegokit.coding import polar
from stegokit.crypto.frames import Frame
from stegokit.media.pictures import Picture, Pixels
from stegokit.parallel import for_each, in_threads, slices

_MOST_SAMPLES_A_BIT = 32
_LEAST_SAMPLES_A_BIT = 2
_LONGEST_BLOCK = 4096
_SPARE_SAMPLES = 2048  # outside the pool, to set the header: 16 to choose from for each bit
_BLOCKS_AT_ONCE = 64


class SparseBody:
    @staticmethod
    def suits(frame: Frame, samples: int) -> bool:
        return 8 * frame.body_bytes * _LEAST_SAMPLES_A_BIT <= samples - _SPARE_SAMPLES

    def __init__(self, frame: Frame, picture: Picture, threads: int | None) -> None:
        self._frame, self._picture, self._threads = frame, picture, threads
        bits, self._samples = 8 * frame.body_bytes, count_samples(picture)
        pool = min(_MOST_SAMPLES_A_BIT * bits, self._samples - _SPARE_SAMPLES)
        rows = min(_LONGEST_BLOCK, 2 ** ((pool // 8).bit_length() - 1))
        self._segment, spare = self._samples // rows, -(-_SPARE_SAMPLES // rows)
        self._blocks = min(-(-pool // rows), self._segment - spare)
        self._bits_a_block = -(-bits // self._blocks)
        stream = frame.keystream("pool")
        starts = stream.below(np.array([self._samples])) + stream.permutation(rows) * self._segment
        self._starts = starts.astype(np.uint32)[:, None]
        self._shifts = stream.below(np.full(rows, self._segment)).astype(np.uint32)[:, None]
        self._offsets = stream.spread(self._blocks + spare, self._segment).astype(np.uint32)

    def write(self, body: bytes, samples: Pixels) -> None:
        """Change the samples to hold the body and its header."""
        texture = Texture(self._picture.colour, self._blocks / self._segment, self._threads)
        in_picture = visible_positions(self._picture)
        wanted = np.unpackbits(np.frombuffer(body, np.uint8), count=self._bits_a_block * self._blocks)

        def flip(positions: Indices, page: int) -> None:
            draws = self._frame.keystream("signs", page).uniform(len(positions))
            step(samples, positions, draws < texture.chance_of_rising(in_picture(positions)))

        def write_blocks(blocks: slice) -> None:
            positions = self._positions(blocks)
            change = self._syndromes(samples, positions) ^ wanted.reshape(-1, self._blocks)[:, blocks]
            flip(
                positions[polar.cheapest_flips(texture.costs(in_picture(positions)), change).view(bool)],
                blocks.start,
            )

        for_each(write_blocks, slices(self._blocks, _BLOCKS_AT_ONCE), self._threads)
        spare = header_positions_to_flip(
            samples, self._frame, self._positions(slice(self._blocks, None)).ravel()
        )
        costs = texture.costs(in_picture(spare))
        flip(cheapest_header_positions(spare, costs), self._blocks)

    def read(self, samples: Pixels) -> bytes:
        groups = slices(self._blocks, _BLOCKS_AT_ONCE)
        parts = in_threads(
            lambda blocks: self._syndromes(samples, self._positions(blocks)), groups, self._threads
        )
        return np.packbits(np.hstack(list(parts)))[: self._frame.body_bytes].tobytes()

    def _syndromes(self, samples: Pixels, positions: Indices) -> Pixels:
        return polar.syndromes(samples.take(positions) & np.uint8(1), self._bits_a_block)

    def _positions(self, columns: slice) -> Indices:
        within = _wrapped(self._offsets[columns] + self._shifts, self._segment)
        return _wrapped(within + self._starts, self._samples).view(np.int32)


def _wrapped(numbers: NDArray[np.uint32], period: int) -> NDArray[np.uint32]:
    """`numbers % period`, for numbers under twice the period. Unsigned underflow spares a division."""
    np.minimum(numbers, numbers - np.uint32(period), out=numbers)
    return numbers

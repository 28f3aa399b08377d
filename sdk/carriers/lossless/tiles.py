"""Where `clpstnet-paper` puts a body: in as few tiles as it needs, chosen by the key.

The networks hide bits in the colour differences between neighbours, so tiles keep the picture's geometry.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stegokit.carriers.lossless.canvas import ClpstnetSettings
from stegokit.carriers.lossless.samples import Indices, count_samples
from stegokit.crypto.frames import HEADER_BITS, Frame, coded_length, data_room, room_in_body
from stegokit.media.pictures import Picture

_THINNEST = 16  # a band of fewer rows or columns is rearranged into a square
_SPARE_PIXELS = HEADER_BITS  # extra error correction, against the steps that set the header
_RELAXED_RATE = 0.8  # of the full code rate, for a body with room to spare: most tiles then need one pass
_GREY_RATE = 0.5  # of the full code rate: grey texture looks like colour noise, and is better left alone


class Band(NamedTuple):
    """Some rows of the picture. Their visible pixels, column by column, fill a `height` by `width` grid."""

    rows: slice
    first_sample: int
    height: int
    width: int


class Tile(NamedTuple):
    """A rectangle of one band's grid."""

    band: int
    top: int
    left: int
    height: int
    width: int


class Tiling:
    """Cuts a picture into tiles of RGB pixels. In a grey picture, three neighbours in a row count as one."""

    def __init__(self, settings: ClpstnetSettings, picture: Picture) -> None:
        self.settings, self.samples = settings, count_samples(picture)
        height, width, self._channels = picture.colour.shape
        self.rate = settings.usable_rate() * (_GREY_RATE if self._channels == 1 else 1)
        self._alpha = (
            np.broadcast_to(np.uint8(255), (height, width)) if picture.alpha is None else picture.alpha
        )
        self._is_opaque = picture.alpha is None
        self._bands = list(self._cut_bands())
        self._grid = lru_cache(maxsize=None)(self._first_samples)

    def room(self, planes: float) -> int:
        """Message bytes that so many planes hold. Negative if not even an empty message fits."""
        pixels = max(0, sum(band.height * band.width for band in self._bands) - _SPARE_PIXELS)
        return room_in_body(data_room(int(pixels * min(planes, self.settings.depth)), self.rate))

    def tiles_for(self, frame: Frame) -> list[Tile]:
        """Tiles in a keyed order, until the body fits or none is left. The last is cut down to size."""
        tiles = [
            Tile(number, 0, columns.start, band.height, columns.stop - columns.start)
            for number, band in enumerate(self._bands)
            for columns in self._cuts(band.width)
        ]
        coded_bits = coded_length(frame.body_bytes, _RELAXED_RATE * self.rate)
        wanted = -(-coded_bits // self.settings.depth) + _SPARE_PIXELS
        stream = frame.keystream("tiles")
        chosen: list[Tile] = []
        for tile in (tiles[number] for number in stream.permutation(len(tiles))):
            if wanted <= tile.height * tile.width:
                height, width = self._smallest_part(tile, wanted)
                top, left = stream.below(np.array([tile.height - height + 1, tile.width - width + 1]))
                return [*chosen, Tile(tile.band, int(top), tile.left + int(left), height, width)]
            chosen.append(tile)
            wanted -= tile.height * tile.width
        return chosen

    def positions(self, tile: Tile) -> Indices:
        """The tile's positions among the visible samples, as three planes."""
        grid = self._grid(tile.band)[tile.top : tile.top + tile.height, tile.left : tile.left + tile.width]
        return grid + np.arange(3)[:, None, None]

    def _cut_bands(self) -> Iterator[Band]:
        height, width = self._alpha.shape
        multiple, first_sample = self.settings.multiple, 0
        for rows in self._cuts(height) if height >= _THINNEST else [slice(0, height)]:
            side = rows.stop - rows.start
            if self._is_opaque:
                pixels, samples = side * (width * self._channels // 3), side * width * self._channels
            else:
                pixels = int(np.count_nonzero(self._usable(rows)))
                samples = int(np.count_nonzero(self._alpha[rows])) * self._channels
            if min(side, pixels // side) < _THINNEST:
                side = min(self.settings.tile, math.isqrt(pixels)) // multiple * multiple
            if side:
                yield Band(rows, first_sample, side, pixels // side // multiple * multiple)
            first_sample += samples

    def _cuts(self, length: int) -> list[slice]:
        """Nearly equal parts, none longer than a tile, in multiples that the networks take."""
        multiple = self.settings.multiple
        units = length // multiple
        parts = -(-units // max(1, self.settings.tile // multiple))
        edges = [units * part // parts * multiple for part in range(parts + 1)] if parts else []
        return [slice(*pair) for pair in pairwise(edges)]

    def _smallest_part(self, tile: Tile, pixels: int) -> tuple[int, int]:
        """The height and width of a part of the tile, as square as can be, that has so many pixels."""

        def fitted(length: int, most: int) -> int:
            return min(most, length + -length % self.settings.multiple)

        width = fitted(max(math.isqrt(pixels), -(-pixels // tile.height)), tile.width)
        return fitted(-(-pixels // width), tile.height), width

    def _usable(self, rows: slice) -> NDArray[np.bool_]:
        """Which RGB pixels of these rows are wholly visible."""
        group, alpha = 3 // self._channels, self._alpha[rows]
        whole = alpha[:, : alpha.shape[1] // group * group]
        return np.asarray(whole.reshape(len(alpha), -1, group).all(axis=2))

    def _first_samples(self, number: int) -> Indices:
        """A band's grid: for each pixel, the place of its first sample among the visible ones."""
        band, group = self._bands[number], 3 // self._channels
        visible, usable = self._alpha[band.rows] > 0, self._usable(band.rows)
        before = (np.cumsum(visible, dtype=np.int32) - 1).reshape(visible.shape)
        starts = band.first_sample + self._channels * before[:, : usable.shape[1] * group : group]
        grid: Indices = starts.T[usable.T][: band.height * band.width].reshape(band.width, band.height).T
        return grid

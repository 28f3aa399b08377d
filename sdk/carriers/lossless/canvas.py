"""The dense layout: the picture's samples cut into pages for the networks, and which of them carry bits.

Each page has its own share of the body, keystreams and error correction, so threads can work on one each.
"""

import math
from collections.abc import Iterator
from itertools import accumulate, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from stegokit.carriers.lossless.samples import Indices
from stegokit.coding.ldpc import MAX_RATE, MIN_RATE
from stegokit.crypto.frames import HEADER_BITS, Frame, coded_length, data_room, room_in_body
from stegokit.errors import ModelError
from stegokit.media.pictures import Pixels
from stegokit.parallel import slices
from stegokit.runtime.manifest import Record

Tile = tuple[slice, slice]

_PAGE_PIXELS = 2**17


class ClpstnetSettings(Record):
    depth: int = Field(ge=1, le=9)  # bit planes per pixel
    fill: float = Field(gt=0, le=9)  # planes that a message of full capacity takes
    keyed: bool  # the networks take a keyed random plane, and accept positions with no bit
    multiple: int = Field(ge=1, le=256)  # a tile is padded to a multiple of this height and width
    tile: int = Field(ge=16, le=1024)
    code_rate: float | None = Field(ge=MIN_RATE, le=MAX_RATE)  # None: too weak to carry anything
    tiled: bool = False  # the layout of tiles.py, under its own header label, in place of pages

    @model_serializer(mode="wrap")
    def _as_released(self, serialise: SerializerFunctionWrapHandler) -> dict[str, object]:
        """Earlier releases refuse a setting that they do not know, so `tiled` is stored only if it is set."""
        return {name: value for name, value in serialise(self).items() if self.tiled or name != "tiled"}

    @property
    def label(self) -> str:
        """Goes into key derivation, so that one layout's header is never taken for the other's."""
        return "clpstnet-paper" if self.tiled else "clpstnet"

    def usable_rate(self) -> float:
        if self.code_rate is None:
            raise ModelError("This model recovered no message when it was exported: train it for longer.")
        return self.code_rate


class Page(NamedTuple):
    number: int
    samples: slice
    body: slice


class Pagination:
    """Cuts a picture's visible samples into bands of whole tiles."""

    def __init__(self, settings: ClpstnetSettings, samples: int, width: int) -> None:
        self.settings, self.rate, self.samples = settings, settings.usable_rate(), samples
        # A strip a few pixels across would waste the networks' work on padding.
        self.width = width if 16 <= width <= samples // 48 else max(1, math.isqrt(samples // 3))
        band = settings.tile * self.width
        self._spans = slices(samples, 3 * band * max(1, _PAGE_PIXELS // band))

    def room(self, planes: float) -> int:
        """Message bytes that so many planes hold. Negative if not even an empty message fits."""
        return room_in_body(sum(self._rooms(planes)))

    def pages(self, body_bytes: int) -> list[Page]:
        """The pages that hold part of the body. It is shared in proportion to their capacity."""
        ends = list(accumulate(self._rooms(self.settings.depth), initial=0))
        cuts = [body_bytes * end // ends[-1] for end in ends]
        pages = map(Page, range(len(self._spans)), self._spans, map(slice, cuts, cuts[1:]))
        return [page for page in pages if page.body.start < page.body.stop]

    def _rooms(self, planes: float) -> list[int]:
        """Each page's capacity in bytes, allowing for all the header positions to fall in it."""
        pixels = (max(0, (span.stop - span.start) // 3 - HEADER_BITS) for span in self._spans)
        return [data_room(int(count * min(planes, self.settings.depth)), self.rate) for count in pixels]


class Canvas:
    """One page, as rows by columns by three. Bit planes add a first axis: the level, or group of three."""

    def __init__(self, pagination: Pagination, page: Page, frame: Frame, header_positions: Indices) -> None:
        self._settings, self._span = pagination.settings, page.samples
        self._count = page.samples.stop - page.samples.start
        self.coded_bits = coded_length(page.body.stop - page.body.start, pagination.rate)
        self.shape = (math.ceil(self._count / (3 * pagination.width)), pagination.width, 3)
        self.key = frame.keystream("key plane", page.number).octets(math.prod(self.shape)).reshape(self.shape)
        own_header = header_positions[
            (page.samples.start <= header_positions) & (header_positions < page.samples.stop)
        ]
        self.positions = self._bit_positions(frame, page.number, own_header - page.samples.start)

    def gather(self, samples: Pixels) -> Pixels:
        pixels = np.zeros(self.shape, np.uint8)
        pixels.ravel()[: self._count] = samples[self._span]
        return pixels

    def scatter(self, pixels: Pixels, samples: Pixels) -> None:
        samples[self._span] = pixels.ravel()[: self._count]

    def tiles(self) -> Iterator[Tile]:
        """Sender and receiver cut the same tiles, so a network's edge effects are the same for both."""
        return product(slices(self.shape[0], self._settings.tile), slices(self.shape[1], self._settings.tile))

    def _bit_positions(self, frame: Frame, page: int, header_positions: Indices) -> NDArray[np.bool_]:
        """A mask of where bits go. Levels fill in turn, and the last one's bits are spread evenly."""
        depth, remaining = self._settings.depth, self.coded_bits
        positions = np.zeros((-(-depth // 3), *self.shape), bool)
        for number, level in enumerate(positions):
            if not remaining:
                break
            level[..., : depth - 3 * number] = True
            level.ravel()[header_positions] = False
            level.ravel()[self._count :] = False
            free = int(np.count_nonzero(level))
            if free > remaining:
                kept = np.zeros(free, bool)
                kept[frame.keystream("last level", page).spread(remaining, free)] = True
                level[level.copy()] = kept
            remaining -= min(free, remaining)
        return positions


def to_planes(tile: NDArray[Any], multiple: int) -> NDArray[np.float32]:
    """A tile as a batch of one, channels first, padded with zeros."""
    levels = tile.reshape(-1, *tile.shape[-3:])
    count, height, width, _ = levels.shape
    planes = np.zeros((count, 3, height + -height % multiple, width + -width % multiple), np.float32)
    planes[..., :height, :width] = levels.transpose(0, 3, 1, 2)
    return planes.reshape(1, -1, *planes.shape[2:])


def from_planes(planes: NDArray[np.float32], tile: NDArray[Any]) -> None:
    """Copy a network's output into `tile`, of unsigned samples or signed LLRs. Integers are rounded."""
    least, most = (0, 255) if tile.dtype == np.uint8 else (-100, 100)
    height, width = tile.shape[-3:-1]
    values = planes[0, :, :height, :width]
    values = (values if tile.dtype == np.float32 else np.rint(values)).clip(least, most).astype(tile.dtype)
    levels = tile if tile.ndim == 4 else tile[None]
    for number, plane in enumerate(values):
        levels[number // 3, :, :, number % 3] = plane

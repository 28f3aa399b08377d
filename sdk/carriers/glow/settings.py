"""What export calibrates for a Glow model, and the sizes and capacities that follow from it."""

from numbers import Integral
from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from stegokit.carriers.glow.layout import HEADER_SLOTS, Depths
from stegokit.crypto.frames import message_room
from stegokit.errors import InputError
from stegokit.runtime.manifest import Record

MIN_SIDE = 64
MAX_SIDE = 1024  # the graphs take the whole picture at once, and up to 1 GB at this size
MAX_DEPTH = 7

Size = tuple[int, int]  # width, height


class GlowSettings(Record):
    side_step: int = Field(ge=4, le=128)
    # The number of bits (the paper's δ) in each latent of a tile that repeats across the picture:
    # channels by rows by columns. The tile's corner is the thumbnail's pixel, and holds nothing.
    depths: tuple[tuple[tuple[Annotated[int, Field(ge=0, le=MAX_DEPTH)], ...], ...], ...]
    # The code rate in thousandths, by a picture's short side. Small pictures vary more, so need more parity.
    rates: dict[int, Annotated[int, Field(ge=200, le=916)]] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_tile(self) -> "GlowSettings":
        tile = np.array(self.depths)
        if tile.ndim != 3 or tile.shape != (3, self.stride, self.stride) or self.side_step % self.stride:
            raise ValueError("depths must be three squares whose side divides side_step")
        if np.count_nonzero(self.depths_at((self.sides[0],) * 2)) < 2 * HEADER_SLOTS:
            raise ValueError("depths leave no room for a header")
        return self

    @property
    def stride(self) -> int:
        """The distance between the thumbnail's pixels."""
        return len(self.depths[0])

    @property
    def sides(self) -> range:
        return possible_sides(self.side_step)

    def depths_at(self, size: Size) -> Depths:
        width, height = size
        return np.tile(np.array(self.depths, np.uint8), (1, height // self.stride, width // self.stride))

    def rate(self, size: Size) -> float:
        """The code rate, interpolated in integers so that every machine gets the same."""
        side = min(size)
        below = max((each for each in self.rates if each <= side), default=min(self.rates))
        above = min((each for each in self.rates if each >= side), default=below)
        rise = (self.rates[above] - self.rates[below]) * (side - below) // max(1, above - below)
        return (self.rates[below] + rise) / 1000

    def capacity(self, size: Size) -> int:
        tiles = size[0] * size[1] // self.stride**2
        return message_room(tiles * int(np.sum(self.depths)) - HEADER_SLOTS, self.rate(size))

    def smallest_size(self, length: int) -> Size:
        """The smallest square that holds `length` bytes, or else the largest there is."""
        side = next((side for side in self.sides if self.capacity((side, side)) >= length), self.sides[-1])
        return side, side

    def check_size(self, size: Size) -> Size:
        if not (
            isinstance(size, tuple | list) and len(size) == 2 and all(isinstance(n, Integral) for n in size)
        ):
            raise InputError(f"A size is (width, height) in whole pixels, not {size!r}.")
        width, height = int(size[0]), int(size[1])
        if width not in self.sides or height not in self.sides:
            nearest = zip(self._neighbours(width), self._neighbours(height), strict=True)
            names = " or ".join(dict.fromkeys(f"{across}x{down}" for across, down in nearest))
            raise InputError(
                f"This model cannot draw {width}x{height}: try {names}. "
                f"Each side is a multiple of {self.side_step}, from {self.sides[0]} to {self.sides[-1]}."
            )
        return width, height

    def _neighbours(self, length: int) -> tuple[int, int]:
        length = min(max(length, self.sides[0]), self.sides[-1])
        return length - length % self.side_step, length + -length % self.side_step


def possible_sides(side_step: int) -> range:
    return range(max(MIN_SIDE, side_step), MAX_SIDE + 1, side_step)

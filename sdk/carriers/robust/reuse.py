"""Covers that are already carriers. An old message must not outlast the new and be read in its place."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stegokit.carriers.lossless.samples import Indices
from stegokit.carriers.robust.bands import CARRIER, MAX_SIDE, HeaderBand, RobustSettings
from stegokit.carriers.robust.reception import Reception
from stegokit.carriers.robust.spectrum import sketch
from stegokit.crypto.keys import Key, require_key
from stegokit.errors import InputError
from stegokit.media.pictures import Picture
from stegokit.runtime.bundle import Bundle

_SHIPPED_ROBUST = Path(__file__).parents[2] / "models" / CARRIER
_GLOW_STRIDE = 8


def refuse_used_cover(picture: Picture, key: Key) -> None:
    """Look quickly, with no network, for the one shipped model whose message survives small changes."""
    require_key(key)
    if max(picture.size) <= MAX_SIDE:
        settings = _shipped_settings()
        refuse_old_message(
            Reception(settings, HeaderBand(key), sketch(picture.colour, settings.side), picture.size)
        )


def refuse_old_message(reception: Reception, *, search_crops: bool = False) -> None:
    if reception.has_header(search_crops=search_crops):
        raise InputError(
            "This cover already holds a message under this key: embed in the original photograph."
        )


def in_glow_thumbnail(picture: Picture, places: Indices) -> NDArray[np.bool_]:
    """The samples that key a Glow carrier's header, so that changing any one erases its message."""
    _, width, channels = picture.colour.shape
    row, column = np.divmod(places // channels, width)
    chosen: NDArray[np.bool_] = (row % _GLOW_STRIDE == 0) & (column % _GLOW_STRIDE == 0)
    return chosen


@cache
def _shipped_settings() -> RobustSettings:
    return Bundle.open(_SHIPPED_ROBUST).settings(RobustSettings)

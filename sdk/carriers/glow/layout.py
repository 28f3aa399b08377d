"""Which bits of which latents hold a frame's header and body."""

import numpy as np
from numpy.typing import NDArray

from stegokit.carriers.glow.cells import Slots
from stegokit.crypto.keystream import Keystream

HEADER_SLOTS = 384
HEADER_WINDOW = 96  # the header lies in the top left corner, this many pixels each way
HEADER_VIEW = 128  # it is read from a crop this large, so that a large picture is ruled out as fast

Depths = NDArray[np.uint8]  # bits for each latent: channels by height by width
Coordinates = tuple[NDArray[np.intp], ...]


def header_positions(depths: Depths, stream: Keystream) -> Coordinates:
    """Latents whose signs hold the header: a keyed choice among those with the most bits."""
    window = depths[:, :HEADER_WINDOW, :HEADER_WINDOW]
    least = next(d for d in range(window.max(), -1, -1) if np.count_nonzero(window >= d) >= HEADER_SLOTS)
    candidates = np.flatnonzero(window >= least)
    return np.unravel_index(candidates[stream.spread(HEADER_SLOTS, len(candidates))], window.shape)


def header_slots(header: Coordinates, shape: tuple[int, ...]) -> Slots:
    return Slots.of_plane(np.asarray(np.ravel_multi_index(header, shape)), 0)


def body_slots(depths: Depths, header: Coordinates, stream: Keystream, count: int) -> Slots:
    """The `count` most reliable slots that the header leaves, in that order.

    A bit plane is the more reliable the more planes its latent has below it, so a short message takes signs.
    """
    free = depths.copy()
    free[header] -= 1
    shuffled = stream.permutation(depths.size)
    order = shuffled.take(np.argsort(~free.take(shuffled), kind="stable"))
    counts: list[int] = []
    for least in range(free.max(), 0, -1):
        counts.append(min(int(np.count_nonzero(free >= least)), count - sum(counts)))
    positions = order[: max(counts)]
    return Slots(positions, depths.take(positions), tuple(counts))

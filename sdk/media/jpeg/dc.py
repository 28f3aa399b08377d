"""DC coefficients are sent as differences within each component, from zero again after each restart."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Integers
from stegokit.media.jpeg.segments import damaged
from stegokit.media.jpeg.structure import Scan

_LIMIT = 2**14  # so that the difference of two fits the 15 bits that a symbol can call for


def differences(scan: Scan, values: NDArray[np.int16]) -> NDArray[np.int16]:
    """From the DC value of each block, in the scan's order."""
    result = values.copy()
    for blocks, interval in _by_component(scan, len(values)):
        result[blocks[1:]] -= values[blocks[:-1]]
        result[blocks[::interval]] = values[blocks[::interval]]
    return result


def running_sums(scan: Scan, steps: NDArray[np.int16]) -> Integers:
    """The inverse of `differences`."""
    result = np.empty(len(steps), np.int64)
    for blocks, interval in _by_component(scan, len(steps)):
        sums = np.cumsum(steps[blocks], dtype=np.int64)
        result[blocks] = (
            sums - np.repeat(np.append(0, sums[interval - 1 : -1 : interval]), interval)[: len(sums)]
        )
    result <<= scan.low_bit
    if np.abs(result).max() >= _LIMIT:
        raise damaged("its brightness runs out of range")
    return result


def _by_component(scan: Scan, count: int) -> Iterator[tuple[Integers, int]]:
    """Each component's blocks, and how many of them lie between restarts."""
    owners = np.array(scan.owners)
    mcus = np.arange(count).reshape(-1, len(owners))
    for owner in range(len(scan.components)):
        own = mcus[:, owners == owner]
        yield own.ravel(), scan.interval_blocks(count) // len(owners) * own.shape[1]

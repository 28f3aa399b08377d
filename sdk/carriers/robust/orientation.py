"""The eight ways to turn and mirror a picture, applied to its spectrum.

Mirroring negates the odd frequencies along that axis, and a quarter turn is a mirror and a transpose.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from stegokit.arrays import Floats


class Orientation(NamedTuple):
    """What was done to the sender's picture: first the mirrors, then the transpose."""

    transposed: bool = False
    flipped_down: bool = False
    flipped_across: bool = False

    def apply(self, upright: Floats) -> Floats:
        """The spectrum as it arrives, from the sender's."""
        mirrored = self._mirror(upright)
        return mirrored.T if self.transposed else mirrored

    def undo(self, received: Floats) -> Floats:
        """The sender's spectrum, from the one that arrived."""
        return self._mirror(received.T if self.transposed else received)

    def _mirror(self, spectrum: Floats) -> Floats:
        mirrored = np.array(spectrum, order="C")
        if self.flipped_down:
            mirrored[1::2] *= -1
        if self.flipped_across:
            mirrored[:, 1::2] *= -1
        return mirrored


UPRIGHT = Orientation()
ORIENTATIONS = [Orientation(*flags) for flags in product((False, True), repeat=3)]

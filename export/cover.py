"""What exporting shares between the models that hide a message in a cover."""

from collections.abc import Iterator, Sequence

import numpy as np

from stegokit.carriers.cover import CoverCodec
from stegokit.crypto.keys import Key
from stegokit.media.pictures import Pixels
from stegokit.runtime.manifest import InputSpec

CALIBRATION_COVERS = 24


class _CalibrationKey(Key):
    """Its nonces are seeded, so that an export can be repeated. It guards no secret."""

    def __init__(self) -> None:
        super().__init__(bytes(32))
        self._rng = np.random.default_rng(1)

    def nonce(self, size: int) -> bytes:
        return self._rng.bytes(size)


def picture_input(channels: int, multiple: int, usual: int) -> InputSpec:
    least, usual, most = (side + -side % multiple for side in (1, usual, 512))
    return InputSpec(
        dtype="float32",
        min=(1, channels, least, least),
        opt=(1, channels, usual, usual),
        max=(8, channels, most, most),
    )


def attempts_to_fill(codec: CoverCodec, covers: Sequence[Pixels], share: float = 1) -> Iterator[int]:
    """The attempts that a message of this share of capacity takes in each cover, or `CapacityError`."""
    rng, key = np.random.default_rng(0), _CalibrationKey()
    for cover in covers:
        yield codec.embed(rng.bytes(int(share * codec.capacity(cover))), key, cover).attempts

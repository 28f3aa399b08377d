"""What exporting shares between the models that hide a message in a cover."""

from collections.abc import Iterator, Sequence

import numpy as np

from stegokit.images import Pixels
from stegokit.keys import Key
from stegokit.photo.clpstnet import ClpstnetCodec
from stegokit.photo.robust import RobustCodec
from stegokit.runtime.manifest import InputSpec

CALIBRATION_COVERS = 24


def picture_input(channels: int, multiple: int, usual: int) -> InputSpec:
    least, usual, most = (side + -side % multiple for side in (1, usual, 512))
    return InputSpec(
        dtype="float32",
        min=(1, channels, least, least),
        opt=(1, channels, usual, usual),
        max=(8, channels, most, most),
    )


def attempts_to_fill(codec: ClpstnetCodec | RobustCodec, covers: Sequence[Pixels]) -> Iterator[int]:
    """The attempts that a full message takes in each cover, or `CapacityError`."""
    rng, key = np.random.default_rng(0), Key(bytes(32))
    for cover in covers:
        yield codec.embed(rng.bytes(codec.capacity(cover)), key, cover).attempts

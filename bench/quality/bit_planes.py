"""CLPSTNet's networks as the paper scores them: one pass over full bit planes, with no error correction."""

from itertools import product

import numpy as np

from stegokit import LosslessCodec
from stegokit.arrays import Floats
from stegokit.carriers.lossless.canvas import from_planes, to_planes
from stegokit.media.encoding import encode_picture
from stegokit.media.formats import Output
from stegokit.media.pictures import Picture, Pixels, read_picture
from stegokit.parallel import slices


def one_pass(codec: LosslessCodec, cover: Pixels, rng: np.random.Generator) -> tuple[Pixels, float]:
    """Hide random bits in every pixel. Return the pixels of the saved PNG, and the share read back right."""
    settings, stego = codec.settings, cover.copy()
    tiles = list(product(*(slices(side, settings.tile) for side in cover.shape[:2])))

    def planes_of(tile: Pixels) -> Floats:
        rows, columns = (-side % settings.multiple for side in tile.shape[:2])
        return to_planes(np.pad(tile, ((0, rows), (0, columns), (0, 0)), "edge"), settings.multiple)

    sent = []
    for tile in tiles:
        planes = planes_of(cover[tile])
        sent.append(rng.choice(np.array([-1, 1], np.float32), (1, settings.depth, *planes.shape[2:])))
        from_planes(codec.engine.run("encoder", {"cover": planes, "bits": sent[-1]})["stego"], stego[tile])
    saved, right = read_picture(encode_picture(Picture(stego), Output("png"))).rgb(), 0
    for tile, bits in zip(tiles, sent, strict=True):
        (llrs,) = codec.engine.run("decoder", {"stego": planes_of(saved[tile])}).values()
        height, width, _ = saved[tile].shape
        right += int(np.count_nonzero((llrs * bits)[..., :height, :width] > 0))
    return saved, right / (settings.depth * cover.shape[0] * cover.shape[1])

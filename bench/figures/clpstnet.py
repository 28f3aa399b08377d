"""The figures in docs/clpstnet.md: `python -m stegokit.bench.figures.clpstnet --data PHOTOS`."""

import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from stegokit.bench.quality import psnr
from stegokit.carriers.lossless.codec import LosslessCodec
from stegokit.crypto.keys import Key
from stegokit.media.pictures import Pixels, mirrored_to, read_picture
from stegokit.registry import load
from stegokit.train.images import read_images

_RATES = (0.01, 0.1, 0.4, 1, 2, 3, 4, 5)  # bits a pixel
_SIDE = 512


def through_files(codec: LosslessCodec, covers: Sequence[Pixels], lengths: Sequence[int]) -> dict[str, float]:
    rng, key, rows = np.random.default_rng(0), Key.generate(), []
    with TemporaryDirectory() as folder:
        path = Path(folder) / "carrier.png"
        for cover, length in zip(covers, lengths, strict=True):
            message = rng.bytes(length)
            stego = codec.embed(message, key, cover)
            stego.save(path, overwrite=True)
            saved = read_picture(path)
            bpp = 8 * length / np.prod(saved.size)
            rows.append(
                (codec.extract(saved, key) == message, stego.attempts > 1, bpp, psnr(cover, saved.colour))
            )
    exact, retried, bpp, quality = np.array(rows).T
    return {
        "messages": len(rows),
        "exact": exact.sum(),
        "retried": retried.sum(),
        "bpp": bpp.mean(),
        "least_bpp": bpp.min(),
        "psnr": quality.mean(),
        "least_psnr": quality.min(),
    }


@click.command()
@click.option("--data", type=click.Path(path_type=Path), required=True)
def main(data: Path) -> None:
    photos = [pixels for _, pixels in read_images(data)]
    squares = [mirrored_to(photo, (_SIDE, _SIDE)) for photo in photos if min(photo.shape[:2]) >= _SIDE]
    codec, rng = load("clpstnet", engine="cpu", threads=1), np.random.default_rng(0)
    capacities = [codec.capacity(photo) for photo in photos]
    figures = {
        "100 bytes in 512x512": through_files(codec, squares, [100] * len(squares)),
        **{
            f"{rate} bpp": through_files(codec, photos, [int(rate * photo.size / 24) for photo in photos])
            for rate in _RATES
        },
        "full": through_files(codec, photos, capacities),
        "random lengths": through_files(codec, photos, [int(rng.integers(most)) for most in capacities]),
    }
    click.echo(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()

"""Training tiles for the cover model, made as cameras, editors and websites make pictures.

The noise in a picture depends on its history far more than on its subject, and users' histories are not ours.
"""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from stegokit.media.pictures import Pixels

_SIDE = 40
_MARGIN = 4  # cut off at the end, since filters treat a border differently
_FILTERS = [
    Image.Resampling[name] for name in ("LANCZOS", "LANCZOS", "BICUBIC", "BILINEAR", "HAMMING", "BOX")
]


def varied_tiles(photos: Sequence[Pixels], count: int, rng: np.random.Generator) -> Pixels:
    """`count` square tiles, each with a random history. Larger photographs give more."""
    sides = np.sqrt([photo.size for photo in photos])
    return np.stack(
        [_tile(photos[index], rng) for index in rng.choice(len(photos), count, p=sides / sides.sum())]
    )


def _tile(photo: Pixels, rng: np.random.Generator) -> Pixels:
    side = _SIDE + 2 * _MARGIN
    shrink = rng.choice([1, rng.uniform(0.7, 2), rng.uniform(2, 5)], p=[0.12, 0.33, 0.55])
    span = min(round(side * shrink), *photo.shape[:2])
    top, left = (rng.integers(length - span + 1) for length in photo.shape[:2])
    image = Image.fromarray(photo[top : top + span, left : left + span])
    if rng.random() < 0.3:
        image = ImageEnhance.Color(image).enhance(rng.uniform(0, 1.6))
    if rng.random() < 0.2:
        image = ImageEnhance.Brightness(image).enhance(rng.uniform(0.4, 1.5))
    if rng.random() < 0.15:  # sensor noise
        noise = rng.normal(0, rng.uniform(0.3, 3), (span, span, rng.choice([1, 3])))
        image = Image.fromarray((np.asarray(image) + noise).round().clip(0, 255).astype(np.uint8))
    if rng.random() < 0.5:
        image = _as_jpeg(image, rng)
    image = image.resize((side, side), _FILTERS[rng.integers(len(_FILTERS))])
    if rng.random() < 0.1:
        image = image.filter(ImageFilter.UnsharpMask(rng.uniform(0.5, 1.5), int(rng.integers(30, 120)), 0))
    tile: Pixels = np.asarray(image)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    return np.rot90(tile[:: int(rng.choice([1, -1]))], int(rng.integers(4)))


def _as_jpeg(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=int(rng.integers(80, 99)), subsampling="4:2:0")
    return Image.open(file)

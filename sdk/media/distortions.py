"""The distortions that a picture meets when it is shared: lossy compression and resizing, done by Pillow."""

import io

from PIL import Image

from stegokit.arrays import Pixels
from stegokit.media.pictures import Picture, read_picture


def recompress(pixels: Pixels, format: str, quality: int) -> Pixels:
    """Encode and decode. JPEG and lossy WebP both subsample the chroma (4:2:0)."""
    file = io.BytesIO()
    Picture(pixels).to_image().save(file, format, quality=quality)
    return read_picture(file.getvalue()).colour


def rescale(pixels: Pixels, factor: float, resample: Image.Resampling = Image.Resampling.BICUBIC) -> Pixels:
    image = Picture(pixels).to_image()
    return read_picture(
        image.resize((round(image.width * factor), round(image.height * factor)), resample)
    ).colour


def shrink_to(pixels: Pixels, side: int) -> Pixels:
    """Resize so that neither the height nor the width exceeds `side`. The aspect ratio may change."""
    if max(pixels.shape) <= side:
        return pixels
    image = Picture(pixels).to_image()
    return read_picture(image.resize((min(image.width, side), min(image.height, side)))).colour

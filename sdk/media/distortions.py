"""What happens to a picture that is sent, by Pillow's real codecs and filters."""

import io

from PIL import Image

from stegokit.media.pictures import Picture, Pixels, read_picture


def recompress(pixels: Pixels, format: str, quality: int) -> Pixels:
    """Save and open again. JPEG and WebP both halve the colour planes (4:2:0)."""
    file = io.BytesIO()
    Picture(pixels).to_image().save(file, format, quality=quality)
    return read_picture(file.getvalue()).colour


def rescale(pixels: Pixels, factor: float, resample: Image.Resampling = Image.Resampling.BICUBIC) -> Pixels:
    image = Picture(pixels).to_image()
    return read_picture(
        image.resize((round(image.width * factor), round(image.height * factor)), resample)
    ).colour


def shrink_to(pixels: Pixels, side: int) -> Pixels:
    """Squeeze whichever of the height and width is more than `side`."""
    if max(pixels.shape) <= side:
        return pixels
    image = Picture(pixels).to_image()
    return read_picture(image.resize((min(image.width, side), min(image.height, side)))).colour

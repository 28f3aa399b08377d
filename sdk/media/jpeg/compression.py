"""What happens when pixels are compressed: the steps that are used, and what they round away."""

import io
from functools import cache

import numpy as np
from PIL import Image, JpegImagePlugin

from stegokit.arrays import Floats, Integers
from stegokit.media.jpeg.coefficients import Coefficients, Jpeg, Plane
from stegokit.media.jpeg.dct import ZIGZAG, to_blocks
from stegokit.media.jpeg.structure import Structure
from stegokit.media.limits import own_pixel_limit
from stegokit.media.pictures import Picture, Pixels

# JFIF's Y, Cb and Cr, from red, green and blue.
YCBCR = np.array(
    [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32
)
_BLOCKS_ACROSS = 512


@cache
def luma_steps(quality: int) -> Integers:
    """libjpeg's quantisation steps for brightness, in zigzag order."""
    file = io.BytesIO()
    Image.new("L", (8, 8)).save(file, "JPEG", quality=quality)
    (steps,) = Structure(file.getvalue()).steps.values()
    return steps


def rounding_errors(pixels: Pixels, plane: Plane, component: int, rows: slice) -> Floats:
    """For rows of a plane that was made from `pixels`: how far above it each exact value lies, in steps."""
    down, across = plane.subsampling
    height, width = 8 * down * (rows.stop - rows.start), 8 * across * plane.shape[1]
    part = pixels[8 * down * rows.start :][:height].astype(np.float32) - np.float32(128)
    samples = part[..., 0] if part.shape[2] == 1 else part @ YCBCR[component]
    samples = np.pad(samples, ((0, height - len(part)), (0, width - part.shape[1])), "edge")
    if down * across > 1:
        samples = samples.reshape(-1, down, width // across, across).mean((1, 3))
    return np.asarray(
        to_blocks(samples) / plane.steps.astype(np.float32) - plane.coefficients[rows], np.float32
    )


def decode_blocks(blocks: Coefficients, steps: Integers) -> Pixels:
    """The 8x8 samples of each block, rounded exactly as Pillow's decoder rounds them."""
    across = min(len(blocks), _BLOCKS_ACROSS)
    down, file = -(-len(blocks) // across), io.BytesIO()
    Image.new("L", (8 * across, 8 * down)).save(file, "JPEG", qtables=[steps[np.argsort(ZIGZAG)].tolist()])
    jpeg = Jpeg(file.getvalue())
    jpeg.planes[0].coefficients[np.divmod(np.arange(len(blocks)), across)] = blocks
    with own_pixel_limit():
        samples = np.asarray(Image.open(io.BytesIO(jpeg.to_bytes())))
    return samples.reshape(down, 8, across, 8).swapaxes(1, 2).reshape(-1, 8, 8)[: len(blocks)]


def compress_like(picture: Picture, original: bytes) -> bytes:
    """The picture as a JPEG with the tables and sampling of `original`, and stored the same way up."""
    file = io.BytesIO()
    with own_pixel_limit(), Image.open(io.BytesIO(original), formats=["JPEG"]) as model:
        image = (picture.as_stored() or picture).to_image().convert(model.mode)
        assert isinstance(model, JpegImagePlugin.JpegImageFile)
        image.save(file, "JPEG", qtables=model.quantization, subsampling=JpegImagePlugin.get_sampling(model))
    return file.getvalue()

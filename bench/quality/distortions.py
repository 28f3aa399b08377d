"""What a robust carrier is put through, by name."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from PIL import Image, ImageEnhance

from stegokit.media.distortions import recompress, rescale
from stegokit.media.pictures import Pixels

Distortion = Callable[[Pixels], Pixels]

SWEEPS = {
    "JPEG": (95, 75, 60, 50, 40, 30, 20),
    "WebP": (90, 75, 60, 50, 30),
    "scale": (0.7, 0.5, 0.33, 0.25, 0.15),
}
_FILTERS = (Image.Resampling.BILINEAR, Image.Resampling.BOX, Image.Resampling.LANCZOS)


def _jpeg(pixels: Pixels, quality: float = 75) -> Pixels:
    return recompress(pixels, "JPEG", int(quality))


def _enhance(pixels: Pixels, kind: str, factor: float) -> Pixels:
    return np.asarray(getattr(ImageEnhance, kind.title())(Image.fromarray(pixels)).enhance(factor))


def sent_by_chat_app(pixels: Pixels) -> Pixels:
    return _jpeg(rescale(pixels, 1600 / pixels.shape[1]))


DISTORTIONS: dict[str, Distortion] = {
    **{f"JPEG {each}": partial(_jpeg, quality=each) for each in SWEEPS["JPEG"]},
    **{f"WebP {each}": partial(recompress, format="WEBP", quality=int(each)) for each in SWEEPS["WebP"]},
    **{f"scale {each}": partial(rescale, factor=each) for each in SWEEPS["scale"]},
    **{f"halved, {each.name.lower()}": partial(rescale, factor=0.5, resample=each) for each in _FILTERS},
    "scale 0.7, JPEG 75": lambda pixels: _jpeg(rescale(pixels, 0.7)),
    "JPEG 90, 80, 70, 85, 75": lambda pixels: reduce(_jpeg, (90, 80, 70, 85, 75), pixels),
    **{
        f"{kind} {factor}": partial(_enhance, kind=kind, factor=factor)
        for kind in ("brightness", "contrast")
        for factor in (0.8, 1.1)
    },
    "gamma 0.9": lambda pixels: np.rint(255 * (pixels / 255) ** 0.9).astype(np.uint8),
    "cropped 10% at the left": lambda pixels: pixels[:, pixels.shape[1] // 10 :],
    "cropped 10% at the bottom, JPEG 75": lambda pixels: _jpeg(pixels[: -(len(pixels) // 10)]),
    "turned 1 degree": lambda pixels: np.asarray(Image.fromarray(pixels).rotate(1, Image.Resampling.BICUBIC)),
}

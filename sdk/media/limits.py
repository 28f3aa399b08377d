"""The largest picture that is read."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import SimpleNamespace

from PIL import Image

from stegokit.errors import InputError

MAX_PIXELS = 250_000_000  # phones make 16320x12240, which is 200 million
MAX_FILE_BYTES = 2**30

_PILLOWS_DEFAULT = 2**30 // 12
_pillows_check = getattr(Image, "_decompression_bomb_check", None)
_is_ours = ContextVar("reading_a_picture", default=False)


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(f"A picture has 1 to {MAX_PIXELS:,} pixels, and this one is {width}x{height}.")


@contextmanager
def own_pixel_limit() -> Iterator[None]:
    """Have Pillow apply `MAX_PIXELS` in this thread, unless the program has lowered Pillow's own limit."""
    token = _is_ours.set((Image.MAX_IMAGE_PIXELS or _PILLOWS_DEFAULT) >= _PILLOWS_DEFAULT)
    try:
        yield
    finally:
        _is_ours.reset(token)


def lift_avif_limit(image: Image.Image) -> None:
    """Pillow 13 holds AVIF to half of its limit, which refuses a 48-megapixel photograph."""
    is_large = 2 * image.width * image.height > (Image.MAX_IMAGE_PIXELS or 2 * MAX_PIXELS)
    if image.format == "AVIF" and is_large and (decoder := getattr(image, "_decoder", None)):

        def get_frame(frame: int, *limit: int) -> object:
            return decoder.get_frame(frame, *(MAX_PIXELS for _ in limit))

        vars(image)["_decoder"] = SimpleNamespace(get_frame=get_frame)


def _check(size: tuple[int, int], *more: object, **options: object) -> None:
    if _is_ours.get():
        check_size(max(1, size[0]), max(1, size[1]))
    elif _pillows_check:
        _pillows_check(size, *more, **options)


# Pillow's one setting is global: raising it, even briefly, would unguard the program's other threads.
# Every format calls this function, which outside `own_pixel_limit` behaves as it did. It is private:
# under a Pillow that drops it, only pictures past Pillow's own limit are affected, and are refused.
Image._decompression_bomb_check = _check

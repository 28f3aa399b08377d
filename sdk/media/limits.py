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
_pillows_check = Image._decompression_bomb_check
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
    """Pillow 13 also gives its AVIF decoder a limit of its own, which refuses a 48-megapixel photograph."""
    if image.format == "AVIF" and (decoder := getattr(image, "_decoder", None)):

        def get_frame(frame: int, *limit: int) -> object:
            return decoder.get_frame(frame, *(MAX_PIXELS for _ in limit))

        vars(image)["_decoder"] = SimpleNamespace(get_frame=get_frame)


def _check(size: tuple[int, int], **options: bool) -> None:
    if _is_ours.get():
        check_size(max(1, size[0]), max(1, size[1]))
    else:
        _pillows_check(size, **options)


# Pillow's one setting is global: raising it, even briefly, would unguard the program's other threads.
# Every format calls this function, which outside `own_pixel_limit` behaves as it did.
Image._decompression_bomb_check = _check

"""The sample photograph: "Coffee cup" by Rachel Michetti, CC0, as scikit-image ships it."""

from pathlib import Path

from stegokit.media.pictures import Pixels, mirrored_to, read_picture

SAMPLE_PHOTO = Path(__file__).with_name("coffee.jpg")


def sample_cover(size: tuple[int, int]) -> Pixels:
    return mirrored_to(read_picture(SAMPLE_PHOTO).colour, size)

"""A JPEG cover saved as PNG, through `clpstnet`."""

import numpy as np
import pytest
from PIL import ExifTags, Image

import stegokit
from stegokit import NoMessageError
from stegokit.carriers.lossless.block_sums import read_message

pytestmark = pytest.mark.usefixtures("seeded_nonces")


def impossible_colours(rgb):
    """Unclipped pixels that no whole Y, Cb and Cr give in libjpeg."""
    rgb = rgb[((rgb > 0) & (rgb < 255)).all(-1)].astype(int)
    forward = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
    ycc = np.rint(rgb @ forward.T).astype(int)
    again = ycc[:, :1] + (ycc[:, 1:] @ np.array([[0, -22554, 116130], [91881, -46802, 0]]) + 2**15 >> 16)
    return (again != rgb).any(-1).sum()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.slow
def test_a_short_message_leaves_a_true_decoded_jpeg(clpstnet, key, saved, rng, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    message = rng.bytes(301 * 203 // 1024)
    stego = clpstnet.embed(message, key, saved(size=(301, 203), exif=exif), check_cover=False)
    assert stego.image.size == ((301, 203) if orientation < 5 else (203, 301))
    assert (impossible_colours(stego.pixels), stego.diagnostics.caution) == (0, "")
    assert stegokit.extract(stego.to_bytes("png"), key) == message


def test_flat_and_clipped_blocks_can_carry_it(clpstnet, key, other_key, saved, photo, rng):
    pixels = photo[:256, :256].copy()
    pixels[:80], pixels[80:120], pixels[120:160] = 255, 0, (90, 140, 200)
    message = rng.bytes(64)
    stego = clpstnet.embed(message, key, saved(pixels=pixels, quality=95, progressive=True))
    assert impossible_colours(stego.pixels) == 0
    assert clpstnet.extract(stego.pixels, key) == message
    with pytest.raises(NoMessageError):
        clpstnet.extract(stego.pixels, other_key)


def test_grey_is_read_from_three_equal_channels_too(clpstnet, key, saved):
    stego = clpstnet.embed(b"hi", key, saved(mode="L"))
    assert not stego.diagnostics.caution
    assert clpstnet.extract(stego.image.convert("RGB"), key) == b"hi"


def test_a_long_message_still_works_and_says_that_it_can_be_detected(clpstnet, key, saved, rng):
    message = rng.bytes(500)
    stego = clpstnet.embed(message, key, saved())
    assert impossible_colours(stego.pixels) > 100
    assert "can be detected" in stego.diagnostics.caution
    assert clpstnet.extract(stego, key) == message


@pytest.mark.parametrize("options", [{"mode": "CMYK"}, {"keep_rgb": True}], ids=str)
def test_other_colour_spaces_still_work(clpstnet, key, saved, options):
    assert clpstnet.extract(clpstnet.embed(b"hi", key, saved(**options)), key) == b"hi"


def test_a_new_message_erases_it(clpstnet, key, saved):
    new = clpstnet.embed(b"new", key, clpstnet.embed(b"old", key, saved()).pixels)
    assert clpstnet.extract(new, key) == b"new"
    with pytest.raises(NoMessageError):
        read_message(new.picture, key)

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

import stegokit
from stegokit import InputError
from stegokit.carriers.results import StegoImage
from stegokit.media.pictures import Picture, read_picture
from stegokit.media.source import Source


@pytest.fixture(scope="module")
def screenshot():
    page, words = Image.new("RGB", (1280, 800), "white"), ["some", "plain", "words", "on", "a", "page"]
    for top in range(10, 790, 16):
        line = " ".join(np.random.default_rng(top).choice(words, 48))
        ImageDraw.Draw(page).text((10, top), line, fill=(20, 20, 90))
    return page


def test_a_png_is_what_pillow_writes_by_default(saved, resaved, photo):
    cover = saved(Image.fromarray(photo[:64, :64]), dpi=(144, 144))
    assert resaved(cover, "png") == cover


def test_a_screenshot_keeps_its_size(clpstnet, key, saved, screenshot):
    cover = saved(screenshot)
    assert len(clpstnet.embed(bytes(range(60)), key, cover, check_cover=False).to_bytes()) < 1.1 * len(cover)


@pytest.mark.parametrize("options", [{}, {"transparency": bytes([255, 0, 128])}])
def test_a_palette_is_kept_while_the_colours_fit_one(clpstnet, key, saved, screenshot, options):
    cover = saved(screenshot.quantize(16), **options)
    stego = clpstnet.embed(b"note", key, cover, check_cover=False)
    image = Image.open(io.BytesIO(file := stego.to_bytes()))
    assert image.mode == "P"
    assert np.array_equal(image.convert("RGBA" if options else "RGB"), stego.pixels)
    assert len(file) < 1.3 * len(cover)
    assert clpstnet.extract(file, key) == b"note"


@pytest.mark.parametrize("format", ["png", "tiff", "bmp", "webp-lossless", "webp"])
@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P", "1"])
@pytest.mark.slow
def test_a_lossless_file_gives_the_message_or_is_refused(clpstnet, key, photo, mode, format):
    cover = Image.fromarray(photo[100:164, 200:296]).convert(mode)
    if "A" in mode:
        cover.putalpha(Image.linear_gradient("L").resize(cover.size).point(lambda level: level & 0xC0))
    stego = clpstnet.embed(b"note", key, cover, check_cover=False)
    if "A" in mode and format == "bmp":
        with pytest.raises(InputError, match="transparency"):
            stego.to_bytes(format)
        return
    picture = read_picture(file := stego.to_bytes(format))
    assert np.array_equal(picture.rgb(), stego.picture.rgb())
    assert np.array_equal(picture.alpha, stego.picture.alpha)
    assert clpstnet.extract(file, key) == b"note"


def test_a_webp_too_large_to_have_a_zero_in_its_sizes_is_not_text():
    assert not Source(b"RIFF\x0d\x01\x01\x01WEBPVP8L\x01\x01\x01\x01/" + b"\xa5" * 2000).is_text


def test_a_picture_too_wide_for_webp_is_refused():
    with pytest.raises(InputError, match="Cannot save this picture as WEBP"):
        StegoImage(Picture(np.zeros((1, 16384, 3), np.uint8)), "test").to_bytes("webp")


@pytest.mark.slow
@pytest.mark.parametrize(("format", "mode"), [("jpeg", "L"), ("webp", "L"), ("webp", "RGB")])
def test_quality_sets_a_lossy_files_size(key, photo, format, mode):
    cover, codec = Image.fromarray(photo).convert(mode), stegokit.load("clpstnet-robust", threads=1)
    stego = codec.embed(b"note", key, cover, format=format, quality=80, check_cover=False)
    files = stego.to_bytes(), stego.to_bytes(quality=95), stego.to_bytes("webp-lossless")
    assert len(files[0]) < len(files[1]) < len(files[2])
    assert [codec.extract(file, key) for file in files] == [b"note"] * 3
    assert Image.open(io.BytesIO(files[0])).format == format.upper()

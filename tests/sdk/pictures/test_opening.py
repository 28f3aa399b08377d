import io
import runpy
import struct
import threading
import tracemalloc
import warnings

import numpy as np
import pytest
from PIL import Image
from PIL.TiffImagePlugin import AppendingTiffWriter

import stegokit
from stegokit import InputError
from stegokit.media import limits
from stegokit.media.opening import open_image
from stegokit.media.pictures import read_picture

SUBFILE_TYPE, SUB_IFDS, DNG_VERSION = 254, 330, 50706


def tiff(*pages):
    with AppendingTiffWriter(file := io.BytesIO()) as writer:
        for image, tags in pages:
            image.save(writer, "TIFF", tiffinfo=tags)
            writer.newFrame()
        return file.getvalue()


def claiming(jpeg, width, height):
    at = jpeg.index(b"\xff\xc0") + 5
    return jpeg[:at] + struct.pack(">HH", height, width) + jpeg[at + 4 :]


@pytest.mark.parametrize("primary", [0, 1])
def test_a_heic_of_several_stills_gives_its_primary_one(heif, primary):
    file = heif.from_pillow(Image.new("RGB", (64, 64), (40, 40, 40)))
    file.add_from_pillow(Image.new("RGB", (64, 64), (200, 200, 200)))
    file.save(data := io.BytesIO(), primary_index=primary)
    assert read_picture(data.getvalue()).colour.mean() == pytest.approx([40, 200][primary], abs=2)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("flags", [{SUBFILE_TYPE: 1}, {}])
def test_a_tiffs_thumbnail_is_passed_over(photo, flags, order):
    image = Image.fromarray(photo[:200, :300])
    file = tiff(*[(image, {0x112: 6}), (image.resize((40, 30)), {0x112: 6} | flags)][::order])
    opened = Image.open(io.BytesIO(file))
    for source in (file, opened, opened):
        picture = read_picture(source)
        assert np.array_equal(picture.colour, np.rot90(image, -1))
        assert picture.orientation == 6
    assert opened.tell() == 0


def test_pages_and_frames_are_refused(photo, saved):
    first, second = Image.fromarray(photo[:60, :90]), Image.fromarray(255 - photo[:60, :90])
    files = [tiff((first, {}), (page, {})) for page in (first, second.resize((30, 20)))]
    for format in ("PNG", "GIF", "WEBP", "AVIF"):
        files.append(saved(first, format, save_all=True, append_images=[second], speed=10))
    for file in files:
        for source in (file, Image.open(io.BytesIO(file))):
            with pytest.raises(InputError, match="animated or has several pages"):
                read_picture(source)


@pytest.mark.parametrize("tags", [{DNG_VERSION: b"\1\4\0\0"}, {SUBFILE_TYPE: 1, SUB_IFDS: 8}])
def test_a_raw_file_is_not_read_as_its_preview(saved, tags):
    file = saved(Image.new("RGB", (16, 12)), "TIFF", tiffinfo=tags)
    for source in (file, Image.open(io.BytesIO(file))):
        with pytest.raises(InputError, match=r"raw file.*export it"):
            read_picture(source)


@pytest.mark.parametrize(
    "start",
    [
        b"II*\0\x10\0\0\0CR\2\0",
        b"IIRO\x08\0\0\0",
        b"FUJIFILMCCD-RAW ",
        b"\0\0\0\x18ftypcrx ",
        b"II*\0" + struct.pack("<IHHHII", 8, 1, 262, 3, 1, 32803),
    ],
)
def test_other_raw_files_are_named(start):
    with pytest.raises(InputError, match="raw file"):
        read_picture(start + bytes(64))


@pytest.mark.parametrize("brand", [b"isom", b"mp42", b"qt  ", b"msf1", b"hevc", b"avis"])
def test_a_video_is_refused_without_being_read(tmp_path, clpstnet, key, brand):
    with (path := tmp_path / "film").open("wb") as file:
        file.write(b"\0\0\0\x18ftyp" + brand + b"\0\0\0\0mif1hvc1")
        file.truncate(100_000_000)
    calls = (stegokit.extract, clpstnet.extract, lambda path, key: stegokit.embed(b"note", key, cover=path))
    tracemalloc.start()
    try:
        for call in calls:
            with pytest.raises(InputError, match="save one frame"):
                call(path, key)
        assert tracemalloc.get_traced_memory()[1] < 30_000_000
    finally:
        tracemalloc.stop()


def test_a_motion_jpeg_is_refused_and_a_motion_photo_is_not(tmp_path, saved, photo, key):
    for name, length in (("film", 900_000_000), ("photo", 3_000_000)):
        with (tmp_path / name).open("wb") as file:
            file.write(saved(Image.fromarray(photo[:128, :128]), "JPEG"))
            file.truncate(length)
    with pytest.raises(InputError, match="Motion JPEG"):
        stegokit.extract(tmp_path / "film", key)
    assert stegokit.capacity(covers=tmp_path) == stegokit.capacity(covers=[tmp_path / "photo"])


def test_200_megapixels_open_and_more_is_refused_from_the_header(saved):
    jpeg = saved(Image.new("L", (8, 8)), "JPEG")
    with warnings.catch_warnings(), limits.own_pixel_limit():
        warnings.simplefilter("error")
        assert open_image(io.BytesIO(claiming(jpeg, 16320, 12240)), "large").size == (16320, 12240)
    with pytest.raises(InputError, match=r"250,000,000 pixels.*20000x12501"):
        read_picture(claiming(jpeg, 20000, 12501))


def test_pillows_limit_still_guards_the_rest_of_the_program(saved):
    large, refused = claiming(saved(Image.new("L", (8, 8)), "JPEG"), 16320, 12240), []

    def open_it():
        try:
            Image.open(io.BytesIO(large))
        except Image.DecompressionBombError:
            refused.append(True)

    with limits.own_pixel_limit():
        (thread := threading.Thread(target=open_it)).start()
        thread.join()
    open_it()
    assert refused == [True, True]


def test_an_avif_is_not_held_to_half_of_pillows_limit(saved, monkeypatch):
    file = saved(Image.new("RGB", (512, 512)), "AVIF", speed=10)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 512 * 512)
    assert read_picture(file).size == (512, 512)


def test_a_lower_limit_of_the_programs_own_is_obeyed(saved, monkeypatch):
    file = saved(Image.new("L", (100, 100)))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(InputError, match="MAX_IMAGE_PIXELS"):
        read_picture(file)


def test_no_step_of_an_embed_is_held_to_pillows_limit(saved, photo, key, monkeypatch):
    cover = stegokit.embed(b"old", key, saved(Image.fromarray(photo), "JPEG")).to_bytes()

    def refuse(size, **options):
        if size == photo.shape[1::-1]:
            raise Image.DecompressionBombError

    monkeypatch.setattr(limits, "_pillows_check", refuse)  # as if the cover had 200 million pixels
    assert stegokit.extract(stegokit.embed(b"new", key, cover, format="png").to_bytes(), key) == b"new"


def test_a_pillow_without_the_private_size_check_can_be_imported(monkeypatch):
    monkeypatch.delattr(Image, "_decompression_bomb_check")
    assert runpy.run_path(limits.__file__)["MAX_PIXELS"] == limits.MAX_PIXELS

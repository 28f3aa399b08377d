import io
import pickle
import struct
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps
from PIL.PngImagePlugin import putchunk

from stegokit import InputError
from stegokit.carriers.results import StegoImage
from stegokit.media import limits
from stegokit.media.colour import ColourSpace
from stegokit.media.metadata import Metadata
from stegokit.media.pictures import Picture, read_picture


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def test_every_kind_of_source_gives_the_same_pixels(tmp_path, photo):
    image, path = Image.fromarray(photo), tmp_path / "föto 1.JPG"
    path.write_bytes(saved(image, "PNG"))
    for source in (
        path,
        str(path),
        path.read_bytes(),
        image,
        image.convert("RGBA"),
        np.asfortranarray(photo),
    ):
        picture = read_picture(source)
        assert np.array_equal(picture.colour, photo)
        assert picture.alpha is None


def test_orientation_is_applied_the_profile_kept_and_other_metadata_dropped(photo):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "Camera maker"})
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    file = StegoImage(
        read_picture(saved(Image.fromarray(photo), "PNG", exif=exif, icc_profile=profile)), "test"
    ).to_bytes()
    result = Image.open(io.BytesIO(file))
    assert np.array_equal(result, np.rot90(photo, -1))
    assert result.info == {"icc_profile": profile}
    assert b"Camera maker" not in file


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_every_orientation(photo, format, orientation):
    image = Image.fromarray(photo[:20, :30])
    image.getexif()[0x0112] = orientation
    picture = read_picture(saved(image, format, exif=image.getexif()))
    assert np.array_equal(picture.colour, ImageOps.exif_transpose(image))


def test_faulty_metadata_is_ignored_as_by_a_viewer():
    turned, software_as_a_fraction = (0x112, 3, 1, 6), (0x131, 5, 1, 38)
    exif = struct.pack("<IHHHIIHHIIIII", 8, 2, *turned, *software_as_a_fraction, 0, 1, 2)
    assert read_picture(saved(Image.new("RGB", (6, 4)), "JPEG", exif=b"Exif\0\0II*\0" + exif)).size == (4, 6)
    assert read_picture(png(8, 0, b"\1\2", eXIf=b"not EXIF", tEXt=b"gamma\0high")).size == (2, 1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("faulty", [0x10F, 0x8769])
def test_a_tag_that_runs_past_its_block_does_not_cost_the_orientation(faulty):
    entries = struct.pack("<HHIIHHII", 0x112, 3, 1, 6, faulty, 4, 100_000, 8)
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    assert read_picture(saved(Image.new("RGB", (6, 4)), "JPEG", exif=exif)).size == (4, 6)


def test_threads_may_share_an_image_that_is_not_yet_loaded(photo):
    file = saved(Image.fromarray(photo), "PNG")
    with ThreadPoolExecutor(4) as pool:
        for _ in range(3):
            pictures = pool.map(read_picture, [Image.open(io.BytesIO(file))] * 4)
            assert all(np.array_equal(picture.colour, photo) for picture in pictures)


def grey_tiff(depth, photometric, row):
    """Two pixels, in forms that Pillow reads but does not write."""
    tags = {256: 2, 257: 1, 258: depth, 262: photometric, 273: 8, 279: len(row)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<I4sH", 12, row, len(tags)) + entries + bytes(4)


@pytest.mark.parametrize("file", [grey_tiff(12, 1, b"\x55\x5f\xff"), grey_tiff(16, 0, b"\xaa\xaa\0\0")])
def test_a_tiff_of_12_bits_or_with_white_as_zero_looks_the_same(file):
    assert read_picture(file).colour.tolist() == [[[85], [255]]]


def test_a_profile_is_dropped_with_the_colour_space_that_it_describes(photo):
    assert read_picture(Image.fromarray(photo).convert("LAB")).icc_profile is None


def test_cmyk_becomes_rgb():
    red = Image.new("CMYK", (1, 1), (0, 255, 255, 0))
    assert read_picture(saved(red, "TIFF")).colour.tolist() == [[[255, 0, 0]]]


def test_16_bit_grey_is_scaled_and_stays_grey():
    file = saved(Image.fromarray(np.array([[0, 257 * 100, 65535]], np.uint16)), "PNG")
    assert read_picture(file).colour.tolist() == [[[0], [100], [255]]]


def png(depth, colour_type, row, interlace=0, **chunks):
    """Two pixels, in forms that Pillow reads but does not write."""
    header = struct.pack(">IIBBBBB", 2, 1, depth, colour_type, 0, 0, interlace)
    file = io.BytesIO()
    file.write(b"\x89PNG\r\n\x1a\n")
    for name, data in {"IHDR": header, **chunks, "IDAT": zlib.compress(b"\0" + row), "IEND": b""}.items():
        putchunk(file, name.encode(), data)
    return file.getvalue()


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_any_shade_of_a_shallow_grey_may_be_the_transparent_one(depth):
    for shade in range(2**depth):
        row = bytes([(shade << depth | shade ^ 1) << 8 - 2 * depth])
        assert read_picture(png(depth, 0, row, tRNS=bytes([0, shade]))).alpha.tolist() == [[0, 255]]


@pytest.mark.parametrize("interlace", [0, 1])
def test_16_bit_grey_with_alpha_stays_grey(interlace):
    # Interlaced, the second pixel starts a row of its own.
    image = Image.open(io.BytesIO(png(16, 4, b"\x55\x55\0\0" + bytes(interlace) + b"\xff" * 4, interlace)))
    for _ in range(2):  # as by `capacity` and then `embed`
        assert read_picture(image).layers().tolist() == [[[85, 0], [255, 255]]]


def test_a_transparent_colour_of_16_bits():
    clear = b"\x12\x34" * 3
    assert read_picture(png(16, 2, clear + b"\x34" * 6, tRNS=clear)).alpha.tolist() == [[0, 255]]


def test_a_colour_that_differs_only_in_its_low_bytes_is_not_transparent():
    clear = b"\x12\x34" * 3
    assert read_picture(png(16, 2, clear + b"\x12\x35" * 3, tRNS=clear)).alpha.tolist() == [[0, 255]]


@pytest.mark.parametrize(
    ("file", "layers"),
    [
        (png(16, 4, b"\x55\x55\0\0" + b"\xff" * 4), [[85, 0], [255, 255]]),
        (png(16, 2, b"\0\x34" * 3 + b"\x34" * 6, tRNS=b"\0\x34" * 3), [[0, 0, 0, 0], [52, 52, 52, 255]]),
        (png(2, 0, b"\x60", tRNS=b"\0\1"), [[85, 0], [170, 255]]),
    ],
)
def test_a_loaded_png_keeps_its_greyness_and_transparent_colour(tmp_path, file, layers):
    (tmp_path / "wide.png").write_bytes(file)
    for source in (tmp_path / "wide.png", io.BytesIO(file)):
        with Image.open(source) as image:
            assert read_picture(image).layers().tolist() == [layers]
            image.load()
        assert read_picture(image).layers().tolist() == [layers]


def test_a_copy_keeps_a_transparent_colour_that_can_only_be_of_16_bits():
    clear = b"\x12\x34" * 3
    image = Image.open(io.BytesIO(png(16, 2, clear + b"\x34" * 6, tRNS=clear)))
    assert read_picture(image.copy()).alpha.tolist() == [[0, 255]]


def test_edits_to_a_loaded_image_outrank_its_file():
    image = Image.open(io.BytesIO(png(16, 4, b"\x55\x55\0\0" + b"\xff" * 4)))
    image.putpixel((1, 0), (255, 0, 0, 255))
    assert read_picture(image).layers().tolist() == [[[85, 85, 85, 0], [255, 0, 0, 255]]]


def test_a_palette_keeps_its_colours_and_transparency():
    image = Image.fromarray(np.array([[0, 1]], np.uint8))
    image.putpalette([1, 2, 3, 4, 5, 6])
    picture = read_picture(saved(image, "PNG", transparency=0))
    assert picture.colour.tolist() == [[[1, 2, 3], [4, 5, 6]]]
    assert picture.alpha.tolist() == [[0, 255]]


def test_unusable_pictures_are_refused_by_cause(tmp_path, photo, monkeypatch):
    image = Image.fromarray(photo[:50, :50])
    monkeypatch.setattr(limits, "MAX_PIXELS", 2500)
    causes = {
        "animated": saved(image, "GIF", save_all=True, append_images=[image.rotate(90)]),
        "truncated": saved(image, "PNG")[:1000],
        "not an image": b"plain words",
        "No such file": tmp_path / "missing.png",
        "uint8": photo / 255,
        "32-bit": saved(image.convert("F"), "TIFF"),
        "CMYK colour profile": saved(image.convert("CMYK"), "TIFF", icc_profile=b"damaged"),
        "2,500 pixels": saved(image.resize((51, 50)), "PNG"),
        "not NoneType": None,
    }
    for cause, source in causes.items():
        with pytest.raises(InputError, match=cause):
            read_picture(source)


def test_transparency_is_never_dropped_in_saving(photo):
    with pytest.raises(InputError, match="transparency"):
        StegoImage(Picture(photo, photo[..., 0]), "test").to_bytes("bmp")


def test_a_pngs_gamma_and_primaries_are_kept():
    primaries = struct.pack(">8I", 31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000)
    cover = png(8, 0, b"\1\2", gAMA=struct.pack(">I", 35000), cHRM=primaries, sRGB=b"\1")
    files = cover, StegoImage(read_picture(cover), "test").to_bytes()
    before, after = (Image.open(io.BytesIO(file)).info for file in files)
    assert after == before
    assert after["gamma"] == 0.35


def test_a_profile_that_no_png_reader_would_open_is_refused(photo):
    stego = StegoImage(Picture(photo, metadata=Metadata(ColourSpace.of(bytes(2**20 + 1)))), "test")
    with pytest.raises(InputError, match="save as TIFF"):
        stego.to_bytes()
    assert np.array_equal(read_picture(stego.to_bytes("tiff")).colour, photo)


def test_heic_is_read_upright_with_its_extra_and_named_without(photo, monkeypatch):
    heif, exif, image = pytest.importorskip("pillow_heif"), Image.Exif(), Image.fromarray(photo[:96, :128])
    exif.update({0x0112: 6})
    image.info["icc_profile"] = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    converted = heif.from_pillow(image)
    converted.save(file := io.BytesIO(), exif=exif.tobytes(), quality=90)
    picture = read_picture(file.getvalue())
    assert np.abs(picture.colour.astype(int) - np.rot90(image, -1)).mean() < 3
    assert picture.icc_profile == image.info["icc_profile"]
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r"HEIC.*heic"):
        read_picture(file.getvalue())


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "AVIF"])
def test_an_image_opened_by_name_reads_as_its_file_does(tmp_path, photo, format):
    Image.fromarray(photo[:16, :24]).save(path := tmp_path / "cover", format)
    expected = read_picture(path).colour
    with Image.open(path) as image:
        for _ in range(2):  # the first loads it, and Pillow then closes the file
            assert np.array_equal(read_picture(image).colour, expected)
    for other in (image, pickle.loads(pickle.dumps(image))):
        assert np.array_equal(read_picture(other).colour, expected)
    path.write_bytes(b"The name has passed to another file.")
    assert np.array_equal(read_picture(image).colour, expected)

import io
import pickle
import struct

import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import stegokit
from stegokit import InputError
from stegokit.carriers.results import StegoImage
from stegokit.media.formats import Output
from stegokit.media.metadata import Metadata
from stegokit.media.pictures import Picture, read_picture

FORMATS = ["png", "jpeg", "webp", "webp-lossless", "tiff", "bmp"]
IMAGE = Image.new("RGB", (6, 4), (10, 20, 30))
ORIENTATION, MAKE, EXIF, GPS, TAKEN, MAKER_NOTE = 0x112, 0x10F, 0x8769, 0x8825, 0x9003, 0x927C
XMP = (
    b'<x:xmpmeta><rdf:Description tiff:Orientation="%d" GImage:Data="OLDPIXELS" dc:creator="Ada">'
    b"<xmp:Thumbnails><xmpGImg:image>OLDPIXELS</xmpGImg:image></xmp:Thumbnails></rdf:Description></x:xmpmeta>"
)


def exif_of(tags):
    exif = Image.Exif()
    exif.update(tags)
    return exif.tobytes()


def with_xmp(format, xmp):
    if format != "PNG":
        return {"tiffinfo": {700: xmp}} if format == "TIFF" else {"xmp": xmp}
    info = PngInfo()
    info.add_itxt("XML:com.adobe.xmp", xmp.decode())
    return {"pnginfo": info}


def dpi_of(file):
    image = Image.open(io.BytesIO(file))
    stated = [image.getexif()[tag] for tag in (282, 283)] if image.format == "WEBP" else image.info["dpi"]
    return [round(float(value)) for value in stated]


@pytest.fixture
def private(saved):
    def cover(format, image=IMAGE):
        photo = {TAKEN: "2020:01:02 03:04:05", MAKER_NOTE: b"OLDPIXELS"}
        exif = exif_of({ORIENTATION: 6, MAKE: "Maker", EXIF: photo, GPS: {1: "N", 18: "Somewhere"}})
        if format == "TIFF":
            (tags := Image.Exif()).load(exif)
            tags[700] = XMP % 6
            return saved(image, format, exif=tags)
        return saved(image, format, exif=exif, **with_xmp(format, XMP % 6))

    return cover


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("source", ["PNG", "JPEG", "TIFF", "BMP", "WEBP", "AVIF"])
def test_resolution_is_kept(saved, resaved, source, format):
    in_centimetres = {"exif": exif_of({282: 118.11, 283: 59.055, 296: 3})}
    cover = saved(IMAGE, source, **(in_centimetres if source in ("WEBP", "AVIF") else {"dpi": (300, 150)}))
    assert dpi_of(resaved(cover, format)) == [300, 150]


def test_resolution_turns_with_the_pixels(saved, resaved):
    cover = saved(IMAGE, "JPEG", dpi=(300, 150), exif=exif_of({ORIENTATION: 6}))
    assert dpi_of(resaved(cover, "png")) == [150, 300]


@pytest.mark.parametrize("source", ["PNG", "JPEG", "TIFF"])
def test_no_resolution_is_made_up(saved, resaved, source):
    assert b"pHYs" not in resaved(saved(IMAGE, source, exif=exif_of({MAKE: "Maker"})), "png")


@pytest.mark.parametrize("format", FORMATS)
def test_the_shape_of_pixels_is_kept(saved, resaved, format):
    cover = saved(IMAGE, "TIFF", x_resolution=2, y_resolution=1, resolution_unit=1)
    info = Image.open(io.BytesIO(resaved(resaved(cover, format), "png"))).info
    x, y = info["dpi" if format == "bmp" else "aspect"]
    assert x / y == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("format", FORMATS)
def test_the_rest_is_dropped_by_default(private, resaved, format):
    file = resaved(private("JPEG"), format)
    assert not any(secret in file for secret in (b"Maker", b"2020:", b"Somewhere", b"Ada"))


@pytest.mark.parametrize("keep", [False, True])
def test_a_carrier_holds_the_rest_only_on_request(clpstnet, key, photo, private, keep):
    cover = private("PNG", Image.fromarray(photo[:64, :96]))
    stego = clpstnet.embed(b"note", key, cover, keep_metadata=keep, check_cover=False)
    for held in (pickle.dumps(stego), stego.to_bytes()):
        assert [secret in held for secret in (b"Maker", b"Somewhere", b"Ada")] == [keep] * 3
        assert b"OLDPIXELS" not in held
    assert clpstnet.extract(stego.to_bytes(), key) == b"note"


@pytest.mark.parametrize("format", FORMATS[:-1])
@pytest.mark.parametrize("source", ["PNG", "JPEG", "TIFF", "WEBP"])
def test_the_rest_is_kept_on_request_but_upright_and_with_no_preview(private, resaved, source, format):
    file = resaved(private(source), format, keep_metadata=True)
    image = Image.open(io.BytesIO(file))
    exif = image.getexif()
    assert (image.size, exif[ORIENTATION], exif[MAKE]) == ((4, 6), 1, "Maker")
    assert exif.get_ifd(EXIF) == {TAKEN: "2020:01:02 03:04:05"}
    assert exif.get_ifd(GPS) == {1: "N", 18: "Somewhere"}
    assert b'dc:creator="Ada"></rdf:Description>' in image.info["xmp"]
    assert b'Orientation="6"' not in file
    assert b"OLDPIXELS" not in file


def test_exifs_thumbnail_and_a_faulty_tag_are_left_out(saved, resaved):
    def directory(following, *entries):
        packed = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
        return struct.pack("<H", len(entries)) + packed + struct.pack("<I", following)

    first = directory(38, (MAKE, 2, 4, b"Cam"), (0x131, 11, 1, b"\0\0\x80\x3f"))  # software as a float
    thumbnail = directory(0, (0x201, 4, 1, bytes([68])), (0x202, 4, 1, bytes([9])))
    cover = saved(IMAGE, "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0" + first + thumbnail + b"OLDPIXELS")
    file = resaved(cover, "jpeg", keep_metadata=True)
    assert Image.open(io.BytesIO(file)).getexif()[MAKE] == "Cam"
    assert b"OLDPIXELS" not in file


def test_text_is_kept_on_request(saved, resaved):
    texts, info = {"Title": "Smörgås 寿司", "Comment": "Lunch"}, PngInfo()
    for keyword, text in (texts | {"Raw profile type 8bim": "OLDPIXELS"}).items():
        info.add_text(keyword, text)
    cover = saved(IMAGE, pnginfo=info)
    assert Image.open(io.BytesIO(resaved(cover, "png"))).text == {}
    assert Image.open(io.BytesIO(resaved(cover, "png", True))).text == texts
    assert Image.open(io.BytesIO(resaved(resaved(cover, "jpeg", True), "png", True))).text == {
        "Comment": "Lunch"
    }


def test_kept_text_that_would_spoil_the_pixels_is_refused(photo):
    picture = Picture(photo[:16, :16], metadata=Metadata(text=(("interlace", "yes"),)))
    with pytest.raises(InputError, match="do not keep it"):
        StegoImage(picture, "test", Output(keep_metadata=True)).to_bytes()


@pytest.fixture(scope="module", params=["clpstnet", pytest.param("glow-flowers", marks=pytest.mark.slow)])
def carrier(request, key, photo):
    codec = stegokit.load(request.param, engine="cpu", threads=1)
    options = {"cover": photo[:64, :96]} if request.param == "clpstnet" else {"size": (96, 64)}
    return codec, codec.embed(b"note", key, **options)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.slow
def test_a_copied_orientation_does_not_lose_the_message(carrier, key, saved, tmp_path, orientation):
    codec, stego = carrier
    tagged = stego.image
    tagged.getexif()[ORIENTATION] = orientation
    assert codec.extract(tagged, key) == b"note"
    for format, options in (("PNG", {}), ("WEBP", {"lossless": True}), ("TIFF", {"compression": "tiff_lzw"})):
        for stated in ({"exif": exif_of({ORIENTATION: orientation})}, with_xmp(format, XMP % orientation)):
            (path := tmp_path / "carrier").write_bytes(
                file := saved(stego.image, format, **options, **stated)
            )
            with Image.open(path) as closed:
                closed.load()
            opened = Image.open(io.BytesIO(file))
            for source in (file, opened, opened, closed):  # the first use loads `opened`
                picture = read_picture(source)
                assert picture.orientation == orientation
                assert np.array_equal((picture.as_stored() or picture).colour, stego.pixels)
        assert codec.extract(file, key) == b"note"

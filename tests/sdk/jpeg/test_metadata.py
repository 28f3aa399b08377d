import io
import re
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms

from stegokit.media.jpeg.coefficients import Jpeg
from stegokit.media.jpeg.metadata import assemble
from stegokit.media.jpeg.multi_picture import further_pictures, with_second_picture
from stegokit.media.jpeg.segments import APP0, APP1, APP2, Segment, join, split
from stegokit.media.jpeg.structure import Structure

TAG, IFD = ExifTags.Base, ExifTags.IFD
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def xmp_packet(attributes="", elements=""):
    return (
        '<?xpacket begin=""?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description rdf:about="" {attributes}>{elements}</rdf:Description></rdf:RDF></x:xmpmeta>'
    ).encode()


HDRGM = 'xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/" hdrgm:Version="1.0"'
GAINS = "<hdrgm:GainMapMax><rdf:Seq><rdf:li>2</rdf:li></rdf:Seq></hdrgm:GainMapMax>"
ULTRA_HDR = xmp_packet(HDRGM, GAINS)
APPLE = xmp_packet(
    'xmlns:apdi="http://ns.apple.com/pixeldatainfo/1.0/"',
    "<apdi:AuxiliaryImageType>urn:com:apple:photo:2020:aux:hdrgainmap</apdi:AuxiliaryImageType>",
)
ISO = Segment(APP2, b"urn:iso:std:iso:ts:21496:-1\0\0\0\0\0")
HEADROOM = struct.pack(">ii", 5, 4)
APPLE_NOTE = (
    b"Apple iOS\0\0\x01MM"
    + struct.pack(">HHHIIHHIII", 2, 17, 2, 8, 44, 33, 10, 1, 52, 0)
    + b"SECRET-1"
    + HEADROOM
)


def phone_exif():
    exif = Image.Exif()
    exif.update({TAG.Orientation: 6, TAG.Model: "SECRET-2"})
    exif[IFD.GPSInfo] = {ExifTags.GPS.GPSMapDatum: "SECRET-3"}
    exif[IFD.Exif] = {TAG.ColorSpace: 0xFFFF, TAG.MakerNote: APPLE_NOTE, IFD.Interop: {1: "R03"}}
    return exif


@pytest.fixture(scope="module")
def phone_photo(saved):
    def make(second):
        first = saved(
            exif=phone_exif(), icc_profile=PROFILE, comment="SECRET-4", xmp=b"SECRET-5", dpi=(300, 300)
        )
        segments, _ = split(first)
        return with_second_picture([*segments[:2], ISO, *segments[2:]], 3, second) + b"ftypmp42 SECRET-6"

    return make


def rewritten(file, keep_all=False):
    """With enough changed for every offset to move."""
    jpeg = Jpeg(file)
    jpeg.planes[0].coefficients[..., 40] += 1
    return assemble(jpeg.segments(), jpeg.structure, keep_all)


def second_picture(file):
    image = Image.open(io.BytesIO(file))
    image.seek(1)
    return image.tobytes()


def test_only_what_shows_the_picture_is_kept(phone_photo, saved):
    file = rewritten(phone_photo(saved(size=(16, 16), comment="SECRET-7")))
    assert b"SECRET" not in file
    assert Structure(file).trailer == b""
    image = Image.open(io.BytesIO(file))
    assert (image.format, image.info["icc_profile"], image.info["dpi"]) == ("JPEG", PROFILE, (300, 300))
    exif = image.getexif()
    assert exif[TAG.Orientation] == 6
    assert (exif.get_ifd(IFD.Exif)[TAG.ColorSpace], exif.get_ifd(IFD.Interop)) == (0xFFFF, {1: "R03"})


@pytest.mark.parametrize("xmp", [ULTRA_HDR, APPLE])
def test_a_gain_map_is_kept_and_can_be_found(phone_photo, saved, xmp):
    gains = saved(size=(32, 24), mode="L", xmp=xmp)
    file = rewritten(phone_photo(saved(size=(32, 24), mode="L", xmp=xmp, exif=phone_exif())))
    assert b"SECRET" not in file
    assert further_pictures(Structure(file)) == [gains]
    assert ISO.body in file
    assert HEADROOM in Image.open(io.BytesIO(file)).getexif().get_ifd(IFD.Exif)[TAG.MakerNote]
    if xmp == ULTRA_HDR:
        assert int(re.search(rb'Item:Length="(\d+)"', file)[1]) == len(gains)
    else:
        assert second_picture(file) == Image.open(io.BytesIO(gains)).tobytes()


def test_a_gain_map_keeps_its_parameters_and_loses_its_own_location_and_thumbnails(phone_photo, saved):
    xmp = xmp_packet(
        f'{HDRGM} xmlns:exif="http://ns.adobe.com/exif/1.0/" exif:GPSLatitude="SECRET-7"',
        f"<exif:GPSLongitude>SECRET-8</exif:GPSLongitude><!-- SECRET-9 -->{GAINS}",
    ).replace(b'about=""', b'about="uuid:SECRET"')
    (jfif, *rest), _ = split(saved(size=(32, 24), mode="L", xmp=xmp, icc_profile=PROFILE))
    iso = Segment(APP2, ISO.body + b"parameters")
    previews = [
        Segment(APP0, jfif.body[:12] + b"\2\1SECRET"),
        Segment(APP0, b"JFXX\0\x10SECRET"),
        Segment(APP2, b"FPXR\0SECRET"),
        Segment(APP1, b"http://ns.adobe.com/xap/1.0/\0<SECRET"),
    ]
    file = rewritten(phone_photo(join([*previews, iso, *rest])))
    assert b"SECRET" not in file
    (gains,) = further_pictures(Structure(file))
    assert all(each in gains for each in (iso.body, PROFILE, HDRGM[-19:].encode(), GAINS.encode()))
    assert int(re.search(rb'Item:Length="(\d+)"', file)[1]) == len(gains)


def test_a_second_picture_that_only_announces_a_gain_map_is_dropped(phone_photo, saved):
    segments, _ = split(saved(xmp=xmp_packet(HDRGM)))
    assert Structure(rewritten(phone_photo(join([ISO, *segments])))).trailer == b""


def test_everything_is_kept_on_request_with_its_offsets_mended(phone_photo, saved):
    cover = phone_photo(saved(size=(16, 16)))
    file = rewritten(cover, keep_all=True)
    assert len(file) != len(cover)
    assert re.findall(rb"SECRET-\d", file) == re.findall(rb"SECRET-\d", cover)
    assert second_picture(file) == second_picture(cover)
    first, _ = Image.open(io.BytesIO(file)).mpinfo[0xB002]
    assert first["Size"] == len(join(split(file)[0]))


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(
    st.lists(st.tuples(st.integers(0, 1), st.integers(4, 400), st.integers(0, 255)), max_size=6),
    st.booleans(),
)
@pytest.mark.slow
def test_mangled_metadata_never_stops_a_write(phone_photo, saved, edits, keep_all):
    segments, trailer = split(phone_photo(saved(size=(16, 16), xmp=APPLE)))
    for which, place, value in edits:
        old = segments[position := (1, 3)[which]]
        body = bytearray(old.body)
        body[place % len(body)] = value
        segments[position] = Segment(old.marker, bytes(body))
    assert Jpeg(rewritten(join(segments) + trailer, keep_all)).planes[0].coefficients[..., 40].any()

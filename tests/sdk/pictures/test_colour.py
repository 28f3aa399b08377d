"""Expected colours come from the standards' own matrices and curves, and files are shown by LittleCMS."""

import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms
from PIL.PngImagePlugin import putchunk

import stegokit
from stegokit.media.pictures import read_picture

FORMATS = ["png", "jpeg", "webp", "webp-lossless", "tiff", "bmp"]
SHOWN = np.array([200, 90, 60])  # in sRGB
FROM_SRGB = {  # in linear light
    "p3": [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]],
    "adobe": [[0.7151, 0.2849, 0], [0, 1, 0], [0, 0.0412, 0.9588]],
    "bt2020": [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]],
    "srgb": np.eye(3),
}
ADOBE_CHRM = struct.pack(">8I", 31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000)
MDCV = struct.pack(">8H2I", 35400, 14600, 8500, 39850, 6550, 2300, 15635, 16450, 10_000_000, 50)


def srgb(light):
    return 1.055 * light ** (1 / 2.4) - 0.055


def pq(light):
    power = (light * 203 / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(light):
    scene = (light * 203 / 1000) ** (1 / 1.2)
    upper = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)


def signal(space, curve, shown):
    light = np.where(shown <= 10, shown / 255 / 12.92, ((shown / 255 + 0.055) / 1.055) ** 2.4)
    return curve(light @ np.transpose(FROM_SRGB[space])).clip(0, 1)


def stored(space, curve, shown=None):
    shown = np.tile(SHOWN, (64, 64, 1)) if shown is None else shown
    return Image.fromarray(np.rint(255 * signal(space, curve, shown)).astype(np.uint8))


def png(image, profile=None, **chunks):
    image.save(file := io.BytesIO(), "PNG", icc_profile=profile)
    added = io.BytesIO()
    for name, data in chunks.items():
        putchunk(added, name.encode(), data)
    return file.getvalue()[:33] + added.getvalue() + file.getvalue()[33:]


def chunk(file, name):
    at = file.find(name, 0, file.index(b"IDAT"))
    return None if at < 0 else file[at + 4 :][: int.from_bytes(file[at - 4 : at], "big")]


def shown(file):
    image = Image.open(io.BytesIO(file))
    profile = image.info.get("icc_profile")
    if image.format == "BMP" and file[70:74] == b"DEBM":  # BITMAPV5HEADER
        offset, size = struct.unpack_from("<II", file, 126)
        profile, image = file[14 + offset :][:size], image.convert("RGB")
    if profile:
        image = ImageCms.profileToProfile(
            image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    return np.asarray(image.convert("RGB")).astype(int)


def with_nclx(avif, primaries, transfer):
    at = avif.index(b"colrnclx") + 8
    return avif[:at] + struct.pack(">HH", primaries, transfer) + avif[at + 4 :]


PNG_COVERS = {
    "cICP P3": png(stored("p3", srgb), cICP=bytes([12, 13, 0, 1])),
    "cICP PQ": png(stored("bt2020", pq), cICP=bytes([9, 16, 0, 1]), mDCV=MDCV, cLLI=bytes(range(8))),
    "cICP HLG": png(stored("bt2020", hlg), cICP=bytes([9, 18, 0, 1])),
    "cICP narrow": png(stored("srgb", lambda x: (16 + 219 * srgb(x)) / 255), cICP=bytes([1, 13, 0, 0])),
    "cICP over gAMA": png(stored("p3", srgb), cICP=bytes([12, 13, 0, 1]), gAMA=struct.pack(">I", 100_000)),
    "linear": png(stored("srgb", lambda x: x), gAMA=struct.pack(">I", 100_000)),
    "cHRM": png(stored("adobe", lambda x: x ** (1 / 1.8)), gAMA=struct.pack(">I", 55556), cHRM=ADOBE_CHRM),
    "sRGB over gAMA": png(stored("srgb", srgb), sRGB=b"\0", gAMA=struct.pack(">I", 100_000)),
}


@pytest.mark.parametrize("format", FORMATS[1:])
@pytest.mark.parametrize("name", PNG_COVERS)
def test_a_pngs_colour_is_shown_by_every_other_format(resaved, name, format):
    file = resaved(PNG_COVERS[name], format)
    assert np.abs(shown(file) - SHOWN).max() <= (3 if format not in ("jpeg", "webp") else 9)
    assert read_picture(file).icc_profile == read_picture(PNG_COVERS[name]).icc_profile


@pytest.mark.parametrize("name", PNG_COVERS)
def test_a_png_keeps_its_own_chunks_and_samples(resaved, name):
    cover = PNG_COVERS[name]
    file = resaved(cover, "png")
    for each in (b"cICP", b"mDCV", b"cLLI", b"gAMA", b"cHRM", b"sRGB", b"iCCP"):
        assert chunk(file, each) == chunk(cover, each)
    assert np.array_equal(Image.open(io.BytesIO(file)), Image.open(io.BytesIO(cover)))


def test_code_points_outrank_a_pngs_profile_only_if_it_differs():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert read_picture(png(stored("srgb", srgb), profile, cICP=bytes([1, 13, 0, 1]))).icc_profile == profile
    wide = read_picture(png(stored("p3", srgb), profile, cICP=bytes([12, 13, 0, 1])))
    assert np.abs(wide.in_srgb().colour - SHOWN).max() <= 1


@pytest.mark.parametrize(
    "chunks",
    [{"gAMA": struct.pack(">I", 45455)}, {"gAMA": bytes(4), "cHRM": bytes(32)}, {"cICP": b"\2\2\0\1"}],
)
def test_srgb_and_empty_statements_gain_no_profile(chunks):
    assert read_picture(png(stored("srgb", srgb), **chunks)).icc_profile is None


@pytest.mark.parametrize("format", FORMATS[1:])
def test_a_grey_pictures_gamma_is_kept(resaved, format):
    cover = png(Image.new("L", (16, 16), 55), gAMA=struct.pack(">I", 100_000))
    assert np.abs(shown(resaved(cover, format)) - 128).max() <= 1


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("tags", [{0xA001: 0xFFFF, 0xA005: {1: "R03"}}, {0xA001: 2}])
def test_exifs_adobe_rgb(saved, resaved, tags, format):
    exif = Image.Exif()
    exif[0x8769] = tags
    cover = saved(stored("adobe", lambda x: x ** (1 / 2.2)), "JPEG", quality=100, exif=exif)
    assert np.abs(shown(resaved(cover, format)) - SHOWN).max() <= 4


def test_an_uncalibrated_exif_is_not_adobe_rgb(saved):
    exif = Image.Exif()
    exif[0x8769] = {0xA001: 0xFFFF}
    assert read_picture(saved(stored("srgb", srgb), "JPEG", exif=exif)).icc_profile is None


@pytest.mark.parametrize(("space", "curve", "codes"), [("p3", srgb, (12, 13)), ("bt2020", pq, (9, 16))])
def test_an_avifs_nclx(saved, resaved, space, curve, codes):
    cover = with_nclx(saved(stored(space, curve), "AVIF", quality=100, speed=10, max_threads=1), *codes)
    file = resaved(cover, "png")
    assert np.abs(shown(file) - SHOWN).max() <= 6
    assert chunk(file, b"cICP") == (bytes([*codes, 0, 1]) if curve is pq else None)


@pytest.mark.parametrize(("curve", "transfer"), [(srgb, 13), (pq, 16), (hlg, 18)])
def test_a_10_bit_heics_nclx(heif, resaved, curve, transfer):
    samples = np.rint(65535 * signal("bt2020", curve, np.tile(SHOWN, (64, 64, 1)))).astype("<u2")
    image = heif.from_bytes("RGB;16", (64, 64), samples.tobytes())
    codes = {"color_primaries": 9, "transfer_characteristics": transfer, "matrix_coefficients": 9}
    image.save(cover := io.BytesIO(), quality=95, save_nclx_profile=True, full_range_flag=1, **codes)
    assert np.abs(shown(resaved(cover.getvalue(), "png")) - SHOWN).max() <= 6


def test_a_heics_light_levels_reach_a_png(resaved):
    heif = pytest.importorskip("pillow_heif", minversion="1.9")
    image = heif.from_pillow(stored("bt2020", pq))
    image.info["content_light_level"] = {"max_content_light_level": 1000, "max_pic_average_light_level": 200}
    codes = {"color_primaries": 9, "transfer_characteristics": 16}
    image.save(cover := io.BytesIO(), save_nclx_profile=True, **codes)
    assert chunk(resaved(cover.getvalue(), "png"), b"cLLI") == struct.pack(">II", 10_000_000, 2_000_000)


def test_hdr_highlights_are_compressed_and_not_clipped():
    light = np.array([0.18, 1, 2, 4.9])  # middle grey, reference white, and up to 1,000 nits
    ramp = Image.fromarray(np.rint(255 * pq(light[None])).astype(np.uint8)).convert("RGB")
    grey, *bright = read_picture(png(ramp, cICP=bytes([9, 16, 0, 1]))).in_srgb().colour[0, :, 1].tolist()
    assert abs(grey - 118) <= 1
    assert 220 < bright[0] < bright[1] < bright[2] == 255


@pytest.mark.parametrize(
    ("model", "format", "name"),
    [
        ("clpstnet", "bmp", "cICP P3"),
        ("clpstnet", "tiff", "cICP PQ"),
        pytest.param("clpstnet-robust", "jpeg", "cICP HLG", marks=pytest.mark.slow),
    ],
)
def test_a_cover_is_converted_where_viewers_would_miss_its_colour(key, photo, model, format, name):
    space, curve = {"cICP P3": ("p3", srgb), "cICP PQ": ("bt2020", pq), "cICP HLG": ("bt2020", hlg)}[name]
    cover = png(stored(space, curve, photo), cICP=chunk(PNG_COVERS[name], b"cICP"))
    codec = stegokit.load(model, threads=1)
    file = codec.embed(b"note", key, cover, format=format, check_cover=False).to_bytes()
    assert codec.extract(file, key) == b"note"
    assert read_picture(file).icc_profile is None
    error = np.mean((np.asarray(Image.open(io.BytesIO(file))) - photo.astype(float)) ** 2)
    assert 10 * np.log10(255**2 / error) > (30 if format == "jpeg" else 42)


@pytest.mark.parametrize("format", ["png", "tiff", "bmp", "webp-lossless"])
def test_an_hdr_carrier_is_never_converted_after_embedding(clpstnet, key, format):
    stego = clpstnet.embed(b"note", key, PNG_COVERS["cICP PQ"], check_cover=False)
    file = stego.to_bytes(format)
    assert clpstnet.extract(file, key) == b"note"
    assert b"cicp\0\0\0\0\x09\x10\0\x01" in read_picture(file).icc_profile

import io
import pickle

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance

import stegokit
from stegokit import CapacityError, InputError, NoMessageError
from stegokit.bench.quality import psnr
from stegokit.carriers.robust import qim, spectrum
from stegokit.carriers.robust.bands import CARRIER, HEADER_STEP, HeaderBand
from stegokit.media.distortions import recompress, rescale
from stegokit.media.pictures import mirrored_to


@pytest.fixture(scope="module")
def cover(photo):
    return mirrored_to(photo, (768, 512))


DISTORTIONS = {
    "JPEG 50": lambda pixels: recompress(pixels, "JPEG", 50),
    "WebP 75": lambda pixels: recompress(pixels, "WEBP", 75),
    "halved": lambda pixels: rescale(pixels, 0.5),
    "halved softly": lambda pixels: rescale(pixels, 0.5, Image.Resampling.BILINEAR),
    "70%, then JPEG 75": lambda pixels: recompress(rescale(pixels, 0.7), "JPEG", 75),
    "stretched": lambda pixels: Image.fromarray(pixels).resize((900, 700)),
    "made grey": lambda pixels: Image.fromarray(pixels).convert("L"),
    "less contrast": lambda pixels: ImageEnhance.Contrast(Image.fromarray(pixels)).enhance(0.85),
}


@pytest.mark.parametrize("distortion", DISTORTIONS)
@pytest.mark.slow
def test_a_full_message_survives(robust, key, cover, rng, distortion):
    message = rng.bytes(robust.capacity(cover))
    stego = robust.embed(message, key, cover)
    assert 8 * len(message) >= 2048
    assert psnr(cover, stego.pixels) > 43
    assert robust.extract(DISTORTIONS[distortion](stego.pixels), key) == message


@pytest.mark.slow
def test_a_short_message_survives_what_a_full_one_does_not(robust, key, cover, rng):
    def through_poor_jpeg(message):
        return robust.extract(recompress(robust.embed(message, key, cover).pixels, "JPEG", 25), key)

    assert through_poor_jpeg(b"short") == b"short"
    with pytest.raises(NoMessageError):
        through_poor_jpeg(rng.bytes(robust.capacity(cover)))


@pytest.mark.parametrize("kept", [np.s_[:, 76:], np.s_[:, :-13], np.s_[:-51], np.s_[30:-30]], ids=str)
@pytest.mark.slow
def test_a_short_message_survives_a_crop(robust, key, cover, rng, kept):
    message = rng.bytes(32)
    sent = recompress(rescale(robust.embed(message, key, cover).pixels[kept], 0.8), "JPEG", 80)
    assert stegokit.extract(sent, key) == message


@pytest.mark.parametrize("name", ["out.jpg", "out.webp", "out.png"])
@pytest.mark.slow
def test_the_model_is_found_from_the_file(robust, key, photo, tmp_path, name):
    robust.embed(b"", key, photo).save(tmp_path / name)
    assert stegokit.extract(tmp_path / name, key) == b""


def test_every_lossy_file_is_checked(robust, key, cover, rng):
    stego = robust.embed(rng.bytes(robust.capacity(cover)), key, cover, format="jpeg")
    assert stego.to_bytes(quality=70) != stego.to_bytes()
    for format in ("jpg", "webp"):
        with pytest.raises(CapacityError, match="did not survive"):
            stego.to_bytes(format, quality=10)


@pytest.mark.slow
@pytest.mark.parametrize(("format", "quality"), [("jpeg", 25), ("webp", 45)])
def test_a_low_quality_gets_the_strength_it_needs(robust, key, photo, rng, format, quality):
    message = rng.bytes(robust.capacity(photo))
    with pytest.raises(CapacityError):
        robust.embed(message, key, photo).to_bytes(format, quality=quality)
    stego = robust.embed(message, key, photo, format=format, quality=quality)
    assert robust.extract(stego.to_bytes(), key) == message


@pytest.mark.slow
def test_a_hopeless_quality_is_refused_by_embed(robust, key, photo):
    with pytest.raises(CapacityError, match="does not survive quality 1:"):
        robust.embed(b"note", key, photo[:256, :256], format="jpeg", quality=1)


def test_a_carrier_outlives_its_codec_and_its_message(key, photo):
    message = bytearray(b"note")
    with stegokit.load("clpstnet-robust", engine="cpu", threads=1) as codec:
        stego = codec.embed(message, key, photo)
    message[:] = bytes(4)
    assert stegokit.extract(stego.to_bytes("jpg"), key) == b"note"
    with pytest.raises(CapacityError, match="did not survive"):
        stego.to_bytes("jpg", quality=2)


def test_a_carrier_holds_neither_the_message_nor_a_key(robust, key, photo):
    stego = robust.embed(b"the plain text", key, photo, format="jpeg", compress=False)
    everything = pickle.dumps(vars(stego))  # with the check, which pickling the carrier drops
    assert b"Transmission" in everything
    derived = (key.derive(CARRIER, purpose) for purpose in (b"header", b"body mac", b"body cipher"))
    for secret in (b"the plain text", bytes(range(32)), *derived):
        assert secret not in everything


@pytest.mark.parametrize("format", ["jpeg", "webp"])
@pytest.mark.slow
def test_a_pickled_carrier_saves_in_its_own_format(robust, key, photo, format):
    pickled = pickle.dumps(robust.embed(b"note", key, photo, format=format, quality=80))
    assert b"Transmission" not in pickled
    stego = pickle.loads(pickled)
    assert robust.extract(stego.to_bytes(), key) == robust.extract(stego.to_bytes("png"), key) == b"note"
    with pytest.raises(InputError, match="own format"):
        stego.to_bytes(quality=79)


def product_shot(photo):
    page = Image.new("RGB", (800, 800), "white")
    page.paste(Image.fromarray(photo[50:350, 150:450]), (250, 250))
    return page


def screenshot(photo):
    page = Image.new("RGB", (1280, 720), "white")
    draw = ImageDraw.Draw(page)
    draw.rectangle((0, 0, 200, 720), "black")
    draw.rectangle((0, 0, 1280, 60), "blue")
    for top in range(80, 700, 20):
        draw.text((220, top), "The quick brown fox jumps over the lazy dog. " * 3, "black", font_size=14)
    return page


@pytest.mark.parametrize(
    "make",
    [
        product_shot,
        screenshot,
        lambda photo: photo[:256, :256, 0],
        lambda photo: np.tile(photo[:256], (1, 4, 1)),
    ],
)
@pytest.mark.slow
def test_unusual_covers_work(robust, key, photo, rng, make):
    message = rng.bytes(robust.capacity(make(photo)))
    file = robust.embed(message, key, make(photo), check_cover=False).to_bytes("jpg")
    assert len(message) >= 32
    assert robust.extract(recompress(np.atleast_3d(Image.open(io.BytesIO(file))), "JPEG", 75), key) == message


@pytest.mark.slow
def test_an_overexposed_cover_gets_the_strength_it_needs_or_a_refusal(robust, key, cover, rng, monkeypatch):
    glaring, message = (cover * 2.0).clip(0, 255).astype(np.uint8), rng.bytes(robust.capacity(cover))
    stego = robust.embed(message, key, glaring)
    assert stego.attempts > 1
    assert robust.extract(recompress(stego.pixels, "JPEG", 50), key) == message
    monkeypatch.setattr("stegokit.carriers.robust.codec.MAX_STRENGTH", 1.0)
    monkeypatch.setattr("stegokit.carriers.robust.codec._HEADROOMS", (spectrum.HEADROOM,))
    with pytest.raises(CapacityError, match="saturated areas"):
        robust.embed(message, key, glaring)


@pytest.mark.slow
def test_a_drawing_in_saturated_colours_is_given_more_headroom(robust, key, rng, seeded_nonces):
    drawing = np.kron(rng.integers(2, size=(128, 128, 3)), np.full((2, 2, 1), 255)).astype(np.uint8)
    stego = robust.embed(b"drawn", key, drawing)
    assert np.median(stego.pixels[drawing == 0]) > 2 * spectrum.HEADROOM
    assert robust.extract(stego.to_bytes("jpg"), key) == b"drawn"


def test_covers_that_cannot_be_robust_are_refused_with_the_reason(robust, key, photo):
    assert robust.capacity(photo[:255]) == 0
    with pytest.raises(CapacityError, match="least is 256x256"):
        robust.embed(b"", key, photo[:255])
    with pytest.raises(InputError, match="transparency"):
        robust.embed(b"", key, np.dstack([photo, photo[..., 0]]))


@pytest.mark.slow
@pytest.mark.parametrize("length", [5, 300])
def test_a_cover_that_holds_a_message_under_this_key_is_refused(
    robust, clpstnet, key, other_key, cover, rng, length
):
    used = robust.embed(rng.bytes(length), key, cover)
    for codec in (robust, clpstnet):
        for sent in (used.to_bytes("jpg"), used.image.resize((1203, 803)), used.image.convert("L")):
            with pytest.raises(InputError, match="already holds"):
                codec.embed(b"new", key, sent)
        assert codec.extract(codec.embed(b"new", other_key, used), other_key) == b"new"


def test_a_cropped_old_message_is_refused(robust, key, cover, rng):
    used = robust.embed(b"old", key, cover).pixels[:, 40:]
    with pytest.raises(InputError, match="already holds"):
        robust.embed(rng.bytes(12), key, used)


@pytest.mark.slow
def test_damage_past_correction_and_wrong_keys_find_nothing(robust, key, other_key, cover):
    stego = robust.embed(b"secret", key, cover).pixels
    ruined = (recompress(stego, "JPEG", 2), stego[:, 200:], cover, cover[:1, :1], 0 * cover)
    for carrier, tried in ((stego, other_key), *((each, key) for each in ruined)):
        with pytest.raises(NoMessageError):
            robust.extract(carrier, tried)


@pytest.mark.slow
def test_carriers_under_one_key_share_no_pattern(robust, key, photo):
    """No coefficient keeps to one lattice across carriers, as the key's own view of the header does."""
    covers = [photo[top : top + 256, 3 * top : 3 * top + 256] for top in range(0, 100, 4)]
    settings = robust.settings
    values = np.array(
        [
            spectrum.analyse(
                robust.embed(b"same", key, cover, check_cover=False).pixels, settings.side
            ).ravel()
            for cover in covers
        ]
    )
    band = values[:, settings.band(1024)]
    header = HeaderBand(key)
    step = header.find_step(band[0, :512], *settings.step_range)[0]

    def agreement(values, step):
        return qim.lattice_fit((values[1:] - values[:-1]).ravel() / step)

    assert abs(agreement(band[:, :512], HEADER_STEP * step)) < 0.02
    assert abs(agreement(band[:, 512:], step)) < 0.02
    assert agreement(header.rotated(band[:, :512].astype(np.float32)), HEADER_STEP * step) > 0.1

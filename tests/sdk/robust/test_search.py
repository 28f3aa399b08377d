"""The search for a header in a picture that was turned, mirrored or cropped."""

import gc
import io
import weakref

import numpy as np
import pytest
from PIL import Image

import stegokit
from stegokit import Key, NoMessageError
from stegokit.carriers.robust import qim, search, spectrum
from stegokit.carriers.robust.bands import HeaderBand
from stegokit.carriers.robust.orientation import ORIENTATIONS
from stegokit.carriers.robust.windows import CROPS, MARGIN, centre_after
from stegokit.media.distortions import recompress, rescale
from stegokit.media.pictures import mirrored_to
from stegokit.media.source import Source

SHORT, LONG = b"short", np.random.default_rng(0).bytes(400)


@pytest.fixture(scope="module")
def carriers(robust, key, photo):
    cover = mirrored_to(photo, (640, 480))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("secrets.token_bytes", np.random.default_rng(1).bytes)
        return {message: robust.embed(message, key, cover).pixels for message in (SHORT, LONG)}


def turned(pixels, orientation):
    mirrored = pixels[:: -1 if orientation.flipped_down else 1, :: -1 if orientation.flipped_across else 1]
    return mirrored.swapaxes(0, 1) if orientation.transposed else mirrored


@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_turning_a_spectrum_matches_turning_its_picture(photo, orientation):
    upright, received = spectrum.analyse(photo, 96), spectrum.analyse(turned(photo, orientation), 96)
    assert np.allclose(orientation.apply(upright), received, atol=0.05)
    assert np.allclose(orientation.undo(received), upright, atol=0.05)


@pytest.mark.parametrize("orientation", ORIENTATIONS)
@pytest.mark.slow
def test_a_long_message_survives_every_turn_and_mirror(robust, key, carriers, orientation):
    assert robust.extract(recompress(turned(carriers[LONG], orientation), "JPEG", 60), key) == LONG


@pytest.mark.parametrize("number", range(8))
@pytest.mark.slow
def test_a_short_message_survives_a_turn_and_a_crop(robust, key, carriers, number):
    kept = [np.s_[9:], np.s_[:-47], np.s_[25:-25], np.s_[:, 50:], np.s_[:, :-21], np.s_[:, 44:-44]][
        number % 6
    ]
    sent = recompress(rescale(turned(carriers[SHORT], ORIENTATIONS[number])[kept], 0.7), "JPEG", 75)
    assert robust.extract(sent, key) == SHORT
    with pytest.raises(NoMessageError):
        robust.extract(sent, key, search_crops=False)


@pytest.mark.parametrize("tag", [2, 6])
def test_a_copied_orientation_tag_does_not_lose_the_message(key, carriers, tag):
    exif = Image.Exif()
    exif[274] = tag
    Image.fromarray(carriers[LONG]).save(file := io.BytesIO(), "JPEG", quality=90, exif=exif)
    assert stegokit.extract(file.getvalue(), key) == LONG


@pytest.mark.slow
def test_the_cover_check_sees_all_that_can_be_read_as_a_message_fades(robust, key, carriers):
    outcomes = []
    for number, quality in enumerate(range(60, 0, -5)):
        pixels = recompress(
            turned(carriers[SHORT], ORIENTATIONS[number % 8])[number % 2 * 30 :], "WEBP", quality
        )
        with_alpha = np.dstack([pixels, pixels[..., 0]])
        (result,) = robust.extract_batch([with_alpha], key, return_errors=True)
        outcomes.append((result == SHORT, robust.has_message(Source(with_alpha), key)))
    assert {(True, True), (False, False)} <= set(outcomes)
    assert (True, False) not in outcomes


@pytest.mark.slow
def test_fresh_covers_hold_no_message_and_seldom_need_a_second_look(robust, photo, rng):
    searches = search.HeaderSearch(robust.settings, spectrum.analyse(photo, robust.settings.side))
    keys = [Key(rng.bytes(32)) for _ in range(20)]
    assert sum(len(list(searches.uncropped(HeaderBand(key)))) for key in keys) <= 2
    for cover in (photo, 0 * photo, rng.integers(256, size=(200, 200), dtype=np.uint8)):
        source = Source(cover)
        assert not any(robust.has_message(source, key) for key in keys[:5])


def test_one_call_analyses_a_picture_once_and_keeps_nothing(robust, key, other_key, photo, monkeypatch):
    spectra, analyse = [], spectrum.analyse

    def watched(*arguments, **options):
        spectra.append(weakref.ref(result := analyse(*arguments, **options)))
        return result

    monkeypatch.setattr(spectrum, "analyse", watched)
    gc.disable()
    try:
        with pytest.raises(NoMessageError):
            stegokit.extract(photo, [key, other_key])
        assert [each() for each in spectra] == [None]
    finally:
        gc.enable()


def test_a_tiny_picture_is_ruled_out_by_its_size(robust, key, photo, monkeypatch):
    monkeypatch.delattr(spectrum, "analyse")
    assert not robust.has_message(Source(photo[:23]), key)
    with pytest.raises(NoMessageError):
        robust.extract(photo[:, :23], key)


def test_the_series_give_the_centre_after_any_crop(robust, photo, rng):
    whole = spectrum.analyse(photo, robust.settings.side)
    series = search.HeaderSearch(robust.settings, whole)._crop_series.reshape(46, 46, len(CROPS), -1)
    for number, crop in enumerate(CROPS):
        fraction = rng.uniform(0, MARGIN)
        values = np.polynomial.chebyshev.chebval(2 * fraction / MARGIN - 1, series[:, :, number].T).T
        error = values - centre_after(crop, fraction).read(whole)[:46, :46]
        assert error[20:, 20:].std() < 0.9  # the header's step is about 29


@pytest.mark.parametrize("multiples", [range(3, 25), range(100, 140)], ids=["8-bit", "16-bit"])
def test_integer_hits_match_floating_point(rng, multiples):
    values, dither = 60 * rng.standard_normal((512, 5), np.float32), rng.random(512, np.float32)
    step = 1 / (0.002 * multiples[7])
    values[:, 2] += qim.embedding_delta(values[:, 2], rng.integers(2, size=512), dither, step)
    phases = 0.002 * np.array(multiples)[:, None, None] * values - dither[:, None]
    hits = qim.count_hits(values, dither, 0.002, multiples)
    assert np.abs(hits - (np.cos(4 * np.pi * phases) > 0).sum(axis=1)).max() < 25
    assert hits[7, 2] == 512

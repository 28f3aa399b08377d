import io
import pickle
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms
from scipy.stats import chisquare, pearsonr

import stegokit
from stegokit import CapacityError, InputError, NoMessageError
from stegokit.bench.quality import psnr


def test_a_full_message_comes_back_from_each_lossless_file(clpstnet, key, photo, rng, tmp_path):
    message = rng.bytes(clpstnet.capacity(cover=photo))
    stego = clpstnet.embed(message, key, cover=photo)
    assert 8 * len(message) >= 6 * 600 * 400
    assert psnr(photo, stego.pixels) > 44
    for name in ("out.png", "out.BMP", "out.tiff"):
        stego.save(tmp_path / name)
        assert stegokit.extract(tmp_path / name, key) == message


@given(st.integers(12, 150), st.integers(20, 150), st.floats(0, 1))
@pytest.mark.slow
def test_any_length_in_any_size_comes_back(clpstnet, key, photo, height, width, share):
    cover = photo[100 : 100 + height, 200 : 200 + width]
    message = np.random.default_rng(width).bytes(round(share * clpstnet.capacity(cover)))
    stego = clpstnet.embed(message, key, cover)
    assert stego.attempts == 1
    assert clpstnet.extract(stego.to_bytes(), key) == message


AWKWARD = {
    "white": lambda photo: np.full((64, 64, 3), 255, np.uint8),
    "black": lambda photo: np.zeros((64, 64, 3), np.uint8),
    "flat": lambda photo: np.full((64, 64, 3), (30, 128, 254), np.uint8),
    "saturated": lambda photo: (photo[:99, :77] > 100).astype(np.uint8) * 255,
    "one row": lambda photo: photo.reshape(1, -1, 3)[:, :5001],
    "one column": lambda photo: photo.reshape(-1, 1, 3)[:5001],
    "grey": lambda photo: photo[:101, :103, 1],
    "white and grey": lambda photo: np.full((64, 64), 255, np.uint8),
}


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("share", [0, 0.1, 1])
@pytest.mark.slow
def test_awkward_covers_hold_at_least_a_bit_a_pixel(clpstnet, key, photo, rng, kind, share):
    cover = AWKWARD[kind](photo)
    capacity = clpstnet.capacity(cover)
    message = rng.bytes(round(share * capacity))
    stego = clpstnet.embed(message, key, cover)
    assert 8 * capacity >= cover.shape[0] * cover.shape[1]
    assert np.abs(np.asarray(stego.image, int) - cover).max() <= 8
    assert clpstnet.extract(stego.to_bytes(), key) == message


@pytest.mark.parametrize("channels", [1, 3])
def test_nothing_is_hidden_under_transparent_pixels(clpstnet, key, photo, rng, channels):
    alpha = rng.choice(np.array([0, 1, 128, 255], np.uint8), (90, 70))
    cover = np.dstack([photo[:90, :70, :channels], alpha])
    message = rng.bytes(clpstnet.capacity(cover))
    result = np.array(Image.open(io.BytesIO(clpstnet.embed(message, key, cover).to_bytes())))
    assert 8 * len(message) >= np.count_nonzero(alpha)
    assert np.array_equal(result[..., -1], alpha)
    assert np.array_equal(result[alpha == 0], cover[alpha == 0])
    result[alpha == 0] = 0
    assert clpstnet.extract(result, key) == message


def test_a_grey_carrier_survives_being_stored_as_colour(clpstnet, key, photo):
    assert clpstnet.extract(clpstnet.embed(b"grey", key, photo[..., 0]).image.convert("RGBA"), key) == b"grey"


@pytest.mark.parametrize("share", [0.02, 1])
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_grey_stored_as_colour_stays_grey(clpstnet, key, photo, rng, mode, share):
    layers = np.dstack([photo[:90, :120, [1, 1, 1]], np.full((90, 120), 255, np.uint8)])[..., : len(mode)]
    if mode == "RGBA":
        layers[:10] = 200, 0, 0, 0  # a colour that nobody sees
    cover = Image.fromarray(layers)
    cover.info["icc_profile"] = profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert clpstnet.capacity(cover) == clpstnet.capacity(layers[..., 2:])
    message = rng.bytes(int(share * clpstnet.capacity(cover)))
    carrier = Image.open(io.BytesIO(file := clpstnet.embed(message, key, cover).to_bytes()))
    assert (carrier.mode, carrier.info["icc_profile"]) == (mode, profile)
    assert np.array_equal(np.ptp(np.asarray(carrier)[..., :3], axis=2), np.ptp(layers[..., :3], axis=2))
    assert stegokit.extract(file, key) == message


def test_a_short_message_is_a_few_scattered_changes_of_one(clpstnet, key, rng):
    cover = rng.integers(100, 140, (420, 600, 3), np.uint8)
    change = clpstnet.embed(rng.bytes(100), key, cover).pixels.astype(int) - cover
    assert np.abs(change).max() == 1
    assert np.count_nonzero(change) < 300  # one bit a sample would take 530
    assert np.count_nonzero(change.reshape(3, -1, 2, 300, 3), axis=(1, 3, 4)).min() > 10


@pytest.mark.parametrize("length", [20, 1000])
@pytest.mark.parametrize("transparent_rows", [0, 50])
def test_a_short_message_keeps_out_of_smooth_areas(clpstnet, key, rng, length, transparent_rows):
    cover = np.full((200, 200, 4), 255, np.uint8)
    cover[:, 100:, :3] = rng.integers(100, 140, (200, 100, 3))
    cover[:transparent_rows, :, 3] = 0
    pixels = clpstnet.embed(message := rng.bytes(length), key, cover).pixels
    changed = pixels[..., :3] != cover[..., :3]
    assert not changed[:, :100].any()
    assert clpstnet.extract(pixels, key) == message


# The binary layout's last length as the sender's choice, and as a fit; then the ternary layout's, at 2 bpp
# and in covers so small that it takes a bit from every sample of its pool.
@pytest.mark.parametrize(("width", "last"), [(170, 468), (170, 2278), (170, 3230), (20, 298), (10, 13)])
@pytest.mark.parametrize("beyond", [0, 1])
def test_lengths_at_the_borders_between_the_layouts_come_back(clpstnet, key, photo, rng, width, last, beyond):
    message, cover = rng.bytes(last + beyond), photo[:76, :width]
    assert clpstnet.extract(clpstnet.embed(message, key, cover).pixels, key) == message


def test_an_older_bundle_colours_a_grey_cover_only_if_it_must(key, rng):
    codec = stegokit.load(Path(__file__).parents[2] / "frozen/bundles/own-clpstnet", engine="cpu")
    for shade, is_coloured in ((128, False), (255, True)):
        cover = np.full((64, 64, 3), shade, np.uint8)
        stego = codec.embed(message := rng.bytes(codec.capacity(cover)), key, cover, check_cover=False)
        assert np.ptp(stego.pixels, axis=2).any() == ("grey" in stego.diagnostics.caution) == is_coloured
        assert codec.extract(stego.to_bytes(), key) == message


@pytest.mark.parametrize("share", [0.05, 0.4, 1])
@pytest.mark.slow
def test_threads_read_what_other_threads_wrote_on_many_pages(clpstnet, key, photo, rng, share):
    cover = np.tile(photo, (1, 2, 1))[:385, :1100]  # the last page is one row
    message, threaded = rng.bytes(int(share * clpstnet.capacity(cover))), stegokit.load("clpstnet", threads=3)
    carrier = threaded.embed(message, key, cover).pixels
    assert threaded.extract(carrier, key) == clpstnet.extract(carrier, key) == message


def combing(pixels):
    """How far the histogram is from flat at periods 2, 4 and 8."""
    return np.abs(np.fft.rfft(np.bincount(pixels.ravel() % 8, minlength=8))[1:]).max() / pixels.size


@pytest.mark.parametrize("message", [b"", b"\xff"])
def test_the_histogram_has_no_comb(clpstnet, key, photo, rng, message):
    cover = photo.clip(8, 247)[50:350, 100:500] // 2 + rng.integers(40, 48, (300, 400, 3), np.uint8)
    filling = rng.bytes(clpstnet.capacity(cover) // (1 + len(message)))
    assert combing(clpstnet.embed(filling, key, cover).pixels) < 0.006 < combing(cover & 0xFE)


def shared_pattern(codec, key, covers, message):
    """p-values that carriers' differences are flat mod 4, and that two sets change unrelated places."""
    carriers = np.array([codec.embed(message, key, cover, check_cover=False).pixels for cover in covers])
    differences = (carriers[:50] - carriers[50:]) % 4
    changes = (carriers != covers).reshape(2, 50, -1, 3).sum(axis=1)
    # Texture decides how often a pixel changes, and only keyed places could favour one of its colours.
    favoured = changes[..., 0] - changes[..., 1]
    return chisquare(np.bincount(differences.ravel(), minlength=4)).pvalue, pearsonr(*favoured).pvalue


@pytest.mark.parametrize("length", [0, 1500])
@pytest.mark.slow
def test_carriers_under_one_key_share_no_pattern(clpstnet, key, rng, length, monkeypatch, seeded_nonces):
    covers, message = rng.integers(8, 248, (100, 48, 48, 3), np.uint8), rng.bytes(length)
    assert min(shared_pattern(clpstnet, key, covers, message)) > 0.001
    monkeypatch.setattr(secrets, "token_bytes", bytes)
    assert min(shared_pattern(clpstnet, key, covers, message)) < 1e-6


@pytest.mark.slow
def test_a_glow_carrier_used_as_a_cover_loses_its_old_message(clpstnet, key):
    glow = stegokit.load("glow-terrain", engine="cpu", threads=1)
    used = glow.embed(b"old", key)
    for _ in range(20):
        with pytest.raises(NoMessageError):
            glow.extract(clpstnet.embed(b"", key, used), key)


def test_a_wrong_key_or_an_untouched_photo_has_no_message(clpstnet, key, other_key, photo):
    stego = clpstnet.embed(b"secret", key, photo)
    for carrier, tried in ((stego.image, other_key), (photo, key), (photo[:1, :1], key)):
        with pytest.raises(NoMessageError):
            clpstnet.extract(carrier, tried)


@given(st.integers(1, 300), st.sampled_from([1, 2, 4, 128]), st.sampled_from([50, 500, 2900]))
@pytest.mark.slow
def test_a_damaged_carrier_gives_the_exact_bytes_or_an_error(clpstnet, key, photo, count, bit, length):
    rng = np.random.default_rng(count)
    message = rng.bytes(length)
    damaged = clpstnet.embed(message, key, photo[:64, :64]).pixels.copy()
    damaged.ravel()[rng.integers(damaged.size, size=count)] ^= bit
    with suppress(NoMessageError):
        assert clpstnet.extract(damaged, key) == message


def test_a_few_wrong_bits_are_corrected(clpstnet, key, photo, rng):
    message = rng.bytes(clpstnet.capacity(photo[:128, :128]))
    damaged = clpstnet.embed(message, key, photo[:128, :128]).pixels.copy()
    damaged.ravel()[rng.integers(damaged.size, size=30)] ^= 2
    assert clpstnet.extract(damaged, key) == message


def test_a_long_message_is_told_what_fits(clpstnet, key, photo, rng):
    capacity = clpstnet.capacity(photo)
    with pytest.raises(CapacityError, match=f"{capacity:,} bytes") as raised:
        clpstnet.embed(rng.bytes(capacity + 1), key, photo)
    assert raised.value.capacity == capacity
    assert clpstnet.extract(clpstnet.embed(bytes(2 * capacity), key, photo).pixels, key) == bytes(
        2 * capacity
    )


@pytest.mark.parametrize("cover", [np.zeros((8, 8, 3), np.uint8), np.zeros((99, 99, 4), np.uint8)])
def test_a_cover_with_no_room_says_so(clpstnet, key, cover):
    assert clpstnet.capacity(cover) == 0
    with pytest.raises(CapacityError, match="too few visible"):
        clpstnet.embed(b"", key, cover)


@pytest.mark.parametrize("name", ["out.jpg", "out.JPEG", "out.gif", "out"])
def test_lossy_and_unknown_formats_are_refused(clpstnet, key, photo, tmp_path, name):
    with pytest.raises(InputError, match=r"(?i)png"):
        clpstnet.embed(b"", key, photo).save(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_embedding_never_reports_a_success_that_the_receiver_would_not(key, photo, rng, monkeypatch):
    codec = stegokit.load("clpstnet", engine="cpu")
    run = codec.engine.run
    monkeypatch.setattr(
        codec.engine,
        "run",
        lambda graph, inputs: {"stego": inputs["cover"]} if graph == "encoder" else run(graph, inputs),
    )
    with pytest.raises(CapacityError, match="could not"):
        codec.embed(rng.bytes(2000), key, photo[:64, :64])


def with_weak_first_level(monkeypatch, llr):
    """Like a briefly trained model: some LLRs of the first three planes have this size, in the right sign."""
    codec = stegokit.load("clpstnet", engine="cpu", threads=1)
    run = codec.engine.run

    def weakened(graph, inputs):
        outputs = run(graph, inputs)
        if graph == "decoder":
            level = outputs["soft"][:, :3]
            weak = inputs["key"] < 22
            level[weak] = llr * np.sign(level[weak])
        return outputs

    monkeypatch.setattr(codec.engine, "run", weakened)
    return codec


@pytest.mark.parametrize(("llr", "least_psnr"), [(1, 49), (0, 43)])
@pytest.mark.parametrize("compressible", [False, True])
@pytest.mark.slow
def test_a_weak_model_that_takes_a_full_message_takes_a_shorter_one(
    key, photo, rng, monkeypatch, llr, least_psnr, compressible
):
    codec, cover = with_weak_first_level(monkeypatch, llr), photo[:128, :128]
    capacity = codec.capacity(cover)
    assert codec.embed(rng.bytes(capacity), key, cover).attempts <= 2
    message = rng.bytes(int(0.43 * capacity)) + bytes(5000 * compressible)
    stego = codec.embed(message, key, cover)
    assert stego.attempts > 1
    assert psnr(cover, stego.pixels) > least_psnr
    assert codec.extract(stego.to_bytes(), key) == message


@pytest.mark.slow
def test_a_codec_can_be_pickled_and_shared_by_threads(clpstnet, key, photo, rng):
    codec = pickle.loads(pickle.dumps(clpstnet))
    messages = [rng.bytes(300 * number) for number in range(16)]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(
            lambda message: codec.extract(codec.embed(message, key, photo).pixels, key), messages
        )
        assert list(found) == messages

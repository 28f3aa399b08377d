import io
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import stegokit
from stegokit import CapacityError, EngineError, InputError, ModelError, NoMessageError
from stegokit.bench.engines import RecordingEngine
from stegokit.carriers.glow import layout
from stegokit.carriers.glow.codec import CARRIER, GlowCodec
from stegokit.crypto.compression import Payload
from stegokit.crypto.frames import Frame

pytestmark = pytest.mark.usefixtures("seeded_nonces")
SIZE = (128, 128)
MESSAGE = b"meet at noon"
FLOORS = {"glow-flowers": 5, "glow-terrain": 3}


@pytest.fixture(scope="module", params=FLOORS)
def each(request):
    return stegokit.load(request.param, engine="cpu", threads=1)


@pytest.fixture(scope="module")
def codec():
    return stegokit.load("glow-terrain", engine="cpu", threads=1)


def resaved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("size", [(64, 64), SIZE, (224, 96), (64, 288)])
@pytest.mark.slow
def test_a_full_picture_comes_back_from_its_file(each, key, rng, tmp_path, size):
    message = rng.bytes(each.capacity(size=size))
    stego = each.embed(message, key, size=size)
    stego.save(tmp_path / "out.png")
    assert stego.image.size == size
    assert each.extract(tmp_path / "out.png", key) == message


def test_capacity_and_size_on_disk_meet_their_limits(each):
    assert 8 * each.capacity(size=SIZE) / 128**2 >= FLOORS[each.name]
    assert sum(path.stat().st_size for path in each.bundle.folder.iterdir()) <= 5e6


@pytest.mark.parametrize("message", [b"", b"\0", MESSAGE, bytes(200_000), bytearray(b"abc")], ids=len)
@pytest.mark.slow
def test_short_and_compressible_messages_take_the_smallest_picture(each, key, message):
    stego = each.embed(message, key)
    assert stego.image.size == (64, 64)
    assert each.extract(stego.to_bytes(), key) == message


@pytest.mark.slow
def test_the_picture_grows_to_fit(codec, key, rng):
    fits = codec.capacity(size=SIZE)
    assert codec.embed(rng.bytes(fits), key).image.size == SIZE
    assert codec.embed(rng.bytes(fits + 1), key).image.size == (160, 160)
    assert codec.settings.smallest_size(codec.capacity(size=(992, 992))) == (992, 992)


@pytest.mark.slow
def test_large_pictures_look_like_small_ones(each):
    """A flow that has learnt to rely on the edge draws saturated noise far from it."""
    small = np.stack([each.sample(size=(64, 64), seed=seed).pixels for seed in range(24)])
    large = each.sample(size=(384, 384), seed=0).pixels[None, 64:-64, 64:-64]
    roughness = [np.abs(np.diff(pictures.astype(int), axis=1)).mean() for pictures in (small, large)]
    assert 0.6 < roughness[1] / roughness[0] < 1.6
    assert np.isin(large, (0, 255)).mean() < 0.1


@pytest.mark.parametrize("size", [SIZE, None])
@pytest.mark.slow
def test_a_message_that_is_too_long_is_told_what_fits(codec, key, rng, size):
    fits = codec.capacity(size=size)
    with pytest.raises(CapacityError, match=f"{fits:,} bytes") as caught:
        codec.embed(rng.bytes(fits + 1), key, size=size)
    assert caught.value.capacity == fits


@pytest.mark.parametrize(
    ("size", "hint"),
    [
        ((100, 130), "try 96x128 or 128x160."),
        ((128, 100), "try 128x96 or 128x128."),
        ((0, -5), "try 64x64."),
        ((10**9, 64), "try 1024x64."),
        ((128.0, 128), "whole pixels"),
        (128, "(width, height)"),
        ("128x128", "(width, height)"),
    ],
)
def test_an_impossible_size_names_the_nearest(codec, key, size, hint):
    for call in (codec.capacity, codec.sample, lambda size: codec.embed(b"", key, size=size)):
        with pytest.raises(InputError, match=re.escape(hint)):
            call(size=size)


@pytest.mark.slow
def test_pictures_without_the_message_raise(each, key, other_key, photo):
    stego = each.embed(MESSAGE, key, size=SIZE)
    with pytest.raises(NoMessageError):
        each.extract(stego.image, other_key)
    for picture in (
        each.sample(size=SIZE).to_bytes(),
        photo,
        photo[:256, :384],
        stego.image.resize((256, 256)),
        stego.image.resize((100, 100)),
        stego.image.convert("L"),
        resaved(stego.image, "JPEG", quality=100, subsampling=0),
        np.zeros((64, 64, 3), np.uint8),
        np.full((64, 64, 3), 255, np.uint8),
        np.indices((64, 64, 3)).sum(0).astype(np.uint8) % 2 * 255,
    ):
        with pytest.raises(NoMessageError):
            each.extract(picture, key)


@pytest.mark.slow
def test_a_damaged_body_raises(codec, key, rng):
    pixels = codec.embed(rng.bytes(codec.capacity(size=(256, 128))), key, size=(256, 128)).pixels.copy()
    thumbnail = pixels[::8, ::8].copy()
    pixels[:, 160:] //= 2
    pixels[::8, ::8] = thumbnail
    engine = RecordingEngine(codec.engine)
    with pytest.raises(NoMessageError):
        stegokit.load(codec.name, engine=engine).extract(pixels, key)
    assert engine.inputs["forward"]["picture"].shape[3] == 256  # the header was read, and then the body


def test_the_self_check_decodes_with_less_than_the_receiver_gets(codec, key, rng, monkeypatch):
    seen, decode = [], Frame.decode
    monkeypatch.setattr(Frame, "decode", lambda *call: seen.append(call[1].copy()) or decode(*call))
    codec.extract(codec.embed(rng.bytes(1000), key), key)
    checked, received = seen
    erased = checked != received
    assert erased.mean() == pytest.approx(1 / 256, rel=0.3)
    assert not checked[erased].any()


def test_a_large_foreign_picture_costs_one_small_graph_call(codec, key, photo):
    codec = stegokit.load(codec.name, engine=RecordingEngine(codec.engine))
    with pytest.raises(NoMessageError):
        codec.extract(np.tile(photo, (3, 2, 1))[:1024, :1024], key)
    assert codec.engine.inputs["forward"]["picture"].shape == (1, 3, 128, 128)


def test_lossless_resaving_keeps_the_message_and_lossy_output_is_refused(codec, key, tmp_path):
    stego = codec.embed(MESSAGE, key)
    for file in (
        stego.to_bytes("bmp"),
        resaved(stego.image.convert("RGBA"), "PNG"),
        resaved(stego.image, "WEBP", lossless=True),
    ):
        assert codec.extract(file, key) == MESSAGE
    with pytest.raises(InputError, match="lossy"):
        stego.save(tmp_path / "out.jpg")
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
def test_the_model_is_found_from_the_file(each, key):
    assert stegokit.extract(each.embed(MESSAGE, key).to_bytes(), key, engine="cpu", threads=1) == MESSAGE


@pytest.mark.slow
def test_a_failed_draft_is_redrawn_and_never_returned(codec, key, monkeypatch):
    draft, faults = codec.draft, [1]

    def faulty(*arguments):
        made = draft(*arguments)
        return replace(made, planes=made.planes // 2) if faults and faults.pop() else made

    monkeypatch.setattr(codec, "draft", faulty)
    stego = codec.embed(MESSAGE, key)
    assert (stego.attempts, codec.extract(stego.image, key)) == (2, MESSAGE)
    faults.extend([1] * 10)
    with pytest.raises(CapacityError, match="larger size"):
        codec.embed(MESSAGE, key)


def test_an_engine_that_overflows_raises(codec, key, monkeypatch):
    run = codec.engine.run
    monkeypatch.setattr(codec.engine, "run", lambda *call: {n: a * np.nan for n, a in run(*call).items()})
    with pytest.raises(EngineError, match="overflowed"):
        codec.embed(MESSAGE, key)


def test_the_headers_whitening_is_fresh_even_if_the_nonce_is_not(codec, key, monkeypatch):
    payload, written = Payload.of(MESSAGE), []
    frame, write = Frame.fresh(key, CARRIER, payload), layout.Slots.write
    monkeypatch.setattr(Frame, "fresh", lambda *_: frame)
    monkeypatch.setattr(layout.Slots, "write", lambda *call: written.append(call[2]) or write(*call))
    for _ in range(2):
        codec.draft(payload, key, (64, 64))
    assert len(written[0]) == layout.HEADER_SLOTS
    assert np.mean(written[0] == written[2]) == pytest.approx(0.5, abs=0.1)


def test_samples_repeat_only_under_a_seed(codec):
    first, again, other = (codec.sample(size=(96, 64), seed=seed).pixels for seed in (1, 1, 2))
    assert first.shape == (64, 96, 3)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert not np.array_equal(codec.sample().pixels, codec.sample().pixels)


def test_recovered_latents_are_near_those_sent(each, key):
    draft = each.draft(Payload.of(MESSAGE), key, SIZE)
    recovered = each.latents(Image.fromarray(draft.planes.transpose(1, 2, 0)))
    assert np.corrcoef(recovered.ravel(), draft.latents.ravel())[0, 1] > 0.85
    assert np.median(np.abs(recovered - draft.latents)[:, ::8, ::8]) < 0.2


@pytest.mark.slow
def test_one_codec_serves_threads_and_pickles(codec, key):
    messages = [bytes([number]) * number for number in range(6)]
    with ThreadPoolExecutor(3) as pool:
        files = list(pool.map(lambda message: codec.embed(message, key).to_bytes(), messages))
    copy = pickle.loads(pickle.dumps(codec))
    assert [copy.extract(file, key) for file in files] == messages


@pytest.mark.parametrize(
    "changes",
    [
        {"depths": []},
        {"depths": [[[0]]] * 3},
        {"depths": [[[1, 2], [3]]] * 3},
        {"rates": {}},
        {"side_step": 12},
    ],
)
def test_broken_settings_are_refused(codec, changes):
    manifest = codec.bundle.manifest
    broken = manifest.model_copy(update={"settings": manifest.settings | changes})
    with pytest.raises(ModelError, match="invalid settings"):
        GlowCodec(replace(codec.bundle, manifest=broken), "cpu").open()

"""`clpstnet-paper`, whose networks carry every message."""

import numpy as np
import pytest

import stegokit
from stegokit import CapacityError, NoMessageError
from stegokit.bench.quality import psnr
from stegokit.crypto.frames import Frame
from stegokit.runtime.onnx_runtime import OnnxRuntimeEngine

pytestmark = pytest.mark.usefixtures("seeded_nonces")


@pytest.fixture(scope="module")
def codec():
    return stegokit.load("clpstnet-paper", engine="cpu", threads=1)


def flat(*colour):
    return np.full((40, 50, len(colour)), colour, np.uint8)


def with_alpha(pixels, visible):
    return np.dstack([pixels, 255 * visible.astype(np.uint8)])


ROWS, COLUMNS = np.mgrid[:51, :67]
NOISE = np.random.default_rng(0).integers(256, size=(51, 67, 3), dtype=np.uint8)
COVERS = {
    "odd sides": lambda part: part,
    "grey": lambda part: part[..., 1],
    "grey as RGB": lambda part: part[..., [1, 1, 1]],
    "white": lambda _: flat(255, 255, 255),
    "black": lambda _: flat(0),
    "flat": lambda _: flat(90, 140, 200),
    "saturated": lambda _: flat(255, 0, 0),
    "noise": lambda _: NOISE[:32, :32],
    "cut out": lambda part: with_alpha(part, np.hypot(ROWS - 25, COLUMNS - 30) < 24),
    "dithered alpha": lambda part: with_alpha(part, NOISE[..., 0] > 127),
    "grey with alpha": lambda part: with_alpha(part[..., 0], COLUMNS > ROWS),
    "tiny": lambda part: part[:15, :17],
    "one row": lambda part: part.reshape(1, -1, 3),
    "one column": lambda part: part.reshape(-1, 1, 3),
}


@pytest.mark.parametrize("kind", COVERS)
@pytest.mark.slow
def test_every_kind_of_cover_holds_any_length_up_to_its_capacity(codec, key, photo, rng, kind):
    cover = COVERS[kind](photo[150:201, 250:317])
    capacity = codec.capacity(cover)
    assert capacity > 20
    for length in (0, int(rng.integers(capacity)), capacity):
        message = rng.bytes(length)
        stego = codec.embed(message, key, cover)
        assert stego.diagnostics.used_networks
        assert codec.extract(stego.to_bytes(), key) == message
    with pytest.raises(CapacityError):
        codec.embed(rng.bytes(capacity + 1), key, cover)


def test_a_cover_too_small_for_any_message_is_refused(codec, key, photo):
    assert codec.capacity(photo[:12, :12]) == 0
    with pytest.raises(CapacityError, match="too few visible pixels"):
        codec.embed(b"", key, photo[:12, :12])


def test_the_networks_take_the_papers_inputs_and_hold_2_7_bits_a_pixel(codec, photo):
    graphs = codec.bundle.manifest.graphs
    assert (list(graphs["encoder"].inputs), list(graphs["decoder"].inputs)) == (["cover", "bits"], ["stego"])
    assert 8 * codec.capacity(photo) > 2.7 * 600 * 400


def test_a_short_message_changes_a_small_patch(codec, key, photo, rng):
    stego = codec.embed(rng.bytes(100), key, photo)
    assert 300 < (stego.pixels != photo).any(axis=2).sum() < 800
    assert psnr(photo, stego.pixels) > 60
    assert not stego.diagnostics.caution


def test_visible_smoothing_is_reported(codec, key, rng):
    assert "visibly smoothed" in codec.embed(rng.bytes(500), key, NOISE).diagnostics.caution


def test_smoothing_of_a_small_part_of_a_tile_is_reported(codec, key, rng):
    cover = np.full((128, 128, 3), (90, 140, 200), np.uint8)
    cover[30:54, 30:54] = NOISE[:24, :24]
    stego = codec.embed(rng.bytes(codec.capacity(cover)), key, cover)
    assert psnr(cover, stego.pixels) > 30
    assert "visibly smoothed" in stego.diagnostics.caution


def test_a_short_message_avoids_colour_noise(codec, key, rng):
    cover = np.full((64, 256, 3), (90, 140, 200), np.uint8)
    cover[:, :128] = rng.integers(256, size=(64, 128, 3))
    for _ in range(8):
        stego = codec.embed(rng.bytes(100), key, cover)
        assert np.abs(stego.pixels[:, :128].astype(int) - cover[:, :128]).max() <= 1  # the header's steps
        assert not stego.diagnostics.caution


def test_transparent_pixels_are_neither_changed_nor_read(codec, key, photo, rng):
    cover = COVERS["cut out"](photo[:51, :67])
    message, hidden = rng.bytes(codec.capacity(cover)), cover[..., 3] == 0
    pixels = codec.embed(message, key, cover).pixels.copy()
    assert (pixels[hidden] == cover[hidden]).all()
    pixels[hidden] = 0
    assert codec.extract(pixels, key) == message


def test_the_search_finds_it_and_the_two_lossless_models_rule_each_other_out_by_header(
    codec, clpstnet, key, other_key, photo, rng, monkeypatch
):
    cover, message = photo[:64, :64], rng.bytes(1200)
    ours, theirs = (each.embed(message, key, cover).to_bytes() for each in (codec, clpstnet))
    found = stegokit.find(ours, key, engine="cpu", threads=1)
    assert (found.model, found.message) == ("clpstnet-paper", message)
    monkeypatch.setattr(OnnxRuntimeEngine, "run", lambda *_: pytest.fail("A network ran."))
    for reader, carrier, tried in ((clpstnet, ours, key), (codec, theirs, key), (codec, ours, other_key)):
        with pytest.raises(NoMessageError):
            reader.extract(carrier, tried)


def test_threads_make_the_same_carrier(codec, key, photo, rng, monkeypatch):
    monkeypatch.setattr("secrets.token_bytes", bytes)
    threaded, cover, message = (
        stegokit.load("clpstnet-paper", engine="cpu", threads=3),
        photo[:20],
        rng.bytes(3000),
    )
    assert (threaded.embed(message, key, cover).pixels == codec.embed(message, key, cover).pixels).all()


def test_no_ldpc_block_gets_only_the_edges_of_tiles(codec, key, photo, rng, monkeypatch):
    """Coded bits are dealt to blocks in turn. A full 768x512 cover has 128 blocks, and tiles 128 wide."""
    run, seen = OnnxRuntimeEngine.run, []

    def blind_at_the_edge(engine, graph, inputs):
        outputs = run(engine, graph, inputs)
        if graph == "decoder":
            next(iter(outputs.values()))[..., 0] = 0
        return outputs

    def recover(frame, llrs, *_, **__):
        seen.append(np.flatnonzero(llrs == 0) % 128)
        raise NoMessageError

    cover = photo[:128, :128]
    stego = codec.embed(rng.bytes(codec.capacity(cover)), key, cover)
    monkeypatch.setattr(OnnxRuntimeEngine, "run", blind_at_the_edge)
    monkeypatch.setattr(Frame, "recover", recover)
    with pytest.raises(NoMessageError):
        codec.extract(stego, key)
    assert len(seen[0]) == 3 * 128
    assert np.bincount(seen[0]).max() < 16

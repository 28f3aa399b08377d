import json

import numpy as np
import pytest
from scipy.ndimage import binary_dilation, gaussian_filter

import stegokit
from stegokit import InputError, LosslessCodec
from stegokit.carriers.lossless import texture
from stegokit.carriers.lossless.cover_model import LinearModel, Prediction, patches_at
from stegokit.carriers.lossless.samples import read_header
from stegokit.carriers.lossless.step_policy import StepPolicy
from stegokit.crypto.frames import Frame
from stegokit.media.pictures import Picture
from stegokit.runtime.onnx_runtime import OnnxRuntimeEngine


@pytest.fixture
def graphs_run(monkeypatch):
    names, run = set(), OnnxRuntimeEngine.run
    monkeypatch.setattr(
        OnnxRuntimeEngine, "run", lambda engine, graph, inputs: names.add(graph) or run(engine, graph, inputs)
    )
    return names


def version_of(pixels, key):
    return Frame.read(key, "clpstnet", read_header(pixels.ravel()), 2**20, newest=2).version


def inner_positions(pixels):
    return np.arange(pixels.size).reshape(pixels.shape)[2:-2, 2:-2].ravel()


@pytest.mark.parametrize("choices", [2, 3])
@pytest.mark.parametrize("width", [0.2, 1, 5])
@pytest.mark.parametrize("scale", [0, 3])
def test_steps_keep_the_models_distribution(choices, width, scale):
    values = np.arange(70, 130)
    density = np.diff(np.tanh((np.arange(68.5, 131) - 100.3) / (2 * width))).astype(np.float32) / 2
    prediction = Prediction(np.stack([density[:-2], density[1:-1], density[2:]]), np.zeros(60, np.float32))
    down, up = StepPolicy(choices, scale).probabilities(values, np.full(60, 64), prediction)
    upwards, downwards = (density[1:-1] * up)[:-1], (density[1:-1] * down)[1:]
    assert upwards.sum() > 0.01
    assert upwards == pytest.approx(downwards, abs=3e-4)


@pytest.mark.parametrize(("rate", "is_kept"), [(0.05, True), (0.6, True), (1.5, False)])
def test_the_policy_has_the_entropy_that_is_asked_for(rng, rate, is_kept):
    prediction = Prediction(np.tile(np.float32([[0.1], [0.8], [0.1]]), 500), np.zeros(500, np.float32))
    samples = np.full(500, 99), rng.integers(50, 90, 500), prediction
    policy = StepPolicy(3).carrying(rate, *samples)
    outcomes = np.vstack([chances := policy.probabilities(*samples), 1 - chances.sum(0)])
    assert -(outcomes * np.log2(outcomes)).sum(0).mean() == pytest.approx(rate, rel=0.03)
    assert (policy.flattening == 0) == is_kept


@pytest.mark.parametrize("channels", [1, 3])
def test_patches_are_the_squares_around_their_pixels(rng, channels):
    pixels = rng.integers(256, size=(7, 9, channels), dtype=np.uint8)
    first, last = patches_at(pixels, np.array([2 * 9 + 2, 4 * 9 + 6]))
    assert (first.tolist(), last.tolist()) == (
        pixels[:5, :5].ravel().tolist(),
        pixels[2:, 4:].ravel().tolist(),
    )


@pytest.mark.parametrize("channel", [0, 1, 2, None])
def test_the_network_does_not_see_the_sample_that_it_predicts(clpstnet, photo, channel):
    pixels = (photo[200:205, 300:305] if channel is not None else photo[200:205, 300:305, 1:2]).copy()
    position = np.array([12 * pixels.shape[2] + (channel or 0)])
    before = clpstnet.cover_model.predict(pixels, position).probabilities
    pixels.ravel()[position] += 1
    assert clpstnet.cover_model.predict(pixels, position).probabilities[:2] == pytest.approx(
        before[1:], abs=1e-4
    )


@pytest.mark.parametrize("channels", [np.s_[:], np.s_[1:2]])
def test_the_network_predicts_a_photograph_better_than_the_linear_model(clpstnet, photo, channels):
    pixels = photo[100:220, 200:320, channels].copy()
    positions = inner_positions(pixels)
    positions = positions[~np.isin(pixels.take(positions), (0, 255))]
    network, linear = (
        -np.log2(model.predict(pixels, positions).probabilities[1] + 1e-5).mean()
        for model in (clpstnet.cover_model, LinearModel())
    )
    assert network < linear - 0.05


def test_carriers_have_the_noise_of_their_covers(clpstnet, key, rng):
    """The same number of steps in random directions would add to it."""
    shades = gaussian_filter(rng.normal(0, 40, (160, 160)), 1)[..., None] + (110, 120, 130)
    cover = (shades + rng.normal(0, 0.6, shades.shape)).round().astype(np.uint8)
    stego = clpstnet.embed(rng.bytes(3200), key, cover).pixels.astype(int)
    blind = cover + (stego - cover) * rng.choice((-1, 1), cover.shape)
    before, kept, added = (np.var(each[..., 0] - each[..., 1].astype(int)) for each in (cover, stego, blind))
    assert abs(kept - before) < 0.4 * (added - before)


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize(("bits_a_sample", "version"), [(0.02, 1), (0.2, 2), (2 / 3, 2)])
def test_the_cover_model_alone_writes_up_to_two_bits_a_colour_pixel(
    clpstnet, key, photo, rng, graphs_run, channels, bits_a_sample, version
):
    cover = np.dstack([photo[100:220, 200:330], np.full((120, 130), 200, np.uint8)])[..., :channels]
    cover[:30, :, 3:] = 0
    visible = cover[30 * (channels == 4) :, :, :3]
    message = rng.bytes(int(bits_a_sample * visible.size / 8))
    stego = clpstnet.embed(message, key, cover, check_cover=False)
    assert (graphs_run, stego.diagnostics.used_networks, stego.attempts) == ({"cover_model"}, True, 1)
    assert version_of(stego.pixels[-len(visible) :, :, :3], key) == version
    assert (np.abs(stego.pixels.astype(int) - cover) > 1).mean() < 1e-3
    graphs_run.clear()
    assert clpstnet.extract(stego.to_bytes(), key) == message
    assert not graphs_run


def test_a_receiver_without_the_ternary_layout_is_told_to_upgrade(clpstnet, key, photo, rng):
    pixels = clpstnet.embed(rng.bytes(1000), key, photo[:100, :100]).pixels
    with pytest.raises(InputError, match="upgrade"):
        Frame.read(key, "clpstnet", read_header(pixels.ravel()), 2**20)


@pytest.mark.parametrize("background", [255, (240, 242, 250)])
@pytest.mark.parametrize(("side", "version"), [(200, 1), (70, 2)])
def test_flat_areas_stay_as_they_are_while_there_is_texture(clpstnet, key, rng, background, side, version):
    cover, textured = np.full((400, 400, 3), background, np.uint8), np.zeros((400, 400), bool)
    textured[50 : 50 + side, 90 : 90 + side] = True
    cover[textured] = rng.integers(60, 160, (side**2, 3))
    pixels = clpstnet.embed(message := rng.bytes(200), key, cover).pixels
    changed = (pixels != cover).any(2)
    assert version_of(pixels, key) == version
    assert changed[~textured].sum() <= 3 * (version - 1)  # a header bit may have no textured sample
    assert changed[~binary_dilation(textured, np.ones((3, 3)))].sum() <= 2 * (version - 1)
    assert clpstnet.extract(pixels, key) == message


def test_the_header_finds_the_little_texture_of_a_large_cover(clpstnet, key, rng):
    cover = np.full((800, 800, 3), (240, 242, 250), np.uint8)
    cover[300:390, 400:490] = rng.integers(60, 160, (90, 90, 3))
    for _ in range(5):
        changed = clpstnet.embed(rng.bytes(50), key, cover, check_cover=False).pixels != cover
        assert changed.sum() == changed[300:390, 400:490].sum()


def test_clipped_samples_stay_clipped_and_no_others_join_them(clpstnet, key, rng):
    cover = rng.normal(250, 8, (100, 100, 3)).clip(0, 255).astype(np.uint8)
    pixels = clpstnet.embed(rng.bytes(500), key, cover).pixels
    assert np.array_equal((pixels == 255)[2:-2, 2:-2], (cover == 255)[2:-2, 2:-2])


def test_grade_limits_mark_flat_clipped_and_edge_samples(rng):
    pixels, alpha = rng.integers(1, 255, (40, 30, 1), np.uint8), np.full((40, 30), 9, np.uint8)
    pixels[14:19, 10:14], pixels[30, 5], alpha[30, 20] = 77, 255, 0
    expected = np.full((40, 30), texture.EDGE)
    expected[2:-2, 2:-2] = 255
    expected[28:33, 18:23] = texture.EDGE
    expected[14:19, 10:14] = expected[30, 5] = texture.NEARLY_FLAT
    expected[15:18, 11:13] = texture.FLAT
    assert np.array_equal(texture.grade_limits(Picture(pixels, alpha), 2, 1)[1:-1, :, 0], expected[1:-1])


@pytest.mark.parametrize("shade", [0, 128, 255])
@pytest.mark.parametrize("share", [0.01, 0.2, 0.3])
def test_a_blank_cover_round_trips_with_no_network(clpstnet, key, rng, shade, share):
    cover = np.full((96, 96, 3), (shade, shade, 255 - shade), np.uint8)
    stego = clpstnet.embed(message := rng.bytes(int(share * clpstnet.capacity(cover))), key, cover)
    assert not stego.diagnostics.used_networks
    assert clpstnet.extract(stego.to_bytes(), key) == message


def test_an_older_bundle_borrows_the_cover_model_and_embeds_without_it(
    clpstnet, key, photo, rng, graphs_run, tmp_path
):
    manifest = clpstnet.bundle.copy_to(tmp_path).manifest.model_dump()
    del manifest["graphs"]["cover_model"]
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    borrowing, cover, message = stegokit.load(tmp_path, engine="cpu"), photo[:128, :128], rng.bytes(900)
    for codec, graphs in ((borrowing, {"cover_model"}), (LosslessCodec(borrowing.bundle, "cpu"), set())):
        graphs_run.clear()
        stego = codec.embed(message, key, cover, check_cover=False)
        assert (graphs_run, stego.diagnostics.used_networks) == (graphs, bool(graphs))
        assert borrowing.extract(stego.to_bytes(), key) == message


@pytest.mark.slow
def test_threads_write_the_carrier_that_one_thread_does(clpstnet, key, photo, rng, monkeypatch):
    monkeypatch.setattr("secrets.token_bytes", bytes)
    monkeypatch.setattr("stegokit.carriers.lossless.sparse._SAMPLES_AT_ONCE", 2**13)
    message, threaded = rng.bytes(5000), stegokit.load("clpstnet", engine="cpu", threads=3)
    first, second = (each.embed(message, key, photo[:200, :200]).pixels for each in (clpstnet, threaded))
    assert np.array_equal(first, second)

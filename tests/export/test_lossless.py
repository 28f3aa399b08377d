import onnx
import pytest

import stegokit
from stegokit import ModelError
from stegokit.cli import main
from stegokit.export.checkpoint import export_checkpoint
from stegokit.export.cover import attempts_to_fill
from stegokit.export.lossless import calibrate
from stegokit.media.distortions import recompress
from stegokit.runtime.onnx_runtime import OnnxRuntimeEngine
from stegokit.train.families import load_recipe
from stegokit.train.loop import train

pytestmark = pytest.mark.slow

TINY = """
family = "clpstnet"
name = "tiny"
steps = 150
warmup_steps = 10
batch_size = 4
crop = 16
learning_rate = 0.02
decoder = { stem = 8, blocks = [{ width = 5, dilations = [2, 3] }] }
encoder.stem = [8]
encoder.stages = [{ width = 5, dilations = [2, 3] }]
"""
# Between them, they have the paper's inputs and every kind of layer that it has.
COVER_MODEL = "\ncover_model = { width = 8, patches = 64 }"
KEYED = "depth = 4\nkeyed = {}\nencoder.dense_layers = 1\nencoder.growth = 4\nencoder.head = [8]"
PLAIN = "depth = 1\nloss = { ssim = 0, ms_ssim = 0, adversarial = 0 }"
HIGH_PASS = "depth = 2\nhigh_pass = true\nloss = { target_psnr = 38 }"


@pytest.mark.parametrize(
    ("inputs", "least_bpp"),
    [(KEYED + COVER_MODEL, 2), (PLAIN, 0.3), (HIGH_PASS, 1)],
    ids=["keyed", "plain", "high-pass"],
)
def test_a_tiny_model_is_trained_exported_and_recovers_a_message(
    photo_folder, tmp_path, key, photo, rng, seeded_nonces, inputs, least_bpp
):
    (tmp_path / "tiny.toml").write_text(TINY + inputs)
    run, bundle, data = str(tmp_path / "run"), str(tmp_path / "bundle"), str(photo_folder)
    assert main(["train", str(tmp_path / "tiny.toml"), "--data", data, "-o", run]) == 0
    assert main(["export", run, "--data", data, "-o", bundle]) == 0
    codec, cover = stegokit.load(bundle, engine="cpu"), photo[:131, :157]
    assert 8 * codec.capacity(cover) > least_bpp * 131 * 157
    for message in (b"short", rng.bytes(codec.capacity(cover))):
        assert codec.extract(codec.embed(message, key, cover).to_bytes(), key) == message
    assert codec.settings.tiled == (inputs == HIGH_PASS)  # other bundles keep the released layout
    assert "bits a pixel" in (tmp_path / "bundle/README.md").read_text()
    graphs = dict(codec.bundle.manifest.graphs)
    assert (graphs.pop("cover_model", None) is not None) == ("cover_model" in inputs)
    for spec in graphs.values():
        for port in onnx.load(codec.bundle.path(spec.file), load_external_data=False).graph.input:
            assert [bool(axis.dim_param) for axis in port.type.tensor_type.shape.dim] == [
                True,
                False,
                True,
                True,
            ]


def test_a_model_that_reads_nothing_back_refuses_to_embed(
    clpstnet, tmp_path, key, photo, monkeypatch, caplog
):
    run = OnnxRuntimeEngine.run
    monkeypatch.setattr(
        OnnxRuntimeEngine, "run", lambda *call: {name: 0 * array for name, array in run(*call).items()}
    )
    assert calibrate(clpstnet.bundle.copy_to(tmp_path), clpstnet.settings, [photo[:32, :32]]).startswith(
        "None"
    )
    assert "cannot carry a message" in caplog.text
    with pytest.raises(ModelError, match="train it for longer"):
        stegokit.load(tmp_path, engine="cpu").embed(b"", key, photo)


@pytest.mark.parametrize("model", ["clpstnet", "clpstnet-robust"])
def test_calibration_tries_the_same_carriers_each_time(model, photo, monkeypatch):
    codec, carriers = stegokit.load(model, engine="cpu", threads=1), []
    embed = codec.embed
    monkeypatch.setattr(codec, "embed", lambda *call: carriers.append(embed(*call)) or carriers[-1])
    for _ in range(2):
        list(attempts_to_fill(codec, [photo[:256, :256]]))
    assert (carriers[0].pixels == carriers[1].pixels).all()


def test_the_robust_preset_goes_the_same_way(photo_folder, tmp_path, key, photo, monkeypatch):
    monkeypatch.setattr("stegokit.export.robust._FAINTER_DB", (0.5,))
    decoder = {"fold": 2, "stem": 8, "blocks": [{"width": 5, "dilations": [2, 3]}]}
    recipe = load_recipe("clpstnet-robust", steps=3, batch_size=4, crop=16, decoder=decoder)
    checkpoint = train(recipe, photo_folder, tmp_path / "run")
    codec = stegokit.load(
        export_checkpoint(checkpoint, photo_folder, tmp_path / "bundle").folder, engine="cpu"
    )
    assert codec.extract(recompress(codec.embed(b"sent", key, photo).pixels, "JPEG", 60), key) == b"sent"

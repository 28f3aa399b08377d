import numpy as np
import onnx
import pytest
from scipy.stats import norm

import stegokit
from stegokit.export.checkpoint import export_checkpoint
from stegokit.export.glow_calibration import calibrate
from stegokit.train.families import load_recipe
from stegokit.train.loop import train

TINY = {"glow_levels": 1, "glow_steps": 1, "glow_width": 8, "pixel_widths": (8, 8), "pixel_blocks": 1}


class UniformFlow:
    """Stands for a model whose rounding keeps exactly `levels` equally likely intervals of each latent."""

    stride = 2

    def __init__(self, levels):
        self.edges = norm.ppf(np.linspace(0, 1, levels + 1)).clip(-30, 30).astype(np.float32)

    def generate(self, latents):
        return np.searchsorted(self.edges, latents)

    def bounds(self, planes):
        return self.edges[planes - 1], self.edges[planes]


@pytest.mark.slow
def test_a_users_own_model_keeps_the_promise(photo_folder, tmp_path, key, rng, seeded_nonces, monkeypatch):
    monkeypatch.setattr("stegokit.export.glow_calibration._HARDEST", 1)  # failed decodings are slow
    changes = {"architecture": TINY, "side": 16, "shrink_to": 128, "steps": 30, "calibration_pictures": 8}
    run = train(load_recipe("glow-flowers", name="mine", **changes), photo_folder, tmp_path / "run")
    bundle = export_checkpoint(run, photo_folder, tmp_path / "bundle")
    codec = stegokit.load(bundle.folder, engine="cpu", threads=1)
    for size in ((64, 64), (136, 72)):
        message = rng.bytes(codec.capacity(size=size))
        assert 8 * len(message) > size[0] * size[1]
        assert codec.extract(codec.embed(message, key, size=size).to_bytes(), key) == message
    nodes = onnx.load(bundle.path("inverse.onnx")).graph.node
    assert "Sinh" not in {node.op_type for node in nodes}
    assert sum(node.input[-1].endswith(".ones") for node in nodes if node.op_type == "Conv") == 1
    assert "Capacity at 128x128" in (bundle.folder / "README.md").read_text()


@pytest.mark.slow
def test_calibration_finds_the_bits_that_rounding_keeps():
    settings = calibrate(UniformFlow(4), 4, 8)
    assert np.unique(settings.depths).tolist() == [2]
    assert min(settings.rates.values()) > 880


def test_a_model_with_no_room_is_refused():
    with pytest.raises(stegokit.ModelError, match="too flat"):
        calibrate(UniformFlow(1), 4, 8)

import numpy as np
import pytest
import torch

import stegokit
from stegokit import InputError
from stegokit.bench.sample import SAMPLE_PHOTO
from stegokit.export.checkpoint import export_checkpoint
from stegokit.train.checkpoints import Checkpoint
from stegokit.train.families import build_task, load_recipe
from stegokit.train.loop import train


def test_a_batch_holds_true_rounding_errors(photo_folder, rng):
    task = build_task(load_recipe("clpstnet-jpeg", batch_size=4, qualities=(90, 90)))
    task.load_data(photo_folder)
    batch = task.batch(0, rng)
    assert torch.equal(batch["coefficients"], batch["coefficients"].round())
    assert batch["steps"][0, :3].ravel().tolist() == [3, 2, 2]
    assert batch["errors"][:, 0].std().item() == pytest.approx(12**-0.5, rel=0.15)


def test_the_trunk_ignores_brightness(photo_folder, rng):
    task = build_task(load_recipe("clpstnet-jpeg", batch_size=2)).eval()
    task.load_data(photo_folder)
    batch = task.batch(0, rng)
    plain = batch["coefficients"]
    brighter = plain + 50 * (torch.arange(64) == 0)[:, None, None]
    task.model.context.weight.data[:, 0] = 0  # leaves the trunk as the only way in for DC
    first, second = (task.model(each, batch["steps"])[:, 1:] for each in (plain, brighter))
    torch.testing.assert_close(first, second, atol=1e-4, rtol=0)


def test_a_fold_that_does_not_divide_a_block_is_refused():
    with pytest.raises(InputError, match="fold"):
        load_recipe(
            "clpstnet-jpeg", network={"fold": 3, "stem": 8, "blocks": [{"width": 5, "dilations": [1, 2]}]}
        )


@pytest.mark.slow
def test_a_model_of_ones_own_learns_and_the_shipped_receiver_reads_it(photo_folder, tmp_path, key):
    recipe = load_recipe("clpstnet-jpeg", name="mine", steps=60, warmup_steps=5, batch_size=8, crop=24)
    checkpoint = train(recipe, photo_folder, tmp_path / "run")
    assert Checkpoint.load(checkpoint).progress.validation["variance_explained"] > 0.005
    bundle = export_checkpoint(checkpoint, photo_folder, tmp_path / "bundle")
    message = np.random.default_rng(0).bytes(500)
    stego = stegokit.load(bundle.folder, stegokit.JpegCodec).embed(message, key, SAMPLE_PHOTO)
    assert stego.diagnostics.used_networks
    assert stegokit.extract(stego.to_bytes(), key) == message

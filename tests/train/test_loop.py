import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
import torch
from accelerate import AutocastKwargs
from accelerate.state import AcceleratorState
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from stegokit import InputError, ModelError
from stegokit.registry import model_folder
from stegokit.train.checkpoints import Checkpoint
from stegokit.train.families import RECIPES, load_recipe
from stegokit.train.loop import Trainer, train
from stegokit.train.lossless.task import ClpstnetTask

pytestmark = pytest.mark.slow


def recipe(steps, **changes):
    return load_recipe(
        "clpstnet", steps=steps, crop=16, batch_size=2, decay_share=0, curriculum=[], **changes
    )


def test_a_resumed_run_equals_an_unbroken_one(photo_folder, tmp_path):
    whole = Checkpoint.load(train(recipe(12), photo_folder, tmp_path / "whole"))
    stopped = Checkpoint.load(train(recipe(5), photo_folder, tmp_path / "broken"))
    weights = [name for name in whole.tensors if name.startswith("task.") and name.endswith("weight")]
    assert not any(torch.equal(whole.tensors[name], stopped.tensors[name]) for name in weights)
    with pytest.raises(InputError, match="--resume"):
        train(recipe(12), photo_folder, tmp_path / "broken")
    resumed = Checkpoint.load(train(recipe(12), photo_folder, tmp_path / "broken", resume=True))
    assert resumed.progress.step == 12
    torch.testing.assert_close(resumed.tensors, whole.tensors)


def test_a_failed_validation_loses_no_work(photo_folder, tmp_path, monkeypatch):
    def validate(task):
        raise MemoryError

    monkeypatch.setattr(ClpstnetTask, "validate", validate)
    with pytest.raises(MemoryError):
        train(recipe(2), photo_folder, tmp_path)
    progress = Checkpoint.load(tmp_path).progress
    assert (progress.step, progress.validation) == (2, {})


def test_training_restarts_from_a_bundle_and_is_logged(photo_folder, tmp_path):
    path = train(recipe(1), photo_folder, tmp_path, start_from=model_folder("clpstnet"))
    progress = Checkpoint.load(path).progress
    assert progress.validation["accuracy"] > 0.99
    shipped = Checkpoint.load(model_folder("clpstnet")).progress
    assert progress.earlier_steps == shipped.earlier_steps + shipped.step
    tags = EventAccumulator(str(tmp_path / "logs")).Reload().Tags()
    assert {"train/loss", "validation/psnr"} <= set(tags["scalars"])
    assert tags["images"]


def test_mixed_precision_trains(photo_folder, tmp_path):
    AcceleratorState._reset_state(True)
    try:
        half = Checkpoint.load(train(recipe(2, precision="bf16"), photo_folder, tmp_path / "half"))
    finally:
        AcceleratorState._reset_state(True)
    full = Checkpoint.load(train(recipe(2), photo_folder, tmp_path / "full"))
    assert not all(torch.equal(tensor, full.tensors[name]) for name, tensor in half.tensors.items())
    assert half.progress.validation["bce"] == pytest.approx(full.progress.validation["bce"], rel=0.05)


def weights_after_a_step(photo_folder, path, scaler):
    trainer = Trainer(recipe(1, warmup_steps=0, max_gradient_norm=1e6), photo_folder)
    # What Accelerate sets up for FP16 on a GPU, but with the arithmetic left at full precision.
    accelerator = trainer.accelerator
    accelerator.scaler, accelerator.native_amp = scaler, scaler is not None
    accelerator.autocast_handler = AutocastKwargs(enabled=False)
    with patch.object(type(accelerator), "mixed_precision", "fp16" if scaler else "no"):
        trainer.run(path / "checkpoint.safetensors")
    return dict(trainer.task.named_parameters())


def test_fp16_loss_scaling_changes_no_optimisers_step(photo_folder, tmp_path):
    """The critic has the second optimiser, and it is SGD, whose step is in proportion to the gradient."""
    scaled = weights_after_a_step(photo_folder, tmp_path, torch.amp.GradScaler("cpu"))
    torch.testing.assert_close(scaled, weights_after_a_step(photo_folder, tmp_path, None))
    untrained = Trainer(recipe(1), photo_folder).task.critic.first.weight
    assert (scaled["critic.first.weight"] - untrained).abs().max() > 1e-4


def test_an_overflow_skips_the_step_and_halves_the_loss_scale_once(photo_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(
        ClpstnetTask, "adversarial_loss", lambda task, *_: sum(map(torch.sum, task.parameters())) * 1e38
    )
    scaler = torch.amp.GradScaler("cpu", init_scale=1024)
    weights = weights_after_a_step(photo_folder, tmp_path, scaler)
    assert scaler.get_scale() == 512
    torch.testing.assert_close(weights, dict(Trainer(recipe(1), photo_folder).task.named_parameters()))


def test_weights_of_another_shape_are_refused(photo_folder, tmp_path):
    with pytest.raises(ModelError, match="do not fit"):
        train(recipe(1, keyed=None), photo_folder, tmp_path, start_from=model_folder("clpstnet"))


def test_a_recipe_as_windows_saves_it_and_one_with_a_misspelling(tmp_path):
    text = (RECIPES / "paper.toml").read_text()
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        (tmp_path / "r.toml").write_text(f"# café\n{text}", encoding=encoding, newline="\r\n")
        assert load_recipe(tmp_path / "r.toml") == load_recipe("paper")
    (tmp_path / "r.toml").write_text(text.replace("learning_rate", "lerning_rate"))
    with pytest.raises(InputError, match="lerning_rate"):
        load_recipe(tmp_path / "r.toml")


def test_two_processes_train_one_model_on_both_their_batches(photo_folder, tmp_path):
    small = "steps = 3\nbatch_size = 2\ncrop = 16\n"
    shipped = (RECIPES / "clpstnet.toml").read_text()
    (tmp_path / "small.toml").write_text(re.sub(r"(?s)steps = .*?crop = \d+\n", small, shipped, count=1))
    launcher = "torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2 --no-python"
    command = [
        Path(sys.executable).with_name("stegokit"),
        "train",
        "small.toml",
        "--data",
        photo_folder,
        "-o",
        "two",
    ]
    subprocess.run([sys.executable, "-m", *launcher.split(), *command], cwd=tmp_path, check=True, timeout=300)
    one, two = (
        Checkpoint.load(path)
        for path in (
            train(load_recipe(tmp_path / "small.toml"), photo_folder, tmp_path / "one"),
            tmp_path / "two",
        )
    )
    assert two.progress.step == 3
    # A lone process draws the first one's batches, so any difference in the weights comes from the second's.
    weights = [name for name in one.tensors if name.startswith("task.model.") and name.endswith("weight")]
    assert 1e-5 < max((one.tensors[name] - two.tensors[name]).abs().max() for name in weights) < 1e-2

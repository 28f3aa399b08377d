import shutil
from pathlib import Path

import pytest
import torch

from stegokit.registry import model_folder
from stegokit.train.checkpoints import CHECKPOINT_FILE, Checkpoint
from stegokit.train.families import build_task, load_recipe
from stegokit.train.loop import train
from stegokit.train.lossless.cover_model_task import CoverModelPlan

RELEASED = Path(__file__).parents[1] / "frozen/checkpoints/clpstnet.safetensors"


@pytest.mark.slow
def test_it_learns_alone_and_leaves_the_encoder_and_decoder_as_they_were(photo_folder, tmp_path):
    released = Checkpoint.load(RELEASED)
    plan = {"cover_model": CoverModelPlan(width=8, patches=256, alone=True), "warmup_steps": 5}
    first, later = (
        Checkpoint.load(
            train(
                released.recipe.model_copy(update=plan | {"steps": steps, "checkpoint_every": steps}),
                photo_folder,
                tmp_path / str(steps),
                start_from=RELEASED,
            )
        )
        for steps in (1, 60)
    )
    assert later.progress.validation["sample_bits"] < first.progress.validation["sample_bits"] - 0.1
    for name in (name for name in released.tensors if name.startswith("task.model.")):
        assert torch.equal(later.tensors[name], released.tensors[name]), name


@pytest.mark.slow
def test_a_checkpoint_without_one_resumes_under_a_recipe_with_one(photo_folder, tmp_path):
    released = Checkpoint.load(shutil.copy(RELEASED, tmp_path / CHECKPOINT_FILE))
    changes = {"steps": released.progress.step + 1, "cover_model": CoverModelPlan(width=8)}
    resumed = Checkpoint.load(
        train(released.recipe.model_copy(update=changes), photo_folder, tmp_path, resume=True)
    )
    assert resumed.tensors["optimiser.0.0.step"] == changes["steps"]
    assert resumed.tensors["optimiser.2.0.step"] == 1


def test_a_recipe_without_one_starts_from_the_shipped_model():
    task, shipped = (
        build_task(load_recipe("clpstnet", cover_model=None)),
        Checkpoint.load(model_folder("clpstnet")),
    )
    shipped.restore_model(task)
    for name, value in task.model.state_dict().items():
        assert torch.equal(value, shipped.tensors[f"task.model.{name}"].to(value.dtype))

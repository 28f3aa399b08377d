"""Stored checkpoints and bundles can still be trained on, and shipped receivers keep their weights."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
import torch

from stegokit.registry import model_folder
from stegokit.train.checkpoints import CHECKPOINT_FILE, Checkpoint
from stegokit.train.families import FAMILIES
from stegokit.train.loop import train

FROZEN = Path(__file__).parents[1] / "frozen"
WEIGHTS = json.loads((FROZEN / "receivers.json").read_bytes())["weights"]
STORED = [family for family in FAMILIES if (FROZEN / f"checkpoints/{family}.safetensors").exists()]


@pytest.mark.parametrize("family", STORED)
@pytest.mark.slow
def test_a_stored_checkpoint_resumes(family, photo_folder, tmp_path):
    (run := tmp_path / "run").mkdir()
    stored = Checkpoint.load(shutil.copy(FROZEN / f"checkpoints/{family}.safetensors", run / CHECKPOINT_FILE))
    lines = tmp_path / "lines.txt"
    lines.write_text("".join(f"{first}an {second}en.\n" for first in "Bcdfg" for second in "hjklm"))
    recipe = stored.recipe.model_copy(update={"steps": stored.progress.step + 1})
    resumed = Checkpoint.load(train(recipe, lines if family == "text" else photo_folder, run, resume=True))
    assert resumed.progress.step == recipe.steps
    assert resumed.tensors.keys() == stored.tensors.keys()
    counts = [name for name in stored.tensors if name.startswith("optimiser") and name.endswith(".step")]
    assert max(resumed.tensors[name] for name in counts) == recipe.steps


@pytest.mark.parametrize("family", STORED)
def test_a_stored_bundle_holds_its_checkpoints_model(family):
    exported, trained = (
        dict(Checkpoint.load(FROZEN / source).task().model.named_parameters())
        for source in (f"bundles/own-{family}", f"checkpoints/{family}.safetensors")
    )
    torch.testing.assert_close(exported, trained, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("model", WEIGHTS)
def test_a_shipped_receiver_keeps_its_weights(model):
    """A slightly different receiver would pass the vectors, and lose users' weakest carriers."""
    tensors = Checkpoint.load(model_folder(model)).tensors
    names = sorted(name for name in tensors if name.startswith("task.model.") and ".encoder." not in name)
    digest = hashlib.sha256(b"".join(tensors[name].float().numpy().tobytes() for name in names))
    assert digest.hexdigest() == WEIGHTS[model]

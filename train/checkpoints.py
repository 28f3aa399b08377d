"""A checkpoint is one safetensors file: weights, optimiser state, the recipe and the progress made."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from pydantic import Field
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from stegokit.errors import ModelError
from stegokit.media.files import PathName, write_file
from stegokit.runtime.bundle import Bundle
from stegokit.runtime.manifest import MANIFEST_FILE, WEIGHTS_FILE, Record
from stegokit.train.families import build_task, parse_recipe
from stegokit.train.recipe import Recipe
from stegokit.train.task import Task

CHECKPOINT_FILE = "checkpoint.safetensors"


class Progress(Record):
    step: int = 0
    earlier_steps: int = 0  # taken by the runs that this one started from
    cpu_seconds: float = 0  # those runs included
    gpu_seconds: float = 0
    validation: dict[str, float] = Field(default_factory=dict)


@dataclass(frozen=True)
class Checkpoint:
    recipe: Recipe
    progress: Progress
    tensors: Mapping[str, Tensor]

    @classmethod
    def of(cls, task: Task, optimisers: Sequence[torch.optim.Optimizer], progress: Progress) -> "Checkpoint":
        tensors = {f"task.{name}": tensor for name, tensor in task.state_dict().items()}
        for number, optimiser in enumerate(optimisers):
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser.{number}.{index}.{name}": value for name, value in state.items()}
        return cls(task.recipe, progress, tensors)

    @classmethod
    def load(cls, source: PathName) -> "Checkpoint":
        """Read a checkpoint file, a run folder that holds one, or a bundle, which has the model alone."""
        path = Path(source)
        try:
            if (path / MANIFEST_FILE).is_file():
                bundle = Bundle.open(path)
                record = json.loads(json.dumps(bundle.manifest.training))
                weights = safetensors.torch.load_file(bundle.path(WEIGHTS_FILE))
                tensors = {f"task.{name}": tensor for name, tensor in weights.items()}
            else:
                with safe_open(path / CHECKPOINT_FILE if path.is_dir() else path, "pt") as file:
                    record = json.loads((file.metadata() or {})["training"])
                    tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return cls(parse_recipe(record["recipe"]), Progress.model_validate(record["progress"]), tensors)
        except (OSError, SafetensorError, KeyError, ValueError) as error:
            raise ModelError(f"{source} is not a checkpoint or a trained bundle: {error}") from error

    @property
    def record(self) -> dict[str, object]:
        return {"recipe": self.recipe.model_dump(mode="json"), "progress": self.progress.model_dump()}

    def save(self, path: Path) -> None:
        # Copies, because safetensors refuses tied weights.
        tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in self.tensors.items()}
        write_file(
            path, safetensors.torch.save(tensors, {"training": json.dumps(self.record)}), overwrite=True
        )

    def task(self) -> Task:
        """A new task with this checkpoint's model, ready for evaluation."""
        task = build_task(self.recipe)
        self.restore_model(task)
        return task.eval()

    def restore_model(self, task: Task) -> None:
        self._restore(task.model, "task.model.")

    def restore_training(self, task: Task, optimisers: Sequence[torch.optim.Optimizer]) -> None:
        self._restore(task, "task.")
        for number, optimiser in enumerate(optimisers):
            state: dict[int, dict[str, Tensor]] = {}
            for path, tensor in self._under(f"optimiser.{number}.").items():
                index, name = path.split(".", 1)
                state.setdefault(int(index), {})[name] = tensor
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})

    def _restore(self, module: nn.Module, prefix: str) -> None:
        try:
            module.load_state_dict(self._under(prefix))
        except RuntimeError as error:
            raise ModelError(f"The saved weights do not fit this recipe's networks: {error}") from error

    def _under(self, prefix: str) -> dict[str, Tensor]:
        return {
            name.removeprefix(prefix): value
            for name, value in self.tensors.items()
            if name.startswith(prefix)
        }

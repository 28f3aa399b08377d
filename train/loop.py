"""The training loop that every model shares."""

import logging
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from stegokit.errors import InputError, ModelError
from stegokit.media.files import PathName
from stegokit.train.checkpoints import CHECKPOINT_FILE, Checkpoint, Progress
from stegokit.train.families import build_task
from stegokit.train.recipe import Recipe

_MAX_FAILED_STEPS = 50

logger = logging.getLogger(__name__)


def train(
    recipe: Recipe, data: PathName, run: PathName, *, resume: bool = False, start_from: PathName | None = None
) -> Path:
    """Train into the folder `run` and return its checkpoint.

    `resume` continues that folder's checkpoint. `start_from` takes first weights from a checkpoint or bundle.
    """
    path = Path(run) / CHECKPOINT_FILE
    if path.exists() and not resume:
        raise InputError(
            f"{path} exists: pass resume=True (--resume) to continue it, or choose another folder."
        )
    if resume and not path.exists():
        logger.warning("There is no %s to resume, so this run starts afresh.", path)
    trainer = Trainer(recipe, Path(data))
    if path.exists():
        trainer.resume(Checkpoint.load(path))
    elif start_from is not None:
        trainer.start_from(Checkpoint.load(start_from))
    else:
        trainer.task.initialise()
    trainer.run(path)
    return path


class Trainer:
    def __init__(self, recipe: Recipe, data: Path) -> None:
        automatic = "fp16" if torch.cuda.is_available() else "no"
        self.accelerator = Accelerator(
            cpu=not torch.accelerator.is_available(),  # or launched processes would each train alone
            mixed_precision=automatic if recipe.precision == "auto" else recipe.precision,
            kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
        )
        torch.manual_seed(recipe.seed)
        self.recipe = recipe
        self.task = build_task(recipe)
        self.task.load_data(data)
        self.task.to(self.accelerator.device)
        self.optimisers = self.task.optimisers()
        self.progress = Progress()
        self._base_rates = [[group["lr"] for group in each.param_groups] for each in self.optimisers]
        self._clock = (time.process_time(), time.monotonic())
        self._failed_steps = 0

    def resume(self, checkpoint: Checkpoint) -> None:
        checkpoint.restore_training(self.task, self.optimisers)
        self.progress = checkpoint.progress

    def start_from(self, checkpoint: Checkpoint) -> None:
        checkpoint.restore_model(self.task)
        earlier = checkpoint.progress
        self.progress = earlier.model_copy(
            update={"step": 0, "earlier_steps": earlier.earlier_steps + earlier.step}
        )

    def run(self, path: Path) -> None:
        recipe, first = self.recipe, self.progress.step
        # Not the optimisers: Accelerate would update the FP16 loss scale after each, and not once a step.
        self._network = self.accelerator.prepare(self.task)
        is_main = self.accelerator.is_main_process
        history: dict[str, list[torch.Tensor]] = defaultdict(list)
        bar = tqdm(
            range(first, recipe.steps),
            recipe.name,
            recipe.steps,
            initial=first,
            disable=not is_main,
            mininterval=1,
        )
        with bar, SummaryWriter(path.parent / "logs", purge_step=first + 1) as log:
            for step in bar:
                for name, value in self._step(step).items():
                    history[name].append(value.detach().float())
                done = step + 1
                if done % recipe.log_every == 0 or done == recipe.steps:
                    means = {name: torch.stack(values).mean().item() for name, values in history.items()}
                    history.clear()
                    bar.set_postfix(means, refresh=False)
                    for name, mean in means.items() if is_main else ():
                        log.add_scalar(f"train/{name}", mean, done)
                if is_main and (done % recipe.checkpoint_every == 0 or done == recipe.steps):
                    self._checkpoint(done, path, log)
                    scores = ", ".join(
                        f"{name} {score:.5g}" for name, score in self.progress.validation.items()
                    )
                    bar.write(f"step {done}, validation: {scores}", bar.fp)
        self.accelerator.wait_for_everyone()

    def _step(self, step: int) -> dict[str, torch.Tensor]:
        # Seeding by step makes a resumed run draw what an unbroken one would.
        rng = np.random.default_rng(
            [self.recipe.seed, self.progress.earlier_steps + step, self.accelerator.process_index]
        )
        torch.manual_seed(int(rng.integers(2**63)))
        batch = {
            name: tensor.to(self.accelerator.device) for name, tensor in self.task.batch(step, rng).items()
        }
        loss = self._network(batch, step)
        self.accelerator.backward(loss.total)
        finite = self._update_weights(step)
        self._failed_steps = 0 if finite else self._failed_steps + 1
        if self._failed_steps == _MAX_FAILED_STEPS:
            raise ModelError(f"Training diverged at step {step}: resume with a lower learning_rate.")
        return {"loss": loss.total, **loss.metrics}

    def _update_weights(self, step: int) -> bool:
        """Step each optimiser that has gradients, and say whether they were all finite."""
        scaler, finite = self.accelerator.scaler, True
        for optimiser, rates in zip(self.optimisers, self._base_rates, strict=True):
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * self.recipe.rate_factor(step)
            with_gradients = [
                each for group in optimiser.param_groups for each in group["params"] if each.grad is not None
            ]
            if with_gradients:
                if scaler is not None:
                    scaler.unscale_(optimiser)
                if torch.nn.utils.clip_grad_norm_(with_gradients, self.recipe.max_gradient_norm).isfinite():
                    optimiser.step()
                else:
                    finite = False
            optimiser.zero_grad()
        if scaler is not None:
            scaler.update()  # lowers the loss scale if `unscale_` met an overflow
        return finite

    def _checkpoint(self, step: int, path: Path, log: SummaryWriter) -> None:
        # Saved before validation too, which may fail or run out of memory.
        self._save(path, step, {})
        self._save(path, step, self._validate(step, log))

    def _validate(self, step: int, log: SummaryWriter) -> dict[str, float]:
        self.task.eval()
        with torch.no_grad():
            scores, samples = self.task.validate(), self.task.samples()
        self.task.train()
        for name, score in scores.items():
            log.add_scalar(f"validation/{name}", score, step)
        for name, sample in samples.items():
            if isinstance(sample, str):
                log.add_text(name, sample, step)
            else:
                log.add_image(name, sample.float().clamp(0, 1), step)
        log.flush()
        return scores

    def _save(self, path: Path, step: int, scores: dict[str, float]) -> None:
        (cpu_before, wall_before), self._clock = self._clock, (time.process_time(), time.monotonic())
        if self.accelerator.device.type == "cpu":
            spent = {"cpu_seconds": self.progress.cpu_seconds + self._clock[0] - cpu_before}
        else:
            spent = {"gpu_seconds": self.progress.gpu_seconds + self._clock[1] - wall_before}
        self.progress = self.progress.model_copy(update={"step": step, "validation": scores, **spent})
        Checkpoint.of(self.task, self.optimisers, self.progress).save(path)

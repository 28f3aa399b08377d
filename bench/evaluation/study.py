"""What the evaluations of all the carriers share."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from stegokit.bench.evaluation.report import Section
from stegokit.bench.steganalysis.baselines import lsb_matching
from stegokit.bench.steganalysis.ensemble import RichModel
from stegokit.bench.steganalysis.trial import CAUGHT, FOLDS, LEAST_SOURCES, Mask, Scores, Trial
from stegokit.bench.steganalysis.xunet import XuNetDetector
from stegokit.bench.tables import Row
from stegokit.crypto.keys import Key
from stegokit.errors import InputError
from stegokit.media.pictures import Pixels
from stegokit.train.images import Found, Skipped, scan_images

Item = TypeVar("Item")

PICTURE_CONTROL = "control: LSB matching in every sample"
TRIAL_METHOD = (
    "A detector's accuracy, where 0.5 is a coin toss, with its 95% interval. It is trained on this very "
    f"method and key, and cross-validated in {FOLDS} folds by source. A row is void unless it has "
    f"{LEAST_SOURCES} sources or more, and on those the whole interval of the control lies above {CAUGHT}."
)
_STEPS_A_PAIR = 0.3  # of XuNet's training
_LEAST_STEPS = 20


@dataclass(frozen=True)
class Options:
    samples: int | None = None  # the most pictures or texts of each kind
    side: int | None = None  # of the pictures that detectors see
    judge: str | None = None  # a causal model that scores text


class Study(ABC):
    """Reads its data at once, so that a bad folder is refused before any long work."""

    def __init__(self, codec: Any, data: Path, options: Options) -> None:
        self.codec, self.options = codec, options
        self.key, self.rng = Key.generate(), np.random.default_rng(0)
        self.skipped: list[Skipped] = []
        if not (used := self.load(data)):
            reasons = "".join(f" {name}: {reason}" for name, reason in self.skipped[:3])
            raise InputError(f"{data} holds nothing to evaluate {codec.name} on.{reasons}")
        self.data_section = Section(
            "skipped",
            "Data",
            f"Usable files: {used:,}. Files skipped: {len(self.skipped):,}.",
            [{"file": str(name), "reason": reason} for name, reason in self.skipped],
        )

    @abstractmethod
    def load(self, data: Path) -> int:
        """Return the number of files that can be used."""

    @abstractmethod
    def quality(self) -> Iterator[Section]: ...

    @abstractmethod
    def detection(self) -> Iterator[Section]: ...

    def pictures(self, data: Path, min_side: int, exclude: Collection[str] = ()) -> Iterator[Found]:
        for each in scan_images(data, min_side=min_side, exclude=exclude):
            if isinstance(each, Found):
                yield each
            else:
                self.skipped.append(each)

    def picture_trial(self, ordinary: Sequence[Pixels], sources: Sequence[int]) -> Trial[Pixels]:
        steps = max(_LEAST_STEPS, round(_STEPS_A_PAIR * len(ordinary)))
        control = [lsb_matching(each, 3, self.rng) for each in ordinary]
        return Trial(
            {"SRM": RichModel, "XuNet": partial(XuNetDetector, steps=steps)}, ordinary, control, sources
        )


def verdicts(
    trial: Trial[Any], scores: Mapping[str, Scores], labels: Row, among: Mask | None = None
) -> Iterator[Row]:
    for detector, each in scores.items():
        accuracy, low, high = trial.estimate(each, among)
        tested = 2 * len(each if among is None else each[among])
        figures = {"tested": tested, "accuracy": accuracy, "low": low, "high": high}
        yield {"detector": detector, **labels, **figures, "void": not trial.is_valid(detector, among)}


def spread_over(items: Sequence[Item], most: int | None) -> list[Item]:
    """Evenly, because neighbours by name are often of one kind."""
    count = min(len(items), most or len(items))
    return [items[number * len(items) // count] for number in range(count)]


def progress(items: Iterable[Item], task: str) -> Iterable[Item]:
    return tqdm(items, task, leave=False, disable=None)

"""A Glow model: likelihood, accuracy against payload, distances between distributions, and steganalysis."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import jensenshannon
from scipy.stats import wasserstein_distance

from stegokit.bench.evaluation.report import Section, plot
from stegokit.bench.evaluation.study import (
    PICTURE_CONTROL,
    TRIAL_METHOD,
    Study,
    progress,
    spread_over,
    verdicts,
)
from stegokit.bench.tables import Row
from stegokit.carriers.glow.codec import as_picture
from stegokit.crypto.compression import Payload
from stegokit.errors import NoMessageError
from stegokit.media.pictures import Pixels
from stegokit.train.checkpoints import Checkpoint
from stegokit.train.glow import Task

_RATES = (0.1, 0.5, 1, 2, 4)
_SIDE = 128
_DRAFTS = 20
_COMPARED = 200
_PAIRS = 1000
_LEVELS = np.arange(-255, 256)


class GlowStudy(Study):
    def load(self, data: Path) -> int:
        self._task = cast(Task, Checkpoint.load(self.codec.bundle.folder).task())
        recipe, side = self._task.recipe, self.options.side or _SIDE
        self._size = self.codec.settings.check_size((side, side))
        real = [
            self._task.as_trained(found.pixels).copy()
            for found in self.pictures(data, recipe.side, recipe.exclude)
        ]
        self._real = spread_over(real, self.options.samples)
        return len(real)

    def quality(self) -> Iterator[Section]:
        side = self._task.recipe.side
        yield Section(
            "likelihood",
            "Likelihood",
            f"Of the data, at the training scale and size ({side}x{side}). Lower is a better model.",
            [{"pictures": len(self._real), "bits_per_dim": self._task.bits_per_dim(self._real)}],
        )
        lengths = [round(bpp * np.prod(self._size) / 8) for bpp in _RATES]
        rows = [self._channel(n) for n in progress([*lengths, self._full], "Payloads") if n <= self._full]
        yield Section(
            "payloads",
            "Accuracy against payload",
            f"First draws at {self._size[0]}x{self._size[1]}, read from PNG files, as if the sender made no "
            "check. Raw accuracy is before error correction. The last row is the capacity.",
            rows,
            {"Raw accuracy against payload": plot(rows, "bpp", "raw_accuracy")},
        )
        size = self.codec.settings.check_size((max(side, self.codec.settings.sides[0]),) * 2)
        count = min(_COMPARED, self.options.samples or _COMPARED)
        carriers, ordinary = self._carriers(count, size), self._samples(count, size)
        pairs = {
            "carriers to ordinary samples": (carriers, ordinary),
            "ordinary samples to as many more": (ordinary, self._samples(count, size)),
            "carriers to real pictures": (carriers, self._real),
            "ordinary samples to real pictures": (ordinary, self._real),
        }
        yield Section(
            "distances",
            "Distances between distributions",
            f"Between pooled histograms of {count} full carriers, as many ordinary samples and the data, at "
            "the training size. The Jensen-Shannon divergence is in bits, and the Wasserstein distance in "
            "levels. Ordinary samples against more of the same show what chance gives.",
            [row for name, pair in pairs.items() for row in _distances(name, *pair)],
        )
        sets = {"Full carriers": carriers, "Ordinary samples": ordinary, "Real pictures": self._real}
        pictures = {name: _sheet(each) for name, each in sets.items()}
        yield Section("pictures", "Pictures", "Not picked by eye.", pictures=pictures)

    def detection(self) -> Iterator[Section]:
        count = self.options.samples or _PAIRS
        trial = self.picture_trial(self._samples(count, self._size), range(count))
        yield Section(
            "steganalysis",
            "Steganalysis",
            f"{TRIAL_METHOD} Full carriers stand against the model's ordinary samples, at "
            f"{self._size[0]}x{self._size[1]}. Either can be told from a photograph.",
            [
                *verdicts(trial, trial.control, {"method": PICTURE_CONTROL}),
                *verdicts(trial, trial.run(self._carriers(count, self._size)), {"method": self.codec.name}),
            ],
        )

    @cached_property
    def _full(self) -> int:
        return int(self.codec.capacity(size=self._size))

    def _carriers(self, count: int, size: tuple[int, int]) -> list[Pixels]:
        length, numbers = self.codec.capacity(size=size), progress(range(count), "Carriers")
        return [self.codec.embed(self.rng.bytes(length), self.key, size=size).pixels for _ in numbers]

    def _samples(self, count: int, size: tuple[int, int]) -> list[Pixels]:
        return [self.codec.sample(size=size).pixels for _ in progress(range(count), "Samples")]

    def _channel(self, length: int) -> Row:
        accuracies, exact = [], 0
        for _ in range(min(_DRAFTS, self.options.samples or _DRAFTS)):
            message = self.rng.bytes(length)
            draft = self.codec.draft(Payload.of(message), self.key, self._size)
            saved = as_picture(draft.planes)
            soft = draft.body.read(*self.codec.flow.bounds(saved.colour.transpose(2, 0, 1)))
            accuracies.append(np.mean((soft < 0) == draft.body_bits))
            with suppress(NoMessageError):
                exact += self.codec.extract(saved, self.key) == message
        figures = {"raw_accuracy": float(np.mean(accuracies)), "messages": len(accuracies), "exact": exact}
        return {"bpp": float(8 * length / np.prod(self._size)), **figures}


def _distances(name: str, first: Sequence[Pixels], second: Sequence[Pixels]) -> Iterator[Row]:
    for statistic, order in (("sample values", 0), ("differences between neighbours", 1)):
        counts = [_histogram(np.diff(np.array(each, np.int16), order, axis=2)) for each in (first, second)]
        yield {
            "between": name,
            "of": statistic,
            "jensen_shannon": float(jensenshannon(*counts, base=2) ** 2),
            "wasserstein": float(wasserstein_distance(_LEVELS, _LEVELS, *counts)),
        }


def _histogram(values: NDArray[Any]) -> NDArray[np.intp]:
    return np.bincount(values.ravel() + 255, minlength=len(_LEVELS))


def _sheet(pictures: Sequence[Pixels]) -> Pixels:
    across = min(4, int(len(pictures) ** 0.5))
    chosen = pictures[:: len(pictures) // across**2]
    return np.vstack([np.hstack(chosen[row * across : (row + 1) * across]) for row in range(across)])

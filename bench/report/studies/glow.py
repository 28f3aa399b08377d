"""A Glow model: likelihood, recovery, how its carriers compare with ordinary samples, and steganalysis."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import cast

import numpy as np
from scipy.spatial.distance import jensenshannon
from scipy.stats import wasserstein_distance

from stegokit import GlowCodec
from stegokit.bench.quality.latents import RepeatedNonceKey, against_normal, against_samples, send_zeros
from stegokit.bench.report import study
from stegokit.bench.report.page import Section, chart
from stegokit.bench.report.rows import Row
from stegokit.bench.report.study import Sections, Study, measurement, progress
from stegokit.bench.steganalysis.baselines import lsb_matching
from stegokit.bench.steganalysis.cross_validation import CrossValidation
from stegokit.bench.workload import EmbedOptions
from stegokit.media.pictures import Pixels
from stegokit.train.checkpoints import Checkpoint
from stegokit.train.glow import Task

_RATES = (0.1, 0.5, 1, 2, 4)
_FULL_MESSAGES = {64: 200, 128: 500, 256: 10, 1024: 1}  # by side
_FAILING_P = 1e-3
_LEVELS = np.arange(-255, 256)


class GlowStudy(Study, serves=GlowCodec):
    codec: GlowCodec
    crossings = 50

    def load(self, data: Path) -> int:
        self._task = cast(Task, Checkpoint.load(self.codec.bundle.folder).task())
        recipe, self._least_side = self._task.recipe, self.codec.settings.sides[0]
        self._side, _ = self.codec.settings.check_size((self.options.side or 128,) * 2)
        found = self.read_pictures(data, recipe.side, recipe.exclude)
        real = [self._task.as_trained(each.pixels).copy() for each in found]
        self._real = study.spread_over(real, self.options.samples)
        return len(real)

    def crossing_options(self, number: int) -> EmbedOptions:
        return {"size": (self._side, self._side)}

    @measurement("quality")
    def likelihood(self) -> Sections:
        bits, side = self._task.bits_per_dim(self._real), self._task.recipe.side
        method = f"Of the data, at the training scale and size ({side}x{side}). Lower is a better model."
        rows = [{"pictures": len(self._real), "bits_per_dim": bits}]
        yield Section("likelihood", "Likelihood", method, rows, f"{bits:.2f} bits a dimension.")

    @measurement("quality")
    def payloads(self) -> Sections:
        full = self.codec.capacity(size=(self._side, self._side))
        lengths = [length for bpp in _RATES if (length := round(bpp * self._side**2 / 8)) < full]
        rows = [self._recovery(self._side, length, 20) for length in (*lengths, full)]
        method = "Read from PNG files. Raw accuracy is before error correction. The last row is the capacity."
        summary = f"{self._side}x{self._side} holds {full:,} bytes, or {rows[-1]['bpp']:.3g} bpp."
        charts = {"Raw accuracy against payload": chart(rows, "bpp", "raw_accuracy")}
        yield Section("payloads", "Accuracy against payload", method, rows, summary, charts)

    @measurement("quality")
    def sizes(self) -> Sections:
        sides = [side for side in _FULL_MESSAGES if side in self.codec.settings.sides]
        rows = [self._recovery(n, self.codec.capacity(size=(n, n)), _FULL_MESSAGES[n]) for n in sides]
        method = "Read from PNG files. A retried message failed the sender's check, and was drawn again."
        yield Section("sizes", "Full messages by size", method, rows, study.exact_of(rows))

    @measurement("quality")
    def latents(self) -> Sections:
        count, side = self.at_most(1000), self._least_side  # small enough to test every pair of positions
        sent, files = send_zeros(self.codec, self.key, (side, side), count)
        both = (files, self._samples(count, side))
        recovered = (np.stack([self.codec.latents(picture).ravel() for picture in each]) for each in both)
        reused, _ = send_zeros(self.codec, RepeatedNonceKey(bytes(32)), (side, side), max(10, count // 10))
        checks = {
            "sent, against N(0,1)": against_normal(sent),
            "recovered, against those of ordinary samples": against_samples(*recovered),
            "control: sent with a reused keystream": against_normal(reused),
        }
        yield Section(
            "latents",
            "Distribution of the latents",
            f"Zeros that fill {side}x{side}, embedded {count:,} times under one key. Cells are "
            f"p-values, multiplied by the number of tests. Under {_FAILING_P} fails, as the control must.",
            [{"latents": name, **values} for name, values in checks.items()],
            "; ".join(
                f"{name}: {'fail' if min(p.values()) < _FAILING_P else 'pass'}" for name, p in checks.items()
            ),
        )

    @measurement("quality")
    def distances(self) -> Sections:
        count, side = self.at_most(200), max(self._task.recipe.side, self._least_side)
        carriers, ordinary = self._carriers(count, side), self._samples(count, side)
        pairs = {
            "carriers to ordinary samples": (carriers, ordinary),
            "ordinary samples to as many more": (ordinary, self._samples(count, side)),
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
        sheets = {name: _grid(study.spread_over(each, 16), 4) for name, each in sets.items()}
        seeded = [
            _grid([self.codec.sample(size=(n, n), seed=seed).pixels for seed in range(2 * across)], across)
            for n, across in ((self._least_side, 12), (2 * self._least_side, 6))
        ]
        figures = {"Samples with seeds 0 to 23, then 0 to 11 at twice the size": np.vstack(seeded)}
        yield Section("pictures", "Pictures", "Not picked by eye.", figures=figures, pictures=sheets)

    @measurement("detection")
    def steganalysis(self) -> Sections:
        count, name = self.options.samples or 1000, self.codec.name
        ordinary = self._samples(count, self._side)
        control = [lsb_matching(each, 3, self.rng) for each in ordinary]
        test = CrossValidation(self.detectors(count), ordinary, control, range(count))
        scores = {study.PICTURE_CONTROL: test.control, name: test.run(self._carriers(count, self._side))}
        rows = [row for each in scores for row in study.verdicts(test, scores[each], {"method": each})]
        method = (
            f"{study.DETECTION_METHOD} Full carriers are compared with the model's ordinary samples, at "
            f"{self._side}x{self._side}. Either can be told from a photograph."
        )
        yield Section("steganalysis", "Steganalysis", method, rows, study.best_detection(rows, name))

    def _carriers(self, count: int, side: int) -> list[Pixels]:
        length, numbers = self.codec.capacity(size=(side, side)), progress(range(count), "Carriers")
        return [self.codec.embed(self.rng.bytes(length), self.key, size=(side, side)).pixels for _ in numbers]

    def _samples(self, count: int, side: int) -> list[Pixels]:
        return [self.codec.sample(size=(side, side)).pixels for _ in progress(range(count), "Samples")]

    def _recovery(self, side: int, length: int, count: int) -> Row:
        sent = (
            self.send({"size": (side, side)}, length)
            for _ in progress(range(self.at_most(count)), "Messages")
        )
        return {"size": f"{side}x{side}", "bytes": length, "bpp": 8 * length / side**2, **study.tally(sent)}


def _distances(name: str, *sets: Sequence[Pixels]) -> Iterator[Row]:
    for statistic, order in (("sample values", 0), ("differences between neighbours", 1)):
        values = (np.diff(np.array(each, np.int16), order, axis=2).ravel() for each in sets)
        counts = [np.bincount(each + 255, minlength=len(_LEVELS)) for each in values]
        yield {
            "between": name,
            "of": statistic,
            "jensen_shannon": float(jensenshannon(*counts, base=2) ** 2),
            "wasserstein": float(wasserstein_distance(_LEVELS, _LEVELS, *counts)),
        }


def _grid(pictures: Sequence[Pixels], across: int) -> Pixels:
    """As many whole rows as there are pictures for, or one short row."""
    starts = range(0, max(1, len(pictures) - across + 1), across)
    return np.vstack([np.hstack(pictures[start : start + across]) for start in starts])

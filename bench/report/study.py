"""What the evaluations of all the carriers share, and `evaluate`, which picks one and runs it.

A family adds a file to `studies/`, with a subclass that names its codec: `class MyStudy(CoverStudy,
serves=MyCodec)`. It inherits the measurements, and may add its own or replace the detectors and baselines.
"""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from tqdm import tqdm

from stegokit import CapacityError, Codec, InputError, Key, load
from stegokit.bench.engines import OpenVinoEngine, RoundedFp16Engine
from stegokit.bench.report import studies
from stegokit.bench.report.page import Report, Section
from stegokit.bench.report.rows import Row
from stegokit.bench.steganalysis import cross_validation as cv
from stegokit.bench.steganalysis.ensemble import RichModel
from stegokit.bench.steganalysis.xunet import XuNetDetector
from stegokit.bench.workload import EmbedOptions, Workload, full_length
from stegokit.runtime.precision import offered_precisions
from stegokit.train.images import Found, Skipped, scan_images

Item = TypeVar("Item")
Sections = Iterator[Section]
_Method = TypeVar("_Method", bound=Callable[..., Sections])

PICTURE_CONTROL = "control: LSB matching in every sample"
DETECTION_METHOD = (
    "A detector's accuracy, where 0.5 is a coin toss, with its 95% interval. It is trained on this very "
    f"method and key, and cross-validated in {cv.FOLDS} folds by source. A row is void unless it has "
    f"{cv.LEAST_SOURCES} sources or more, and on those the control's whole interval lies above {cv.CAUGHT}."
)
_STEPS_A_PAIR, _LEAST_STEPS = 0.3, 20  # of XuNet's training
_studies: dict[type, type["Study"]] = {}  # by the codec class that each serves


class Options(NamedTuple):
    samples: int | None = None  # the most pictures or texts of each kind
    side: int | None = None  # of the pictures that detectors see
    judge: str | None = None  # a causal model that scores text


def measurement(part: str) -> Callable[[_Method], _Method]:
    """Mark a study's method that yields sections. `--only` selects it by its name, or by its `part`."""

    def mark(method: _Method) -> _Method:
        method.__dict__["part"] = part
        return method

    return mark


def evaluate(codec: Codec, data: Path, options: Options, only: Collection[str] = ()) -> Report:
    """Run the study of the codec's nearest class. By default, its parts `quality` and `detection`."""
    for module in pkgutil.iter_modules(studies.__path__):
        import_module(f"{studies.__name__}.{module.name}")
    if (kind := next(filter(None, map(_studies.get, type(codec).__mro__)), None)) is None:
        raise InputError(f"No study serves a {type(codec).__name__}: docs/measuring.md says how to add one.")
    members = (member for base in reversed(kind.__mro__) for member in vars(base).items())
    parts = {name: method.part for name, method in members if hasattr(method, "part")}
    if unknown := set(only) - set(known := sorted({*parts, *parts.values()})):
        raise InputError(f"{codec.name} has no measurement {min(unknown)}: choose from {', '.join(known)}.")
    study, wanted = kind(codec, data, options), set(only or ("quality", "detection"))
    sections = [each for name in parts if wanted & {name, parts[name]} for each in getattr(study, name)()]
    return Report(codec.name, codec.engine.name, [*sections, study.data_section])


class Study(ABC):
    """Reads its data at once, so that a bad folder is refused before any long work."""

    crossings = 200  # messages from each engine to each other

    def __init_subclass__(cls, serves: type) -> None:
        _studies[serves] = cls

    def __init__(self, codec: Codec, data: Path, options: Options) -> None:
        self.codec, self.options = codec, options
        self.key, self.rng, self.skipped = Key.generate(), np.random.default_rng(0), list[Skipped]()
        if not (used := self.load(data)):
            reasons = "".join(f" {name}: {reason}" for name, reason in self.skipped[:3])
            raise InputError(f"{data} holds nothing to evaluate {codec.name} on.{reasons}")
        counts = f"Usable files: {used:,}. Files skipped: {len(self.skipped):,}."
        rows = [{"file": str(name), "reason": reason} for name, reason in self.skipped]
        self.data_section = Section("skipped", "Data", counts, rows, counts)

    @abstractmethod
    def load(self, data: Path) -> int:
        """Return the number of files that can be used, and add the others to `skipped`."""

    def crossing_options(self, number: int) -> EmbedOptions:
        """For the message of this number in `engines`."""
        return {}

    @measurement("engines")
    def engines(self) -> Sections:
        folder, count = self.codec.bundle.folder, self.options.samples or self.crossings
        openvino, ours = load(folder, engine=OpenVinoEngine), [self.codec]
        if "fp16" in offered_precisions(self.codec.bundle):
            ours.append(load(folder, engine=RoundedFp16Engine))
        rows = []
        for sender, receiver in (pair for each in ours for pair in ((each, openvino), (openvino, each))):
            options = map(self.crossing_options, progress(range(count), "Engines"))
            counts = tally((self.send(each, codec=sender) for each in options), receiver)
            rows.append({"sender": sender.engine.name, "receiver": receiver.engine.name, **counts})
        method = "Full messages, embedded on one engine and read on another. A refusal is a loss."
        yield Section("engines", "Messages across engines", method, rows, exact_of(rows))

    def send(
        self, options: EmbedOptions, length: int | None = None, codec: Codec | None = None
    ) -> Workload | None:
        """Embed a random message, by default a full one. None if the model refuses it."""
        message = self.rng.bytes(full_length(self.codec, options) if length is None else length)
        with suppress(CapacityError):
            return Workload(codec or self.codec, options, message, self.key)
        return None

    def at_most(self, usual: int) -> int:
        return min(usual, self.options.samples or usual)

    def read_pictures(self, data: Path, min_side: int, exclude: Collection[str] = ()) -> Iterator[Found]:
        for each in scan_images(data, min_side=min_side, exclude=exclude):
            if isinstance(each, Found):
                yield each
            else:
                self.skipped.append(each)

    def detectors(self, pairs: int) -> dict[str, cv.DetectorFactory[Any]]:
        """By name, for a training set of so many ordinary items and their carriers."""
        steps = max(_LEAST_STEPS, round(_STEPS_A_PAIR * pairs))
        return {"SRM": RichModel, "XuNet": partial(XuNetDetector, steps=steps)}


def tally(sent: Iterable[Workload | None], receiver: Codec | None = None) -> dict[str, Any]:
    """Read each message back from its file, and count. None stands for a refusal."""
    results = [each and (each.fault(receiver) is None, each.stego.diagnostics) for each in sent]
    diagnostics = [result[1] for result in results if result]
    accuracies = [each.raw_accuracy for each in diagnostics if each.raw_accuracy is not None]
    return {
        "messages": len(results),
        "exact": sum(result[0] for result in results if result),
        "retried": sum(each.attempts > 1 for each in diagnostics),
        **({"raw_accuracy": float(np.mean(accuracies))} if accuracies else {}),
        "used_networks": any(each.used_networks for each in diagnostics) if diagnostics else None,
    }


def exact_of(tallies: Sequence[Row]) -> str:
    exact, messages = (sum(row[name] for row in tallies) for name in ("exact", "messages"))
    return f"{exact:,} of {messages:,} messages came back exactly."


def verdicts(
    test: cv.CrossValidation[Any], scores: Mapping[str, cv.Scores], labels: Row, among: cv.Mask | None = None
) -> Iterator[Row]:
    for detector, each in scores.items():
        accuracy, low, high = test.estimate(each, among)
        tested = 2 * len(each if among is None else each[among])
        figures = {"tested": tested, "accuracy": accuracy, "low": low, "high": high}
        yield {"detector": detector, **labels, **figures, "void": not test.is_valid(detector, among)}


def best_detection(rows: Sequence[Row], method: str, unit: str = "") -> str:
    """The summary of steganalysis: the highest valid accuracy against a method, at each payload in `unit`."""
    ours = [row for row in rows if row["method"] == method]
    valid = [row for row in ours if not row["void"]]
    valid.sort(key=lambda row: (row.get(unit, 0), row["accuracy"]))
    best = {f" at {row[unit]} {unit}" if unit else "": row for row in valid}
    scores = ", ".join(f"{row['accuracy']:.0%}{payload} ({row['detector']})" for payload, row in best.items())
    found = f"The best detector scores {scores}, where 50% is a coin toss." if best else "No valid result."
    plain = " None of them ran a network." if all(row.get("used_networks") is False for row in ours) else ""
    return f"{found} {len(ours) - len(valid)} of {len(ours)} results are void.{plain if ours else ''}"


def spread_over(items: Sequence[Item], most: int | None) -> list[Item]:
    """An evenly spaced subset, because files with neighbouring names are often of one kind."""
    count = min(len(items), most or len(items))
    return [items[number * len(items) // count] for number in range(count)]


def progress(items: Iterable[Item], task: str) -> Iterable[Item]:
    return tqdm(items, task, leave=False, disable=None)

"""Which engines run on this machine, and whether messages cross between them."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stegokit.bench.exchange import fault_in_receiving, send
from stegokit.bench.sample import sample_cover
from stegokit.crypto.keys import Key
from stegokit.errors import StegoError
from stegokit.registry import load, model_folder
from stegokit.runtime.bundle import Bundle
from stegokit.runtime.engines import ACCELERATED_ENGINES
from stegokit.runtime.errors import EngineUnavailableError
from stegokit.runtime.precision import offered_precisions
from stegokit.runtime.requirements import package_clash

ENGINES = ("cpu", *ACCELERATED_ENGINES)
_COVER_SIZE = (256, 256)


@dataclass(frozen=True)
class Crossing:
    model: str
    sender: str
    receiver: str
    message_bytes: int
    embed_ms: float
    extract_ms: float
    exact: bool


@dataclass
class Report:
    """An engine that is not installed, or has no GPU, is `absent`. That is not one of the `problems`."""

    working: list[str] = field(default_factory=list)
    absent: dict[str, str] = field(default_factory=dict)
    crossings: list[Crossing] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def examine(models: Sequence[str], engines: Sequence[str] = ENGINES, threads: int | None = None) -> Report:
    """For each model, embed a full message on each engine and precision, and extract it on all of them."""
    report = Report()
    if clash := package_clash():
        report.problems.append(clash)
    for model in models:
        with ExitStack() as stack:
            _cross(model, _open_all(model, engines, threads, stack, report), report)
    report.problems = list(dict.fromkeys(report.problems))
    return report


def _open_all(
    model: str, engines: Sequence[str], threads: int | None, stack: ExitStack, report: Report
) -> dict[str, Any]:
    codecs = {}
    offered = offered_precisions(Bundle.open(model_folder(model)))
    for engine in engines:
        for precision in ("fp32",) if engine == "cpu" else offered:
            label = engine if precision == "fp32" else f"{engine} {precision}"
            try:
                codecs[label] = stack.enter_context(
                    load(model, engine=engine, threads=threads, precision=precision)
                )
            except EngineUnavailableError as error:
                report.absent[label] = str(error)
                break
            except StegoError as error:
                report.problems.append(f"{label}: {error}")
            else:
                if label not in report.working:
                    report.working.append(label)
    return codecs


def _cross(model: str, codecs: Mapping[str, Any], report: Report) -> None:
    key, cover, rng = Key.generate(), sample_cover(_COVER_SIZE), np.random.default_rng(0)
    for sender, codec in codecs.items():
        try:
            send(codec, key, cover, rng)  # the first call at a size is not typical
            sent = send(codec, key, cover, rng)
        except StegoError as error:
            report.problems.append(f"{model} cannot embed on {sender}: {error}")
            continue
        for receiver, other in codecs.items():
            fault = fault_in_receiving(other, sent)
            start = time.perf_counter()
            fault = fault_in_receiving(other, sent) or fault
            times = 1000 * sent.seconds, 1000 * (time.perf_counter() - start)
            report.crossings.append(
                Crossing(model, sender, receiver, len(sent.message), *times, fault is None)
            )
            if fault:
                report.problems.append(f"{model} lost a message from {sender} to {receiver}: {fault}")

"""Evaluating any model."""

from collections.abc import Collection
from pathlib import Path

from stegokit import CoverCodec
from stegokit.bench.evaluation.cover import CoverStudy
from stegokit.bench.evaluation.glow import GlowStudy
from stegokit.bench.evaluation.report import Report
from stegokit.bench.evaluation.study import Options
from stegokit.bench.evaluation.text import TextStudy
from stegokit.carriers.contract import Codec


def evaluate(
    codec: Codec, data: Path, options: Options, parts: Collection[str] = ("quality", "detection")
) -> Report:
    kind = (
        TextStudy
        if codec.spec.reads == "text"
        else CoverStudy
        if isinstance(codec, CoverCodec)
        else GlowStudy
    )
    study = kind(codec, data, options)
    sections = [
        *(study.quality() if "quality" in parts else ()),
        *(study.detection() if "detection" in parts else ()),
    ]
    return Report(codec.name, codec.engine.name, [*sections, study.data_section])

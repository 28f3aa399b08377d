"""The report's section on what a robust model's messages survive."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product

import numpy as np

from stegokit import Codec
from stegokit.bench.quality import psnr
from stegokit.bench.quality.distortions import SWEEPS, Distortion, sent_by_chat_app
from stegokit.bench.report.page import Section, chart
from stegokit.bench.report.study import Study, progress
from stegokit.bench.workload import pixels_of
from stegokit.media.distortions import rescale
from stegokit.media.source import Source

_LARGE_PIXELS = 12e6


def survival_section(
    study: Study,
    covers: Sequence[Source],
    without_networks: Codec | None,
    distortions: Mapping[str, Distortion],
) -> Section:
    """Two full messages and one short one in each cover, and a full one in its enlargement."""
    columns = {
        "full": _survival(study, [*covers, *covers], distortions),
        "32 bytes": _survival(study, covers, distortions, length=32),
    }
    if without_networks:
        columns["full, without its networks"] = _survival(study, covers, distortions, codec=without_networks)
    large = (Source(rescale(each, (3 * _LARGE_PIXELS / each.size) ** 0.5)) for each in map(pixels_of, covers))
    chat = "12 megapixels, shrunk to 1,600 wide, JPEG 75"
    columns["full"][chat] = _survival(study, large, {chat: sent_by_chat_app})[chat]
    rows = [
        {"measure": name} | {case: columns[case].get(name) for case in columns} for name in columns["full"]
    ]
    charts = {}
    for kind, levels in SWEEPS.items():
        axis, cases = kind if kind == "scale" else f"{kind} quality", product(columns, levels)
        points = [{"method": case, axis: n, "exact": columns[case].get(f"{kind} {n}")} for case, n in cases]
        charts[f"Exact messages against {axis}"] = chart(points, axis, "exact")
    counts = ", ".join(
        f"{sum(each[name] == 1 for name in distortions)} ({case})" for case, each in columns.items()
    )
    method = (
        "The first two rows are means before any distortion. The rest give the share of messages that came "
        "back exactly after each, by Pillow's codecs and filters. A refusal is a loss."
    )
    summary = f"Of {len(distortions)} distortions, every message survived {counts}."
    return Section("survival", "Survival", method, rows, summary, charts)


def _survival(
    study: Study,
    covers: Iterable[Source],
    distortions: Mapping[str, Distortion],
    length: int | None = None,
    codec: Codec | None = None,
) -> dict[str, float | None]:
    values: dict[str, list[float]] = {name: [] for name in ("bits", "PSNR, dB", *distortions)}
    for cover in progress(covers, "Survival"):
        if sent := study.send({"cover": cover}, length, codec):
            values["bits"].append(8 * len(sent.message))
            values["PSNR, dB"].append(psnr(pixels_of(cover), stego := pixels_of(sent.carrier)))
        for name, distort in distortions.items():
            values[name].append(sent is not None and sent.fault(carrier=distort(stego)) is None)
    return {name: float(np.mean(each)) if each else None for name, each in values.items()}

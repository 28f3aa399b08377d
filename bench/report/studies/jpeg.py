"""What the study of the JPEG model adds: file sizes, and detectors and baselines for coefficients."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any

import numpy as np
from PIL import Image

from stegokit import Engine, JpegCodec, load
from stegokit.bench.report import study
from stegokit.bench.report.page import Section
from stegokit.bench.report.rows import Row
from stegokit.bench.report.studies.cover import NO_NETWORKS, Baseline, CoverStudy
from stegokit.bench.report.study import Sections, measurement, progress
from stegokit.bench.steganalysis import jpeg_baselines
from stegokit.bench.steganalysis.cross_validation import CrossValidation, DetectorFactory, Mask, Scores
from stegokit.bench.steganalysis.dctr import DctrDetector
from stegokit.media.encoding import encode_picture
from stegokit.media.formats import Output
from stegokit.media.jpeg.coefficients import Jpeg, Plane
from stegokit.media.jpeg.dct import to_samples
from stegokit.media.pictures import Picture, Pixels
from stegokit.media.source import Source
from stegokit.runtime.engine import FloatTensors, Tensors

_USUAL_RATE, _LOW_RATE = 0.4, 0.1  # steghide cannot reach the first
_FROM_PIXELS = "from the pixels"


class _NoSteering(Engine):
    """Estimates every rounding error as zero, which leaves J-UNIWARD's costs as they are."""

    name = "none"

    def run(self, graph: str, inputs: Tensors) -> FloatTensors:
        return {"errors": np.zeros(inputs["coefficients"].shape, np.float32)}


class _OnPixels:
    """Shows decoded planes to a detector of pictures."""

    def __init__(
        self, build: DetectorFactory[Pixels], ordinary: Sequence[Plane], held_out: Sequence[Mask]
    ) -> None:
        self._detector = build(list(map(_decoded, ordinary)), held_out)

    def margins(self, carriers: Sequence[Plane]) -> Scores:
        return self._detector.margins(list(map(_decoded, carriers)))


class JpegStudy(CoverStudy, serves=JpegCodec):
    unit = "bpnzAC"
    rates = (_LOW_RATE, _USUAL_RATE, 1)
    quality_baselines: Mapping[str, tuple[Baseline, float]] = MappingProxyType({})
    other_kinds = (("colour", 75), ("grey", 90), ("grey", 95))

    def without_networks(self) -> JpegCodec:
        return load(self.codec.bundle.folder, JpegCodec, engine=_NoSteering(), threads=self.codec.threads)

    def count_units(self, cover: Source) -> int:
        return cover.cached("nonzero AC", lambda: Jpeg(cover.data).nonzero_ac())

    @measurement("quality")
    def file_sizes(self) -> Sections:
        rows: list[Row] = []
        for name, rate in ((name, rate) for name in self.senders for rate in self.rates):
            files = [
                (cover.data, self._carrier(name, cover, self._length(cover, rate))) for cover in self.covers
            ]
            if growth := [100 * len(new) / len(old) - 100 for old, new in files if new]:
                figures = {"mean_growth_%": float(np.mean(growth)), "most_growth_%": max(growth)}
                rows.append({"method": name, self.unit: rate, **figures})
        yield Section("file_sizes", "File sizes", "A carrier's bytes over its cover's, at quality 75.", rows)

    @measurement("detection")
    def steganalysis(self) -> Sections:
        rows = list(self._detection("grey", 75, in_full=True))
        method = (
            f"{study.DETECTION_METHOD} Covers are {self.side}x{self.side} parts of the photographs, saved as "
            "JPEG. Detectors see brightness alone. J-UNIWARD is simulated with ideal coding, and no header "
            f"or tag. steghide is left out unless it is installed. `{_FROM_PIXELS}` is this model given the "
            "picture before it was compressed."
        )
        summary = study.best_detection(rows, self.codec.name, self.unit)
        yield Section("steganalysis", "Steganalysis", method, rows, summary)

    @measurement("detection")
    def other_covers(self) -> Sections:
        rows = [row for kind in self.other_kinds for row in self._detection(*kind, in_full=False)]
        yield Section("other_covers", "Steganalysis of other covers", "The same, with DCTR alone.", rows)

    def _detection(self, colours: str, quality: int, *, in_full: bool) -> Iterator[Row]:
        originals, sources = zip(*self._originals(colours), strict=True)
        covers = [Source(encode_picture(Picture(pixels), Output("jpeg", quality))) for pixels in originals]
        jpegs = [Jpeg(cover.data) for cover in covers]
        planes, counts = [jpeg.planes[0] for jpeg in jpegs], [jpeg.nonzero_ac() for jpeg in jpegs]

        def carrier(method: str, rate: float, number: int) -> Plane | None:
            bits = int(rate * counts[number])
            if method == "J-UNIWARD":
                return jpeg_baselines.j_uniward(planes[number], bits, self.rng)
            if method == "steghide":
                return jpeg_baselines.steghide(covers[number].data, bits, self.rng)
            if method == _FROM_PIXELS:
                file = self._carrier(self.codec.name, Source(originals[number]), bits // 8, quality=quality)
            else:
                file = self._carrier(method, covers[number], bits // 8)
            return Jpeg(file).planes[0] if file else None

        detectors: dict[str, DetectorFactory[Any]] = {"DCTR": partial(DctrDetector, quality=quality)}
        cases = [(self.codec.name, _USUAL_RATE), (NO_NETWORKS, _USUAL_RATE), ("J-UNIWARD", _USUAL_RATE)]
        cases += [("steghide", _LOW_RATE)] if shutil.which("steghide") else []
        if in_full:
            detectors["XuNet"] = partial(_OnPixels, self.detectors(len(covers))["XuNet"])
            cases += [(self.codec.name, _LOW_RATE), (_FROM_PIXELS, _USUAL_RATE)]
        control = [jpeg_baselines.nonzero_matching(plane, self.rng) for plane in planes]
        test, kind = (
            CrossValidation(detectors, planes, control, sources),
            {"covers": f"{colours}, quality {quality}"},
        )
        yield from study.verdicts(
            test, test.control, {**kind, "method": "control: LSB matching", self.unit: 1.0}
        )
        for method, rate in progress(cases, "Steganalysis"):
            made = [carrier(method, rate, number) for number in range(len(covers))]
            if (accepted := np.array([each is not None for each in made])).any():
                scores = test.run([new or old for new, old in zip(made, planes, strict=True)])
                yield from study.verdicts(test, scores, {**kind, "method": method, self.unit: rate}, accepted)

    def _originals(self, colours: str) -> Iterator[tuple[Pixels, int]]:
        for pixels, source, _ in self.tiles():
            yield (
                np.asarray(Image.fromarray(pixels).convert("L"))[..., None] if colours == "grey" else pixels,
                source,
            )

    def _carrier(self, sender: str, cover: Source, length: int, **options: object) -> bytes | None:
        sent = self.send({"cover": cover, "check_cover": False, **options}, length, self.senders[sender])
        return sent.file if sent else None


def _decoded(plane: Plane) -> Pixels:
    samples = to_samples((plane.coefficients * plane.steps).astype(np.float32))
    return np.repeat(np.rint(samples + 128).clip(0, 255).astype(np.uint8)[..., None], 3, axis=2)

"""What the study of a lossless cover model adds: more kinds of message, and the paper's own measures."""

from collections.abc import Iterator, Sequence

import numpy as np

from stegokit import InputError, LosslessCodec
from stegokit.bench.quality.bit_planes import one_pass
from stegokit.bench.report import study
from stegokit.bench.report.page import Section
from stegokit.bench.report.rows import Row
from stegokit.bench.report.studies.cover import CoverStudy, likeness
from stegokit.bench.report.study import Sections, measurement, progress
from stegokit.bench.steganalysis.cross_validation import CrossValidation
from stegokit.bench.workload import pixels_of
from stegokit.media.pictures import Pixels
from stegokit.media.source import Source

# Bit planes, PSNR and bit accuracy, for raw bits in floating-point pictures.
_PAPER = ((1.0, 51.0, 0.98), (2.0, 44.8, 0.87), (3.0, 42.1, 0.60))


class LosslessStudy(CoverStudy, serves=LosslessCodec):
    codec: LosslessCodec

    def more_quality_rows(self) -> Iterator[Row]:
        corners = (photo.pixels[:512, :512] for photo in self.chosen)
        if squares := [self.cover(each) for each in corners if each.shape[:2] == (512, 512)]:
            yield self.quality_row("100 bytes in 512x512", squares, [100] * len(squares))
        lengths = [int(self.rng.integers(self.codec.capacity(cover) + 1)) for cover in self.covers]
        yield self.quality_row("random lengths", self.covers, lengths)
        for bpp, decibels, accuracy in _PAPER:
            yield {"method": "the paper's claim", "bpp": bpp, "psnr_db": decibels, "raw_accuracy": accuracy}

    @measurement("paper")
    def bit_planes(self) -> Sections:
        stegos, accuracies = self._one_pass(self.covers)
        depth, scores = self.codec.settings.depth, likeness(list(zip(self.covers, stegos, strict=True)))
        accuracy = float(np.mean(accuracies))
        rows: list[Row] = [{"method": self.codec.name, "planes": depth, **scores, "raw_accuracy": accuracy}]
        rows += [
            {"method": "the paper's claim", "planes": depth, "psnr_db": decibels, "raw_accuracy": claimed}
            for planes, decibels, claimed in _PAPER
            if planes == depth
        ]
        yield Section(
            "bit_planes",
            "The networks alone",
            f"Means over {len(stegos)} photographs, with a random bit in every pixel of every plane. Each "
            "network runs once, with a PNG file between them. The paper scores floating-point pictures.",
            rows,
            f"{accuracy:.2%} of the bits in {depth} planes came back, at {scores['psnr_db']:.1f} dB PSNR.",
        )

    @measurement("paper")
    def bit_plane_detection(self) -> Sections:
        tiles, sources, _ = zip(*self.tiles(), strict=True)
        covers = list(map(self.cover, tiles))
        stegos, (name, method, rate) = self._one_pass(covers)[0], self.control
        control = [pixels_of(method(cover, rate, self.rng)) for cover in covers]
        test = CrossValidation(self.detectors(len(covers)), list(map(pixels_of, covers)), control, sources)
        rows = [
            *study.verdicts(test, test.control, {"method": name}),
            *study.verdicts(test, test.run(stegos), {"method": self.codec.name}),
        ]
        yield Section(
            "bit_plane_detection",
            "Steganalysis of full bit planes",
            f"{study.DETECTION_METHOD} Covers are {self.side}x{self.side} parts of the photographs.",
            rows,
            study.best_detection(rows, self.codec.name),
        )

    def _one_pass(self, covers: Sequence[Source]) -> tuple[list[Pixels], list[float]]:
        if self.codec.settings.keyed:
            raise InputError(f"{self.codec.name} takes a key plane: --only paper is for the paper's inputs.")
        results = [one_pass(self.codec, pixels_of(cover), self.rng) for cover in progress(covers, "Planes")]
        return [stego for stego, _ in results], [accuracy for _, accuracy in results]

"""What the study of a lossless cover model adds: colour detectors, no networks, and the paper's measures."""

import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from stegokit import InputError, LosslessCodec
from stegokit.bench.modular import ModularEngine
from stegokit.bench.quality import psnr
from stegokit.bench.quality.bit_planes import one_pass
from stegokit.bench.report import study
from stegokit.bench.report.page import Section
from stegokit.bench.report.rows import Row
from stegokit.bench.report.studies.cover import Baseline, CoverStudy, likeness, on_pixels
from stegokit.bench.report.study import Sections, measurement, progress
from stegokit.bench.speed.timing import measure
from stegokit.bench.steganalysis.baselines import hill
from stegokit.bench.steganalysis.colour import colour_features, count_specks, model_features
from stegokit.bench.steganalysis.cross_validation import CrossValidation, DetectorFactory
from stegokit.bench.steganalysis.ridge import RidgeDetector
from stegokit.bench.workload import pixels_of
from stegokit.carriers.lossless.cover_model import GRAPH
from stegokit.media.pictures import Pixels
from stegokit.media.source import Source
from stegokit.runtime.bundle import Bundle

# Bit planes, PSNR and bit accuracy, for raw bits in floating-point pictures.
_PAPER = ((1.0, 51.0, 0.98), (2.0, 44.8, 0.87), (3.0, 42.1, 0.60))
_SPECK_BYTES = 1000


class LosslessStudy(CoverStudy, serves=LosslessCodec):
    codec: LosslessCodec
    lossless_tiles = 4
    detected_rates = (0.4, 1, 2)
    detection_baselines: Mapping[str, Baseline] = {"HILL": on_pixels(hill)}

    def without_networks(self) -> LosslessCodec | None:
        """A linear predictor for the cover model, and modular arithmetic for the encoder and decoder."""
        settings, manifest = self.codec.settings, self.codec.bundle.manifest
        if not settings.keyed:
            return None
        graphs = {name: spec for name, spec in manifest.graphs.items() if name != GRAPH}
        bundle = Bundle(self.codec.bundle.folder, manifest.model_copy(update={"graphs": graphs}))
        return LosslessCodec(bundle, ModularEngine(settings.depth), self.codec.threads)

    def detectors(self, pairs: int) -> dict[str, DetectorFactory[Any]]:
        informed = partial(model_features, model=self.codec.cover_model)
        return super().detectors(pairs) | {
            "Colour": partial(RidgeDetector, features=colour_features),
            "Cover model": partial(RidgeDetector, features=informed),
        }

    @measurement("detection")
    def specks(self) -> Sections:
        page, note = ([self.cover(screenshot(lines))] for lines in (30, 6))
        rows = []
        for kind, covers in {"the pictures": self.covers, "a page of text": page, "six lines": note}.items():
            before = [count_specks(pixels_of(cover)) for cover in covers]
            for name, codec in self.senders.items():
                sent = (self.send({"cover": cover}, _SPECK_BYTES, codec) for cover in covers)
                added = [
                    max(0, count_specks(pixels_of(each.carrier)) - had)
                    for each, had in zip(sent, before, strict=True)
                    if each
                ]
                counts = {"carriers": len(added), "with_specks": sum(map(bool, added)), "specks": sum(added)}
                rows.append({"covers": kind, "method": name, **counts})
        method = (
            f"Specks that {_SPECK_BYTES:,} bytes add: pixels one level away from a flat 5x5 surround. "
            "One can give a carrier away. The last two covers are screenshots of 1280x800."
        )
        yield Section("specks", "Specks in flat areas", method, rows)

    @measurement("quality")
    def modular_code(self) -> Sections:
        if len(self.senders) == 1:
            return
        rows, cover = [], self.covers[0]
        for name, codec in self.senders.items():
            if sent := self.send({"cover": cover, "check_cover": False}, codec.capacity(cover), codec):
                (other,) = (each for each in self.senders.values() if each is not codec)
                times = {
                    f"{call.__name__}_ms": 1000 * measure(call, 3, time.process_time).p50
                    for call in (sent.embed, sent.extract)
                }
                decibels = psnr(pixels_of(cover), pixels_of(sent.file))
                read = sent.fault(other) is None
                rows.append({"method": name, "psnr_db": decibels, **times, "read_by_the_other": read})
        method = "A full message in the first picture, by the encoder and by arithmetic, in processor time."
        yield Section("modular", "The encoder and decoder against a modular code", method, rows)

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
        test = CrossValidation(self.detectors(len(covers)), tiles, control, sources)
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

    def tiles(self) -> Iterator[tuple[Pixels, int, bool]]:
        """Grey ones are left out if any has colour: HILL would colour them, and so always be caught."""
        tiles = list(super().tiles())
        return iter([tile for tile in tiles if np.ptp(tile[0], axis=2).any()] or tiles)


def screenshot(lines: int) -> Pixels:
    """Smoothed dark blue text on a white page."""
    page, rng = Image.new("RGB", (1280, 800), "white"), np.random.default_rng(0)
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(16)
    for line in range(lines):
        draw.text((40, 40 + 24 * line), "".join(rng.choice(list("etaoinshrdlu  "), 150)), (20, 30, 90), font)
    return np.asarray(page)

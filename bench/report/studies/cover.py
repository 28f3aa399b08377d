"""A cover model beside baselines: picture quality against payload, survival, and steganalysis."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, product
from pathlib import Path

import numpy as np
from scipy.optimize import brentq
from scipy.special import entr, softmax

from stegokit import CoverCodec, ImageSource
from stegokit.bench.quality import psnr
from stegokit.bench.quality.distortions import DISTORTIONS, Distortion
from stegokit.bench.report import study
from stegokit.bench.report.page import Section, chart
from stegokit.bench.report.rows import Row
from stegokit.bench.report.study import Sections, Study, measurement, progress, spread_over
from stegokit.bench.report.survival import survival_section
from stegokit.bench.steganalysis.baselines import hill, lsb_matching, mod_4
from stegokit.bench.steganalysis.cross_validation import CrossValidation, Mask, Scores
from stegokit.bench.workload import EmbedOptions, as_cover, pixels_of, usual_options
from stegokit.media.pictures import Pixels
from stegokit.media.source import Source
from stegokit.train.clpstnet.losses import structural_similarity
from stegokit.train.images import as_batch, centre

Baseline = Callable[[Source, float, np.random.Generator], ImageSource]  # a cover and a payload to a carrier
NO_NETWORKS = "without its networks"
_QUALITY_PHOTOS, _QUALITY_SIDE, _DETECTOR_SIDE = 40, 768, 256
_TILED_SIDE = 512


def on_pixels(method: Callable[[Pixels, float, np.random.Generator], Pixels]) -> Baseline:
    return lambda cover, rate, rng: method(pixels_of(cover), rate, rng)


class CoverStudy(Study, serves=CoverCodec):
    """A family's study may replace these attributes, and the four methods that follow them."""

    codec: CoverCodec
    unit = "bpp"  # of a payload: bits for each of the things that `count_units` counts
    least_side = 0  # of a cover
    lossless_tiles = 8  # lossless photographs are scarce, so each gives several covers
    rates: Sequence[float] = (0.01, 0.1, 0.4, 1, 2, 3, 4, 5)
    detected_rates: Sequence[float] = rates[:4]
    # Each of these two comes with a payload: a baseline's highest, and the one that the control carries.
    quality_baselines: Mapping[str, tuple[Baseline, float]] = {
        "LSB matching": (on_pixels(lsb_matching), 3),
        "mod 4": (on_pixels(mod_4), 6),
    }
    control: tuple[str, Baseline, float] = study.PICTURE_CONTROL, on_pixels(lsb_matching), 3
    detection_baselines: Mapping[str, Baseline] = {
        "LSB matching": on_pixels(lsb_matching),
        "HILL": on_pixels(hill),
    }
    distortions: Mapping[str, Distortion] = DISTORTIONS

    def without_networks(self) -> CoverCodec | None:
        """The same scheme with plain code for its networks. Quality, survival and steganalysis run it too."""
        return None

    def count_units(self, cover: Source) -> int:
        return math.prod(cover.picture.size)

    def detector_input(self, picture: ImageSource) -> object:
        return pixels_of(picture)

    def more_quality_rows(self) -> Iterator[Row]:
        return iter(())

    def load(self, data: Path) -> int:
        self.side = max(self.options.side or _DETECTOR_SIDE, self.least_side)
        self.photos = [
            found._replace(pixels=centre(found.pixels, max(self.side, _QUALITY_SIDE)).copy())
            for found in self.read_pictures(data, self.side)
        ]
        self.chosen = spread_over(self.photos, self.options.samples or _QUALITY_PHOTOS)
        self.covers = [self.cover(photo.pixels) for photo in self.chosen]
        plain = self.without_networks()
        self.senders = {self.codec.name: self.codec, **({NO_NETWORKS: plain} if plain else {})}
        return len(self.photos)

    def cover(self, pixels: Pixels) -> Source:
        return Source(as_cover(self.codec, pixels))

    def crossing_options(self, number: int) -> EmbedOptions:
        photo = self.photos[number % len(self.photos)].pixels
        top, left = (self.rng.integers(length - self.side + 1) for length in photo.shape[:2])
        return usual_options(self.codec, photo[top : top + self.side, left : left + self.side])

    @measurement("quality")
    def payloads(self) -> Sections:
        covers, unit, rates = self.covers, self.unit, [*self._that_fit(self.rates, self.covers), None]
        ours = [
            self.quality_row(name, covers, [self._length(cover, rate) for cover in covers], rate)
            for name, rate in progress(list(product(self.senders, rates)), "Quality")
        ]
        full, rows = ours[len(rates) - 1], [*ours, *self.more_quality_rows()]
        for name, (method, most) in self.quality_baselines.items():
            for rate in (each for each in sorted({*self.rates, most}) if each <= min(most, 1.2 * full[unit])):
                pairs = [(cover, method(cover, rate, self.rng)) for cover in covers]
                rows.append({"method": name, unit: float(rate), **likeness(pairs)})
        if unit == "bpp":
            payloads = (row[unit] for row in ours[: len(rates)] if row[unit] > 0)
            rows += [{"method": "limit", unit: bpp, "psnr_db": _best_psnr(bpp)} for bpp in payloads]
        plain = ", ".join(f"{row[unit]:.3g}" for row in ours[: len(rates)] if row["used_networks"] is False)
        yield Section(
            "quality",
            "Quality against payload",
            f"Means over {len(covers)} photographs, cut to at most {_QUALITY_SIDE} pixels a side. Exact is "
            "the share of messages that came back from files, and raw accuracy is before error correction. "
            "Baselines are simulated with no header, tag or error correction. No method can pass the limit.",
            rows,
            f"A full message is {full[unit]:.3g} {unit} at {full.get('psnr_db', math.nan):.1f} dB PSNR, and "
            f"{full['exact']:.0%} came back exactly."
            + (f" No network ran at {plain} {unit}." if plain else ""),
            {"PSNR against payload": chart(rows, unit, "psnr_db", log_x=True)},
        )

    @measurement("quality")
    def survival(self) -> Sections:
        if self.codec.spec.is_robust:
            yield survival_section(self, self.covers, self.senders.get(NO_NETWORKS), self.distortions)

    @measurement("quality")
    def pictures(self) -> Sections:
        pictures, modest = dict[str, Pixels](), self._that_fit(self.rates, self.covers)[:3][-1:]
        for number, rate in enumerate([*modest, None][: len(self.covers)]):
            cover, caption = self.covers[number], f"{number + 1}. "
            if sent := self.send({"cover": cover}, self._length(cover, rate)):
                change = np.abs((stego := pixels_of(sent.carrier)).astype(int) - pixels_of(cover))
                pictures[f"{caption}Cover: {self.chosen[number].name}"] = pixels_of(cover)
                pictures[f"{caption}Carrier, {f'{rate} {self.unit}' if rate else 'full'}"] = stego
                difference = (255 * change // change.max()).astype(np.uint8)
                pictures[f"{caption}Difference: white is {change.max()}"] = difference
        yield Section("pictures", "Pictures", "Each is shown 256 pixels wide.", pictures=pictures)

    @measurement("detection")
    def steganalysis(self) -> Sections:
        tiles, sources, was_lossy = zip(*self.tiles(), strict=True)
        covers = list(map(self.cover, tiles))
        ordinary, unit, lossy = list(map(self.detector_input, covers)), self.unit, np.array(was_lossy)

        def simulate(method: Baseline, rate: float) -> list[object]:
            return [self.detector_input(method(cover, rate, self.rng)) for cover in covers]

        def by_kind(scores: Mapping[str, Scores], accepted: Mask, labels: Row) -> Iterator[Row]:
            for kind, among in (("stored lossy", accepted & lossy), ("stored lossless", accepted & ~lossy)):
                if among.any():
                    yield from study.verdicts(test, scores, {"covers": kind, **labels}, among)

        name, method, rate = self.control
        test = CrossValidation(self.detectors(len(covers)), ordinary, simulate(method, rate), sources)
        every = np.ones(len(covers), bool)
        rows, gaps = list(by_kind(test.control, every, {"method": name, unit: rate})), list[Row]()
        for rate in progress(self._that_fit(self.detected_rates, covers), "Steganalysis"):
            scores, accepted, used_networks = {}, every.copy(), {}
            for name, codec in self.senders.items():
                sent = [self.send({"cover": cover}, self._length(cover, rate), codec) for cover in covers]
                accepted &= [each is not None for each in sent]
                carriers = (each.carrier if each else cover for each, cover in zip(sent, covers, strict=True))
                scores[name] = test.run(list(map(self.detector_input, carriers)))
                diagnostics = (each.stego.diagnostics for each in sent if each and codec is self.codec)
                used_networks[name] = any(each.used_networks for each in diagnostics)
            for name, method in self.detection_baselines.items():
                scores[name] = test.run(simulate(method, rate))
            for name, theirs in scores.items():
                labels = {"method": name, unit: rate, "used_networks": used_networks.get(name)}
                rows += by_kind(theirs, accepted, labels)
                if (ours := scores[self.codec.name]) is not theirs:
                    excess = {detector: ours[detector] - theirs[detector] for detector in ours}
                    gaps += by_kind(excess, accepted, {"less": name, unit: rate})
        groups: dict[str, list[Row]] = {}
        for row in rows:
            groups.setdefault(f"{row['detector']}, covers {row['covers']}", []).append(row)
        yield Section(
            "steganalysis",
            "Steganalysis",
            f"{study.DETECTION_METHOD} Covers are {self.side}x{self.side} parts of the photographs. One that "
            "was ever a JPEG is easier to catch, but only its present format can be told. Baselines are "
            "simulated with no header or tag, and adaptive ones with ideal coding.",
            [row for group in groups.values() for row in group],
            study.best_detection(rows, self.codec.name, unit),
            {name: chart(group, unit, "accuracy", log_x=True) for name, group in groups.items()},
        )
        yield Section(
            "paired",
            "Paired comparison",
            f"Accuracy against {self.codec.name}, less that against the other method on the same covers. "
            "Below zero, this model is the harder to detect.",
            sorted(gaps, key=lambda row: (row["detector"], row["covers"], row["less"])),
        )

    def quality_row(
        self, name: str, covers: Sequence[Source], lengths: Sequence[int], rate: float | None = None
    ) -> Row:
        """A message of each length in each cover. `name` labels the row, and may pick one of `senders`."""
        codec, cases = self.senders.get(name, self.codec), list(zip(covers, lengths, strict=True))
        sent = [self.send({"cover": cover}, length, codec) for cover, length in cases]
        payload = float(rate or np.mean([8 * length / self.count_units(cover) for cover, length in cases]))
        pairs = [(cover, each.file) for cover, each in zip(covers, sent, strict=True) if each]
        row = {"method": name, self.unit: payload, **likeness(pairs), **study.tally(sent)}
        used_networks = codec is self.codec and row["used_networks"]
        return row | {"exact": row["exact"] / len(sent), "used_networks": used_networks}

    def tiles(self) -> Iterator[tuple[Pixels, int, bool]]:
        """Each cover for steganalysis, the number of its photograph, and whether that was stored lossy."""
        for source, photo in enumerate(spread_over(self.photos, self.options.samples)):
            pixels = centre(photo.pixels, self.side if photo.lossy else max(self.side, _TILED_SIDE))
            corners = product(*(range(0, length - self.side + 1, self.side) for length in pixels.shape[:2]))
            for top, left in islice(corners, self.lossless_tiles):
                yield pixels[top : top + self.side, left : left + self.side].copy(), source, photo.lossy

    def _that_fit(self, rates: Sequence[float], covers: Sequence[Source]) -> list[float]:
        most = min(8 * self.codec.capacity(cover) / max(1, self.count_units(cover)) for cover in covers)
        return [rate for rate in rates if rate <= most]

    def _length(self, cover: Source, rate: float | None) -> int:
        return self.codec.capacity(cover) if rate is None else int(rate * self.count_units(cover) / 8)


def likeness(pairs: Sequence[tuple[Source, ImageSource]]) -> dict[str, float]:
    """Means over covers and their carriers, with the lowest PSNR."""
    scores = []
    for cover, stego in (map(pixels_of, pair) for pair in pairs):
        decibels = min(100.0, psnr(cover, stego))  # JSON has no infinity
        ssim, ms_ssim = structural_similarity(as_batch([cover]), as_batch([stego]))
        scores.append((decibels, ssim.item(), ms_ssim.item(), 255 * 10 ** (-decibels / 20)))
    if not scores:
        return {}
    means = zip(("psnr_db", "ssim", "ms_ssim", "rmse"), np.mean(scores, axis=0).tolist(), strict=True)
    return {**dict(means), "least_psnr_db": min(scores)[0]}


def _best_psnr(bpp: float) -> float:
    """Of all integer changes with this entropy, a discrete Gaussian has the least mean square."""
    squares = np.arange(-64, 65) ** 2
    decay = brentq(lambda each: 3 * entr(softmax(-each * squares)).sum() / np.log(2) - bpp, 1e-3, 40)
    return float(10 * np.log10(255**2 / (softmax(-decay * squares) @ squares)))

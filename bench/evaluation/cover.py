"""A cover model beside the classic methods: picture quality against payload, and steganalysis."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from scipy.optimize import brentq
from scipy.special import entr, softmax

from stegokit.bench.evaluation.report import Section, plot
from stegokit.bench.evaluation.study import (
    PICTURE_CONTROL,
    TRIAL_METHOD,
    Study,
    progress,
    spread_over,
    verdicts,
)
from stegokit.bench.quality import psnr
from stegokit.bench.steganalysis.baselines import hill, lsb_matching, mod_4
from stegokit.bench.steganalysis.trial import Mask, Scores, Trial
from stegokit.bench.tables import Row
from stegokit.carriers.robust.codec import LEAST_SIDE
from stegokit.crypto.frames import Frame
from stegokit.errors import CapacityError, NoMessageError
from stegokit.media.pictures import Pixels, read_picture
from stegokit.train.clpstnet.losses import structural_similarity
from stegokit.train.images import as_batch, centre

Baseline = Callable[[Pixels, float, np.random.Generator], Pixels]

_RATES = (0.01, 0.1, 0.4, 1, 2, 3, 4, 5)
_DETECTED_RATES = _RATES[:4]
_QUALITY_PHOTOS, _QUALITY_SIDE = 24, 512
_DETECTOR_SIDE = 256
_LOSSLESS_TILES = 8  # such photographs are usually scarce, so each gives several covers
_CLASSIC: dict[str, tuple[Baseline, float]] = {"LSB matching": (lsb_matching, 3), "mod 4": (mod_4, 6)}
_RIVALS: dict[str, Baseline] = {"LSB matching": lsb_matching, "HILL": hill}
_PAPER = ((1, 51.0, 0.98), (2, 44.8, 0.87), (3, 42.1, 0.60))  # planes, PSNR and bit accuracy, as it claims
_MEASURES = ("psnr_db", "ssim", "ms_ssim", "rmse", "raw_accuracy", "exact")


class _Tile(NamedTuple):
    pixels: Pixels
    source: int
    lossy: bool


class CoverStudy(Study):
    def load(self, data: Path) -> int:
        self._side = max(self.options.side or _DETECTOR_SIDE, LEAST_SIDE if self.codec.spec.is_robust else 0)
        self._photos = [
            found._replace(pixels=centre(found.pixels, max(self._side, _QUALITY_SIDE)).copy())
            for found in self.pictures(data, self._side)
        ]
        return len(self._photos)

    def quality(self) -> Iterator[Section]:
        photos = spread_over(self._photos, self.options.samples or _QUALITY_PHOTOS)
        covers = [photo.pixels for photo in photos]
        rates = [*self._that_fit(_RATES, covers), None]
        ours = [self._through_files(covers, rate) for rate in progress(rates, "Quality")]
        rows = list(ours)
        for (name, (method, most)), bpp in product(_CLASSIC.items(), (*_RATES, 6)):
            if bpp <= min(most, max(row["bpp"] for row in ours) * 1.2):
                looks = np.mean([_likeness(cover, method(cover, bpp, self.rng)) for cover in covers], axis=0)
                rows.append(_row(name, bpp, *looks))
        rows += [_row("the paper's claim", bpp, db, None, None, None, right) for bpp, db, right in _PAPER]
        rows += [_row("limit", row["bpp"], _best_psnr(row["bpp"])) for row in ours if row["bpp"] > 0]
        yield Section(
            "quality",
            "Quality against payload",
            f"Means over the centres of {len(covers)} photographs, read from PNG files. Raw accuracy is "
            "before error correction. Exact is the share of messages that came back, and a refusal counts "
            "against it. The classic methods are simulated with no header, tag or error correction. The "
            "paper's figures are raw bits in floating-point pictures. No method can pass the limit.",
            rows,
            {"PSNR against payload": plot(rows, "bpp", "psnr_db", by="method", log_x=True)},
        )
        pictures: dict[str, Any] = {}
        for number, (photo, rate) in enumerate(
            zip(photos, dict.fromkeys([*rates[:3][-1:], None]), strict=False)
        ):
            if (stego := self._carrier(photo.pixels, rate)) is not None:
                change = np.abs(stego.astype(int) - photo.pixels)
                pictures |= {
                    f"{number + 1}. Cover: {photo.name}": photo.pixels,
                    f"{number + 1}. Carrier, {f'{rate} bpp' if rate else 'full'}": stego,
                    f"{number + 1}. Difference: white is {change.max()}": np.uint8(
                        255 * change / change.max()
                    ),
                }
        yield Section("pictures", "Pictures", "Each is shown 256 pixels wide.", pictures=pictures)

    def detection(self) -> Iterator[Section]:
        tiles = list(self._tiles())
        covers, lossy = [tile.pixels for tile in tiles], np.array([tile.lossy for tile in tiles])
        kinds = {"stored lossy": lossy, "stored lossless": ~lossy}
        trial = self.picture_trial(covers, [tile.source for tile in tiles])
        rows = list(_by_kind(trial, trial.control, kinds, method=PICTURE_CONTROL, bpp=3))
        gaps: list[Row] = []
        for bpp in progress(self._that_fit(_DETECTED_RATES, covers), "Steganalysis"):
            carriers = [self._carrier(cover, bpp) for cover in covers]
            accepted = {
                kind: among & [each is not None for each in carriers] for kind, among in kinds.items()
            }
            ours = trial.run([c if each is None else each for c, each in zip(covers, carriers, strict=True)])
            rows += _by_kind(trial, ours, accepted, method=self.codec.name, bpp=bpp)
            for name, method in _RIVALS.items():
                theirs = trial.run([method(cover, bpp, self.rng) for cover in covers])
                rows += _by_kind(trial, theirs, accepted, method=name, bpp=bpp)
                excess = {detector: ours[detector] - theirs[detector] for detector in ours}
                gaps += _by_kind(trial, excess, accepted, less=name, bpp=bpp)
        groups: dict[str, list[Row]] = {}
        for row in rows:
            groups.setdefault(f"{row['detector']}, covers {row['covers']}", []).append(row)
        yield Section(
            "steganalysis",
            "Steganalysis",
            f"{TRIAL_METHOD} Covers are {self._side}x{self._side} parts of the photographs. One that was "
            "ever a JPEG is easier to catch, but only its present format can be told. LSB matching and HILL "
            "are simulated, with no header or tag, and HILL with ideal coding.",
            [row for group in groups.values() for row in group],
            {name: plot(group, "bpp", "accuracy", by="method", log_x=True) for name, group in groups.items()},
        )
        yield Section(
            "paired",
            "Paired comparison",
            f"Accuracy against {self.codec.name}, less that against the other method on the same covers. "
            "Below zero, this model is the harder to detect.",
            sorted(gaps, key=lambda row: (row["detector"], row["covers"], row["less"])),
        )

    def _tiles(self) -> Iterator[_Tile]:
        side = self._side
        for source, photo in enumerate(spread_over(self._photos, self.options.samples)):
            pixels = centre(photo.pixels, side) if photo.lossy else photo.pixels
            corners = product(*(range(0, length - side + 1, side) for length in pixels.shape[:2]))
            for top, left in islice(corners, _LOSSLESS_TILES):
                yield _Tile(pixels[top : top + side, left : left + side].copy(), source, photo.lossy)

    def _that_fit(self, rates: Sequence[float], covers: Sequence[Pixels]) -> list[float]:
        most = min(24 * self.codec.capacity(cover) / cover.size for cover in covers)
        return [rate for rate in rates if rate <= most]

    def _message(self, cover: Pixels, bpp: float | None) -> bytes:
        return self.rng.bytes(self.codec.capacity(cover) if bpp is None else int(bpp * cover.size / 24))

    def _carrier(self, cover: Pixels, bpp: float | None) -> Any:
        with suppress(CapacityError):
            return self.codec.embed(self._message(cover, bpp), self.key, cover).pixels
        return None

    def _through_files(self, covers: Sequence[Pixels], bpp: float | None) -> Row:
        messages, scores, exact = [self._message(cover, bpp) for cover in covers], [], 0
        for cover, message in zip(covers, messages, strict=True):
            with suppress(CapacityError, NoMessageError):
                saved = read_picture(self.codec.embed(message, self.key, cover).to_bytes()).colour
                found, raw_accuracy = self._receive(saved)
                scores.append((*_likeness(cover, saved), raw_accuracy))
                exact += found == message
        rate = bpp or np.mean([24 * len(m) / cover.size for m, cover in zip(messages, covers, strict=True)])
        means = np.mean(scores, axis=0) if scores else [None] * 5
        return _row(self.codec.name, float(rate), *means, exact / len(covers))

    def _receive(self, carrier: Pixels) -> tuple[bytes, float]:
        """The message, and the share of its bits that needed no correcting."""
        recover, right = Frame.recover, []

        def watch(frame: Frame, soft: Any, data_bytes: int, page: int = 0, threads: int | None = 1) -> bytes:
            data = recover(frame, soft, data_bytes, page, threads)
            right.append((soft < 0) == frame.protect(data, len(soft), page))
            return data

        with mock.patch.object(Frame, "recover", watch):
            message = self.codec.extract(carrier, self.key)
        # A sparse body has no error correction: had a bit been wrong, there would be no message.
        return message, float(np.concatenate(right).mean()) if right else 1.0


def _by_kind(
    trial: Trial[Pixels], scores: dict[str, Scores], kinds: dict[str, Mask], **labels: object
) -> Iterator[Row]:
    for kind, among in kinds.items():
        if among.any():
            yield from verdicts(trial, scores, {"covers": kind, **labels}, among)


def _row(method: str, bpp: float, *figures: float | None) -> Row:
    known = {
        name: None if each is None else float(each) for name, each in zip(_MEASURES, figures, strict=False)
    }
    return {"method": method, "bpp": float(bpp), **dict.fromkeys(_MEASURES), **known}


def _likeness(cover: Pixels, stego: Pixels) -> tuple[float, float, float, float]:
    decibels = min(100.0, psnr(cover, stego))  # JSON has no infinity
    ssim, ms_ssim = structural_similarity(as_batch([cover]), as_batch([stego]))
    return decibels, ssim.item(), ms_ssim.item(), 255 * 10 ** (-decibels / 20)


def _best_psnr(bpp: float) -> float:
    """Of whole-number changes with this entropy, a discrete Gaussian has the least mean square."""
    squares = np.arange(-64, 65) ** 2
    strictness = brentq(lambda each: 3 * entr(softmax(-each * squares)).sum() / np.log(2) - bpp, 1e-3, 40)
    return float(10 * np.log10(255**2 / (softmax(-strictness * squares) @ squares)))

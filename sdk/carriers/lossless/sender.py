"""Writes a sparse layout with steps that keep a cover model's distribution.

Neighbours' steps change a sample's distribution, so the pool's columns are written in several passes, and
the model predicts afresh for each. It is asked only about the samples with the best quick grades.
"""

import math

import numpy as np

from stegokit.arrays import Floats
from stegokit.carriers.lossless import texture
from stegokit.carriers.lossless.cover_model import BORDER, CoverModel, Prediction
from stegokit.carriers.lossless.samples import (
    Indices,
    cheapest_header_positions,
    count_samples,
    header_positions_to_flip,
    visible_positions,
    visible_samples,
)
from stegokit.carriers.lossless.sparse import BinaryLayout, SparseLayout, Steps, TernaryLayout
from stegokit.carriers.lossless.step_policy import NEVER, StepPolicy
from stegokit.crypto.frames import HEADER_BITS, TAG_BYTES
from stegokit.media.pictures import Picture, Pixels
from stegokit.parallel import in_threads

_MOST_BINARY_RATE = 0.1  # bits a sample: beyond it, the ternary layout is measurably harder to detect
_PASSES = 5  # over a pool that takes the whole picture
# Samples that the model is asked about, for each bit of the body.
_ASKED_A_BIT: dict[type[SparseLayout], int] = {BinaryLayout: 3, TernaryLayout: 4}
_CODING_MARGIN = 1.1  # a polar code needs this much more entropy than it carries
_SURVEYED_SAMPLES = 2**15
_PILOT_SAMPLES = 2**11
_LEAST_HEADER_CANDIDATES, _MOST_HEADER_CANDIDATES = 2**15, 2**20
_TEXTURED_HEADER_CANDIDATES = 12 * HEADER_BITS  # so that every header bit is all but sure to have one


class Sender:
    """Serves one message in one cover. `layout` is the one that suits them."""

    @staticmethod
    def suits(length: int, samples: int) -> bool:
        """Up to 2 bits in a colour pixel."""
        return 3 * 8 * length <= 2 * samples and TernaryLayout.holds(length + TAG_BYTES, samples)

    def __init__(self, picture: Picture, length: int, model: CoverModel, threads: int | None) -> None:
        self._picture, self._model, self._threads = picture, model, threads
        self._count, self._in_picture = count_samples(picture), visible_positions(picture)
        self.asked_model = False
        limits = texture.grade_limits(picture, BORDER, threads)
        # Steps of the golden ratio spread evenly, and never fall in with rows, colours or patterns.
        turns = np.arange(min(self._count, _SURVEYED_SAMPLES), dtype=np.uint32) * np.uint32(0x9E3779B9)
        self._survey = (turns.astype(np.int64) * self._count >> 32).astype(np.int32)
        self.layout = self._choose_layout(length + TAG_BYTES, limits.take(self._in_picture(self._survey)))
        share = self.layout.pool_size(length + TAG_BYTES, self._count) / self._count
        self._passes = math.ceil(_PASSES * share)
        grades = texture.grades(picture.colour, limits, share, threads)
        self._grades = visible_samples(picture.with_colour(grades))

    def write(self, layout: SparseLayout, body: bytes) -> Pixels:
        """Return the visible samples, changed to hold the body and its frame's header."""
        self._pixels = self._picture.colour.copy()
        self._samples = visible_samples(self._picture.with_colour(self._pixels))
        self._plan(layout)
        table, passes = layout.as_table(body), min(self._passes, layout.columns)

        def code(columns: slice) -> tuple[Indices, Steps]:
            positions = layout.positions(columns).astype(np.intp)  # or each look-up would convert them
            values = self._samples.take(positions)
            down, up = self._probabilities(positions.ravel(), values.ravel()).reshape(2, *values.shape)
            steps = layout.steps(values, up, down, table[:, columns], columns)
            moved = np.flatnonzero(steps != 0)
            return positions.take(moved), steps.take(moved)

        span = passes * layout.columns_at_once
        for first in range(passes):
            groups = [slice(start, start + span, passes) for start in range(first, layout.columns, span)]
            for positions, steps in list(in_threads(code, groups, self._threads)):
                self._move(positions, steps, period=2 * layout.choices - 2)
        self._write_header(layout)
        return self._samples

    def _choose_layout(self, body_bytes: int, limits: Pixels) -> type[SparseLayout]:
        """The binary layout, which every release reads, unless the ternary one would hide better."""
        bits = 8 * body_bytes
        if not BinaryLayout.holds(body_bytes, self._count):
            return TernaryLayout
        if (limits > texture.FLAT).mean() * self._count < bits:  # a blank cover hides nothing either way
            return BinaryLayout
        rate = bits / BinaryLayout.pool_size(body_bytes, self._count)
        # The share of the pool that must be free to change, for a polar code to spare the rest.
        has_texture = (limits >= texture.EDGE).mean() >= rate + 0.45 * math.sqrt(rate * (1 - rate))
        return BinaryLayout if has_texture and bits <= _MOST_BINARY_RATE * self._count else TernaryLayout

    def _plan(self, layout: SparseLayout) -> None:
        """From a survey of the cover: which grades to ask the model about, and how active they must be."""
        rate, surveyed = layout.bits_a_column / layout.rows, self._grades.take(self._survey)
        shares = np.bincount(surveyed, minlength=256)[::-1].cumsum() / len(surveyed)
        asked = _ASKED_A_BIT[type(layout)] * rate
        self._least_grade = max(texture.TEXTURE, 255 - int(np.searchsorted(shares, asked)))
        pilot = self._survey[surveyed >= self._least_grade][:_PILOT_SAMPLES]
        self._policy = StepPolicy(layout.choices)
        if len(pilot):
            rate *= _CODING_MARGIN / shares[255 - self._least_grade]
            values, grades = self._samples.take(pilot), self._grades.take(pilot)
            self._policy = self._policy.carrying(rate, values, grades, self._predict(pilot))
        self._by_grade = self._policy.by_grade()

    def _probabilities(self, positions: Indices, values: Pixels) -> Floats:
        """Two rows: of a step down, and of a step up."""
        grades = self._grades.take(positions)
        chances = np.tile(self._by_grade.take(grades), (2, 1))
        chances[0, values == 0] = chances[1, values == 255] = NEVER
        if len(asked := np.flatnonzero(grades >= self._least_grade)):
            prediction = self._predict(positions.take(asked).astype(np.int32))
            chances[0, asked], chances[1, asked] = self._policy.probabilities(
                values.take(asked), grades.take(asked), prediction
            )
        return chances

    def _predict(self, positions: Indices) -> Prediction:
        self.asked_model = True
        return self._model.predict(self._pixels, self._in_picture(positions))

    def _write_header(self, layout: SparseLayout) -> None:
        candidates = layout.spare_positions(self._header_candidate_count())
        spare = header_positions_to_flip(self._samples, layout.frame, candidates)
        positions = cheapest_header_positions(spare, ~self._grades.take(spare))
        down, up = self._probabilities(positions, self._samples.take(positions))
        rises = layout.frame.keystream("header signs").uniform(len(positions)) * (down + up) < up
        self._move(positions, np.where(rises, 1, -1).astype(np.int8), period=2)

    def _header_candidate_count(self) -> int:
        """More where texture is scarce, or a header bit might have to go in a flat area."""
        textured = (self._grades.take(self._survey) >= texture.TEXTURE).mean()
        wanted = int(_TEXTURED_HEADER_CANDIDATES / textured) if textured else 0
        return min(max(wanted, _LEAST_HEADER_CANDIDATES), _MOST_HEADER_CANDIDATES)

    def _move(self, positions: Indices, steps: Steps, period: int) -> None:
        """A step past black or white goes the other way, to the nearest value that the code reads alike."""
        values = self._samples.take(positions).astype(np.int16) + steps
        values[values < 0] += period
        values[values > 255] -= period
        self._samples[positions] = values
        if self._picture.alpha is not None:  # the visible samples are then a copy
            self._pixels.put(self._in_picture(positions), values)

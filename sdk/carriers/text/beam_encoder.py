"""The beam coder: a search for a likely text from which the race code's receiver gains many bits.

It maximises the bits gained plus `fluency` times log2 of the text's probability. The format is the race
code's, but the text is not an exact sample of the writer.
"""

import logging
from collections.abc import Iterator
from math import e, inf
from time import monotonic
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Floats
from stegokit.carriers.text.cdf_tables import Register
from stegokit.carriers.text.draft import Draft
from stegokit.carriers.text.frame import Payload
from stegokit.carriers.text.sampler import Ids, StuckError, TokenSampler

MIN_FLUENCY, MAX_FLUENCY = 0.3, 1.5
_SHORTLIST = 3  # candidates that are scored exactly, for each row of the beam
_LONG_SENTENCE = 50  # tokens
_ENDING_BONUS = 0.5  # bits for each token past that: a full stop gains little, so a search would put it off
_PROGRESS_SECONDS = 2.0
_log = logging.getLogger(__name__)


class _Row(NamedTuple):
    sampler: TokenSampler
    draft: Draft
    cost: float  # in bits: the surprisal since the opening
    sentence_tokens: int = 0

    @property
    def ending_bonus(self) -> float:
        return _ENDING_BONUS * max(0, self.sentence_tokens - _LONG_SENTENCE)


class _Candidate(NamedTuple):
    score: float
    row: _Row  # with the token in its draft and cost, but not yet in its sampler
    token: int
    probability: float


class BeamEncoder:
    def __init__(
        self, sampler: TokenSampler, payload: Payload, register: Register, fluency: float | None
    ) -> None:
        self._first = _Row(sampler, Draft(sampler, payload, register), 0)
        self._fluency, self._frame_bits = fluency or sampler.default_fluency, payload.frame_bits
        self._reported = monotonic()

    def write(self) -> TokenSampler:
        """Return the sampler that wrote the first text to end with the whole frame."""
        sampler, draft = self._first.sampler, self._first.draft
        # The opening is the nonce, so it is sampled at random: a search would keep finding the same few.
        while not draft.state.racing:
            ids, probs = sampler.probs()
            index = sampler.draw(probs)
            sampler.append(int(ids[index]), probs[index])
            draft.add(int(ids[index]), sampler.surprisal)
        rows = [self._first]
        while True:
            candidates = sorted(self._candidates(rows), key=lambda each: -each.score)
            rows, stuck = [], StuckError()
            for _, row, token, probability in candidates:
                sampler = row.sampler.fork()
                try:
                    ended = sampler.append(token, probability)
                except StuckError as error:
                    stuck = error
                    continue
                sampler.bits_left = row.draft.state.bits_left()
                if ended and not sampler.bits_left:
                    return sampler
                rows.append(row._replace(sampler=sampler))
                if len(rows) == rows[0].sampler.beam_width:
                    break
            if not rows:
                raise stuck
            self._report(rows[0].sampler.bits_left)

    def _candidates(self, rows: list[_Row]) -> Iterator[_Candidate]:
        """The most promising tokens after any row, with their exact scores."""
        samplers = [row.sampler for row in rows]
        logits = samplers[0].logits_of(samplers)
        choices = [sampler.probs_from(each) for sampler, each in zip(samplers, logits, strict=True)]
        bounds = [self._best_scores(row, *each) for row, each in zip(rows, choices, strict=True)]
        owners = np.repeat(np.arange(len(rows)), [len(each) for each in bounds])
        ids, probs = (np.concatenate(each) for each in zip(*choices, strict=True))
        count = min(len(ids), _SHORTLIST * samplers[0].max_beam_width)
        for index in np.concatenate(bounds).argpartition(-count)[-count:]:
            row, token, probability = rows[owners[index]], int(ids[index]), float(probs[index])
            draft, cost = row.draft.fork(), row.cost + row.sampler.penalty_bits - np.log2(probability)
            try:
                draft.add(token, inf)
            except StuckError:
                continue
            ends = bool(row.sampler.tokens.ending[token])
            score = draft.state.useful_gain - self._fluency * cost + ends * row.ending_bonus
            longer = _Row(row.sampler, draft, cost, 0 if ends else row.sentence_tokens + 1)
            yield _Candidate(score, longer, token, probability)

    def _best_scores(self, row: _Row, ids: Ids, probs: Floats) -> NDArray[np.float64]:
        """About the most that each token can score: no exponential density at d exceeds 1 / (e d)."""
        state = row.draft.state
        _, clocks = row.draft.clocks(ids, row.draft.continuing(ids).nonzero()[0])
        gains = np.fmin(np.fmax(-np.log2(e * clocks), 0), state.gain_wanted)
        costs = row.cost + row.sampler.penalty_bits - np.log2(probs, dtype=np.float64)
        scores: NDArray[np.float64] = state.useful_gain + gains - self._fluency * costs
        if row.ending_bonus:
            scores += row.ending_bonus * row.sampler.tokens.ending[ids]
        return scores

    def _report(self, bits_left: float) -> None:
        if monotonic() - self._reported >= _PROGRESS_SECONDS:
            self._reported = monotonic()
            _log.info("Writing: %d%% of the message is in.", max(0, 100 - 100 * bits_left / self._frame_bits))

"""The race code's encoder. Each token is an exact sample of the writer, whatever the message.

Each candidate unit gets a keyed position on a circle, and an exponential clock from its distance to the
message point. The least clock / probability wins (an exponential race, or Gumbel-max sampling). So the winner
reveals roughly where the point is, and posterior matching (Shayevitz and Feder, 2011) sends the remainder.
"""

from typing import NamedTuple

import numpy as np

from stegokit.arrays import Floats
from stegokit.carriers.text.cdf_tables import Register
from stegokit.carriers.text.draft import Draft
from stegokit.carriers.text.encoder_state import Clocks, Positions
from stegokit.carriers.text.frame import Payload
from stegokit.carriers.text.sampler import Ids, StuckError, TokenSampler
from stegokit.carriers.text.units import UNIT_BYTES
from stegokit.crypto.keystream import stable_order

_MAX_IDLE_TOKENS = 64  # consecutive tokens that add no unit, such as quotes and line breaks


class _PastRace(NamedTuple):
    units: int  # how many had been written before it
    positions: Positions  # sorted
    elapsed: Clocks  # time used up on each clock; NaN for the winner, which needs a new one


class RaceEncoder:
    def __init__(self, sampler: TokenSampler, payload: Payload, register: Register) -> None:
        self._sampler, self._tokens, self._draft = sampler, sampler.tokens, Draft(sampler, payload, register)
        self._state = self._draft.state
        self._past: list[_PastRace] = []

    def write(self) -> str:
        sampler, state = self._sampler, self._state
        race = self._race_words if self._tokens.whole_words else self._race_pieces
        while True:
            ids, probs = sampler.probs()
            # The opening words are sampled at random. They are the nonce, so positions never repeat.
            index = race(ids, probs) if state.racing and self._has_fresh_positions() else sampler.draw(probs)
            token = int(ids[index])
            ended = sampler.append(token, probs[index])
            self._draft.add(token, sampler.surprisal)
            sampler.bits_left = state.bits_left()
            if ended and not sampler.bits_left:
                return sampler.text

    def _has_fresh_positions(self) -> bool:
        """Past `UNIT_BYTES`, extending a word leaves its cipher block, and so its position, unchanged."""
        return self._tokens.whole_words or len(self._draft.splitter.open_word.encode()) < UNIT_BYTES

    def _race_words(self, ids: Ids, probs: Floats) -> int:
        _, clocks = self._state.clocks(self._tokens.blocks.take(ids, 0))
        return int((clocks / probs).argmin())

    def _race_pieces(self, ids: Ids, probs: Floats) -> int:
        """Subword tokens with the same first unit race as a group. One of the winners is drawn at random."""
        continuing = self._draft.continuing(ids)
        all_positions, all_clocks = self._draft.clocks(ids, continuing.nonzero()[0])
        order = stable_order(all_positions)
        ordered = all_positions[order]
        firsts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
        positions, rates = ordered[firsts], np.add.reduceat(probs[order], firsts, dtype=np.float64)
        leaders = order[firsts]
        clocks = self._residual_clocks(positions, all_clocks[leaders], continuing[leaders].nonzero()[0])
        winner = (clocks / rates).argmin()
        elapsed = rates * clocks[winner] / rates[winner]
        elapsed[winner] = np.nan
        self._past.append(_PastRace(len(self._state), positions, elapsed))
        members = (all_positions == positions[winner]).nonzero()[0]
        return int(members[self._sampler.draw(probs[members])])

    def _residual_clocks(self, positions: Positions, clocks: Clocks, continuing: Ids) -> Clocks:
        """Subtract the time used in earlier races of the same position. Exponentials are memoryless."""
        self._past = [race for race in self._past if race.units >= len(self._state) - 1]
        if len(self._past) > _MAX_IDLE_TOKENS:
            raise StuckError
        for race in self._past:
            # Once a unit has been added, only its longer forms can have raced before.
            again = continuing if race.units < len(self._state) else slice(None)
            found = race.positions[:-1].searchsorted(positions[again])
            clocks[again] -= np.where(race.positions[found] == positions[again], race.elapsed[found], 0)
        missing = np.isnan(clocks)
        clocks[missing] = self._sampler.rng.standard_exponential(missing.sum())
        return clocks

"""The race code's sender. Each token is an exact sample of the writer, whatever the message.

Every candidate unit has a keyed exponential clock that runs at the speed of its probability, and the first
to ring is written (Gumbel-max sampling). The winner lies close to the point, and so tells where that is.
Stretching what is left unknown over the whole circle is posterior matching (Shayevitz and Feder, 2011).
"""

from typing import NamedTuple

import numpy as np

from stegokit.arrays import Floats
from stegokit.carriers.text.pen import Ids, Pen, StuckError
from stegokit.carriers.text.sealing import NONCE_BITS, Payload
from stegokit.carriers.text.stretches import Register
from stegokit.carriers.text.track import Clocks, Places, Track
from stegokit.carriers.text.units import UNIT_BYTES, UnitSplitter, normalise
from stegokit.crypto.keystream import stable_order

_MOST_IDLE_TOKENS = 64  # in a row that add no unit


class _PastRace(NamedTuple):
    units: int  # written before it
    places: Places  # sorted
    spent: Clocks  # of each clock; NaN for the winner, which has none left


class RaceWriter:
    def __init__(self, pen: Pen, payload: Payload, register: Register) -> None:
        self._pen, self._tokens, self._track = pen, pen.tokens, Track(payload, register)
        self._splitter = UnitSplitter()
        self._past: list[_PastRace] = []

    def write(self) -> str:
        pen, track = self._pen, self._track
        race = self._race_words if self._tokens.whole_words else self._race_pieces
        self._follow(normalise(pen.prompt))
        while True:
            ids, odds = pen.odds()
            # The opening is sampled freely. It is the nonce: no two texts under one key share their places.
            index = race(ids, odds) if track.racing and self._has_fresh_places() else pen.draw(odds)
            token = int(ids[index])
            ended = pen.put(token, odds[index])
            self._follow(self._tokens.pieces[token])
            if ended and track.delivered():
                return pen.text

    def _has_fresh_places(self) -> bool:
        """A word that fills its block keeps its places as it grows, while the point moves."""
        return self._tokens.whole_words or len(self._splitter.open_word.encode()) < UNIT_BYTES

    def _follow(self, piece: str) -> None:
        lengthens, units = self._splitter.take(piece)
        if lengthens:
            self._track.pop()
        for unit in units:
            self._track.push(unit, may_start=self._pen.surprisal >= NONCE_BITS)

    def _race_words(self, ids: Ids, odds: Floats) -> int:
        _, clocks = self._track.clocks(self._tokens.blocks.take(ids, 0))
        return int((clocks / odds).argmin())

    def _race_pieces(self, ids: Ids, odds: Floats) -> int:
        """Tokens that the receiver cannot tell apart race as one, and one of them is then drawn freely."""
        glued = self._tokens.glued.take(ids) & bool(self._splitter.open_word)
        all_places, all_clocks = self._piece_clocks(ids, glued.nonzero()[0])
        order = stable_order(all_places)
        ordered = all_places[order]
        firsts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
        places, speeds = ordered[firsts], np.add.reduceat(odds[order], firsts, dtype=np.float64)
        leaders = order[firsts]
        clocks = self._unspent(places, all_clocks[leaders], glued[leaders].nonzero()[0])
        winner = (clocks / speeds).argmin()
        spent = speeds * clocks[winner] / speeds[winner]
        spent[winner] = np.nan
        self._past.append(_PastRace(len(self._track), places, spent))
        members = (all_places == places[winner]).nonzero()[0]
        return int(members[self._pen.draw(odds[members])])

    def _piece_clocks(self, ids: Ids, glued: Ids) -> tuple[Places, Clocks]:
        """A token that lengthens the last word races as the longer word, from where that word began."""
        blocks = self._tokens.blocks.take(ids, 0)
        places, clocks = self._track.clocks(blocks)
        if len(glued):
            stem = np.frombuffer(self._splitter.open_word.encode(), np.uint8)[:UNIT_BYTES]
            longer = np.empty((len(glued), UNIT_BYTES), np.uint8)
            longer[:, : len(stem)] = stem
            longer[:, len(stem) :] = blocks[glued].view(np.uint8)[:, : UNIT_BYTES - len(stem)]
            places[glued], clocks[glued] = self._track.clocks(longer.view(np.uint64), back=1)
        return places, clocks

    def _unspent(self, places: Places, clocks: Clocks, glued: Ids) -> Clocks:
        """A place races again after a quote or half a word. The rest of its clock is still exponential."""
        self._past = [race for race in self._past if race.units >= len(self._track) - 1]
        if len(self._past) > _MOST_IDLE_TOKENS:
            raise StuckError
        for race in self._past:
            # Once a unit has been added, only its longer forms can have raced before.
            again = glued if race.units < len(self._track) else slice(None)
            found = race.places[:-1].searchsorted(places[again])
            clocks[again] -= np.where(race.places[found] == places[again], race.spent[found], 0)
        missing = np.isnan(clocks)
        clocks[missing] = self._pen.rng.standard_exponential(missing.sum())
        return clocks

"""A text being written, as the receiver will see it: the bridge from a writer's tokens to units."""

import copy

import numpy as np
from numpy.typing import NDArray

from stegokit.carriers.text.cdf_tables import Register
from stegokit.carriers.text.encoder_state import Clocks, EncoderState, Positions
from stegokit.carriers.text.frame import NONCE_BITS, Payload
from stegokit.carriers.text.sampler import Ids, TokenSampler
from stegokit.carriers.text.units import UNIT_BYTES, UnitSplitter, normalise


class Draft:
    def __init__(self, sampler: TokenSampler, payload: Payload, register: Register) -> None:
        self._tokens, self.splitter = sampler.tokens, UnitSplitter()
        self.state = EncoderState(payload, register)
        self._add_piece(normalise(sampler.prompt), sampler.surprisal)

    def fork(self) -> "Draft":
        twin = copy.copy(self)
        twin.state, twin.splitter = self.state.fork(), copy.copy(self.splitter)
        return twin

    def add(self, token: int, surprisal: float) -> None:
        """The frame starts once the text's `surprisal` is enough for a nonce."""
        self._add_piece(self._tokens.pieces[token], surprisal)

    def _add_piece(self, piece: str, surprisal: float) -> None:
        extends, units = self.splitter.take(piece)
        if extends:
            self.state.pop()
        for unit in units:
            self.state.push(unit, may_start=surprisal >= NONCE_BITS)

    def continuing(self, ids: Ids) -> NDArray[np.bool_]:
        """Whether each token would extend the last word."""
        extends: NDArray[np.bool_] = self._tokens.continuing.take(ids) & bool(self.splitter.open_word)
        return extends

    def clocks(self, ids: Ids, continuing: Ids) -> tuple[Positions, Clocks]:
        """A token that extends the last word races as the whole word, from the state before that word."""
        blocks = self._tokens.blocks.take(ids, 0)
        positions, clocks = self.state.clocks(blocks)
        if len(continuing):
            stem = np.frombuffer(self.splitter.open_word.encode(), np.uint8)[:UNIT_BYTES]
            longer = np.empty((len(continuing), UNIT_BYTES), np.uint8)
            longer[:, : len(stem)] = stem
            longer[:, len(stem) :] = blocks[continuing].view(np.uint8)[:, : UNIT_BYTES - len(stem)]
            positions[continuing], clocks[continuing] = self.state.clocks(longer.view(np.uint64), back=1)
        return positions, clocks

"""The body of `clpstnet-paper`: the networks write and read every bit plane of the chosen tiles.

One pass of the encoder leaves some bits wrong. Where that is more than error correction can repair, the
encoder runs again on its own output, and its changes are kept around the wrong bits.
"""

import math
from collections.abc import Callable
from itertools import accumulate

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stegokit.arrays import Floats
from stegokit.carriers.lossless.samples import Indices, header_positions_to_flip, keyed_header_positions, step
from stegokit.carriers.lossless.tiles import Tiling
from stegokit.crypto.frames import Frame, as_signs
from stegokit.media.pictures import Pixels
from stegokit.parallel import for_each
from stegokit.runtime.engine import Engine

_MARGIN = 0.1  # subtracted from each LLR during the self-check: far more than engines differ by
_PASSES = 16  # for a tile in the first attempt; each later attempt allows as many more
_SPENT_REDUNDANCY = 0.6  # the share of the code's redundancy that errors may use up in the first attempt
_STALLED = 0.8  # a pass that leaves more than this share of the loss has stalled
_SMOOTHING = 0.25  # the share of colour detail that each later pass first removes, around the wrong bits
_VISIBLE_MSE = 65  # 30 dB, in any square of `_PATCH` pixels a side
_PATCH = 24
_PLACEMENTS = 16  # nonces that a short body may try
_MOST_MOVED_TILES = 4  # a longer body seldom finds a better place


def well_placed_frame(fresh_frame: Callable[[], Frame], tiling: Tiling, samples: Pixels) -> Frame:
    """The nonce picks the tiles, so draw frames until they avoid colour detail that would be smoothed."""
    drawn: list[tuple[float, Frame]] = []
    for _ in range(_PLACEMENTS):
        tiles = tiling.tiles_for(frame := fresh_frame())
        if len(tiles) > _MOST_MOVED_TILES:
            return frame
        covers = (samples[tiling.positions(tile)].astype(np.float32) for tile in tiles)
        detail = max(_worst_patch_mse(_colour_detail(cover)) for cover in covers)
        if detail <= _VISIBLE_MSE:
            return frame
        drawn.append((detail, frame))
    return min(drawn, key=lambda each: each[0])[1]


class TiledBody:
    def __init__(
        self, frame: Frame, tiling: Tiling, engine: Engine, threads: int | None, attempt: int = 1
    ) -> None:
        self._frame, self._tiling, self._engine, self._threads = frame, tiling, engine, threads
        self._tiles, self._attempt = tiling.tiles_for(frame), attempt
        sizes = (tiling.settings.depth * tile.height * tile.width for tile in self._tiles)
        self._offsets = list(accumulate(sizes, initial=0))  # of each tile's share of the coded bits
        self._sent: NDArray[np.int8] | None = None  # +1 for a zero bit, -1 for a one
        self.raw_accuracy = 1.0  # after `write` and `read`: the share of coded bits that needed no correction
        self.caution = ""

    def write(self, body: bytes, samples: Pixels) -> None:
        """Change the samples to hold the body and its header."""
        self._sent = sent = as_signs(self._frame.protect(body, self._offsets[-1]))
        allowed_loss = (1 - 8 * len(body) / len(sent)) * _SPENT_REDUNDANCY**self._attempt

        def write_tile(number: int) -> None:
            positions = self._tiling.positions(self._tiles[number])
            bits = sent[self._coded_positions(number)].reshape(-1, *positions.shape[1:])
            cover = samples[positions].astype(np.float32)
            samples[positions] = stego = self._hide(cover, bits.astype(np.float32), allowed_loss)
            if _worst_patch_mse(stego - cover) > _VISIBLE_MSE:
                self.caution = (
                    "This cover's fine detail is visibly smoothed in places: clpstnet would keep it."
                )

        for_each(write_tile, list(range(len(self._tiles))), self._threads)
        wrong = header_positions_to_flip(
            samples, self._frame, keyed_header_positions(self._frame, len(samples))
        )
        step(samples, wrong, self._frame.keystream("handle signs").bits(len(wrong)) == 1)

    def read(self, samples: Pixels) -> bytes:
        """After `write`, this is the self-check, which subtracts a safety margin from each LLR."""
        llrs = np.empty(self._offsets[-1], np.float32)

        def read_tile(number: int) -> None:
            stego = samples[self._tiling.positions(self._tiles[number])].astype(np.float32)
            llrs[self._coded_positions(number)] = self._run("decoder", stego=stego).ravel()

        for_each(read_tile, list(range(len(self._tiles))), self._threads)
        if self._sent is not None:
            self.raw_accuracy = float(np.mean(llrs * self._sent > 0))
            llrs -= np.float32(_MARGIN) * self._sent
        return self._frame.recover(llrs, self._frame.body_bytes, threads=self._threads)

    def _coded_positions(self, number: int) -> Indices:
        """Shuffled, or one LDPC block could get only a tile's edge, where the decoder errs most."""
        start, stop = self._offsets[number : number + 2]
        return start + self._frame.keystream("interleaver", number).permutation(stop - start)

    def _hide(self, cover: Floats, bits: Floats, allowed_loss: float) -> Floats:
        """Run the encoder until the decoder's mean cross-entropy is at most `allowed_loss` bits."""
        stego, last_loss, smoothing = self._encode(cover, bits), math.inf, 0.0
        for _ in range(1, _PASSES * self._attempt):
            agreement = self._run("decoder", stego=stego) * bits
            loss = float(np.logaddexp(0, -agreement).mean()) / math.log(2)
            if loss <= allowed_loss or agreement.min() > 0:
                break
            if loss > _STALLED * last_loss:  # the encoder gives up where colour changes sharply
                smoothing = _SMOOTHING
            near_error = _box_blur(np.asarray((agreement <= 0).any(axis=0, keepdims=True), np.float32)) > 0
            start = (stego - smoothing * near_error * _colour_detail(stego)).clip(0, 255)
            stego, last_loss = np.where(near_error, self._encode(start, bits), stego), loss
        return stego

    def _encode(self, cover: Floats, bits: Floats) -> Floats:
        stego: Floats = np.rint(self._run("encoder", cover=cover, bits=bits)).clip(0, 255)
        return stego

    def _run(self, graph: str, **planes: Floats) -> Floats:
        inputs = {name: np.ascontiguousarray(each[None], np.float32) for name, each in planes.items()}
        (output,) = self._engine.run(graph, inputs).values()
        return np.asarray(output[0], np.float32)


def _worst_patch_mse(difference: Floats) -> float:
    """A whole tile's mean would hide a small area that changed a lot."""
    squares = np.square(difference).mean(axis=0)
    for axis, length in enumerate(squares.shape):
        squares = sliding_window_view(squares, min(_PATCH, length), axis).mean(axis=-1)
    return float(squares.max())


def _colour_detail(planes: Floats) -> Floats:
    chroma = planes - planes.mean(axis=0)
    detail: Floats = chroma - _box_blur(chroma)
    return detail


def _box_blur(planes: Floats, side: int = 5) -> Floats:
    planes = np.pad(planes, ((0, 0), (side // 2, side // 2), (side // 2, side // 2)), "edge")
    for axis in (1, 2):
        planes = sliding_window_view(planes, side, axis).mean(axis=-1)
    return planes

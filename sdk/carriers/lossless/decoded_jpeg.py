"""A short message in a JPEG cover that is saved without loss.

A decoded JPEG holds only a quarter of all colours, and its blocks lie on a lattice, so a step of one level in
any pixel shows. This sender steps coefficients instead, and the carrier is a true decoded JPEG. The decoder's
rounding makes each such step move its block's sum a little, at random, so it tries steps until one fits.
"""

import io
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from stegokit.arrays import Floats, Integers
from stegokit.carriers.lossless.block_sums import CARRIER, BlockLayout, read_message, sums_of, whole_blocks
from stegokit.coding.ternary import TernaryCode, odds_at, scale_for
from stegokit.crypto.compression import Payload
from stegokit.crypto.frames import Frame
from stegokit.crypto.keys import Key
from stegokit.errors import NoMessageError
from stegokit.media.jpeg.coefficients import MAX_AC, Coefficients, Jpeg
from stegokit.media.jpeg.compression import decode_blocks
from stegokit.media.jpeg.segments import JpegError
from stegokit.media.jpeg.uniward import uniward_costs
from stegokit.media.limits import own_pixel_limit
from stegokit.media.pictures import Picture, Pixels
from stegokit.media.source import Source
from stegokit.media.viewing import turned
from stegokit.parallel import slices

DETECTABLE = "This carrier can be detected, since its cover was a JPEG: save as JPEG instead."

_ATTEMPTS = 4
_MODES = 9  # zigzag positions from 1
_TRIES_AT_ONCE = 3
_ROUNDS = 40
_CLIPPED_PENALTY = 100
_GREEN_FROM_CHROMA = np.array([-22554, -46802], np.int32)  # libjpeg's, in 16-bit fixed point


def hide_in_decoded_jpeg(cover: Source, payload: Payload, key: Key) -> Picture | None:
    """None if the message is too long for this, or the cover is not a grey or YCbCr JPEG."""
    width, height = cover.picture.size
    layout = BlockLayout(key, (width // 8) * (height // 8))
    if not cover.is_jpeg or len(payload.data) > layout.room:
        return None
    with suppress(JpegError, NoMessageError, OSError):  # libjpeg cannot give YCbCr for a file coded as RGB
        jpeg = Jpeg(cover.data)
        if len(jpeg.planes) < 4 and jpeg.planes[0].subsampling == (1, 1):
            blocks = _Blocks(jpeg, cover.picture)
            if any(
                blocks.spell(layout, Frame.fresh(key, CARRIER, payload), payload) for _ in range(_ATTEMPTS)
            ):
                picture = Source(jpeg.to_bytes()).picture
                read_message(picture, key)
                return picture
    return None


class _Blocks:
    """The whole blocks of a JPEG's brightness, numbered as the receiver sees them."""

    def __init__(self, jpeg: Jpeg, upright: Picture) -> None:
        self._plane, (width, height) = jpeg.planes[0], jpeg.structure.size
        numbers = Image.fromarray(
            np.arange(height // 8 * (width // 8), dtype=np.int32).reshape(height // 8, -1)
        )
        self._rows, self._columns = np.divmod(
            np.asarray(turned(numbers, upright.orientation)).ravel(), width // 8
        )
        with own_pixel_limit(), Image.open(io.BytesIO(jpeg.structure.data), formats=["JPEG"]) as image:
            image.draft("YCbCr", image.size)
            self._chroma = [whole_blocks(np.asarray(band)) for band in image.split()[1:]]
        stored = (upright.as_stored() or upright).colour
        green = whole_blocks(stored[..., stored.shape[2] // 2])
        self._sums = sums_of(green)[self._rows, self._columns]
        first_modes = np.array([1, 2])
        strips = [
            uniward_costs(self._plane, rows, first_modes).sum(0) for rows in slices(self._plane.shape[0], 16)
        ]
        self._costs: Floats = np.concatenate(strips)[self._rows, self._columns]
        # A small step may leave a clipped block as it was.
        self._costs[np.isin(green[self._rows, self._columns, 4, 4], (0, 255))] *= _CLIPPED_PENALTY

    def spell(self, layout: BlockLayout, frame: Frame, payload: Payload) -> bool:
        """Change the coefficients to hold the frame, or learn which blocks to avoid next time."""
        header_blocks = layout.header_blocks()
        code, body_blocks = layout.body(frame, header_blocks)
        shifts = np.zeros(len(self._sums), np.int8)
        shifts[header_blocks] = self._shifts(layout.header_code, header_blocks, frame.header, frame)
        shifts[body_blocks] = self._shifts(code, body_blocks, frame.seal(payload), frame)
        moved = np.flatnonzero(shifts)
        rng = np.random.default_rng(frame.keystream("steps").words(8))
        found, missed = self._search(moved, self._sums[moved] + shifts[moved], rng)
        self._costs[missed] = np.inf
        if not len(missed):
            self._plane.coefficients[self._rows[moved], self._columns[moved]] = found
        return not len(missed)

    def _shifts(self, code: TernaryCode, blocks: Integers, data: bytes, frame: Frame) -> NDArray[np.int8]:
        costs = self._costs[blocks]
        sample = costs.ravel()[: 2**14]  # the blocks are in a random order
        odds = odds_at(costs, scale_for(sample, sample, code.bits / code.length))
        return code.steps(self._sums[blocks], odds, odds, code.as_bits(data, frame.keystream("filling").bits))

    def _search(
        self, blocks: Integers, wanted: NDArray[np.int16], rng: np.random.Generator
    ) -> tuple[Coefficients, Integers]:
        """Coefficients that give each block its wanted sum, modulo 4, and the blocks that have none."""
        rows, columns = self._rows[blocks], self._columns[blocks]
        found, left = self._plane.coefficients[rows, columns], np.arange(len(blocks))
        for number in range(_ROUNDS):
            if not len(left):
                break
            tries = np.repeat(found[left, None], _TRIES_AT_ONCE, axis=1)
            tries[..., 1 : 1 + _MODES] += _steps(number, len(left), rng)
            np.clip(tries[..., 1:], -MAX_AC, MAX_AC, out=tries[..., 1:])
            sums = sums_of(self._green(tries, rows[left], columns[left]))
            fits = (sums - wanted[left, None]) % 4 == 0
            done = fits.any(1)
            found[left[done]] = tries[done, fits[done].argmax(1)]
            left = left[~done]
        return found, blocks[left]

    def _green(self, tries: Coefficients, rows: Integers, columns: Integers) -> Pixels:
        luma = decode_blocks(tries.reshape(-1, 64), self._plane.steps).reshape(len(tries), -1, 8, 8)
        if not self._chroma:
            return luma
        chroma = np.stack([band[rows, columns] for band in self._chroma], axis=-1).astype(np.int32) - 128
        green: Pixels = (
            (luma + (chroma @ _GREEN_FROM_CHROMA + 2**15 >> 16)[:, None]).clip(0, 255).astype(np.uint8)
        )
        return green


def _steps(number: int, blocks: int, rng: np.random.Generator) -> Coefficients:
    """A round's tries: single steps, then several, which a flat block's symmetry needs, then larger."""
    shape = (blocks, _TRIES_AT_ONCE, _MODES)
    signs = 2 * rng.integers(2, size=shape, dtype=np.int16) - 1
    if number < 4:
        chosen = np.arange(_MODES) == (_TRIES_AT_ONCE * number + np.arange(_TRIES_AT_ONCE))[:, None] % _MODES
    else:
        chosen = rng.random(shape) < min(0.6, number / 20)
    steps: Coefficients = signs * chosen * np.int16(1 + max(0, number - 8) // 6)
    return steps

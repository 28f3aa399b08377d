"""How much each step up or down should cost: J-UNIWARD, steered by what the quantiser rounded away."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Floats, Integers
from stegokit.carriers.jpeg.pool import Bands, Pool
from stegokit.coding.ternary import odds_at, scale_for
from stegokit.media.jpeg.compression import rounding_errors
from stegokit.media.jpeg.dct import ZIGZAG
from stegokit.media.jpeg.uniward import uniward_costs
from stegokit.media.pictures import Pixels
from stegokit.parallel import for_each, slices
from stegokit.runtime.engine import Engine

GRAPH = "estimator"
TILE = 16  # blocks a side that the network is trusted on. It sees one more all round.
TILES_AT_ONCE = 4

# Where the density of unrounded values has a log slope s, the mean rounding error is s / 12. Steps whose log
# odds are biased by s / 2 are in detailed balance, and leave the distribution of coefficients as it was.
_BIAS = 6
# Known errors do part of that work. These two were chosen against DCTR, on validation photographs.
_BIAS_WITH_PIXELS, _MOST_DISCOUNT = 2.25, 0.7
_ALWAYS_STEERED = 2**14  # blocks
_FULLY_STEERED_BITS = 4  # a block. Below that, the share steered falls as the evidence does: with the square.
_STEERED_SHARE = 0.995  # of the expected changes
_SAMPLE = 2**14
_ODD_FREQUENCIES = np.array(np.divmod(ZIGZAG, 8)) % 2  # vertical and horizontal


@dataclass(frozen=True)
class Costs:
    """Over a pool. `bias` adds to the log odds of a step up and takes from those of a step down."""

    up: Floats
    down: Floats
    bias: Floats

    def arranged(self, arrange: Callable[[Floats], Floats]) -> "Costs":
        up = arrange(self.up)
        return Costs(up, up if self.down is self.up else arrange(self.down), arrange(self.bias))

    def forbidding(self, places: Integers, upwards: NDArray[np.bool_]) -> "Costs":
        if not len(places):
            return self
        up, down = self.up.copy(), self.down.copy()
        up[places[upwards]] = down[places[~upwards]] = np.inf
        return Costs(up, down, self.bias)

    def scale_for(self, rate: float) -> float:
        count = min(self.up.size, _SAMPLE)
        sample = self.arranged(lambda flat: flat.take(np.arange(count) * flat.size // count))
        return scale_for(sample.up, sample.down, rate, sample.bias)

    def odds(self, scale: float) -> tuple[Floats, Floats]:
        return odds_at(self.up, scale, self.bias), odds_at(self.down, scale, -self.bias)


def steered_costs(pool: Pool, engine: Engine, pixels: Pixels | None, threads: int | None) -> Costs:
    """`pixels` are those that the JPEG was made from, if they are known."""
    costs, strength = _plain_costs(pool, threads), _BIAS if pixels is None else _BIAS_WITH_PIXELS
    batches = [
        (bands, corners[part])
        for bands, corners in zip(pool.components, _tiles_worth_steering(pool, costs), strict=True)
        for part in slices(len(corners), TILES_AT_ONCE)
    ]
    for_each(lambda batch: _steer(*batch, costs.bias, strength, engine), batches, threads)
    return costs if pixels is None else _side_informed(pool, costs, pixels)


def _side_informed(pool: Pool, plain: Costs, pixels: Pixels) -> Costs:
    """A step towards the unrounded value is cheaper (Holub, Fridrich and Denemark, 2014)."""
    discounts = np.empty(pool.size, np.float32)
    for bands in pool.components:
        for rows in bands.strips():
            errors = rounding_errors(pixels, bands.plane, bands.number, rows)
            bands.within(discounts)[:, rows] = 2 * errors.transpose(2, 0, 1)[bands.modes]
    discounts.clip(-_MOST_DISCOUNT, _MOST_DISCOUNT, out=discounts)
    discounts *= plain.up
    return Costs(plain.up - discounts, plain.up + discounts, plain.bias)


def _plain_costs(pool: Pool, threads: int | None) -> Costs:
    costs = np.empty(pool.size, np.float32)

    def fill(bands: Bands, rows: slice) -> None:
        bands.within(costs)[:, rows] = uniward_costs(bands.plane, rows, bands.modes)

    strips = [(bands, rows) for bands in pool.components for rows in bands.strips()]
    for_each(lambda strip: fill(*strip), strips, threads)
    return Costs(costs, costs, np.zeros(pool.size, np.float32))


def _tiles_worth_steering(pool: Pool, costs: Costs) -> list[Integers]:
    """Each component's tiles, by their first row and column. A short message pays only for the busiest."""
    scale, changes = costs.scale_for(pool.rate), []
    for bands in pool.components:
        by_block = sum(odds_at(band, scale) for band in bands.within(costs.up))
        rows, columns = (np.arange(0, length, TILE) for length in bands.plane.shape)
        changes.append(np.add.reduceat(np.add.reduceat(by_block, rows), columns, axis=1))
    ranked = np.sort(np.concatenate([each.ravel() for each in changes]))[::-1]
    blocks, bits = pool.components[0].plane.blocks, pool.rate * pool.size
    affordable = max(_ALWAYS_STEERED, blocks * (bits / blocks / _FULLY_STEERED_BITS) ** 2) // TILE**2
    enough = np.searchsorted(np.cumsum(ranked, dtype=float), _STEERED_SHARE * ranked.sum(dtype=float)) + 1
    least = ranked[int(min(affordable, enough, len(ranked))) - 1]
    return [TILE * np.argwhere(each >= least) for each in changes]


def _steer(bands: Bands, corners: Integers, bias: Floats, strength: float, engine: Engine) -> None:
    tiles = np.stack([_tile(bands, top, left) for top, left in corners.tolist()])
    steps = np.tile(bands.plane.steps.astype(np.float32)[:, None, None], (len(tiles), 1, 1, 1))
    estimates = engine.run(GRAPH, {"coefficients": tiles, "steps": steps})["errors"]
    for (top, left), errors in zip(corners.tolist(), estimates, strict=True):
        part = bands.within(bias)[:, top : top + TILE, left : left + TILE]
        part[:] = strength * errors[bands.modes, 1 : 1 + part.shape[1], 1 : 1 + part.shape[2]]


def _tile(bands: Bands, top: int, left: int) -> Floats:
    """With its border. Past the picture's edge, blocks are mirrored, which negates their odd frequencies."""
    rows, columns = np.add.outer([top, left], np.arange(-1, TILE + 1))
    down, across = bands.plane.shape
    inner_rows, inner_columns = rows.clip(0, down - 1), columns.clip(0, across - 1)
    tile = bands.plane.coefficients[inner_rows[:, None], inner_columns].astype(np.float32)
    tile[rows != inner_rows] *= 1 - 2 * _ODD_FREQUENCIES[0]
    tile[:, columns != inner_columns] *= 1 - 2 * _ODD_FREQUENCIES[1]
    return np.ascontiguousarray(tile.transpose(2, 0, 1))

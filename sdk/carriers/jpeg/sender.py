"""Choosing the steps that make a JPEG's coefficients spell a frame."""

import numpy as np
from numpy.typing import NDArray

from stegokit.carriers.jpeg import header
from stegokit.carriers.jpeg.pool import Body, Pool
from stegokit.carriers.jpeg.steering import Costs
from stegokit.crypto.frames import Frame
from stegokit.media.jpeg.coefficients import MAX_AC
from stegokit.parallel import for_each, slices

_BLOCKS_AT_ONCE = 64


def choose_steps(
    pool: Pool, costs: Costs, frame: Frame, sealed: bytes, threads: int | None
) -> NDArray[np.int8] | None:
    """What to add to the pool, or None if the coder had to push a coefficient out of range."""
    values, steps, plane = pool.values(), np.zeros(pool.size, np.int8), pool.components[0].plane
    at_limit = np.flatnonzero(np.abs(values) >= MAX_AC - 1)
    costs = costs.forbidding(at_limit, values[at_limit] > 0)

    busiest = header.header_blocks(plane)
    assert busiest is not None
    header_pool = header.HeaderPool(frame.key, plane, busiest)
    own = costs.arranged(lambda flat: flat[header_pool.places, None])
    odds = own.odds(own.scale_for(header.CODE.bits / header.CODE.length))
    steps[header_pool.places, None] = header.CODE.steps(
        header_pool.values(), *odds, frame.header_bits[:, None]
    )

    body, scale = Body(pool, frame, header_pool.places), costs.scale_for(pool.rate)
    message = pool.code.as_bits(sealed, frame.keystream("filling").bits)
    table, costs = body.values(values), costs.arranged(body.table)

    def code(columns: slice) -> None:
        odds = costs.arranged(lambda each: each[:, columns]).odds(scale)
        found = pool.code.steps(table[:, columns], *odds, message[:, columns])
        moved = np.flatnonzero(found != 0)
        rows, within = np.divmod(moved, found.shape[1])
        steps[body.places(rows, columns.start + within)] = found.take(moved)

    for_each(code, slices(pool.code.blocks, _BLOCKS_AT_ONCE), threads)
    is_pushed_out = (steps[at_limit] != 0) & (np.abs(values[at_limit] + steps[at_limit]) > MAX_AC)
    return None if is_pushed_out.any() else steps

"""The tokens of a progressive scan (T.81 annex G), with runs cut where libjpeg cuts them."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Integers
from stegokit.media.jpeg import dc
from stegokit.media.jpeg.bitstream import RAW_BIT, RESTART, Tokens, sizes_of
from stegokit.media.jpeg.huffman import SIXTEEN_ZEROS
from stegokit.media.jpeg.structure import Scan
from stegokit.parallel import slices

_LONGEST_RUN = 0x7FFF  # of blocks whose band one symbol ends
_MOST_WAITING_BITS = 937  # libjpeg ends a run once more correction bits than this wait for it
_TOKENS_AT_ONCE = 2**15


def scan_tokens(scan: Scan, blocks: NDArray[np.int16]) -> Iterator[Tokens]:
    order = scan.block_order()
    interval = scan.interval_blocks(len(order))
    restarts = np.append(np.arange(interval, len(order), interval), len(order))
    if scan.band.start > 0:
        tokens = _ac_tokens(scan, blocks[order, scan.band], restarts)
    else:
        tokens = _dc_tokens(scan, blocks[order, 0] >> scan.low_bit).inserted(restarts, RESTART)
    for part in slices(len(tokens.kinds), _TOKENS_AT_ONCE):
        yield Tokens(tokens.kinds[part], tokens.values[part])


def _dc_tokens(scan: Scan, values: NDArray[np.int16]) -> Tokens:
    if scan.refines:
        return Tokens(np.full(len(values), RAW_BIT, np.int16), values & 1)
    steps = dc.differences(scan, values)
    return Tokens(np.resize(256 * np.array(scan.owners, np.int16), len(steps)) + sizes_of(steps), steps)


def _ac_tokens(scan: Scan, band: NDArray[np.int16], restarts: Integers) -> Tokens:
    """A coefficient is new in the first scan that finds it nonzero. Later ones send it a correction bit."""
    count, width = band.shape
    places = np.flatnonzero(np.abs(band) >> scan.low_bit != 0).astype(np.int32)
    values, block = band.take(places), places // width
    magnitudes = np.abs(values) >> scan.low_bit
    is_new = (magnitudes == 1) | (not scan.refines)
    new_until = np.arange(count, dtype=np.int32) * width  # the place after each block's last new coefficient
    np.maximum.at(new_until, block[is_new], places[is_new] + 1)
    in_tail = places >= new_until[block]

    # Zeros are counted from the last new coefficient, or from the start of the block.
    opens_count = np.diff(block, prepend=-1) > 0
    gaps = np.where(opens_count, places - block * width, np.diff(places, prepend=np.int32(0)) - 1)
    opens_count[1:] |= is_new[:-1]
    zeros = np.cumsum(gaps, dtype=np.int32)
    zeros -= np.maximum.accumulate((zeros - gaps) * opens_count)
    sixteens = ((zeros >> 4) - ((zeros - gaps) >> 4)) * ~in_tail
    kinds = np.where(is_new, (zeros & 15) << 4 | sizes_of(magnitudes), RAW_BIT).astype(np.int16)
    sent = np.where(is_new, np.sign(values) * magnitudes, magnitudes & 1).astype(np.int16)

    run_ends, run_lengths = _runs(
        new_until - np.arange(count) * width, width, np.bincount(block[in_tail], minlength=count), restarts
    )
    long_gaps = np.repeat(np.flatnonzero(sixteens), sixteens[sixteens > 0])
    # What is inserted at one place keeps the order of these keys.
    after_blocks = np.concatenate([run_ends, restarts])
    order = np.argsort(
        np.concatenate([3 * run_ends, 3 * restarts + 1, 3 * block[long_gaps] + 2]), kind="stable"
    )
    before = np.concatenate([np.searchsorted(block, after_blocks), long_gaps])[order]
    run_symbols = (sizes_of(run_lengths) - 1) << 4
    extra = np.concatenate(
        [run_symbols, np.full(len(restarts), RESTART), np.full(len(long_gaps), SIXTEEN_ZEROS)]
    )
    extra_values = np.pad(run_lengths, (0, len(extra) - len(run_lengths)))
    return _symbols_first(
        np.insert(kinds, before, extra[order]), np.insert(sent, before, extra_values[order])
    )


def _runs(
    filled: Integers, width: int, waiting_bits: Integers, restarts: Integers
) -> tuple[Integers, NDArray[np.int16]]:
    """Runs of blocks whose bands one symbol ends: the block after each, and its length.

    `filled` is how far into each block its new coefficients reach.
    """
    is_open = filled < width
    continues = np.append(is_open & (filled == 0), False)
    continues[1:] &= is_open
    continues[0] = continues[restarts] = False
    starts = np.flatnonzero(is_open & ~continues[:-1])
    ends = np.flatnonzero(is_open & ~continues[1:]) + 1
    waited = np.append(0, np.cumsum(waiting_bits))
    too_long = (ends - starts > _LONGEST_RUN) | (waited[ends] - waited[starts] > _MOST_WAITING_BITS)
    cuts = []
    for cut, end in zip(starts[too_long].tolist(), ends[too_long].tolist(), strict=True):
        while (
            cut := min(
                cut + _LONGEST_RUN, int(waited.searchsorted(waited[cut] + _MOST_WAITING_BITS, "right"))
            )
        ) < end:
            cuts.append(cut)
    starts, ends = (np.sort(np.append(edges, np.array(cuts, np.int64))) for edges in (starts, ends))
    return ends, (ends - starts).astype(np.int16)


def _symbols_first(kinds: NDArray[np.int16], values: NDArray[np.int16]) -> Tokens:
    """Move each symbol ahead of the correction bits of the coefficients that it passes."""
    symbols = np.flatnonzero(kinds != RAW_BIT)
    sources = np.arange(-1, len(kinds) - 1)
    sources[np.append(0, symbols[:-1] + 1)] = symbols
    return Tokens(kinds[sources], values[sources])

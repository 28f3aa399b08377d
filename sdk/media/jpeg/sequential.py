"""Reading and writing a sequential scan, which holds each of its blocks whole."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Integers
from stegokit.media.jpeg import dc
from stegokit.media.jpeg.bitstream import RESTART, Tokens, count_restarts, sizes_of, unstuff
from stegokit.media.jpeg.huffman import SIXTEEN_ZEROS
from stegokit.media.jpeg.lanes import Lanes
from stegokit.media.jpeg.lookups import SymbolReader
from stegokit.media.jpeg.structure import Component, Scan
from stegokit.parallel import slices

_MOST_BLOCK_BYTES = 512  # 64 symbols of 31 bits, every byte stuffed, and a restart marker
_BLOCKS_AT_ONCE = 1024  # small enough for the cache


def read_scan(scan: Scan, blocks: NDArray[np.int16], modes: Mapping[Component, int]) -> int:
    """Fill the scan's blocks, each up to its component's last mode.

    Returns the bit that pads the scan to a whole byte: T.81 asks for 1, and some cameras write 0.
    """
    order = scan.block_order()
    interval = scan.interval_blocks(len(order))
    last_interval = (len(order) - 1) // interval
    stream, edges = unstuff(scan.coded[: _MOST_BLOCK_BYTES * len(order)], last_interval + 1)
    lanes = _lanes(scan, stream, edges, modes)
    _fill(scan, lanes, blocks, order, interval)
    end = lanes.position_after(last_interval, len(order) - last_interval * interval)
    return stream[end // 8] & 1 if end % 8 else 1


def read_top(scan: Scan, blocks: NDArray[np.int16], modes: Mapping[Component, int], share: float) -> int:
    """The same for the blocks in the first `share` of the scan's bytes. Returns their whole rows of MCUs."""
    order, mcu_blocks = scan.block_order(), len(scan.owners)
    interval = scan.interval_blocks(len(order))
    coded = scan.coded[: int(share * min(len(scan.coded), _MOST_BLOCK_BYTES * len(order)))].rstrip(b"\xff")
    whole_intervals = min(count_restarts(coded), (len(order) - 1) // interval)
    lanes = _lanes(scan, *unstuff(coded, whole_intervals + 1), modes)
    found = whole_intervals * interval + min(interval, lanes.blocks_in_last_interval())
    if len(order := order[: found // mcu_blocks * mcu_blocks]):
        _fill(scan, lanes, blocks, order, interval)
    return len(order) // len(scan.block_order(1))


def _lanes(scan: Scan, stream: bytes, edges: Integers, modes: Mapping[Component, int]) -> Lanes:
    mcu = [
        (scan.dc_tables[owner], scan.ac_tables[owner], modes[scan.components[owner]]) for owner in scan.owners
    ]
    return Lanes(SymbolReader(stream, mcu), edges)


def _fill(scan: Scan, lanes: Lanes, blocks: NDArray[np.int16], order: Integers, interval: int) -> None:
    lanes.write_to(blocks, order, interval)
    blocks[order, 0] = dc.running_sums(scan, blocks[order, 0])


def scan_tokens(scan: Scan, blocks: NDArray[np.int16]) -> Iterator[Tokens]:
    order = scan.block_order()
    dc_differences = dc.differences(scan, blocks[order, 0])
    dc_tables = np.resize(256 * np.array(scan.owners, np.int16), len(order))
    interval = scan.interval_blocks(len(order))
    ends_interval = np.arange(1, len(order) + 1) % interval == 0
    ends_interval[-1] = True
    for part in slices(len(order), _BLOCKS_AT_ONCE):
        some = blocks.take(order[part], axis=0)
        some[:, 0] = dc_differences[part]
        sent = some != 0
        sent[:, 0] = sent[:, 63] = True  # a zero in the last place stands for the end of the block
        places = np.flatnonzero(sent)
        values, within = some.take(places), places.astype(np.int16) & 63
        starts = np.flatnonzero(within == 0)
        ends = np.append(starts[1:], len(places))
        runs = np.diff(within, prepend=np.int16(0)) - np.int16(1)
        runs[starts] = 0
        runs *= values != 0
        tables = np.repeat(dc_tables[part] + np.int16(256 * len(scan.dc_tables)), ends - starts)
        tables[starts] = dc_tables[part]
        tokens = Tokens(tables + ((runs & 15) << 4) + sizes_of(values), values)
        long_runs = np.flatnonzero(runs > 15)
        long_runs = np.repeat(long_runs, runs[long_runs] >> 4)
        restarts = ends[ends_interval[part]]
        extra = np.concatenate([np.full(len(restarts), RESTART, np.int16), tables[long_runs] + SIXTEEN_ZEROS])
        yield tokens.inserted(np.concatenate([restarts, long_runs]), extra)

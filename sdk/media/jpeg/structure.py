"""What a JPEG's headers say: its components, its scans, and where each scan's blocks are stored.

All of a picture's blocks are rows of one array: component after component, each in raster order and padded
to whole MCUs (minimum coded units, the groups of blocks in which a scan interleaves its components).
"""

import struct
from dataclasses import dataclass

import numpy as np

from stegokit.arrays import Integers
from stegokit.errors import InputError
from stegokit.media.jpeg.huffman import HuffmanTable, parse_tables
from stegokit.media.jpeg.segments import (
    DHT,
    DQT,
    DRI,
    SOF_BASELINE,
    SOF_EXTENDED,
    SOF_PROGRESSIVE,
    SOS,
    JpegError,
    Segment,
    TruncatedError,
    damaged,
    split,
)
from stegokit.media.limits import check_size

_UNSUPPORTED = {
    0xC3: "lossless coding",
    **dict.fromkeys((0xC5, 0xC6, 0xC7, 0xDE), "hierarchical coding"),
    **dict.fromkeys((0xC9, 0xCA, 0xCB, 0xCC, 0xCD, 0xCE, 0xCF), "arithmetic coding"),
}
_MAX_SCANS = 256
_MAX_MCU_BLOCKS = 10
_UNSENT = -1


@dataclass(frozen=True)
class Component:
    identifier: int
    table: int  # the number of its quantisation table
    sampling: tuple[int, int]  # blocks down and across an MCU
    shape: tuple[int, int]  # blocks down and across the picture
    padded_shape: tuple[int, int]
    first_block: int

    def block_numbers(self) -> Integers:
        rows, columns = self.padded_shape
        return np.arange(self.first_block, self.first_block + rows * columns).reshape(rows, columns)


@dataclass(frozen=True)
class Scan:
    position: int  # among the file's segments
    coded: bytes
    components: tuple[Component, ...]
    dc_tables: tuple[HuffmanTable, ...]  # one for each component, or none if the scan needs none
    ac_tables: tuple[HuffmanTable, ...]
    band: slice  # of zigzag positions
    refines: bool  # adds one bit to what earlier scans sent
    low_bit: int
    restart_interval: int  # in MCUs

    @property
    def owners(self) -> list[int]:
        """For each block of an MCU, which of the scan's components it belongs to."""
        if len(self.components) == 1:
            return [0]
        sizes = [each.sampling[0] * each.sampling[1] for each in self.components]
        return [owner for owner, size in enumerate(sizes) for _ in range(size)]

    def block_order(self, mcu_rows: int | None = None) -> Integers:
        """The numbers of the blocks that the scan holds, in its order, down to so many rows of MCUs."""
        if len(self.components) == 1:  # such a scan has no padding blocks
            only = self.components[0]
            visible = only.block_numbers()[: only.shape[0], : only.shape[1]]
            return visible[: mcu_rows and mcu_rows * only.sampling[0]].ravel()
        parts = []
        for each in self.components:
            down, across = each.sampling
            mcus = each.block_numbers().reshape(-1, down, each.padded_shape[1] // across, across)[:mcu_rows]
            parts.append(mcus.swapaxes(1, 2).reshape(-1, down * across))
        return np.hstack(parts).ravel()

    def interval_blocks(self, blocks: int) -> int:
        """How many of the scan's `blocks` lie between restart markers."""
        return min(blocks, self.restart_interval * len(self.owners) or blocks)


class Structure:
    """A parsed file, with its scans still coded. Raises `JpegError` unless they amount to a whole picture."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.segments, self.trailer = split(data)
        self.components: list[Component] = []
        self.scans: list[Scan] = []
        self.huffman_tables: dict[int, list[HuffmanTable]] = {}  # by the position of their segment
        self.steps: dict[Component, Integers] = {}  # 64 quantisation steps, in zigzag order
        self._current_steps: dict[int, Integers] = {}
        self._current_tables: dict[int, HuffmanTable] = {}
        self._lowest_sent: dict[Component, Integers] = {}
        self._restart_interval = 0
        for position, segment in enumerate(self.segments):
            try:
                self._read(position, segment)
            except (struct.error, ValueError, IndexError) as error:
                if isinstance(error, InputError):
                    raise
                raise damaged("a header is cut short") from error
        if not self.scans or any(bits.any() for bits in self._lowest_sent.values()):
            raise TruncatedError
        # Each block takes a bit at least. This keeps a tiny file from claiming a huge array.
        if 8 * len(data) < sum(each.shape[0] * each.shape[1] for each in self.components):
            raise TruncatedError

    @property
    def block_count(self) -> int:
        return sum(each.padded_shape[0] * each.padded_shape[1] for each in self.components)

    def _read(self, position: int, segment: Segment) -> None:
        if segment.marker in _UNSUPPORTED:
            raise _unsupported(_UNSUPPORTED[segment.marker])
        if segment.marker in (SOF_BASELINE, SOF_EXTENDED, SOF_PROGRESSIVE):
            self._read_frame(segment)
        elif segment.marker == DQT:
            self._read_steps(segment.body)
        elif segment.marker == DHT:
            self.huffman_tables[position] = parse_tables(segment.body)
            self._current_tables |= {table.name: table for table in self.huffman_tables[position]}
        elif segment.marker == DRI:
            (self._restart_interval,) = struct.unpack(">H", segment.body)
        elif segment.marker == SOS:
            self._read_scan(position, segment)
        elif not segment.is_metadata:
            raise damaged(f"it has an unknown marker, {segment.marker:#x}")

    def _read_frame(self, segment: Segment) -> None:
        depth, height, width, count = struct.unpack_from(">BHHB", segment.body)
        if depth != 8:
            raise _unsupported(f"{depth} bits a sample")
        fields = list(struct.iter_unpack("BBB", segment.body[6:]))
        samplings = [(both & 15, both >> 4) for _, both, _ in fields]
        valid = all(1 <= factor <= 4 for sampling in samplings for factor in sampling)
        if self.components or not (valid and height * width and count == len(fields) and count in (1, 3, 4)):
            raise damaged("its frame header is invalid")
        check_size(width, height)
        self.size, self.progressive = (width, height), segment.marker == SOF_PROGRESSIVE
        most_down, most_across = map(max, zip(*samplings, strict=True))
        self.mcu_shape = most_down, most_across
        self.mcu_rows, mcu_columns = -(-height // (8 * most_down)), -(-width // (8 * most_across))
        for (identifier, _, table), (down, across) in zip(fields, samplings, strict=True):
            shape = -(-height * down // (8 * most_down)), -(-width * across // (8 * most_across))
            padded_shape = self.mcu_rows * down, mcu_columns * across
            component = Component(identifier, table, (down, across), shape, padded_shape, self.block_count)
            self.components.append(component)
            self._lowest_sent[component] = np.full(64, _UNSENT)

    def _read_steps(self, body: bytes) -> None:
        while body:
            steps = np.frombuffer(body, ">u2" if body[0] >> 4 else "u1", 64, offset=1)
            self._current_steps[body[0] & 15] = steps.astype(np.int64)
            body = body[1 + steps.nbytes :]

    def _read_scan(self, position: int, segment: Segment) -> None:
        selectors = list(struct.iter_unpack("BB", segment.body[1:-3]))
        first, last, bits = segment.body[-3:] if self.components and self.progressive else (0, 63, 0)
        band, high_bit, low_bit = slice(first, last + 1), bits >> 4, bits & 15
        unused, components = list(self.components), []
        for identifier, _ in selectors:
            matches = [each for each in unused if each.identifier == identifier]
            if not matches:
                raise damaged("a scan names an unknown component")
            components.append(unused.pop(unused.index(matches[0])))
        if not components or len(components) != segment.body[0]:
            raise damaged("a scan's header is invalid")
        if self.progressive and not (last == 0 == first or (0 < first <= last < 64 and len(components) == 1)):
            raise damaged("a scan's band is invalid")
        for component in components:
            self._note_progress(component, band, high_bit, low_bit)
        dc_tables = tuple(self._table(min(both >> 4, 4)) for _, both in selectors if first == 0 == high_bit)
        ac_tables = tuple(self._table(0x10 | both & 15) for _, both in selectors if last > 0)
        scan = Scan(
            position,
            segment.coded,
            tuple(components),
            dc_tables,
            ac_tables,
            band,
            high_bit > 0,
            low_bit,
            self._restart_interval,
        )
        if len(scan.owners) > _MAX_MCU_BLOCKS or len(self.scans) == _MAX_SCANS:
            raise damaged("it has too many scans, or too many blocks in an MCU")
        self.scans.append(scan)

    def _note_progress(self, component: Component, band: slice, high_bit: int, low_bit: int) -> None:
        """Each bit of each coefficient is sent once, from the top down."""
        sent = self._lowest_sent[component][band]
        if (sent != (high_bit or _UNSENT)).any() or low_bit > 13 or high_bit not in (0, low_bit + 1):
            raise damaged("its scans overlap, or are out of order")
        sent[:] = low_bit
        steps = self.steps.get(component, self._current_steps.get(component.table))
        if steps is None or not steps.all():
            raise damaged("a quantisation table is missing or holds a zero")
        self.steps[component] = steps

    def _table(self, name: int) -> HuffmanTable:
        if name not in self._current_tables:
            raise damaged("a Huffman table is missing")
        return self._current_tables[name]


def _unsupported(feature: str) -> JpegError:
    return JpegError(f"The JPEG uses {feature}, and stegokit changes only 8-bit Huffman-coded ones.")

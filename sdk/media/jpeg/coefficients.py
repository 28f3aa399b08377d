"""A JPEG's quantised DCT coefficients, and the file that holds them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from stegokit.arrays import Integers
from stegokit.media.jpeg import progressive_reading, progressive_writing, sequential
from stegokit.media.jpeg.bitstream import TOKEN_KINDS, Tokens, pack
from stegokit.media.jpeg.huffman import HuffmanTable, fit_table
from stegokit.media.jpeg.lookups import INVALID
from stegokit.media.jpeg.multi_picture import with_trailer
from stegokit.media.jpeg.segments import Segment, damaged
from stegokit.media.jpeg.structure import Component, Structure

Coefficients = NDArray[np.int16]
MAX_AC = 1023  # the largest magnitude that an 8-bit JPEG may hold


@dataclass(frozen=True)
class Plane:
    """One colour component."""

    coefficients: Coefficients  # blocks down by blocks across by 64, in zigzag order
    steps: Integers  # the 64 quantisation steps, in the same order
    subsampling: tuple[int, int] = (1, 1)  # pixels down and across for each sample

    @property
    def shape(self) -> tuple[int, int]:
        return self.coefficients.shape[0], self.coefficients.shape[1]

    @property
    def blocks(self) -> int:
        return self.shape[0] * self.shape[1]


class Jpeg:
    """Change the coefficients of `planes` in place, and write the file again.

    A reader that needs only a part saves time by saying so, and must not use or write the rest. `share` is
    how much of each scan to read, and the attribute `mcu_rows` then says how many rows of MCUs that gave.
    `modes` is the last zigzag position that is needed of each component.
    Raises `JpegError` for a file that is damaged, or is not in 8-bit Huffman coding.
    """

    def __init__(self, source: bytes | Structure, share: float = 1, modes: Sequence[int] = (63,) * 4) -> None:
        self.structure = structure = source if isinstance(source, Structure) else Structure(source)
        wanted = dict(zip(structure.components, modes, strict=False))
        width = 64 if structure.progressive else min(64, max(modes) + 2)
        self._blocks = np.zeros((structure.block_count + 1, width), np.int16)  # a spare one, for `Lanes`
        self.planes = [self._plane(component) for component in structure.components]
        self.share, self.modes, self.mcu_rows, self._padding_bit = share, modes, structure.mcu_rows, 1
        if structure.progressive:
            self.mcu_rows = math.ceil(share * structure.mcu_rows)
        for scan in structure.scans:
            if not structure.progressive and share < 1:
                self.mcu_rows = min(self.mcu_rows, sequential.read_top(scan, self._blocks, wanted, share))
            elif not structure.progressive:
                self._padding_bit &= sequential.read_scan(scan, self._blocks, wanted)
            elif scan.band.start == 0 or wanted[scan.components[0]]:  # later scans rest on all earlier ones
                progressive_reading.read_scan(scan, self._blocks, scan.block_order(self.mcu_rows))
        if share == 1 and self._blocks[:-1].min() == INVALID:
            raise damaged("a scan holds an invalid code")

    def _plane(self, component: Component) -> Plane:
        (rows, columns), (down, across) = component.padded_shape, component.shape
        padded = self._blocks[component.first_block :][: rows * columns].reshape(rows, columns, -1)
        (most_down, most_across), (own_down, own_across) = self.structure.mcu_shape, component.sampling
        subsampling = most_down // own_down, most_across // own_across
        return Plane(padded[:down, :across], self.structure.steps[component], subsampling)

    def nonzero_ac(self) -> int:
        planes = [plane.coefficients for plane in self.planes]
        return sum(int(np.count_nonzero(each)) - int(np.count_nonzero(each[..., 0])) for each in planes)

    def to_bytes(self) -> bytes:
        """The file as it was, around the present coefficients."""
        return with_trailer(self.segments(), self.structure)

    def segments(self, *, refit: bool = False) -> list[Segment]:
        """The file's segments, with its scans coded afresh.

        A Huffman table is replaced if it lacks a symbol. With `refit`, so is any that was fitted to the old
        coefficients, since a table that nearly fits would show that they changed.
        """
        structure = self.structure
        tokenise = progressive_writing.scan_tokens if structure.progressive else sequential.scan_tokens
        tokens = [list(tokenise(scan, self._blocks)) for scan in structure.scans]
        fitted = {
            table: fit_table(table.name, counts)
            for table, counts in self._symbol_counts(tokens).items()
            if (refit and table.is_fitted) or counts[table.codes()[1] == 0].any()
        }
        segments = list(structure.segments)
        for position, tables in structure.huffman_tables.items():
            body = b"".join(fitted.get(table, table).to_bytes() for table in tables)
            segments[position] = replace(segments[position], body=body)
        for scan, chunks in zip(structure.scans, tokens, strict=True):
            tables = [fitted.get(table, table) for table in scan.dc_tables + scan.ac_tables]
            coded = pack(chunks, tables, self._padding_bit)
            segments[scan.position] = replace(segments[scan.position], coded=coded)
        return segments

    def _symbol_counts(self, tokens: list[list[Tokens]]) -> dict[HuffmanTable, Integers]:
        totals: dict[HuffmanTable, Integers] = defaultdict(lambda: np.zeros(256, np.int64))
        for scan, chunks in zip(self.structure.scans, tokens, strict=True):
            counts = np.sum([np.bincount(each.kinds, minlength=TOKEN_KINDS) for each in chunks], axis=0)
            for place, table in enumerate(scan.dc_tables + scan.ac_tables):
                totals[table] += counts[256 * place : 256 * (place + 1)]
        return totals

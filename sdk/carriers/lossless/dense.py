"""A long message: the networks write up to three coded bits in every sample, page by page."""

import numpy as np
from numpy.typing import NDArray

from stegokit.carriers.lossless.canvas import Canvas, Page, Pagination, from_planes, to_planes
from stegokit.carriers.lossless.samples import header_positions_to_flip, keyed_header_positions, step
from stegokit.crypto.frames import Frame, as_signs
from stegokit.media.pictures import Pixels
from stegokit.parallel import in_threads
from stegokit.runtime.engine import Engine

Planes = NDArray[np.int8]


class DenseBody:
    def __init__(self, frame: Frame, pagination: Pagination, engine: Engine, threads: int | None) -> None:
        self._frame, self._pagination, self._settings = frame, pagination, pagination.settings
        self._engine, self._threads = engine, threads
        self._pages = pagination.pages(frame.body_bytes)
        self._header_positions = keyed_header_positions(frame, pagination.samples)
        self._sent: dict[int, Pixels] = {}  # each page's coded bits, packed
        self._right: dict[int, tuple[int, int]] = {}  # for each page: bits read back right, and bits sent

    @property
    def raw_accuracy(self) -> float:
        """After `write` and `read`: the share of coded bits that needed no correction."""
        right, total = map(sum, zip(*self._right.values(), strict=True))
        return float(right / total)

    def write(self, body: bytes, samples: Pixels) -> None:
        """Change the samples to hold the body and its header."""
        sent = in_threads(lambda page: self._write_page(page, body, samples), self._pages, self._threads)
        self._sent = {page.number: bits for page, bits in zip(self._pages, sent, strict=True)}
        wrong = header_positions_to_flip(samples, self._frame, self._header_positions)
        step(samples, wrong, self._frame.keystream("handle signs").bits(len(wrong)) == 1)

    def read(self, samples: Pixels, margin: float = 0) -> bytes:
        """For the self-check after `write`, `margin` moves each LLR away from the bit that was sent."""
        parts = in_threads(lambda page: self._read_page(page, samples, margin), self._pages, self._threads)
        return b"".join(parts)

    def _write_page(self, page: Page, body: bytes, samples: Pixels) -> Pixels:
        canvas = Canvas(self._pagination, page, self._frame, self._header_positions)
        coded = self._frame.protect(body[page.body], canvas.coded_bits, page.number)
        packed, bits, pixels = (
            np.packbits(coded),
            np.zeros(canvas.positions.shape, np.int8),
            canvas.gather(samples),
        )
        if not self._settings.keyed:  # such a network has only ever seen full planes
            bits.ravel()[:] = as_signs(self._frame.keystream("filler", page.number).bits(bits.size))
        bits[canvas.positions] = as_signs(coded)
        for rows, columns in canvas.tiles():
            tile, key = pixels[rows, columns], canvas.key[rows, columns]
            from_planes(self._run("encoder", cover=tile, bits=bits[:, rows, columns], key=key), tile)
        canvas.scatter(pixels, samples)
        return packed

    def _read_page(self, page: Page, samples: Pixels, margin: float) -> bytes:
        canvas = Canvas(self._pagination, page, self._frame, self._header_positions)
        # A fraction must be subtracted before the LLRs are rounded.
        pixels, planes = (
            canvas.gather(samples),
            np.zeros(canvas.positions.shape, "f4" if margin % 1 else "i1"),
        )
        for rows, columns in canvas.tiles():
            tile, key = pixels[rows, columns], canvas.key[rows, columns]
            from_planes(self._run("decoder", stego=tile, key=key), planes[:, rows, columns])
        llrs = planes[canvas.positions]
        if margin:
            sent = np.unpackbits(self._sent[page.number], count=len(llrs))
            self._right[page.number] = int(np.count_nonzero((llrs < 0) == sent.view(bool))), len(llrs)
            llrs = llrs - margin * as_signs(sent)
            llrs = np.rint(llrs).astype(np.int8) if margin % 1 else llrs
        return self._frame.recover(llrs, page.body.stop - page.body.start, page.number)

    def _run(self, graph: str, **tiles: Pixels | Planes) -> NDArray[np.float32]:
        inputs = {
            name: to_planes(tile, self._settings.multiple)[:, : self._settings.depth if name == "bits" else 3]
            for name, tile in tiles.items()
            if name != "key" or self._settings.keyed
        }
        (output,) = self._engine.run(graph, inputs).values()
        return output

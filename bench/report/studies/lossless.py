"""What the study of a lossless cover model adds: two more kinds of message, and the paper's claims."""

from collections.abc import Iterator

from stegokit import LosslessCodec
from stegokit.bench.report.rows import Row
from stegokit.bench.report.studies.cover import CoverStudy

# Bit planes, PSNR and bit accuracy, for raw bits in floating-point pictures.
_PAPER = ((1.0, 51.0, 0.98), (2.0, 44.8, 0.87), (3.0, 42.1, 0.60))


class LosslessStudy(CoverStudy, serves=LosslessCodec):
    def more_quality_rows(self) -> Iterator[Row]:
        corners = (photo.pixels[:512, :512] for photo in self.chosen)
        if squares := [self.cover(each) for each in corners if each.shape[:2] == (512, 512)]:
            yield self.quality_row("100 bytes in 512x512", squares, [100] * len(squares))
        lengths = [int(self.rng.integers(self.codec.capacity(cover) + 1)) for cover in self.covers]
        yield self.quality_row("random lengths", self.covers, lengths)
        for bpp, decibels, accuracy in _PAPER:
            yield {"method": "the paper's claim", "bpp": bpp, "psnr_db": decibels, "raw_accuracy": accuracy}

"""CLPSTNet: a message in a photograph that is saved without loss."""

import zlib
from contextlib import suppress

from stegokit.caching import cached_property
from stegokit.carriers.cover import CoverCodec, Request
from stegokit.carriers.lossless import block_sums
from stegokit.carriers.lossless.canvas import ClpstnetSettings, Pagination
from stegokit.carriers.lossless.decoded_jpeg import DETECTABLE, hide_in_decoded_jpeg
from stegokit.carriers.lossless.dense import DenseBody
from stegokit.carriers.lossless.samples import (
    as_grey,
    count_samples,
    read_header,
    visible_samples,
    with_samples,
)
from stegokit.carriers.lossless.sparse import SparseBody
from stegokit.carriers.lossless.tiled_body import TiledBody
from stegokit.carriers.lossless.tiles import Tiling
from stegokit.carriers.results import Diagnostics, StegoImage
from stegokit.carriers.spec import CarrierSpec
from stegokit.crypto.compression import Payload
from stegokit.crypto.frames import Frame
from stegokit.crypto.keys import Key
from stegokit.errors import CapacityError, NoMessageError
from stegokit.media.formats import LOSSLESS_FORMATS, Output
from stegokit.media.pictures import Picture
from stegokit.media.source import Source

_ATTEMPTS_UNPADDED = 3
# Subtracted from each LLR during the self-check. Engines differ by less than the narrow margin. Export
# requires the wide one, which leaves room for covers that are harder than those it tried.
_WIDE_MARGIN, _NARROW_MARGIN = 1, 0.25


class LosslessCodec(CoverCodec):
    """A long message in a photograph whose every pixel reaches the receiver unchanged."""

    spec = CarrierSpec(
        family="clpstnet", reads="pixels", formats=LOSSLESS_FORMATS, survives=("resaving",), search_cost=1
    )
    _attempts = 6

    @property
    def _graph_threads(self) -> int:
        return 1

    @cached_property
    def settings(self) -> ClpstnetSettings:
        return self.bundle.settings(ClpstnetSettings)

    def _capacity(self, cover: Source, output: Output) -> int:
        return max(0, self._pagination(as_grey(cover.picture) or cover.picture).room(self.settings.fill))

    def _embed(self, request: Request) -> StegoImage:
        cover, key = request.cover.picture, request.key
        picture = as_grey(cover) or cover
        pagination = self._pagination(picture)
        room = pagination.room(self.settings.fill)
        if room < 0:
            raise CapacityError("This cover has too few visible pixels for any message: use a larger one.", 0)
        payload = request.payload(room)
        fill = len(payload.data) / max(1, room)
        if self.settings.keyed and (decoded := hide_in_decoded_jpeg(request.cover, payload, key)):
            diagnostics = Diagnostics(used_networks=False, fill=fill, raw_accuracy=1.0)
            return StegoImage(decoded, self.name, request.output, diagnostics)
        caution = DETECTABLE if request.cover.is_jpeg and self.settings.keyed else ""
        for attempt in range(1, self._attempts + 1):
            # A briefly trained decoder can read some lengths worse than the full one, which export checked.
            pads = attempt > _ATTEMPTS_UNPADDED and not self.settings.tiled
            sent = _padded(payload, room) if pads else payload
            samples, frame = visible_samples(picture).copy(), Frame.fresh(key, self.settings.label, sent)
            body = self._body(frame, picture, pagination, attempt)
            body.write(frame.seal(sent), samples)
            with suppress(NoMessageError):
                found = frame.unseal(
                    body.read(samples, _WIDE_MARGIN if attempt == 1 else _NARROW_MARGIN)
                    if isinstance(body, DenseBody)
                    else body.read(samples)
                )
                if found == request.message and read_header(samples) == frame.header:
                    diagnostics = Diagnostics(
                        attempt,
                        used_networks=not isinstance(body, SparseBody),
                        fill=fill,
                        raw_accuracy=1.0 if isinstance(body, SparseBody) else body.raw_accuracy,
                        caution=body.caution if isinstance(body, TiledBody) else caution,
                    )
                    return StegoImage(with_samples(cover, samples), self.name, request.output, diagnostics)
        raise CapacityError(
            f"{self.name} could not make this cover hold the message: try a shorter one, or another cover."
        )

    def _read(self, source: Source, key: Key) -> bytes:
        picture = source.picture
        with suppress(NoMessageError):
            return self._extract(picture, key)
        if (grey := as_grey(picture)) is not None:
            with suppress(NoMessageError):
                return self._extract(grey, key)
        if self.settings.tiled:
            raise NoMessageError
        return block_sums.read_message(picture, key)

    def _extract(self, picture: Picture, key: Key) -> bytes:
        samples, pagination = visible_samples(picture), self._pagination(picture)
        frame = Frame.read(
            key, self.settings.label, read_header(samples), pagination.room(self.settings.depth)
        )
        return frame.unseal(self._body(frame, picture, pagination).read(samples))

    def _pagination(self, picture: Picture) -> Pagination | Tiling:
        if self.settings.tiled:
            return Tiling(self.settings, picture)
        return Pagination(self.settings, count_samples(picture), picture.size[0])

    def _body(
        self, frame: Frame, picture: Picture, pagination: Pagination | Tiling, attempt: int = 1
    ) -> DenseBody | SparseBody | TiledBody:
        if isinstance(pagination, Tiling):
            return TiledBody(frame, pagination, self.engine, self.threads, attempt)
        if self.settings.keyed and SparseBody.suits(frame, pagination.samples):
            return SparseBody(frame, picture, self.threads)
        return DenseBody(frame, pagination, self.engine, self.threads)


def _padded(payload: Payload, length: int) -> Payload:
    """The same message in `length` bytes, if possible. Receivers ignore what follows a DEFLATE stream."""
    stream = payload.data
    if not payload.compressed:
        storer = zlib.compressobj(level=0, wbits=-zlib.MAX_WBITS)
        stream = storer.compress(stream) + storer.flush()
    return Payload(stream.ljust(length, b"\0"), compressed=True) if len(stream) <= length else payload

"""CLPSTNet: a message in a photograph that is saved without loss."""

import zlib
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

from stegokit.caching import cached_property
from stegokit.carriers.cover import CoverCodec, Request
from stegokit.carriers.lossless import block_sums
from stegokit.carriers.lossless.canvas import ClpstnetSettings, Pagination
from stegokit.carriers.lossless.cover_model import GRAPH, CoverModel, LinearModel, NetworkModel
from stegokit.carriers.lossless.decoded_jpeg import DETECTABLE, hide_in_decoded_jpeg
from stegokit.carriers.lossless.dense import DenseBody
from stegokit.carriers.lossless.samples import (
    as_grey,
    count_samples,
    read_header,
    visible_samples,
    with_samples,
)
from stegokit.carriers.lossless.sender import Sender
from stegokit.carriers.lossless.sparse import BinaryLayout, TernaryLayout
from stegokit.carriers.lossless.tiled_body import TiledBody, well_placed_frame
from stegokit.carriers.lossless.tiles import Tiling
from stegokit.carriers.results import Diagnostics, StegoImage
from stegokit.carriers.spec import CarrierSpec
from stegokit.crypto.compression import Payload
from stegokit.crypto.frames import Frame
from stegokit.crypto.keys import Key
from stegokit.errors import CapacityError, NoMessageError
from stegokit.media.formats import LOSSLESS_FORMATS, Output
from stegokit.media.pictures import Picture, Pixels
from stegokit.media.source import Source

_ATTEMPTS_UNPADDED = 3
# Subtracted from each LLR during the self-check. Engines differ by less than the narrow margin. Export
# requires the wide one, which leaves room for covers that are harder than those it tried.
_WIDE_MARGIN, _NARROW_MARGIN = 1, 0.25
_COLOURED = (
    "This model could not keep the cover grey, and colour noise is easy to detect: use a colour cover."
)


class _Written(NamedTuple):
    frame: Frame
    samples: Pixels
    body: bytes  # as the receiver reads it back
    diagnostics: Diagnostics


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

    @cached_property
    def cover_model(self) -> CoverModel:
        """This bundle's network. Older bundles lack one, and borrow an installed model's if they can."""
        if GRAPH in self.bundle.manifest.graphs:
            return NetworkModel(self.engine)
        others = (each for each in self._installed() if isinstance(each, LosslessCodec))
        return next(
            (each.cover_model for each in others if GRAPH in each.bundle.manifest.graphs), LinearModel()
        )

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
        is_sparse = self.settings.keyed and Sender.suits(len(payload.data), pagination.samples)
        write = self._write_sparse if is_sparse else self._write_dense
        forms = [(picture, caution)]
        if picture is not cover and not (self.settings.keyed or self.settings.tiled):
            # These networks have only seen colour, and can fail on grey samples taken three to a pixel.
            forms.append((cover, _COLOURED))
        tries = product(forms, range(1, self._attempts + 1))
        for count, ((form, caution), attempt) in enumerate(tries, 1):
            with suppress(NoMessageError):
                frame, samples, body, found = write(form, key, payload, attempt)
                if frame.unseal(body) == request.message and read_header(samples) == frame.header:
                    diagnostics = replace(found, attempts=count, fill=fill, caution=found.caution or caution)
                    return StegoImage(with_samples(cover, samples), self.name, request.output, diagnostics)
        raise CapacityError(
            f"{self.name} could not make this cover hold the message: try a shorter one, or another cover."
        )

    def _write_sparse(self, picture: Picture, key: Key, payload: Payload, attempt: int) -> _Written:
        sender = Sender(picture, len(payload.data), self.cover_model, self.threads)
        frame = Frame.fresh(key, self.settings.label, payload, sender.layout.version)
        layout = sender.layout(frame, count_samples(picture))
        samples = sender.write(layout, frame.seal(payload))
        used_networks = sender.asked_model and isinstance(self.cover_model, NetworkModel)
        diagnostics = Diagnostics(used_networks=used_networks, raw_accuracy=1.0)
        return _Written(frame, samples, layout.read(samples, self.threads), diagnostics)

    def _write_dense(self, picture: Picture, key: Key, payload: Payload, attempt: int) -> _Written:
        pagination = self._pagination(picture)
        if attempt > _ATTEMPTS_UNPADDED and not self.settings.tiled:
            # A briefly trained decoder can read some lengths worse than the full one, which export checked.
            payload = _padded(payload, pagination.room(self.settings.fill))
        samples, fresh = (
            visible_samples(picture).copy(),
            partial(Frame.fresh, key, self.settings.label, payload),
        )
        frame = well_placed_frame(fresh, pagination, samples) if isinstance(pagination, Tiling) else fresh()
        body = self._dense_body(frame, pagination, attempt)
        body.write(frame.seal(payload), samples)
        if isinstance(body, TiledBody):
            read, caution = body.read(samples), body.caution
        else:
            read, caution = body.read(samples, _WIDE_MARGIN if attempt == 1 else _NARROW_MARGIN), ""
        return _Written(frame, samples, read, Diagnostics(raw_accuracy=body.raw_accuracy, caution=caution))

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
        room = pagination.room(self.settings.depth)
        frame = Frame.read(key, self.settings.label, read_header(samples), room, newest=TernaryLayout.version)
        layout = TernaryLayout if frame.version == TernaryLayout.version else BinaryLayout
        if self.settings.keyed and layout.holds(frame.body_bytes, len(samples)):
            return frame.unseal(layout(frame, len(samples)).read(samples, self.threads))
        return frame.unseal(self._dense_body(frame, pagination).read(samples))

    def _pagination(self, picture: Picture) -> Pagination | Tiling:
        if self.settings.tiled:
            return Tiling(self.settings, picture)
        return Pagination(self.settings, count_samples(picture), picture.size[0])

    def _dense_body(
        self, frame: Frame, pagination: Pagination | Tiling, attempt: int = 1
    ) -> DenseBody | TiledBody:
        if isinstance(pagination, Tiling):
            return TiledBody(frame, pagination, self.engine, self.threads, attempt)
        return DenseBody(frame, pagination, self.engine, self.threads)


def _padded(payload: Payload, length: int) -> Payload:
    """The same message in `length` bytes, if possible. Zeros may follow a compressed stream."""
    stream = payload.data
    if not payload.compressed:
        storer = zlib.compressobj(level=0, wbits=-zlib.MAX_WBITS)
        stream = storer.compress(stream) + storer.flush()
    return Payload(stream.ljust(length, b"\0"), compressed=True) if len(stream) <= length else payload

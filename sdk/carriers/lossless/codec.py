"""CLPSTNet: a message in a photograph that is saved without loss."""

from contextlib import suppress
from functools import cached_property

from stegokit.carriers.contract import Codec
from stegokit.carriers.lossless.canvas import ClpstnetSettings, Pagination
from stegokit.carriers.lossless.dense import DenseBody
from stegokit.carriers.lossless.samples import count_samples, read_header, visible_samples, with_samples
from stegokit.carriers.lossless.sparse import SparseBody
from stegokit.carriers.results import StegoImage
from stegokit.carriers.robust.reuse import refuse_used_cover
from stegokit.crypto.frames import Frame, Payload
from stegokit.crypto.keys import Key
from stegokit.errors import CapacityError, NoMessageError
from stegokit.media.pictures import ImageSource, Picture, read_picture

_CARRIER = "clpstnet"
_ATTEMPTS = 4


class ClpstnetCodec(Codec):
    takes_cover = _spreads_its_own_work = True

    @cached_property
    def settings(self) -> ClpstnetSettings:
        return self.bundle.settings(ClpstnetSettings)

    def capacity(self, cover: ImageSource) -> int:
        """Message bytes that fit in this cover, however incompressible."""
        return max(0, self._pagination(read_picture(cover)).room(self.settings.fill))

    def embed(self, message: bytes, key: Key, cover: ImageSource) -> StegoImage:
        """Hide `message`, and read it back from the final pixels before returning them."""
        picture, payload = read_picture(cover), Payload.of(message)
        pagination = self._pagination(picture)
        room = pagination.room(self.settings.fill)
        if room < 0:
            raise CapacityError("This cover has too few visible pixels for any message: use a larger one.", 0)
        payload.check_fits(room, "this cover")
        refuse_used_cover(picture, key)
        for attempt in range(1, _ATTEMPTS + 1):
            samples, frame = visible_samples(picture).copy(), Frame.fresh(key, _CARRIER, payload)
            body = self._body(frame, picture, pagination)
            body.write(frame.seal(payload), samples)
            with suppress(NoMessageError):
                found = frame.unseal(body.read(samples))
                if found == bytes(message) and read_header(samples) == frame.header:
                    return StegoImage(with_samples(picture, samples), attempts=attempt)
        raise CapacityError(
            f"{self.name} could not make this cover hold the message: try a shorter one, or another cover."
        )

    def extract(self, carrier: ImageSource, key: Key) -> bytes:
        """Return the exact message, or raise `NoMessageError`."""
        picture = read_picture(carrier)
        try:
            return self._extract(picture, key)
        except NoMessageError:
            # Some formats store a grey carrier as three equal channels.
            grey = picture.colour[..., :1]
            if picture.colour.shape[2] == 1 or not all(
                (picture.colour[::step] == grey[::step]).all() for step in (64, 1)
            ):
                raise
            return self._extract(picture.with_colour(grey), key)

    def _extract(self, picture: Picture, key: Key) -> bytes:
        samples, pagination = visible_samples(picture), self._pagination(picture)
        frame = Frame.read(key, _CARRIER, read_header(samples), pagination.room(self.settings.depth))
        return frame.unseal(self._body(frame, picture, pagination).read(samples))

    def _pagination(self, picture: Picture) -> Pagination:
        return Pagination(self.settings, count_samples(picture), picture.size[0])

    def _body(self, frame: Frame, picture: Picture, pagination: Pagination) -> DenseBody | SparseBody:
        if self.settings.keyed and SparseBody.suits(frame, pagination.samples):
            return SparseBody(frame, picture, self.threads)
        return DenseBody(frame, pagination, self.engine, self.threads)

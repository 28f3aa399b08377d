"""The codec: capacity, embedding with a check of the finished file, and extraction."""

from contextlib import suppress

from stegokit.carriers.cover import CoverCodec, Request
from stegokit.carriers.jpeg.cover import JpegCover
from stegokit.carriers.jpeg.header import CARRIER
from stegokit.carriers.jpeg.pool import Pool, most_body_bytes
from stegokit.carriers.jpeg.receiver import read_message
from stegokit.carriers.jpeg.result import StegoJpeg
from stegokit.carriers.jpeg.sender import choose_steps
from stegokit.carriers.jpeg.steering import steered_costs
from stegokit.carriers.results import Diagnostics
from stegokit.carriers.spec import CarrierSpec
from stegokit.crypto.frames import HEADER_BITS, TAG_BYTES, Frame, room_in_body
from stegokit.crypto.keys import Key, require_key
from stegokit.crypto.parts import refuse_part
from stegokit.errors import CapacityError, InputError, NoMessageError
from stegokit.media.formats import Output
from stegokit.media.jpeg.coefficients import Jpeg
from stegokit.media.jpeg.compression import compress_like
from stegokit.media.jpeg.segments import JpegError
from stegokit.media.source import ImageSource, Source

_MOST_BITS_A_NONZERO = 2  # bpnzAC
_OVERHEAD_BITS = HEADER_BITS + 8 * TAG_BYTES
_CAUTION_FILL = 0.2  # 0.4 bpnzAC
_CROWDED = "A carrier this full is likely to be detected: a larger cover hides the message better."
_ATTEMPTS = 4


class JpegCodec(CoverCodec):
    """A file in a JPEG, which keeps its size, its tables and its look. Recompression erases the message."""

    spec = CarrierSpec(family="jpeg", reads="jpeg", formats=("jpeg",), survives=(), search_cost=5)

    @property
    def _graph_threads(self) -> int:
        return 1

    def _capacity(self, cover: Source, output: Output) -> int:
        return max(0, _room(JpegCover.of(cover, output).jpeg))

    def _embed(self, request: Request) -> StegoJpeg:
        cover = JpegCover.of(request.cover, request.output)
        if (room := _room(cover.jpeg)) < 0:
            raise CapacityError("This cover is too flat or too small: as a JPEG it holds 0 bytes.", 0)
        payload = request.payload(room)
        pool = Pool(cover.jpeg.planes, 8 * (len(payload.data) + TAG_BYTES))
        costs = steered_costs(pool, self.engine, cover.pixels, self.threads)
        for attempt in range(1, _ATTEMPTS + 1):
            frame = Frame.fresh(request.key, CARRIER, payload)
            if (steps := choose_steps(pool, costs, frame, frame.seal(payload), self.threads)) is None:
                continue
            pool.add(steps)
            file, fill = cover.to_bytes(), len(payload.data) / max(1, room)
            caution = f"{cover.caution} {_CROWDED if fill > _CAUTION_FILL else ''}".strip()
            diagnostics = Diagnostics(attempt, fill=fill, caution=caution, raw_accuracy=1.0)
            with suppress(NoMessageError):
                if read_message(file, request.key) == request.message:
                    return StegoJpeg(file, self.name, diagnostics)
            break
        raise CapacityError(
            f"{self.name} could not make this cover hold the message: try a shorter one, or another cover."
        )

    def extract(self, carrier: ImageSource, key: Key) -> bytes:
        """Return the exact message from a JPEG file. Decoded pixels do not hold it.

        Raises:
            NoMessageError: The key is wrong, or the carrier is empty or was compressed again.
            InputError: The file cannot be read. The error says why.
        """
        source = Source.of(carrier)
        if source.is_jpeg:
            return refuse_part(read_message(source.data, require_key(key)), key)
        source.picture  # noqa: B018  (raises unless it is a picture)
        raise NoMessageError(
            f"No message found: {self.name} reads the JPEG file itself, and this is not one."
        )

    def _read(self, source: Source, key: Key) -> bytes:
        try:
            return read_message(source.data, key)
        except JpegError as error:
            try:
                source.picture  # noqa: B018
            except InputError:
                raise error from None  # Pillow's own error does not name the cause
            raise NoMessageError from error  # a robust model may still read its pixels

    def leftover(self, cover: Source, stego: Source, key: Key) -> bytes | None:
        """Pixels can give the old coefficients back, if they are compressed with the cover's tables."""
        if self._message_in(cover, key) is None:
            return None
        if not stego.is_jpeg:
            stego = Source(compress_like(stego.picture, cover.data))
        return self._message_in(stego, key)


def _room(jpeg: Jpeg) -> int:
    """Message bytes. Negative if even the header and the tag would crowd the picture."""
    bits = _MOST_BITS_A_NONZERO * jpeg.nonzero_ac()
    return -1 if bits < _OVERHEAD_BITS else min(-(-bits // 8), room_in_body(most_body_bytes(jpeg.planes)))

"""Embedding in, and extracting from, a generated picture.

After Uthayakumar et al. (2025), "Reversible Generative Steganography Leveraging Distribution Preserving
Encoding". docs/glow.md gives the format and the departures from the paper.
"""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from typing_extensions import Self

from stegokit.arrays import Bits, Floats
from stegokit.blas import one_blas_thread
from stegokit.caching import cached_property
from stegokit.carriers.contract import Codec
from stegokit.carriers.glow import layout, normal
from stegokit.carriers.glow.cells import Slots, to_latents
from stegokit.carriers.glow.flow import Flow
from stegokit.carriers.glow.layout import HEADER_SLOTS, HEADER_VIEW, Coordinates, Depths
from stegokit.carriers.glow.normal import Words
from stegokit.carriers.glow.settings import GlowSettings, Size
from stegokit.carriers.results import Diagnostics, StegoImage
from stegokit.carriers.spec import CarrierSpec, Option, parse_size
from stegokit.coding import ldpc
from stegokit.coding.ldpc import Llrs
from stegokit.crypto.compression import Payload
from stegokit.crypto.frames import HEADER_BITS, Frame
from stegokit.crypto.keys import Key, require_sending_key
from stegokit.crypto.keystream import Keystream
from stegokit.errors import CapacityError, InputError, NoMessageError
from stegokit.media.formats import LOSSLESS_FORMATS
from stegokit.media.pictures import Picture, Pixels
from stegokit.media.source import ImageSource, Source

CARRIER = "glow"
_ATTEMPTS = 5
_HEADER_ITERATIONS = 10  # of LDPC decoding; few, because a picture with no message uses them all
# The self-check erases one LLR in this many, which costs far more than another engine's rounding.
_ERASURE_INTERVAL = 256


@dataclass(frozen=True)
class Draft:
    """One attempt at a carrier, not yet checked."""

    planes: Pixels
    latents: Floats
    body_bits: Bits


class GlowCodec(Codec[StegoImage]):
    """Generates a picture that holds a message. Every `size` is (width, height).

    Example:
        >>> glow = stegokit.load("glow-terrain")
        >>> glow.extract(glow.embed(b"meet at noon", key).to_bytes(), key)
        b'meet at noon'
    """

    spec = CarrierSpec(
        family="glow",
        reads="pixels",
        formats=LOSSLESS_FORMATS,
        survives=("resaving",),
        search_cost=20,
        options=(Option("size", "Of a generated picture, as WxH.", parse_size, sets_capacity=True),),
    )

    @cached_property
    def settings(self) -> GlowSettings:
        """The sizes, bit depths and code rates that export calibrated."""
        return self.bundle.settings(GlowSettings)

    def open(self) -> Self:
        """Check the settings and open the engine now, so that a fault is reported before any work."""
        self.settings  # noqa: B018
        return super().open()

    @property
    def flow(self) -> Flow:
        """The networks, between latents and pixels."""
        return Flow(self.engine, self.settings.stride)

    def capacity(self, *, size: Size | None = None) -> int:
        """Return how many message bytes fit, however incompressible.

        Args:
            size: By default, the largest picture.

        Raises:
            InputError: The model cannot draw that size.

        Example:
            >>> stegokit.load("glow-terrain").capacity(size=(128, 128))
            9493
        """
        largest = (self.settings.sides[-1],) * 2
        return self.settings.capacity(self.settings.check_size(largest if size is None else size))

    @one_blas_thread()
    def embed(
        self, message: bytes, key: Key, *, size: Size | None = None, compress: bool = True
    ) -> StegoImage:
        """Generate a picture that holds a message, and read it back before returning it.

        Args:
            size: By default, the smallest square that fits.
            compress: Compress the message where that makes it shorter.

        Raises:
            CapacityError: The message does not fit.
            InputError: The model cannot draw that size.

        Example:
            >>> stegokit.load("glow-terrain").embed(b"meet at noon", key, size=(128, 64)).pixels.shape
            (64, 128, 3)
        """
        require_sending_key(key)
        width, height = (self.settings.sides[-1],) * 2 if size is None else self.settings.check_size(size)
        capacity, carrier = self.capacity(size=size), f"a {width}x{height} {self.name} picture"
        payload = Payload.fitting(message, capacity, carrier, compress=compress)
        size = self.settings.smallest_size(len(payload.data)) if size is None else (width, height)
        fill = len(payload.data) / self.settings.capacity(size)
        for attempt in range(1, _ATTEMPTS + 1):
            draft = self.draft(payload, key, size)
            with suppress(NoMessageError):
                frame, llrs = self._read_body(draft.planes, key, margin=True)
                raw_accuracy = np.count_nonzero((llrs < 0) == draft.body_bits) / len(llrs)
                if frame.decode(_with_erasures(llrs, key), self.threads) == bytes(message):
                    diagnostics = Diagnostics(attempt, fill=fill, raw_accuracy=float(raw_accuracy))
                    return StegoImage(_as_picture(draft.planes), self.name, diagnostics=diagnostics)
        raise CapacityError(
            f"None of {_ATTEMPTS} pictures held the message: shorten it, or choose a larger size."
        )

    def rules_out(self, source: Source) -> bool:
        """Whether the file is a JPEG, or of a size that this model never draws."""
        return super().rules_out(source) or any(
            side not in self.settings.sides for side in source.picture.size
        )

    def _read(self, source: Source, key: Key) -> bytes:
        frame, llrs = self._read_body(source.picture.rgb().transpose(2, 0, 1), key)
        return frame.decode(llrs, self.threads)

    def leftover(self, cover: Source, stego: Source, key: Key) -> bytes | None:
        """The thumbnail keys the header, so any change to it erases a message, and no graph need run."""
        if self.rules_out(cover):
            return None
        before, after = (each.picture.rgb().transpose(2, 0, 1) for each in (cover, stego))
        stride = self.settings.stride
        if cover.picture.orientation == 1 and not np.array_equal(
            before[:, ::stride, ::stride], after[:, ::stride, ::stride]
        ):
            return None
        return super().leftover(cover, stego, key)

    def sample(self, *, size: Size = (128, 128), seed: int | None = None) -> StegoImage:
        """Return an ordinary picture from the model, with no message.

        Args:
            size: Of the picture.
            seed: Repeats the picture, on the same engine.

        Raises:
            InputError: The model cannot draw that size, or the seed is not a whole number.

        Example:
            >>> stegokit.load("glow-terrain").sample(size=(96, 64), seed=1).image.size
            (96, 64)
        """
        if seed is not None and not isinstance(seed, Integral):
            raise InputError(f"A seed is a whole number, not {seed!r}.")
        source = Key.generate() if seed is None else Key(hashlib.sha256(str(seed).encode()).digest())
        latents = to_latents(random_words(self.settings.check_size(size), source))
        return StegoImage(_as_picture(self.flow.generate(latents)), self.name)

    def latents(self, image: ImageSource) -> Floats:
        """Return a picture's latents, channels first: each the median of those that round to its sample.

        Raises:
            InputError: The picture cannot be read, or the model cannot draw its size.

        Example:
            >>> stegokit.load("glow-terrain").latents(photo[:64, :96]).shape
            (3, 64, 96)
        """
        picture = Source.of(image).picture
        self.settings.check_size(picture.size)
        planes = picture.rgb().transpose(2, 0, 1)
        middle = normal.cdf(np.stack(self.flow.bounds(planes))).mean(0, np.float64)
        latents = normal.quantile((middle * (2**32 - 1)).astype(np.uint32))
        self.flow.thumbnail_of(latents)[:] = self.flow.thumbnail_latents(planes)
        return latents

    def draft(self, payload: Payload, key: Key, size: Size) -> Draft:
        """Draw one carrier, without reading it back. Use `embed` to send."""
        words, depths = random_words(size, Key.generate()), self.settings.depths_at(size)
        thumbnail = self.flow.draw_thumbnail(to_latents(self.flow.thumbnail_of(words)))
        frame = Frame.fresh(key, CARRIER, payload)
        header, whitening = _header_plan(key, thumbnail, depths)
        header_bits = ldpc.encode(frame.header, HEADER_SLOTS) ^ whitening
        layout.header_slots(header, depths.shape).write(words.ravel(), header_bits)
        body = self._body_slots(frame, depths, header)
        body_bits = frame.encode(payload, sum(body.counts))
        body.write(words.ravel(), body_bits)
        latents = to_latents(words)
        return Draft(self.flow.upsample(thumbnail, latents), latents, body_bits)

    def _read_body(self, planes: Pixels, key: Key, *, margin: bool = False) -> tuple[Frame, Llrs]:
        """Decode the header, and return it with the body's log-likelihood ratios (LLRs)."""
        size = planes.shape[2], planes.shape[1]
        depths = self.settings.depths_at(size)
        header, whitening = _header_plan(key, self.flow.thumbnail_of(planes), depths)
        view = planes[:, :HEADER_VIEW, :HEADER_VIEW]
        bounds = self.flow.bounds(view)
        llrs = layout.header_slots(header, view.shape).read(*bounds)
        llrs[whitening == 1] *= -1
        block = ldpc.decode(
            _with_erasures(llrs, key) if margin else llrs, HEADER_BITS // 8, iterations=_HEADER_ITERATIONS
        )
        if block is None:
            raise NoMessageError
        frame = Frame.read(key, CARRIER, block, self.settings.capacity(size))
        if view.shape != planes.shape:
            bounds = self.flow.bounds(planes)
        return frame, self._body_slots(frame, depths, header).read(*bounds)

    def _body_slots(self, frame: Frame, depths: Depths, header: Coordinates) -> Slots:
        rate = self.settings.rate((depths.shape[2], depths.shape[1]))
        return layout.body_slots(depths, header, frame.keystream("places"), frame.coded_bits(rate))


def random_words(size: Size, source: Key) -> Words:
    """A uniform 32-bit word for each latent, from a cryptographic generator."""
    width, height = size
    return Keystream(source, CARRIER, b"draws").words(3 * height * width).reshape(3, height, width).copy()


def _header_plan(key: Key, thumbnail: Pixels, depths: Depths) -> tuple[Coordinates, Bits]:
    """The header's positions, and the keystream that whitens it (XORs it to look random).

    The frame's nonce is inside the header, so it cannot key the header's own whitening. The thumbnail
    serves as that nonce: it is a fresh draw that reaches the receiver exactly.
    """
    stream = Keystream(key, CARRIER, b"header plan", thumbnail.tobytes())
    return layout.header_positions(depths, stream), stream.bits(HEADER_SLOTS)


def _with_erasures(llrs: Llrs, key: Key) -> Llrs:
    llrs[Keystream(key, CARRIER, b"margin").spread(-(-len(llrs) // _ERASURE_INTERVAL), len(llrs))] = 0
    return llrs


def _as_picture(planes: Pixels) -> Picture:
    return Picture(np.ascontiguousarray(planes.transpose(1, 2, 0)))

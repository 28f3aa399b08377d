"""The robust CLPSTNet preset: a short message that survives compression and resizing."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from stegokit.arrays import Bits, Floats
from stegokit.caching import cached_property
from stegokit.carriers.cover import CoverCodec, Request
from stegokit.carriers.results import Diagnostics, StegoImage
from stegokit.carriers.robust import spectrum
from stegokit.carriers.robust.bands import (
    CARRIER,
    HEADER_COST,
    HEADER_VALUES,
    MAX_SIDE,
    MAX_STRENGTH,
    BodyBand,
    HeaderBand,
    RobustSettings,
)
from stegokit.carriers.robust.qim_decoder import QimDecoder
from stegokit.carriers.robust.windows import CENTRE, CENTRE_BYTES, WHOLE, Window
from stegokit.carriers.spec import CarrierSpec
from stegokit.crypto.compression import Payload
from stegokit.crypto.frames import Frame, message_room
from stegokit.crypto.keys import Key
from stegokit.crypto.parts import refuse_part
from stegokit.errors import CapacityError, InputError, NoMessageError, StegoError
from stegokit.media.distortions import recompress, shrink_to
from stegokit.media.formats import LOSSLESS_FORMATS, LOSSY_FORMATS, Output
from stegokit.media.pictures import Picture, Pixels, read_picture
from stegokit.media.source import ImageSource, Source
from stegokit.parallel import in_threads

LEAST_SIDE = 256
FULL_SIZE = (768, 512)  # the cover that capacity is calibrated on; larger ones hold no more
_SELF_CHECKS = (("JPEG", 50), ("WEBP", 75))
_SELF_CHECK_SIDE = 1024  # a larger carrier is shrunk for the self-check, as an app might; it is also quicker
_HEADROOMS = (spectrum.HEADROOM, 12)  # the second is for drawings in saturated colours, which clip too much
_STRENGTH_SLOPE = 1.4  # increase in ln(step) for each unit of missing margin


class RobustCodec(CoverCodec):
    """A short message in a photograph, which survives JPEG, WebP and resizing."""

    spec = CarrierSpec(
        family="robust",
        reads="pixels",
        formats=LOSSLESS_FORMATS + LOSSY_FORMATS,
        survives=("resaving", "recompression", "resizing"),
        search_cost=10,
    )

    @cached_property
    def settings(self) -> RobustSettings:
        return self.bundle.settings(RobustSettings)

    def _capacity(self, cover: Source, output: Output) -> int:
        picture, settings = cover.picture, self.settings
        if _cover_error(picture):
            return 0
        # Compression noise grows as the area shrinks. A larger step pays for a third, fewer bits the rest.
        affordable = (HEADER_COST + settings.coefficients) * _area_fraction(picture) ** (2 / 3)
        return message_room(round(affordable - HEADER_COST), settings.code_rate)

    def _embed(self, request: Request) -> StegoImage:
        """Raise the strength until the message survives a self-check through real JPEG and WebP."""
        picture, key, message = request.cover.picture, request.key, request.message
        if error := _cover_error(picture):
            raise error
        payload = request.payload(capacity := self._capacity(request.cover, request.output))
        for attempt, stego in enumerate(self._attempts(picture, payload, key), 1):
            if stego is not None and self._reads_back(stego, HeaderBand(key), message):
                check = partial(self._check_file, key, message)
                diagnostics = Diagnostics(attempt, fill=len(payload.data) / max(1, capacity))
                return StegoImage(
                    picture.with_colour(stego), self.name, request.output, diagnostics, check_lossy=check
                )
        raise CapacityError(
            "Even at full strength this cover loses the message to JPEG or WebP, which distort its hard "
            "edges or saturated areas: try a shorter message, or a photograph."
        )

    def extract(self, carrier: ImageSource, key: Key, *, search_crops: bool = True) -> bytes:
        """Return the exact message, or raise `NoMessageError`. The picture may be of any size.

        `search_crops=False` skips the crop search, which takes most of the time when there is no message.
        """
        if search_crops:
            return super().extract(carrier, key)
        return refuse_part(self.read(Source.of(carrier), key), key)

    def rules_out(self, source: Source) -> bool:
        return max(source.picture.size) > MAX_SIDE

    def _read(self, source: Source, key: Key) -> bytes:
        return self._receive(source.picture.colour, HeaderBand(key)).read()

    def _search(self, source: Source, key: Key) -> bytes:
        return self._receive(source.picture.colour, HeaderBand(key)).read_cropped()

    def has_message(self, source: Source, key: Key) -> bool:
        if self.rules_out(source):
            return False
        sketch = spectrum.sketch(source.picture.colour, self.settings.side)
        return QimDecoder(self.settings, HeaderBand(key), sketch, source.picture.size).has_header(
            search_crops=True
        )

    def _attempts(self, picture: Picture, payload: Payload, key: Key) -> Iterator[Pixels | None]:
        """Yield carriers of increasing strength, with None for each that fails the self-check."""
        # The centre has less area, so only a message with strength to spare goes there.
        window = CENTRE if len(payload.data) <= CENTRE_BYTES and _area_fraction(picture) >= 0.5 else WHOLE
        frame, header = Frame.fresh(key, CARRIER, payload), HeaderBand(key)
        bits = frame.encode(payload, self.settings.body_values(frame))
        band = self.settings.band(round((HEADER_VALUES + len(bits)) / window.area) - HEADER_VALUES)
        for headroom in _HEADROOMS:
            pixels = spectrum.with_headroom(picture.colour, headroom)
            original = spectrum.analyse(pixels, self.settings.side)
            strength = _area_fraction(picture) ** (-1 / 6)
            while True:
                step = strength * self.settings.step(len(bits))
                change = self._change(original, window, header, frame, bits, step)
                stego = spectrum.add_dct_delta(pixels, original, change, band)
                margin_deficit = self._margin_deficit(stego, window, header, frame, bits)
                yield stego if margin_deficit <= 0 else None
                if strength == MAX_STRENGTH:
                    break
                strength = min(
                    MAX_STRENGTH, strength * math.exp(0.03 + _STRENGTH_SLOPE * max(0, margin_deficit))
                )

    def _change(
        self, original: Floats, window: Window, header: HeaderBand, frame: Frame, bits: Bits, step: float
    ) -> Floats:
        of_header, of_body = np.split(self.settings.band(len(bits)), [HEADER_VALUES])
        values, wanted = window.read(original).ravel(), np.zeros_like(original)
        wanted.ravel()[of_header] = header.embedding_delta(values[of_header], frame.header, step)
        wanted.ravel()[of_body] = BodyBand(frame, len(bits)).embedding_delta(values[of_body], bits, step)
        return self._run("encoder", cover=original, wanted=window.write(wanted))

    def _margin_deficit(
        self, stego: Pixels, window: Window, header: HeaderBand, frame: Frame, bits: Bits
    ) -> float:
        pixels = shrink_to(stego, _SELF_CHECK_SIDE)

        def after(trial: tuple[str, int]) -> float:
            return self._receive(recompress(pixels, *trial), header).margin_deficit(window, frame, bits)

        return max(in_threads(after, _SELF_CHECKS, self.threads))

    def _receive(self, pixels: Pixels, header: HeaderBand) -> QimDecoder:
        received = spectrum.analyse(pixels, self.settings.side, unclip=True)
        return QimDecoder(
            self.settings, header, received + self._run("decoder", stego=received), Picture(pixels).size
        )

    def _run(self, graph: str, **spectra: Floats) -> Floats:
        """Run a network, converting spectra to the thumbnails that it takes, and its output back."""
        inputs = {name: spectrum.to_thumbnail(each)[None, None] for name, each in spectra.items()}
        (output,) = self.engine.run(graph, inputs).values()
        return spectrum.from_thumbnail(output[0, 0])

    def _reads_back(self, pixels: Pixels, header: HeaderBand, message: bytes) -> bool:
        with suppress(NoMessageError):
            return self._receive(pixels, header).read() == bytes(message)
        return False

    def _check_file(self, key: Key, message: bytes, file: bytes) -> None:
        if not self._reads_back(read_picture(file).colour, HeaderBand(key), message):
            raise CapacityError(
                "The message did not survive saving in this format: save as PNG, or shorten it."
            )


def _cover_error(picture: Picture) -> StegoError | None:
    width, height = picture.size
    if min(width, height) < LEAST_SIDE:
        return CapacityError(
            f"A {width}x{height} cover is too small to be robust: the least is {LEAST_SIDE}x{LEAST_SIDE}.", 0
        )
    if max(width, height) > MAX_SIDE:
        return InputError(f"A {width}x{height} cover is too long: the limit is {MAX_SIDE:,} pixels a side.")
    if picture.alpha is not None:
        return InputError(
            "This cover has transparency, which apps fill in and so destroy the message: "
            "flatten it onto a background first."
        )
    return None


def _area_fraction(picture: Picture) -> float:
    """Area as a fraction of `FULL_SIZE`. A panorama is limited by its short side."""
    return min(1.0, min(math.prod(picture.size), 1.5 * min(picture.size) ** 2) / math.prod(FULL_SIZE))

"""The robust CLPSTNet preset: a short message that survives compression and resizing."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from stegokit.arrays import Floats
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
from stegokit.carriers.robust.qim_decoder import Location, QimDecoder
from stegokit.carriers.robust.transmission import Transmission
from stegokit.carriers.robust.windows import CENTRE, CENTRE_BYTES, WHOLE
from stegokit.carriers.spec import CarrierSpec
from stegokit.crypto.frames import Frame, message_room
from stegokit.crypto.keys import Key
from stegokit.crypto.parts import refuse_part
from stegokit.errors import CapacityError, InputError, NoMessageError, StegoError
from stegokit.media.distortions import recompress, shrink_to
from stegokit.media.encoding import encode_picture
from stegokit.media.formats import LOSSLESS_FORMATS, LOSSY_FORMATS, Output
from stegokit.media.pictures import Picture, Pixels, read_picture
from stegokit.media.source import ImageSource, Source
from stegokit.parallel import in_threads

LEAST_SIDE = 256
FULL_SIZE = (768, 512)  # the cover that capacity is calibrated on; larger ones hold no more
_MIN_READABLE_SIDE = 24  # a narrower picture lacks most of the header's frequencies
_SELF_CHECKS = (("JPEG", 50), ("WEBP", 75))
_SELF_CHECK_SIDE = 1024  # a larger carrier is shrunk for the self-check, as an app might; it is also quicker
_HEADROOMS = (spectrum.HEADROOM, 12)  # the second is for drawings in saturated colours, which clip too much
_STRENGTH_SLOPE = 1.4  # increase in ln(step) for each unit of missing margin
_STEP_RETRIES = (1, 1.002, 0.998)  # a body that barely fails may decode from another estimate of the step
_UNREAD_DEFICIT = 0.05  # for a file that has its margin, yet does not decode


class RobustCodec(CoverCodec):
    """A short message in a photograph, which survives JPEG, WebP, resizing, turning and mirroring."""

    spec = CarrierSpec(
        family="robust",
        reads="pixels",
        formats=LOSSLESS_FORMATS + LOSSY_FORMATS,
        survives=("resaving", "recompression", "resizing", "turning", "cropping"),
        search_cost=10,
    )
    _closed = False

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
        picture, output = request.cover.picture, request.output
        if error := _cover_error(picture):
            raise error
        payload = request.payload(capacity := self._capacity(request.cover, output))
        # The centre has less area, so only a message with strength to spare goes there.
        window = CENTRE if len(payload.data) <= CENTRE_BYTES and _area_fraction(picture) >= 0.5 else WHOLE
        sent = Transmission.of(Frame.fresh(request.key, CARRIER, payload), payload, window, self.settings)
        for attempt, (stego, file) in enumerate(self._attempts(picture, sent, output), 1):
            with suppress(NoMessageError):
                if stego and self._read(Source(stego), request.key) == request.message:
                    diagnostics = Diagnostics(attempt, fill=len(payload.data) / max(1, capacity))
                    check = partial(self._check_file, sent)
                    return StegoImage(stego, self.name, output, diagnostics, check_lossy=check, file=file)
        if output.quality is not None and output.quality < dict(_SELF_CHECKS)[output.format.upper()]:
            raise CapacityError(
                f"Even at full strength the message does not survive quality {output.quality}: "
                "try a higher quality, or a shorter message."
            )
        raise CapacityError(
            "Even at full strength this cover loses the message to JPEG or WebP, which distort its hard "
            "edges or saturated areas: try a shorter message, or a photograph."
        )

    def extract(self, carrier: ImageSource, key: Key, *, search_crops: bool = True) -> bytes:
        """Return the exact message, or raise `NoMessageError`. The picture may be of any size.

        `search_crops=False` skips the crop search, which is slow when there is no message.
        """
        if search_crops:
            return super().extract(carrier, key)
        return refuse_part(self.read(Source.of(carrier), key), key)

    def rules_out(self, source: Source) -> bool:
        return not all(_MIN_READABLE_SIDE <= side <= MAX_SIDE for side in source.picture.size)

    def has_message(self, source: Source, key: Key) -> bool:
        """Whether the receiver's own search finds a header, even if the body is too damaged to read."""
        source = source.reduced(min(FULL_SIZE))
        return not self.rules_out(source) and any(
            any(self._frames(source, key, cropped=cropped)) for cropped in (False, True)
        )

    def close(self) -> None:
        self._closed = True
        super().close()

    def _read(self, source: Source, key: Key) -> bytes:
        return self._decode(source, key, cropped=False)

    def _search(self, source: Source, key: Key) -> bytes:
        return self._decode(source, key, cropped=True)

    def _decode(self, source: Source, key: Key, *, cropped: bool) -> bytes:
        for frame, location in self._frames(source, key, cropped=cropped):
            body = BodyBand(frame, self.settings.body_values(frame))
            for factor in _STEP_RETRIES:
                nearby = replace(location, step=factor * location.step)
                with suppress(NoMessageError):
                    return frame.decode(self._shared_decoder(source).body_llrs(body, nearby))
        raise NoMessageError

    def _frames(self, source: Source, key: Key, *, cropped: bool) -> Iterator[tuple[Frame, Location]]:
        """Yield each header that opens under this key, and where it is."""
        room = message_room(self.settings.coefficients, self.settings.code_rate)
        for header, location in self._shared_decoder(source).headers(HeaderBand(key), cropped=cropped):
            with suppress(NoMessageError):
                yield Frame.read(key, CARRIER, header, room), location

    def _shared_decoder(self, source: Source) -> QimDecoder:
        return source.cached(self, lambda: self._decoder(source.picture.colour))

    def _decoder(self, pixels: Pixels) -> QimDecoder:
        return QimDecoder(self.settings, pixels, lambda received: self._run("decoder", stego=received))

    def _attempts(
        self, picture: Picture, sent: Transmission, output: Output
    ) -> Iterator[tuple[Picture | None, bytes | None]]:
        """Yield carriers of increasing strength, with None for each that fails the self-check.

        With each comes its file, if the output is lossy.
        """
        band = self.settings.band(round((HEADER_VALUES + len(sent.bits)) / sent.window.area) - HEADER_VALUES)
        for headroom in _HEADROOMS:
            pixels = spectrum.with_headroom(picture.colour, headroom)
            original = spectrum.analyse(pixels, self.settings.side)
            strength = _area_fraction(picture) ** (-1 / 6)
            while True:
                change = self._change(original, sent, strength * self.settings.step(len(sent.bits)))
                stego = picture.with_colour(spectrum.add_dct_delta(pixels, original, change, band))
                deficit, file = self._margin_deficit(stego.colour, sent), None
                if deficit <= 0 and output.format in LOSSY_FORMATS:
                    saved = self._decoder(read_picture(file := encode_picture(stego, output)).colour)
                    deficit = sent.margin_deficit(saved)
                    if deficit <= 0 and not sent.arrives(saved):
                        deficit = _UNREAD_DEFICIT
                yield (stego, file) if deficit <= 0 else (None, None)
                if strength == MAX_STRENGTH:
                    break
                strength = min(MAX_STRENGTH, strength * math.exp(0.03 + _STRENGTH_SLOPE * max(0, deficit)))

    def _change(self, original: Floats, sent: Transmission, step: float) -> Floats:
        of_header, of_body = np.split(self.settings.band(len(sent.bits)), [HEADER_VALUES])
        values, wanted = sent.window.read(original).ravel(), np.zeros_like(original)
        wanted.ravel()[of_header] = sent.header_band.embedding_delta(values[of_header], sent.header, step)
        wanted.ravel()[of_body] = sent.body_band.embedding_delta(values[of_body], sent.bits, step)
        return self._run("encoder", cover=original, wanted=sent.window.write(wanted))

    def _margin_deficit(self, stego: Pixels, sent: Transmission) -> float:
        pixels = shrink_to(stego, _SELF_CHECK_SIDE)

        def after(codec: tuple[str, int]) -> float:
            return sent.margin_deficit(self._decoder(recompress(pixels, *codec)))

        return max(in_threads(after, _SELF_CHECKS, self.threads))

    def _run(self, graph: str, **spectra: Floats) -> Floats:
        """Run a network, converting spectra to the thumbnails that it takes, and its output back."""
        inputs = {name: spectrum.to_thumbnail(each)[None, None] for name, each in spectra.items()}
        (output,) = self.engine.run(graph, inputs).values()
        return spectrum.from_thumbnail(output[0, 0])

    def _check_file(self, sent: Transmission, file: bytes) -> None:
        if self._closed:  # a carrier outlives its codec
            with type(self)(self.bundle, "cpu", self.threads) as reopened:
                reopened._check_file(sent, file)
        elif not sent.arrives(self._decoder(read_picture(file).colour)):
            raise CapacityError(
                "The message did not survive saving in this format: save as PNG, or give embed the format "
                "and quality, so that it sets the strength for them."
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

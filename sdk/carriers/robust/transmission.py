"""What the sender keeps of a message in order to check a carrier."""

from dataclasses import dataclass

from stegokit.arrays import Bits
from stegokit.carriers.robust.bands import BodyBand, HeaderBand, RobustSettings
from stegokit.carriers.robust.qim_decoder import QimDecoder
from stegokit.carriers.robust.windows import Window
from stegokit.coding import ldpc
from stegokit.crypto.compression import Payload
from stegokit.crypto.frames import Frame, as_signs


@dataclass(frozen=True, repr=False)
class Transmission:
    """A frame as ciphertext, and the lattices that carry it. Nothing here can decrypt it."""

    window: Window
    header_band: HeaderBand
    body_band: BodyBand
    header: bytes
    body: bytes
    bits: Bits  # the body, coded and whitened

    @classmethod
    def of(cls, frame: Frame, payload: Payload, window: Window, settings: RobustSettings) -> "Transmission":
        """Encrypt and code a payload."""
        body, count = frame.seal(payload), settings.body_values(frame)
        bits = frame.protect(body, count)
        return cls(window, HeaderBand(frame.key), BodyBand(frame, count), frame.header, body, bits)

    def margin_deficit(self, decoder: QimDecoder) -> float:
        """Positive if the decoder's picture holds this frame without a safety margin, or not at all."""
        rate = 8 * len(self.body) / len(self.bits)
        return decoder.margin_deficit(self.header_band, self.body_band, self.window, self.bits, rate)

    def arrives(self, decoder: QimDecoder) -> bool:
        """Whether the receiver's own steps, up to decryption, recover this frame exactly."""
        whitening = as_signs(self.bits ^ ldpc.encode(self.body, len(self.bits)))
        return any(
            header == self.header
            and ldpc.decode(decoder.body_llrs(self.body_band, location) * whitening, len(self.body))
            == self.body
            for header, location in decoder.headers(self.header_band, cropped=False)
        )

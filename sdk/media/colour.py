"""What a picture's samples mean as colours, however its file states that."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Interop
from PIL.ExifTags import Base as Tag

from stegokit.arrays import Pixels
from stegokit.media import cicp, icc
from stegokit.media.cicp import LEVELS, SRGB_PRIMARIES, srgb_to_linear
from stegokit.media.containers import Header
from stegokit.media.exif import Tags, directory

_SRGB_CURVE = srgb_to_linear(LEVELS)
_ADOBE_RGB = (0.3127, 0.329, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06), LEVELS ** (563 / 256)
_EXIF_SRGB, _EXIF_ADOBE_RGB = 1, 2  # the second is not in the standard, but some cameras write it
_DCF_OPTION_FILE = "R03"  # the standard's way to say Adobe RGB


@dataclass(frozen=True)
class ColourSpace:
    """With nothing stated, it is sRGB."""

    profile: bytes | None = field(default=None, repr=False)  # ICC: the file's own, or an equivalent
    png_chunks: tuple[tuple[bytes, bytes], ...] = ()  # a PNG states it by these and `png_profile`
    png_profile: bytes | None = field(default=None, repr=False)

    @classmethod
    def of(cls, profile: bytes | None) -> "ColourSpace":
        return cls(profile, (), profile)

    @property
    def is_hdr(self) -> bool:
        return any(name == b"cICP" and cicp.is_hdr(data) for name, data in self.png_chunks)

    def to_srgb(self, colour: Pixels) -> Pixels:
        """Grey stays grey. A profile that does not fit the samples is ignored, as by a viewer."""
        grey = colour.shape[2] == 1
        image = Image.fromarray(colour[..., 0] if grey else colour)
        converted = icc.to_srgb(image, self.profile) if self.profile else None
        if converted is None:
            return colour
        return np.asarray(converted.getchannel("G"))[..., None] if grey else np.asarray(converted)

    def rgb_profile(self) -> bytes | None:
        """For a format that stores grey as three equal channels, which a grey profile cannot describe."""
        if not self.profile or not icc.is_grey(self.profile):
            return self.profile
        shown = self.to_srgb(np.arange(256, dtype=np.uint8).reshape(1, 256, 1))
        return _equivalent(SRGB_PRIMARIES, _SRGB_CURVE[shown.ravel()], grey=False)


def read_colour_space(image: Image.Image, header: Header, exif: Tags, colour: Pixels) -> ColourSpace:
    """`colour` is the decoded samples. The brightest of them sets HDR's tone mapping."""
    if image.mode in ("CMYK", "LAB"):  # these are read as sRGB
        return ColourSpace()
    own, chunks = image.info.get("icc_profile", header.icc_profile), header.colour_chunks
    own = own if own and isinstance(own, bytes) else None
    grey = colour.shape[2] == 1
    is_png, legacy = image.format == "PNG", _legacy_chunks(image, has_profile=bool(own))

    # PNG's order of precedence. In HEIC and AVIF it is the profile that outranks the code points.
    if len(codes := chunks.get(b"cICP", b"")) == 4 and (is_png or not own):
        hdr = cicp.is_hdr(codes)
        curve = cicp.curve_of(codes, int(colour.max()) if hdr else 255)
        profile = _equivalent(cicp.primaries_of(codes), curve, grey, codes if hdr else None)
        if is_png:
            return ColourSpace(
                own if _agree(own, profile) else profile, (*chunks.items(), *legacy.items()), own
            )
        return ColourSpace(profile, tuple(chunks.items()) if hdr else (), profile)
    if own or legacy:
        return ColourSpace(own or _from_legacy_chunks(legacy, grey), tuple(legacy.items()), own)
    return ColourSpace.of(_from_exif(exif, grey))


def _legacy_chunks(image: Image.Image, has_profile: bool) -> dict[bytes, bytes]:
    fields = {b"gAMA": ("gamma", 1), b"cHRM": ("chromaticity", 8)}
    if not has_profile:  # PNG allows only one of the two
        fields[b"sRGB"] = ("srgb", 1)
    chunks = {}
    for name, (key, count) in fields.items():
        values = np.ravel(image.info.get(key, ()))
        if values.size == count and np.issubdtype(values.dtype, np.number):  # a text chunk may have any name
            stored = values.astype("u1") if name == b"sRGB" else np.rint(values * 1e5).astype(">u4")
            chunks[name] = stored.tobytes()
    return chunks


def _from_legacy_chunks(chunks: Mapping[bytes, bytes], grey: bool) -> bytes | None:
    if b"sRGB" in chunks:
        return None
    stated = {name: (np.frombuffer(data, ">u4") / 1e5).tolist() for name, data in chunks.items()}
    (inverse_gamma,) = stated.get(b"gAMA", [0])
    curve = _gamma_curve(1 / inverse_gamma) if inverse_gamma else _SRGB_CURVE
    return _equivalent(stated.get(b"cHRM", SRGB_PRIMARIES), curve, grey)


def _from_exif(exif: Tags, grey: bool) -> bytes | None:
    photo = directory(exif, IFD.Exif)
    if (space := photo.get(Tag.ColorSpace)) == _EXIF_SRGB:
        return None
    if (
        space == _EXIF_ADOBE_RGB
        or directory(photo, IFD.Interop).get(Interop.InteropIndex) == _DCF_OPTION_FILE
    ):
        return _equivalent(*_ADOBE_RGB, grey)
    with suppress(KeyError, TypeError, ValueError):
        primaries = [float(value) for value in (*exif[Tag.WhitePoint], *exif[Tag.PrimaryChromaticities])]
        return _equivalent(primaries, _gamma_curve(float(photo.get(Tag.Gamma, 2.2))), grey)
    return None


def _gamma_curve(gamma: float) -> icc.Curve:
    """Programs write a gamma of 2.2 to mean sRGB."""
    return LEVELS**gamma if gamma > 0 and abs(gamma - 2.2) > 0.03 else _SRGB_CURVE


def _equivalent(
    primaries: icc.Primaries, curve: icc.Curve, grey: bool, codes: bytes | None = None
) -> bytes | None:
    """A profile, or None for sRGB, which needs none."""
    if not grey and not np.allclose(primaries, SRGB_PRIMARIES, atol=0.002):
        # Viewers ignore primaries that span no colours, such as all zeros.
        with suppress(np.linalg.LinAlgError, FloatingPointError), np.errstate(all="raise"):
            return icc.build_profile(primaries, curve, codes)
    if np.array_equal(curve, _SRGB_CURVE):
        return None
    return icc.build_profile(None if grey else SRGB_PRIMARIES, curve, codes)


def _agree(own: bytes | None, equivalent: bytes | None) -> bool:
    """Whether a file's profile says what its code points do. If so, it is the more usual one to write."""
    if not own or icc.is_grey(own):
        return False
    probes = np.mgrid[48:256:64, 48:256:64, 48:256:64].reshape(3, 1, -1).T.astype(np.uint8)
    first, second = (ColourSpace(profile).to_srgb(probes).astype(int) for profile in (own, equivalent))
    return bool(np.abs(first - second).mean() < 1)

"""Writing ICC profiles (version 4.4, matrix and tone curve), and converting through them with LittleCMS."""

import io
import struct
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Curve = NDArray[np.float64]  # linear light from 0 to 1, for each 8-bit level
Primaries = Sequence[float]  # CIE x and y of white, red, green and blue, in the order of PNG's cHRM

_D50 = np.array([0.9642, 1.0, 0.8249])  # the white that every profile's colours are adapted to
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_HEADER_BYTES = 128
_CREATED = (2022, 1, 1, 0, 0, 0)  # fixed, so that a profile does not tell when a carrier was made


def build_profile(primaries: Primaries | None, curve: Curve, cicp: bytes | None = None) -> bytes:
    """An RGB profile, or a grey one without `primaries`. HDR viewers go by `cicp` in place of the rest."""
    tone = b"curv" + struct.pack(">4xI", len(curve)) + np.rint(curve * 65535).astype(">u2").tobytes()
    tags = {
        b"desc": _text("Gray" if primaries is None else "RGB"),
        b"cprt": _text("No copyright"),
        b"wtpt": _numbers(b"XYZ ", _D50),
    }
    if primaries is None:
        return _assembled(b"GRAY", tags | {b"kTRC": tone})
    white, *rgb = (np.array([x, y, 1 - x - y]) for x, y in np.reshape(primaries, (4, 2)))
    white, columns = white / white[1], np.transpose(rgb)
    adaptation = np.linalg.solve(_BRADFORD, np.diag(_BRADFORD @ _D50 / (_BRADFORD @ white)) @ _BRADFORD)
    to_xyz = adaptation @ (columns * np.linalg.solve(columns, white))
    tags[b"chad"] = _numbers(b"sf32", adaptation)
    for channel, xyz in zip((b"r", b"g", b"b"), to_xyz.T, strict=True):
        tags |= {channel + b"XYZ": _numbers(b"XYZ ", xyz), channel + b"TRC": tone}
    return _assembled(b"RGB ", tags | ({b"cicp": b"cicp" + bytes(4) + cicp} if cicp else {}))


def is_grey(profile: bytes) -> bool:
    return profile[16:20] == b"GRAY"


def to_srgb(image: Image.Image, profile: bytes) -> Image.Image | None:
    """The image in RGB, or None if the profile is damaged or is for another kind of image."""
    from PIL import ImageCms

    try:
        return ImageCms.profileToProfile(
            image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    except ImageCms.PyCMSError:
        return None


def _text(text: str) -> bytes:
    data = text.encode("utf-16-be")
    return b"mluc" + struct.pack(">4xII4sII", 1, 12, b"enUS", len(data), 28) + data


def _numbers(kind: bytes, values: NDArray[np.float64]) -> bytes:
    return kind + bytes(4) + np.rint(values * 65536).astype(">i4").tobytes()


def _assembled(space: bytes, tags: dict[bytes, bytes]) -> bytes:
    start, body, offsets = _HEADER_BYTES + 4 + 12 * len(tags), b"", {}
    for data in dict.fromkeys(tags.values()):  # the three channels share one curve
        offsets[data] = start + len(body)
        body += data + bytes(-len(data) % 4)
    table = b"".join(struct.pack(">4sII", name, offsets[data], len(data)) for name, data in tags.items())
    fields = (start + len(body), 0x04400000, b"mntr", space, b"XYZ ", *_CREATED, b"acsp")
    header = struct.pack(">I4xI4s4s4s6H4s28x", *fields) + _numbers(b"", _D50)[4:]
    return header.ljust(_HEADER_BYTES, b"\0") + struct.pack(">I", len(tags)) + table + body

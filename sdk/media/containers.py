"""The parts of PNG, HEIC, AVIF and BMP files that Pillow does not read or write."""

import io
import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO

from PIL import Image
from PIL.PngImagePlugin import putchunk

_PNG_HEADER_END = 33  # the signature and IHDR
_PNG_CHUNKS = {b"cICP": 4, b"mDCV": 24, b"cLLI": 8}  # and their lengths
_MAX_PARTS = 4096  # chunks or boxes to look through
_MAX_READ = 2**24
_BMP_FILE_HEADER, _BMP_INFO_HEADER, _BMP_V5_HEADER = 14, 40, 124
_BMP_V5_FIELDS = struct.Struct("<16x4s48xIII4x")  # colour space, intent, and the profile's offset and size
_BMP_EMBEDDED, _BMP_PERCEPTUAL = b"DEBM", 4


@dataclass
class Header:
    """What a file says beyond Pillow's `info`."""

    colour_chunks: dict[bytes, bytes] = field(default_factory=dict)  # in PNG's form, whatever the format
    icc_profile: bytes | None = None
    pixel_shape: tuple[int, int] | None = None  # a pixel's width to its height
    png_depth: int | None = None
    png_colour_type: int | None = None


def read_header(image: Image.Image, file: IO[bytes] | None) -> Header:
    header = Header()
    if nclx := image.info.get("nclx_profile"):  # from pillow-heif, whose images may have no file
        with suppress(TypeError, KeyError, ValueError):
            header.colour_chunks[b"cICP"] = _cicp(nclx["color_primaries"], nclx["transfer_characteristics"])
    readers = {"PNG": _read_png, "HEIF": _read_heif, "AVIF": _read_heif, "BMP": _read_bmp}
    if file and image.format in readers:
        with suppress(struct.error, KeyError, IndexError, ValueError):  # viewers skip what they cannot read
            readers[image.format](file, header)
    return header


def with_png_chunks(png: bytes, chunks: Iterable[tuple[bytes, bytes]]) -> bytes:
    added = io.BytesIO()
    for name, data in chunks:
        putchunk(added, name, data)
    return b"".join((png[:_PNG_HEADER_END], added.getvalue(), memoryview(png)[_PNG_HEADER_END:]))


def with_bmp_profile(bmp: bytes, profile: bytes) -> bytes:
    """Widen Pillow's header to version 5, which can point to a profile after the pixels."""
    size, pixels_at = (value + _BMP_V5_FIELDS.size for value in struct.unpack_from("<I4xI", bmp, 2))
    info_end = _BMP_FILE_HEADER + _BMP_INFO_HEADER
    start = struct.pack("<2sI4xII", b"BM", size + len(profile), pixels_at, _BMP_V5_HEADER)
    fields = _BMP_V5_FIELDS.pack(_BMP_EMBEDDED, _BMP_PERCEPTUAL, size - _BMP_FILE_HEADER, len(profile))
    return b"".join((start, bmp[len(start) : info_end], fields, memoryview(bmp)[info_end:], profile))


def _read_png(file: IO[bytes], header: Header) -> None:
    file.seek(0)
    header.png_depth, header.png_colour_type = struct.unpack("24xBB7x", file.read(_PNG_HEADER_END))
    for _ in range(_MAX_PARTS):
        length, name = struct.unpack(">I4s", file.read(8))
        if name == b"IDAT":
            return
        if _PNG_CHUNKS.get(name) == length:
            header.colour_chunks[name], length = file.read(length), 0
        file.seek(length + 4, os.SEEK_CUR)


def _read_bmp(file: IO[bytes], header: Header) -> None:
    file.seek(_BMP_FILE_HEADER)
    info = file.read(_BMP_V5_HEADER)
    space, _, offset, size = _BMP_V5_FIELDS.unpack_from(info, _BMP_INFO_HEADER)
    if int.from_bytes(info[:4], "little") == _BMP_V5_HEADER and space == _BMP_EMBEDDED:
        file.seek(_BMP_FILE_HEADER + offset)
        header.icc_profile = file.read(min(size, _MAX_READ))


def _read_heif(file: IO[bytes], header: Header) -> None:
    """HEIC and AVIF share this container (ISO/IEC 23008-12)."""
    file.seek(0)
    meta = next((file.read(min(size, _MAX_READ)) for name, size in _boxes(file) if name == b"meta"), b"")
    for name, data in _primary_properties(dict(_children(meta[4:]))):
        if name == b"colr" and data.startswith(b"nclx"):
            header.colour_chunks[b"cICP"] = _cicp(*struct.unpack_from(">HH", data, 4))
        elif name == b"mdcv":  # green, blue, red, where PNG has red, green, blue
            header.colour_chunks[b"mDCV"] = data[8:12] + data[:8] + data[12:24]
        elif name == b"clli":  # in nits, where PNG has ten-thousandths
            header.colour_chunks[b"cLLI"] = struct.pack(
                ">II", *(10_000 * n for n in struct.unpack(">HH", data))
            )
        elif name == b"pasp":
            header.pixel_shape = struct.unpack(">II", data)


def _cicp(primaries: int, transfer: int) -> bytes:
    return bytes([primaries, transfer, 0, 1])  # the decoder gives full-range RGB


def _primary_properties(meta: dict[bytes, bytes]) -> list[tuple[bytes, bytes]]:
    """Those of the main picture, and not of its thumbnail, transparency or gain map."""
    primary, boxes = int.from_bytes(meta[b"pitm"][4:], "big"), dict(_children(meta[b"iprp"]))
    properties, links = _children(boxes[b"ipco"]), io.BytesIO(boxes[b"ipma"])
    version, flags, items = struct.unpack(">B2xBI", links.read(8))
    item_layout, index_bytes = struct.Struct(">IB" if version else ">HB"), 2 if flags & 1 else 1
    index_mask = 2 ** (8 * index_bytes - 1) - 1  # the top bit marks a property as essential
    for _ in range(items):
        item, count = item_layout.unpack(links.read(item_layout.size))
        indices = [int.from_bytes(links.read(index_bytes), "big") & index_mask for _ in range(count)]
        if item == primary:
            return [properties[index - 1] for index in indices if index]
    return []


def _children(data: bytes) -> list[tuple[bytes, bytes]]:
    file = io.BytesIO(data)
    return [(name, file.read(size)) for name, size in _boxes(file)]


def _boxes(file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Each box's name and the size of its content, with the file at the start of that content."""
    for _ in range(_MAX_PARTS):
        start, head = file.tell(), file.read(8)
        size, name = int.from_bytes(head[:4], "big"), head[4:]
        if size == 1:  # the real size follows
            size = int.from_bytes(file.read(8), "big") % 2**62
        if size < file.tell() - start or not name:
            return
        yield name, start + size - file.tell()
        file.seek(start + size)

"""Sharing a message between covers, in proportion to their capacity."""

import logging
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from stegokit.albums.members import Album, Member, Progress, Workers, members_of
from stegokit.carriers.contract import Codec
from stegokit.carriers.spool import Spool, StegoPart
from stegokit.choice import Chooser
from stegokit.crypto.compression import MAX_MESSAGE_BYTES, Payload, check_message
from stegokit.crypto.keys import Key, require_sending_key
from stegokit.crypto.parts import ALBUM_ID_BYTES, PART_OVERHEAD, Part
from stegokit.errors import CapacityError, InputError, StegoError
from stegokit.media.formats import LOSSY_FORMATS, Format, Output
from stegokit.registry import installed_codecs

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Slot:
    """A cover, how it is to be written, and the bytes of the message that it has room for."""

    cover: Member
    codec: Codec
    format: Format
    quality: int | None
    room: int


def embed_split(
    message: bytes,
    key: Key,
    covers: Album,
    *,
    format: str | None = None,
    robust: bool = False,
    quality: int | None = None,
    keep_metadata: bool = False,
    compress: bool = True,
    check_cover: bool = True,
    engine: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[StegoPart]:
    """Spread one message over all the covers, filling each equally, and return their carriers in order.

    Each carrier has its cover's format, unless `format` is given. The files wait in the temporary folder, so
    memory does not grow with the album. The other arguments are those of `embed`.

    Args:
        covers: A folder, or a list of pictures and folders. A folder's unusable files are logged and left
            out.
        progress: Is called with a stage's name, the covers done and their number.

    Raises:
        CapacityError: The message does not fit; `capacity` is what does.
        InputError: A cover or an argument cannot be used.

    Example:
        >>> carriers = stegokit.embed_split(b"meet at noon", key, covers=[photo[:100], photo[100:]])
        >>> stegokit.extract_split(reversed(carriers), key)
        b'meet at noon'
    """
    require_sending_key(key)
    message, workers = check_message(message), Workers(threads, progress)
    slots = plan(covers, Chooser(installed_codecs(engine, threads), format, robust), quality, workers)
    options = {"keep_metadata": keep_metadata, "check_cover": check_cover, "compress": compress}
    return embed_parts(slots, message, key, options, workers)


def plan(
    album: Album, chooser: Chooser, quality: int | None, workers: Workers, output: Path | None = None
) -> list[Slot]:
    """Measure each cover. An unusable one raises if the caller listed it, and is otherwise logged."""
    covers = members_of(album, "cover", output)
    Output("jpeg", quality)  # or a bad quality would pass for a fault in each JPEG, and leave them all out

    def measure(cover: Member) -> Slot | StegoError:
        try:
            source = cover.open()
            codec, format = chooser.choose(source, source.lossless_format)
            own_quality = quality if format in LOSSY_FORMATS else None
            room = codec.capacity_with({"cover": source, "format": format, "quality": own_quality})
            if room <= PART_OVERHEAD:
                raise CapacityError("This cover is too small or too flat to hold a part.")
        except (InputError, CapacityError) as error:
            return cover.add_name_to(error)
        return Slot(cover, codec, format, own_quality, room - PART_OVERHEAD)

    results = list(workers.map("Measuring", measure, covers))
    slots = [result for result in results if isinstance(result, Slot)]
    for cover, result in zip(covers, results, strict=True):
        if isinstance(result, StegoError):
            if not (slots and cover.from_folder):
                raise result
            _log.warning("Left out: %s", result)
    if quality is not None and not any(slot.quality for slot in slots):
        raise InputError("--quality (quality=) is for JPEG and lossy WebP, and this album has neither.")
    return slots


def capacity_of(slots: Iterable[Slot]) -> int:
    return min(MAX_MESSAGE_BYTES, sum(slot.room for slot in slots))


def embed_parts(
    slots: Sequence[Slot], message: bytes, key: Key, options: Mapping[str, object], workers: Workers
) -> list[StegoPart]:
    compress = bool(options.get("compress", True))
    payload = Payload.fitting(message, capacity_of(slots), "this album", compress=compress)
    ends = list(accumulate((slot.room for slot in slots), initial=0))
    cuts = [len(payload.data) * end // ends[-1] for end in ends]
    album, spool = secrets.token_bytes(ALBUM_ID_BYTES), Spool()

    def embed(index: int) -> StegoPart:
        slot = slots[index]
        part = Part(album, index, len(slots), payload.compressed, payload.data[cuts[index] : cuts[index + 1]])
        own = {"cover": slot.cover.open(), "format": slot.format, "quality": slot.quality, "compress": False}
        try:
            stego = slot.codec.embed_with(part.to_message(key), key, {**options, **own})
            file = stego.to_bytes()
        except (InputError, CapacityError) as error:
            raise slot.cover.add_name_to(error) from None
        return StegoPart(spool.keep(file), stego.model, stego.format, stego.diagnostics, slot.cover.path)

    return list(workers.map("Embedding", embed, range(len(slots))))

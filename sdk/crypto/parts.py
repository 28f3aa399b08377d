"""One part of a message that is split over several carriers. To a codec it is a message like any other."""

import struct
from dataclasses import dataclass, field

from stegokit.crypto.keys import Key
from stegokit.errors import InputError

ALBUM_ID_BYTES = 12

_MARK_BYTES = 12
_HEADER = struct.Struct(f">{_MARK_BYTES}s{ALBUM_ID_BYTES}sII?")
PART_OVERHEAD = _HEADER.size


@dataclass(frozen=True)
class Part:
    """The carrier's tag authenticates all of this, so a part cannot be moved to another album or place."""

    album: bytes  # random, and the same in every part of one message
    index: int
    count: int
    compressed: bool  # the whole message, before it was split
    data: bytes = field(repr=False)

    def to_message(self, key: Key) -> bytes:
        return _HEADER.pack(_mark(key), self.album, self.index, self.count, self.compressed) + self.data

    @classmethod
    def from_message(cls, message: bytes, key: Key) -> "Part | None":
        """None for an ordinary message."""
        if len(message) < PART_OVERHEAD or not message.startswith(_mark(key)):
            return None
        _, album, index, count, compressed = _HEADER.unpack_from(message)
        return cls(album, index, count, compressed, message[PART_OVERHEAD:])


def refuse_part(message: bytes, key: Key) -> bytes:
    """Return the message, if it is a whole one."""
    if part := Part.from_message(message, key):
        raise InputError(
            f"This carrier holds part {part.index + 1:,} of {part.count:,} of a split message: "
            "give all its carriers to `stegokit extract --join` (extract_split)."
        )
    return message


def _mark(key: Key) -> bytes:
    """Keyed, so that nobody who chooses a message can make it pass for a part."""
    return key.derive("album part")[:_MARK_BYTES]

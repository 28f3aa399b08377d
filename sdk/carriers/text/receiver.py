"""Reading a message from text, whichever writer and coder made it."""

from collections.abc import Callable, Iterator

from stegokit.carriers.text.cdf_tables import REGISTERS
from stegokit.carriers.text.greedy import read_greedy
from stegokit.carriers.text.race_decoder import RaceDecoder
from stegokit.carriers.text.units import split_units
from stegokit.carriers.text.vocabulary import Vocabulary
from stegokit.crypto.keys import Key
from stegokit.errors import NoMessageError


def read_text(text: str, key: Key, vocabulary: Callable[[], Vocabulary] | None) -> bytes:
    """`vocabulary` is for the greedy coder, and is asked for only if the race code finds nothing."""
    units = split_units(text)

    def attempts() -> Iterator[bytes | None]:
        readers = []
        for register in REGISTERS:
            readers.append(RaceDecoder(units, key, register))
            yield readers[-1].read(every_end=False)
        if vocabulary is not None:
            yield read_greedy(units, key, vocabulary())
        yield from (reader.read(every_end=True) for reader in readers)

    for message in attempts():
        if message is not None:
            return message
    raise NoMessageError

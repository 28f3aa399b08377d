"""Reading a message from text, whichever writer and coder made it."""

from collections.abc import Callable, Iterator

from stegokit.carriers.text.cdf_tables import REGISTERS
from stegokit.carriers.text.greedy import read_greedy
from stegokit.carriers.text.posterior_matching import MAX_OPENING
from stegokit.carriers.text.race_decoder import RaceDecoder
from stegokit.carriers.text.race_search import RaceSearch, Start
from stegokit.carriers.text.units import MARKS, LazyUnits
from stegokit.carriers.text.vocabulary import Vocabulary
from stegokit.crypto.keys import Key
from stegokit.errors import NoMessageError

# These bound the search's time, and the number of tags that it checks.
MAX_WORD_STARTS = 512
MAX_OTHER_STARTS = 1024  # inside a word, or at a mark
_LONG_OPENING_STARTS = 32  # the first word starts, at which the carrier may have a long prompt
_SHORT_OPENING, _JOINED_OPENING = 64, 32  # units; with no prompt an opening has about 10
_ENDS_TRIED = 12
_MAX_JOINED_WORD = 32  # characters of a carrier's first word, if something is joined to its front

# For the greedy coder. It is loaded only if the race code finds nothing.
LoadVocabulary = Callable[[], Vocabulary] | None


def read_text(text: str, key: Key, vocabulary: LoadVocabulary) -> bytes:
    """The message of a carrier that begins at the top of `text`."""
    units = LazyUnits(text)

    def attempts() -> Iterator[bytes | None]:
        decoders = []
        for register in REGISTERS:
            decoders.append(RaceDecoder(units, key, register))
            yield decoders[-1].read()
        if vocabulary is not None:
            yield read_greedy(units, key, vocabulary())
        yield from (decoder.read(ends=_ENDS_TRIED) for decoder in decoders)

    return _first_message(attempts())


def search_text(text: str, key: Key, vocabulary: LoadVocabulary) -> bytes:
    """The message of the topmost carrier in `text`, which may come after a greeting or a time stamp."""
    units = LazyUnits(text)
    starts = list(_starts(units))

    def attempts() -> Iterator[bytes | None]:
        searches = [RaceSearch(units, starts, key, register) for register in REGISTERS if starts]
        for column, (at, unit, _) in enumerate(starts):
            yield from (search.read(column) for search in searches)
            if vocabulary is not None and unit not in MARKS and unit in vocabulary().writable:
                yield read_greedy(units.starting_at(at, unit), key, vocabulary())

    return _first_message(attempts())


def _first_message(attempts: Iterator[bytes | None]) -> bytes:
    for message in attempts:
        if message is not None:
            return message
    raise NoMessageError


def _starts(units: LazyUnits) -> Iterator[Start]:
    """Where a carrier may begin, from the top down: at any letter or mark, but most likely at a word."""
    words = others = 0
    for at, unit in enumerate(units.between(0, 3 * MAX_WORD_STARTS)):
        for cut in [0, *range(max(1, len(unit) - _MAX_JOINED_WORD), len(unit))]:
            if _begins_word(unit, cut):
                words += 1
                if words > MAX_WORD_STARTS:
                    return
                yield Start(at, unit[cut:], MAX_OPENING if words <= _LONG_OPENING_STARTS else _SHORT_OPENING)
            elif (others := others + 1) <= MAX_OTHER_STARTS:
                yield Start(at, unit[cut:], _JOINED_OPENING)


def _begins_word(unit: str, cut: int) -> bool:
    """Quotes, underscores and digits join the unit that follows them, as in 'Hello and 10:15Hello."""
    if not cut:
        return unit not in MARKS
    return unit[cut - 1] in "'_" or (unit[cut - 1].isdigit() and unit[cut].isalpha())

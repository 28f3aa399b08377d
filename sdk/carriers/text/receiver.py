"""Reading a message from text, whichever writer and coder made it."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from stegokit.carriers.text.cdf_tables import REGISTERS
from stegokit.carriers.text.greedy import read_greedy
from stegokit.carriers.text.posterior_matching import MAX_OPENING
from stegokit.carriers.text.race_decoder import RaceDecoder
from stegokit.carriers.text.race_search import RaceSearch, Start
from stegokit.carriers.text.units import MARKS, LazyUnits, split_units
from stegokit.carriers.text.vocabulary import Vocabulary
from stegokit.crypto.keys import Key
from stegokit.errors import NoMessageError

# These bound the search's time, and the number of tags that it checks.
MAX_SPACED_WORDS = 256  # words between spaces, whose starts are tried however many units each holds
_SPACED_LENGTH, _SPACED_UNITS = 2**16, 2**14  # characters and units within which those must begin
MAX_WORD_STARTS = 512  # those first, and then other units that are not marks
MAX_OTHER_STARTS = 1024  # inside a word, or at a mark
_LONG_OPENING_STARTS = 32  # the first word starts, at which the carrier may have a long prompt
_SHORT_OPENING, _JOINED_OPENING = 64, 32  # units; with no prompt an opening has about 10
_ENDS_TRIED = 12
_MAX_JOINED_WORD = 32  # characters of a carrier's first word, if something is joined to its front
_LETTER = re.compile(r"[^\W_]")

_Place = tuple[int, int]  # the index of a unit, and of a character in it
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
    starts = _starts(text, units)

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


def _starts(text: str, units: LazyUnits) -> list[Start]:
    """Where a carrier may begin, from the top down: at any letter or mark, but most likely after a space."""
    openings: dict[_Place, int] = {}
    for number, places in enumerate(islice(_spaced_words(text), MAX_SPACED_WORDS)):
        openings |= dict.fromkeys(places, _max_opening(number))
    words, others = _other_places(units)
    for number, place in enumerate(words):
        if len(openings) < MAX_WORD_STARTS:
            openings.setdefault(place, _max_opening(number))
    openings = dict.fromkeys(others, _JOINED_OPENING) | openings
    return [Start(at, units.between(at, at + 1)[0][cut:], openings[at, cut]) for at, cut in sorted(openings)]


def _max_opening(words_above: int) -> int:
    return MAX_OPENING if words_above < _LONG_OPENING_STARTS else _SHORT_OPENING


def _spaced_words(text: str) -> Iterator[list[_Place]]:
    """For each word between spaces: its first unit, and its first letter or digit, as in ...'Hello."""
    at = 0
    for units in filter(None, map(split_units, text[:_SPACED_LENGTH].split())):
        letters = (
            (index, match.start())
            for index, unit in enumerate(units[: _SPACED_UNITS - at], at)
            if (match := _LETTER.search(unit, 0, _MAX_JOINED_WORD))
        )
        yield [(at, 0), *islice(letters, 1)]
        if (at := at + len(units)) >= _SPACED_UNITS:
            return


def _other_places(units: LazyUnits) -> tuple[list[_Place], list[_Place]]:
    """The first places at which a unit or a joined word begins, and the first of the rest."""
    words: list[_Place] = []
    others: list[_Place] = []
    for at, unit in enumerate(units.between(0, 3 * MAX_WORD_STARTS)):
        for cut in [0, *range(max(1, len(unit) - _MAX_JOINED_WORD), len(unit))]:
            (words if _begins_word(unit, cut) else others).append((at, cut))
        if len(words) >= MAX_WORD_STARTS:
            break
    return words, others[:MAX_OTHER_STARTS]


def _begins_word(unit: str, cut: int) -> bool:
    """Quotes, underscores and digits join the unit that follows them, as in 'Hello and 10:15Hello."""
    if not cut:
        return unit not in MARKS
    return unit[cut - 1] in "'_" or (unit[cut - 1].isdigit() and unit[cut].isalpha())

"""Reading and cleaning social-media, news and review text."""

import csv
import gzip
import html
import io
import json
import re
import unicodedata
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from stegokit.carriers.text.units import ascii_punctuation
from stegokit.errors import InputError
from stegokit.media.text import check_one_encoding, decode_text
from stegokit.train.folders import files_under

_FORMATS = (".txt", ".csv", ".tsv", ".jsonl", ".ndjson")
_TEXT_FIELDS = ("text", "sentence", "content", "body", "review", "tweet", "comment", "article", "headline")
_DELIMITERS = "\t,;"  # much of Europe uses semicolons
_HELD_OUT_ONE_IN = 100
_TEST_SPLIT = re.compile(r"(?<![a-z])test(?![a-z])", re.IGNORECASE)
_NOISE = re.compile(
    r"""</?[a-z][^<>]*>                              # HTML tags
    | (?:https?://|www\.)\S+                         # links
    | (?<![\w.+-])[\w.+-]+@[\w-]+\.[\w.]+            # e-mail addresses
    | ^RT\b | @\w+:? | \#(?=\w)                      # retweets, handles and a hashtag's sign
    | [^\w\s!-~]                                     # emoji and control characters
    """,
    re.VERBOSE | re.IGNORECASE,
)
_REPEATED_MARK = re.compile(r"([?!,])\1+")
SENTENCE_BREAK = re.compile(r"(?<=[.?!])(?<!\b[A-Z]\.)(?<!\b[MDS][rst]\.)(?<!\bMrs\.) (?=[A-Z\"])")


def clean(text: str) -> str:
    text = _NOISE.sub(" ", ascii_punctuation(unicodedata.normalize("NFC", html.unescape(text))))
    return " ".join(_REPEATED_MARK.sub(r"\1", text).split())


def read_lines(source: Path, column: str | None = None) -> list[str]:
    """The distinct cleaned lines of a file, or of a folder's files apart from test splits."""
    files = [source]
    if source.is_dir():
        files = [
            path
            for path in files_under(source)
            if holds_text(path) and not is_test_split(path.relative_to(source))
        ]
    cleaned = (clean(text) for path in files for text in _read_file(path, column))
    lines = [line for line in dict.fromkeys(cleaned) if any(map(str.isalpha, line))]
    if not lines:
        raise InputError(f"{source} holds no text: give it {', '.join(_FORMATS)} files, gzipped or not.")
    return lines


def holds_text(path: Path) -> bool:
    return _format(path) in _FORMATS and not path.name.startswith("._")  # macOS keeps attributes in those


def is_test_split(name: Path) -> bool:
    return _TEST_SPLIT.search(str(name)) is not None


def hold_out(lines: list[str]) -> tuple[list[str], list[str]]:
    """Split into training and validation lines, in a way that does not depend on their order."""
    if len(lines) < 2:
        raise InputError("Training needs at least two different lines that fit the recipe's longest_line.")
    by_hash = sorted(lines, key=lambda line: (zlib.crc32(line.encode()), line))
    count = max(1, len(lines) // _HELD_OUT_ONE_IN)
    return by_hash[count:], by_hash[:count]


def _format(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _read_file(path: Path, column: str | None) -> Iterator[str]:
    try:
        data = path.read_bytes()
        data = gzip.decompress(data) if path.suffix.lower() == ".gz" else data
        check_one_encoding(data)
        text = decode_text(data)
        if _format(path) in (".csv", ".tsv"):
            yield from (_text_field(row, column) for row in _table(text))
        elif _format(path) in (".jsonl", ".ndjson"):
            yield from _json_lines(text, column)
        else:
            yield from text.splitlines()
    except (OSError, EOFError, ValueError, csv.Error, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def _table(text: str) -> Iterator[dict[str, str]]:
    """The first line is the header. A single column counts as tab-separated, so its text keeps its commas."""
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    header, *lines = io.StringIO(text.lstrip("\r\n"), newline="").readlines() or [""]
    delimiter = max(_DELIMITERS, key=header.count)
    second = re.split(f"[{_DELIMITERS}]", "".join(lines[:1]).strip().lower())
    if delimiter not in header and len(second) > 1 and not set(second).isdisjoint(_TEXT_FIELDS):
        raise ValueError("its second line looks like the header: remove any title above.")
    lines.insert(0, header.rstrip(f"\r\n{delimiter}") + "\n")  # a spreadsheet pads a title with empty cells
    # Strictly, or a quote that is never closed would swallow the rows below.
    reader = csv.DictReader(lines, delimiter=delimiter, strict=True)
    try:
        rows = [(row, reader.line_num) for row in reader]
    except csv.Error as error:
        if delimiter != "\t":
            raise ValueError(f"the row after line {reader.line_num} has a stray quote.") from error
        reader = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)  # as many programs write
        rows = [(row, reader.line_num) for row in reader]
    for row, line in rows:
        if any(row.get(None, ())):
            raise ValueError(
                f"line {line} has more cells than the header: quote its text, or remove any title above."
            )
        yield row


def _json_lines(text: str, column: str | None) -> Iterator[str]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        try:
            record = json.loads(line) if line.strip() else ""
            yield record if isinstance(record, str) else _text_field(record, column)
        except ValueError as error:
            raise ValueError(f"line {number}: {getattr(error, 'msg', error)}") from error


def _wanted(column: str | None) -> tuple[str, ...]:
    return (column.lower(),) if column else _TEXT_FIELDS


def _text_field(record: object, column: str | None) -> str:
    if not isinstance(record, Mapping):
        raise ValueError("each line must hold a JSON object or string.")
    fields = {name.strip().lower(): value for name, value in record.items() if name}
    for name in _wanted(column):
        if name in fields:
            return str(fields[name] or "")
    raise ValueError(f"set the recipe's `column` to one of {', '.join(fields)}, or remove any title above.")

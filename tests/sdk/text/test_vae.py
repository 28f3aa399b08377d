"""The shipped writer, as a user meets it."""

import pickle
import re
import subprocess
import sys
import textwrap
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from stegokit import CapacityError, InputError, Key, NoMessageError, extract_text
from stegokit.carriers.text.units import split_units
from stegokit.media.source import MAX_TEXT_LENGTH

MESSAGE = np.random.default_rng(0).bytes(128)
SIGNATURE = "\n\n-- \nKind regards,\nZoë Smith\n+44 20 7946 0000"
DISTORTIONS = {
    "re-wrapped": lambda text: textwrap.fill(text, 40),
    "quoted in a reply": lambda text: textwrap.indent(textwrap.fill(text, 60), "> "),
    "CRLF": lambda text: textwrap.fill(text).replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "saved with a byte-order mark": lambda text: text.encode("utf-8-sig"),
    "saved as UTF-16": lambda text: text.encode("utf-16"),
    "saved as code page 1252": lambda text: text.replace("'", "\u2019").encode("cp1252"),
    "signed in another encoding": lambda text: (
        text.replace("'", "\u2019").encode() + "\nZoë".encode("cp1252")
    ),
    "upper case": str.upper,
    "title case": str.title,
    "curly quotes": lambda text: "\u201c" + text.replace("'", "\u2019") + "\u201d",
    "non-breaking spaces": lambda text: text.replace(" ", "\u00a0"),
    "signed": lambda text: text + SIGNATURE,
    "greeted in another encoding": lambda text: b"Zo\xeb,\n" + text.replace("'", "\u2019").encode(),
    "under a reply header": lambda text: (
        "On 4 May, Al <al@example.org> wrote:\n" + textwrap.indent(text, "> ")
    ),
    "after a time stamp": lambda text: f"[10:15] Ann: {text}{SIGNATURE}",
    "joined to a time stamp": lambda text: f"10:15{text}",
    "joined to a name, in upper case": lambda text: f"10:15 Ann{text}".upper(),
    "single quotes": lambda text: f"'{text}'",
    "curly single quotes": lambda text: f"\u2018{text}\u2019",
}


@pytest.mark.parametrize("coder", ["race", "greedy"])
@pytest.mark.parametrize("size", [0, 1, 1000])
@pytest.mark.slow
def test_round_trip(writer, key, coder, size):
    message = np.random.default_rng(size).bytes(size)
    text = writer.embed(message, key, coder=coder).text
    assert extract_text(text, key) == writer.extract(text, key) == message


@pytest.mark.parametrize("coder", ["race", "greedy"])
@pytest.mark.parametrize("distortion", DISTORTIONS)
@pytest.mark.slow
def test_text_survives_travel(writer, key, coder, distortion):
    text = writer.embed(MESSAGE, key, coder=coder).text
    assert "'" in text
    assert extract_text(DISTORTIONS[distortion](text), key) == MESSAGE


def test_a_saved_file_reads_back_and_is_not_replaced(writer, key, tmp_path):
    stego = writer.embed(b"hi", key)
    stego.save(tmp_path / "out.txt")
    assert extract_text(tmp_path / "out.txt", key) == b"hi"
    with pytest.raises(InputError, match="exists"):
        stego.save(tmp_path / "out.txt")


@pytest.mark.parametrize("coder", ["race", "greedy"])
@pytest.mark.slow
def test_each_text_is_new_and_needs_its_key(writer, key, coder):
    texts = {writer.embed(b"hi", key, coder=coder).text for _ in range(10)}
    assert len(texts) == 10
    for text in texts:
        with pytest.raises(NoMessageError):
            extract_text(text, Key(bytes(32)))


@pytest.mark.slow
def test_no_bit_of_a_greedy_text_is_fixed_under_one_key(writer, key):
    texts = [writer.embed(b"", key, coder="greedy").text for _ in range(40)]
    ids = np.array([[writer.vocabulary.writable[unit] for unit in split_units(text)[:60]] for text in texts])
    assert all(len(set(column)) == 4 for column in (ids % 4).T)


@pytest.mark.slow
def test_ordinary_text_holds_nothing(writer, key):
    for text in ("", ".", "Hello", "\ud800 \0 你好。", b"\xff\x81", writer.sample(700)):
        with pytest.raises(NoMessageError):
            extract_text(text, key)


@pytest.mark.slow
def test_capacity(writer, key):
    words = sum(len(writer.embed(MESSAGE, key).text.split()) for _ in range(10))
    assert 10 * 8 * len(MESSAGE) / words > 2.5
    assert np.mean([len(writer.embed(b"hi", key).text.split()) for _ in range(20)]) < 70


@pytest.mark.slow
def test_the_beam_is_shorter_than_the_race_and_fluency_costs_words(writer, key):
    choices = [{"coder": "beam", "fluency": 0.5}, {"coder": "beam"}, {}]
    bold, usual, race = (len(writer.embed(MESSAGE[:64], key, **each).text.split()) for each in choices)
    assert 1.1 * bold < usual < race / 1.1


@pytest.mark.slow
def test_a_slow_search_reports_its_progress(writer, key, caplog, monkeypatch):
    monkeypatch.setattr("stegokit.carriers.text.beam_encoder._PROGRESS_SECONDS", 0)
    with caplog.at_level("INFO", "stegokit"):
        writer.embed(b"hi", key, coder="beam")
    shares = [int(share) for share in re.findall(r"Writing: (\d+)%", caplog.text)]
    assert shares[0] < 20
    assert shares[-1] > 80


@pytest.mark.slow
def test_text_is_cased_punctuated_and_whole(writer, key):
    sample = writer.sample(2000)
    assert 2000 <= len(sample.split()) < 2080
    assert writer.settings.avoid
    for text in (sample, writer.embed(MESSAGE, key).text):
        assert text[-1] in ".?!"
        assert not re.search(r"(^|[.?!] )[a-z]| [.,?!]|\bi\b|\btom\b|[<>\"]|  ", text)
        assert not set(re.findall(r"[\w']+", text.lower())) & set(writer.settings.avoid)


@pytest.mark.slow
def test_like_steers_towards_its_sentence(writer, key):
    topics = {
        "We had pizza, salad and coffee for dinner.": "eat ate eating dinner lunch breakfast coffee tea food",
        "It rained all day and the weather is cold.": "rain raining weather cold snow winter sky wind sun",
    }
    texts = [re.findall(r"\w+", writer.embed(MESSAGE, key, like=like).text.lower()) for like in topics]
    hits = np.array([[sum(map(text.count, words.split())) for words in topics.values()] for text in texts])
    assert hits[0, 0] > 3 * hits[1, 0]
    assert hits[1, 1] > 3 * hits[0, 1]


@pytest.mark.parametrize("like", ["Ça va? 你好 😀", "word " * 1500, "x" * 500])
def test_any_sentence_may_steer(writer, key, like):
    assert extract_text(writer.embed(b"hi", key, like=like).text, key) == b"hi"


@pytest.mark.parametrize(
    "options",
    [
        {"coder": "huffman"},
        {"fluency": 1},
        *({"coder": "beam", "fluency": value} for value in (0, 2, np.nan, "1")),
        {"like": " "},
        {"like": b"x"},
        {"like": "x" * 10_001},
        {"min_p": 1},
        {"min_p": np.nan},
    ],
)
def test_bad_options_are_refused(writer, key, options):
    with pytest.raises(InputError):
        writer.embed(b"hi", key, **options)


def test_bad_arguments_are_refused(writer, key):
    for call in (
        lambda: writer.embed("hi", key),
        lambda: writer.embed(b"hi", "passphrase"),
        lambda: writer.sample(0),
        lambda: extract_text(None, key),
        lambda: extract_text("a " * MAX_TEXT_LENGTH, key),
    ):
        with pytest.raises(InputError):
            call()


def test_one_codec_serves_threads_and_pickles(writer, key):
    messages = [bytes([number]) * 9 for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(lambda message: writer.embed(message, key).text, messages))
    copy = pickle.loads(pickle.dumps(writer))
    assert [copy.extract(text, key) for text in texts] == messages


@pytest.mark.parametrize("coder", ["race", "greedy"])
@pytest.mark.slow
def test_the_receiver_loads_no_engine(writer, key, coder):
    script = (
        "import sys, stegokit, stegokit.carriers.text\n"
        "print(stegokit.extract_text(sys.stdin.read(), stegokit.Key(bytes(range(32)))),"
        " {'onnxruntime', 'torch'} & set(sys.modules))"
    )
    text = writer.embed(b"hi", key, coder=coder).text
    result = subprocess.run(
        [sys.executable, "-c", script], input=text, capture_output=True, text=True, check=True
    )
    assert result.stdout == "b'hi' set()\n"


@pytest.mark.slow
@pytest.mark.parametrize("coder", ["race", "greedy"])
@pytest.mark.parametrize("joint", ["\n", " Ann"])
def test_a_long_text_is_found_under_200_words(writer, key, coder, joint):
    message = np.random.default_rng(0).bytes(400)
    text = writer.embed(message, key, coder=coder).text
    assert extract_text(writer.sample(200) + joint + text + SIGNATURE, key) == message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("word", "quote"),
    [
        ("https://www.example.org/news/2024/05/a-long-title?id=7&from=mail", ""),
        ("ann.lee@mail.example.org", "'"),
        ("2024-05-04T10:15:00", "-"),
        ("state-of-the-art", '"'),
    ],
)
def test_a_text_is_found_under_255_words_of_many_units(writer, key, word, quote):
    above = textwrap.indent("\n".join([word] * 255), "> ")
    assert extract_text(f"{above}\n{quote}{writer.embed(b'hi', key).text}{quote}", key) == b"hi"


@pytest.mark.parametrize("greeting", ["", "Hello Bob,\n"])
@pytest.mark.parametrize("coders", [("race", "greedy"), ("greedy", "race"), ("race", "race")])
@pytest.mark.slow
def test_the_topmost_of_two_messages_comes_back(writer, key, greeting, coders):
    new, old = (writer.embed(m, key, coder=c).text for m, c in zip((b"new", b"old"), coders, strict=True))
    assert extract_text(f"{greeting}{new}\n\nYou wrote:\n> {old}", key) == b"new"


@pytest.mark.slow
@pytest.mark.parametrize("piece", ["a ", ".", "я ", "\ufdfa"], ids=ascii)
def test_a_large_text_is_not_split_whole(key, piece):
    text = piece * (MAX_TEXT_LENGTH // len(piece))
    tracemalloc.start()
    with pytest.raises(NoMessageError):
        extract_text(text, key)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


@pytest.mark.slow
def test_compression_can_be_turned_off(writer, key):
    short, long = (writer.embed(bytes(200), key, compress=choice).text for choice in (True, False))
    assert len(long) > 3 * len(short)
    assert extract_text(long, key) == bytes(200)
    with pytest.raises(CapacityError):
        writer.embed(bytes(writer.capacity() + 1), key, compress=False)

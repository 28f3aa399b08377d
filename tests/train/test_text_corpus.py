import gzip
from pathlib import Path

import pytest

from stegokit import InputError
from stegokit.carriers.text.vocabulary import Vocabulary
from stegokit.train.text.corpus import clean, hold_out, read_lines
from stegokit.train.text.vocabulary import choose_pieces, choose_words

LINES = ["It's a café, isn't it?", "Yes."]
CSV = "id,Text\n1,\"It's a café, isn't it?\"\n2,Yes.\n3,\n"


@pytest.mark.parametrize(
    ("raw", "cleaned"),
    [
        ("RT @ann: Great #game!!! 😀 https://t.co/x", "Great game!"),
        ("Dull.<br /><br />Tom &amp; I left.", "Dull. Tom & I left."),
        ("\u201cIt\u2019s 3\u00a0p.m.\u201d Write to a.b@example.org now", '"It\'s 3 p.m." Write to now'),
    ],
)
def test_clean(raw, cleaned):
    assert clean(raw) == cleaned


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.txt", "\n".join([*LINES, "", *LINES]).encode()),
        ("a.TXT", "\r\n".join(LINES).encode("utf-8-sig")),
        ("a.txt", "\r\n".join(LINES).encode("utf-16")),
        ("a.txt.gz", gzip.compress("\n".join(LINES).encode())),
        ("a.txt", "It's a cafe\u0301, isn't it?\nYes.".encode()),
        ("a.csv", CSV.encode()),
        ("a.csv", "id\ttext\t\r\n1\tIt's a café, isn't it?\t\r\n2\tYes.\t\r\n".encode("utf-16")),
        ("a.csv", "text;id\r\nIt's a café, isn't it?;1\r\nYes.;2\r\n".encode("cp1252")),
        ("a.csv", f'text\n"{LINES[0]}"\nYes.'.encode()),
        ("a.csv", "\n".join(["", "text", *LINES]).encode()),
        ("a.csv.gz", gzip.compress(CSV.replace("\n", "\r\n").encode("utf-8-sig"))),
        ("a.jsonl", b'{"id": 1, "review": "It\'s a caf\\u00e9, isn\'t it?"}\r\n\n"Yes."\n'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_format_gives_the_same_lines(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    (tmp_path / "a-test.txt").write_text("Never trained on.")
    assert read_lines(tmp_path) == read_lines(tmp_path / name) == LINES


@pytest.mark.parametrize(
    ("name", "data", "advice"),
    [
        ("a.csv", b"id,words\n1,Yes.", "`column` to one of id, words"),
        ("a.csv", b"id,kind,words\n1,comment,Yes.\n2,post,No.", "`column` to one of id, kind, words"),
        ("a.jsonl", b'"Yes."\n\n{', "a.jsonl: line 3"),
        ("a.csv", b'id,text\n1,Yes.\n2,"No.\n3,Maybe.', "after line 2 has a stray quote"),
        ("a.csv", b"id,text\n1,Yes.\n2,Well, no.", "line 3 has more cells"),
        ("a.csv", f"sep=,\n{CSV}".encode(), "remove any title"),
        ("a.csv", f"Review,\n{CSV}".encode(), "remove any title"),
        ("a.csv", f"Review\n{CSV}".encode(), "remove any title"),
        ("a.csv", b"Survey; 2024\nid,text\n1,Yes.", "remove any title"),
        ("a.txt", "Café.\n".encode() + b"It\x92s.\n" + "Zoë.".encode(), "mixed: line 2 has the byte 0x92"),
        ("a.txt", b"\xff.\n" + "Zoë.".encode(), "mixed: line 1"),
        ("a.jsonl", b"[1]", "JSON object"),
        ("a.txt.gz", b"plain", "Cannot read"),
        ("a.txt", b"\n123\n", "holds no text"),
    ],
)
def test_bad_files_are_named(tmp_path, name, data, advice):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=advice):
        read_lines(tmp_path / name)


@pytest.mark.parametrize("first", ['"Go away.', '"Go," he said.', "Long. " * 30_000 + "End."], ids=len)
def test_no_cell_of_a_tsv_spoils_the_others(tmp_path, first):
    (tmp_path / "a.tsv").write_text(f"id\ttext\n1\t{first}\n2\tFine.\n")
    assert read_lines(tmp_path) == [first, "Fine."]


def test_no_file_of_a_folder_is_dropped_silently(tmp_path, monkeypatch):
    (data := tmp_path / "data").mkdir()
    (tmp_path / "more").mkdir()
    (tmp_path / "more/b.txt").write_text("Linked.")
    (data / "a.txt").write_text("Yes.")
    (data / "._a.txt").write_bytes(b"\0\5\x16\7\0\2\0\0Mac OS X")
    (data / "link").symlink_to(tmp_path / "more")
    assert read_lines(data) == ["Yes.", "Linked."]

    (data / "c.txt").symlink_to("missing")
    with pytest.raises(InputError, match=r"c\.txt"):
        read_lines(data)

    def iterdir(path, real=Path.iterdir):  # permissions do not stop the root user
        if path.name == "link":
            raise PermissionError(13, "Permission denied", str(path))
        return real(path)

    monkeypatch.setattr(Path, "iterdir", iterdir)
    with pytest.raises(InputError, match="link: Permission denied"):
        read_lines(data)


def test_a_column_can_be_named(tmp_path):
    (tmp_path / "a.csv").write_text("text,Words\nNo.,Yes.")
    assert read_lines(tmp_path, "words") == ["Yes."]


def test_validation_lines_do_not_depend_on_order():
    lines = [f"Line {number}." for number in range(500)]
    train, validation = hold_out(lines)
    assert (train, validation) == hold_out(lines[::-1])
    assert sorted(train + validation) == sorted(lines)
    assert len(validation) == 5


def test_case_is_learned_for_words_and_for_pairs():
    lines = ["We saw New York in May, Tom.", "We may buy a new well-made car.", "You may like a new car."] * 3
    words, phrases = choose_words(lines, 100)
    vocabulary = Vocabulary(words=words, phrases=phrases, pieces=(), cased_pieces=False)
    assert [vocabulary.sentence(vocabulary.encode(line.upper())) for line in lines] == lines


def test_a_shortened_piece_list_keeps_what_the_lines_use():
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "a", "##s", "dog", "cat", "zebra"]
    kept = choose_pieces(["Zebras"], pieces, 7, cased=False)
    assert [pieces[index] for index in kept] == ["[UNK]", "[CLS]", "[SEP]", "a", "##s", "dog", "zebra"]

import hashlib
import hmac
import io
import pickle
import traceback

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stegokit
from stegokit import InputError, Key
from stegokit.crypto.keystream import Keystream
from stegokit.registry import model_names


def test_a_saved_key_is_private_and_loads(tmp_path, key):
    key.save(tmp_path / "my.key")
    assert (tmp_path / "my.key").stat().st_mode & 0o777 == 0o600
    assert Key.load(tmp_path / "my.key") == key != Key.generate()
    with pytest.raises(InputError, match="exists"):
        Key.generate().save(tmp_path / "my.key")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_file_as_windows_saves_it(tmp_path, key, encoding):
    (tmp_path / "k").write_bytes(f" {key.to_text().upper()}\n".replace("\n", "\r\n").encode(encoding))
    assert Key.load(tmp_path / "k") == Key.from_text(f"\ufeff{key.to_text()}") == key


def test_a_damaged_key_is_refused_without_being_shown(tmp_path, key):
    (tmp_path / "k").write_text(key.to_text()[:-2])
    with pytest.raises(InputError, match="not a key") as raised:
        Key.load(tmp_path / "k")
    assert "0102030405" not in f"{raised.value} {key!r} {key}"


@pytest.mark.slow
def test_a_passphrase_is_scrypt_of_its_composed_form():
    expected = hashlib.scrypt(
        "café".encode(), salt=b"stegokit passphrase v1", n=2**17, r=8, p=1, dklen=32, maxmem=2**28
    )
    assert Key.from_passphrase("cafe\u0301") == Key(expected) != Key.from_passphrase("café", salt=b"other")
    with pytest.raises(InputError, match="empty"):
        Key.from_passphrase("")


@pytest.mark.parametrize("letter", ["\U000e0080", "\udc80"])
def test_a_passphrase_that_a_later_unicode_could_change_is_refused(letter):
    with pytest.raises(InputError, match="Unicode"):
        Key.from_passphrase("pass" + letter)


def test_derivation_follows_its_definition(key):
    assert key.derive("ab", b"c") == hmac.digest(bytes(range(32)), b"\0\0\0\2ab\0\0\0\1c", "sha256")
    assert key.derive("ab", b"c") != key.derive("a", b"bc")
    assert pickle.loads(pickle.dumps(key)) == key


@given(st.integers(1, 40_000), st.integers(0, 10**8))
def test_spread_picks_one_index_from_each_stretch(key, count, spare):
    total = count + spare
    chosen, stretch = Keystream(key, "test").spread(count, total), np.arange(count)
    assert (chosen >= stretch * total // count).all()
    assert (chosen < (stretch + 1) * total // count).all()


def test_a_permutation_is_the_stable_order_of_the_words(key):
    words = Keystream(key, "test").words(200_000)
    assert len(np.unique(words)) < len(words)
    assert np.array_equal(Keystream(key, "test").permutation(len(words)), np.argsort(words, kind="stable"))


def test_a_key_goes_through_open_files(key):
    for file in (io.BytesIO(), io.StringIO()):
        key.save(file)
        assert Key.load(file) == key


def test_a_key_given_as_a_path_is_in_no_traceback(key):
    secret = key.to_text()
    for call in (
        Key.load,
        stegokit.load,
        lambda name: stegokit.extract(name, key),
        lambda name: Key.load(name[15:]),
    ):
        with pytest.raises(InputError) as refusal:
            call(secret)
        assert secret[-33:-1] not in "".join(traceback.format_exception(refusal.value))


@pytest.mark.slow
@pytest.mark.parametrize("salt", [{}, {"salt": b""}])
def test_a_guessable_passphrase_under_a_shared_salt_reads_but_does_not_embed(photo, salt):
    weak = Key.from_passphrase("summer2024", **salt)
    for model in model_names():
        codec = stegokit.load(model)
        options = {"cover": photo} if isinstance(codec, stegokit.CoverCodec) else {}
        with pytest.raises(InputError, match="easy to guess"):
            codec.embed_with(b"note", pickle.loads(pickle.dumps(weak)), options)
    old = stegokit.embed(b"note", Key.from_text(weak.to_text()), photo)
    assert stegokit.extract(old, weak) == b"note"

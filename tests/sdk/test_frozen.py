"""What users stored with a release still opens. Nothing in tests/frozen may change: only add to it."""

import hashlib
import json
from functools import cache
from pathlib import Path

import pytest

import stegokit
from stegokit import CoverCodec
from stegokit.carriers.text.cdf_tables import REGISTERS, TABLE_FOLDER
from stegokit.registry import model_folder
from stegokit.runtime.bundle import sha256_of

FROZEN = Path(__file__).parents[1] / "frozen"
VECTORS = json.loads((FROZEN / "vectors.json").read_text(encoding="utf-8"))
RECEIVERS = json.loads((FROZEN / "receivers.json").read_text(encoding="utf-8"))
RELEASED = {*RECEIVERS["settings"], "text-vae"}
OWN_MODELS = sorted(path.name for path in (FROZEN / "bundles").iterdir())


@cache
def codec(model):
    return stegokit.load(
        FROZEN / "bundles" / model if model in OWN_MODELS else model, engine="cpu", threads=1
    )


def readers(vector):
    """The model's own codec and, unless the model is a user's, the search that needs no model."""
    if "model" in vector:
        yield codec(vector["model"]).extract
    if vector.get("model") not in OWN_MODELS:
        yield lambda carrier, key: stegokit.extract(carrier, key, engine="cpu", threads=1)


def key_of(vector):
    if "passphrase" in vector:
        return stegokit.Key.from_passphrase(vector["passphrase"])
    return stegokit.Key.load(FROZEN / "keys" / vector["key"])


@pytest.mark.parametrize("name", [name for name, vector in VECTORS.items() if "message" in vector])
@pytest.mark.slow
def test_a_stored_carrier_gives_its_message(name):
    vector = VECTORS[name]
    key, message = key_of(vector), (FROZEN / "messages" / vector["message"]).read_bytes()
    for read in readers(vector):
        assert read(FROZEN / "carriers" / vector["carrier"], key) == message


@pytest.mark.parametrize("name", [name for name, vector in VECTORS.items() if "error" in vector])
@pytest.mark.slow
def test_a_carrier_that_must_fail_does(name):
    vector = VECTORS[name]
    key, carrier = key_of(vector), (FROZEN / "carriers" / vector["carrier"]).read_bytes()
    for read in readers(vector):
        with pytest.raises(getattr(stegokit, vector["error"])):
            read(carrier, key)


def test_every_released_model_has_vectors_of_both_kinds():
    for outcome in ("message", "error"):
        assert {vector.get("model") for vector in VECTORS.values() if outcome in vector} >= RELEASED


@pytest.mark.parametrize("model", OWN_MODELS)
@pytest.mark.slow
def test_a_stored_bundle_still_embeds(model, key, photo, seeded_nonces, seeded_sender):
    own = codec(model)
    stego = own.embed(b"again", key, **({"cover": photo[:256, :256]} if isinstance(own, CoverCodec) else {}))
    assert own.extract(stego.to_bytes(), key) == b"again"


# A few carriers cannot try every setting, table entry and word, so those are pinned as well.


@pytest.mark.parametrize("model", RECEIVERS["settings"])
def test_a_picture_model_keeps_its_settings(model):
    settings = json.loads((model_folder(model) / "manifest.json").read_bytes())["settings"]
    assert digest(settings) == RECEIVERS["settings"][model]


def test_the_race_tables_are_unchanged():
    tables = {register: sha256_of(TABLE_FOLDER / f"{register}.npz") for register in REGISTERS}
    assert tables.items() >= RECEIVERS["tables"].items()


def test_the_greedy_coders_words_keep_their_ids():
    assert digest(codec("text-vae").vocabulary.writable) == RECEIVERS["greedy"]


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()

"""The race code by itself, on writers whose distribution is known exactly."""

import numpy as np
import pytest
from scipy.stats import chisquare

from stegokit import NoMessageError, extract_text
from stegokit.carriers.text.beam_encoder import BeamEncoder
from stegokit.carriers.text.encoder_state import EncoderState
from stegokit.carriers.text.frame import Payload
from stegokit.carriers.text.posterior_matching import SEGMENT_UNITS
from stegokit.carriers.text.race_decoder import RaceDecoder
from stegokit.carriers.text.race_encoder import RaceEncoder
from stegokit.carriers.text.receiver import search_text
from stegokit.carriers.text.sampler import StuckError, TokenSampler, TokenUnits
from stegokit.carriers.text.units import LazyUnits, is_portable, split_units

WORDS = [" .", *(f" w{number}" for number in range(60))]
# Case twins, halves of words, two ways to spell one word, tokens with no unit, and tokens with several.
PIECES = [
    ".",
    " the",
    " The",
    " in",
    " into",
    "to",
    "'s",
    ' "',
    "\n",
    "...",
    " a",
    "b",
    " counterrevolutions",
]


class FixedSampler(TokenSampler):
    """Draws each token from one fixed distribution."""

    def __init__(self, texts, weights, whole_words=False):
        super().__init__(TokenUnits(texts, whole_words=whole_words), 0)
        self.texts, self.weights, self.written = texts, np.float32(weights), ()

    def logits(self):
        return np.log(self.weights)

    def _write(self, token):
        self.written += (token,)
        return self.texts[token].endswith(".")

    @property
    def text(self):
        return "".join(self.texts[token] for token in self.written)


def zipf():
    return FixedSampler(WORDS, 1 / np.arange(2, len(WORDS) + 2), whole_words=True)


def subwords():
    filler = [f" w{number}" for number in range(300)]
    return FixedSampler(PIECES + filler, [1.0] * len(PIECES) + [0.04] * len(filler))


def write(sampler, message, key, register="everyday"):
    return RaceEncoder(sampler, Payload(message, key), register).write()


def search(sampler, message, key, fluency=0.7):
    return BeamEncoder(sampler, Payload(message, key), "everyday", fluency).write().text


def fit(observed, weights):
    return chisquare(observed, np.float64(weights) / np.float64(weights).sum() * observed.sum()).pvalue


@pytest.mark.parametrize("make", [zipf, subwords])
@pytest.mark.parametrize("size", [0, 1, 40, 700])
@pytest.mark.slow
def test_round_trip(make, size, key):
    message = np.random.default_rng(size).bytes(size)
    assert extract_text(write(make(), message, key), key) == message


@pytest.mark.slow
@pytest.mark.parametrize("make", [zipf, subwords])
@pytest.mark.parametrize("size", [0, 400])
def test_a_beam_text_is_read_alone_and_among_other_text(make, size, key):
    message = np.random.default_rng(size).bytes(size)
    text = search(make(), message, key)
    assert extract_text(text, key) == extract_text(f"Dear Bob,\n{text}\nLove, Ann. Bye.", key) == message


@pytest.mark.slow
def test_whole_words_are_exact_samples_from_the_first_on(key):
    samplers = [zipf() for _ in range(300)]
    for sampler in samplers:
        write(sampler, b"", key)
    written = np.concatenate([sampler.written[:20] for sampler in samplers])
    assert fit(np.bincount(written, minlength=len(WORDS)), samplers[0].weights) > 0.001


@pytest.mark.slow
def test_pairs_of_subword_tokens_are_exact_samples(key):
    sampler = subwords()
    write(sampler, np.random.default_rng(0).bytes(2000), key)
    kinds = np.minimum(sampler.written, len(PIECES))
    weights = np.append(sampler.weights[: len(PIECES)], sampler.weights[len(PIECES) :].sum())
    pairs = np.bincount(kinds[:-1] * len(weights) + kinds[1:], minlength=len(weights) ** 2)
    assert fit(pairs, np.outer(weights, weights).ravel()) > 0.001


@pytest.mark.slow
def test_no_position_races_against_two_points(key, monkeypatch):
    """What is left of a clock is exponential only if the clock is the same one."""
    seen, clocks = {}, EncoderState.clocks

    def watched(encoder, blocks, back=0):
        positions, found = clocks(encoder, blocks, back)
        seen.setdefault(positions[0], set()).add(str(found[0]))
        return positions, found

    monkeypatch.setattr(EncoderState, "clocks", watched)
    sampler = subwords()
    write(sampler, np.random.default_rng(0).bytes(700), key)
    assert " counterrevolutionsb" in sampler.text
    assert max(map(len, seen.values())) == 1


@pytest.mark.slow
def test_a_frame_may_end_on_either_side_of_a_segment_boundary_with_text_below(key):
    rng, lengths, rescued = np.random.default_rng(1), [], 0
    per_byte = len(split_units(write(zipf(), rng.bytes(500), key))) / 500
    for _ in range(60):
        message = rng.bytes(round((SEGMENT_UNITS - 40) / per_byte * rng.uniform(0.9, 1.1)))
        text = write(zipf(), message, key)
        lengths.append(len(split_units(text)))
        signed = f"{text}\n\n-- \nBest wishes, Ann. Sent from my phone."
        assert extract_text(signed, key) == message
        assert search_text(f"Hello Bob,{signed}", key, None) == message
        rescued += RaceDecoder(LazyUnits(signed), key, "everyday").read() is None
    assert min(lengths) < SEGMENT_UNITS < max(lengths)
    assert rescued


@pytest.mark.slow
def test_an_edit_gives_the_exact_bytes_or_an_error(key):
    message, rng, refused = b"meet at noon", np.random.default_rng(2), 0
    words = write(zipf(), message, key).split()
    for at in rng.choice(len(words), 20, replace=False):
        for edit in ([], ["w7"], [words[at], "w9"]):
            try:
                assert extract_text(" ".join([*words[:at], *edit, *words[at + 1 :]]), key) == message
            except NoMessageError:
                refused += 1
    assert refused > 30  # of 60: the words after the frame's end do not matter


@pytest.mark.parametrize(
    ("texts", "weights"),
    [
        ([" again."], [1]),
        (["\n", '"'], [1, 1]),
        (["a", "b"], [1, 1]),
        (WORDS[1:], [1] * 60),
    ],
    ids=["no choice", "no words", "one endless word", "no full stop"],
)
@pytest.mark.parametrize("coder", [write, pytest.param(search, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_a_stuck_writer_raises(coder, texts, weights, key):
    with pytest.raises(StuckError, match="stuck"):
        coder(FixedSampler(texts, weights), b"hi", key)


def test_a_writer_that_starts_to_repeat_itself_raises(key):
    class Looping(FixedSampler):
        def logits(self):
            if len(self.written) < 100:
                return super().logits()
            return np.where(np.arange(len(WORDS)) == len(self.written) % 3, 0, -np.inf)

    with pytest.raises(StuckError):
        write(Looping(WORDS, [1] * len(WORDS)), np.random.default_rng(0).bytes(500), key)


@pytest.mark.parametrize(
    ("text", "alike"),
    [("Zoë paid €5, 你好 🙂", True), ("\u9ffd", False), ("\U00031350", False), ("\u0378", False)],
)
def test_letters_that_another_python_might_not_know_are_recognised(text, alike):
    assert is_portable(text) == alike


@pytest.mark.parametrize("register", ["everyday", "web"])
@pytest.mark.parametrize(
    ("size", "prompt"), [(0, ""), (9, "A long prompt. " * 70), (700, "")], ids=["empty", "prompt", "long"]
)
@pytest.mark.slow
def test_either_register_is_found_under_a_greeting(register, size, prompt, key):
    message, sampler = np.random.default_rng(size).bytes(size), zipf()
    sampler.prompt = prompt
    text = write(sampler, message, key, register)
    assert extract_text(f"Dear Bob,\n{prompt}{text} Love, Ann.", key) == message


def test_lazy_units_match_the_whole_split():
    text = "Zoë\u2019s café\u2026 12:30 " * 500 + "a" + "\u200b" * 5000 + "b end"
    assert LazyUnits(text).between(0, 10**6) == split_units(text)

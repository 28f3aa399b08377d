"""A user's own VAE, from text files to a bundle."""

import string

import numpy as np
import pytest
import torch
from transformers import BertConfig, BertModel, BertTokenizer

import stegokit
from stegokit.carriers.text.wordpiece import WordPiece
from stegokit.export.checkpoint import export_checkpoint
from stegokit.export.text_calibration import measure_rate
from stegokit.train.checkpoints import Checkpoint
from stegokit.train.families import load_recipe
from stegokit.train.loop import train

pytestmark = pytest.mark.slow

KEY = stegokit.Key(bytes(32))
WORDS = [first + second for first in "bcdfghjklm" for second in ("an", "en", "in", "on", "un", "at")]
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *".,'", *string.ascii_lowercase, *WORDS]
PIECES += [f"##{letter}" for letter in string.ascii_lowercase]
TOKENISER = BertTokenizer(vocab={piece: index for index, piece in enumerate(PIECES)})
SHAPE = {"layers": 1, "width": 16, "heads": 2, "feed_forward": 32, "pieces": 110}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("text"), np.random.default_rng(0)
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(PIECES),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
    )
    BertModel(config).save_pretrained(folder / "bert")
    TOKENISER.save_pretrained(folder / "bert")
    # Each line keeps to one half of the words, which is a topic for the latent to learn.
    lines = [rng.choice(WORDS[number % 2 :: 2], rng.integers(3, 7)) for number in range(2000)]
    (folder / "lines.txt").write_text("".join(f"{' '.join(line).capitalize()}.\n" for line in lines))
    return folder


def recipe(folder, steps, **encoder):
    sizes = {"words": 80, "latent": 4, "embedding": 64, "hidden": 128, "common_words": 8, "free_nats": 1.0}
    encoder = {"name": str(folder / "bert"), **SHAPE, **encoder}
    return load_recipe("text-bert-base", steps=steps, warmup_steps=5, batch_size=32, encoder=encoder, **sizes)


@pytest.fixture(scope="module")
def checkpoint(folder):
    return train(recipe(folder, 120), folder / "lines.txt", folder / "run")


@pytest.fixture(scope="module")
def bundle(folder, checkpoint):
    return export_checkpoint(checkpoint, folder / "lines.txt", folder / "bundle")


def test_training_learns_and_the_posterior_does_not_collapse(checkpoint):
    scores = Checkpoint.load(checkpoint).progress.validation
    assert scores["perplexity"] < 25  # word counts alone give 40
    assert 0.3 < scores["kl"] < 2


@pytest.mark.parametrize("coder", ["race", "beam", "greedy"])
def test_the_bundle_carries_messages(bundle, coder):
    codec = stegokit.load(bundle.folder, threads=1)
    text = codec.embed(b"meet at noon", KEY, like="Ban can dan.", coder=coder).text
    assert set(text.lower().replace(".", " ").split()) <= set(WORDS)
    assert codec.extract(text, KEY) == b"meet at noon"
    assert codec.step_graph == "step-int8"


@pytest.mark.parametrize("frozen", [True, False])
def test_training_restarts_from_the_bundle_and_only_a_free_encoder_moves(folder, bundle, frozen, tmp_path):
    after = train(recipe(folder, 3, frozen=frozen), folder / "lines.txt", tmp_path, start_from=bundle.folder)
    first, second = Checkpoint.load(bundle.folder).task(), Checkpoint.load(after).task()
    assert first.vocabulary == second.vocabulary
    weights = [task.model.encoder.bert.embeddings.word_embeddings.weight for task in (first, second)]
    assert torch.equal(*weights) == frozen


def test_an_encoder_of_another_shape_is_refused(folder, tmp_path):
    with pytest.raises(stegokit.ModelError, match="num_hidden_layers = 1"):
        train(recipe(folder, 1, layers=2), folder / "lines.txt", tmp_path)


def test_word_pieces_match_the_library():
    text = "Bans, CAFÉ's  dent. 42 ok"
    assert WordPiece(PIECES, cased=False).encode(text, 64) == TOKENISER.encode(text)


def test_calibration_is_repeatable():
    assert len({measure_rate(stegokit.load("text-vae", engine="cpu", threads=1), 64) for _ in range(3)}) == 1

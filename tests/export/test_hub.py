"""Causal models, built tiny and local, as writers."""

import copy
import json
import re
import textwrap
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer, GPT2Config, LlamaConfig, PreTrainedTokenizerFast

import stegokit
from stegokit import extract_text
from stegokit.bench.report.study import Options, evaluate
from stegokit.carriers.text import chat
from stegokit.carriers.text.kv_cache import KEPT_DIVISOR, KvCache
from stegokit.cli import main
from stegokit.export.hub import export_from_hub
from stegokit.export.text_int8 import check_int8
from stegokit.runtime.bundle import Bundle
from stegokit.runtime.engine import Engine

pytestmark = pytest.mark.slow

KEY = stegokit.Key(bytes(32))
WINDOW = 64
PROSE = (
    'The old ferry left early. "It\'s late," she said, and nobody minded the rain. They crossed in 1990. '
    "Café owners watched from shore. Several boats followed them home. Some never came back again."
)
TEMPLATE = "<end>{{ messages[0].content }}<end>{% if add_generation_prompt %}she\n{% endif %}"
CONFIGS = {
    "gpt2": lambda **both: GPT2Config(n_layer=2, n_embd=128, n_head=4, n_positions=WINDOW, **both),
    "llama": lambda **both: LlamaConfig(
        num_hidden_layers=1,
        hidden_size=128,
        intermediate_size=272,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=WINDOW,
        **both,
    ),
}


@pytest.fixture(scope="module", params=CONFIGS)
def source(request, tmp_path_factory):
    folder, pairs = tmp_path_factory.mktemp(request.param), ByteLevelBPETokenizer()
    pairs.train_from_iterator([PROSE], min_frequency=1, special_tokens=["<end>"], show_progress=False)
    tokeniser = PreTrainedTokenizerFast(tokenizer_object=pairs._tokenizer, eos_token="<end>")
    tokeniser.chat_template = TEMPLATE if request.param == "llama" else None
    tokeniser.save_pretrained(folder)
    torch.manual_seed(0)
    config = CONFIGS[request.param](vocab_size=len(tokeniser), bos_token_id=0, eos_token_id=0)
    model = AutoModelForCausalLM.from_config(config)
    # A few steps on shuffled words teach it spaces and full stops, and leave it unpredictable.
    optimiser, rng = torch.optim.Adam(model.parameters(), 3e-3), np.random.default_rng(0)
    for _ in range(15):
        lines = [tokeniser.encode(" " + " ".join(rng.permutation(PROSE.split())))[:32] for _ in range(4)]
        model(torch.tensor(lines), labels=torch.tensor(lines)).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    model.half().save_pretrained(folder)
    return folder


@pytest.fixture(autouse=True)
def _patience(monkeypatch):
    """So small a model ends a sentence only every few hundred tokens."""
    monkeypatch.setattr("stegokit.carriers.text.sampler.MAX_SENTENCE_TOKENS", 10_000)


@pytest.fixture(scope="module")
def codec(source):
    return stegokit.load(export_from_hub(str(source), source / "bundle").folder, engine="cpu", threads=1)


@pytest.mark.parametrize(("graph", "tolerance"), [("step", 1e-3), ("step-int8", 0.1)])
def test_the_cache_and_the_sliding_window_match_transformers(source, codec, graph, tolerance):
    model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32).requires_grad_(False)
    tokens = np.random.default_rng(0).integers(1, 300, WINDOW + 1).tolist()
    context = KvCache(codec.engine, graph, codec.bundle.graph(graph))
    context.feed(tokens[:20])
    found = np.array([context.feed([token]) for token in tokens[20:]])
    before = model(torch.tensor([tokens[:WINDOW]])).logits[0, 20:]
    after = model(torch.tensor([tokens[-WINDOW // KEPT_DIVISOR :]])).logits[0, -1:]
    np.testing.assert_allclose(found, torch.cat([before, after]), atol=tolerance)


@pytest.mark.parametrize("batched", [True, False], ids=["batched", "as a released graph"])
def test_forks_share_a_cache_and_match_transformers(source, codec, batched):
    model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32).requires_grad_(False)
    engine, spec = codec.engine, codec.bundle.graph("step")
    if not batched:
        mask = spec.inputs["unused"]
        flat = mask.model_copy(update={bound: getattr(mask, bound)[1:] for bound in ("min", "opt", "max")})
        spec = spec.model_copy(update={"inputs": spec.inputs | {"unused": flat}})

        def run(graph, inputs):
            shared = np.tile(inputs["unused"], (inputs["tokens"].size, 1))
            return codec.engine.run(graph, inputs | {"unused": shared})

        engine = SimpleNamespace(run=run)
    rng, forks, texts = np.random.default_rng(0), [KvCache(engine, "step", spec)], [[5, 6, 7]]
    forks[0].feed(texts[0])
    for _ in range(25):  # 100 tokens in 64 slots, so those of dropped forks must be used again
        parents, tokens = rng.integers(len(forks), size=4), rng.integers(1, 300, 4).tolist()
        forks = [copy.copy(forks[parent]) for parent in parents]
        texts = [[*texts[parent], token] for parent, token in zip(parents, tokens, strict=True)]
        found = KvCache.feed_forks(forks, tokens)
    np.testing.assert_allclose(found, model(torch.tensor(texts)).logits[:, -1], atol=1e-3)


def test_the_beam_writes_past_the_window(codec):
    message = np.random.default_rng(0).bytes(60)
    text = codec.embed(message, KEY, prompt="The old", coder="beam", fluency=0.6).text
    assert text.startswith("The old")
    assert len(codec.tokeniser.encode(text)) > WINDOW
    assert extract_text(text, KEY) == message


def test_prompts_split_as_the_library_splits_them(source, codec):
    text = f"{PROSE}\n\nWe'll  see: 你好_x 3.50!"
    assert codec.tokeniser.encode(text) == AutoTokenizer.from_pretrained(source).encode(text)


@pytest.mark.parametrize("prompt", [None, "\u201cZoë\u2019s café,\u201d she sa", PROSE * 3])
def test_a_message_longer_than_the_window_survives_travel(codec, prompt):
    message = np.random.default_rng(0).bytes(100)
    text = codec.embed(message, KEY, prompt=prompt).text
    assert text.startswith(prompt or "")
    assert len(codec.tokeniser.encode(text)) > WINDOW
    assert text.rstrip('")')[-1] in ".?!"
    travelled = textwrap.fill(text, 50).upper().replace("'", "\u2019").replace("\n", "\r\n") + "\n-- \nAnn"
    assert extract_text(text, KEY) == extract_text(travelled, KEY) == message


def test_samples_are_long_enough_and_hold_nothing(codec):
    text = codec.sample(50)
    assert len(text.split()) >= 50
    with pytest.raises(stegokit.NoMessageError):
        codec.extract(text, KEY)


def test_a_writer_with_no_choice_ends_in_an_error(codec):
    with pytest.raises(stegokit.ModelError, match="stuck"):
        codec.embed(b"hi", KEY, min_p=0.999999)


@pytest.mark.parametrize("options", [{"coder": "greedy"}, {"prompt": "word " * 301}, {"prompt": b"x"}])
def test_bad_options_are_refused(codec, options):
    with pytest.raises(stegokit.InputError):
        codec.embed(b"hi", KEY, **options)


def test_an_unfaithful_eight_bit_graph_is_left_out(codec, tmp_path):
    (tmp_path / "step-int8.onnx").touch()
    bundle, verdict = check_int8(Bundle(tmp_path, codec.bundle.manifest), [(np.zeros(2), np.arange(2.0))])
    assert (list(bundle.manifest.graphs), list(tmp_path.iterdir())) == (["step"], [])
    assert verdict.startswith("Left out")


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(stegokit.ModelError, match="Cannot load"):
        export_from_hub(str(tmp_path), tmp_path / "bundle")


def test_a_causal_writer_is_evaluated_and_agrees_with_itself_as_judge(source, codec, tmp_path, monkeypatch):
    monkeypatch.setattr("stegokit.bench.report.studies.text.TEXT_BYTES", 2)
    for module in ("report.studies.text", "quality.text"):
        monkeypatch.setattr(f"stegokit.bench.{module}.JUDGED_TOKENS", WINDOW - 2)
    (tmp_path / "prose.txt").write_text(PROSE, encoding="utf-8")
    report = evaluate(
        codec, tmp_path, Options(samples=2, judge=str(source)), ["capacity", "perplexity", "surprisal"]
    )
    (row,) = json.loads(report.to_json())["perplexity"]
    assert row["own_perplexity"] == pytest.approx(row["judged_perplexity"], rel=0.05)


@pytest.fixture
def chatty(codec, monkeypatch):
    """The model with a chat template, asked briefly enough for its small window."""
    if codec.settings.chat is None:
        pytest.skip("it has no chat template")
    monkeypatch.setattr(chat, "_REQUEST", "{about}")
    return codec


class Scripted(Engine):
    """Answers with one script, and wants to stop after it. Any other token is very unlikely."""

    name = "scripted"

    def __init__(self, codec, script):
        self.size, self.script = len(codec.spellings), [*codec.tokeniser.encode(script), 0]
        self.first = len(codec.settings.chat.context("rain", codec.tokeniser)) - 1

    def run(self, graph, inputs):
        places = (inputs["positions"][0] - self.first).clip(0, len(self.script) - 1)
        return {
            "logits": 30 * np.eye(self.size, dtype=np.float32)[np.take(self.script, places)],
            "present": 0,
        }


def answer(codec, script, words):
    return stegokit.load(codec.bundle.folder, engine=Scripted(codec, script)).sample(words, about="rain")


def test_an_instruction_is_wrapped_as_the_library_wraps_it(source, chatty):
    tokeniser, turn = AutoTokenizer.from_pretrained(source), [{"role": "user", "content": "The rain."}]
    expected = tokeniser.apply_chat_template(turn, add_generation_prompt=True, return_dict=False)
    assert chatty.settings.chat.context("The rain", chatty.tokeniser)[: len(expected)] == expected
    assert chatty.settings.chat.context("<end>", chatty.tokeniser).count(0) == expected.count(0)


@pytest.mark.parametrize("coder", [None, "race"])
def test_an_instruction_is_not_sent_and_outlasts_the_window(chatty, coder, monkeypatch):
    fed, run = [], chatty.engine.run
    monkeypatch.setattr(
        chatty.engine,
        "run",
        lambda graph, inputs: fed.append(inputs["tokens"][0].tolist()) or run(graph, inputs),
    )
    text = chatty.embed(b"meet at noon", KEY, about="zzz", coder=coder).text
    assert extract_text(text, KEY) == b"meet at noon"
    assert re.fullmatch(r"[A-Z][^\[\]()*#]*[.?!]\"?", text)
    assert "zzz" not in text
    assert sum(tokens[:3] == chatty.tokeniser.encode("zzz") for tokens in fed) > 1
    assert (sum(len(tokens) > 1 for tokens in fed) > len(fed) / 2) == (coder is None)  # a beam's rows


def test_the_command_takes_an_instruction(chatty, tmp_path):
    key, note = str(tmp_path / "my.key"), str(tmp_path / "note.txt")
    (tmp_path / "secret").write_bytes(b"hi")
    options = ["--model", str(chatty.bundle.folder), "--about", "rain", "--fluency", "0.6", "--threads", "1"]
    assert main(["keygen", "-o", key]) == 0
    assert main(["embed", "--key", key, "-i", str(tmp_path / "secret"), "-o", note, *options]) == 0
    assert main(["extract", "--key", key, note, "-o", str(tmp_path / "found")]) == 0
    assert (tmp_path / "found").read_bytes() == b"hi"


@pytest.mark.parametrize("ending", ["", "\n\nBest regards,\n[Name]"])
def test_a_text_ends_where_the_model_would_and_has_no_sign_off(chatty, ending):
    body = "The ferry left early.\n\nThe boats never came back."
    assert answer(chatty, body + ending, 2) == body


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("I can't help with that.", "refuses"),
        ("They crossed in XYZ.", "placeholders"),
        ("The SmolLM ferry.", "remarks"),
    ],
)
def test_an_answer_that_is_not_the_text_is_an_error(chatty, script, cause):
    with pytest.raises(stegokit.ModelError, match=cause):
        stegokit.load(chatty.bundle.folder, engine=Scripted(chatty, script)).embed(b"hi", KEY, about="rain")


def test_an_answer_that_cannot_finish_is_an_error(chatty):
    with pytest.raises(stegokit.ModelError, match="stuck"):
        chatty.embed(b"hi", KEY, about="rain", min_p=0.999999)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        *(({"about": about}, "must say what") for about in ("", " ?\n", b"rain", "rain\ud800")),
        ({"about": "x" * 1001}, "1,000 characters"),
        ({"about": "x" * 40}, "half of the model's window"),
        ({"about": "rain", "prompt": "The"}, "not both"),
    ],
)
def test_a_bad_instruction_is_refused(chatty, options, cause):
    with pytest.raises(stegokit.InputError, match=cause):
        chatty.embed(b"hi", KEY, **options)


def test_a_writer_that_takes_no_instruction_names_one_that_does(codec):
    writer = stegokit.load("text-vae") if codec.settings.chat else codec
    with pytest.raises(stegokit.InputError, match="SmolLM2-360M-Instruct"):
        writer.embed_with(b"hi", KEY, {"about": "rain"})


def test_texts_on_a_subject_are_evaluated(chatty, tmp_path, monkeypatch):
    for name, value in {
        "SUBJECTS": tuple("abcdef"),
        "NOTE": b"",
        "_DETECTED_BYTES": 1,
        "_CONTROL_MIN_P": 0.05,
    }.items():
        monkeypatch.setattr(f"stegokit.bench.report.studies.text.{name}", value)
    (tmp_path / "prose.txt").write_text(PROSE, encoding="utf-8")
    report = json.loads(
        evaluate(chatty, tmp_path, Options(samples=6), ["about_note", "about_detection"]).to_json()
    )
    assert [row["about"] for row in report["about_note"]] == list("abcdef")
    assert [row["tested"] for row in report["about_detection"]] == [12, 12]

"""A causal language model from Hugging Face as a bundle that writes without PyTorch."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode

from stegokit.carriers.text.bpe import TOKENS_FILE, BpeTokeniser
from stegokit.carriers.text.causal import CausalCodec, CausalSettings
from stegokit.carriers.text.chat import ChatTemplate
from stegokit.carriers.text.codec import FLOAT_GRAPH, INT8_GRAPH
from stegokit.carriers.text.kv_cache import CACHE_GROWTH, MASKED_SCORE, KvCache
from stegokit.errors import ModelError
from stegokit.export.bundles import with_settings, write_bundle, write_card
from stegokit.export.graphs import Graph, round_to_half
from stegokit.export.hub_step import CausalStep
from stegokit.export.text_calibration import measure_rate
from stegokit.export.text_int8 import INT8_TOLERANCE, check_int8, quantise_transformer
from stegokit.media.files import PathName, write_folder
from stegokit.runtime.bundle import Bundle
from stegokit.runtime.engines import open_engine
from stegokit.runtime.known_answers import relative_error
from stegokit.runtime.manifest import InputSpec

_MIN_P = 3e-5
_WINDOW = 1024
_MAX_CHUNK = 128
_TOLERANCE = 1e-3
_MARKER = "STEGOKIT-INSTRUCTION"
_PROBE = (
    "The ferry left at half past six, and by then most of the market had closed. Nobody on board seemed "
    'to mind the rain. "We\'ll be there before dark," said the woman beside me, who had made the crossing '
    "200 times. She worked for the council, which had spent three years arguing about a bridge. Engineers "
    "said that it would cost too much; the shops in town were afraid of losing their customers. In the end, "
    "nothing was decided."
)


def export_from_hub(model_id: str, folder: PathName, *, overwrite: bool = False) -> Bundle:
    """Export a causal language model as a bundle that `stegokit.load` opens.

    Args:
        model_id: A Hugging Face name or a local folder. Its weights must be safetensors.
        folder: Where to write the bundle.
        overwrite: Replace a bundle that is there.

    Raises:
        ModelError: The model cannot be loaded, or needs more than byte-level BPE and causal attention.
    """
    with write_folder(folder, overwrite=overwrite) as draft:
        _export(model_id, draft)
    return Bundle.open(folder)


def _export(model_id: str, folder: Path) -> None:
    try:
        tokeniser = AutoTokenizer.from_pretrained(model_id, trust_remote_code=False)
        model = AutoModelForCausalLM.from_pretrained(
            model_id, dtype=torch.float32, use_safetensors=True, trust_remote_code=False
        ).eval()
    except (OSError, ValueError) as error:
        raise ModelError(f"Cannot load {model_id} as a causal language model: {error}") from error
    bpe = _convert_tokeniser(tokeniser, model.config.vocab_size, model_id)
    chat = _convert_template(tokeniser, model_id)
    start = tokeniser.eos_token_id if tokeniser.bos_token_id is None else tokeniser.bos_token_id
    window = min(_WINDOW, getattr(model.config, "max_position_embeddings", _WINDOW))
    probe = [start, *bpe.encode(_PROBE)][:window]
    round_to_half(model.requires_grad_(False))
    graph = _step_graph(model, probe, window, model_id)
    (folder / TOKENS_FILE).write_text(bpe.model_dump_json(), encoding="utf-8")
    source = Path(model_id).name if Path(model_id).is_dir() else model_id
    identity = {
        "name": Path(model_id).name,
        "version": 1,
        "family": "causal",
        "description": f"Writes paragraphs with {source}, whose own licence and model card apply.",
        "training": {},
    }
    settings = CausalSettings(min_p=_MIN_P, tables="web", start_token=start, chat=chat)
    lead = [start] if chat is None else [*chat.before, *chat.after]
    for per_row in (True, False):
        rewrite = partial(quantise_transformer, per_row=per_row)
        rounded = replace(graph, rewrite=rewrite, tolerance=INT8_TOLERANCE, cpu_only=True)
        bundle = write_bundle(folder, identity, {FLOAT_GRAPH: graph, INT8_GRAPH: rounded}, None, settings)
        bundle, verdict = check_int8(bundle, _float_and_int8_logits(bundle, lead, probe[1:]))
        if INT8_GRAPH in bundle.manifest.graphs:
            break
    bundle = with_settings(bundle, settings)
    _, rate = measure_rate(CausalCodec(bundle, "cpu"), 32)
    write_card(bundle, {"Window": f"{window:,} tokens", "Eight-bit graph": verdict, "Race code": rate})


def _convert_tokeniser(tokeniser: Any, size: int, model_id: str) -> BpeTokeniser:
    described = json.loads(tokeniser.backend_tokenizer.to_str())
    if described["model"]["type"] != "BPE" or (described["decoder"] or {}).get("type") != "ByteLevel":
        raise ModelError(f"{model_id} does not use byte-level BPE: choose a model that does, such as GPT-2.")
    ids, special = described["model"]["vocab"], {token["id"] for token in described["added_tokens"]}
    to_latin = str.maketrans({letter: chr(byte) for byte, letter in bytes_to_unicode().items()})
    tokens = {index: token.translate(to_latin) for token, index in ids.items() if index not in special}
    return BpeTokeniser(
        tokens=tuple(tokens.get(index, "") for index in range(size)),
        merges=tuple((ids[left], ids[right]) for left, right in described["model"]["merges"]),
        single_digits=len(tokeniser.backend_tokenizer.pre_tokenizer.pre_tokenize_str("12")) == 2,
    )


def _convert_template(tokeniser: Any, model_id: str) -> ChatTemplate | None:
    """Render the chat template once, around a marker, so that writing needs no template engine."""
    if not tokeniser.chat_template:
        return None
    turn = [{"role": "user", "content": _MARKER}]
    parts = tokeniser.apply_chat_template(turn, tokenize=False, add_generation_prompt=True).split(_MARKER)
    if len(parts) != 2 or tokeniser.eos_token_id is None:
        raise ModelError(f"{model_id}'s chat template must hold the message once, and have an end token.")
    before, after = (tokeniser.encode(part, add_special_tokens=False) for part in parts)
    return ChatTemplate(before=before, after=after, end_token=tokeniser.eos_token_id)


def _step_graph(model: Any, probe: list[int], window: int, model_id: str) -> Graph:
    tokens, positions = torch.tensor([probe]), torch.arange(len(probe))[None]
    reference = model(tokens, output_hidden_states=True)
    try:
        step = CausalStep(model, reference.hidden_states[-1][0, 1:].mean(0))
        _, present = step(tokens, positions, torch.full((len(probe), len(probe)), MASKED_SCORE))
    except (AttributeError, TypeError, ValueError, RuntimeError) as error:
        raise ModelError(f"{model_id} has an architecture that cannot be exported: {error}") from error

    def example(used: int, count: int, slots: int) -> tuple[Tensor, ...]:
        past = torch.nn.functional.pad(present[:, :, :used], (0, 0, 0, slots - used))
        unused = (torch.arange(slots) >= used).repeat(count, 1) * MASKED_SCORE
        run = slice(used, used + count)
        return tokens[:, run].clone(), positions[:, run].clone(), unused, *(each.clone() for each in past)

    last = example(len(probe) - 1, 1, window)
    if relative_error(step(*last)[0].numpy(), reference.logits[:, -1].numpy()) > _TOLERANCE:
        raise ModelError(f"{model_id} needs more than plain causal attention, so it cannot be exported.")
    layers, heads, _, width = present.shape
    run = InputSpec(dtype="int64", min=(1, 1), opt=(1, 1), max=(1, min(_MAX_CHUNK, window)))
    slots = {"min": min(CACHE_GROWTH, window), "opt": min(8 * CACHE_GROWTH, window), "max": window}
    unused = InputSpec(
        dtype="float32", min=(1, slots["min"]), opt=(1, slots["opt"]), max=(run.max[1], window)
    )
    past = InputSpec(dtype="float32", **{bound: (heads, size, width) for bound, size in slots.items()})
    free = torch.export.Dim.DYNAMIC
    return Graph(
        step,
        {"tokens": run, "positions": run, "unused": unused}
        | {f"past{index}": past for index in range(layers)},
        ("logits", "present"),
        (example(3, 2, slots["min"]), last),
        tolerance=_TOLERANCE,
        dynamic_shapes=({1: free}, {1: free}, {0: free, 1: free}, ({1: free},) * layers),
    )


def _float_and_int8_logits(
    bundle: Bundle, lead: list[int], probe: list[int]
) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    engine = open_engine(bundle, "cpu")
    exact, rounded = (KvCache(engine, graph, bundle.graph(graph)) for graph in (FLOAT_GRAPH, INT8_GRAPH))
    for tokens in [lead, *([token] for token in probe)]:
        yield exact.feed(tokens), rounded.feed(tokens)
    engine.close()

"""A sentence VAE as a bundle: an encoder graph, and a graph for one step of the decoder."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import linear

from stegokit.carriers.text.codec import FLOAT_GRAPH, INT8_GRAPH
from stegokit.carriers.text.vae import MAX_BATCH, VaeSettings
from stegokit.carriers.text.vocabulary import LINE_END, VOCABULARY_FILE
from stegokit.export.bundles import identity_of, write_bundle, write_card
from stegokit.export.graphs import Graph, round_to_half
from stegokit.export.text_calibration import choose_tables
from stegokit.export.text_int8 import INT8_TOLERANCE, check_int8, quantise_on_load
from stegokit.runtime.bundle import Bundle
from stegokit.runtime.engine import Tensors
from stegokit.runtime.engines import open_engine
from stegokit.runtime.manifest import InputSpec
from stegokit.train.checkpoints import Checkpoint
from stegokit.train.text.model import MAX_PIECES, Decoder
from stegokit.train.text.task import TextTask

_CHECKED_LINES = 40


class _Step(nn.Module):
    """One LSTM step as plain matrix multiplications, which every engine runs and can quantise."""

    def __init__(self, decoder: Decoder, words: int) -> None:
        super().__init__()
        self.decoder, self._words = decoder, words

    def forward(
        self, word: Tensor, latent: Tensor, hidden: Tensor, cell: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        decoder, lstm = self.decoder, dict(self.decoder.lstm.named_parameters())
        gates = linear(decoder.embed(word, latent), lstm["weight_ih_l0"], lstm["bias_ih_l0"])
        gates = gates + linear(hidden, lstm["weight_hh_l0"], lstm["bias_hh_l0"])
        input_gate, forget_gate, update, output_gate = gates.chunk(4, 1)
        cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * update.tanh()
        hidden = output_gate.sigmoid() * cell.tanh()
        return decoder.logits(decoder.query(hidden, latent))[:, : self._words], hidden, cell


def export(checkpoint: Checkpoint, data: Path, folder: Path) -> None:
    task = checkpoint.task()
    assert isinstance(task, TextTask)
    task.load_data(data)
    round_to_half(task.model)
    (folder / VOCABULARY_FILE).write_text(task.vocabulary.model_dump_json(), encoding="utf-8")
    writing = task.recipe.writing
    settings = VaeSettings(
        min_p=writing.min_p,
        tables="everyday",
        like_strength=writing.like_strength,
        avoid=tuple(writing.avoid.lower().split()),
        damp={word.lower(): factor for word, factor in writing.damp.items()},
    )
    step = step_graph(task)
    int8 = replace(step, rewrite=quantise_on_load, tolerance=INT8_TOLERANCE, fp16=False, cpu_only=True)
    graphs = {"encoder": _encoder_graph(task), FLOAT_GRAPH: step, INT8_GRAPH: int8}
    bundle = write_bundle(folder, identity_of(checkpoint), graphs, task.model, settings)
    bundle, verdict = check_int8(bundle, _float_and_int8_logits(bundle, task))
    bundle, rate = choose_tables(bundle, settings)
    shape = {"Vocabulary": f"{len(task.vocabulary.words):,} words", "Encoder": task.recipe.encoder.name}
    write_card(bundle, {**shape, "Eight-bit graph": verdict, "Race code": rate}, checkpoint)


def graph_modules(task: TextTask) -> dict[str, nn.Module]:
    return {"encoder": task.model.encoder, FLOAT_GRAPH: step_graph(task).module}


def _encoder_graph(task: TextTask) -> Graph:
    lines = ("Where is the station?", " ".join(task.validation_lines[:3]))
    return Graph(
        task.model.encoder,
        {"pieces": InputSpec(dtype="int64", min=(1, 2), opt=(1, 12), max=(1, MAX_PIECES))},
        ("latent_mean", "latent_log_variance"),
        tuple((torch.tensor([task.vocabulary.wordpiece.encode(line, MAX_PIECES)]),) for line in lines),
    )


def step_graph(task: TextTask) -> Graph:
    recipe, generator = task.recipe, torch.Generator().manual_seed(0)
    widths = {"latent": recipe.latent, "hidden": recipe.hidden, "cell": recipe.hidden}
    inputs = {"word": InputSpec(dtype="int64", min=(1,), opt=(1,), max=(MAX_BATCH,))}
    inputs |= {
        name: InputSpec(dtype="float32", min=(1, width), opt=(1, width), max=(MAX_BATCH, width))
        for name, width in widths.items()
    }
    examples = tuple(
        (
            torch.tensor(words),
            *(torch.randn(len(words), width, generator=generator) * size for width in widths.values()),
        )
        for words, size in (([3, 4], 0.2), ([LINE_END], 0))
    )
    module = _Step(task.model.decoder, len(task.vocabulary.words))
    return Graph(module, inputs, ("logits", "next_hidden", "next_cell"), examples, fp16=True)


def _float_and_int8_logits(bundle: Bundle, task: TextTask) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    engine, rng = open_engine(bundle, "cpu", threads=1), np.random.default_rng(0)

    def read(graph: str, line: str, latent: NDArray[np.float32]) -> Iterator[NDArray[Any]]:
        hidden = cell = np.zeros((1, task.recipe.hidden), np.float32)
        for word in [LINE_END, *task.vocabulary.encode(line)]:
            inputs: Tensors = {"word": np.array([word], np.int64), "latent": latent}
            logits, hidden, cell = engine.run(graph, {**inputs, "hidden": hidden, "cell": cell}).values()
            yield logits

    for line in task.validation_lines[:_CHECKED_LINES]:
        latent = rng.standard_normal((1, task.recipe.latent), np.float32)
        yield from zip(read(FLOAT_GRAPH, line, latent), read(INT8_GRAPH, line, latent), strict=True)
    engine.close()

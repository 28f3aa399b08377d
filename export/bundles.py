"""Writing a bundle: graphs, weights, known answers, manifest and model card."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel
from torch import nn

from stegokit.export.graphs import Graph, check_parity, to_onnx
from stegokit.export.weights import share_weights
from stegokit.runtime.bundle import Bundle, sha256_of
from stegokit.runtime.engines import open_engine
from stegokit.runtime.manifest import CARD_FILE, KNOWN_ANSWERS_FILE, MANIFEST_FILE, WEIGHTS_FILE, Manifest
from stegokit.train.checkpoints import Checkpoint


def write_bundle(
    folder: Path,
    identity: Mapping[str, Any],
    graphs: Mapping[str, Graph],
    model: nn.Module | None,
    settings: BaseModel,
) -> Bundle:
    """Fill `folder`, and fail unless every graph agrees with PyTorch. Files already there join the bundle.

    `identity` gives the manifest's name, version, family, description and training record.
    The weights of `model` are stored too, so that training can resume from the bundle.
    """
    converted = to_onnx(graphs)
    state = (
        {}
        if model is None
        else {f"model.{name}": value.numpy() for name, value in model.state_dict().items()}
    )
    share_weights(converted.values(), state, folder / WEIGHTS_FILE)
    specs = {name: graph.spec(name) for name, graph in graphs.items()}
    known: dict[str, Any] = {}
    for name, graph in graphs.items():
        (folder / specs[name].file).write_bytes(converted[name].SerializeToString())
        known |= {
            f"{name}/inputs/{tensor}": array
            for tensor, array in graph.named_inputs(graph.examples[0]).items()
        }
        known |= {
            f"{name}/outputs/{tensor}": array
            for tensor, array in graph.torch_outputs(graph.examples[0]).items()
        }
    np.savez_compressed(folder / KNOWN_ANSWERS_FILE, **known)
    manifest = Manifest(**identity, graphs=specs, sha256={}, settings={})
    bundle = with_settings(Bundle(folder, manifest), settings)
    engine = open_engine(bundle, "cpu")
    for name, graph in graphs.items():
        check_parity(name, graph, engine)
    engine.close()
    return bundle


def identity_of(checkpoint: Checkpoint) -> dict[str, Any]:
    return checkpoint.recipe.model_dump(include={"name", "version", "family", "description"}) | {
        "training": checkpoint.record
    }


def with_settings(bundle: Bundle, settings: BaseModel) -> Bundle:
    """Rewrite the manifest with these settings and current hashes. Calibration calls this for each trial."""
    files = sorted(path for path in bundle.folder.iterdir() if path.name not in (MANIFEST_FILE, CARD_FILE))
    hashes = {path.name: sha256_of(path) for path in files}
    manifest = bundle.manifest.model_copy(
        update={"settings": settings.model_dump(mode="json"), "sha256": hashes}
    )
    (bundle.folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
    return Bundle.open(bundle.folder)


def write_card(bundle: Bundle, facts: Mapping[str, str], checkpoint: Checkpoint | None = None) -> None:
    """Write the model card. `facts` are more rows for its table, such as calibration results."""
    manifest = bundle.manifest
    rows = {"Family": manifest.family, "Graphs": ", ".join(manifest.graphs)}
    credit = ""
    if checkpoint is not None:
        progress = checkpoint.progress
        spent = {"CPU": progress.cpu_seconds, "GPU": progress.gpu_seconds}
        times = " and ".join(
            f"{seconds / 60:.0f} {unit} minutes" for unit, seconds in spent.items() if seconds
        )
        rows["Training"] = (
            f"{progress.earlier_steps + progress.step:,} steps in {times}; the recipe is in the manifest"
        )
        if scores := progress.validation:
            rows["Validation"] = ", ".join(f"{name} {score:.4g}" for name, score in scores.items())
        credit = checkpoint.recipe.data_credit.strip()
    table = "".join(f"| {name} | {value} |\n" for name, value in {**rows, **facts}.items())
    title = f"# {manifest.name}, version {manifest.version}"
    card = f"{title}\n\n{manifest.description}\n\n| | |\n|---|---|\n{table}"
    (bundle.folder / CARD_FILE).write_text(
        card + (f"\n## Training data\n\n{credit}\n" if credit else ""), encoding="utf-8"
    )

"""A bundle's graphs on an engine and in eager PyTorch, both from host arrays to host arrays."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from stegokit import Bundle, Codec, Engine, LosslessCodec
from stegokit.bench.report.rows import Row
from stegokit.bench.sample import sample_cover
from stegokit.bench.speed.timing import measure
from stegokit.export.checkpoint import exporter_of
from stegokit.parallel import usable_cores
from stegokit.runtime.engine import Tensors
from stegokit.runtime.known_answers import known_answer
from stegokit.train.checkpoints import Checkpoint
from stegokit.train.families import build_task, load_recipe

_WARM_UP = 10  # calls, in which CUDA graphs are captured and kernels are compiled
_PUBLISHED_SIDE = 256


def graph_rows(codec: Codec, calls: int) -> list[Row]:
    """The rows of `bench --graphs`."""
    rows = list(time_graphs(codec.bundle, codec.engine, calls, codec.threads))
    if isinstance(codec, LosslessCodec) and not codec.settings.keyed:
        rows.append(time_beside_published(codec, calls))
    return [{"model": codec.name, "engine": codec.engine.name, "interface": "graph", **row} for row in rows]


def time_graphs(bundle: Bundle, engine: Engine, calls: int, threads: int | None) -> Iterator[Row]:
    """Each graph at its usual shapes and, on a GPU, also at its largest batch."""
    torch.set_num_threads(threads or usable_cores())
    device = "cuda" if engine.name != "cpu" and torch.cuda.is_available() else "cpu"
    for graph, module in _modules(bundle).items():
        module.to(device).eval()
        specs, (known, _) = bundle.graph(graph).inputs, known_answer(bundle, graph)
        batches = device == "cuda" and any(spec.min[0] < spec.max[0] for spec in specs.values())
        for bound in ("opt", "max") if batches else ("opt",):
            inputs = {name: np.resize(known[name], getattr(spec, bound)) for name, spec in specs.items()}
            both = partial(engine.run, graph, inputs), partial(_run_eager, module, inputs, device)
            for call in both:
                measure(call, min(_WARM_UP, calls))
            ours, eager = (1000 * measure(call, calls).p50 for call in both)
            shape = "x".join(map(str, next(iter(inputs.values())).shape))
            figures = {"p50_ms": ours, "eager_device": device, "eager_ms": eager, "speed_up": eager / ours}
            yield {"graph": graph, "shape": shape, **figures}


def time_beside_published(codec: LosslessCodec, calls: int) -> Row:
    """A model with the paper's inputs, beside networks of the published widths with random weights."""
    torch.set_num_threads(1)  # as the codec runs each graph
    depth, rng = codec.settings.depth, np.random.default_rng(0)
    published = build_task(load_recipe("paper", depth=depth, high_pass=False)).model.eval()
    cover = sample_cover((_PUBLISHED_SIDE,) * 2).transpose(2, 0, 1)[None].astype(np.float32, order="C")
    bits = rng.choice(np.array([-1, 1], np.float32), (1, depth, *cover.shape[2:]))
    inputs = {"encoder": {"cover": cover, "bits": bits}, "decoder": {"stego": cover}}

    def milliseconds(run: Callable[[str, Tensors], object], calls: int) -> float:
        return 1000 * measure(lambda: [run(*each) for each in inputs.items()], calls).p50

    ours = milliseconds(codec.engine.run, calls)
    eager = milliseconds(
        lambda name, each: _run_eager(published.get_submodule(name), each, "cpu"), min(3, calls)
    )
    figures = {"p50_ms": ours, "eager_device": "cpu", "eager_ms": eager, "speed_up": eager / ours}
    return {"graph": "both, beside the published", "shape": "x".join(map(str, cover.shape)), **figures}


@torch.inference_mode()
def _run_eager(module: nn.Module, inputs: Tensors, device: str) -> list[Tensor]:
    outputs = module(*(torch.from_numpy(array).to(device) for array in inputs.values()))
    return [output.cpu() for output in ((outputs,) if isinstance(outputs, Tensor) else outputs)]


def _modules(bundle: Bundle) -> dict[str, nn.Module]:
    """A graph is the model's submodule of the same name, unless its exporter gives `graph_modules`."""
    task = Checkpoint.load(bundle.folder).task()
    if graph_modules := getattr(exporter_of(task.recipe.family), "graph_modules", None):
        return dict(graph_modules(task))
    return {name: task.model.get_submodule(name) for name in bundle.manifest.graphs}

"""A bundle's graphs on an engine and in eager PyTorch, both from host arrays to host arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from stegokit.bench.latency import measure
from stegokit.carriers.text.codec import FLOAT_GRAPH
from stegokit.export import glow, text
from stegokit.runtime.bundle import Bundle
from stegokit.runtime.engine import Engine, Tensors
from stegokit.runtime.known_answers import known_answer
from stegokit.train import glow as glow_training
from stegokit.train.checkpoints import Checkpoint
from stegokit.train.text.task import TextTask

_WARM_UP = 10  # lets CUDA graphs be captured, and kernels be compiled


@dataclass(frozen=True)
class GraphSpeed:
    """Median seconds for a call, with the shape of its first input."""

    graph: str
    shape: tuple[int, ...]
    engine: float
    eager: float


def time_graphs(bundle: Bundle, engine: Engine, device: str, calls: int) -> Iterator[GraphSpeed]:
    """Each graph at its usual shapes with a batch of one, and at its largest if it takes batches."""
    for graph, module in _modules(bundle).items():
        module.to(device).eval()
        specs, (known, _) = bundle.graph(graph).inputs, known_answer(bundle, graph)
        batches = any(spec.min[0] < spec.max[0] for spec in specs.values())
        for bound in ("opt", "max") if batches else ("opt",):
            inputs = {name: np.resize(known[name], getattr(spec, bound)) for name, spec in specs.items()}
            seconds = []
            for call in (partial(engine.run, graph, inputs), partial(_run_eager, module, inputs, device)):
                for _ in range(min(_WARM_UP, calls - 1)):
                    call()
                seconds.append(measure(call, calls).p50)
            yield GraphSpeed(graph, next(iter(inputs.values())).shape, *seconds)


@torch.inference_mode()
def _run_eager(module: nn.Module, inputs: Tensors, device: str) -> list[Tensor]:
    outputs = module(*(torch.from_numpy(array).to(device) for array in inputs.values()))
    return [output.cpu() for output in ((outputs,) if isinstance(outputs, Tensor) else outputs)]


def _modules(bundle: Bundle) -> dict[str, nn.Module]:
    task = Checkpoint.load(bundle.folder).task()
    if isinstance(task, glow_training.Task):
        graphs = glow.graphs_of(task.model, task.recipe.architecture.side_step)
        return {name: graph.module for name, graph in graphs.items()}
    if isinstance(task, TextTask):
        return {"encoder": task.model.encoder, FLOAT_GRAPH: text.step_graph(task).module}
    return {name: task.model.get_submodule(name) for name in bundle.manifest.graphs}

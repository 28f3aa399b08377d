"""A bundle's graphs on an engine and in eager PyTorch, both from host arrays to host arrays."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from stegokit import Bundle, Engine
from stegokit.bench.report.rows import Row
from stegokit.bench.speed.timing import measure
from stegokit.carriers.text.codec import FLOAT_GRAPH
from stegokit.export import glow, text
from stegokit.parallel import usable_cores
from stegokit.runtime.engine import Tensors
from stegokit.runtime.known_answers import known_answer
from stegokit.train import glow as glow_training
from stegokit.train.checkpoints import Checkpoint
from stegokit.train.text.task import TextTask

_WARM_UP = 10  # calls, in which CUDA graphs are captured and kernels are compiled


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


@torch.inference_mode()
def _run_eager(module: nn.Module, inputs: Tensors, device: str) -> list[Tensor]:
    outputs = module(*(torch.from_numpy(array).to(device) for array in inputs.values()))
    return [output.cpu() for output in ((outputs,) if isinstance(outputs, Tensor) else outputs)]


def _modules(bundle: Bundle) -> dict[str, nn.Module]:
    """A graph is the model's submodule of the same name, except where its exporter wraps one."""
    task = Checkpoint.load(bundle.folder).task()
    if isinstance(task, glow_training.Task):
        graphs = glow.graphs_of(task.model, task.recipe.architecture.side_step)
        return {name: graph.module for name, graph in graphs.items()}
    if isinstance(task, TextTask):
        return {"encoder": task.model.encoder, FLOAT_GRAPH: text.step_graph(task).module}
    return {name: task.model.get_submodule(name) for name in bundle.manifest.graphs}

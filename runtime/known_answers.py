"""The known-answer test: a GPU engine must reproduce the outputs that PyTorch gave at export."""

from collections.abc import Callable
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from stegokit.runtime.bundle import Bundle
from stegokit.runtime.engine import Tensors
from stegokit.runtime.errors import EngineError, ModelError
from stegokit.runtime.manifest import KNOWN_ANSWERS_FILE

# Times the graph's own tolerance, since a GPU sums in another order and may use Winograd convolutions.
_FP32_TOLERANCE_FACTOR = 5
# About 1/255. FP16 can flip a rounding or comparison inside a graph, so the worst 1% of values are ignored.
_FP16_TOLERANCE, _FP16_QUANTILE = 0.004, 0.99


def relative_error(found: NDArray[Any], expected: NDArray[Any], quantile: float = 1) -> float:
    """That quantile of the absolute errors, divided by the largest expected magnitude (or 1, if greater)."""
    if found.shape != expected.shape:
        return np.inf
    errors = np.abs(found - expected) / np.abs(expected).max(initial=1)
    if not np.isfinite(errors).all():
        return np.inf
    return float(np.quantile(errors, quantile, method="higher")) if errors.size else 0


def known_answer(bundle: Bundle, graph: str) -> tuple[Tensors, Tensors]:
    """A graph's stored inputs and outputs."""
    spec = bundle.graph(graph)
    path = bundle.path(KNOWN_ANSWERS_FILE)
    try:
        with path.open("rb") as file:
            stored = np.lib.npyio.NpzFile(file, allow_pickle=False)
            inputs = {name: stored[f"{graph}/inputs/{name}"] for name in spec.inputs}
            return inputs, {name: stored[f"{graph}/outputs/{name}"] for name in spec.outputs}
    except (OSError, KeyError, ValueError, BadZipFile) as error:
        raise ModelError(f"{path} has no usable answer for {graph!r}: export the bundle again.") from error


def check_known_answer(
    run: Callable[[Tensors], Tensors], bundle: Bundle, graph: str, precision: str, engine: str
) -> None:
    inputs, outputs = known_answer(bundle, graph)
    found = run(inputs)
    allowed, quantile = _FP32_TOLERANCE_FACTOR * bundle.graph(graph).tolerance, 1.0
    if precision == "fp16":
        allowed, quantile = max(allowed, _FP16_TOLERANCE), _FP16_QUANTILE
    for name, expected in outputs.items():
        error = relative_error(found[name], expected, quantile)
        if error > allowed:
            raise EngineError(
                f"The {engine} engine fails the known answer of {bundle.manifest.name}'s graph {graph!r} at "
                f"{precision}: {name!r} is off by {error:.3g}, over {allowed:.3g}. It could lose messages: "
                "use another engine or precision."
            )

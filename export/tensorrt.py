"""From an ONNX bundle to a folder of TensorRT engines. Needs no PyTorch."""

import logging
from pathlib import Path

from stegokit.media.files import PathName, write_folder
from stegokit.runtime.bundle import Bundle
from stegokit.runtime.engines import open_engine
from stegokit.runtime.errors import EngineUnavailableError
from stegokit.runtime.manifest import PLANS_FOLDER
from stegokit.runtime.precision import graph_precisions
from stegokit.runtime.tensorrt.plans import PlanStore, exported_stem

_log = logging.getLogger(__name__)


def export_tensorrt(
    bundle: Bundle, folder: PathName, *, precision: str = "fp32", overwrite: bool = False
) -> Bundle:
    """Write a copy of `bundle` with a plan for each graph, and test the plans if there is a GPU.

    The ONNX graphs stay, for other engines and for shapes outside the manifest's.
    """
    precisions = graph_precisions(bundle, precision)
    plans = PlanStore(bundle)
    with write_folder(folder, overwrite=overwrite) as draft:
        copy = bundle.copy_to(draft)
        (draft / PLANS_FOLDER).mkdir()
        for graph, chosen in precisions.items():
            plan = plans.build(graph, chosen, bundle.graph(graph).inputs)
            plan.save(exported_stem(copy, graph), Path.write_bytes)
        try:
            open_engine(copy, "tensorrt").close()
        except EngineUnavailableError as error:
            _log.warning("The engines were built but not run; they are checked when loaded. %s", error)
    return Bundle.open(folder)

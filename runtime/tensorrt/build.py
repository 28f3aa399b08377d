"""From a bundle's ONNX graph to a serialised TensorRT engine, which TensorRT calls a plan."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stegokit.runtime.bundle import Bundle
from stegokit.runtime.manifest import InputSpec
from stegokit.runtime.requirements import require_module
from stegokit.runtime.tensorrt.cache import cache_path, read_cached, write_cached
from stegokit.runtime.tensorrt.cuda import Gpu
from stegokit.runtime.tensorrt.library import load_library

Profile = Mapping[str, InputSpec]

_log = logging.getLogger(__name__)


class PlanBuilder:
    """Builds for this machine's GPU. TensorRT-RTX needs none: it compiles kernels when a plan is loaded."""

    def __init__(self) -> None:
        self.library = load_library()
        self.gpu = "any RTX GPU from Ampere on" if self.library.is_rtx else Gpu().description

    def parse(self, builder: Any, bundle: Bundle, graph: str, precision: str) -> tuple[Any, Any]:
        """Return the strongly typed network, and the parser, which owns its weights."""
        require_module("onnx", "tensorrt")
        from stegokit.runtime.onnx_graphs import load_graph

        api = self.library.api
        network = builder.create_network(1 << int(api.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser = api.OnnxParser(network, self.library.logger)
        if not parser.parse(load_graph(bundle, graph, precision).SerializeToString()):
            reasons = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
            raise self.library.failure(f"cannot parse graph {graph!r} of {bundle.manifest.name}: {reasons}")
        return network, parser

    def build(self, bundle: Bundle, graph: str, precision: str, profile: Profile) -> bytes:
        _log.info("Building %s's graph %r at %s for %s.", bundle.manifest.name, graph, precision, self.gpu)
        what = f"failed to build graph {graph!r} of {bundle.manifest.name} at {precision}"
        builder = self.library.api.Builder(self.library.logger)
        network, _parser = self.parse(builder, bundle, graph, precision)
        config = builder.create_builder_config()
        config.clear_flag(self.library.api.BuilderFlag.TF32)
        shapes = builder.create_optimization_profile()
        try:
            for name, spec in profile.items():
                shapes.set_shape(name, spec.min, spec.opt, spec.max)
        except (RuntimeError, ValueError) as error:
            raise self.library.failure(f"{what}: {error}") from error
        if config.add_optimization_profile(shapes) < 0:
            raise self.library.failure(f"{what}: the manifest's shapes are not a valid profile")
        timings_path = cache_path(self.library.version, self.gpu).with_suffix(".timings")
        # TensorRT-RTX benchmarks no kernels, and given a timing cache it would need a GPU to build.
        timings = None if self.library.is_rtx else self._attach_timings(config, timings_path)
        plan = builder.build_serialized_network(network, config)
        if plan is None:
            raise self.library.failure(what)
        if timings is not None:
            write_cached(timings_path, bytes(memoryview(timings.serialize())))
        return bytes(memoryview(plan))

    def _attach_timings(self, config: Any, path: Path) -> Any:
        """Kernel timings from earlier builds, or an empty cache if TensorRT refuses those."""
        for stored in (read_cached(path), b""):
            timings = config.create_timing_cache(stored)
            if timings is not None and config.set_timing_cache(timings, ignore_mismatch=False):
                return timings
        raise self.library.failure("cannot create a timing cache")

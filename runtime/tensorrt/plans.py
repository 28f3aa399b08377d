"""Finding a plan (a built TensorRT engine) in an exported folder or the cache, or building a new one."""

import hashlib
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from stegokit.runtime.bundle import Bundle
from stegokit.runtime.engine import Tensors
from stegokit.runtime.errors import EngineError
from stegokit.runtime.manifest import PLANS_FOLDER, GraphSpec, InputSpec, Record, Shape
from stegokit.runtime.tensorrt.build import PlanBuilder, Profile
from stegokit.runtime.tensorrt.cache import cache_path, digest, mark_used, write_cached

Loaded = TypeVar("Loaded")

_log = logging.getLogger(__name__)
_BUILD_OPTIONS = "strongly typed, no TF32, revision 1"  # edit this to invalidate all existing plans
_EXPORT_AGAIN = "Run `stegokit export --to tensorrt` again on this machine."


class BuildInfo(Record):
    """Everything that a plan depends on, except its range of shapes."""

    graph: str
    options: str
    precision: str
    tensorrt: str
    gpu: str


class PlanMetadata(Record):
    """The JSON file beside a plan."""

    origin: BuildInfo
    profile: dict[str, InputSpec]
    sha256: str

    def covers(self, shapes: Mapping[str, Shape]) -> bool:
        return all(
            least <= size <= most
            for name, spec in self.profile.items()
            for least, size, most in zip(spec.min, shapes[name], spec.max, strict=True)
        )


@dataclass(frozen=True)
class Plan:
    metadata: PlanMetadata
    data: bytes

    def save(self, stem: Path, write: Callable[[Path, bytes], object]) -> None:
        write(Path(f"{stem}.plan"), self.data)
        write(Path(f"{stem}.json"), self.metadata.model_dump_json(indent=1).encode())


def exported_stem(bundle: Bundle, graph: str) -> Path:
    return bundle.folder / PLANS_FOLDER / bundle.path(bundle.graph(graph).file).stem


def widened_profile(graph: GraphSpec, shapes: Mapping[str, Shape], known: Tensors) -> Profile:
    """Cover `shapes` and the known answer, and no more: rounding up could make related inputs disagree."""
    return {
        name: InputSpec(
            dtype=spec.dtype,
            min=tuple(map(min, spec.min, shapes[name])),
            opt=shapes[name],
            max=tuple(map(max, known[name].shape, shapes[name])),
        )
        for name, spec in graph.inputs.items()
    }


class PlanStore:
    """The plans of one bundle, for this machine."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self.builder = PlanBuilder()

    def exported(self, graph: str) -> Plan | None:
        """The plan that `stegokit export` left in the bundle's folder. Raises if it is out of date."""
        path = Path(f"{exported_stem(self._bundle, graph)}.json")
        if not path.parent.is_dir():
            return None
        try:
            plan = _read_plan(path, PlanMetadata.model_validate_json(path.read_bytes()))
        except (OSError, ValueError) as error:
            raise EngineError(f"The engine in {path.parent} is damaged: {error}. {_EXPORT_AGAIN}") from error
        built = plan.metadata.origin
        here = self._build_info(graph, built.precision)
        if built.gpu != here.gpu or built.tensorrt != here.tensorrt:
            raise EngineError(
                f"The engine in {path.parent} was built by {built.tensorrt} for {built.gpu}, "
                f"but here is {here.tensorrt} for {here.gpu}. {_EXPORT_AGAIN}"
            )
        if built != here or plan.metadata.profile != self._bundle.graph(graph).inputs:
            raise EngineError(
                f"The engine in {path.parent} is stale: it was built from other weights or options. "
                + _EXPORT_AGAIN
            )
        return plan

    def load_cached(
        self, graph: str, precision: str, profile: Profile, load: Callable[[Plan], Loaded]
    ) -> Loaded:
        """Load a plan that covers `profile`, built now if the cache has none that loads."""
        origin = self._build_info(graph, precision)
        folder = cache_path(origin.model_dump())
        extremes = [{name: getattr(spec, end) for name, spec in profile.items()} for end in ("min", "max")]
        with suppress(OSError):
            for path in sorted(folder.glob("*.json")):
                with suppress(OSError, ValueError, KeyError):
                    metadata = PlanMetadata.model_validate_json(path.read_bytes())
                    if metadata.origin == origin and all(map(metadata.covers, extremes)):
                        mark_used(path, path.with_suffix(".plan"))
                        try:
                            return load(_read_plan(path, metadata))
                        except EngineError as error:  # such as after a driver upgrade
                            _log.warning("Dropping a cached plan: %s", error)
                            path.unlink()
                            path.with_suffix(".plan").unlink()
        plan = self.build(graph, precision, profile)
        plan.save(folder / digest(extremes)[:32], write_cached)
        return load(plan)

    def build(self, graph: str, precision: str, profile: Profile) -> Plan:
        data = self.builder.build(self._bundle, graph, precision, profile)
        origin = self._build_info(graph, precision)
        return Plan(
            PlanMetadata(origin=origin, profile=dict(profile), sha256=hashlib.sha256(data).hexdigest()), data
        )

    def _build_info(self, graph: str, precision: str) -> BuildInfo:
        return BuildInfo(
            # The weights are in a separate file, so this covers every file of the bundle.
            graph=digest(self._bundle.graph(graph).file, self._bundle.manifest.sha256),
            options=_BUILD_OPTIONS,
            precision=precision,
            tensorrt=self.builder.library.version,
            gpu=self.builder.gpu,
        )


def _read_plan(metadata_path: Path, metadata: PlanMetadata) -> Plan:
    path = metadata_path.with_suffix(".plan")
    data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != metadata.sha256:
        raise ValueError(f"{path.name} does not match its hash, so it is truncated or changed")
    return Plan(metadata, data)

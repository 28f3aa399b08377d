"""Where plans come from: an exported folder, the cache, or a fresh build. A stale one is never loaded."""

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
_BUILD_OPTIONS = "strongly typed, no TF32, revision 1"  # change with anything that changes what is built
_EXPORT_AGAIN = "Run `stegokit export --to tensorrt` again on this machine."


class Origin(Record):
    """All that a plan depends on, but for its shapes."""

    graph: str
    options: str
    precision: str
    tensorrt: str
    gpu: str


class Label(Record):
    """The JSON file beside a plan."""

    origin: Origin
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
    label: Label
    data: bytes

    def save(self, stem: Path, write: Callable[[Path, bytes], object]) -> None:
        write(Path(f"{stem}.plan"), self.data)
        write(Path(f"{stem}.json"), self.label.model_dump_json(indent=1).encode())


def exported_stem(bundle: Bundle, graph: str) -> Path:
    return bundle.folder / PLANS_FOLDER / bundle.path(bundle.graph(graph).file).stem


def stretched_profile(graph: GraphSpec, shapes: Mapping[str, Shape], known: Tensors) -> Profile:
    """Just enough for `shapes` and the known answer: rounding up could break a relation between inputs."""
    return {
        name: InputSpec(
            dtype=spec.dtype,
            min=tuple(map(min, spec.min, shapes[name])),
            opt=shapes[name],
            max=tuple(map(max, known[name].shape, shapes[name])),
        )
        for name, spec in graph.inputs.items()
    }


class Plans:
    """The plans of one bundle, for this machine."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self.builder = PlanBuilder()

    def exported(self, graph: str) -> Plan | None:
        """The plan that `stegokit export` left in the bundle's folder. One that does not fit is an error."""
        path = Path(f"{exported_stem(self._bundle, graph)}.json")
        if not path.parent.is_dir():
            return None
        try:
            plan = _read_plan(path, Label.model_validate_json(path.read_bytes()))
        except (OSError, ValueError) as error:
            raise EngineError(f"The engine in {path.parent} is damaged: {error}. {_EXPORT_AGAIN}") from error
        built = plan.label.origin
        here = self._origin(graph, built.precision)
        if built.gpu != here.gpu or built.tensorrt != here.tensorrt:
            raise EngineError(
                f"The engine in {path.parent} was built by {built.tensorrt} for {built.gpu}, "
                f"but here is {here.tensorrt} for {here.gpu}. {_EXPORT_AGAIN}"
            )
        if built != here or plan.label.profile != self._bundle.graph(graph).inputs:
            raise EngineError(
                f"The engine in {path.parent} is stale: it was built from other weights or options. "
                + _EXPORT_AGAIN
            )
        return plan

    def load_cached(
        self, graph: str, precision: str, profile: Profile, load: Callable[[Plan], Loaded]
    ) -> Loaded:
        """Load a plan that covers `profile`, built now if the cache has none that loads."""
        origin = self._origin(graph, precision)
        folder = cache_path(origin.model_dump())
        corners = [{name: getattr(spec, end) for name, spec in profile.items()} for end in ("min", "max")]
        with suppress(OSError):
            for path in sorted(folder.glob("*.json")):
                with suppress(OSError, ValueError, KeyError):
                    label = Label.model_validate_json(path.read_bytes())
                    if label.origin == origin and all(map(label.covers, corners)):
                        mark_used(path, path.with_suffix(".plan"))
                        try:
                            return load(_read_plan(path, label))
                        except EngineError as error:  # as after a change of driver, which no label records
                            _log.warning("Dropping a cached plan: %s", error)
                            path.unlink()
                            path.with_suffix(".plan").unlink()
        plan = self.build(graph, precision, profile)
        plan.save(folder / digest(corners)[:32], write_cached)
        return load(plan)

    def build(self, graph: str, precision: str, profile: Profile) -> Plan:
        data = self.builder.build(self._bundle, graph, precision, profile)
        origin = self._origin(graph, precision)
        return Plan(
            Label(origin=origin, profile=dict(profile), sha256=hashlib.sha256(data).hexdigest()), data
        )

    def _origin(self, graph: str, precision: str) -> Origin:
        return Origin(
            # The weights lie outside the graph's file, so every file of the bundle counts.
            graph=digest(self._bundle.graph(graph).file, self._bundle.manifest.sha256),
            options=_BUILD_OPTIONS,
            precision=precision,
            tensorrt=self.builder.library.version,
            gpu=self.builder.gpu,
        )


def _read_plan(label_path: Path, label: Label) -> Plan:
    path = label_path.with_suffix(".plan")
    data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != label.sha256:
        raise ValueError(f"{path.name} does not match its hash, so it is truncated or changed")
    return Plan(label, data)

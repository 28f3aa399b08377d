"""Which of a bundle's graphs a GPU engine runs, and at what precision."""

from stegokit.runtime.bundle import Bundle
from stegokit.runtime.errors import EngineError

PRECISIONS = ("fp32", "fp16")


def check_precision(precision: str) -> None:
    if precision not in (*PRECISIONS, "auto"):
        raise EngineError(f"There is no precision {precision!r}: choose from {', '.join(PRECISIONS)}.")


def graph_precisions(bundle: Bundle, precision: str) -> dict[str, str]:
    """At `fp16`, graphs that would lose messages stay at `fp32`. If all would, the request is refused."""
    check_precision(precision)
    precisions = {
        name: "fp16" if precision == "fp16" and spec.fp16 else "fp32"
        for name, spec in bundle.manifest.graphs.items()
        if not spec.cpu_only
    }
    if precision == "fp16" and "fp16" not in precisions.values():
        raise EngineError(f"{bundle.manifest.name} does not offer fp16 for any of its graphs: use fp32.")
    return precisions


def offered_precisions(bundle: Bundle) -> tuple[str, ...]:
    return PRECISIONS if any(spec.fp16 for spec in bundle.manifest.graphs.values()) else ("fp32",)

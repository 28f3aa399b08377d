"""What a carrier declares about itself. The API, the command and the benchmarks read nothing else."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from stegokit.media.formats import Format

Distortion = Literal["resaving", "recompression", "resizing", "turning", "cropping", "rewrapping"]


@dataclass(frozen=True)
class Option:
    """A keyword of `embed`, which the command offers as `--name`."""

    name: str
    help: str
    parse: Callable[[str], object] = str  # from the command line; raises ValueError
    sets_capacity: bool = False  # `capacity` takes it too


@dataclass(frozen=True, kw_only=True)
class CarrierSpec:
    family: str  # as its bundles' manifests give it
    reads: Literal["pixels", "jpeg", "text"]  # what the receiver needs from a file
    formats: tuple[Format, ...]  # that keep the message; the first is the default
    survives: tuple[Distortion, ...]
    search_cost: int  # rough milliseconds to rule out a small picture; the search tries cheap models first
    options: tuple[Option, ...] = ()  # beside those of its base class

    @property
    def is_robust(self) -> bool:
        return "recompression" in self.survives


def parse_size(text: str) -> tuple[int, int]:
    if match := re.fullmatch(r"(\d{1,6})x(\d{1,6})", text.lower()):
        return int(match[1]), int(match[2])
    raise ValueError("give the width and height, as in 256x256.")

"""The manifest: what a bundle holds and how its graphs are called."""

from functools import cached_property  # noqa: TID251  # the base class of stegokit.caching's
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

BUNDLE_FORMAT = 1
MANIFEST_FILE = "manifest.json"
WEIGHTS_FILE = "weights.safetensors"
KNOWN_ANSWERS_FILE = "known-answers.npz"
CARD_FILE = "README.md"
PLANS_FOLDER = "tensorrt"

Shape = tuple[int, ...]


class Record(BaseModel):
    """A frozen pydantic model that rejects unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, ignored_types=(cached_property,))


class InputSpec(Record):
    """An input's type, and the smallest, usual and largest shapes to build an engine for."""

    dtype: Literal["float32", "int32", "int64"]
    min: Shape
    opt: Shape
    max: Shape

    @model_validator(mode="after")
    def _in_order(self) -> "InputSpec":
        if not all(
            0 <= least <= usual <= most
            for least, usual, most in zip(self.min, self.opt, self.max, strict=True)
        ):
            raise ValueError("shapes must grow from min to opt to max")
        return self


class GraphSpec(Record):
    file: str
    inputs: dict[str, InputSpec]
    outputs: tuple[str, ...]
    tolerance: float = Field(default=1e-4, ge=0)  # against PyTorch, relative to the largest output
    fp16: bool = False  # messages survive running this graph at half precision
    cpu_only: bool = False  # uses operators that accelerated engines reject


class Manifest(Record):
    format: int = BUNDLE_FORMAT
    name: str
    version: int
    family: str
    description: str
    graphs: dict[str, GraphSpec]
    sha256: dict[str, Annotated[str, Field(pattern="^[0-9a-f]{64}$")]]
    settings: dict[str, JsonValue]  # validated by the family's codec
    training: dict[str, JsonValue]

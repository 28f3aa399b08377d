"""What the text carriers share: their result, their limits, and the check before a text is handed over."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Real

from pydantic import Field

from stegokit.carriers.contract import Codec
from stegokit.carriers.results import check_text_format
from stegokit.carriers.text.pen import restarting
from stegokit.carriers.text.receiver import TextSource, extract_text
from stegokit.carriers.text.sealing import MAX_PAYLOAD_BYTES, Payload
from stegokit.carriers.text.stretches import Register
from stegokit.crypto.keys import Key, require_key
from stegokit.errors import InputError, ModelError, NoMessageError
from stegokit.media.files import PathName, as_path, write_file
from stegokit.runtime.manifest import Record

FLOAT_GRAPH, INT8_GRAPH = "step", "step-int8"


@dataclass(frozen=True)
class StegoText:
    """What `embed` returns. The receiver has already read the message back from this string."""

    text: str

    def __str__(self) -> str:
        return self.text

    def to_bytes(self, format: str = "txt") -> bytes:
        """`format` is an extension, and is only checked."""
        check_text_format(format)
        return f"{self.text}\n".encode()

    def save(self, path: PathName, *, overwrite: bool = False) -> None:
        write_file(path, self.to_bytes(as_path(path).suffix), overwrite=overwrite)


class WriterSettings(Record):
    min_p: float = Field(ge=0, lt=1)  # tokens less likely than this share of the likeliest are never written
    tables: Register

    def choose_min_p(self, asked: float | None) -> float:
        if asked is not None and not (isinstance(asked, Real) and 0 <= asked < 1):
            raise InputError(f"min_p must be at least 0 and less than 1, not {asked!r}.")
        return self.min_p if asked is None else asked


class TextCodec(Codec):
    writes_text = True
    usual_suffix = ".txt"

    @cached_property
    def step_graph(self) -> str:
        fast = self.engine.name == "cpu" and INT8_GRAPH in self.bundle.manifest.graphs
        return INT8_GRAPH if fast else FLOAT_GRAPH

    def capacity(self) -> int:
        """The most bytes that one text carries, however incompressible."""
        return MAX_PAYLOAD_BYTES

    def extract(self, text: TextSource, key: Key) -> bytes:
        return extract_text(text, key)

    def _embed(self, message: bytes, key: Key, write: Callable[[Payload], str]) -> StegoText:
        require_key(key)
        payload = Payload(message, key)
        text = restarting(lambda: write(payload))
        with suppress(NoMessageError):
            if self.extract(text, key) == bytes(message):
                return StegoText(text)
        raise ModelError(f"{self.name} wrote a text that its receiver cannot read: export the model again.")

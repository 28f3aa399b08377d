"""What the text carriers share: their result, their limits, and the check before a text is handed over."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from numbers import Real

from pydantic import Field

from stegokit.blas import one_blas_thread
from stegokit.caching import cached_property
from stegokit.carriers.contract import Codec
from stegokit.carriers.results import StegoText
from stegokit.carriers.spec import CarrierSpec, Option
from stegokit.carriers.text.cdf_tables import Register
from stegokit.carriers.text.frame import MAX_PAYLOAD_BYTES, Payload
from stegokit.carriers.text.receiver import read_text
from stegokit.carriers.text.sampler import TokenSampler, with_retries
from stegokit.crypto.keys import Key, require_sending_key
from stegokit.errors import InputError, ModelError, NoMessageError
from stegokit.media.source import Source
from stegokit.runtime.manifest import Record

FLOAT_GRAPH, INT8_GRAPH = "step", "step-int8"


class WriterSettings(Record):
    min_p: float = Field(ge=0, lt=1)  # tokens less likely than this share of the likeliest are never written
    tables: Register

    def choose_min_p(self, asked: float | None) -> float:
        if asked is not None and not (isinstance(asked, Real) and 0 <= asked < 1):
            raise InputError(f"min_p must be at least 0 and less than 1, not {asked!r}.")
        return self.min_p if asked is None else asked


def text_spec(family: str, *options: Option) -> CarrierSpec:
    shared = (
        Option("coder", "For text: race or greedy.  [default: race]"),
        Option("min_p", "For text: higher is plainer and longer.", float),
    )
    return CarrierSpec(
        family=family,
        reads="text",
        formats=("txt",),
        survives=("rewrapping",),
        search_cost=1,
        options=options + shared,
    )


class TextCodec(Codec[StegoText]):
    """Writes a text that carries a message. Reading it runs no model."""

    @cached_property
    def step_graph(self) -> str:
        fast = self.engine.name == "cpu" and INT8_GRAPH in self.bundle.manifest.graphs
        return INT8_GRAPH if fast else FLOAT_GRAPH

    def capacity(self) -> int:
        """The most bytes that one text carries, however incompressible."""
        return MAX_PAYLOAD_BYTES

    @abstractmethod
    def sampler(self) -> TokenSampler:
        """The writer at the start of a text."""

    def _read(self, source: Source, key: Key) -> bytes:
        return read_text(source.text, key, None)

    @one_blas_thread()
    def _embed(self, message: bytes, key: Key, compress: bool, write: Callable[[Payload], str]) -> StegoText:
        require_sending_key(key)
        payload = Payload(message, key, compress=compress)
        text = with_retries(lambda: write(payload))
        with suppress(NoMessageError):
            if self.extract(text, key) == bytes(message):
                return StegoText(text, self.name)
        raise ModelError(f"{self.name} wrote a text that its receiver cannot read: export the model again.")

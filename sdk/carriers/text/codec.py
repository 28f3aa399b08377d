"""The interface and the embedding steps that both kinds of text writer share."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from numbers import Real
from typing import ClassVar

from pydantic import Field

from stegokit.blas import one_blas_thread
from stegokit.caching import cached_property
from stegokit.carriers.contract import Codec
from stegokit.carriers.results import StegoText
from stegokit.carriers.spec import CarrierSpec, Option
from stegokit.carriers.text.beam_encoder import MAX_FLUENCY, MIN_FLUENCY, BeamEncoder
from stegokit.carriers.text.cdf_tables import Register
from stegokit.carriers.text.frame import MAX_PAYLOAD_BYTES, Payload
from stegokit.carriers.text.greedy import write_greedy
from stegokit.carriers.text.race_encoder import RaceEncoder
from stegokit.carriers.text.receiver import LoadVocabulary, read_text, search_text
from stegokit.carriers.text.sampler import Rng, TokenSampler, with_retries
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
        Option("about", "For a chat model: what to write. It is not sent."),
        Option("coder", "For text: race, beam or greedy.  [default: race, or beam with --about]"),
        Option("fluency", "For the beam coder: lower is shorter and stranger.  [default: about 0.8]", float),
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

    coders: ClassVar[tuple[str, ...]] = ("race", "beam")

    @abstractmethod
    def embed(
        self,
        message: bytes,
        key: Key,
        *,
        about: str | None = ...,
        coder: str = ...,
        fluency: float | None = ...,
        min_p: float | None = ...,
        compress: bool = ...,
    ) -> StegoText:
        """Write a text that carries `message`, and read it back before returning it.

        Args:
            message: Any bytes.
            key: The secret that the receiver shares.
            about: What an instruction-tuned model should write, such as "an e-mail to my landlord about the
                boiler". It is not sent, and it makes `"beam"` the default coder.
            coder: `"race"` samples the writer exactly. `"beam"` searches for a shorter text, which is not an
                exact sample. A VAE also has the paper's detectable `"greedy"`.
            fluency: For `"beam"`, from 0.3 to 1.5: lower gives a shorter text, and higher a likelier one.
            min_p: Skip tokens less likely than this share of the likeliest. Higher is plainer and longer.
            compress: Compress the message where that makes it shorter.

        Raises:
            CapacityError: The message does not fit.
            InputError: An argument cannot be used.
            ModelError: The writer keeps repeating itself, or refuses to write what `about` asks.

        Example:
            >>> writer = stegokit.load("text-vae")
            >>> writer.extract(writer.embed(b"hi", key, min_p=0.01).text, key)
            b'hi'
        """

    @abstractmethod
    def sample(self, words: int = 100, *, min_p: float | None = None) -> str:
        """Write whole sentences, of at least `words` words, with no message. The rest is as for `embed`.

        Example:
            >>> len(stegokit.load("text-vae").sample(20).split()) >= 20
            True
        """

    def capacity(self) -> int:
        """The most bytes that one text carries, however incompressible."""
        return MAX_PAYLOAD_BYTES

    @abstractmethod
    def sampler(self, *, rng: Rng = None) -> TokenSampler:
        """Start a new text. `rng` picks its nonce, so seed it only for measurements."""

    @one_blas_thread()
    def embed_from(
        self,
        sampler: Callable[[], TokenSampler],
        message: bytes,
        key: Key,
        coder: str,
        compress: bool,
        fluency: float | None = None,
    ) -> StegoText:
        """`embed`, given a function that starts a new text."""
        if coder not in self.coders:
            raise InputError(f"{self.name} has no coder {coder!r}: choose from {', '.join(self.coders)}.")
        if fluency is not None and coder != "beam":
            raise InputError('fluency is for the beam coder: add --coder beam (coder="beam").')
        if fluency is not None and not (isinstance(fluency, Real) and MIN_FLUENCY <= fluency <= MAX_FLUENCY):
            raise InputError(f"fluency must be from {MIN_FLUENCY} to {MAX_FLUENCY}, not {fluency!r}.")
        require_sending_key(key)
        payload = Payload(message, key, compress=compress)
        if coder == "greedy":
            text = with_retries(lambda: write_greedy(sampler(), payload))
        elif coder == "beam":
            text = with_retries(
                lambda: BeamEncoder(sampler(), payload, self.settings.tables, fluency).write().text
            )
        else:
            text = with_retries(lambda: RaceEncoder(sampler(), payload, self.settings.tables).write())
        with suppress(NoMessageError):
            if self.extract(text, key) == bytes(message):
                return StegoText(text, self.name)
        raise ModelError(f"{self.name} wrote a text that its receiver cannot read: export the model again.")

    def _takes_no_instruction(self) -> InputError:
        return InputError(
            f"{self.name} takes no instruction (about). Export a model that does: "
            "stegokit export --from-hub HuggingFaceTB/SmolLM2-360M-Instruct -o smol"
        )

    @cached_property
    @abstractmethod
    def settings(self) -> WriterSettings: ...

    @cached_property
    def step_graph(self) -> str:
        fast = self.engine.name == "cpu" and INT8_GRAPH in self.bundle.manifest.graphs
        return INT8_GRAPH if fast else FLOAT_GRAPH

    @property
    def _greedy_vocabulary(self) -> LoadVocabulary:
        return None

    def _read(self, source: Source, key: Key) -> bytes:
        return read_text(source.text, key, self._greedy_vocabulary)

    def _search(self, source: Source, key: Key) -> bytes:
        try:
            return search_text(source.text, key, self._greedy_vocabulary)
        except NoMessageError:
            if source.is_text or "\0" not in source.text:
                raise
        raise InputError(f"{source.name} is not text: give a picture to stegokit.extract.")

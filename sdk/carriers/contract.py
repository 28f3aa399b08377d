"""The contract that every carrier keeps.

A carrier is one subclass of `Codec`, or of `CoverCodec` if it hides the message in the caller's picture. It
declares a `spec`, and gives `embed`, `capacity` and `_read`. Registering it is all that the rest needs.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from operator import methodcaller
from typing import ClassVar, Generic, Literal, cast, overload

from typing_extensions import Self, TypeVar

from stegokit.blas import one_blas_thread
from stegokit.carriers.results import Stego
from stegokit.carriers.spec import CarrierSpec
from stegokit.crypto.keys import Key, require_key
from stegokit.crypto.parts import refuse_part
from stegokit.errors import InputError, NoMessageError, StegoError
from stegokit.media.source import ImageSource, Source
from stegokit.parallel import in_threads
from stegokit.runtime.bundle import Bundle
from stegokit.runtime.engine import Engine
from stegokit.runtime.engines import open_engine
from stegokit.runtime.forking import ForkSafeLock

EngineChoice = str | Engine | Callable[[Bundle], Engine]

_Carrier = TypeVar("_Carrier", bound=Stego, default=Stego, covariant=True)
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Codec(ABC, Generic[_Carrier]):
    """Embeds and extracts with one model. Safe to share between threads, and to pickle to a worker.

    The arguments of `embed` and `capacity` differ by family, so those belong to the subclasses.
    """

    spec: ClassVar[CarrierSpec]
    _embed_keywords: ClassVar[tuple[str, ...]] = ("compress",)
    _capacity_keywords: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self,
        bundle: Bundle,
        engine: EngineChoice = "auto",
        threads: int | None = None,
        precision: str = "auto",
        installed: Callable[[], Iterable["Codec"]] = tuple,
    ) -> None:
        """`installed` gives the models that `stegokit.extract` would try on this codec's carriers."""
        self.bundle, self.threads = bundle, threads
        self._engine_choice, self._precision, self._installed = engine, precision, installed
        self._engine = engine if isinstance(engine, Engine) else None
        self._opening = ForkSafeLock()

    @property
    def name(self) -> str:
        return self.bundle.manifest.name

    @property
    def engine(self) -> Engine:
        """Opens when it is first asked for."""
        with self._opening:
            if self._engine is None:
                choice, threads = self._engine_choice, self._graph_threads
                self._engine = (
                    choice(self.bundle)
                    if callable(choice)
                    else open_engine(self.bundle, str(choice), threads=threads, precision=self._precision)
                )
            return self._engine

    def open(self) -> Self:
        """Open the engine now, so that a missing one is reported before any work."""
        self.engine  # noqa: B018
        return self

    @property
    def _graph_threads(self) -> int | None:
        """For each run of a graph. A codec that runs many at once gives each one thread."""
        return self.threads

    def extract(self, carrier: ImageSource, key: Key) -> bytes:
        """Return the exact message.

        Args:
            carrier: A path, an open file, a file's bytes, a PIL image, an array, or what `embed` returned.
                To a text model a `str` is the text itself, so name a file with a `Path`.
            key: The key that it was embedded under.

        Raises:
            NoMessageError: The key is wrong, or the carrier is empty or damaged.
            InputError: The carrier cannot be read.

        Example:
            >>> stegokit.load("clpstnet").extract(stegokit.embed(b"hi", key, photo).to_bytes(), key)
            b'hi'
        """
        source = Source.of(carrier, str_is_text=self.spec.reads == "text")
        return refuse_part(self._read_fully(source, key), key)

    def _read_fully(self, source: Source, key: Key) -> bytes:
        with suppress(NoMessageError):
            return self.read(source, key)
        return self.read(source, key, thorough=True)

    @one_blas_thread()
    def read(self, source: Source, key: Key, *, thorough: bool = False) -> bytes:
        """One pass of `extract`. The search gives every model its quick pass before any thorough one."""
        require_key(key)
        if self.rules_out(source):
            raise NoMessageError
        needs_upright = self.spec.reads == "pixels" and "turning" not in self.spec.survives
        for oriented in source.orientations() if needs_upright else [source]:
            with suppress(NoMessageError):
                return self._search(oriented, key) if thorough else self._read(oriented, key)
        raise NoMessageError

    def rules_out(self, source: Source) -> bool:
        """Whether the kind of file alone shows that it holds no message of this model's."""
        if self.spec.reads == "jpeg":
            return not source.is_jpeg
        return self.spec.reads == "pixels" and source.is_jpeg and not self.spec.is_robust

    @abstractmethod
    def _read(self, source: Source, key: Key) -> bytes:
        """Return the message, or raise `NoMessageError` as early as the header allows."""

    def _search(self, source: Source, key: Key) -> bytes:
        """Slower ways to find a message that `_read` missed."""
        raise NoMessageError

    def has_message(self, source: Source, key: Key) -> bool:
        """Whether a cover holds a message, however faint. Asked of robust models, which outlast edits."""
        return self._message_in(source, key) is not None

    def leftover(self, cover: Source, stego: Source, key: Key) -> bytes | None:
        """This model's old message in `cover`, if it is still in `stego`, the new carrier made from it."""
        return None if self._message_in(cover, key) is None else self._message_in(stego, key)

    def _message_in(self, source: Source, key: Key) -> bytes | None:
        with suppress(NoMessageError):
            return self._read_fully(source, key)
        return None

    def embed_with(self, message: bytes, key: Key, options: Mapping[str, object]) -> _Carrier:
        """`embed`, for a caller that learns the model and its options only when it runs."""
        self.check_options(options)
        stego: _Carrier = methodcaller("embed", message, key, **options)(self)
        return stego

    def capacity_with(self, options: Mapping[str, object]) -> int:
        """`capacity`, with its keywords in a mapping, as for `embed_with`."""
        declared = (option.name for option in self.spec.options if option.sets_capacity)
        self._check_keywords(options, {*self._capacity_keywords, *declared})
        return int(methodcaller("capacity", **options)(self))

    def check_options(self, names: Collection[str]) -> None:
        """Raise `InputError` unless `embed` can be called with just these keywords."""
        self._check_keywords(names, {*self._embed_keywords, *(option.name for option in self.spec.options)})

    def _check_keywords(self, names: Collection[str], known: Collection[str]) -> None:
        for name in (name for name in names if name not in known):
            raise InputError(f"{self.name} takes no --{name.replace('_', '-')} ({name}=).")
        if "cover" in known and "cover" not in names:
            raise InputError(f"{self.name} needs --cover (cover=).")

    @overload
    def embed_batch(
        self,
        messages: Iterable[bytes],
        key: Key,
        *,
        covers: Iterable[ImageSource] | None = None,
        return_errors: Literal[False] = False,
        **options: object,
    ) -> list[_Carrier]: ...
    @overload
    def embed_batch(
        self,
        messages: Iterable[bytes],
        key: Key,
        *,
        covers: Iterable[ImageSource] | None = None,
        return_errors: bool,
        **options: object,
    ) -> Sequence[_Carrier | StegoError]: ...
    def embed_batch(
        self,
        messages: Iterable[bytes],
        key: Key,
        *,
        covers: Iterable[ImageSource] | None = None,
        return_errors: bool = False,
        **options: object,
    ) -> Sequence[_Carrier | StegoError]:
        """Return a carrier for each message, in order, working on the codec's threads.

        Args:
            covers: One for each message, if the model takes a cover. Or give one `cover` for all.
            return_errors: Put each failure's error in its result's place. Otherwise the first is raised.
            options: For every call of `embed`.

        Example:
            >>> codec = stegokit.load("clpstnet")
            >>> codec.extract_batch(codec.embed_batch([b"one", b"two"], key, covers=[photo, photo]), key)
            [b'one', b'two']
        """
        messages = as_list(messages, "messages")
        if covers is None and "cover" in options:
            covers = [cast(ImageSource, options["cover"])] * len(messages)
        pictures = [] if covers is None else as_list(covers, "covers")
        if covers is not None and len(pictures) != len(messages):
            raise InputError(f"There are {len(messages)} messages and {len(pictures)} covers: give one each.")
        if messages:
            self.check_options([*options, "cover"] if pictures else options)
        open_source = _batch_opener()

        def embed_one(number: int) -> _Carrier:
            cover = {"cover": open_source(pictures[number])} if pictures else {}
            return self.embed_with(messages[number], key, options | cover)

        return self._batch(embed_one, [*range(len(messages))], return_errors)

    @overload
    def extract_batch(
        self, carriers: Iterable[ImageSource], key: Key, *, return_errors: Literal[False] = False
    ) -> list[bytes]: ...
    @overload
    def extract_batch(
        self, carriers: Iterable[ImageSource], key: Key, *, return_errors: bool
    ) -> Sequence[bytes | StegoError]: ...
    def extract_batch(
        self, carriers: Iterable[ImageSource], key: Key, *, return_errors: bool = False
    ) -> Sequence[bytes | StegoError]:
        """Return each carrier's message, in order. `return_errors` is as for `embed_batch`."""
        carriers = as_list(carriers, "carriers")
        open_source = _batch_opener(str_is_text=self.spec.reads == "text")
        return self._batch(lambda each: self.extract(open_source(each), key), carriers, return_errors)

    def _batch(
        self, work: Callable[[_Item], _Result], items: list[_Item], return_errors: bool
    ) -> list[_Result | StegoError]:
        def attempt(item: _Item) -> _Result | StegoError:
            try:
                return work(item)
            except StegoError as error:
                if return_errors:
                    return copy.copy(error)  # without its traceback and context, which hold whole pictures
                raise

        return list(in_threads(attempt, items, self.threads))

    def close(self) -> None:
        """Free the engine. A call that needs a graph then raises `EngineError`."""
        self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self.bundle, self._engine_choice, self.threads, self._precision, self._installed)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, engine={self.engine.name!r})"


def _batch_opener(*, str_is_text: bool = False) -> Callable[[ImageSource], Source]:
    """`Source.of` for threads. They take turns at an open file that a batch names more than once."""
    locks: dict[int, ForkSafeLock] = {}

    def open_source(given: ImageSource) -> Source:
        with locks.setdefault(id(given), ForkSafeLock()):
            return Source.of(given, str_is_text=str_is_text)

    return open_source


def as_list(items: Iterable[_Item], name: str) -> list[_Item]:
    if (
        isinstance(items, str | bytes | bytearray)
        or hasattr(items, "read")
        or not isinstance(items, Iterable)
    ):
        raise InputError(f"The {name} must be a list, not one {type(items).__name__}.")
    return list(items)

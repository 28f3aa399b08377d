"""What all carriers share: a bundle, the engine that runs it, their life cycle, and batches."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from stegokit.crypto.keys import Key
from stegokit.errors import InputError, StegoError
from stegokit.parallel import in_threads
from stegokit.runtime.bundle import Bundle
from stegokit.runtime.engine import Engine
from stegokit.runtime.engines import open_engine

if TYPE_CHECKING:
    from typing_extensions import Self


class Codec:
    """Embeds and extracts with one model. Safe to share between threads, and to pickle to a worker."""

    takes_cover: ClassVar[bool] = False
    writes_text: ClassVar[bool] = False
    survives_loss: ClassVar[bool] = False
    usual_suffix: ClassVar[str] = ".png"
    _spreads_its_own_work: ClassVar[bool] = False  # and so gives each call of a graph one thread

    embed: Callable[..., Any]
    extract: Callable[..., bytes]

    def __init__(
        self, bundle: Bundle, engine: str = "auto", threads: int | None = None, precision: str = "auto"
    ) -> None:
        self.bundle, self.threads = bundle, threads
        self._engine_options = (engine, threads, precision)

    @cached_property
    def engine(self) -> Engine:
        name, threads, precision = self._engine_options
        return open_engine(
            self.bundle, name, threads=1 if self._spreads_its_own_work else threads, precision=precision
        )

    @property
    def name(self) -> str:
        return self.bundle.manifest.name

    def embed_batch(
        self,
        messages: Iterable[bytes],
        key: Key,
        *,
        covers: Iterable[Any] | None = None,
        return_errors: bool = False,
        **options: Any,
    ) -> list[Any]:
        """A carrier for each message, in order. With `return_errors`, a failure's error takes its place."""
        jobs = [{"message": message, **options} for message in _items(messages, "messages")]
        if (covers is not None) != self.takes_cover:
            raise InputError(f"{self.name} {'needs' if self.takes_cover else 'takes no'} covers.")
        if covers is not None:
            if len(covers := _items(covers, "covers")) != len(jobs):
                raise InputError(f"There are {len(jobs)} messages and {len(covers)} covers: give one each.")
            jobs = [job | {"cover": cover} for job, cover in zip(jobs, covers, strict=True)]
        return self._batch(lambda job: self.embed(key=key, **job), jobs, return_errors)

    def extract_batch(self, carriers: Iterable[Any], key: Key, *, return_errors: bool = False) -> list[Any]:
        """Each carrier's message, in order. With `return_errors`, a failure's error takes its place."""
        return self._batch(lambda each: self.extract(each, key), _items(carriers, "carriers"), return_errors)

    def close(self) -> None:
        self.engine.close()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.bundle, *self._engine_options)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, engine={self.engine.name!r})"

    def _batch(self, work: Callable[[Any], Any], items: Sequence[Any], return_errors: bool) -> list[Any]:
        def attempt(item: Any) -> Any:
            try:
                return work(item)
            except StegoError as error:
                if return_errors:
                    return error.with_traceback(None)  # its frames hold whole pictures
                raise

        return list(in_threads(attempt, items, self.threads))


def _items(items: Iterable[Any], name: str) -> list[Any]:
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise InputError(f"The {name} must be a list, not one {type(items).__name__}.")
    return list(items)

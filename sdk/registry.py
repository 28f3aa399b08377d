"""The codec of each model family, the installed models, and `load`."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Literal, TypeVar, overload

from stegokit.carriers.contract import Codec, EngineChoice
from stegokit.carriers.glow.codec import GlowCodec
from stegokit.carriers.jpeg.codec import JpegCodec
from stegokit.carriers.lossless.codec import LosslessCodec
from stegokit.carriers.robust.codec import RobustCodec
from stegokit.carriers.text.causal import CausalCodec
from stegokit.carriers.text.vae import VaeCodec
from stegokit.errors import InputError, ModelError
from stegokit.media.files import PathName, as_path
from stegokit.runtime.bundle import Bundle, read_manifest
from stegokit.runtime.forking import ForkSafeLock
from stegokit.runtime.manifest import MANIFEST_FILE

_Kind = TypeVar("_Kind", bound=Codec)

MODELS = Path(__file__).parent / "models"
_SHIPPED_CODECS: tuple[type[Codec], ...] = (
    LosslessCodec,
    JpegCodec,
    RobustCodec,
    GlowCodec,
    VaeCodec,
    CausalCodec,
)

_codecs = {codec.spec.family: codec for codec in _SHIPPED_CODECS}
_folders = {path.parent.name: path.parent for path in sorted(MODELS.glob(f"[!.]*/{MANIFEST_FILE}"))}
_sharing = ForkSafeLock()


def register(codec: type[Codec], *bundles: PathName) -> None:
    """Add a carrier, and models of its family, to those that this process loads, chooses and searches.

    Args:
        codec: The class that runs bundles of the family that its `spec` names.
        bundles: Folders to install, each under the name in its manifest.

    Raises:
        ModelError: A bundle is unusable, or its name or the family is taken.

    Example:
        >>> stegokit.register(stegokit.GlowCodec, stegokit.load("glow-terrain").bundle.folder)
    """
    if not (isinstance(codec, type) and issubclass(codec, Codec)):
        raise InputError("Give a codec class first, as in register(stegokit.GlowCodec, folder).")
    if _codecs.setdefault(codec.spec.family, codec) is not codec:
        raise ModelError(f"The family {codec.spec.family!r} already has a codec.")
    for bundle in (load(as_path(folder), codec, engine="cpu").bundle for folder in bundles):
        if _folders.setdefault(bundle.manifest.name, bundle.folder) != bundle.folder:
            raise ModelError(f"There is already a model named {bundle.manifest.name}.")


def codec_classes() -> list[type[Codec]]:
    return list(_codecs.values())


def model_names() -> list[str]:
    """The installed models: those that ship, and those that were registered."""
    return sorted(_folders)


def model_folder(model: PathName) -> Path:
    """A string that names an installed model means that model; anything else is a path."""
    if isinstance(model, str) and model in _folders:
        return _folders[model]
    if not os.path.lexists(as_path(model)):
        raise ModelError(f"{model} is neither a bundle folder nor one of {', '.join(model_names())}.")
    return Path(model)


# fmt: off
@overload
def load(model: Literal["clpstnet", "clpstnet-paper"], *,
         engine: EngineChoice = ..., threads: int | None = ..., precision: str = ...) -> LosslessCodec: ...
@overload
def load(model: Literal["clpstnet-jpeg"], *,
         engine: EngineChoice = ..., threads: int | None = ..., precision: str = ...) -> JpegCodec: ...
@overload
def load(model: Literal["clpstnet-robust"], *,
         engine: EngineChoice = ..., threads: int | None = ..., precision: str = ...) -> RobustCodec: ...
@overload
def load(model: Literal["glow-flowers", "glow-terrain"], *,
         engine: EngineChoice = ..., threads: int | None = ..., precision: str = ...) -> GlowCodec: ...
@overload
def load(model: Literal["text-vae"], *,
         engine: EngineChoice = ..., threads: int | None = ..., precision: str = ...) -> VaeCodec: ...
@overload
def load(model: PathName, *,
         engine: EngineChoice = ..., threads: int | None = ..., precision: str = ...) -> Codec: ...
@overload
def load(model: PathName, kind: Callable[[Bundle], _Kind], *,
         engine: EngineChoice = ..., threads: int | None = ..., precision: str = ...) -> _Kind: ...
# fmt: on
def load(
    model: PathName,
    kind: Callable[[Bundle], Codec] = Codec,
    *,
    engine: EngineChoice = "auto",
    threads: int | None = None,
    precision: str = "auto",
) -> Codec:
    """Return the codec for a model.

    Args:
        model: An installed model's name, or a bundle folder.
        kind: The codec class that the bundle must have, which also tells a type checker.
        engine: `"auto"`, `"cpu"`, `"tensorrt"`, `"cuda"` or `"webgpu"`; or your own `Engine`, or a function
            that makes one from the `Bundle`. Closing the codec closes it.
        threads: By default, every core.
        precision: `"fp32"`, or `"fp16"` on a GPU.

    Raises:
        ModelError: The bundle is missing, damaged, too new or of another kind.
        EngineError: The engine is not available.

    Example:
        >>> stegokit.load("glow-terrain", stegokit.GlowCodec, engine="cpu")
        GlowCodec('glow-terrain', engine='cpu')
    """
    codec = _codec_for(Bundle.open(model_folder(model)), engine, threads, precision)
    if not (isinstance(kind, type) and isinstance(codec, kind)):
        raise ModelError(f"{model} is a {type(codec).__name__}, not a {getattr(kind, '__name__', kind)}.")
    return codec.open()


def installed_codecs(engine: str = "cpu", threads: int | None = 1) -> list[Codec]:
    """A shared codec for every installed model, quickest to rule out first."""
    _check_threads(threads)
    if not isinstance(engine, str):
        raise InputError("An engine of your own serves one model: give it to stegokit.load.")
    with _sharing:  # or two threads could each make a codec, and open its engine
        codecs = [_shared_codec(_folders[name], engine, threads) for name in model_names()]
    codecs.sort(key=lambda codec: codec.spec.search_cost)
    if engine not in ("auto", "cpu"):
        codecs[0].open()  # a named engine runs or raises, even in a call that needs no graph
    return codecs


@cache
def _shared_codec(folder: Path, engine: str, threads: int | None) -> Codec:
    # Most calls run none of this model's graphs, so its files are hashed only when one is loaded.
    return _codec_for(Bundle(folder.resolve(), read_manifest(folder)), engine, threads, "auto")


def _codec_for(bundle: Bundle, engine: EngineChoice, threads: int | None, precision: str) -> Codec:
    _check_threads(threads)
    if (family := bundle.manifest.family) not in _codecs:
        raise ModelError(f"This model is of an unknown family, {family!r}: upgrade stegokit.")
    return _codecs[family](bundle, engine, threads, precision, installed_codecs)


def _check_threads(threads: int | None) -> None:
    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise InputError(f"threads must be a whole number from 1, or None for all, not {threads!r}.")

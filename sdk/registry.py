"""Finding models by name or folder, and the codec that runs each."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from stegokit.carriers.contract import Codec
from stegokit.errors import InputError, ModelError
from stegokit.media.files import PathName, as_path
from stegokit.runtime.bundle import Bundle
from stegokit.runtime.manifest import MANIFEST_FILE

MODELS = Path(__file__).parent / "models"
_CODECS = {
    "clpstnet": ("stegokit.carriers.lossless.codec", "ClpstnetCodec"),
    "robust": ("stegokit.carriers.robust.codec", "RobustCodec"),
    "glow": ("stegokit.carriers.glow.codec", "GlowCodec"),
    "text": ("stegokit.carriers.text.vae", "VaeCodec"),
    "causal": ("stegokit.carriers.text.causal", "CausalCodec"),
}


def shipped_models() -> list[str]:
    return sorted(path.parent.name for path in MODELS.glob(f"[!.]*/{MANIFEST_FILE}"))


def model_folder(model: PathName) -> Path:
    """A string that names a shipped model means that model; anything else is a path."""
    if model in shipped_models():
        return MODELS / model
    if not os.path.lexists(as_path(model)):
        raise ModelError(f"{model} is neither a bundle folder nor one of {', '.join(shipped_models())}.")
    return Path(model)


def load(
    model: PathName, *, engine: str = "auto", threads: int | None = None, precision: str = "auto"
) -> Any:
    """Return the codec for a shipped model or a bundle folder. By default it may use every core."""
    codec = prepare(model, engine, threads, precision)
    codec.engine  # noqa: B018  # opens it, so that a missing engine fails now
    return codec


def prepare(model: PathName, engine: str, threads: int | None, precision: str = "auto") -> Codec:
    """A codec whose engine opens when a graph first runs."""
    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise InputError(f"threads must be a whole number from 1, or None for all, not {threads!r}.")
    bundle = Bundle.open(model_folder(model))
    return codec_class(bundle.manifest.family)(bundle, engine, threads, precision)


def codec_class(family: str) -> type[Codec]:
    if family not in _CODECS:
        raise ModelError(f"This model is of an unknown family, {family!r}: upgrade stegokit.")
    module, name = _CODECS[family]
    found: type[Codec] = getattr(import_module(module), name)
    return found

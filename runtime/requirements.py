"""Quick checks of what an engine needs, whose errors say how to fix it. They import no large package."""

import ctypes
import sys
from importlib.util import find_spec

from stegokit.runtime.errors import EngineUnavailableError

_UNINSTALL = "run `pip uninstall -y onnxruntime onnxruntime-gpu`"
SWAP_TO_GPU = f'{_UNINSTALL}, then `pip install "onnxruntime-gpu[cuda,cudnn]"`'
REINSTALL = f"{_UNINSTALL}, then install just one of the two"


def package_clash() -> str | None:
    """A message if onnxruntime and onnxruntime-gpu are both installed, which `pip check` does not report."""
    from importlib import metadata

    try:
        versions = [f"{name} {metadata.version(name)}" for name in ("onnxruntime", "onnxruntime-gpu")]
    except metadata.PackageNotFoundError:
        return None
    return f"{' and '.join(versions)} are both installed, and overwrite each other's files: {REINSTALL}."


def is_installed(name: str) -> bool:
    try:
        spec = find_spec(name)
    except ModuleNotFoundError:  # its parent package is missing
        return False
    # A plain folder of that name, such as an export's `tensorrt`, is a namespace package: it has no origin.
    return spec is not None and spec.origin is not None


def require_module(name: str, extra: str) -> None:
    if not is_installed(name):
        raise EngineUnavailableError(
            f'{name} is not installed: run `pip install ".[{extra}]"` in the stegokit source folder.'
        )


def require_nvidia_driver() -> None:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError as error:
        raise EngineUnavailableError(
            "No NVIDIA driver was found: install one, or start the container with --gpus all."
        ) from error

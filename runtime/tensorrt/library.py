"""Importing TensorRT or TensorRT-RTX, and capturing its log, which holds the reasons for failures."""

import logging
from collections import deque
from functools import cache
from importlib import import_module
from typing import Any

from stegokit.runtime.errors import EngineError, EngineUnavailableError
from stegokit.runtime.forking import ForkSafeLock
from stegokit.runtime.requirements import is_installed

_OLDEST = (10, 3)
_log = logging.getLogger(__name__)
_import_lock = ForkSafeLock()


class Library:
    def __init__(self, api: Any) -> None:
        self.api = api
        self.is_rtx = api.__name__ == "tensorrt_rtx"
        self.version = f"{'TensorRT-RTX' if self.is_rtx else 'TensorRT'} {api.__version__}"
        if not self.is_rtx and tuple(map(int, api.__version__.split(".")[:2])) < _OLDEST:
            raise EngineUnavailableError(f"{self.version} is too old: install 10.3 (JetPack 6.1) or later.")
        self._errors: deque[str] = deque(maxlen=4)
        errors = self._errors

        class Logger(api.ILogger):  # type: ignore[misc]
            def log(self, severity: Any, message: str) -> None:
                if int(severity) <= int(api.ILogger.Severity.ERROR):
                    errors.append(message)
                _log.debug("%s", message)

        self.logger = Logger()

    def failure(self, what: str) -> EngineError:
        """TensorRT fails by returning None or False. This adds the errors that it has just logged."""
        logged = " ".join(self._errors.copy())
        self._errors.clear()
        return EngineError(f"{self.version} {what}. {logged}".strip())


def load_library() -> Library:
    with _import_lock:
        return _load_once()


@cache  # TensorRT keeps the first logger it is given, so that one must live as long as the process
def _load_once() -> Library:
    for name in ("tensorrt", "tensorrt_rtx"):
        if is_installed(name):
            try:
                return Library(import_module(name))
            except (ImportError, OSError) as error:
                raise EngineError(f"{name} is installed but does not load: reinstall it. {error}") from error
    raise EngineUnavailableError(
        "TensorRT is not installed: run `pip install tensorrt` (or tensorrt-rtx, for an RTX card). "
        "On a Jetson, create the virtual environment with --system-site-packages."
    )

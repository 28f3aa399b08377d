"""Hide a message in a photograph, a generated image or generated text, and get the exact bytes back."""

from stegokit.errors import CapacityError, EngineError, InputError, ModelError, NoMessageError, StegoError
from stegokit.keys import Key
from stegokit.registry import load
from stegokit.search import extract, extract_text

__all__ = [
    "CapacityError",
    "EngineError",
    "InputError",
    "Key",
    "ModelError",
    "NoMessageError",
    "StegoError",
    "extract",
    "extract_text",
    "load",
]

"""Hide a message in a photograph, a generated image or generated text, and get the exact bytes back."""

from stegokit.api import extract, extract_text
from stegokit.crypto.keys import Key
from stegokit.errors import CapacityError, EngineError, InputError, ModelError, NoMessageError, StegoError
from stegokit.registry import load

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

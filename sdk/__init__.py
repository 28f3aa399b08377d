"""Hide a message in a photograph, a generated image or generated text, and get the exact bytes back."""

from stegokit.albums.joining import extract_split
from stegokit.albums.splitting import embed_split
from stegokit.api import capacity, embed, extract, extract_text, find
from stegokit.archives import pack, unpack
from stegokit.carriers.contract import Codec
from stegokit.carriers.cover import CoverCodec
from stegokit.carriers.glow.codec import GlowCodec
from stegokit.carriers.jpeg.codec import JpegCodec
from stegokit.carriers.lossless.codec import LosslessCodec
from stegokit.carriers.results import Diagnostics, Stego, StegoImage, StegoText
from stegokit.carriers.robust.codec import RobustCodec
from stegokit.carriers.spool import StegoPart
from stegokit.carriers.text.causal import CausalCodec
from stegokit.carriers.text.codec import TextCodec
from stegokit.carriers.text.vae import VaeCodec
from stegokit.crypto.keys import Key
from stegokit.errors import CapacityError, EngineError, InputError, ModelError, NoMessageError, StegoError
from stegokit.media.source import ImageSource, TextSource
from stegokit.registry import load, register
from stegokit.runtime.bundle import Bundle
from stegokit.runtime.engine import Engine, FloatTensors, Tensors
from stegokit.search import Found

__version__ = "0.2.0"

__all__ = [
    "Bundle",
    "CapacityError",
    "CausalCodec",
    "Codec",
    "CoverCodec",
    "Diagnostics",
    "Engine",
    "EngineError",
    "FloatTensors",
    "Found",
    "GlowCodec",
    "ImageSource",
    "InputError",
    "JpegCodec",
    "Key",
    "LosslessCodec",
    "ModelError",
    "NoMessageError",
    "RobustCodec",
    "Stego",
    "StegoError",
    "StegoImage",
    "StegoPart",
    "StegoText",
    "Tensors",
    "TextCodec",
    "TextSource",
    "VaeCodec",
    "__version__",
    "capacity",
    "embed",
    "embed_split",
    "extract",
    "extract_split",
    "extract_text",
    "find",
    "load",
    "pack",
    "register",
    "unpack",
]

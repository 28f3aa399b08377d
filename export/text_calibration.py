"""Test a new writer against the real receiver, and choose the CDF tables that give it the shortest texts."""

from contextlib import suppress

import numpy as np

from stegokit.carriers.text.cdf_tables import REGISTERS
from stegokit.carriers.text.codec import TextCodec, WriterSettings
from stegokit.carriers.text.sampler import StuckError
from stegokit.carriers.text.vae import VaeCodec
from stegokit.crypto.keys import Key
from stegokit.export.bundles import with_settings
from stegokit.runtime.bundle import Bundle


def measure_rate(codec: TextCodec, size: int) -> tuple[float, str]:
    """Embed `size` random bytes. Return the bits a word, as a number and as a line for the model card."""
    rng = np.random.default_rng(0)  # so that exporting a model twice gives the same bundle
    message, key = rng.bytes(size), Key(rng.bytes(32))
    with codec:
        stego = codec.embed_from(lambda: codec.sampler(rng=rng), message, key, "race", compress=False)
    rate = 8 * size / len(stego.text.split())
    return rate, f"{codec.settings.tables} tables; {rate:.1f} bits a word in one message of {size} bytes"


def choose_tables(bundle: Bundle, settings: WriterSettings) -> tuple[Bundle, str]:
    """Return the VAE's bundle with the better tables, and the line for its card."""
    results = []
    for register in REGISTERS:
        candidate = settings.model_copy(update={"tables": register})
        with suppress(StuckError):
            rate, line = measure_rate(VaeCodec(with_settings(bundle, candidate), "cpu", 1), 512)
            results.append((rate, line, candidate))
    if not results:
        raise StuckError
    _, line, best = max(results)
    return with_settings(bundle, best), line

"""Trying a new writer with the real receiver, and choosing the tables with which it carries most."""

import secrets

from stegokit.carriers.text.causal import CausalCodec
from stegokit.carriers.text.cdf_tables import REGISTERS
from stegokit.carriers.text.codec import WriterSettings
from stegokit.carriers.text.sampler import StuckError
from stegokit.carriers.text.vae import VaeCodec
from stegokit.crypto.keys import Key
from stegokit.export.bundles import with_settings
from stegokit.runtime.bundle import Bundle


def bits_per_word(codec: VaeCodec | CausalCodec, message_bytes: int) -> float:
    """Of one incompressible message, which `embed` reads back."""
    with codec:
        return (
            8
            * message_bytes
            / len(codec.embed(secrets.token_bytes(message_bytes), Key.generate()).text.split())
        )


def choose_tables(
    bundle: Bundle, settings: WriterSettings, message_bytes: int
) -> tuple[Bundle, dict[str, str]]:
    """Return the bundle with the better tables, and rows for its card."""
    rates = {}
    for register in REGISTERS:
        trial = with_settings(bundle, settings.model_copy(update={"tables": register}))
        try:
            rates[register] = bits_per_word(VaeCodec(trial, "cpu", 1), message_bytes)
        except StuckError:
            continue
    if not rates:
        raise StuckError
    best = max(rates, key=rates.__getitem__)
    facts = {
        "Race code": f"{best} tables; {rates[best]:.1f} bits a word in one message of {message_bytes} bytes"
    }
    return with_settings(bundle, settings.model_copy(update={"tables": best})), facts

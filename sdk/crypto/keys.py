"""Secret keys and what is derived from them."""

import hmac
import re
import secrets
import unicodedata

from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from stegokit.errors import InputError
from stegokit.media.files import PathName, read_file, write_file

KEY_BYTES = 32
DEFAULT_SALT = b"stegokit passphrase v1"
_PREFIX = "STEGOKIT-KEY-1-"
_KEY_TEXT = re.compile(_PREFIX + "([0-9a-f]{64})", re.IGNORECASE)


class Key:
    """A 256-bit secret that sender and receiver share. One key serves any number of messages."""

    def __init__(self, secret: bytes) -> None:
        if not isinstance(secret, bytes) or len(secret) != KEY_BYTES:
            raise InputError(f"A key is {KEY_BYTES} bytes: use Key.generate() or Key.from_passphrase().")
        self._secret = secret

    @classmethod
    def generate(cls) -> "Key":
        return cls(secrets.token_bytes(KEY_BYTES))

    @classmethod
    def from_passphrase(cls, passphrase: str, *, salt: bytes = DEFAULT_SALT) -> "Key":
        """Stretch a passphrase with scrypt. This is slow on purpose, so keep the result."""
        if not (passphrase and isinstance(passphrase, str) and isinstance(salt, bytes)):
            raise InputError("The passphrase must be a string that is not empty, and the salt must be bytes.")
        # Normalisation is stable only for assigned characters: a later Python could make another key.
        if any(unicodedata.category(letter) in ("Cn", "Cs") for letter in passphrase):
            raise InputError(
                f"The passphrase holds a character that is not in this Python's Unicode "
                f"{unicodedata.unidata_version}: leave it out, or use a newer Python."
            )
        typed = unicodedata.normalize("NFC", passphrase).encode()
        return cls(Scrypt(salt, KEY_BYTES, n=2**17, r=8, p=1).derive(typed))

    @classmethod
    def from_text(cls, text: str) -> "Key":
        """Read the contents of a key file, as a secret store would hand them over."""
        match = _KEY_TEXT.fullmatch(text.removeprefix("\ufeff").strip()) if isinstance(text, str) else None
        if match is None:
            raise InputError(
                f"This is not a key: expected {_PREFIX} and 64 hex digits, from `stegokit keygen`."
            )
        return cls(bytes.fromhex(match[1]))

    @classmethod
    def load(cls, path: PathName) -> "Key":
        # A key is printable ASCII, so this drops byte-order marks and UTF-16's zero bytes alike.
        text = read_file(path, 4096).replace(b"\0", b"").decode("ascii", "ignore")
        try:
            return cls.from_text(text)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def to_text(self) -> str:
        return f"{_PREFIX}{self._secret.hex()}\n"

    def save(self, path: PathName, *, overwrite: bool = False) -> None:
        write_file(path, self.to_text().encode(), overwrite=overwrite, private=True)

    def derive(self, label: str, *parts: bytes) -> bytes:
        """32 bytes for one purpose: HMAC-SHA-256 over the label and parts, each after its length."""
        fields = b"".join(len(field).to_bytes(4, "big") + field for field in (label.encode(), *parts))
        return hmac.digest(self._secret, fields, "sha256")

    def nonce(self, size: int) -> bytes:
        """Fresh bytes for one frame."""
        return secrets.token_bytes(size)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Key) and hmac.compare_digest(self._secret, other._secret)

    def __hash__(self) -> int:
        return hash(self.derive("hash"))

    def __repr__(self) -> str:
        return "Key(<secret>)"


def require_key(key: Key) -> None:
    if not isinstance(key, Key):
        raise InputError(
            "The key must be a stegokit.Key: see Key.generate, Key.load and Key.from_passphrase."
        )

"""Secret keys and what is derived from them."""

import hmac
import os
import re
import secrets
import unicodedata

from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from stegokit.errors import InputError
from stegokit.media.files import PathName, Readable, Writable, as_path, read_file, write_file

KEY_BYTES = 32
DEFAULT_SALT = b"stegokit passphrase v1"
MAX_KEY_FILE_BYTES = 4096
_PASSPHRASE_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"
_JUDGED_LENGTH = 72  # the most that zxcvbn takes
_STRONGEST_SCORE = 4  # 10 billion guesses or more
_PREFIX = "STEGOKIT-KEY-1-"
_KEY_TEXT = re.compile(_PREFIX + "([0-9a-f]{64})", re.IGNORECASE)


class Key:
    """A 256-bit secret that sender and receiver share. One key serves any number of messages.

    Example:
        >>> key = stegokit.Key.generate()
        >>> key.save("my.key")
        >>> stegokit.Key.load("my.key") == key
        True
    """

    def __init__(self, secret: bytes) -> None:
        if not isinstance(secret, bytes) or len(secret) != KEY_BYTES:
            raise InputError(f"A key is {KEY_BYTES} bytes: use Key.generate() or Key.from_passphrase().")
        self._secret = secret
        self._guessable = False

    @classmethod
    def generate(cls) -> "Key":
        """Return a new random key."""
        return cls(secrets.token_bytes(KEY_BYTES))

    @classmethod
    def from_passphrase(cls, passphrase: str, *, salt: bytes = DEFAULT_SALT) -> "Key":
        """Stretch a passphrase with scrypt. This is slow on purpose, so keep the result.

        Args:
            passphrase: Under the default salt, a guessable one gives a key that reads but does not embed.
            salt: Anything that is yours alone, such as your organisation's name. The receiver needs it too.

        Raises:
            InputError: The passphrase is empty, or has a character that this Python does not know.
        """
        if not (passphrase and isinstance(passphrase, str) and isinstance(salt, bytes)):
            raise InputError("The passphrase must be a string that is not empty, and the salt must be bytes.")
        # Normalisation is stable only for assigned characters: a later Python could make another key.
        if any(unicodedata.category(letter) in ("Cn", "Cs") for letter in passphrase):
            raise InputError(
                f"The passphrase holds a character that is not in this Python's Unicode "
                f"{unicodedata.unidata_version}: leave it out, or use a newer Python."
            )
        typed = unicodedata.normalize("NFC", passphrase)
        key = cls(Scrypt(salt, KEY_BYTES, n=2**17, r=8, p=1).derive(typed.encode()))
        key._guessable = salt in (DEFAULT_SALT, b"") and _is_guessable(typed)
        return key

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
    def load(cls, path: PathName | Readable) -> "Key":
        """Read a key file, by name or open. Raises `InputError` if it is missing or holds no key."""
        if not isinstance(path, Readable) and not os.path.exists(as_path(path)):
            # The name is not repeated, since it may be the secret itself.
            raise InputError("There is no such key file. Give the file's name, never a key or passphrase.")
        return cls.from_text(key_text(read_file(path, MAX_KEY_FILE_BYTES)))

    def to_text(self) -> str:
        """The contents of a key file. This is the secret itself."""
        return f"{_PREFIX}{self._secret.hex()}\n"

    def save(self, path: PathName | Writable, *, overwrite: bool = False) -> None:
        """Write a file that only its owner can read. Raises `InputError` if it exists, unless `overwrite`."""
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


def key_text(file: bytes) -> str:
    # A key is printable ASCII, so this drops byte-order marks and UTF-16's zero bytes alike.
    return file.replace(b"\0", b"").decode("ascii", "ignore")


def generate_passphrase() -> str:
    """100 random bits, in letters and digits that are hard to mistake for each other."""
    return "-".join("".join(secrets.choice(_PASSPHRASE_LETTERS) for _ in range(5)) for _ in range(4))


def require_key(key: object) -> Key:
    if not isinstance(key, Key):
        raise InputError(
            "The key must be a stegokit.Key: see Key.generate, Key.load and Key.from_passphrase."
        )
    return key


def require_sending_key(key: Key) -> None:
    """Everyone shares the default salt, so one dictionary of stretched passphrases opens all weak ones."""
    if require_key(key)._guessable:
        raise InputError(
            "This passphrase is too easy to guess. Use one from `stegokit keygen --passphrase`, a key file, "
            "or a salt of your own (--salt, salt=)."
        )


def _is_guessable(passphrase: str) -> bool:
    from zxcvbn import zxcvbn  # its word lists take time to load

    return zxcvbn(passphrase[:_JUDGED_LENGTH], ["stegokit"])["score"] < _STRONGEST_SCORE

"""Byte-level byte-pair encoding (BPE), so that writing does not need the tokenizers library."""

import re
from itertools import pairwise

from stegokit.caching import cached_property
from stegokit.runtime.manifest import Record

TOKENS_FILE = "tokens.json"
# GPT-2's pre-tokeniser, approximated in `re`. It only splits prompts, so a rare difference is harmless.
_CHUNK = r"'(?:[stmd]|re|ve|ll)| ?[^\W\d_]+|{digits}| ?(?:[^\s\w]|_)+|\s+(?!\S)|\s+"


class BpeTokeniser(Record):
    """Bytes are kept as Latin-1 strings. A special token has no bytes."""

    tokens: tuple[str, ...]
    merges: tuple[tuple[int, int], ...]
    single_digits: bool

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(self.tokens)}

    @cached_property
    def _ranks(self) -> dict[tuple[str, str], int]:
        return {
            (self.tokens[left], self.tokens[right]): rank for rank, (left, right) in enumerate(self.merges)
        }

    def spellings(self) -> list[str]:
        """Each token as text, with U+FFFD for part of a character."""
        return [token.encode("latin-1").decode(errors="replace") for token in self.tokens]

    def encode(self, text: str) -> list[int]:
        chunks = re.findall(_CHUNK.format(digits=r"\d" if self.single_digits else r" ?\d+"), text)
        return [self._ids[part] for chunk in chunks for part in self._merge(chunk) if part in self._ids]

    def _merge(self, chunk: str) -> list[str]:
        parts = list(chunk.encode().decode("latin-1"))
        while ranked := [
            (self._ranks[pair], at) for at, pair in enumerate(pairwise(parts)) if pair in self._ranks
        ]:
            _, at = min(ranked)
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
        return parts

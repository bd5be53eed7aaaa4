"""Entries on disk, one for each name, each valid for one key.

The cache is only ever a shortcut. An entry that is damaged, stale or unwritable is ignored.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
import zlib
from pathlib import Path

from unstall.writing import write_whole

_CHECKSUM_SIZE = 4
_DIGEST_SIZE = 16


def _producer() -> bytes:
    """Identifies the code that makes the entries, so that no edit to it meets a stale entry."""
    package = Path(__file__).parents[1]
    sources = [package / "finding.py"]
    for folder in ("analysis", "causes", "engine", "frameworks", "rules", "source"):
        sources += sorted((package / folder).rglob("*.py"))
    digest = hashlib.blake2b(str(sys.version_info[:2]).encode())
    for source in sources:
        digest.update(source.read_bytes())
    return digest.digest()


class Cache:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._producer = _producer()
        self.version = self.key(b"")
        """The key of an entry that is valid for as long as unstall stays the same."""

    def key(self, content: bytes) -> bytes:
        return hashlib.blake2b(content, key=self._producer, digest_size=_DIGEST_SIZE).digest()

    def load(self, name: str, key: bytes) -> bytes | None:
        try:
            entry = self._entry(name).read_bytes()
        except OSError:
            return None
        payload = entry[_DIGEST_SIZE + _CHECKSUM_SIZE :]
        return payload if entry.startswith(key + _checksum(payload)) else None

    def prepare(self) -> None:
        with contextlib.suppress(OSError):
            self._directory.mkdir(parents=True, exist_ok=True)
            with (self._directory / ".gitignore").open("x", encoding="ascii") as ignore:
                ignore.write("*\n")

    def store(self, name: str, key: bytes, payload: bytes) -> None:
        with contextlib.suppress(OSError):
            write_whole(self._entry(name), key + _checksum(payload) + payload, durable=False)

    def _entry(self, name: str) -> Path:
        return self._directory / hashlib.blake2b(os.fsencode(name), digest_size=12).hexdigest()


def _checksum(payload: bytes) -> bytes:
    return zlib.crc32(payload).to_bytes(_CHECKSUM_SIZE, "big")

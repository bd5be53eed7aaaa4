"""Stretches of an open file, read only on demand."""

from __future__ import annotations

import codecs
import io
import re
from typing import Any, BinaryIO, NamedTuple

from unstall.artifacts.parts import UnreadableError

CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0b\x0e-\x1f]")


class Span(NamedTuple):
    """Not a memory map: that would crash if a running job rewrote the file meanwhile."""

    stream: BinaryIO
    start: int
    end: int

    @classmethod
    def of_bytes(cls, content: bytes) -> Span:
        return cls(io.BytesIO(content), 0, len(content))

    @property
    def size(self) -> int:
        return self.end - self.start

    def head(self, count: int) -> bytes:
        """The first `count` bytes, or all of them if there are fewer."""
        self.stream.seek(self.start)
        return self.stream.read(min(count, self.size))

    def read(self) -> bytes:
        return self.head(self.size)

    def name(self) -> str:
        """The content as text, up to a length that no real name reaches."""
        return self.head(1024).decode("utf-8", "replace")

    def slice(self, offset: int, size: int | None = None) -> Span:
        start = self.start + offset
        end = self.end if size is None else start + size
        if not self.start <= start <= end <= self.end:
            raise UnreadableError(
                f"cut short or damaged: it ends at byte {self.end:,}, "
                f"but refers to bytes {start:,} to {end:,}"
            )
        return Span(self.stream, start, end)

    def as_file(self) -> BinaryIO:
        """For a library that wants a whole file."""
        return io.BufferedReader(_Window(self))

    def looks_like_text(self) -> bool:
        head = self.head(4096)
        try:
            # Incremental, because the cut may fall inside a character.
            codecs.getincrementaldecoder("utf-8")().decode(head)
        except UnicodeDecodeError:
            return False
        return not CONTROL_CHARACTER.search(head)


class _Window(io.RawIOBase):
    def __init__(self, span: Span) -> None:
        self._span = span
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._span.size)[whence]
        if position < 0:
            raise OSError("a place before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        content = self._span.slice(min(self._position, self._span.size)).head(len(buffer))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)

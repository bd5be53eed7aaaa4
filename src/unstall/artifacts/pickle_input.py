"""Reads the arguments of a pickle's opcodes, and seeks past the long ones."""

from __future__ import annotations

from unstall.artifacts.parts import MIB, UnreadableError
from unstall.artifacts.pickle_values import Blob
from unstall.artifacts.spans import Span

LONGEST_READ = 512


class PickleInput:
    def __init__(self, span: Span) -> None:
        span.stream.seek(span.start)
        self._stream = span.stream
        self._size = span.size
        self.offset = 0

    def take(self, count: int) -> bytes:
        content = self._stream.read(count)
        self.offset += count
        if self.offset > self._size or len(content) < count:
            raise self._cut_short()
        return content

    def unsigned(self, width: int) -> int:
        return int.from_bytes(self.take(width), "little")

    def integer(self, length: int) -> int:
        """A signed number. One too long to be a size or an index keeps only its low bytes."""
        return int.from_bytes(self.blob("int", length).head[:8], "little", signed=True)

    def text(self, length: int) -> str | Blob:
        if length > LONGEST_READ:
            return self.blob("str", length)
        return self.take(length).decode("utf-8", "replace")

    def blob(self, kind: str, length: int) -> Blob:
        head = self.take(min(length, LONGEST_READ))
        if skipped := length - len(head):
            self.offset += skipped
            if self.offset > self._size:
                raise self._cut_short()
            self._stream.seek(skipped, 1)
        return Blob(kind, length, head)

    def line(self) -> str | Blob:
        """An argument of the text protocol, which states no length."""
        start = self.offset
        head = chunk = self._read_line(LONGEST_READ)
        while not chunk.endswith(b"\n"):
            chunk = self._read_line(MIB)
        if self.offset - start > LONGEST_READ:
            return Blob("str", self.offset - start, head)
        return head[:-1].decode("latin-1")

    def _read_line(self, limit: int) -> bytes:
        chunk = self._stream.readline(min(limit, self._size - self.offset))
        if not chunk:
            raise self._cut_short()
        self.offset += len(chunk)
        return chunk

    def _cut_short(self) -> UnreadableError:
        return UnreadableError(f"the pickle is cut short: it ends after {self._size:,} bytes")

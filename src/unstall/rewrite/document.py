"""A file as it was read, and its bytes after some edits."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from unstall.rewrite.edits import Edit
from unstall.rewrite.line_ends import apply_keeping_line_ends
from unstall.source.read import Source, Unreadable, decode


class Document:
    """Raises `Unreadable` for a file that could not be written back byte for byte."""

    def __init__(self, path: Path, data: bytes) -> None:
        self.path = path
        self.data = data
        self.source: Source = decode(path.name, data)
        try:
            self._raw = data.decode(self.source.encoding, "surrogateescape")
            is_lossless = self._encoded(self._raw) == data
        except UnicodeError:
            is_lossless = False
        # A damaged sequence of several bytes is one character to the parser, and would shift edits.
        if not is_lossless or len(self._raw) != len(data.decode(self.source.encoding, "replace")):
            raise Unreadable(f"it is not valid {self.source.encoding}")

    def edited(self, edits: Sequence[Edit]) -> bytes:
        """Raises `ValueError` for edits that overlap, or that the file's encoding cannot hold."""
        if "\ufffd" not in self._raw and any("\ufffd" in edit.text for edit in edits):
            raise ValueError("an edit moves bytes that are not valid in the file's encoding")
        if self.source.cells is None:
            return self._encoded(apply_keeping_line_ends(self._raw, edits))

        from unstall.rewrite.notebooks import apply_to_notebook

        return self._encoded(apply_to_notebook(self._raw, self.source, edits))

    def _encoded(self, text: str) -> bytes:
        return text.encode(self.source.encoding, "surrogateescape")

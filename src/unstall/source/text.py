"""A file's Python text, and the way from the parser's positions back to the user's."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property


class Unreadable(Exception):
    """A file that cannot be analysed. The message is the reason."""


@dataclass(frozen=True, slots=True)
class Cell:
    """A notebook's code cell."""

    number: int
    """Counted from 1, Markdown cells included."""
    first_line: int
    """Where the cell starts in `Source.text`."""
    line_count: int


@dataclass
class Source:
    """A decoded file. Every line of `text` ends in a plain newline, whatever the file used."""

    name: str
    text: str
    encoding: str = "utf-8"
    cells: tuple[Cell, ...] | None = None
    """None unless the file is a notebook, whose code cells are concatenated in `text`."""
    broken_lines: list[int] = field(default_factory=list)
    """Set by `parse`: the first line of each statement left out for a syntax error."""

    @cached_property
    def lines(self) -> list[str]:
        # `splitlines` also breaks at form feeds and other separators, which Python does not.
        return self.text.split("\n")

    def locate(self, line: int) -> tuple[int | None, int]:
        """The cell that holds a line of `text`, and the line's number within that cell."""
        if not self.cells:
            return None, line
        index = bisect_right(self.cells, line, key=lambda cell: cell.first_line) - 1
        cell = self.cells[max(index, 0)]
        return cell.number, line - cell.first_line + 1

    def cell_lines(self, number: int | None) -> list[str]:
        """The lines of one cell, or of the whole file for None."""
        if number is None:
            return self.lines[:-1] if self.text.endswith("\n") else self.lines
        for cell in self.cells or ():
            if cell.number == number:
                return self.lines[cell.first_line - 1 : cell.first_line - 1 + cell.line_count]
        return []

    def column(self, line: int, col_offset: int) -> int:
        """The character column, from 1, of a UTF-8 byte offset given by `ast`."""
        if not 1 <= line <= len(self.lines) or self.lines[line - 1].isascii():
            return col_offset + 1
        return len(self.lines[line - 1].encode()[:col_offset].decode(errors="ignore")) + 1

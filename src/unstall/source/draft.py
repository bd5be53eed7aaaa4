"""A working copy of a text that remembers where each of its columns came from.

Repairs may lengthen or shorten a line but never add or remove one. Once the copy parses, its
tree's columns are moved back, so that they point into the text that the user wrote.
"""

from __future__ import annotations

import ast
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import NamedTuple


class Edit(NamedTuple):
    """Replaces bytes `start` to `end`. The line breaks among them are kept, as continuations."""

    start: int
    end: int
    text: bytes = b""
    line_break: bytes = b"\\\n"


class _Shift(NamedTuple):
    """Columns `start` to `end` of an edited line stand for `old_start` to `old_end`."""

    start: int
    end: int
    old_start: int
    old_end: int


class Draft:
    def __init__(self, text: str) -> None:
        self.code = text.encode() + (b"" if text.endswith("\n") else b"\n")
        self._rounds: dict[int, list[list[_Shift]]] = {}

    def apply(self, edits: Iterable[Edit]) -> bool:
        """Makes the edits, except any that overlap an earlier one. Says if the text changed."""
        old = self.code
        pieces: list[bytes] = []
        shifts: dict[int, list[_Shift]] = {}
        done, line, column = 0, 1, 0
        for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
            if edit.start < done:
                continue
            kept = old[done : edit.start]
            pieces += (kept, edit.text)
            line += kept.count(b"\n")
            column = len(kept.rpartition(b"\n")[2]) + (0 if b"\n" in kept else column)
            length = len(edit.text)
            for index, removed in enumerate(old[edit.start : edit.end].split(b"\n")):
                if index:
                    pieces.append(edit.line_break)
                    line, column, length = line + 1, 0, 0
                on_line = shifts.setdefault(line, [])
                start = column + (on_line[-1].end - on_line[-1].old_end if on_line else 0)
                on_line.append(_Shift(start, start + length, column, column + len(removed)))
            done, column = edit.end, shifts[line][-1].old_end
        self.code = b"".join([*pieces, old[done:]])
        for number, on_line in shifts.items():
            self._rounds.setdefault(number, []).append(on_line)
        return self.code != old

    def restore_position(self, node: ast.AST) -> None:
        line = getattr(node, "lineno", None)
        if line is None:
            return
        fields = vars(node)
        fields["col_offset"] = self._old_column(line, fields["col_offset"], is_end=False)
        end_line = fields["end_lineno"]
        end = self._old_column(end_line, fields["end_col_offset"], is_end=True)
        fields["end_col_offset"] = max(end, fields["col_offset"]) if end_line == line else end

    def _old_column(self, line: int, column: int, *, is_end: bool) -> int:
        for shifts in reversed(self._rounds.get(line, ())):
            column = _undo(shifts, column, is_end=is_end)
        return column


def _undo(shifts: list[_Shift], column: int, *, is_end: bool) -> int:
    """A node that starts or ends inside new text takes in all of the text that it replaced."""
    count = (bisect_left if is_end else bisect_right)(shifts, column, key=lambda shift: shift.start)
    if count == 0:
        return column
    shift = shifts[count - 1]
    if column < shift.end:
        return shift.old_end if is_end else shift.old_start
    return shift.old_end + column - shift.end

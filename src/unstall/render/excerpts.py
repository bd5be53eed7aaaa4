"""The source lines that a report shows beside its findings."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from unstall.finding import Finding, Hop
from unstall.render.plain_text import printable_code
from unstall.source.read import Source, Unreadable, decode, read_bytes

_MAX_LINE_LENGTH = 140
_MAX_HOP_LENGTH = 100
_MAX_MARKED_LINES = 4
_RULES_ABOUT_WHOLE_FILES = ("oversized-artifact",)
_TRACES = (".json", ".gz")


class FrameLine(NamedTuple):
    """A printable line of a code frame, split around the part that the finding covers."""

    number: int
    before: str
    marked: str = ""
    after: str = ""

    @property
    def text(self) -> str:
        return self.before + self.marked + self.after


class Excerpts:
    """Reads each file once. A file that is gone or has shrunk simply has no excerpt."""

    def __init__(self, contents: Mapping[Path, bytes]) -> None:
        self._contents = contents
        self._sources: dict[str, Source | None] = {}

    def frame(self, finding: Finding, context: int = 1) -> list[FrameLine]:
        if finding.rule in _RULES_ABOUT_WHOLE_FILES or finding.path.endswith(_TRACES):
            return []
        lines = self._lines(finding)
        if not 1 <= finding.line <= len(lines):
            return []
        end_line = max(finding.end_line, finding.line)
        last = min(end_line + context, finding.line + _MAX_MARKED_LINES - 1, len(lines))
        frame = []
        for number in range(max(finding.line - context, 1), last + 1):
            text = lines[number - 1].rstrip()
            start = end = 0
            if finding.line <= number <= end_line:
                indent = len(text) - len(text.lstrip())
                start = max(finding.column - 1, indent) if number == finding.line else indent
                ends_here = number == end_line and finding.end_column
                end = (finding.end_column or 1) - 1 if ends_here else len(text)
            if text or finding.line <= number <= end_line:
                frame.append(_frame_line(number, text, start, max(start, end)))
        return _dedented(frame)

    def line_of(self, hop: Hop) -> str:
        lines = self._lines(hop)
        if not 1 <= hop.line <= len(lines):
            return ""
        return printable_code(_shortened(lines[hop.line - 1].strip(), _MAX_HOP_LENGTH))

    def _lines(self, where: Finding | Hop) -> list[str]:
        if where.path not in self._sources:
            self._sources[where.path] = self._read(where.path)
        source = self._sources[where.path]
        return source.cell_lines(where.cell) if source else []

    def _read(self, name: str) -> Source | None:
        try:
            path = Path(os.path.abspath(name))
            return decode(
                name, self._contents[path] if path in self._contents else read_bytes(path)
            )
        except (Unreadable, ValueError):
            return None


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: max(length - 3, 0)] + "..."


def _frame_line(number: int, text: str, start: int, end: int) -> FrameLine:
    before, marked, after = text[:start], text[start:end], text[end:]
    if len(text) > _MAX_LINE_LENGTH:
        if len(before) > _MAX_LINE_LENGTH // 2:
            before = "..." + before[-_MAX_LINE_LENGTH // 3 :]
        marked = _shortened(marked, _MAX_LINE_LENGTH - len(before))
        after = _shortened(after, max(_MAX_LINE_LENGTH - len(before) - len(marked), 3))
    if not marked:
        return FrameLine(number, printable_code(before + after))
    return FrameLine(number, *map(printable_code, (before, marked, after)))


def _dedented(frame: list[FrameLine]) -> list[FrameLine]:
    shared = min(
        (len(line.before) - len(line.before.lstrip(" ")) for line in frame if line.text), default=0
    )
    return [line._replace(before=line.before[shared:]) for line in frame]

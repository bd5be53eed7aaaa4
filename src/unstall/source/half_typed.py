"""The edit that gets the parser past one statement that no version of Python accepts."""

from __future__ import annotations

import re
from collections.abc import Sequence

from unstall.source.draft import Edit
from unstall.source.logical_lines import HEADER, LogicalLine

_DEFINITION = re.compile(rb"(?:async[ \t]+)?(def|class)[ \t]+([A-Za-z_]\w*)")
_PLAIN_HEADERS = {
    b"def": b"def _():",
    b"class": b"class _:",
    b"for": b"while _:",
    b"while": b"while _:",
    b"elif": b"elif _:",
    b"else": b"else:",
    b"try": b"try:",
    b"except": b"except _:",
    b"finally": b"finally:",
}


def mend(code: bytes, lines: Sequence[LogicalLine], error: SyntaxError) -> tuple[int, Edit]:
    """The number of the line at fault, and an edit that keeps as much as it can around it."""
    index = max(
        (i for i, line in enumerate(lines) if line.number <= (error.lineno or 1)), default=0
    )
    line = lines[index]
    if error.msg.startswith("expected an indented block"):
        named = re.search(r"on line (\d+)", error.msg)
        header = next((it for it in lines if named and it.number == int(named[1])), line)
        following = lines[index + 1] if index + 1 < len(lines) else line
        if following.indent > header.indent >= line.indent and not HEADER.match(code, line.start):
            # The body is there, and only its first line, often a docstring, lost its indentation.
            return line.number, Edit(line.margin, line.start, b" " * following.indent)
        return header.number, Edit(header.end, header.end, b" pass")
    if error.msg.startswith("expected 'except'") and (lone := _lone_try(code, lines)):
        return lone.number, Edit(lone.start, lone.start + len(b"try"), b"if _")
    if error.msg.startswith(("unexpected indent", "unindent does not match")):
        indent = next((it.indent for it in reversed(lines[:index]) if it.indent < line.indent), 0)
        return line.number, Edit(line.margin, line.start, b" " * indent)
    if index and code.startswith(b"@", lines[index - 1].start) and not _is_definition(code, line):
        index -= 1
        line = lines[index]
    has_body = index + 1 < len(lines) and lines[index + 1].indent > line.indent
    text = _header_for(code[line.start : line.end]) if has_body else b"pass"
    return line.number, Edit(line.start, line.end, text, b"\n")


def _is_definition(code: bytes, line: LogicalLine) -> bool:
    return code.startswith((b"@", b"def ", b"class ", b"async "), line.start)


def _header_for(statement: bytes) -> bytes:
    """A header of the same kind, so that a function stays a function and a loop a loop."""
    if definition := _DEFINITION.match(statement):
        header = b"%s %s():" % definition.groups()
    else:
        keyword = HEADER.match(statement)
        header = _PLAIN_HEADERS.get(keyword[1] if keyword else b"", b"if _:")
    # If it was tried already, the header is out of place, like an `else` with no `if`.
    return b"if _:" if header == statement.rstrip() else header


def _lone_try(code: bytes, lines: Sequence[LogicalLine]) -> LogicalLine | None:
    for index, line in enumerate(lines):
        keyword = HEADER.match(code, line.start)
        if keyword and keyword[1] == b"try":
            after = next((it for it in lines[index + 1 :] if it.indent <= line.indent), None)
            if (
                after is None
                or after.indent < line.indent
                or not code.startswith((b"except", b"finally"), after.start)
            ):
                return line
    return None

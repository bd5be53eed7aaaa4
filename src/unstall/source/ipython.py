"""Edits that turn IPython's additions into Python, keeping the code that they wrap."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from unstall.source.draft import Edit
from unstall.source.logical_lines import MAGIC, LogicalLine

_CELL_MAGIC = re.compile(rb"%%(\w+)")
_CELL_MAGICS_WITH_PYTHON_BODY = frozenset(
    b"capture debug ipytest memit prun px python python2 python3 pypy time timeit unstall".split()
)
_RUNS_ITS_ARGUMENT_ONCE = re.compile(rb"%(?:time|prun|memit)[ \t]+(?=[\w(\[])")
_MAGIC_WITHOUT_PERCENT = re.compile(
    rb"(?:cat|cd|conda|cp|env|load|load_ext|ls|matplotlib|mkdir|mv|pip|pylab|rm|run|time|timeit)"
    rb"[ \t]+[-\w./~$'\"]"
)


def is_foreign_cell(code: bytes, lines: Sequence[LogicalLine]) -> bool:
    """Whether a cell magic, such as `%%bash`, makes the cell something other than Python."""
    for line in lines:
        magic = _CELL_MAGIC.match(code, line.start)
        if magic is None:
            break
        if magic[1] not in _CELL_MAGICS_WITH_PYTHON_BODY:
            return True
    return False


def magic_edits(code: bytes, lines: Sequence[LogicalLine], *, is_cell: bool) -> Iterator[Edit]:
    for line in lines:
        magic = MAGIC.match(code, line.start) if line.is_magic else None
        if magic is None:
            if is_cell and _MAGIC_WITHOUT_PERCENT.match(code, line.start):
                yield Edit(line.start, line.end, b"pass", b"\n")
            continue
        start = magic.end("target") if magic["target"] else line.start
        if wrapper := _RUNS_ITS_ARGUMENT_ONCE.match(code, start):
            yield Edit(start, wrapper.end())
        elif magic["escape"] == b"%%":
            yield Edit(start, line.end, b"..." if magic["target"] else b"", b"\n")
        else:
            yield Edit(start, line.end, b"..." if magic["target"] else b"pass", b"\n")

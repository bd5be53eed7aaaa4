"""Say where in a notebook the cells are that IPython ran under names of its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from unstall.probe import kinds
from unstall.runs.traces.model import SESSION
from unstall.runs.traces.reader import notebook_of
from unstall.source import read

Places = dict[str, tuple[str, int]]


class CellRun(NamedTuple):
    filename: str
    number: int
    """Its count of execution."""
    text: str

    @property
    def lines(self) -> list[str]:
        return self.text.replace("\r\n", "\n").rstrip().split("\n")


def recorded_cells(folder: Path) -> Iterator[CellRun]:
    for path in sorted(folder.glob(f"*{kinds.CELLS_SUFFIX}")):
        with suppress(OSError, msgspec.DecodeError):
            for line in path.read_bytes().splitlines():
                yield msgspec.json.decode(line, type=CellRun)


def in_notebook(cells: Sequence[CellRun], path: str, content: bytes) -> Places:
    """Cells with the same text have the same name, and count as the first of them."""
    source = read.decode(path, content)
    before = {
        "\n".join(source.cell_lines(it.number)).strip(): it.first_line
        - 1
        + _blank_at_start(source.cell_lines(it.number))
        for it in reversed(source.cells or ())
    }
    texts = ((it.filename, "\n".join(it.lines).strip()) for it in cells)
    return {filename: (path, before[text]) for filename, text in texts if text in before}


def in_session(cells: Sequence[CellRun]) -> tuple[bytes, Places]:
    """A notebook in which each cell's number is its count of execution."""
    by_name = {it.filename: it for it in cells}
    by_number = {max(it.number, 1): it for it in by_name.values()}
    content = notebook_of({number: it.lines for number, it in by_number.items()})
    places = {}
    for cell in read.decode(SESSION, content).cells or ():
        ran = by_number[cell.number]
        places[ran.filename] = (SESSION, cell.first_line - 1 + _blank_at_start(ran.lines))
    return content, places


def _blank_at_start(lines: Sequence[str]) -> int:
    """IPython drops them."""
    return next((number for number, it in enumerate(lines) if it.strip()), 0)

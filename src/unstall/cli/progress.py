"""A line on the terminal that shows how far a long job of reading has come."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TextIO

_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 20
_CLEAR_LINE = "\r\x1b[K"


class Unit(NamedTuple):
    name: str
    size: int
    then: str
    """What follows the reading."""

    def counted(self, amount: int) -> str:
        return f"{amount // self.size:,} {self.name}"


FILES = Unit("files", 1, "Following calls through")
TRACE_BYTES = Unit("MB", 10**6, "Looking for idle time in")


class ProgressLine:
    """Stays silent through a short run. It uses no thread, because the analysis forks."""

    def __init__(
        self, stream: TextIO, clock: Callable[[], float] = time.monotonic, unit: Unit = FILES
    ) -> None:
        self._stream = stream
        self._unit = unit
        self._clock = clock
        self._next_draw = clock() + _QUIET_SECONDS
        self._is_drawn = False

    def update(self, done: int, total: int) -> None:
        is_last = done >= total
        if self._clock() < self._next_draw and not (is_last and self._is_drawn):
            return
        self._next_draw = self._clock() + _REDRAW_SECONDS
        if is_last:
            self._draw(f"{self._unit.then} {self._unit.counted(total)}...")
        else:
            bar = "#" * (_BAR_WIDTH * done // total)
            counts = f"{done // self._unit.size:,} of {self._unit.counted(total)}"
            self._draw(f"Reading [{bar:<{_BAR_WIDTH}}] {counts}")
        self._is_drawn = True

    def clear(self) -> None:
        if self._is_drawn:
            self._draw("")

    def _draw(self, text: str) -> None:
        self._stream.write(_CLEAR_LINE + text)
        self._stream.flush()


@contextmanager
def progress_on_terminal(
    *, quiet: bool = False, unit: Unit = FILES
) -> Iterator[Callable[[int, int], None] | None]:
    if quiet or not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield None
        return
    line = ProgressLine(sys.stderr, unit=unit)
    try:
        yield line.update
    finally:
        line.clear()

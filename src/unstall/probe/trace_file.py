"""A file that holds a whole snapshot whenever the process dies.

It has two lines of equal length, overwritten in turn, so one of them is always complete. An update
is a single system call, which matters because each one gives the GIL away.
"""

from __future__ import annotations

import os

from . import descriptors

SUFFIX = ".trace"
_SMALLEST_LINE = 4096


class TraceFile:
    def __init__(self, path: str) -> None:
        self.path = path
        self._descriptor: int | None = None
        self._line_length = 0
        self._turn = 0

    def update(self, snapshot: bytes) -> None:
        if self._descriptor is not None and len(snapshot) < self._line_length:
            self._turn = 1 - self._turn
            line = snapshot.ljust(self._line_length - 1) + b"\n"
            try:
                os.pwrite(self._descriptor, line, self._turn * self._line_length)
                return
            except OSError:
                pass  # The program may have closed every descriptor.
        self._line_length = max(_SMALLEST_LINE, 2 * len(snapshot))
        self._replace(2 * (snapshot.ljust(self._line_length - 1) + b"\n"))
        self._descriptor = descriptors.open_aside(self.path, os.O_WRONLY)

    def finish(self, snapshot: bytes) -> None:
        self._replace(snapshot + b"\n")

    def close(self) -> None:
        descriptors.close(self._descriptor)
        self._descriptor = None

    def _replace(self, content: bytes) -> None:
        self.close()
        with open(self.path + ".new", "wb") as file:
            file.write(content)
        os.replace(self.path + ".new", self.path)

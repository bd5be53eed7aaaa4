"""The process's resident memory over time."""

from __future__ import annotations

import os
import sys

from . import descriptors

MAX_POINTS = 128


class Memory:
    def __init__(self) -> None:
        self.peak = 0
        self.points: list[tuple[float, int]] = []
        self._spacing = 0.0
        self._status: int | None = None
        if os.path.exists("/proc/self/status"):
            self._status = descriptors.open_aside("/proc/self/status", os.O_RDONLY)

    def measure(self, now: float) -> None:
        resident, self.peak = self._read()
        if len(self.points) >= 2 and self.points[-1][0] - self.points[-2][0] < self._spacing:
            self.points.pop()
        self.points.append((round(now, 3), resident))
        if len(self.points) > MAX_POINTS:
            self._spacing = 2 * now / MAX_POINTS
            self.points = self.points[::2]

    def close(self) -> None:
        descriptors.close(self._status)
        self._status = None

    def _read(self) -> tuple[int, int]:
        if self._status is not None:
            try:
                words = os.pread(self._status, 8192, 0).split()
                resident, peak = (words[words.index(name) + 1] for name in (b"VmRSS:", b"VmHWM:"))
                return 1024 * int(resident), 1024 * int(peak)
            except (OSError, ValueError):
                self._status = None
        import resource

        usage = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak_bytes = usage if sys.platform == "darwin" else 1024 * usage
        return peak_bytes, peak_bytes

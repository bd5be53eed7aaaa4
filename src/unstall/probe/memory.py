"""The process's resident memory over time, and the lines that added it."""

from __future__ import annotations

import resource
import sys

from . import native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .ledger import Samples

MAX_POINTS = 128
MAX_LAYERS = 96
SMALLEST_CHANGE = 256 << 10
NEARLY_AS_HIGH = 0.75


class Memory:
    """Memory is taken to be a pile: a rise is a line's layer, and a fall removes the newest."""

    def __init__(self, *, from_now: bool = False) -> None:
        """With `from_now`, a peak that the process reached earlier does not count."""
        self.points: list[tuple[float, int]] = []
        self._spacing = 0.0
        self._status = native.SystemFile("/proc/self/status")
        self.peak = self._earlier_peak = 0
        self._earlier_peak = self._read()[1] if from_now else 0
        self.resident, self.peak, self.allocated = self._read()
        self._layers: list[tuple[Samples, int]] = []
        self._height = self._highest = 0
        self._at_peak: list[Samples] = []

    def charge(self, line: Samples) -> None:
        """Give the line the change since the last call."""
        earlier_peak = self.peak
        self.resident, self.peak, allocated = self._read()
        unseen_spike = self.peak - max(self.resident, earlier_peak)
        if unseen_spike > 16 * SMALLEST_CHANGE:
            highest = self._highest
            self._move_to(allocated + self.peak - self.resident, line)
            # It may have been an earlier line's. If it comes again and is seen, that decides.
            self._highest = max(highest, int(NEARLY_AS_HIGH * self._highest))
        if abs(allocated - self.allocated) >= SMALLEST_CHANGE:
            self._move_to(allocated, line)

    def refresh(self) -> None:
        self.resident, self.peak, allocated = self._read()
        self._fall(max(self.allocated - allocated, 0))

    def mark(self, now: float) -> None:
        """Add a point to the curve."""
        if len(self.points) >= 2 and self.points[-1][0] - self.points[-2][0] < self._spacing:
            self.points.pop()
        self.points.append((round(now, 3), self.resident))
        if len(self.points) > MAX_POINTS:
            self._spacing = 2 * now / MAX_POINTS
            self.points = self.points[::2]

    def close(self) -> None:
        self._status.close()

    def _move_to(self, allocated: int, line: Samples) -> None:
        change, self.allocated = allocated - self.allocated, allocated
        if change > 0:
            self._rise(change, line)
        else:
            self._fall(-change)

    def _rise(self, size: int, line: Samples) -> None:
        line.added += size
        line.kept += size
        self._height += size
        if self._layers and self._layers[-1][0] is line:
            size += self._layers.pop()[1]
        self._layers.append((line, size))
        if len(self._layers) > MAX_LAYERS:
            lines = dict.fromkeys(it for it, _ in self._layers)
            if len(lines) <= MAX_LAYERS // 2 or len(self._layers) > 2 * len(lines):
                self._layers = [(it, it.kept) for it in lines]
        if self._height > self._highest:
            self._highest = self._height
            for it in self._at_peak:
                it.at_peak = 0
            self._at_peak = [it for it, _ in self._layers]
            for it in self._at_peak:
                it.at_peak = it.kept

    def _fall(self, size: int) -> None:
        while size and self._layers:
            line, layer = self._layers.pop()
            freed = min(size, layer)
            line.kept -= freed
            self._height -= freed
            size -= freed
            if layer > freed:
                self._layers.append((line, layer - freed))

    def _read(self) -> tuple[int, int, int]:
        """Resident bytes, their peak, and those of them that no file backs."""
        status = self._status.read(4096)
        if b"VmHWM:" not in status:
            usage = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            peak = usage if sys.platform == "darwin" else 1024 * usage
            return peak, peak, peak
        resident, peak = _field(status, b"VmRSS:"), _field(status, b"VmHWM:")
        peak = max(peak if peak > self._earlier_peak else resident, self.peak)
        return resident, peak, resident - _field(status, b"RssFile:")


def _field(status: bytes, name: bytes) -> int:
    start = status.find(name)
    return 1024 * int(status[start : start + 40].split()[1]) if start >= 0 else 0

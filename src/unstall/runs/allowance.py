"""A budget's limits on time and memory. Like the probe, it needs only the standard library."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?(?:([kMGT])(i?))?B", re.IGNORECASE)
_STATUS, _RESET = Path("/proc/self/status"), Path("/proc/self/clear_refs")
_peaks: list[list[int]] = []
"""For each open budget, the peak from before an inner one reset the system's."""


class Allowance(NamedTuple):
    seconds: float | None = None
    bytes: int | None = None

    @classmethod
    def of(cls, seconds: float | None, memory: int | str | None) -> Allowance:
        if seconds is not None and not (type(seconds) in (int, float) and seconds > 0):
            raise ValueError(f"budget(): seconds must be a number above 0, not {seconds!r}")
        if isinstance(memory, str) and (size := _SIZE.fullmatch(memory.strip())):
            power = "_KMGT".index((size[2] or "_").upper())
            memory = int(float(size[1]) * (1024 if size[3] else 1000) ** power)
        if memory is not None and not (type(memory) is int and memory > 0):
            raise ValueError(f'budget(): memory must be bytes, or such as "2 GiB", not {memory!r}')
        if memory is not None and not _RESET.exists():
            raise OSError("budget(): a limit on memory needs Linux's /proc/self/clear_refs")
        return cls(seconds, memory)

    @contextmanager
    def watching(self) -> Iterator[list[str]]:
        """The list holds the complaints once the block has ended."""
        complaints: list[str] = []
        peak, resident = [0], 0
        if self.bytes:
            _reset_peak()
            resident = _field("VmRSS")
            _peaks.append(peak)
        started = time.perf_counter()
        try:
            yield complaints
        finally:
            _peaks[:] = [it for it in _peaks if it is not peak]
        seconds = time.perf_counter() - started
        if self.seconds and seconds > self.seconds:
            complaints.append(f"seconds: {seconds:.3g}, where the budget is {self.seconds:g}")
        if self.bytes and (rise := max(_field("VmHWM"), *peak) - resident) > self.bytes:
            rose, allowed = (f"{it / 2**20:,.1f} MiB" for it in (rise, self.bytes))
            complaints.append(f"memory: {rose} more at its peak, where the budget is {allowed}")


def _reset_peak() -> None:
    """Otherwise an earlier test's peak would hide this one's."""
    for peak in _peaks:
        peak[0] = max(peak[0], _field("VmHWM"))
    _RESET.write_text("5")


def _field(name: str) -> int:
    return 1024 * int(_STATUS.read_text(errors="replace").partition(f"{name}:")[2].split()[0])

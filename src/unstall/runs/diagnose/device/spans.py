"""Stretches of time with their overlaps merged."""

from __future__ import annotations

import numpy as np

from unstall.runs.traces.profiler import Times


class Spans:
    def __init__(self, start: Times, end: Times) -> None:
        # Sorted apart, the two still say when nothing is running.
        start, end = np.sort(start), np.sort(end)
        is_first = np.ones(len(start), dtype=bool)
        is_first[1:] = start[1:] > end[:-1]
        self.start = start[is_first]
        self.end = end[np.roll(is_first, -1)]
        self._before = np.concatenate(([0.0], np.cumsum(self.end - self.start)))

    @property
    def total(self) -> float:
        return float(self._before[-1])

    def until(self, moments: Times) -> Times:
        """How much of the time before each moment they cover."""
        if not len(self.start):
            return np.zeros(len(moments))
        begun = np.searchsorted(self.start, moments, side="right")
        to_come = np.maximum(self.end[begun - 1] - moments, 0.0) * (begun > 0)
        covered: Times = self._before[begun] - to_come
        return covered

    def between(self, start: Times, end: Times) -> Times:
        return self.until(end) - self.until(start)

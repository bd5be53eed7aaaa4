"""The calls in which the host waited for the device.

While the device is busy, a wait costs nothing. But the host loses its lead, which would have hidden
that much of the idle time that follows.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from unstall.frameworks import profiler_events as facts
from unstall.runs.diagnose.device.spans import Spans
from unstall.runs.traces.profiler import Recording, Times

QUEUE_DEPTH = 1024
"""About as many launches as a host can be ahead by."""
FEW_LAUNCHES = 8


class Wait(NamedTuple):
    start: float
    end: float
    thread: int


class Waits:
    def __init__(self, recording: Recording, busy: Spans) -> None:
        calls = recording.calls
        found = np.flatnonzero(recording.are_named(calls, facts.WAIT.fullmatch))
        found = found[np.argsort(calls.start[found])]
        self._start, self._thread = calls.start[found], calls.thread[found]
        self._end = self._start + calls.length[found]
        self._busy = busy
        # A copy to ordinary memory blocks in its own call, before the wait that follows it.
        copies = recording.are_named(calls, lambda it: it.endswith("MemcpyAsync"))
        blocked = Spans(
            np.concatenate((self._start, calls.start[copies])),
            np.concatenate((self._end, calls.start[copies] + calls.length[copies])),
        )
        self._lead = np.zeros(len(found))
        self._costliest = np.arange(len(found))
        if len(found):
            self._add_up_leads(blocked)

    def __len__(self) -> int:
        return len(self._start)

    def _add_up_leads(self, blocked: Spans) -> None:
        """Waits in quick succession lose one lead between them."""
        lost = np.concatenate(([0.0], np.cumsum(self._busy.between(blocked.start, blocked.end))))
        each = np.diff(lost[np.searchsorted(blocked.start, self._end, side="right")], prepend=0.0)
        launches = np.diff(np.searchsorted(self._busy.start, self._end), prepend=-FEW_LAUNCHES - 1)
        for number, is_next in enumerate((launches <= FEW_LAUNCHES).tolist()):
            self._lead[number] = each[number] + (self._lead[number - 1] if is_next else 0.0)
            if is_next and each[self._costliest[number - 1]] > each[number]:
                self._costliest[number] = self._costliest[number - 1]

    def before(self, times: Times, idle_from: list[float]) -> list[Wait | None]:
        """For each idle moment, the wait without which the device would have had work."""
        if not len(self):
            return [None] * len(times)
        latest = np.searchsorted(self._start, times, side="right") - 1
        ended = self._end[latest]
        idle_since = times - ended - self._busy.between(ended, times)
        starts = self._busy.start
        launches = np.searchsorted(starts, times) - np.searchsorted(starts, ended)
        is_hidden = (idle_since < self._lead[latest]) & (launches < QUEUE_DEPTH)
        found: list[Wait | None] = []
        for number, is_after, start in zip(
            latest.tolist(), is_hidden.tolist(), idle_from, strict=True
        ):
            has_just_ended = bool(self._end[number] >= start)
            wait = number if has_just_ended else self._costliest[number]
            times_of_wait = float(self._start[wait]), float(self._end[wait])
            is_to_blame = number >= 0 and (is_after or has_just_ended)
            found.append(Wait(*times_of_wait, int(self._thread[wait])) if is_to_blame else None)
        return found

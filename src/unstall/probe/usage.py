"""How much of the processor the main thread and the others get, and how long they wait for it."""

from __future__ import annotations

import os
import time
from _thread import get_ident

from . import native

MAX_THREADS = 512


class MainClocks:
    """Make this on the main thread. Any thread may read it."""

    def __init__(self) -> None:
        clock_of = getattr(time, "pthread_getcpuclockid", None)
        self._clock = clock_of(get_ident()) if clock_of else time.CLOCK_PROCESS_CPUTIME_ID
        self._scheduling = native.SystemFile(f"/proc/self/task/{os.getpid()}/schedstat")

    def running(self) -> float:
        return time.clock_gettime(self._clock)

    def awake(self) -> float:
        """Running, or ready to. A busy machine must not look like a program that sleeps."""
        return self.running() + _times(self._scheduling.read(128))[1]

    def close(self) -> None:
        self._scheduling.close()


class Threads:
    """Totals over all the process's threads, native ones too."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[float, float]] = {}
        self._ended = (0.0, 0.0)

    def scan(self, sampler: int) -> None:
        names = os.listdir("/proc/self/task") if os.path.isdir("/proc/self/task") else []
        now = {
            name: _times(native.read_once(f"/proc/self/task/{name}/schedstat", 128))
            for name in names[:MAX_THREADS]
            if name != str(sampler)
        }
        self._ended = _sum([self._ended, *(self._seen[it] for it in self._seen.keys() - now)])
        self._seen = now

    def totals(self) -> dict[str, float]:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        cpu = time.process_time()
        ran, queued = _sum([self._ended, *self._seen.values()])
        # A thread's clocks end with it. Since the last scan it will have waited as the rest did.
        unseen = max(cpu - ran, 0.0) * queued / ran if ran else 0.0
        return {"cores": cores or 1, "cpu_seconds": cpu, "queued_seconds": queued + unseen}


def _sum(times: list[tuple[float, float]]) -> tuple[float, float]:
    return sum(it[0] for it in times), sum(it[1] for it in times)


def _times(schedstat: bytes) -> tuple[float, float]:
    """The seconds that a thread has run, and those that it has waited for a core."""
    words = schedstat.split()
    return (int(words[0]) / 1e9, int(words[1]) / 1e9) if len(words) >= 2 else (0.0, 0.0)

"""A small process between unstall and a job, which measures the job and never leaves it behind.

It outlives a SIGKILL of unstall, and sees that as the end of its input. Being small matters too:
Linux starts a process's peak memory at the size of its parent.

It reads one line of JSON, and writes two: the job's process number or an error, then its usage.
"""

from __future__ import annotations

import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil

from unstall.runs.launch import process_tree

_ADOPT_ORPHANS = 36  # PR_SET_CHILD_SUBREAPER
_POLL_SECONDS = 0.2
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


class _Keeper:
    def __init__(self, job: int) -> None:
        self._job = job
        self._shared_peak = 0
        self.is_abandoned = False
        for watch in (self._await_end_of_input, self._sample_memory):
            threading.Thread(target=watch, daemon=True).start()

    def usage(self, started: float) -> dict[str, float]:
        """Waits for the job. Its orphans, which we adopt, count too."""
        cpu, peak, seconds, returncode = 0.0, 0, 0.0, 0
        with suppress(ChildProcessError):
            while True:
                pid, status, used = os.wait4(-1, 0)
                cpu += used.ru_utime + used.ru_stime
                peak = max(peak, used.ru_maxrss * _MAXRSS_UNIT)
                if pid == self._job:
                    seconds = time.perf_counter() - started
                    returncode = os.waitstatus_to_exitcode(status)
                if seconds:
                    self._kill_all()
        peak = max(peak, self._shared_peak)
        return {"returncode": returncode, "seconds": seconds, "cpu": cpu, "peak": peak}

    def _await_end_of_input(self) -> None:
        os.read(0, 1)
        self.is_abandoned = True
        self._kill_all()

    def _kill_all(self) -> None:
        process_tree.signal_all(_descendants(), signal.SIGKILL)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._job, signal.SIGKILL)

    def _sample_memory(self) -> None:
        """The system keeps the peak of each process, but not that of several together."""
        while psutil.LINUX:
            time.sleep(_POLL_SECONDS)
            if len(family := _descendants()) > 1:
                self._shared_peak = max(self._shared_peak, sum(map(_own_share_of_memory, family)))


def _descendants() -> set[int]:
    return process_tree.family_of(os.getpid()) - {os.getpid()}


def _own_share_of_memory(pid: int) -> int:
    with suppress(psutil.Error):
        return int(psutil.Process(pid).memory_full_info().pss)
    return 0


def _say(**message: object) -> bool:
    try:
        os.write(1, json.dumps(message).encode() + b"\n")
    except BrokenPipeError:
        return False
    return True


def main() -> None:
    request = json.loads(sys.stdin.readline() or "null")
    if request is None:
        return
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, 1, 0, 0, 0)
    started = time.perf_counter()
    try:
        job = subprocess.Popen(stdin=subprocess.DEVNULL, start_new_session=True, **request["start"])
    except OSError as error:
        _say(errno=error.errno)
        return
    _say(pid=job.pid)
    keeper = _Keeper(job.pid)
    is_heard = _say(**keeper.usage(started))
    if (keeper.is_abandoned or not is_heard) and request["leftovers"]:
        shutil.rmtree(request["leftovers"], ignore_errors=True)


if __name__ == "__main__":
    main()

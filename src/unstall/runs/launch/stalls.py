"""Notice a process whose GIL a native call holds, and have it write down where it is."""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from unstall.probe import stack_dump
from unstall.runs.launch import process_tree
from unstall.runs.traces.reader import DamagedFile, read_process

SILENCE = 0.6
"""Twice the longest time between two writes of a process whose sampler can run."""


@dataclass(slots=True)
class _Heartbeat:
    stamp: int
    since: float
    pid: int = 0
    """Known once the process has been asked for its stack."""
    is_over: bool = False


class StallWatch:
    def __init__(self, root_pid: int) -> None:
        self._root_pid = root_pid
        self._heartbeats: dict[Path, _Heartbeat] = {}

    def poll(self, files: list[Path]) -> None:
        now = time.monotonic()
        previous, self._heartbeats = self._heartbeats, {}
        for path in files:
            with suppress(OSError, DamagedFile):
                beat = previous.get(path)
                stamp = path.stat().st_mtime_ns
                if beat is None or beat.stamp != stamp:
                    beat = _Heartbeat(stamp, now)
                self._heartbeats[path] = beat
                if not beat.is_over and now - beat.since >= SILENCE:
                    self._look_into(path, beat, now - beat.since)

    def _look_into(self, path: Path, beat: _Heartbeat, seconds: float) -> None:
        if beat.pid:
            beat.is_over = not process_tree.is_alive(beat.pid)
            if not beat.is_over:
                _note_stall(path, beat.pid, seconds)
            return
        process = read_process(path)
        if (
            process.ending != "running"
            or not process.sampler_thread
            or process.pid not in process_tree.family_of(self._root_pid)
        ):
            beat.is_over = True
            return
        thread = Path(f"/proc/{process.pid}/task/{process.sampler_thread}")
        # A coarse file system clock can hide a write; the snapshot's own time cannot.
        if _waits_for_lock(thread) and time.time() - process.started - process.seconds >= SILENCE:
            beat.pid = process.pid
            _note_stall(path, beat.pid, seconds)
            # Linux prefers the thread whose id a signal is sent to.
            os.kill(_running_thread(process.pid) or process.sampler_thread, stack_dump.SIGNAL)


def _running_thread(pid: int) -> int | None:
    """It cannot change its stack while it handles the signal, and is in no system call to break.

    Another thread's dump would crash if this one returned to Python meanwhile.
    """
    threads = sorted(Path(f"/proc/{pid}/task").iterdir(), key=lambda it: it.name != str(pid))
    ids = (int(it.name) for it in threads)
    return next((it for it in ids if process_tree.status_of(it) == "running"), None)


def _waits_for_lock(thread: Path) -> bool:
    """Stacks stand still only while the sampler waits for the GIL, not if it is merely slow."""
    if process_tree.status_of(int(thread.name)) != "sleeping" or not thread.exists():
        return False
    try:
        channel = (thread / "wchan").read_text()
    except OSError:
        return True
    return "futex" in channel or channel in ("", "0")


def _note_stall(trace: Path, pid: int, seconds: float) -> None:
    """The process may be killed for its memory before it can write again."""
    peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text(errors="replace"))
    if peak is None:
        return
    with trace.with_suffix(stack_dump.SUFFIX).open("r+b") as dump:
        dump.write(stack_dump.note_of(seconds, 1024 * int(peak[1])))

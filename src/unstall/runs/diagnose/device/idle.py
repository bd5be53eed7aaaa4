"""Blame the device's idle time on what the host was doing then."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unstall.frameworks import phases
from unstall.frameworks import profiler_events as facts
from unstall.frameworks.phases import Phase
from unstall.frameworks.profiler_events import Role
from unstall.runs.diagnose.device.spans import Spans
from unstall.runs.diagnose.device.stacks import Frame, Stack, main_thread, stacks_at
from unstall.runs.diagnose.device.waits import Wait, Waits
from unstall.runs.diagnose.samples import matches
from unstall.runs.traces.profiler import Recording, Times

MOMENTS = 5000
"""The idle time is cut into this many equal parts, and one moment of each is looked at."""
LONG_GAP = 1000.0
"""Microseconds. No launch takes so long."""
LAUNCH_LATENCY = 30.0
_GOLDEN_RATIO = 0.6180339887


class Reason(str, Enum):
    INPUT = "preparing input"
    LAUNCHING = "launching small kernels"
    REFILLING = "refilling the queue after a wait"
    COMPILING = "compiling"
    HOST_WORK = "other work on the host"
    SAVING = "saving"
    LOGGING = "logging"
    ALLOCATING = "allocating or freeing memory"
    RANKS = "waiting for other ranks"
    PROFILING = "the profiler's own work"
    QUEUED = "between kernels that were queued in time"
    UNKNOWN = "nothing was recorded of the host"


@dataclass(frozen=True, slots=True)
class Moment:
    """It stands for an equal part of the idle time."""

    time: float
    reason: Reason
    stack: Stack
    """The host's then; for the time after a wait, that wait's."""


class _Gap(NamedTuple):
    start: float
    end: float
    next_event: str
    launched_at: float | None
    thread: int

    @property
    def is_long(self) -> bool:
        return self.end - self.start >= LONG_GAP


_BY_PATTERN = (
    (Reason.PROFILING, facts.PROFILING),
    (Reason.COMPILING, (*phases.COMPILING, *facts.COMPILING)),
    (Reason.RANKS, facts.COLLECTIVES),
    (Reason.SAVING, phases.OUTER_PHASES[Phase.SAVING]),
    (Reason.INPUT, (*phases.OUTER_PHASES[Phase.INPUT], facts.LOADER)),
)


def blame(recording: Recording, busy: Spans, waits: Waits) -> list[Moment]:
    times, numbers = _idle_moments(busy)
    gaps = _gaps(recording, busy, numbers)
    before = waits.before(times, [it.start for it in gaps])
    asked = np.concatenate((times, [(it.start + it.end) / 2 for it in before if it]))
    threads = [*(it.thread for it in gaps), *(it.thread for it in before if it)]
    stacks = stacks_at(recording, asked, threads)
    of_waits = iter(stacks[len(times) :])
    moments = []
    for time, gap, wait, stack in zip(times.tolist(), gaps, before, stacks, strict=False):
        reason = _reason(time, gap, wait, stack)
        of_wait = next(of_waits) if wait else stack
        moments.append(Moment(time, reason, of_wait if reason is Reason.REFILLING else stack))
    return moments


def _reason(time: float, gap: _Gap, wait: Wait | None, stack: Stack) -> Reason:
    is_launched = gap.launched_at is not None and time > gap.launched_at + LAUNCH_LATENCY
    if is_launched or (wait and wait.start < gap.start and wait.end > gap.end):
        return Reason.QUEUED
    named = [it for it in map(_reason_of, stack) if it]
    if evident := next((it for it, _ in _BY_PATTERN if it in named), None):
        return evident
    if Reason.ALLOCATING in named:
        return Reason.ALLOCATING
    if not gap.is_long and (stack or gap.launched_at is not None):
        return Reason.REFILLING if wait else Reason.LAUNCHING
    if not stack and gap.launched_at is None:
        return Reason.UNKNOWN
    is_overhead = any(matches(it.dotted, facts.OPTIMISING) for it in stack)
    if wait and (is_overhead or Reason.REFILLING in named):
        return Reason.REFILLING
    if Reason.LOGGING in named:
        return Reason.LOGGING
    is_in_model = any(it.name.startswith(facts.MODULE_CALL) for it in stack)
    is_named_so = any(
        not it.is_foundation and matches(it.dotted, facts.PREPARING_INPUT) for it in stack
    )
    is_input = not (is_in_model or is_overhead) and (
        is_named_so or facts.UPLOAD.search(gap.next_event)
    )
    return Reason.INPUT if is_input else Reason.HOST_WORK


@cache
def _reason_of(frame: Frame) -> Reason | None:
    """What one frame says by itself."""
    for reason, patterns in (*_BY_PATTERN, (Reason.LOGGING, phases.OUTER_PHASES[Phase.LOGGING])):
        if matches(frame.dotted, patterns):
            return reason
    if frame.role is Role.CALL and facts.ALLOCATION.fullmatch(frame.name):
        return Reason.ALLOCATING
    if frame.role is Role.CALL and facts.WAIT.fullmatch(frame.name):
        return Reason.REFILLING
    return Reason.PROFILING if frame.role is Role.OVERHEAD else None


def _idle_moments(busy: Spans) -> tuple[Times, list[int]]:
    """With the number of each one's gap. An even beat could keep time with the steps."""
    idle = np.cumsum(busy.start[1:] - busy.end[:-1])
    if not len(idle):
        return np.empty(0), []
    parts = np.arange(MOMENTS)
    amounts = (parts + (0.5 + parts * _GOLDEN_RATIO) % 1) * idle[-1] / MOMENTS
    numbers = np.searchsorted(idle, amounts)
    return busy.start[numbers + 1] - (idle[numbers] - amounts), numbers.tolist()


def _gaps(recording: Recording, busy: Spans, numbers: list[int]) -> list[_Gap]:
    device, calls, main = recording.device, recording.calls, main_thread(recording)
    ends = busy.start[1:][numbers]
    following = {device.start[it]: it for it in _positions(device.start, ends)}
    links = device.link[list(following.values())]
    launches = {calls.link[it]: it for it in _positions(calls.link, links[links > 0])}
    gaps = []
    for number, end in zip(numbers, ends.tolist(), strict=True):
        event = following[end]
        call = launches.get(device.link[event])
        launched_at = None if call is None else float(calls.start[call] + calls.length[call])
        thread = main if call is None else int(calls.thread[call])
        name = recording.names[device.name[event]]
        gaps.append(_Gap(float(busy.end[number]), end, name, launched_at, thread))
    return gaps


def _positions(values: NDArray[Any], wanted: NDArray[Any]) -> list[int]:
    """`np.isin` would sort a copy of all the values."""
    wanted = np.unique(wanted)
    if not len(wanted):
        return []
    nearest = wanted.take(np.searchsorted(wanted, values), mode="clip")
    return np.flatnonzero(nearest == values).tolist()

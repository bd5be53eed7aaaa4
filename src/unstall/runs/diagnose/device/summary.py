"""All that a report needs of one trace, so that the next can be read in the same memory."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unstall.frameworks import profiler_events as facts
from unstall.frameworks.profiler_events import Role
from unstall.runs.diagnose.device.idle import MOMENTS, Moment, Reason, blame
from unstall.runs.diagnose.device.spans import Spans
from unstall.runs.diagnose.device.waits import Waits
from unstall.runs.traces.profiler import Recording, Times

COLUMNS = 200
"""Of the timeline."""
KERNELS, COPIES, COMMUNICATION = "kernels", "copies", "communication"
_SECOND = 1e6


class Amount(NamedTuple):
    calls: int = 0
    seconds: float = 0.0
    bytes: int = 0
    exposed_seconds: float = 0.0
    """Of a collective: while no other kernel ran."""

    def plus(self, other: Amount) -> Amount:
        return Amount._make(a + b for a, b in zip(self, other, strict=True))


class Collective(NamedTuple):
    seconds: float
    exposed_seconds: float


@dataclass(frozen=True, slots=True)
class Summary:
    path: Path
    rank: int | None
    damage: str
    steps: int
    has_stacks: bool
    kernels: int = 0
    seconds: float = 0.0
    """From the device's first event to its last."""
    busy_seconds: float = 0.0
    seconds_before: float = 0.0
    """From the start of the first step to the device's first event."""
    first_meeting: float = 0.0
    """When its first collective ended, as it did on the other ranks, whatever their clocks say."""
    median_kernel_seconds: float = 0.0
    waits: int = 0
    moments: list[Moment] = field(default_factory=list)
    amounts: dict[str, dict[str, Amount]] = field(default_factory=dict)
    """Of the kernels, the copies and the communication, each by name."""
    collectives: dict[str, list[Collective]] = field(default_factory=dict)
    """By their kind and group, in the order of time."""
    timeline: dict[str, Times] = field(default_factory=dict)
    """The share of each column that each kind of work, or each reason to idle, takes."""

    @property
    def idle_seconds(self) -> float:
        return max(self.seconds - self.busy_seconds, 0.0)

    @property
    def idle_share(self) -> float:
        return self.idle_seconds / self.seconds if self.seconds else 0.0

    def seconds_of(self, reason: Reason) -> float:
        return self.idle_seconds * sum(it.reason is reason for it in self.moments) / MOMENTS

    def share_of(self, reason: Reason) -> float:
        return self.seconds_of(reason) / self.seconds if self.seconds else 0.0


def summarise(recording: Recording) -> Summary:
    host, device = recording.host, recording.device
    steps = host.start[recording.are_named(host, facts.STEP.__eq__)]
    has_stacks = bool((host.role == Role.FRAME).any())
    about = (recording.path, recording.rank, recording.damage, len(steps), has_stacks)
    if not len(device):
        return Summary(*about)
    is_kernel = device.role == Role.KERNEL
    is_computing = is_kernel.copy()
    is_computing[list(recording.groups)] = False
    busy = Spans(device.start, device.end)
    waits = Waits(recording, busy)
    moments = blame(recording, busy, waits)
    first, last = float(busy.start[0]), float(busy.end[-1])
    edges = np.linspace(first, max(last, first + 1), COLUMNS + 1)
    in_kernels = _cover(_spans(recording, is_kernel), edges)
    computing = _spans(recording, is_computing)
    in_computing, in_all = _cover(computing, edges), _cover(busy, edges)
    collectives, communication = _collectives(recording, computing)
    ends = (float(device.start[it] + device.length[it]) for it in recording.groups)
    return Summary(
        *about,
        kernels=int(is_kernel.sum()),
        seconds=(last - first) / _SECOND,
        busy_seconds=busy.total / _SECOND,
        seconds_before=max(first - float(steps.min(initial=first)), 0.0) / _SECOND,
        first_meeting=(min(ends, default=first) - first) / _SECOND,
        median_kernel_seconds=_median(device.length[is_kernel]) / _SECOND,
        waits=len(waits),
        moments=moments,
        amounts={
            KERNELS: _by_name(recording, is_computing),
            COPIES: _by_name(recording, device.role == Role.COPY),
            COMMUNICATION: communication,
        },
        collectives=collectives,
        timeline={
            KERNELS: in_computing,
            COMMUNICATION: in_kernels - in_computing,
            COPIES: in_all - in_kernels,
            **_idle_columns(moments, edges, 1 - in_all),
        },
    )


def _median(values: NDArray[np.float32]) -> float:
    return float(np.median(values)) if len(values) else 0.0


def _spans(recording: Recording, chosen: NDArray[np.bool_]) -> Spans:
    start = recording.device.start[chosen]
    return Spans(start, start + recording.device.length[chosen])


def _cover(spans: Spans, edges: Times) -> Times:
    return np.diff(spans.until(edges)) / max(edges[-1] - edges[0], 1.0) * COLUMNS


def _by_name(recording: Recording, chosen: NDArray[np.bool_]) -> dict[str, Amount]:
    names = recording.device.name[chosen]
    calls, lengths = np.bincount(names), np.bincount(names, recording.device.length[chosen])
    return {
        recording.names[it]: Amount(
            int(calls[it]), float(lengths[it]) / _SECOND, recording.copied_bytes[it]
        )
        for it in np.flatnonzero(calls).tolist()
    }


def _collectives(
    recording: Recording, computing: Spans
) -> tuple[dict[str, list[Collective]], dict[str, Amount]]:
    device = recording.device
    positions = sorted(recording.groups, key=device.start.__getitem__)
    start, length = device.start[positions], device.length[positions]
    exposed = length - computing.between(start, start + length)
    by_group, by_name = defaultdict(list), defaultdict[str, Amount](Amount)
    for position, whole, alone in zip(positions, length.tolist(), exposed.tolist(), strict=True):
        collective = Collective(whole / _SECOND, max(alone, 0.0) / _SECOND)
        by_group[recording.groups[position]].append(collective)
        name = recording.names[device.name[position]]
        by_name[name] = by_name[name].plus(Amount(1, collective.seconds, 0, collective[1]))
    return dict(by_group), dict(by_name)


def _idle_columns(moments: list[Moment], edges: Times, idle: Times) -> dict[str, Times]:
    counts = {
        reason.value: np.histogram([it.time for it in moments if it.reason is reason], edges)[0]
        for reason in Counter(it.reason for it in moments)
    }
    total = np.maximum(sum(counts.values()), 1)
    return {name: idle * it / total for name, it in counts.items()}

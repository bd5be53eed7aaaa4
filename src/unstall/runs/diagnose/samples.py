"""The job's sampled time as one flat list, each piece on the line that really spent it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import translate
from functools import cache

from unstall.probe import kinds
from unstall.runs.traces.model import Process, Site, Stretch, Trace
from unstall.runs.traces.places import Place, Stack

MISSED_BELOW = 0.35
"""A line's samples went astray if it got under this share of what the bursts say it takes."""
WAITS_FOR_HELPERS = (
    *("multiprocessing.*", "concurrent.futures.*", "joblib.*", "subprocess.*", "ray.*"),
    *("queue.*", "threading.*", "*.dataloader*", "tensorflow.python.data.*", "*keras*.fit"),
)


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    process: Process
    site: Site
    stack: Stack
    frames: tuple[tuple[str, ...], ...]
    """For each of the stack, the library functions that it is in, the outermost first.

    One more follows, for those outside all the user's code.
    """
    span: tuple[int, ...]
    seconds: float
    """Of the job's time: a helper's counts only as far as the job waited for it."""
    is_helper: bool = False
    weight: float = 1.0
    is_queued: bool = False
    """Asynchronous work that this line started, and a later read waited for."""

    @property
    def line(self) -> tuple[str, int]:
        return self.stack[0][:2] if self.stack else ("", 0)

    @property
    def all_frames(self) -> Iterator[str]:
        """The outermost first."""
        return (name for group in reversed(self.frames) for name in group)

    def is_in(self, patterns: Sequence[str]) -> bool:
        return any(matches(name, patterns) for name in self.all_frames)

    def depth_in(self, patterns: Sequence[str]) -> int | None:
        """The position in the stack of the outermost line that called one of these functions."""
        depths = reversed(range(len(self.stack)))
        return next(
            (n for n in depths if any(matches(it, patterns) for it in self.frames[n])), None
        )

    def depth_of(self, place: Place) -> int:
        return [it[:2] for it in self.stack].index(place[:2])

    def frames_below(self, place: Place) -> tuple[str, ...]:
        return self.frames[self.depth_of(place)]

    @property
    def idle_share(self) -> float:
        """Of its site's time, that in which no thread of the process had work."""
        site = self.site
        return max(site.asleep - site.elsewhere, 0.0) / site.seconds if site.seconds else 0.0


def matches(name: str, patterns: Sequence[str]) -> bool:
    return _matches(name, tuple(patterns))


@cache
def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return bool(patterns) and _compiled(patterns).match(name) is not None


@cache
def _compiled(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)))


def seconds_of(samples: Iterable[Sample]) -> float:
    return sum(it.seconds for it in samples)


def heaviest_stack(samples: Iterable[Sample]) -> Stack:
    seconds: defaultdict[Stack, float] = defaultdict(float)
    for sample in samples:
        seconds[sample.stack] += sample.seconds
    return max(seconds, key=seconds.__getitem__, default=())


def samples_of(trace: Trace) -> list[Sample]:
    """Imports aside. Those of the leaders' main threads add up to the job's working time."""
    leaders = trace.leaders
    own = [it for process in leaders for it in _requeued(process, _settled(process, kinds.TIME))]
    waits = [it for it in own if it.site.seconds and it.is_in(WAITS_FOR_HELPERS)]
    threads = [it for process in leaders for it in _flattened(process, kinds.THREAD_TIME)]
    others = [it for it in trace.processes if not any(it is leader for leader in leaders)]
    workers = [it for process in others for it in _settled(process, kinds.TIME) if it.stack]
    asleep = sum(it.seconds * it.site.asleep / it.site.seconds for it in waits)
    idle = sum(it.seconds * it.idle_share for it in waits)
    if not any(it.site.stretches for it in own):  # Version 1 did not record the waits.
        asleep = idle = seconds_of(own)
    return [*own, *_weighted(threads, asleep), *_weighted(workers, idle)]


def _weighted(helpers: list[Sample], awaited: float) -> Iterator[Sample]:
    busy = [it for it in helpers if not any(matches(f, WAITS_FOR_HELPERS) for f in it.frames[0])]
    weight = min(awaited / (seconds_of(busy) or 1.0), 1.0)
    return (replace(it, seconds=it.seconds * weight, weight=weight, is_helper=True) for it in busy)


def _flattened(process: Process, kind: str) -> list[Sample]:
    names = [_without_class(name) for name in process.functions]
    found = []
    for site in process.sites:
        if site.kind != kind or site.detail.name == kinds.IMPORTING:
            continue
        for path, span, seconds in site.stretches or (Stretch((), (), site.seconds),):
            groups: list[list[str]] = [[] for _ in range(len(site.stack) + 1)]
            depth = 0
            for number in path:
                if number >= 0:
                    groups[min(depth, len(site.stack))].insert(0, names[number])
                depth += number < 0
            found.append(
                Sample(process, site, site.stack, tuple(map(tuple, groups)), span, seconds)
            )
    return found


def _without_class(function: str) -> str:
    module, _, name = function.partition(":")
    return f"{module}.{name.rpartition('.')[2]}"


def _moved(sample: Sample, stack: Stack, seconds: float, *, is_queued: bool = False) -> Sample:
    # What lies outside the lines that the two stacks share is the same for both.
    shared = next((n for n in range(len(stack), 0, -1) if stack[-n:] == sample.stack[-n:]), 0)
    outer = sample.frames[len(sample.frames) - max(shared, 1) :]
    frames = ((),) * (len(stack) + 1 - len(outer)) + outer
    return replace(
        sample, stack=stack, frames=frames, span=(), seconds=seconds, is_queued=is_queued
    )


def _transfer(
    samples: list[Sample], taken: list[Sample], stack: Stack, seconds: float, *, is_queued: bool
) -> list[Sample]:
    share = min(seconds / (seconds_of(taken) or 1.0), 1.0)
    gone = set(taken)
    return [
        *(it for it in samples if it not in gone),
        *(replace(it, seconds=it.seconds * (1 - share)) for it in taken),
        *(_moved(it, stack, it.seconds * share, is_queued=is_queued) for it in taken),
    ]


def _settled(process: Process, kind: str) -> list[Sample]:
    """An operator keeps the GIL, so its samples land on a later line. Bursts tell which it was."""
    samples = _flattened(process, kind)
    by_number = {look.number: look for look in process.looks.lines}
    sampled: defaultdict[tuple[str, int], float] = defaultdict(float)
    for sample in samples:
        sampled[sample.line] += sample.seconds
    for look in sorted(process.looks.lines, key=lambda it: -sampled[it.stack[0][:2]]):
        source = look.stack[0][:2]
        traced: defaultdict[tuple[str, int], float] = defaultdict(float, {source: 0.0})
        stacks = {}
        for number, seconds in look.around.items():
            if number in by_number:
                stacks[by_number[number].stack[0][:2]] = by_number[number].stack
                traced[by_number[number].stack[0][:2]] += seconds
        scale = sum(sampled[line] for line in traced) / (sum(traced.values()) or 1.0)
        for line in sorted(stacks, key=lambda it: -traced[it]):
            excess = sampled[source] - traced[source] * scale
            missing = traced[line] * scale - sampled[line]
            is_missed = sampled[line] < MISSED_BELOW * traced[line] * scale
            if is_missed and min(excess, missing) > 2 * kinds.SAMPLE_SECONDS:
                # One that is deep in a library's Python has not come there from another line.
                astray = [it for it in samples if it.line == source and len(it.frames[0]) < 2]
                # Nor has one that slept.
                astray = [it for it in astray if it.idle_share < 0.5]
                amount = min(excess, missing, seconds_of(astray))
                samples = _transfer(samples, astray, stacks[line], amount, is_queued=False)
                sampled[source] -= amount
                sampled[line] += amount
    return samples


def _requeued(process: Process, samples: list[Sample]) -> list[Sample]:
    for site in process.sites:
        if site.kind == kinds.QUEUED and site.stack:
            origin = site.detail.queued_at or site.stack
            waits = [it for it in samples if it.line == site.stack[0][:2] and not it.is_queued]
            samples = _transfer(samples, waits, origin, site.seconds, is_queued=True)
    return samples

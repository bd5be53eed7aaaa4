"""What the host was in at given moments: Python's frames, operators and the runtime's calls."""

from __future__ import annotations

import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from unstall.frameworks import profiler_events as facts
from unstall.frameworks.profiler_events import Role
from unstall.runs.traces.profiler import Events, Recording, Times

_FUNCTION = re.compile(r"(.+)\((\d{1,9})\): (.+)")
_BUILT_IN = re.compile(r"<built-in (?:method|function) (\w+)")
_INSTALLED = re.compile(r".*(?:site|dist)-packages/|.*/lib/python3[\d.]*/")
_EVENTS_AT_ONCE = 1 << 18
_Covering = tuple[float, float, int, int, int, int, int]


@dataclass(frozen=True, slots=True)
class Frame:
    role: Role
    name: str
    """A function's, or an operator's."""
    path: str = ""
    """Less the folder on `sys.path` that it was found in. Empty for all but Python's functions."""
    line: int = 0
    was_running: bool = False
    """When recording began. Its line is then where it was, and otherwise that of its `def`."""

    @property
    def module(self) -> str:
        return _INSTALLED.sub("", self.path).removesuffix(".py").replace("/", ".")

    @property
    def dotted(self) -> str:
        return f"{self.module}.{self.name}" if self.path else self.name

    @property
    def is_foundation(self) -> bool:
        package = self.module.partition(".")[0]
        is_generated = bool(facts.GENERATED_FILE.search(self.path))
        is_known = package in facts.FOUNDATIONS or package in sys.stdlib_module_names
        return not self.path or is_known or is_generated

    @property
    def is_installed(self) -> bool:
        return bool(_INSTALLED.match(self.path))


Stack = tuple[Frame, ...]
"""The outermost first."""


def frame_named(name: str, role: Role, was_running: bool) -> Frame:
    if role is Role.FRAME and (function := _FUNCTION.fullmatch(name)):
        path = function[1].replace("\\", "/")
        return Frame(role, function[3], path, int(function[2]), was_running)
    built_in = _BUILT_IN.match(name) if role is Role.FRAME else None
    return Frame(role, built_in[1] if built_in else name)


def main_thread(recording: Recording) -> int:
    """The one that marks the steps, or else does the most in Python, or else in operators."""
    host = recording.host
    marks = recording.are_named(host, facts.STEP.__eq__)
    choices = (marks, host.role == Role.FRAME, host.role == Role.OPERATOR)
    threads = next((host.thread[it] for it in choices if it.any()), recording.calls.thread)
    return int(np.bincount(threads).argmax()) if len(threads) else 0


def stacks_at(recording: Recording, moments: Times, threads: Sequence[int]) -> list[Stack]:
    """Autograd's thread runs no Python of its own, so it counts as called by the main one."""
    main, order = main_thread(recording), np.argsort(moments)
    wanted = [threads[it] for it in order]
    found: defaultdict[tuple[int, int], list[Frame]] = defaultdict(list)

    @cache
    def frame(name: int, role: int, was_running: bool) -> Frame:
        return frame_named(recording.names[name], Role(role), was_running)

    first_end = recording.host.end.min(initial=np.inf)

    covering = [it for events in (recording.host, recording.calls) for it in _at(events, moments)]
    for start, _, role, name, thread, first, last in sorted(covering):
        running = frame(name, role, start < first_end)
        for number in range(first, last):
            if role == Role.OVERHEAD:
                found[number, wanted[number]].append(running)
            elif thread in (wanted[number], main):
                found[number, thread].append(running)
    stacks: list[Stack] = [()] * len(moments)
    for number, (position, thread) in enumerate(zip(order, wanted, strict=True)):
        own = found[number, thread]
        is_called = thread != main and not (own and own[0].path)
        stacks[position] = (*(found[number, main] if is_called else ()), *own)
    return stacks


def _at(events: Events, moments: Times) -> list[_Covering]:
    """The events that cover any moment, with the range of those that they do, once sorted."""
    moments = np.sort(moments)
    found: list[_Covering] = []
    for offset in range(0, len(events), _EVENTS_AT_ONCE):
        part = slice(offset, offset + _EVENTS_AT_ONCE)
        start, length = events.start[part], events.length[part]
        first, last = np.searchsorted(moments, start), np.searchsorted(moments, start + length)
        columns = (start, -length, events.role[part], events.name[part], events.thread[part])
        found += zip(*(it[last > first].tolist() for it in (*columns, first, last)), strict=True)
    return found

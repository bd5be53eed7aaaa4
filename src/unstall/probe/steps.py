"""Find the program's steps.

Each call site that could mark a step, such as an optimiser's update or a loader's next batch, has
its own clock. The one with the best evidence speaks for the process.
"""

from __future__ import annotations

import sys
from _thread import get_ident
from time import perf_counter

from . import freezing, kinds, ledger, places

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType

    from .places import Stack

MAX_CLOCKS = 64
MAX_MARKS = 128
MOST_EVENTS_FOLLOWED = 200
MAX_WARMUP = 10
SETTLED_RATIO = 1.5
"""Warm-up is over once two steps in a row take times this close."""
LONGEST_INNER_LOOP = 32
"""A function that raises an event more often than this in one call holds the step loop itself."""

_get_trace = sys.gettrace
_STRENGTH = {source: index for index, source in enumerate(kinds.STEP_SOURCES)}
_QUEUE_WORK = (kinds.BY_MODEL, kinds.BY_OPTIMIZER)
_FEWEST_TICKS = {kinds.BY_EVENT: 8, kinds.BY_OPTIMIZER: 2}


class Clock:
    __slots__ = (
        "baseline",
        "due",
        "first",
        "last",
        "marks",
        "source",
        "stack",
        "streak",
        "strength",
        "stride",
        "ticks",
        "warmup",
    )

    def __init__(self, source: str, stack: Stack) -> None:
        self.source = source
        self.strength = _STRENGTH[source]
        self.stack = stack
        self.ticks = 0
        self.due = 1
        """The next tick that needs more than counting."""
        self.first = self.last = perf_counter()
        self.marks: list[tuple[int, float]] = []
        """When each of the first ticks came, and ever fewer of the later ones."""
        self.stride = 1
        self.warmup = 0
        """The tick that ended warm-up, or 0."""
        self.baseline: list[tuple[int, float, int]] = []
        """Each counter's calls, seconds and bytes at that tick."""
        self.streak = 0

    def advance(self, ticks: int = 1) -> None:
        self.ticks += ticks
        self.last = perf_counter()
        if self.ticks >= self.due:
            self._attend()

    def take_back(self) -> None:
        """The step that was announced last found no batch."""
        self.ticks -= 1
        self.marks = [mark for mark in self.marks if mark[0] <= self.ticks]
        self.warmup = min(self.warmup, self.ticks)

    def _attend(self) -> None:
        """Past the limit, this stops the program."""
        global has_framework_clock
        if self.source != kinds.BY_EVENT and self.ticks > 2:
            has_framework_clock = True
        self.marks.append((self.ticks, self.last))
        if len(self.marks) > MAX_MARKS:
            self.stride *= 2
            self.marks = [m for m in self.marks if m[0] <= self.warmup or m[0] % self.stride == 0]
        if not self.warmup and self._has_settled():
            self.restart_warm()
            if self.source == kinds.BY_OPTIMIZER and on_steady_training is not None:
                on_steady_training(self)
        self.due = self.ticks + self.stride - self.ticks % self.stride
        if self.warmup and on_warm_step is not None:
            on_warm_step(self)
        if limit:
            self.due = min(self.due, limit + 1)
            if self.ticks > limit and on_limit is not None and _may_stop(self):
                on_limit(self)

    def restart_warm(self) -> None:
        """All that came before this tick is warm-up."""
        self.warmup = self.ticks
        self.baseline = [(c.calls, c.seconds, c.bytes) for c in list(ledger.counters.values())]

    def _has_settled(self) -> bool:
        if self.ticks >= MAX_WARMUP or len(self.marks) < 3:
            return self.ticks >= MAX_WARMUP
        (_, start), (_, middle), (_, end) = self.marks[-3:]
        shorter, longer = sorted((middle - start, end - middle))
        return longer <= shorter * SETTLED_RATIO


clocks: dict[tuple[str, Stack], Clock] = {}
limit = 0
"""Stop the program after this many steps; 0 for never."""
limit_by_events = False
on_limit: Callable[[Clock], None] | None = None
on_steady_training: Callable[[Clock], None] | None = None
on_warm_step: Callable[[Clock], None] | None = None
stopped_by: Clock | None = None
has_framework_clock = False
_ticks_before = 0


def tick(source: str, stack: Stack) -> Clock | None:
    """Note that a step begins."""
    clock = None if get_ident() in ledger.inside else clock_at(source, stack)
    if clock is not None:
        clock.advance()
    return clock


def latest() -> Stack:
    """Where a model was last called or updated: the line that queued the work now running."""
    running = [it for it in list(clocks.values()) if it.source in _QUEUE_WORK]
    return max(running, key=lambda clock: clock.last).stack if running else ()


def note_quiet_steps() -> None:
    """Called at each sample, to tell an event of every step from a volley once an epoch."""
    global _ticks_before
    strongest = max((it.strength for it in list(clocks.values()) if it.ticks > 1), default=0)
    ticks = sum(it.ticks for it in list(clocks.values()) if it.strength == strongest)
    for counter in ledger.events[:MOST_EVENTS_FOLLOWED]:
        calls, seen_at = counter.last_seen
        if counter.calls != calls:
            if calls:
                counter.quiet_steps += max(_ticks_before - seen_at - 1, 0)
            counter.last_seen = (counter.calls, ticks)
    _ticks_before = ticks


def clock_at(source: str, stack: Stack, frame: FrameType | None = None) -> Clock | None:
    clock = clocks.get((source, stack))
    if clock is not None or not stack or places.is_loading_data(frame):
        return clock
    if len(clocks) >= MAX_CLOCKS:
        weakest = min(clocks.values(), key=lambda clock: (clock.strength, clock.ticks))
        if weakest.strength >= _STRENGTH[source] and weakest.ticks > 1:
            return None
        del clocks[weakest.source, weakest.stack]
    return clocks.setdefault((source, stack), Clock(source, stack))


def tick_by_event(stack: Stack, frame: FrameType | None) -> None:
    """Where no framework marks steps, a step is a call of the function that raised the event."""
    if has_framework_clock or frame is None:
        return
    clock = clock_at(kinds.BY_EVENT, stack)
    if clock is None:
        return
    if clock.streak > LONGEST_INNER_LOOP:
        clock.advance()
    elif _is_new_call(frame) or not clock.ticks:
        clock.streak = 1
        clock.advance()
    else:
        clock.streak += 1
        if clock.streak > LONGEST_INNER_LOOP:
            clock.advance(LONGEST_INNER_LOOP)


def _is_new_call(frame: FrameType) -> bool:
    tracer = _get_trace()
    is_free = tracer is None or type(tracer) is ledger.own_tracer
    if not (freezing.CAN_MARK and is_free):
        return True
    is_new = frame.f_trace is None
    if is_new:
        frame.f_trace = freezing.seen
    return is_new


def _may_stop(clock: Clock) -> bool:
    if clock.source == kinds.BY_EVENT and not limit_by_events:
        return False
    return not any(
        other.strength > clock.strength and other.last >= clock.first
        for other in list(clocks.values())
    )


def main_clock() -> Clock | None:
    """Of the strongest kind, the outermost clock among those that ran long and often."""
    if stopped_by is not None:
        return stopped_by
    running = [c for c in list(clocks.values()) if c.ticks >= _FEWEST_TICKS.get(c.source, 3)]
    if not running:
        return None
    strength = max(clock.strength for clock in running)
    running = [clock for clock in running if clock.strength == strength]
    longest = max(clock.last - clock.first for clock in running)
    running = [clock for clock in running if clock.last - clock.first >= longest / 2]
    most = max(clock.ticks for clock in running)
    running = [clock for clock in running if clock.ticks >= most / 10]
    return min(running, key=lambda clock: (len(clock.stack), -clock.ticks))


def reset() -> None:
    global stopped_by, has_framework_clock
    clocks.clear()
    stopped_by = None
    has_framework_clock = False

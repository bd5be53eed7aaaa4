"""The process's running totals: one counter for each kind of event at each call site."""

from __future__ import annotations

from time import perf_counter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .places import Stack

    Detail = tuple[tuple[str, Any], ...]
    """Fields of `runs.traces.model.Detail`, by name."""

MAX_CHAINS = 4000
"""Past this many counters, a new one keeps its line and loses the calls that led to it."""
MAX_STRETCHES = 1500
"""Past this many, a new path keeps only the two outermost functions below the user's line."""
MAX_FAULTS = 20


class Counter:
    __slots__ = (
        "bytes",
        "calls",
        "detail",
        "first",
        "kind",
        "last",
        "last_seen",
        "memo",
        "quiet_steps",
        "repeats",
        "seconds",
        "stack",
    )

    def __init__(self, kind: str, stack: Stack, detail: Detail) -> None:
        self.kind = kind
        self.stack = stack
        self.detail = dict(detail)
        self.calls = 0
        self.repeats = 0
        """The calls that did again what an earlier one had done. For samples, new visits.
        Under the stand-in, the steps that had the event."""
        self.seconds = 0.0
        self.bytes = 0
        self.first = self.last = perf_counter()
        self.quiet_steps = 0
        """Steps known to have passed without this event, between two that had it."""
        self.last_seen = (0, 0)
        """The calls and the step's number when the sampler last saw the calls change."""
        self.memo: Any = None
        """What a hook remembers from one call to the next. It is never written out."""

    def add(self, seconds: float, size: int = 0, calls: int = 1) -> None:
        self.calls += calls
        self.seconds += seconds
        self.bytes += size
        self.last = perf_counter()


class Samples(Counter):
    """The sampled time and memory of one chain of the user's lines."""

    __slots__ = ("added", "asleep", "at_peak", "elsewhere", "entries", "kept", "stretches")

    def __init__(self, kind: str, stack: Stack, detail: Detail) -> None:
        super().__init__(kind, stack, detail)
        self.asleep = 0.0
        self.elsewhere = 0.0
        """The CPU time of the process's other threads meanwhile."""
        self.entries = 0
        self.added = self.kept = self.at_peak = 0
        self.stretches: dict[tuple[tuple[int, ...], tuple[int, ...]], float] = {}
        """Seconds, by the path through libraries and the expression's span."""

    def add_sample(self, seconds: float, path: tuple[int, ...], span: tuple[int, ...]) -> None:
        global _stretch_count
        self.add(seconds)
        if (path, span) not in self.stretches:
            if _stretch_count >= MAX_STRETCHES:
                path = path[max((*path, -1).index(-1) - 2, 0) :]
            _stretch_count += (path, span) not in self.stretches
        self.stretches[path, span] = self.stretches.get((path, span), 0.0) + seconds


counters: dict[tuple[str, Stack, Detail], Counter] = {}
events: list[Counter] = []
"""The counters that are not samples."""
_stretch_count = 0
faults: dict[str, str] = {}
"""The hooks that failed, each with the name of its error."""
inside: dict[int, str] = {}
"""For each thread that is within a measured call, the kind of that call."""
caches: list[dict[Any, Any]] = []
"""Tables that hold counters or the program's objects, to be emptied along with the totals."""
own_tracer: type | None = None
"""The class of the probe's tracer, which unlike any other ignores a frame's `f_trace`."""
settings: dict[str, Any] = {}
"""What the launcher asked for. Empty when nothing is being recorded."""
rank: int | None = None
"""The rank under which this very process joined a process group."""


def counter(kind: str, stack: Stack, name: str = "", **fields: object) -> Counter:
    return _find(Counter, kind, stack, (("name", name), *fields.items()))


def samples(kind: str, stack: Stack, activity: str) -> Samples:
    found = _find(Samples, kind, stack, (("name", activity),))
    assert isinstance(found, Samples)
    return found


def _find(make: type[Counter], kind: str, stack: Stack, detail: Detail) -> Counter:
    found = counters.get((kind, stack, detail))
    if found is None:
        if len(counters) >= MAX_CHAINS:
            stack = stack[:1]
        new = make(kind, stack, detail)
        found = counters.setdefault((kind, stack, detail), new)
        if found is new and make is Counter:
            events.append(new)
    return found


def new_cache() -> dict[Any, Any]:
    caches.append({})
    return caches[-1]


def fault(hook: str, error: BaseException) -> None:
    # An error's text could quote the program's data, so only its type is kept.
    if len(faults) < MAX_FAULTS:
        faults.setdefault(hook, type(error).__name__)


def reset() -> None:
    global rank, _stretch_count
    rank, _stretch_count = None, 0
    counters.clear()
    events.clear()
    inside.clear()
    for cache in caches:
        cache.clear()

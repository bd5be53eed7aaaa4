"""The process's running totals: one counter for each kind of event at each call site."""

from __future__ import annotations

from time import perf_counter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .places import Stack

MAX_CHAINS = 4000
"""Past this many counters, a new one keeps its line and loses the calls that led to it."""
MAX_FAULTS = 20


class Counter:
    __slots__ = (
        "bytes",
        "calls",
        "detail",
        "first",
        "kind",
        "last",
        "memo",
        "repeats",
        "seconds",
        "stack",
    )

    def __init__(self, kind: str, stack: Stack, detail: str) -> None:
        self.kind = kind
        self.stack = stack
        self.detail = detail
        self.calls = 0
        self.repeats = 0
        """The calls that did again what an earlier one had done."""
        self.seconds = 0.0
        self.bytes = 0
        self.first = self.last = perf_counter()
        self.memo: Any = None
        """What a hook remembers from one call to the next. It is never written out."""

    def add(self, seconds: float, size: int = 0, calls: int = 1) -> None:
        self.calls += calls
        self.seconds += seconds
        self.bytes += size
        self.last = perf_counter()


counters: dict[tuple[str, Stack, str], Counter] = {}
faults: dict[str, str] = {}
"""The hooks that failed, each with the name of its error."""
inside: dict[int, str] = {}
"""For each thread that is within a measured call, the kind of that call."""
caches: list[dict[Any, Any]] = []
"""Tables that hold counters or the program's objects, to be emptied along with the totals."""
rank: int | None = None
"""The rank under which this very process joined a process group."""


def counter(kind: str, stack: Stack, detail: str = "") -> Counter:
    found = counters.get((kind, stack, detail))
    if found is None:
        if len(counters) >= MAX_CHAINS:
            stack = stack[:1]
        found = counters.setdefault((kind, stack, detail), Counter(kind, stack, detail))
    return found


def new_cache() -> dict[Any, Any]:
    caches.append({})
    return caches[-1]


def fault(hook: str, error: BaseException) -> None:
    # An error's text could quote the program's data, so only its type is kept.
    if len(faults) < MAX_FAULTS:
        faults.setdefault(hook, type(error).__name__)


def reset() -> None:
    global rank
    rank = None
    counters.clear()
    inside.clear()
    for cache in caches:
        cache.clear()

"""One way in which an operation is repeated."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from unstall.analysis.heat.guards import Guard
from unstall.analysis.link.program import Function, Loop, Op
from unstall.analysis.values.calls import CallSite


class Level(IntEnum):
    UNKNOWN = 0  # in a function that nothing here calls
    PARTS = 1
    EPOCH = 2
    ITEM = 3
    STEP = 4


class Link:
    """A call or a loop on a route. Routes share their outer parts, so depth costs nothing."""

    __slots__ = ("outer", "place")

    def __init__(self, place: CallSite | Loop, outer: Link | None) -> None:
        self.place, self.outer = place, outer


class Route(NamedTuple):
    level: Level
    unit: str
    """What one repetition stands for: "batch", "forward pass", "epoch"..."""
    reason: str
    is_proved: bool = False
    """The code shows that it is hot, whatever its variables are called."""
    loop: Loop | None = None
    entry: Function | None = None
    """Where the route starts if not at a loop: a hook, or a function with no caller."""
    guards: frozenset[Guard] = frozenset()
    link: Link | None = None
    depth: int = 0
    """How many calls lie on the way."""
    is_nested: bool = False
    """Further loops lie between the operation and the start of the route."""
    varying: frozenset[int] = frozenset()
    """The parameters, of the function that it has reached, that may differ from round to round."""
    is_guess: bool = False
    """Only the name of the function at its start suggests that anything repeats it."""
    commented: tuple[Op, ...] = ()
    """The calls on the way that carry an `ignore` comment."""

    def marks(self, parameters: int) -> list[tuple[object, ...]]:
        """What rules tell routes apart by. A summary keeps the best route that has each."""
        level = self.level, self.is_guess, self.commented
        return [
            (level, self.level and self.unit, self.loop is None, self.depth == 0),
            (level, max(self.guards, default=Guard.ALWAYS)),
            (level, self.is_nested, Guard.DATA in self.guards),
            *((level, number, number in self.varying, "") for number in range(parameters)),
        ]

    @property
    def rank(self) -> tuple[bool, bool, int, bool, int]:
        is_weak = self.is_guess or self.level < Level.ITEM
        return not self.is_proved, is_weak, -self.level, Guard.DATA in self.guards, self.depth

    def _places(self) -> Iterator[CallSite | Loop]:
        link = self.link
        while link:
            yield link.place
            link = link.outer

    @property
    def site(self) -> CallSite | None:
        """The innermost call."""
        return next((it for it in self._places() if isinstance(it, CallSite)), None)

    @property
    def sites(self) -> list[CallSite]:
        """The calls on the way, innermost first."""
        return [it for it in self._places() if isinstance(it, CallSite)]

    @property
    def inner_loops(self) -> list[Loop]:
        return [it for it in self._places() if isinstance(it, Loop)]

    def frames(self, op: Op) -> list[Function]:
        """The functions that are running when the route reaches `op`, innermost first."""
        return [op.function, *(site.op.function for site in self.sites)]

    @property
    def is_throttled(self) -> bool:
        return Guard.INTERVAL in self.guards

    @property
    def is_close(self) -> bool:
        """Whether few enough calls lie between to see most of what a round does."""
        return self.depth <= 2

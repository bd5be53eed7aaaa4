"""How often an operation runs, as the routes to it from the loops and hooks that repeat it."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from unstall.analysis.calls import CallSite
from unstall.analysis.guards import Guard
from unstall.analysis.ir import Decides, In, Op
from unstall.analysis.loops import Loop, Pace
from unstall.analysis.program import Function
from unstall.analysis.words import words
from unstall.analysis.work import DEEPEST_CALL
from unstall.frameworks.schema import Trait

if TYPE_CHECKING:
    from unstall.analysis.hub import Analysis


class Level(IntEnum):
    UNKNOWN = 0  # in a function that nothing here calls
    PARTS = 1
    EPOCH = 2
    ITEM = 3
    STEP = 4


class Route(NamedTuple):
    """One way in which an operation is repeated."""

    level: Level
    unit: str
    """What one repetition stands for: "batch", "forward pass", "epoch"..."""
    loop: Loop | None = None
    entry: Function | None = None
    """Where the route starts if not at a loop: a hook, or a function with no caller."""
    sites: tuple[CallSite, ...] = ()
    """The calls on the way, innermost first."""
    guards: frozenset[Guard] = frozenset()
    inner_loops: tuple[Loop, ...] = ()
    """The loops between the operation and the start of the route."""

    def frames(self, op: Op) -> list[Function]:
        """The functions that are running when the route reaches `op`, innermost first."""
        return [op.function, *(site.op.function for site in self.sites)]

    @property
    def is_throttled(self) -> bool:
        return Guard.INTERVAL in self.guards

    @property
    def is_close(self) -> bool:
        """Whether few enough calls lie between to see most of what a round does."""
        return len(self.sites) <= 2


_LEVELS = {
    Pace.PARTS: Level.PARTS,
    Pace.POLL: Level.EPOCH,
    Pace.EPOCH: Level.EPOCH,
    Pace.ITEM: Level.ITEM,
    Pace.STEP: Level.STEP,
}
_MOST_CALLERS = 24
_MOST_ROUTES = 16
_LONGEST_CHAIN = 8
_DEEPEST_ITEM = 3
_SET_UP_WORDS = {"main", "init", "setup", "build", "create", "make", "load", "restore", "convert"}


def _rank(route: Route) -> tuple[int, int, int]:
    return (-route.level, Guard.DATA in route.guards, len(route.sites))


class Heat:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._into: dict[Function, list[Route]] = {}

    def routes(self, op: Op) -> list[Route]:
        """The hottest and shortest first. Empty for what runs once."""
        return sorted(self._outward(op), key=_rank)

    def is_traced(self, function: Function) -> bool:
        """Whether its body runs only while a compiler records it."""
        calls = self._analysis.calls
        sites = calls.callers(function)
        is_only_compiled = bool(sites) and all(map(calls.compiler_at, sites))
        return is_only_compiled or self._is_traced_by_decorator(function)

    def _outward(self, op: Op) -> Iterator[Route]:
        analysis, function = self._analysis, op.function
        guards: frozenset[Guard] = frozenset()
        passed: tuple[Loop, ...] = ()
        leaves = Decides.NOTHING
        for region in function.around(op):
            if region.kind in In.LOOPS:
                loop = Loop(function, region)
                if leaves:
                    leaves = leaves if leaves == Decides.RETURN else Decides.NOTHING
                    continue
                if analysis.directives.heat(function.module, region.line) is False:
                    return
                pace = analysis.loops.pace(loop)
                if pace in _LEVELS:
                    route = Route(_LEVELS[pace], analysis.loops.unit(loop), loop)
                    yield _behind(route, guards, passed)
                passed += (loop,)
            elif region.kind in (*In.BRANCHES, In.FAILURE):
                guard = analysis.guards.of(function, region)
                if guard.value > Guard.INTERVAL.value:
                    return
                guards |= {guard}
                if region.exit in (Decides.BREAK, Decides.RETURN):
                    leaves = leaves or region.exit
        for route in self._routes_into(function):
            if not (route.sites and analysis.guards.excludes(route.sites[0], op)):
                yield _behind(route, guards, passed)

    def _routes_into(self, function: Function) -> list[Route]:
        if function not in self._into:
            self._into[function] = []  # recursion
            self._into[function] = sorted(self._find_routes(function), key=_rank)[:_MOST_ROUTES]
        return self._into[function]

    def _find_routes(self, function: Function) -> Iterator[Route]:
        analysis, closure = self._analysis, function.closure
        if closure is None:
            return
        lines = (closure.line, *(decorator.line for decorator in closure.operands))
        hint = analysis.directives.heat(function.module, *lines)
        if hint is not None:
            if hint:
                yield Route(Level.STEP, "step", entry=function)
            return
        traits = frozenset().union(*map(analysis.values.decorator_traits, closure.operands))
        if Trait.MEMOISES in traits or self._is_traced_by_decorator(function):
            return
        if Trait.ROUTES in traits:
            yield Route(Level.STEP, "request", entry=function)
        elif hook := analysis.classes.hook(function):
            level = Level.EPOCH if hook.unit in ("epoch", "metric computation") else Level.STEP
            yield Route(level, hook.unit, entry=function)
        elif sites := analysis.calls.callers(function):
            for site in sites[:_MOST_CALLERS]:
                yield from self._through(site, function)
        elif words(function.name).isdisjoint(_SET_UP_WORDS) and function.name != "<lambda>":
            yield Route(Level.UNKNOWN, f"call of `{function.name}`", entry=function)

    def _is_traced_by_decorator(self, function: Function) -> bool:
        closure = function.closure
        return bool(closure and self._analysis.values.of(closure).compiled_by)

    def _through(self, site: CallSite, function: Function) -> Iterator[Route]:
        if self._analysis.calls.compiler_at(site):
            return
        if site.callback_unit:
            level = Level.EPOCH if site.callback_unit == "epoch" else Level.STEP
            yield Route(level, site.callback_unit, entry=function, sites=(site,))
            return
        if site.mapped_over:
            yield Route(Level.ITEM, "item", entry=function, sites=(site,))
        for route in self._outward(site.op):
            if len(route.sites) < _LONGEST_CHAIN and self._can_follow(site, route):
                # A round that reaches this deep is more like a job than like an item.
                is_job = route.level == Level.ITEM and len(route.sites) >= _DEEPEST_ITEM
                is_job |= len(route.sites) >= DEEPEST_CALL and self._trains(function)
                level = min(Level.EPOCH, route.level) if is_job else route.level
                yield route._replace(level=level, sites=(site, *route.sites))
            if route.level == Level.STEP and route.loop and not route.sites:
                break  # nothing further out is hotter

    def _trains(self, function: Function) -> bool:
        return self._analysis.works.of_function(function).always_loops_over_steps

    def _can_follow(self, site: CallSite, outer: Route) -> bool:
        """A helper runs a callback only for the caller that handed it over."""
        if site.handed_by is None or not outer.sites:
            return True
        is_helper = site.op.function in self._analysis.calls.targets(site.handed_by)
        return not is_helper or outer.sites[0].op is site.handed_by


def _behind(route: Route, guards: frozenset[Guard], loops: tuple[Loop, ...]) -> Route:
    if not guards and not loops:
        return route
    level = min(route.level, Level.EPOCH) if Guard.INTERVAL in guards else route.level
    return route._replace(
        level=level, guards=route.guards | guards, inner_loops=loops + route.inner_loops
    )

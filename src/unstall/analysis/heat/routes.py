"""How often an operation runs, as the routes to it from the loops and hooks that repeat it."""

from __future__ import annotations

from collections.abc import Iterator
from operator import attrgetter

from unstall.analysis.graphs import closure
from unstall.analysis.heat.guards import Guard, Guards
from unstall.analysis.heat.loops import Loops, Pace
from unstall.analysis.heat.route import Level, Link, Route
from unstall.analysis.heat.work import Work
from unstall.analysis.link.conditions import tests_before
from unstall.analysis.link.directives import declared_heat, ignores_at
from unstall.analysis.link.program import Function, Loop, Op
from unstall.analysis.lower.ir import Decides, In, Is
from unstall.analysis.solver import Solver
from unstall.analysis.values.calls import CallSite
from unstall.analysis.values.evaluation import Values
from unstall.analysis.words import Words, words
from unstall.frameworks.schema import Trait

_LEVELS = {
    Pace.PARTS: Level.PARTS,
    Pace.POLL: Level.EPOCH,
    Pace.EPOCH: Level.EPOCH,
    Pace.ITEM: Level.ITEM,
    Pace.STEP: Level.STEP,
}
_DEEP = 3
"""A round of unknown size that reaches through more calls is more like a job than like an item."""
_BY_RANK = attrgetter("rank")


def _best(routes: list[Route]) -> list[Route]:
    """A few routes that stand for all, however many ways there are through the callers."""
    if len(routes) < 2:
        return routes
    parameters = 1 + max((number for it in routes for number in it.varying), default=-1)
    kept, seen = [], set[object]()
    for route in sorted(routes, key=_BY_RANK):
        if not seen.issuperset(marks := route.marks(parameters)):
            seen.update(marks)
            kept.append(route)
    return kept


def _merged(earlier: list[Route], later: list[Route]) -> list[Route]:
    return _best(earlier + later)


class Routes:
    def __init__(self, solver: Solver, values: Values, guards: Guards, loops: Loops) -> None:
        self._values, self._calls, self._classes = values, values.calls, values.links.classes
        self._guards, self._loops = guards, loops
        self._links: dict[tuple[CallSite | Loop, Link | None], Link] = {}
        self._entering = solver.summary(self._find_entering, [], _merged)
        self._summary = solver.summary(self._find_summary, [], _merged)
        self._inputs = solver.summary(self._find_inputs, [])

    def to(self, op: Op) -> list[Route]:
        """The surest, hottest and shortest first. Empty for what runs once."""
        return sorted(self._outward(op, by_every_caller=True), key=_BY_RANK)

    def within(self, op: Op) -> Iterator[Route]:
        """Those that start in its own function, innermost first."""
        return self._outward(op, by_every_caller=False, by_callers=False)

    def work_of(self, route: Route) -> Work:
        """What one repetition gets done."""
        if route.loop:
            return self._loops.works.of_loop(route.loop)
        return self._loops.works.of_function(route.entry) if route.entry else Work()

    def is_traced(self, function: Function) -> bool:
        """Whether its body runs only while a compiler records it."""
        sites = self._values.callers(function)
        return (bool(sites) and all(map(self._calls.compiler_at, sites))) or self._is_compiled(
            function
        )

    def _is_compiled(self, function: Function) -> bool:
        closure = function.closure
        if not (closure and closure.args):
            return False
        # Projects wrap `tf.function` and `jit` in decorators of the same name.
        named = (it.arg(0) if it.kind == Is.CALL else it for it in closure.operands)
        is_wrapped = any(it.spelling in ("function", "jit") for it in named)
        return is_wrapped or bool(self._values.of(closure).compiled_by)

    def _linked(self, place: CallSite | Loop, outer: Link | None) -> Link:
        """The same way is always the same object, so that the solver sees when it has settled."""
        return self._links.setdefault((place, outer), Link(place, outer))

    def _outward(
        self, op: Op, *, by_every_caller: bool, by_callers: bool = True
    ) -> Iterator[Route]:
        function = op.function
        guards: frozenset[Guard] = frozenset()
        passed: list[Loop] = []
        leaves, is_proved = Decides.NOTHING, True

        def behind(route: Route) -> Route:
            if not guards and not passed:
                return route
            link = route.link
            for loop in reversed(passed):
                link = self._linked(loop, link)
            return route._replace(
                level=min(route.level, Level.EPOCH) if Guard.INTERVAL in guards else route.level,
                is_proved=route.is_proved and is_proved,
                guards=route.guards | guards,
                link=link,
                is_nested=route.is_nested or bool(passed),
            )

        for region in function.around(op):
            if region.kind in In.LOOPS:
                loop = Loop(function, region)
                if leaves:
                    leaves = leaves if leaves == Decides.RETURN else Decides.NOTHING
                    continue
                if declared_heat(function.module, region.line) is False:
                    return
                pace, reason, is_many = self._loops.rounds(loop)
                if pace in _LEVELS:
                    yield behind(
                        Route(_LEVELS[pace], self._loops.unit(loop), reason, is_many, loop)
                    )
                passed.append(loop)
            elif region.kind in (*In.BRANCHES, In.FAILURE):
                branch = self._guards.of(function, region)
                if branch.guard > Guard.INTERVAL:
                    return
                guards |= {branch.guard}
                is_proved = is_proved and branch.is_proved and branch.guard <= Guard.SETTING
                if region.exit in (Decides.BREAK, Decides.RETURN):
                    leaves = leaves or region.exit
        if not by_callers:
            return
        tests = [
            it
            for it in (tests_before(op) if guards else ())
            if it.is_certain and (it.op.arg(0) if it.operator else it.op).kind == Is.PARAM
        ]
        routes = self._entering(function) if tests or by_every_caller else self._summary(function)
        for route in routes:
            if not (tests and (site := route.site) and self._guards.excludes(site, tests)):
                yield behind(route)

    def _find_summary(self, function: Function) -> list[Route]:
        return _best(self._entering(function))

    def _find_entering(self, function: Function) -> list[Route]:
        """The best routes through each of the function's call sites."""
        closure = function.closure
        if closure is None:
            return []
        hint = declared_heat(function.module, *(it.line for it in (closure, *closure.operands)))
        if hint is not None:
            return [_start(function, "step", "a comment says so", True)] if hint else []
        traits = frozenset().union(*map(self._calls.decorator_traits, closure.operands))
        if Trait.MEMOISES in traits or self._is_compiled(function):
            return []
        if Trait.ROUTES in traits:
            return [_start(function, "request", "it serves web requests", True)]
        if hook := self._classes.hook(function):
            return [_start(function, hook.unit, "the framework calls it", True)]
        sites = self._values.callers(function)
        routes = [route for site in sites for route in _best([*self._through(site, function)])]
        if not any(route.level == Level.STEP for route in routes):
            # A script that calls a method once is an example of what its users do.
            users = (it for it in sites if it.op.function.number or function.head.owner < 0)
            routes += self._guessed(function, is_called=any(users))
        return routes

    def _guessed(self, function: Function, *, is_called: bool) -> list[Route]:
        if hook := self._classes.likely_hook(function):
            return [
                _start(function, hook.unit, "its class has the methods of one that is called so")
            ]
        named = words(function.name)
        is_entry = not is_called or (
            function.head.owner >= 0 and function.name.strip("_") in Words.SERVING
        )
        if not is_entry or named & Words.SET_UP or function.name == "<lambda>":
            return []
        if (
            named & Words.PER_STEP
            and not self._loops.works.of_function(function).can_loop_over_steps
        ):
            return [
                _start(function, "step", "it is named like a part of a step")._replace(
                    is_guess=True
                )
            ]
        unit = f"call of `{function.name}`"
        return [
            Route(Level.UNKNOWN, unit, "its callers may be outside the project", entry=function)
        ]

    def _through(self, site: CallSite, function: Function) -> Iterator[Route]:
        if self._calls.compiler_at(site):
            return
        commented = (site.op,) if ignores_at(site.op) else ()
        if site.callback_unit or site.mapped_over:
            start = _start(
                function,
                site.callback_unit or "item",
                "it is handed over to be called so",
                not site.mapped_over,
            )
            yield start._replace(link=self._linked(site, None), depth=1, commented=commented)
        if site.callback_unit:
            return
        inputs = self._inputs((site, function))
        for route in self._outward(site.op, by_every_caller=site.handed_by is not None):
            is_recursion = route.loop is not None and route.loop.function is function
            if not is_recursion and self._can_follow(site, route):
                is_job = route.level == Level.ITEM and route.depth >= _DEEP and not route.is_proved
                yield route._replace(
                    level=Level.EPOCH if is_job else route.level,
                    link=self._linked(site, route.link),
                    depth=route.depth + 1,
                    varying=frozenset(n for n, op in inputs if _may_vary(op, route)),
                    commented=tuple(dict.fromkeys(route.commented + commented)),
                )
            if route.level == Level.STEP and route.is_proved and route.loop and not route.depth:
                break  # nothing further out is hotter

    def _find_inputs(self, key: tuple[CallSite, Function]) -> list[tuple[int, Op]]:
        """For each parameter, the elements and parameters that its argument is computed from."""
        site, function = key
        found = []
        for parameter in function.parameters:
            given = self._calls.passed(site, parameter)
            if given and given.function is site.op.function:
                parts = closure([given], lambda it: () if it.kind in _ENDS else it.operands)
                found += [(parameter.index, it) for it in parts if it.kind in _ENDS]
        return found

    def _can_follow(self, site: CallSite, outer: Route) -> bool:
        """A helper runs a callback only for the caller that handed it over."""
        if site.handed_by is None or not (calling := outer.site):
            return True
        is_helper = site.op.function in self._calls.targets(site.handed_by)
        return not is_helper or calling.op is site.handed_by


_ENDS = (Is.PARAM, Is.ITERATE, Is.CARRY)


def _may_vary(op: Op, route: Route) -> bool:
    if op.kind == Is.PARAM:
        return op.index in route.varying
    return bool(route.depth or route.loop is None or route.loop.holds(op))


def _start(function: Function, unit: str, reason: str, is_proved: bool = False) -> Route:
    level = {"epoch": Level.EPOCH, "metric computation": Level.EPOCH, "item": Level.ITEM}.get(
        unit, Level.STEP
    )
    varying = frozenset(it.index for it in function.parameters[function.head.owner >= 0 :])
    return Route(
        level, unit, reason, is_proved and level == Level.STEP, entry=function, varying=varying
    )

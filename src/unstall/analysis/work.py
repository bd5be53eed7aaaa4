"""What one round of a loop, or one call of a function, gets done."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from unstall.analysis.guards import Guard
from unstall.analysis.ir import In, Is, Op, Region
from unstall.analysis.loops import Loop, Pace
from unstall.analysis.program import Function
from unstall.frameworks.schema import Trait

if TYPE_CHECKING:
    from unstall.analysis.heat import Route
    from unstall.analysis.hub import Analysis

DEEPEST_CALL = 4
"""A loop is judged by its work to this depth, so it cannot know of a step loop further in."""


class Work(NamedTuple):
    """What a body does each time that it runs, calls included."""

    traits: frozenset[Trait] = frozenset()
    """Of every call that it can reach, however deep in loops and branches."""
    optimises: bool = False
    runs_model: bool = False
    always_loops_over_steps: bool = False
    can_loop_over_steps: bool = False


class Works:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._work: dict[Region, Work] = {}
        self._depth = 0

    def of_loop(self, loop: Loop) -> Work:
        return self._work_in(loop.function, loop.region)

    def of_function(self, function: Function) -> Work:
        return self._work_in(function, function.regions[0])

    def of_round(self, route: Route) -> Work:
        if route.loop:
            return self.of_loop(route.loop)
        return self.of_function(route.entry) if route.entry else Work()

    def _work_in(self, function: Function, body: Region) -> Work:
        if body in self._work:
            return self._work[body]
        if self._depth > DEEPEST_CALL:
            return Work()
        self._work[body] = Work()  # recursion
        self._depth += 1
        try:
            parts = list(self._parts_of_work(function, body))
        finally:
            self._depth -= 1
        self._work[body] = Work(
            frozenset().union(*(part.traits for part in parts)),
            any(part.optimises for part in parts),
            any(part.runs_model for part in parts),
            any(part.always_loops_over_steps for part in parts),
            any(part.can_loop_over_steps for part in parts),
        )
        return self._work[body]

    def _parts_of_work(self, function: Function, body: Region) -> Iterator[Work]:
        for call in function.calls:
            if body.holds(call):
                work = self._of_call(call)
                if any(work[1:]):
                    yield self._as_seen_from(body, call, work)
                elif work.traits:
                    yield work

    def _of_call(self, call: Op) -> Work:
        calls = self._analysis.calls
        traits, callee = calls.traits(call), calls.callee(call)
        if calls.runs_model(call):
            return Work(traits, runs_model=callee.name != "keras.Layer")
        if callee.compiled_by:
            return Work(traits, runs_model=True)
        if Trait.TRAINS in traits and not self._is_one_pass(call):
            return Work(traits, always_loops_over_steps=True, can_loop_over_steps=True)
        if Trait.OPTIMISES in traits:
            return Work(traits, optimises=True)
        if Trait.RUNS_SESSION in traits or Trait.RUNS_MODEL in traits:
            return Work(traits, runs_model=True)
        inner = [self.of_function(f) for f in calls.targets(call)[:3]]
        busiest = max(inner, key=lambda work: work[1:], default=Work())
        return busiest._replace(traits=traits.union(*(work.traits for work in inner)))

    def _is_one_pass(self, fit: Op) -> bool:
        """Agents call `fit(x, y, epochs=1)` on one sample, as a step."""
        epochs = fit.argument(None, "epochs", "nb_epoch")
        return epochs is not None and epochs.kind == Is.CONST and epochs.name == 1

    def _as_seen_from(self, body: Region, call: Op, work: Work) -> Work:
        """Work behind an interval is no part of a round. Work in an inner loop is that loop's."""
        function = call.function
        for region in function.around(call):
            if region is body:
                break
            if region.kind in In.LOOPS:
                if self._analysis.loops.pace(Loop(function, region)) in (Pace.STEP, Pace.EPOCH):
                    work = Work(work.traits, always_loops_over_steps=True, can_loop_over_steps=True)
            elif region.kind in (*In.BRANCHES, In.FAILURE):
                guard = self._analysis.guards.of(function, region)
                if guard.value > Guard.INTERVAL.value:
                    return Work(work.traits)
                if guard == Guard.INTERVAL:
                    work = Work(work.traits, optimises=work.optimises)
                elif not region.implied:
                    work = work._replace(always_loops_over_steps=False)
        return work

"""What one round of a loop, or one call of a function, gets done."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from unstall.analysis.heat.guards import Guard, Guards
from unstall.analysis.link.program import Function, Loop, Op
from unstall.analysis.lower.ir import In, Is, Mark, Region
from unstall.analysis.solver import Solver
from unstall.analysis.values.evaluation import Values
from unstall.frameworks import arrays, python
from unstall.frameworks.schema import WORK_TRAITS, Trait


class Work(NamedTuple):
    """What a body does each time that it runs, calls included. No variable's name affects it."""

    traits: frozenset[Trait] = frozenset()
    """Of every call that it can reach, however deep in loops and branches."""
    optimises: bool = False
    runs_model: bool = False
    always_loops_over_steps: bool = False
    can_loop_over_steps: bool = False

    @property
    def is_step(self) -> bool:
        return self.optimises or self.runs_model


_NOTHING = Work()


def _together(*parts: Work) -> Work:
    traits, *flags = zip(_NOTHING, *parts, strict=True)
    return Work(frozenset().union(*traits), *map(any, flags))


class Works:
    def __init__(
        self, solver: Solver, values: Values, guards: Guards, has_steps: Callable[[Loop], bool]
    ) -> None:
        self._values, self._calls, self._guards, self._has_steps = (
            values,
            values.calls,
            guards,
            has_steps,
        )
        self.of_loop = solver.summary(self._work_in, _NOTHING, _together)

    def of_function(self, function: Function) -> Work:
        return self.of_loop(Loop(function, function.regions[0]))

    def _work_in(self, body: Loop) -> Work:
        parts = []
        for call in body.calls:
            work = self.of_call(call)
            if work != _NOTHING:
                parts.append(self._as_seen_from(body.region, call, work) if any(work[1:]) else work)
        return _together(*parts)

    def of_call(self, call: Op) -> Work:
        calls = self._calls
        if call.method and not self._may_matter(call):
            return _NOTHING
        traits, callee = calls.traits(call) & WORK_TRAITS, calls.callee(call)
        if calls.runs_model(call):
            return Work(traits, runs_model=callee.name != "keras.Layer")
        if Trait.TRAINS in traits and not _is_one_pass(call):
            return Work(traits, always_loops_over_steps=True, can_loop_over_steps=True)
        if Trait.OPTIMISES in traits:
            return Work(traits, optimises=True)
        if callee.compiled_by or Trait.RUNS_SESSION in traits or Trait.RUNS_MODEL in traits:
            return Work(traits, runs_model=True)
        inner = [self.of_function(it) for it in calls.targets(call)]
        busiest = max(inner, key=lambda work: work[1:], default=_NOTHING)
        return busiest._replace(traits=traits.union(*(work.traits for work in inner)))

    def _may_matter(self, call: Op) -> bool:
        """Most method calls, such as `x.view(...)`, are ruled out whatever their receiver."""
        links, method = self._values.links, call.method
        if method in _PLAIN_METHODS and not links.classes.is_self(call.arg(0).arg(0)):
            return False
        return bool(
            links.facts.may_have(method, _WORK_TRAITS)
            or links.program.modules_defining(method)
            or links.program.modules_mentioning(Mark.STORE + method)
            or links.program.modules_mentioning(Mark.BOUND + method)
        )

    def _as_seen_from(self, body: Region, call: Op, work: Work) -> Work:
        """Work behind an interval is no part of a round. Work in an inner loop is that loop's."""
        function = call.function
        for region in function.around(call):
            if region is body:
                break
            if region.kind in In.LOOPS:
                if self._has_steps(Loop(function, region)):
                    work = Work(work.traits, always_loops_over_steps=True, can_loop_over_steps=True)
            elif region.kind in (*In.BRANCHES, In.FAILURE):
                guard = self._guards.of(function, region).unnamed
                if guard > Guard.INTERVAL:
                    return Work(work.traits)
                if guard == Guard.INTERVAL:
                    work = Work(work.traits, optimises=work.optimises)
                elif not region.implied:
                    work = work._replace(always_loops_over_steps=False)
        return work


_WORK_TRAITS = tuple(WORK_TRAITS)
_PLAIN_METHODS = (
    python.PURE_METHODS
    | arrays.SHARE_MEMORY
    | arrays.SAME_NUMBER
    | arrays.COMPUTING
    | {"pop", "append", "copy", "clone"}
) - {"eval", "merge", "solve", "normalize", "pad", "add", "inverse"}


def _is_one_pass(fit: Op) -> bool:
    """Agents call `fit(x, y, epochs=1)` on one sample, as a step."""
    epochs = fit.argument(None, "epochs", "nb_epoch")
    return epochs is not None and epochs.kind == Is.CONST and epochs.name == 1

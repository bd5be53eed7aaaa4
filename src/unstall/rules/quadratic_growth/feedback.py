"""Whether the result of a join is fed back into it, with nothing else needing the whole."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from unstall.analysis.graphs import closure
from unstall.analysis.heat.guards import Guard
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.expressions import expression, place, root
from unstall.analysis.link.program import Loop, Op
from unstall.analysis.lower.ir import In, Is
from unstall.frameworks import arrays
from unstall.rules.context import Code

_SIZES = {*arrays.DESCRIPTIONS, "isinstance", "empty"}


class Growth(NamedTuple):
    name: str
    join: Op
    loop: Loop | None = None
    """The loop that carries a variable round."""
    store: Op | None = None
    """The store to an attribute, entry or global, which lasts from any round to the next."""


def _merged_into(op: Op) -> list[Op]:
    return list(closure([op], lambda current: [u for u in current.users if u.kind == Is.PHI]))


def _merged_from(op: Op) -> list[Op]:
    return list(closure([op], lambda current: current.operands if current.kind == Is.PHI else ()))


class Feedback:
    def __init__(self, code: Code) -> None:
        self._code = code

    def may_return(self, join: Op) -> bool:
        """A quick test that needs no names resolved: the result goes somewhere that lasts."""
        lasting = (Is.CARRY, Is.RETURN, *Is.STORES)
        return any(user.kind in lasting for op in _merged_into(join) for user in op.users)

    def of(self, join: Op, operand: Op) -> Growth | None:
        pending = [(join, operand)]
        for each in closure(pending, lambda it: self._in_callers(*it)):
            is_settled, growth = self._in_function(*each)
            if is_settled and (growth or each == pending[0]):
                return growth
        return None

    def _in_function(self, join: Op, operand: Op) -> tuple[bool, Growth | None]:
        """Whether the result comes round to the operand here, and if so whether that is waste."""
        inputs, results = _merged_from(operand), _merged_into(join)
        for user in (user for result in results for user in result.users):
            if user.kind == Is.CARRY and user in inputs:
                loop = Loop(user.function, user.function.regions[user.region])
                is_read = self._is_read_whole([*inputs, *results], join, loop)
                is_bounded = loop.region.kind == In.WHILE and user in expression(loop.subject)
                return True, None if is_read or is_bounded else Growth(user.label, join, loop=loop)
            if user.kind in Is.STORES and any(place(user) == place(op) for op in inputs):
                same = [
                    op
                    for op in join.function.ops
                    if op.kind not in Is.STORES and place(op) == place(user)
                ]
                is_read = self._is_read_whole([*same, *results], join, None)
                is_read = is_read or self._is_owner_handed_on(user)
                return True, None if is_read else Growth(operand.spelling, join, store=user)
        return False, None

    def _in_callers(self, join: Op, operand: Op) -> Iterator[tuple[Op, Op]]:
        """A function that gives back a join of its parameter is a join at each of its calls."""
        inputs, results = _merged_from(operand), _merged_into(join)
        function, calls = join.function, self._code.calls
        parameter = next((op for op in inputs if op.kind == Is.PARAM), None)
        if parameter is None or self._is_read_whole(
            [*inputs, *results], join, None, may_return=True
        ):
            return
        is_returned = any(result in results for result in function.results)
        kept_as = {u.name for result in results for u in result.users if u.kind == Is.SET_ATTR}
        is_stored = function.name == "__init__" and bool(kept_as)
        for site in self._code.callers(function) if is_returned or is_stored else ():
            argument = calls.passed(site, parameter)
            loads = [op for op in site.op.users if op.kind == Is.ATTR and op.name in kept_as]
            yield from ((it, argument) for it in (loads if is_stored else [site.op]) if argument)

    def repeats(self, growth: Growth, route: Route) -> bool:
        """Whether this route is one along which the same accumulator keeps growing."""
        if route.level == Level.PARTS:
            return False
        if growth.store is None:
            return route.loop == growth.loop
        if route.unit in ("forward pass", "sample"):
            return False
        store = growth.store
        if store.kind == Is.SET_NAME:
            return True
        is_new = any(frame.name == "__init__" for frame in route.frames(store)[:-1])
        if is_new and self._is_on_self(store):
            return False  # each round constructs another object
        holder = store.operands[:-1]
        if store.kind == Is.SET_INDEX and route.depth and not self._is_on_self(store):
            return False  # the caller owns the container, and may use all of it each round
        invariance = self._code.invariance(route, store)
        is_fresh = any(route.loop and route.loop.holds(op) and op.kind == Is.CALL for op in holder)
        return not is_fresh and invariance.holds_for(*holder)

    def _is_owner_handed_on(self, store: Op) -> bool:
        """`data.x = cat(...)`, then `fit(data)` in the same round, which can read all of it."""
        loops = store.function.loops_around(store)
        if store.kind != Is.SET_ATTR or not loops or self._is_on_self(store):
            return False
        owner = store.arg(0)
        calls = (it for it in owner.users if it.kind == Is.CALL and it.args[0] != owner.index)
        return any(loops[0].holds(it) and not self._is_occasional(it, store) for it in calls)

    def _is_on_self(self, store: Op) -> bool:
        return self._code.classes.is_self(root(store.arg(0)))

    def _is_read_whole(
        self, holders: list[Op], join: Op, loop: Loop | None, *, may_return: bool = False
    ) -> bool:
        """Then each round costs as much as the copy does anyway, as in decoding or DenseNet."""
        for holder in holders:
            for user in holder.users:
                if user is join or user.index in join.args or user.kind in (Is.PHI, Is.CARRY):
                    continue
                if (loop and not loop.holds(user)) or (may_return and user.kind == Is.RETURN):
                    continue
                if not self._is_glance(user, holder) and not self._is_occasional(user, join):
                    return True
        return False

    def _is_glance(self, user: Op, holder: Op) -> bool:
        if user.kind in Is.STORES:
            return user.args[-1] == holder.index
        if user.kind == Is.CALL:
            return user.arg(0).spelling in _SIZES
        if user.kind == Is.INDEX:
            return user.arg(1).kind == Is.CONST
        return user.kind in (Is.COMPARE, Is.TEST) or (user.kind == Is.ATTR and user.name in _SIZES)

    def _is_occasional(self, use: Op, join: Op) -> bool:
        function = use.function
        return any(
            self._code.guards.of(function, region).unnamed not in (Guard.SETTING, Guard.ALWAYS)
            for region in function.around(use)
            if region.kind in In.BRANCHES and not region.holds(join) and not region.implied
        )

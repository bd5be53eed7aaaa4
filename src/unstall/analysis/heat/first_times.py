"""Branches that change what they test: lazy set-up, flags, deadlines and best scores."""

from __future__ import annotations

from unstall.analysis.effects.changes import Changes
from unstall.analysis.link.conditions import Test
from unstall.analysis.link.expressions import expression, place
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import In, Is, Mark, Region
from unstall.analysis.values.evaluation import Values


def _asked_attribute(op: Op) -> tuple[Op, str] | None:
    """The owner and the name in `hasattr(owner, "name")`, or in the like `getattr`."""
    is_lookup = op.kind == Is.CALL and op.arg(0).spelling in ("hasattr", "getattr")
    if is_lookup and len(op.args) > 2 and op.arg(2).kind == Is.CONST:
        return op.arg(1), str(op.arg(2).name)
    return None


class FirstTimes:
    def __init__(self, values: Values, changes: Changes) -> None:
        self._values, self._changes = values, changes

    def fills_cache(self, test: Test, region: Region) -> bool:
        op, operator = test.op, test.operator
        if test.is_for_none:
            subject, is_missing = op.arg(0), test.outcome
            if subject.kind in (Is.NAME, Is.CARRY):
                return is_missing
        elif operator in ("in", ""):
            subject, is_missing = op, not test.outcome
        else:  # `if self.loaded_path != path:`
            is_stale = operator in ("==", "is") and not test.outcome
            return is_stale and any(
                self._sets(it, region) for it in op.operands if it.kind in (Is.ATTR, Is.NAME)
            )
        asked = _asked_attribute(subject)
        if test.is_for_none and subject.kind == Is.ATTR:
            asked = subject.arg(0), subject.name
        if is_missing:
            return bool(asked and self._is_set_later(*asked)) or self._fills(
                list(expression(op)), region
            )
        if op.kind == Is.CARRY:
            return _reassigns(region, [op])
        return op.kind in (Is.ATTR, Is.NAME) and self._clears(op, region)

    def resets_itself(self, test: Test, region: Region) -> bool:
        """A counter that is reset, a deadline that is moved, a best that is beaten."""
        if test.operator not in ("==", "<", "<=", ">", ">="):
            return False
        parts = list(expression(test.op))
        compared = {place(part) for part in parts if part.kind in (Is.ATTR, Is.NAME, Is.INDEX)}
        if any(
            op.kind in Is.STORES and place(op) in compared for op in test.op.function.inside(region)
        ):
            return True
        return any(part.kind == Is.CARRY for part in parts) and _reassigns(region, parts)

    def _is_set_later(self, owner: Op, name: str) -> bool:
        stores = self._stores(owner, name)
        return any(store.function.name != "__init__" for store in stores)

    def _stores(self, owner: Op, name: str) -> list[Op]:
        classes = self._values.of(owner).classes
        return [op for cls in classes for op in self._values.members.stores(cls, name)]

    def _fills(self, parts: list[Op], region: Region) -> bool:
        tested = {place(part) for part in parts if part.kind != Is.CONST}
        tested |= {
            (name, *place(owner)) for owner, name in filter(None, map(_asked_attribute, parts))
        }
        for op in parts[0].function.inside(region):
            if op.kind in (Is.SET_ATTR, Is.SET_NAME) and place(op) in tested:
                return True
            filled = (
                op.arg(0)
                if op.kind == Is.SET_INDEX
                else op.receiver
                if op.method in ("add", "append")
                else None
            )
            if filled and place(filled) in tested:
                return True
        held = (it for it in parts if it.kind in (Is.ATTR, Is.NAME))
        return _reassigns(region, parts) or any(self._call_sets(it, region) for it in held)

    def _sets(self, tested: Op, region: Region) -> bool:
        stores = (
            it for it in tested.function.inside(region) if it.kind in (Is.SET_ATTR, Is.SET_NAME)
        )
        return any(place(it) == place(tested) for it in stores) or self._call_sets(tested, region)

    def _clears(self, flag: Op, region: Region) -> bool:
        stores = (
            it for it in flag.function.inside(region) if it.kind in (Is.SET_ATTR, Is.SET_NAME)
        )
        if any(place(it) == place(flag) and it.arg(-1).kind == Is.CONST for it in stores):
            return True
        return self._call_sets(flag, region, only_flags=True)

    def _call_sets(self, tested: Op, region: Region, *, only_flags: bool = False) -> bool:
        """`self.load()` behind `if not self.model`, where `load` in the end sets `self.model`."""
        function, calls = tested.function, self._values.calls
        if tested.kind == Is.NAME:
            is_set = bool(function.module.mentions(Mark.STORE + tested.name))
        else:
            later = (
                it
                for it in self._stores(tested.arg(0), tested.name)
                if it.function.name != "__init__"
            )
            is_set = any(it.arg(1).kind == Is.CONST or not only_flags for it in later)
        owner = tested.arg(0) if tested.args else None
        inside = (it for it in function.inside(region) if it.kind == Is.CALL) if is_set else ()
        own = (it for it in inside if it.receiver in (None, owner))
        return any(self._changes.sets((f, tested.name)) for it in own for f in calls.targets(it))


def _reassigns(region: Region, parts: list[Op]) -> bool:
    """Whether this branch, and not its opposite, gives a tested variable a new value."""
    for part in parts:
        if part.kind in (Is.CARRY, Is.BINARY, Is.PHI) and part.label:
            for user in part.users:
                is_merge = user.kind == Is.PHI and user.label == part.label
                if is_merge and user.line == region.line and not region.implied:
                    return (user.args[0] != part.index) == (region.kind == In.THEN)
                is_next_round = user.kind == Is.CARRY and region.implied
                if is_next_round and any(map(region.holds, user.operands)):
                    return True
    return False

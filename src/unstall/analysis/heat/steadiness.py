"""Whether the objects that an expression reads stay as they are while other code runs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from unstall.analysis.effects.changes import Changes, wholes
from unstall.analysis.link.expressions import callee_name, place
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.values.evaluation import Values
from unstall.frameworks import arrays, python, tables

_Place = tuple[object, ...]
_READING = arrays.COMPUTING | python.PURE_METHODS | tables.SIGNS_OF_A_TABLE
_RESIZING = ("append", "pop", "remove", "add", "discard")


class Touched(NamedTuple):
    """What some operations may change."""

    places: frozenset[_Place]
    resized: frozenset[_Place]
    """Containers that only gain or lose an item."""
    names: frozenset[str]

    def holds(self, op: Op) -> bool:
        is_named = op.kind in (Is.ATTR, Is.NAME) and op.name in self.names
        return place(op) in self.places or (is_named and not self.resizes(op))

    def resizes(self, op: Op) -> bool:
        return place(op) in self.resized


def touched_by(values: Values, changes: Changes, ops: Iterable[Op]) -> Touched:
    places, resized, ops = set[_Place](), set[_Place](), list(ops)
    for op in ops:
        changed = changes.changed_by(op)
        is_deletion = op.kind == Is.SET_INDEX and op.arg(2).kind == Is.OPAQUE
        if changed and (is_deletion or op.method in _RESIZING):
            resized.add(place(changed[0]))
            changed = [it.arg(0) for it in changed if it.kind in (Is.INDEX, Is.ITERATE, Is.UNPACK)]
        elif (
            op.kind == Is.CALL and not values.calls.targets(op) and callee_name(op) not in _READING
        ):
            changed = [*changed, *changes.exposed_by(op), *filter(None, [op.receiver])]
        elif op.kind == Is.SET_ATTR:
            changed = []  # the name tells which attribute
        for part in changed:
            owners = (it for it in wholes(part) if not values.links.classes.is_self(it))
            places.update(map(place, owners))
    return Touched(frozenset(places), frozenset(resized - places), changes.within(ops).names)

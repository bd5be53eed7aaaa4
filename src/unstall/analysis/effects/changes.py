"""What an operation may change, calls included. Rules and fixes both ask here."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from operator import or_
from typing import Any, NamedTuple

from unstall.analysis.graphs import closure
from unstall.analysis.link.expressions import root, totals
from unstall.analysis.link.program import Function, Op
from unstall.analysis.lower.ir import Is, Mark
from unstall.analysis.solver import Solver
from unstall.analysis.values.evaluation import Values
from unstall.analysis.values.lattice import Kind
from unstall.analysis.values.members import UNKNOWN_OWNER
from unstall.frameworks import arrays, python
from unstall.frameworks.schema import Trait

_PARTS = (Is.ATTR, Is.INDEX, Is.ITERATE, Is.UNPACK, Is.STAR)
_IMMUTABLE = (Kind.SCALAR, Kind.TEXT, Kind.NONE)


class Effects(NamedTuple):
    """A function's summary."""

    changed: frozenset[int] = frozenset()
    """The parameters whose objects it may change."""
    exposed: frozenset[int] = frozenset()
    """Those that it stores, or hands to code that cannot be read."""
    names: frozenset[str] = frozenset()
    """The attributes and outer variables that it may set, or whose objects it may change."""
    is_repeatable: bool = True
    """It draws no random number, reads no stream or clock, and prints nothing."""


def _union(*parts: Effects) -> Effects:
    changed, exposed, names, repeatable = zip(Effects(), *parts, strict=True)
    union = frozenset[Any]().union
    return Effects(union(*changed), union(*exposed), union(*names), all(repeatable))


def wholes(op: Op) -> Iterator[Op]:
    """The object, and all that it may be a part or a view of."""

    def step(it: Op) -> list[Op]:
        if it.kind in _PARTS:
            return [it.arg(0)]
        if it.receiver and it.method in arrays.SHARE_MEMORY:
            return [it.receiver]
        if it.kind == Is.CALL and it.arg(0).spelling in ("enumerate", "zip", "reversed"):
            return it.positional
        return it.operands if it.kind in Is.MERGES else []

    return closure([op], step)


class Changes:
    def __init__(self, solver: Solver, values: Values) -> None:
        self._values, self._calls = values, values.calls
        self.of_function = solver.summary(self._of_function, Effects(), _union)
        self.totals = solver.summary(totals, {})
        self.sets = solver.summary(self._sets, False, or_)

    def _sets(self, key: tuple[Function, str]) -> bool:
        """Whether it assigns a global or an attribute, itself or through its object's methods."""
        function, name = key
        is_self, defined = self._values.links.classes.is_self, self._values.links.program
        own = (
            it
            for it in function.calls
            if (
                is_self(it.receiver)
                if it.receiver
                else defined.modules_defining(it.arg(0).spelling)
            )
        )
        return function.mentions(Mark.STORE + name) or any(
            self.sets((target, name)) for call in own for target in self._calls.targets(call)
        )

    def _of_function(self, function: Function) -> Effects:
        return self.within(function.ops)

    def changed_by(self, op: Op) -> list[Op]:
        """The objects that an operation is seen to change in place."""
        if op.kind in (Is.SET_ATTR, Is.SET_INDEX):
            return [op.arg(0)]
        if op.kind == Is.BINARY and op.name.endswith("="):
            return self._mutable([op.arg(0)])
        if op.kind != Is.CALL:
            return []
        if self._calls.targets(op):
            return self._passed(op, "changed")
        found = [op.argument(None, "out")]
        if op.receiver and not self._is_module(op.receiver):
            found += [op.receiver] if python.CHANGING_METHOD.fullmatch(op.method) else []
        elif python.CHANGING_FUNCTION.fullmatch(op.arg(0).spelling):
            found.append(op.argument(0))
        return self._mutable(filter(None, found))

    def exposed_by(self, op: Op) -> list[Op]:
        """The objects that it puts out of sight, where anything may happen to them."""
        if op.kind in Is.STORES:
            return self._mutable([op.arg(-1)])
        if op.kind != Is.CALL:
            return []
        if self._calls.targets(op):
            return self._passed(op, "exposed")
        return [] if self._is_trusted(op) else self._mutable(op.operands[1:])

    def within(self, ops: Iterable[Op]) -> Effects:
        """The effects of some of a function's operations."""
        changed, exposed, names = set[int](), set[int](), set[str]()
        inner: list[Effects] = []
        is_repeatable = True
        for op in ops:
            if op.kind in (Is.SET_ATTR, Is.SET_NAME):
                names.add(op.name)
            for whole in (it for part in self.changed_by(op) for it in wholes(part)):
                if whole.kind == Is.PARAM:
                    changed.add(whole.index)
                elif whole.kind in (Is.ATTR, Is.NAME):
                    names.add(whole.name)
            for part in self.exposed_by(op):
                exposed.update(it.index for it in wholes(part) if it.kind == Is.PARAM)
            if op.kind == Is.CALL:
                is_repeatable = is_repeatable and self._is_repeatable(op)
                inner += map(self.of_function, self._calls.targets(op))
        reached = _union(*inner)
        return Effects(
            frozenset(changed),
            frozenset(exposed),
            reached.names | names,
            is_repeatable and reached.is_repeatable,
        )

    def reaching(self, made: Op) -> list[Op]:
        """The operations that change an object, under any of its names."""
        aliases = set(self._values.links.aliases.of(made))
        users = (it for alias in aliases for user in alias.users for it in (user, *user.users))
        return [it for it in dict.fromkeys(users) if not aliases.isdisjoint(self.changed_by(it))]

    def only_computes(self, call: Op) -> bool:
        name = self._calls.name(call)
        return name.startswith(python.PURE_FUNCTIONS) or (
            call.method in python.PURE_METHODS and not self._calls.targets(call)
        )

    def _passed(self, call: Op, how: str) -> list[Op]:
        site, found = self._calls.site(call), []
        for target in self._calls.targets(call):
            for position in sorted(getattr(self.of_function(target), how)):
                parameter = target.ops[position]
                given = self._calls.passed(site, parameter)
                is_new = position == 0 and target.name == "__init__" and call.method != "__init__"
                if is_new or (given and given.function is not call.function):
                    continue
                is_called_object = position == 0 and site.is_bound
                found += (
                    [given] if given else [call.arg(0)] if is_called_object else call.operands[1:]
                )
        return self._mutable(found)

    def _mutable(self, ops: Iterable[Op]) -> list[Op]:
        kept = (it for it in ops if self._values.of(it).kind not in _IMMUTABLE)
        return [it for it in kept if not self._is_module(it)]

    def _is_module(self, op: Op) -> bool:
        """Or a name in one. A library object's attribute goes by an external name too."""
        kinds = (self._values.of(it).kind for it in (op, root(op)))
        return all(kind in (Kind.EXTERNAL, Kind.MODULE) for kind in kinds)

    def _is_trusted(self, call: Op) -> bool:
        """Python and the frameworks change an argument only where the name says so."""
        owner = self._calls.name(call).partition(".")[0]
        is_known = owner in sys.stdlib_module_names or owner in self._values.links.facts.roots
        is_plain = owner in (*Kind.CONTAINERS, Kind.TEXT, "file")
        is_read = owner == UNKNOWN_OWNER and call.method in python.PURE_METHODS
        return (
            is_known
            or is_plain
            or is_read
            or self._calls.runs_model(call)
            or self._calls.has(call, Trait.LOGS)
        )

    def _is_repeatable(self, call: Op) -> bool:
        name = self._calls.name(call) or call.arg(0).spelling
        return name.startswith("jax.") or not python.UNREPEATABLE.search(name)

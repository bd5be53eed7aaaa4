"""Where a value comes from and where it goes, while it stays the same object."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from unstall.analysis.ir import Is, Op
from unstall.analysis.lattice import Kind
from unstall.analysis.program import Function

if TYPE_CHECKING:
    from unstall.analysis.hub import Analysis

MERGES = (Is.PHI, Is.CARRY, Is.BOOL, Is.HINT, Is.ENTER)
_MOST_STEPS = 120
_MOST_CALLERS = 8


def closure(starts: Iterable[Op], step: Callable[[Op], Iterable[Op]]) -> Iterator[Op]:
    """The operations within reach of the starts, nearest first, up to a fixed number."""
    pending = list(starts)
    seen = set(pending)
    for count, op in enumerate(pending):
        yield op
        if count < _MOST_STEPS:
            for following in step(op):
                if following not in seen:
                    seen.add(following)
                    pending.append(following)


def place(op: Op) -> tuple[object, ...]:
    """A key that two loads of one variable or attribute share, within a function."""
    if op.kind in (Is.ATTR, Is.SET_ATTR):
        return (*place(op.arg(0)), op.name)
    if op.kind in (Is.INDEX, Is.SET_INDEX):
        return (*place(op.arg(0)), "[]", *place(op.arg(1)))
    if op.kind in (Is.NAME, Is.SET_NAME, Is.CONST):
        return (op.kind == Is.CONST, op.name)
    return (op,)


def is_used(op: Op) -> bool:
    """Whether anything reads the value, as opposed to just keeping it in a variable."""
    held = closure([op], lambda part: [user for user in part.users if user.kind in MERGES])
    return any(user.kind not in MERGES for part in held for user in part.users)


def root(op: Op) -> Op:
    """`a`, for `a.b[c].d`."""
    while op.kind in (Is.ATTR, Is.INDEX):
        op = op.arg(0)
    return op


class Flow:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    def sources(self, op: Op) -> list[Op]:
        """One step back: the operations that this one's value is simply a copy of."""
        analysis = self._analysis
        if op.kind in MERGES:
            return op.operands
        if op.kind == Is.NAME:
            return analysis.imports.definitions(op.function, op.name)
        if op.kind == Is.IMPORT:
            return analysis.imports.imported_definitions(op)
        if op.kind == Is.PARAM:
            sites = analysis.calls.callers(op.function)[:_MOST_CALLERS]
            return [found for site in sites if (found := analysis.calls.passed(site, op))]
        if op.kind == Is.ATTR:
            owner = analysis.values.of(op.arg(0))
            getters = analysis.members.of(owner, op.name).functions
            if getters and analysis.members.is_property(getters[0]):
                return [result for getter in getters for result in getter.results]
            return analysis.members.definitions(owner, op.name)
        if op.kind == Is.CALL:
            if analysis.calls.callee(op).kind == Kind.CLASS:
                return []
            targets = [f for f in analysis.calls.targets(op) if not f.head.is_generator]
            return [result for function in targets for result in function.results]
        if op.kind == Is.UNPACK:
            return self._parts(op.arg(0), op.name)
        if op.kind == Is.INDEX and op.arg(1).kind == Is.CONST:
            return self._parts(op.arg(0), op.arg(1).name)
        return []

    def _parts(self, container: Op, key: object) -> list[Op]:
        values, containers = self._analysis.values, self._analysis.containers
        value = values.of(container)
        if value.kind == Kind.TENSOR and container.kind == Is.CALL:  # a model's several outputs
            returned = map(values.of, self.sources(container))
            return [part for each in returned for part in containers.parts_at(each, key)]
        return containers.parts_at(value, key)

    def origins(self, op: Op) -> list[Op]:
        """The operations that made the value, as far back as it can be followed."""
        found = []

        def step(current: Op) -> list[Op]:
            sources = self.sources(current)
            if not sources and not (current.kind == Is.CONST and current.name is None):
                found.append(current)
            return sources

        for _ in closure([op], step):
            pass
        return found

    def aliases(self, op: Op) -> list[Op]:
        """The same object under other names: in this function, its class and its module."""
        return list(closure([op], self._renamings))

    def _renamings(self, op: Op) -> Iterator[Op]:
        function = op.function
        if op.label and function.body.bindings.get(op.label) == op.index:
            yield from self._variable_loads(function, op.label)
        for user in op.users:
            if user.kind in MERGES:
                yield user
            elif user.kind == Is.SET_ATTR and user.args[1] == op.index:
                yield from self.loads_after(user)
            elif user.kind == Is.SET_NAME:
                yield from self._variable_loads(function, user.name)

    def _variable_loads(self, function: Function, name: str) -> Iterator[Op]:
        for inner in function.module.mentioning(name):
            for op in inner.ops:
                if op.kind == Is.NAME and op.name == name:
                    definitions = self._analysis.imports.definitions(inner, name)
                    if any(definition.function is function for definition in definitions):
                        yield op

    def loads_after(self, store: Op) -> list[Op]:
        """The loads that can see an attribute's store: on `self`, those in the whole class."""
        classes = self._analysis.classes
        method = classes.enclosing_method(store.function)
        if not (method and method.owner and classes.is_self(store.arg(0))):
            key = place(store)
            return [op for op in store.function.of_kind(Is.ATTR) if place(op) == key]
        family = [*classes.lineage(method.owner), *classes.subclasses(method.owner)]
        return [
            op
            for module in dict.fromkeys(cls.module for cls in family)
            for function in module.mentioning(store.name)
            if (other := classes.enclosing_method(function)) and other.owner in family
            for op in function.ops
            if op.kind == Is.ATTR and op.name == store.name and classes.is_self(op.arg(0))
        ]

    def destinations(self, op: Op) -> Iterator[Op]:
        """One step forward: the operations that hold this same value next, in any function."""
        calls = self._analysis.calls
        yield from self._renamings(op)
        for user in op.users:
            if user.kind == Is.RETURN:
                yield from (site.op for site in calls.callers(op.function)[:_MOST_CALLERS])
            elif user.kind == Is.CALL and user.args[0] != op.index:
                yield from calls.receiving(user, op)

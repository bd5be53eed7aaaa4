"""The other names of an object: in its function, its class and its module."""

from __future__ import annotations

from collections.abc import Iterator

from unstall.analysis.graphs import closure
from unstall.analysis.link.classes import Classes
from unstall.analysis.link.expressions import place
from unstall.analysis.link.imports import Imports
from unstall.analysis.link.program import Function, Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.solver import Solver


class Aliases:
    def __init__(self, solver: Solver, imports: Imports, classes: Classes) -> None:
        self._imports, self._classes = imports, classes
        self.handling = solver.summary(self._handling, [])

    def of(self, op: Op) -> Iterator[Op]:
        return closure([op], self.next_names)

    def next_names(self, op: Op) -> Iterator[Op]:
        function = op.function
        if op.label and function.body.bindings.get(op.label) == op.index:
            yield from self._variable_loads(function, op.label)
        for user in op.users:
            if user.kind in Is.MERGES:
                yield user
            elif user.kind == Is.SET_ATTR and user.args[1] == op.index:
                yield from self.loads_after(user)
            elif user.kind == Is.SET_NAME:
                yield from self._variable_loads(function, user.name)

    def _handling(self, source: Op) -> list[Op]:
        """The method calls and stores by key that reach an object from where it was made."""
        found = []
        for alias in self.of(source):
            for user in alias.users:
                if user.kind == Is.SET_INDEX and user.args[0] == alias.index:
                    found.append(user)
                elif user.kind == Is.ATTR:
                    found += [call for call in user.users if call.receiver is alias]
        return found

    def _variable_loads(self, function: Function, name: str) -> Iterator[Op]:
        for inner in function.module.mentioning(name):
            for op in inner.loads_of(name):
                if op.kind == Is.NAME:
                    definitions = self._imports.definitions(inner, name)
                    if any(definition.function is function for definition in definitions):
                        yield op

    def loads_after(self, store: Op) -> list[Op]:
        """The loads that can see an attribute's store: on `self`, those in the whole class."""
        classes = self._classes
        owner = classes.around(store.function)
        if not (owner and classes.is_self(store.arg(0))):
            key = place(store)
            return [op for op in store.function.loads_of(store.name) if place(op) == key]
        return classes.loads_on_self(
            [*classes.lineage(owner), *classes.subclasses(owner)], store.name
        )

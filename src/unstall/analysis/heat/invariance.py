"""Whether a value is the same each time that a route repeats it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from unstall.analysis.graphs import closure
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.expressions import place
from unstall.analysis.link.imports import Imports
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.values.evaluation import Values
from unstall.analysis.values.lattice import Kind
from unstall.frameworks import python
from unstall.frameworks.schema import Trait

_Inputs = Iterable[Op] | None
"""What a value varies with. None if it varies by itself."""


class Invariance:
    """Answers for one route. A frame is a function on it: 0 holds the costly call."""

    def __init__(self, values: Values, route: Route, op: Op, is_hopeful: bool) -> None:
        self._is_hopeful = is_hopeful
        """Only what is seen to change on the way counts, and not what may change elsewhere."""
        self._values, self._calls, self._route = values, values.calls, route
        self._sites = route.sites
        frames = [op.function, *(site.op.function for site in self._sites)]
        self._depths = {frame: depth for depth, frame in reversed(list(enumerate(frames)))}
        self._steady: set[Op] = set()

    def holds_for(self, *ops: Op) -> bool:
        pending, seen = list(ops), set(ops)
        while pending:
            inputs = self._inputs(pending.pop())
            if inputs is None:
                return False
            fresh = [it for it in inputs if it not in seen and it not in self._steady]
            seen.update(fresh)
            pending += fresh
        self._steady |= seen
        return True

    def varies(self, op: Op) -> bool:
        return not self.holds_for(op)

    def _inputs(self, op: Op) -> _Inputs:
        loop = self._route.loop
        if loop and op.function is loop.function and not loop.holds(op) and op.kind != Is.NAME:
            return ()
        if op.kind in (Is.ITERATE, Is.CARRY, Is.OPAQUE, Is.YIELD) or _is_update(op):
            return None
        if op.kind == Is.PARAM:
            return self._of_parameter(op)
        if op.kind == Is.NAME:
            definitions = self._values.links.imports.definitions(op.function, op.name)
            is_reassigned = any(user.kind == Is.SET_NAME for it in definitions for user in it.users)
            return (
                None if is_reassigned else [it for it in definitions if it.function in self._depths]
            )
        if op.kind == Is.CLOSURE:
            return captured(self._values.links.imports, op)
        more: _Inputs = ()
        if op.kind in (Is.ATTR, Is.INDEX):
            more = self._stored_in(op)
        elif op.kind == Is.CALL:
            more = self._of_call(op)
        filled = (
            it.arg(2) for it in op.users if it.kind == Is.SET_INDEX and it.args[0] == op.index
        )
        is_made = op.kind in (Is.LIST, Is.DICT, Is.CALL)
        return None if more is None else [*op.operands, *more, *(filled if is_made else ())]

    def _of_parameter(self, parameter: Op) -> _Inputs:
        depth = self._depths.get(parameter.function)
        if depth is None:
            return ()  # of a helper whose arguments are judged at its call
        is_self = self._values.links.classes.is_self(parameter)
        if depth >= len(self._sites):
            return () if is_self or self._route.level == Level.UNKNOWN else None
        site = self._sites[depth]
        if site.mapped_over and parameter.index == site.is_bound and not site.partial:
            return None
        if is_self and parameter.function.name == "__init__":
            return ()
        if argument := self._calls.passed(site, parameter):
            return [argument]
        if site.mapped_over or site.callback_unit:
            return () if is_self else None
        return site.op.operands

    @cached_property
    def _stores(self) -> Mapping[object, list[Op]]:
        """Those that a round makes on the way."""
        stores, loop = defaultdict(list), self._route.loop
        for frame in self._depths:
            for op in (*frame.of_kind(Is.SET_ATTR), *frame.of_kind(Is.SET_INDEX)):
                if not loop or frame is not loop.function or loop.holds(op):
                    stores[_slot(op)].append(op)
        return stores

    def _stored_in(self, load: Op) -> _Inputs:
        values = self._values
        on_the_way = self._stores.get(_slot(load), [])
        found = [store.arg(-1) for store in on_the_way]
        is_followed = load.kind == Is.ATTR and not self._is_hopeful
        for cls in values.of(load.arg(0)).classes if is_followed else ():
            for store in values.members.stores(cls, load.name):
                is_elsewhere = store.function.name != "__init__" and store not in on_the_way
                # An object is a part that is built late. Anything else may be new each time.
                if is_elsewhere and values.of(store.arg(1)).kind not in (
                    Kind.OBJECT,
                    Kind.INSTANCE,
                ):
                    parts = closure([store.arg(1)], lambda op: op.operands)
                    if any(
                        it.kind == Is.PARAM and not values.links.classes.is_self(it) for it in parts
                    ):
                        return None
                    found.append(store.arg(1))
        return found

    def _of_call(self, call: Op) -> _Inputs:
        calls, spelling = self._calls, call.arg(0).spelling
        is_drawn = spelling in python.DRAW_DATA or spelling.startswith(("sample_", "random_"))
        if is_drawn or calls.has(call, Trait.RANDOM, Trait.READS_CLOCK):
            return None
        if calls.callee(call).kind == Kind.FUNCTION and not self._is_hopeful:
            return [op for function in calls.targets(call) for op in function.results]
        if spelling in ("vars", "asdict") and call.positional:
            # `run(**vars(options))`, where each round sets one of the options.
            return [it.arg(1) for it in call.arg(1).users if it.kind == Is.SET_ATTR]
        is_lookup = call.method == "get" and len(call.args) > 1
        is_request = calls.name(call).startswith(("flask.request", "requests."))
        return None if is_request or (spelling in python.STATEFUL and not is_lookup) else ()


def _slot(op: Op) -> object:
    """An attribute or a named entry may be the same one under any owner."""
    key = None if op.name else op.arg(1).literal
    return op.name or (key if isinstance(key, str) else place(op))


def _is_update(op: Op) -> bool:
    return op.kind == Is.BINARY and op.name.endswith("=") and op.arg(0).kind in (Is.ATTR, Is.INDEX)


def within_closure(definition: Op) -> Iterator[Op]:
    """The operations of a function, and of those that it defines."""
    module = definition.function.module
    for it in closure([definition], lambda op: module.function(op.name).of_kind(Is.CLOSURE)):
        yield from module.function(it.name).ops


def captured(imports: Imports, definition: Op) -> list[Op]:
    """The values of enclosing functions that a closure reads."""
    ops = list(within_closure(definition))
    scopes = {op.function for op in ops}
    names = (op for op in ops if op.kind == Is.NAME)
    return [
        it
        for op in names
        for it in imports.definitions(op.function, op.name)
        if it.function not in scopes
    ]

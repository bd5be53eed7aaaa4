"""Whether a value is the same each time that a route repeats it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from unstall.analysis.flow import closure, place
from unstall.analysis.heat import Level, Route
from unstall.analysis.ir import Is, Op
from unstall.analysis.lattice import Kind
from unstall.frameworks.schema import Trait

if TYPE_CHECKING:
    from unstall.analysis.hub import Analysis

_STATEFUL = {
    *("next", "__next__", "input", "get", "pop", "popleft", "recv", "read", "readline", "sample"),
    *("get_nowait", "next_batch", "get_next", "step", "run", "download", "suggest"),
}
_STORES = (Is.SET_ATTR, Is.SET_INDEX)


class Invariance:
    """Answers for one route. A frame is a function on it: 0 holds the costly call."""

    def __init__(self, analysis: Analysis, route: Route, op: Op) -> None:
        self._analysis = analysis
        self._route = route
        self._frames = route.frames(op)
        self._known: dict[Op, bool] = {}

    def holds_for(self, *ops: Op) -> bool:
        return not any(map(self.varies, ops))

    def varies(self, op: Op) -> bool:
        if op not in self._known:
            self._known[op] = False  # a cycle passes through a CARRY, which varies in any case
            self._known[op] = self._judge(op)
        return self._known[op]

    def _judge(self, op: Op) -> bool:
        loop = self._route.loop
        if loop and op.function is loop.function and not loop.holds(op) and op.kind != Is.NAME:
            return False
        if op.kind in (Is.ITERATE, Is.CARRY, Is.OPAQUE, Is.YIELD):
            return True
        if op.kind == Is.PARAM:
            return self._parameter_varies(op)
        if op.kind == Is.NAME:
            return self._variable_varies(op)
        if op.kind == Is.CLOSURE:
            return any(map(self.varies, captured(self._analysis, op)))
        if op.kind in (Is.ATTR, Is.INDEX) and self._is_overwritten(op):
            return True
        if op.kind == Is.CALL and (self._is_stateful(op) or self._spills_changed_object(op)):
            return True
        if op.kind in (Is.LIST, Is.DICT, Is.CALL) and self._is_filled_with_varying(op):
            return True
        return any(map(self.varies, op.operands))

    def _parameter_varies(self, parameter: Op) -> bool:
        if parameter.function not in self._frames:
            return False  # of a helper whose arguments are judged at its call
        depth, sites = self._frames.index(parameter.function), self._route.sites
        is_self = self._analysis.classes.is_self(parameter)
        if depth >= len(sites):
            return not is_self and self._route.level != Level.UNKNOWN
        site = sites[depth]
        if site.mapped_over and parameter.index == site.is_bound and not site.partial:
            return True
        if is_self and parameter.function.name == "__init__":
            return False
        if argument := self._analysis.calls.passed(site, parameter):
            return self.varies(argument)
        if site.mapped_over or site.callback_unit:
            return not is_self
        return any(map(self.varies, site.op.operands))

    def _variable_varies(self, name: Op) -> bool:
        definitions = self._analysis.imports.definitions(name.function, name.name)
        is_reassigned = any(user.kind == Is.SET_NAME for op in definitions for user in op.users)
        return is_reassigned or any(
            self.varies(op) for op in definitions if op.function in self._frames
        )

    def _is_overwritten(self, load: Op) -> bool:
        analysis, loop = self._analysis, self._route.loop
        stores = []
        for frame in self._frames:
            ops = frame.inside(loop.region) if loop and frame is loop.function else frame.ops
            stores += [
                op
                for op in ops
                if op.kind in _STORES
                and (op.name == load.name if load.kind == Is.ATTR else place(op) == place(load))
            ]
        if load.kind == Is.ATTR:
            for cls in analysis.values.of(load.arg(0)).classes:
                for store in analysis.members.stores(cls, load.name):
                    is_elsewhere = store.function.name != "__init__" and store not in stores
                    if is_elsewhere and self._takes_input(store):
                        return True
        return any(_is_update(op.arg(-1)) or self.varies(op.arg(-1)) for op in stores)

    def _takes_input(self, store: Op) -> bool:
        """Whether a method that may run between rounds stores something new each time."""
        analysis, value = self._analysis, store.arg(1)
        if analysis.values.of(value).kind in (Kind.OBJECT, Kind.INSTANCE):
            return False  # a part that is built late
        return any(
            (part.kind == Is.PARAM and not analysis.classes.is_self(part))
            or _is_update(part)
            or self.varies(part)
            for part in closure([value], lambda op: op.operands)
        )

    def _is_stateful(self, call: Op) -> bool:
        analysis = self._analysis
        calls = analysis.calls
        if not calls.traits(call).isdisjoint((Trait.RANDOM, Trait.READS_CLOCK)):
            return True
        if call.arg(0).spelling.startswith(("sample_", "random_")):
            return True
        if calls.callee(call).kind == Kind.FUNCTION:
            results = (op for function in calls.targets(call) for op in function.results)
            return any(map(self.varies, results))
        is_lookup = call.method == "get" and len(call.args) > 1
        is_request = calls.name(call).startswith(("flask.request", "requests."))
        return is_request or (call.arg(0).spelling in _STATEFUL and not is_lookup)

    def _spills_changed_object(self, call: Op) -> bool:
        """`run(**vars(options))`, where each round sets one of the options."""
        if call.arg(0).spelling not in ("vars", "asdict") or not call.positional:
            return False
        stores = (user for user in call.arg(1).users if user.kind == Is.SET_ATTR)
        return any(self.varies(store.arg(1)) for store in stores)

    def _is_filled_with_varying(self, container: Op) -> bool:
        return any(
            user.kind == Is.SET_INDEX
            and user.args[0] == container.index
            and self.varies(user.arg(2))
            for user in container.users
        )


def _is_update(op: Op) -> bool:
    return op.kind == Is.BINARY and op.name.endswith("=")


def captured(analysis: Analysis, definition: Op) -> list[Op]:
    """The values of enclosing functions that a closure reads."""
    function = definition.function.module.function(definition.name)

    def step(op: Op) -> list[Op]:
        inner = op.function.module.function(op.name)
        return inner.of_kind(Is.CLOSURE)

    scopes = [op.function.module.function(op.name) for op in closure([definition], step)]
    return [
        value
        for scope in scopes
        for name in scope.of_kind(Is.NAME)
        for value in analysis.imports.definitions(scope, name.name)
        if value.function not in scopes and value.function is not function
    ]

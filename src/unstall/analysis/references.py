"""Finds where a function is run, by following every reference to it forward."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from unstall.analysis.calls import CallSite
from unstall.analysis.ir import Is, Op
from unstall.analysis.lattice import Kind, Value
from unstall.analysis.program import Class, Function, Module
from unstall.frameworks.schema import Trait

if TYPE_CHECKING:
    from unstall.analysis.hub import Analysis

_FEW_FILES = 10
_MOST_FILES = 30
_MANY_NEIGHBOURS = 150
_MOST_STEPS = 300
_CARRIERS = (
    *(Is.PHI, Is.CARRY, Is.BOOL, Is.HINT, Is.ENTER),
    *(Is.LIST, Is.TUPLE, Is.DICT, Is.INDEX, Is.ITERATE, Is.UNPACK),
)

Holds = Callable[[Value], bool]


class References:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._nearby_modules: dict[tuple[str, Module, Class | None], list[Module]] = {}

    def call_sites(self, function: Function) -> list[CallSite]:
        closure, owner = function.closure, function.owner
        if closure is None:
            return []
        if owner and function.name == "__init__":
            return [*self.constructions(owner), *self._super_calls(owner, function)]
        if owner and function.name == "__call__":
            made = [site.op for site in self.constructions(owner, any_subclass=True)]
            return self._follow(made, function, lambda value: self._is_instance(value, owner))

        def holds(value: Value) -> bool:
            return function in value.functions

        if not owner:
            return self._follow([closure], function, holds)
        if self._analysis.classes.hook(function) and function.name in ("forward", "call"):
            return []  # hot already, and named by every model
        members, values = self._analysis.members, self._analysis.values
        loads = [
            op
            for op in self.named(function.name, function, owner)
            if op.kind == Is.ATTR and holds(members.of(values.of(op.arg(0)), op.name))
        ]
        if members.is_property(function):
            return [CallSite(op, is_bound=True) for op in loads]
        return self._follow(loads, function, holds)

    def constructions(self, cls: Class, *, any_subclass: bool = False) -> list[CallSite]:
        """The calls that make the class, or a subclass that keeps its `__init__`."""
        classes = self._analysis.classes
        own = classes.member(cls, "__init__")
        sites = []
        for made in [cls, *classes.subclasses(cls)]:
            if any_subclass or classes.member(made, "__init__") is own:
                sites += self._follow([made.op], made.function, self._is_class(made))
        return list(dict.fromkeys(sites))

    def named(self, name: str, near: Function, owner: Class | None = None) -> Iterator[Op]:
        """The loads and imports of a name, wherever one could mean what is defined at `near`."""
        program = self._analysis.program
        for spelling in program.spellings([name]):
            modules = program.modules_mentioning(spelling)
            if self._is_common(spelling, len(modules)):
                key = (spelling, near.module, owner)
                if key not in self._nearby_modules:
                    self._nearby_modules[key] = self._nearby(spelling, near.module, owner)
                modules = self._nearby_modules[key]
            for module in modules:
                yield from self._loads(module, spelling)

    def _is_common(self, name: str, files: int) -> bool:
        """Then most of its uses mean something else, and reading them all would be slow."""
        if files <= _FEW_FILES:
            return False
        definitions = self._analysis.program.count_definitions(name)
        return files > _MOST_FILES or not 0 < definitions <= _FEW_FILES // 2

    def _nearby(self, name: str, home: Module, owner: Class | None) -> list[Module]:
        """Of the many files that use a name, those that are likely to mean this definition."""
        program = self._analysis.program
        close = [home]
        if owner:
            close += [cls.module for cls in self._analysis.classes.lineage(owner)]
        close += program.modules_in(home.directory)
        close += program.modules_mentioning(owner.name if owner else home.path.stem)
        if not owner and program.count_definitions(name) == 1:
            close += program.modules_mentioning(name)  # every use means it, so a sample will do
        using = (module for module in dict.fromkeys(close) if name in module.lowered.mentions)
        return list(islice(using, _MOST_FILES if len(close) < _MANY_NEIGHBOURS else _FEW_FILES))

    def _loads(self, module: Module, name: str) -> list[Op]:
        return [op for function in module.mentioning(name) for op in function.loads_of(name)]

    def _is_class(self, cls: Class) -> Holds:
        return lambda value: value.kind == Kind.CLASS and cls in value.classes

    def _is_instance(self, value: Value, cls: Class) -> bool:
        lineage = self._analysis.classes.lineage
        return value.kind == Kind.INSTANCE and any(cls in lineage(c) for c in value.classes)

    def _super_calls(self, owner: Class, init: Function) -> Iterator[CallSite]:
        calls = self._analysis.calls
        for subclass in self._analysis.classes.subclasses(owner):
            member = subclass.member("__init__")
            if member and member.kind == Is.CLOSURE:
                calls_in_init = subclass.module.function(member.name).calls_by_spelling
                for call in calls_in_init.get("__init__", ()):
                    if init in calls.callee(call).functions:
                        yield calls.site(call)

    def _follow(self, starts: list[Op], near: Function, holds: Holds) -> list[CallSite]:
        sites: list[CallSite] = []
        handed_by: dict[Op, Op | None] = dict.fromkeys(starts)
        pending = list(starts)
        for op in pending:
            if len(pending) > len(starts) + _MOST_STEPS:
                break
            for step in self._steps(op, near, holds):
                if isinstance(step, CallSite):
                    sites.append(step._replace(handed_by=handed_by[op]))
                elif step not in handed_by:
                    is_parameter = step.kind == Is.PARAM and step.function is not op.function
                    handed_by[step] = self._handing(op, step) if is_parameter else handed_by[op]
                    pending.append(step)
        return list(dict.fromkeys(sites))

    def _handing(self, argument: Op, parameter: Op) -> Op | None:
        calls = (user for user in argument.users if user.kind == Is.CALL)
        return next(
            (c for c in calls if parameter.function in self._analysis.calls.targets(c)), None
        )

    def _steps(self, op: Op, near: Function, holds: Holds) -> Iterator[Op | CallSite]:
        function = op.function
        is_visible = op.label and function.body.bindings.get(op.label) == op.index
        if is_visible and op.kind != Is.IMPORT:
            yield from self._loads_holding(op.label, function, near, holds)
        for user in op.users:
            if user.kind == Is.CALL:
                yield from self._into_call(user, op, holds)
            elif user.kind in _CARRIERS:
                yield user
            elif user.kind == Is.ATTR and user.name in ("get", "items", "values"):
                yield from user.users
            elif user.kind in (Is.SET_ATTR, Is.SET_NAME) and user.args[-1] == op.index:
                yield from self._loads_holding(user.name, function.module.top, function, holds)
            elif user.kind == Is.SET_INDEX and user.args[2] == op.index:
                yield user.arg(0)
            elif user.kind == Is.RETURN:
                yield from (site.op for site in self._analysis.calls.callers(function))

    def _loads_holding(self, name: str, scope: Function, near: Function, holds: Holds) -> list[Op]:
        analysis = self._analysis
        method = analysis.classes.enclosing_method(near)
        owner = method.owner if method else None
        loads = self._loads(scope.module, name) if scope.number else self.named(name, near, owner)
        return [op for op in loads if self._carries(analysis.values.of(op), holds)]

    def _carries(self, value: Value, holds: Holds) -> bool:
        if value.kind in Kind.CONTAINERS:
            return holds(self._analysis.containers.content(value))
        return holds(value)

    def _into_call(self, call: Op, op: Op, holds: Holds) -> Iterator[Op | CallSite]:
        analysis = self._analysis
        calls = analysis.calls
        if call.args[0] == op.index:
            if holds(calls.callee(call)):
                yield calls.site(call)
            return
        value = analysis.values.of(op)
        is_bound = value.is_bound or value.kind in (Kind.CLASS, Kind.INSTANCE)
        traits = calls.traits(call)
        if Trait.MAPS in traits and call.args[1] == op.index and len(call.args) > 2:
            yield CallSite(call, is_bound, value.partial, mapped_over=call.arg(2))
        elif Trait.WRAPS in traits or Trait.COMPILES in traits:
            yield call
        elif parameters := calls.receiving(call, op):
            yield from parameters
        elif call.method == "append" and call.receiver:
            yield call.receiver
        for keyword, argument in call.keywords.items():
            if argument is op and keyword in analysis.facts.callbacks:
                unit = analysis.facts.callbacks[keyword]
                yield CallSite(call, is_bound, value.partial, callback_unit=unit)

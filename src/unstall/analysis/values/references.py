"""Finds where a function is run, by following every reference to it forward."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from unstall.analysis.link.imports import Space
from unstall.analysis.link.links import Links
from unstall.analysis.link.program import Class, Function, Module, Op
from unstall.analysis.lower.ir import Is, Mark
from unstall.analysis.solver import Solver
from unstall.analysis.values.calls import Calls, CallSite
from unstall.analysis.values.containers import Containers
from unstall.analysis.values.lattice import Kind, Value, ValueOf
from unstall.analysis.values.members import Members
from unstall.frameworks.schema import Trait

_FEW_FILES = 10
"""An attribute that more files use is found from its owners: most uses mean something else."""
_HUB_FILES = 50
"""What a function is given, if more files use its name, is learnt from the nearest callers."""
_CARRIERS = {*Is.MERGES, Is.LIST, Is.TUPLE, Is.DICT, Is.INDEX, Is.ITERATE, Is.UNPACK}

Holds = Callable[[Value], bool]
_Found = TypeVar("_Found", Op, CallSite)


class _Trail(NamedTuple):
    holders: list[Op]
    sites: list[CallSite]


def _either(earlier: list[_Found], later: list[_Found]) -> list[_Found]:
    return list(dict.fromkeys(earlier + later))


class References:
    def __init__(
        self,
        solver: Solver,
        links: Links,
        of: ValueOf,
        members: Members,
        calls: Calls,
        containers: Containers,
    ) -> None:
        self._links, self._classes, self._of = links, links.classes, of
        self._members, self._calls, self._containers = members, calls, containers
        self.callers = solver.summary(self._callers, [], _either)
        self.givers = solver.summary(self._givers, [], _either)
        self._constructions = solver.summary(self._find_constructions, [], _either)
        self._loads = solver.summary(self._attribute_loads, [], _either)
        self._instances = solver.summary(self._find_instances, _Trail([], []))

    def _givers(self, function: Function) -> list[CallSite]:
        """The callers whose arguments tell what the parameters are. Heat comes from every one."""
        owner, mentioning = function.owner, self._links.program.modules_mentioning
        name = owner.name if owner and function.name in ("__init__", "__call__") else function.name
        if not (owner or not function.head.parent) or len(mentioning(name)) <= _HUB_FILES:
            return self.callers(function)
        near = mentioning(owner.name) if owner else []
        modules = dict.fromkeys([function.module, *(near if len(near) <= _FEW_FILES else ())])
        users = (it for module in modules for it in module.mentioning(name) if not it.is_test)
        named = (call for it in users for call in it.calls_by_spelling.get(name, ()))
        return [self._calls.site(it) for it in named if function in self._calls.targets(it)]

    def _callers(self, function: Function) -> list[CallSite]:
        """Tests do not count as callers of the code that they test."""
        sites = dict.fromkeys(self._call_sites(function))
        return [site for site in sites if site.op.function.is_test <= function.is_test]

    def _call_sites(self, function: Function) -> list[CallSite]:
        closure, owner, name = function.closure, function.owner, function.name

        def holds(value: Value) -> bool:
            return function in value.functions

        if closure is None or owner is None:
            return self._follow([closure] if closure else [], holds).sites
        if name == "__init__":
            return self._initialisations(owner, function)
        if name in ("forward", "call") and self._classes.hook(function):
            return []  # hot already, and named by every model
        if name == "__call__":
            return self._instances(owner).sites
        members, is_bound = self._members, self._classes.takes_self(function)
        ancestors = self._classes.lineage(owner)[1:]
        inherited = self._classes.loads_on_self(ancestors, name)
        loads = [
            op
            for op in self._loads((owner, name))
            if op in inherited or holds(members.of(self._of(op.arg(0)), op.name))
        ]
        if members.is_property(function):
            return [CallSite(op, is_bound=True) for op in loads]
        # A base class with many subclasses is not known to mean this one, but it can.
        overridden = [
            CallSite(it, is_bound) for op in inherited for it in op.users if it.method == name
        ]
        return self._follow(loads, holds).sites + overridden

    def _initialisations(self, cls: Class, init: Function) -> list[CallSite]:
        classes, calls, sites = self._classes, self._calls, []
        for made in [cls, *classes.subclasses(cls)]:
            member = classes.member(made, "__init__")
            if member is init.closure:
                sites += self._constructions(made)
            elif member and member.kind == Is.CLOSURE:
                inner = member.function.module.function(member.name).calls_by_spelling
                chained = inner.get("__init__", ())
                sites += [calls.site(it) for it in chained if init in calls.callee(it).functions]
        return sites

    def _find_constructions(self, cls: Class) -> list[CallSite]:
        return self._follow([cls.op], lambda it: it.kind == Kind.CLASS and cls in it.classes).sites

    def _related(self, cls: Class) -> list[Class]:
        """The classes that an instance of this one can go by."""
        classes = self._classes
        narrow = (it for it in classes.lineage(cls)[1:] if classes.descendants(it) is not None)
        return [cls, *classes.subclasses(cls), *narrow]

    def _find_instances(self, cls: Class) -> _Trail:
        made, related = [cls, *self._classes.subclasses(cls)], dict.fromkeys(self._related(cls))
        starts = [site.op for it in made for site in self._constructions(it)]
        for name in dict.fromkeys(it.name for it in related):
            for module in self._links.program.modules_mentioning(Mark.HINTED + name):
                for function in module.mentioning(Mark.HINTED + name):
                    starts += [it for it in function.parameters if name in "".join(it.name[-1:])]
        return self._follow(
            starts,
            lambda it: it.kind == Kind.INSTANCE and not related.keys().isdisjoint(it.classes),
        )

    def _attribute_loads(self, key: tuple[Class, str]) -> list[Op]:
        """Every load that can mean this attribute of the class or of its instances."""
        owner, name = key
        classes, mentioning = self._classes, self._links.program.modules_mentioning
        modules = mentioning(name)
        named = (mentioning(it.name) for it in self._related(owner))
        if len(modules) <= _FEW_FILES or len(modules) <= sum(map(len, named)):
            return [op for it in modules for op in _loads(it, name) if op.kind == Is.ATTR]
        heirs = classes.descendants(owner)
        if heirs is None:
            users = (it for module in modules for it in module.classes_using(name))
            heirs = [it for it in users if owner in classes.lineage(it)]
        family = dict.fromkeys([*classes.lineage(owner), *heirs])
        holders = [*self._instances(owner).holders, *self._global_loads(owner.module, owner.name)]
        inner = (it.module.function(n) for it in heirs for n in it.module.using(name, it))
        holders += [it for function in inner for it in function.calls_by_spelling.get("super", ())]
        uses = (user for holder in holders for user in holder.users)
        return classes.loads_on_self(family, name) + [
            it for it in uses if it.kind == Is.ATTR and it.name == name
        ]

    def _global_loads(self, home: Module, name: str) -> Iterator[Op]:
        """The loads of a top-level name: in its file, and wherever it or its module is imported."""
        program, ends = self._links.program, self._links.imports.ends
        spellings = program.spellings([name])
        marks = [Mark.IMPORTED + it for it in (*spellings, *home.location.split("/"))]
        for spelling in spellings:
            users = program.modules_mentioning(spelling)
            if len(users) > _FEW_FILES:
                importers = (program.modules_mentioning(it) for it in (*marks, Mark.STAR_IMPORT))
                near = {home}.union(*importers)
                users = [it for it in users if it in near]
            for op in (op for module in users for op in _loads(module, spelling)):
                if op.kind != Is.ATTR or any(isinstance(it, Space) for it in ends(op.arg(0))):
                    yield op

    def _follow(self, starts: list[Op], holds: Holds) -> _Trail:
        sites: list[CallSite] = []
        handed_by: dict[Op, Op | None] = dict.fromkeys(starts)
        pending = list(handed_by)
        for op in pending:
            for step in self._steps(op, holds, handed_by[op]):
                if isinstance(step, CallSite):
                    sites.append(step._replace(handed_by=handed_by[op]))
                elif step not in handed_by:
                    is_parameter = step.kind == Is.PARAM and step.function is not op.function
                    handed_by[step] = self._handing(op, step) if is_parameter else handed_by[op]
                    pending.append(step)
        return _Trail(pending, sites)

    def _handing(self, argument: Op, parameter: Op) -> Op | None:
        calls = (user for user in argument.users if user.kind == Is.CALL)
        return next((c for c in calls if parameter.function in self._calls.targets(c)), None)

    def _steps(self, op: Op, holds: Holds, handed_by: Op | None) -> Iterator[Op | CallSite]:
        function = op.function
        is_visible = op.label and function.body.bindings.get(op.label) == op.index
        if is_visible and op.kind != Is.IMPORT:
            yield from self._variable_loads(function, op.label, holds)
        for user in op.users:
            if user.kind == Is.CALL:
                yield from self._into_call(user, op, holds)
            elif user.kind in _CARRIERS:
                yield user
            elif user.kind == Is.ATTR and user.name in ("get", "items", "values"):
                yield from user.users
            elif user.kind == Is.ATTR:
                yield from (it for it in user.users if self._calls.has(it, Trait.MOVES))
            elif user.kind == Is.SET_NAME:
                yield from self._variable_loads(function.module.top, user.name, holds)
            elif user.kind == Is.SET_ATTR and user.args[1] == op.index and self._carries(op, holds):
                owners = self._of(user.arg(0)).classes
                loads = [it for cls in owners for it in self._loads((cls, user.name))]
                loads = loads or self._links.aliases.loads_after(user)
                yield from (it for it in loads if self._carries(it, holds))
            elif user.kind == Is.SET_INDEX and user.args[2] == op.index:
                yield user.arg(0)
            elif (
                user.kind == Is.RETURN and handed_by and function in self._calls.targets(handed_by)
            ):
                yield handed_by
            elif user.kind == Is.RETURN:
                yield from (site.op for site in self.callers(function))

    def _variable_loads(self, scope: Function, name: str, holds: Holds) -> list[Op]:
        if scope.number:
            loads = (it for it in _loads(scope.module, name) if it.kind == Is.NAME)
            return [op for op in loads if self._carries(op, holds)]
        return [op for op in self._global_loads(scope.module, name) if self._carries(op, holds)]

    def _carries(self, op: Op, holds: Holds) -> bool:
        value = self._of(op)
        return holds(self._containers.content(value) if value.kind in Kind.CONTAINERS else value)

    def _into_call(self, call: Op, op: Op, holds: Holds) -> Iterator[Op | CallSite]:
        calls, callbacks = self._calls, self._links.facts.callbacks
        if call.args[0] == op.index:
            if holds(calls.callee(call)):
                yield calls.site(call)
            return
        value = self._of(op)
        is_bound = value.is_bound or value.kind in (Kind.CLASS, Kind.INSTANCE)
        traits = calls.traits(call)
        if Trait.MAPS in traits and call.args[1] == op.index and len(call.args) > 2:
            yield CallSite(call, is_bound, value.partial, mapped_over=call.arg(2))
        elif Trait.APPLIES in traits and call.args[1] == op.index and call.receiver:
            yield CallSite(call, is_bound, value.partial, mapped_over=call.receiver)
        elif Trait.WRAPS in traits or Trait.COMPILES in traits:
            yield call
        elif parameters := calls.receiving(call, op):
            yield from parameters
        elif call.method == "append" and call.receiver:
            yield call.receiver
        for keyword in call.name:
            if keyword in callbacks and call.argument(None, keyword) is op:
                yield CallSite(call, is_bound, value.partial, callback_unit=callbacks[keyword])


def _loads(module: Module, name: str) -> list[Op]:
    return [op for function in module.mentioning(name) for op in function.loads_of(name)]

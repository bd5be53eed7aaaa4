"""What a call invokes, and which argument meets which parameter."""

from __future__ import annotations

from typing import NamedTuple

from unstall.analysis.link.links import Links
from unstall.analysis.link.program import Function, Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.solver import Solver
from unstall.analysis.values.lattice import UNKNOWN, Kind, Value, ValueOf
from unstall.analysis.values.members import UNKNOWN_OWNER, Members
from unstall.analysis.values.types import Types
from unstall.frameworks.schema import Trait
from unstall.frameworks.tensorflow import TAKE_SESSIONS

_NO_TRAITS: frozenset[Trait] = frozenset()
_OPERATIONS_OF_MODELS = ("__call__", "forward", "call", "hybrid_forward")


class _Callee(NamedTuple):
    value: Value = UNKNOWN
    name: str = ""
    traits: frozenset[Trait] = _NO_TRAITS


class CallSite(NamedTuple):
    """A place that runs a function: a call, a property's load, or a call that is handed it."""

    op: Op
    is_bound: bool = False
    partial: Op | None = None
    mapped_over: Op | None = None
    """The iterable whose every element the function is called with."""
    handed_by: Op | None = None
    """The call that passed the function to the code that runs it here."""
    callback_unit: str = ""
    """What each call stands for, where a framework calls it over and over."""


class Calls:
    def __init__(
        self, solver: Solver, links: Links, of: ValueOf, members: Members, types: Types
    ) -> None:
        self._links, self._facts, self._of = links, links.facts, of
        self._members, self._types = members, types
        self._callee = solver.summary(self._resolve, _Callee())

    def callee(self, call: Op) -> Value:
        return self._callee(call).value

    def name(self, call: Op) -> str:
        """The callee's qualified name: `?.method` if the receiver is unknown, else maybe ""."""
        return self._callee(call).name if call.kind == Is.CALL else ""

    def traits(self, call: Op) -> frozenset[Trait]:
        return self._callee(call).traits if call.kind == Is.CALL else _NO_TRAITS

    def has(self, call: Op, *traits: Trait) -> bool:
        """Whether it has any of these. A call that is spelled otherwise is not even resolved."""
        if call.kind != Is.CALL:
            return False
        if (method := call.method) and not self._facts.may_have(method, traits):
            return False
        return not self._callee(call).traits.isdisjoint(traits)

    def _resolve(self, call: Op) -> _Callee:
        op = call.arg(0)
        if op.kind == Is.ATTR:
            value = self._members.of(self._of(op.arg(0)), op.name)
            if self._members.getters(value):
                value = self._of(op)
        else:
            value = self._of(op)
        name = self._name(value, op)
        is_unknown = name.startswith(UNKNOWN_OWNER)
        if is_unknown and op.name in TAKE_SESSIONS and self._takes_session(call):
            return _Callee(value, name := TAKE_SESSIONS[op.name], self._facts.traits(name))
        in_project = value.kind != Kind.EXTERNAL and not is_unknown
        return _Callee(value, name, self._facts.traits(name, in_project=in_project))

    def _takes_session(self, call: Op) -> bool:
        """A feed, or a session as the first argument, tells what an unknown receiver is."""
        if "tensorflow" not in self._links.program.imported_roots:
            return False
        session = call.argument(0, "sess", "session")
        is_given = session and self._types.having(self._of(session), Trait.SESSION)
        is_spelled = call.method == "run" and call.arg(0).arg(0).name in (
            "sess",
            "_sess",
            "session",
        )
        is_restore = call.method == "restore" and len(call.positional) == 2
        return bool(
            is_given or is_spelled or is_restore or {"feed_dict", "global_step"} & {*call.name}
        )

    def decorator_name(self, decorator: Op) -> str:
        """`jax.jit`, for `@jax.jit`, `@jax.jit(...)` and `@partial(jax.jit, ...)` alike."""
        if decorator.kind == Is.CALL:
            if self.name(decorator) != "functools.partial" or not decorator.positional:
                return self.name(decorator)
            decorator = decorator.arg(1)
        return self._name(self._of(decorator), decorator)

    def decorator_traits(self, decorator: Op) -> frozenset[Trait]:
        return self._facts.traits(self.decorator_name(decorator))

    def _name(self, value: Value, op: Op) -> str:
        if value.kind == Kind.EXTERNAL:
            return value.name
        if value.kind == Kind.FUNCTION and value.functions:
            return value.functions[0].qualified_name
        if value.kind == Kind.CLASS:
            return value.classes[0].qualified_name
        is_unknown = value.kind in (Kind.UNKNOWN, Kind.CONFLICT, Kind.NONE)
        return f"{UNKNOWN_OWNER}.{op.name}" if is_unknown and op.kind == Is.ATTR else ""

    def targets(self, call: Op) -> tuple[Function, ...]:
        """The project's functions that a call can run."""
        callee, members = self.callee(call), self._members
        if callee.kind == Kind.CLASS:
            return members.of(callee, "__init__").functions
        if callee.kind == Kind.INSTANCE:
            for name in _OPERATIONS_OF_MODELS:
                if functions := members.of(callee, name).functions:
                    return functions
        return callee.functions

    def runs_model(self, call: Op) -> bool:
        callee = self.callee(call)
        return callee.kind == Kind.TENSOR or bool(self._types.having(callee, Trait.MODEL))

    def compiler_at(self, site: CallSite) -> Op | None:
        """What compiled the function that runs at this site, if anything did."""
        return self.callee(site.op).compiled_by if site.op.kind == Is.CALL else None

    def site(self, call: Op) -> CallSite:
        callee = self.callee(call)
        is_bound = callee.is_bound or callee.kind in (Kind.CLASS, Kind.INSTANCE)
        return CallSite(call, is_bound, callee.partial)

    def passed(self, site: CallSite, parameter: Op) -> Op | None:
        """The argument for a parameter: its default if none is given, None if it cannot be told."""
        position, call = parameter.index - site.is_bound, site.op
        if position < 0:
            return call.arg(0) if call.kind == Is.ATTR else call.receiver
        is_direct = call.kind == Is.CALL and not site.mapped_over and not site.callback_unit
        givers = [*([call] if is_direct else []), *([site.partial] if site.partial else [])]
        for giver in givers:
            if parameter.label in giver.name:
                return giver.argument(None, parameter.label)
        if parameter.index < parameter.function.head.positional_count:
            positional = site.partial.positional[1:] if site.partial else []
            positional += call.positional if is_direct else []
            if any(op.kind == Is.STAR for op in positional[: position + 1]):
                return None
            if position < len(positional):
                return positional[position]
        return (
            parameter.arg(0) if parameter.args and all("" not in it.name for it in givers) else None
        )

    def receiving(self, call: Op, argument: Op) -> list[Op]:
        """The parameters that an argument of a call arrives in."""
        site, found = self.site(call), []
        for function in self.targets(call):
            position = call.args.index(argument.index) - 1
            count = len(call.args) - len(call.name) - 1
            keyword = call.name[position - count] if position >= count else None
            position += site.is_bound + (len(site.partial.positional) - 1 if site.partial else 0)
            found += [
                it
                for it in function.parameters
                if (it.label == keyword if keyword else it.index == position)
                and self.passed(site, it) is argument
            ]
        return found

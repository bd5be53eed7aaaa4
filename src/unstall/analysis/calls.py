"""What a call invokes, who invokes a function, and which argument meets which parameter."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from unstall.analysis.ir import Is, Op
from unstall.analysis.lattice import UNKNOWN, Kind, Value
from unstall.analysis.members import UNKNOWN_OWNER
from unstall.analysis.program import Function
from unstall.frameworks.schema import Trait

if TYPE_CHECKING:
    from unstall.analysis.hub import Analysis

_NO_TRAITS: frozenset[Trait] = frozenset()
_TAKE_SESSIONS = {
    "?.run": "tensorflow.Session.run",
    "?.eval": "tensorflow.Tensor.eval",
    "?.save": "tensorflow.train.Saver.save",
    "?.restore": "tensorflow.train.Saver.restore",
}
_OPERATIONS_OF_MODELS = ("__call__", "forward", "call", "hybrid_forward")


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
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._facts = analysis.facts
        self._callees: dict[Op, Value] = {}
        self._names: dict[Op, str] = {}
        self._callers: dict[Function, list[CallSite]] = {}

    def callee(self, call: Op) -> Value:
        if call not in self._callees:
            self._callees[call] = UNKNOWN  # a cycle
            analysis, op = self._analysis, call.arg(0)
            if op.kind == Is.ATTR:
                value = analysis.members.of(analysis.values.of(op.arg(0)), op.name)
                if value.functions and analysis.members.is_property(value.functions[0]):
                    value = analysis.values.of(op)
            else:
                value = analysis.values.of(op)
            self._callees[call] = value
            self._names.pop(call, None)
        return self._callees[call]

    def name(self, call: Op) -> str:
        """The callee's qualified name: `?.method` if the receiver is unknown, else maybe ""."""
        if call not in self._names:
            name = self._name(self.callee(call), call.arg(0))
            self._names[call] = self._shown_by_session(call) if name in _TAKE_SESSIONS else name
        return self._names[call]

    def _shown_by_session(self, call: Op) -> str:
        """A feed, or a session as the first argument, tells what an unknown receiver is."""
        name = f"{UNKNOWN_OWNER}.{call.method}"
        if "tensorflow" not in self._analysis.program.imported_roots:
            return name
        session = call.receiver if call.method == "run" else call.argument(0, "sess", "session")
        is_session = session is not None and (
            self._analysis.results.is_a(self._analysis.values.of(session), Trait.SESSION)
            or session.spelling.strip("_") == "sess"
        )
        return _TAKE_SESSIONS[name] if is_session or "feed_dict" in call.name else name

    def name_of_reference(self, op: Op) -> str:
        return self._name(self._analysis.values.of(op), op)

    def _name(self, value: Value, op: Op) -> str:
        if value.kind == Kind.EXTERNAL:
            return value.name
        if value.kind == Kind.FUNCTION and value.functions:
            return value.functions[0].qualified_name
        if value.kind == Kind.CLASS:
            return value.classes[0].qualified_name
        is_unknown = value.kind in (Kind.UNKNOWN, Kind.CONFLICT, Kind.NONE)
        return f"{UNKNOWN_OWNER}.{op.name}" if is_unknown and op.kind == Is.ATTR else ""

    def traits(self, call: Op) -> frozenset[Trait]:
        if call.kind != Is.CALL or not (name := self.name(call)):
            return _NO_TRAITS
        return self._facts.traits(
            name,
            in_project=self.callee(call).kind != Kind.EXTERNAL
            and not name.startswith(UNKNOWN_OWNER),
        )

    def spelled(self, spellings: Iterable[str]) -> Iterator[Op]:
        """The calls whose callee's last name is one of these, or an alias of one."""
        program = self._analysis.program
        for spelling in program.spellings(spellings):
            for function in program.mentioning(spelling):
                yield from function.calls_by_spelling.get(spelling, ())

    def having(self, *traits: Trait) -> Iterator[Op]:
        """Every call in the project that has one of these traits."""
        for call in self.spelled(self._facts.spellings(traits)):
            found = self.traits(call)
            if not found.isdisjoint(traits) and Trait.CHEAP not in found:
                yield call

    def compilations(self) -> Iterator[Op]:
        """The calls that compile a function, and the definitions that a decorator compiles."""
        for call in self.having(Trait.COMPILES):
            if all(user.kind != Is.CLOSURE for user in call.users):
                yield call
        program, values = self._analysis.program, self._analysis.values
        for function in program.mentioning(
            *program.spellings(self._facts.spellings([Trait.COMPILES]))
        ):
            definitions = (op for op in function.of_kind(Is.CLOSURE) if op.args)
            yield from (op for op in definitions if values.of(op).compiled_by)

    def targets(self, call: Op) -> tuple[Function, ...]:
        """The project's functions that a call can run."""
        callee, members = self.callee(call), self._analysis.members
        if callee.kind == Kind.CLASS:
            return members.of(callee, "__init__").functions
        if callee.kind == Kind.INSTANCE:
            for name in _OPERATIONS_OF_MODELS:
                if functions := members.of(callee, name).functions:
                    return functions
        return callee.functions

    def runs_model(self, call: Op) -> bool:
        callee = self.callee(call)
        return callee.kind == Kind.TENSOR or self._analysis.results.is_a(callee, Trait.MODEL)

    def compiler_at(self, site: CallSite) -> Op | None:
        """What compiled the function that runs at this site, if anything did."""
        return self.callee(site.op).compiled_by if site.op.kind == Is.CALL else None

    def site(self, call: Op) -> CallSite:
        callee = self.callee(call)
        is_bound = callee.is_bound or callee.kind in (Kind.CLASS, Kind.INSTANCE)
        return CallSite(call, is_bound, callee.partial)

    def callers(self, function: Function) -> list[CallSite]:
        """Tests do not count as callers of the code that they test."""
        if function not in self._callers:
            self._callers[function] = []  # a cycle
            self._callers[function] = [
                site
                for site in self._analysis.references.call_sites(function)
                if site.op.function.is_test <= function.is_test
            ]
        return self._callers[function]

    def passed(self, site: CallSite, parameter: Op) -> Op | None:
        """The argument for a parameter: its default if none is given, None if it cannot be told."""
        position = parameter.index - site.is_bound
        if position < 0:
            return site.op.arg(0) if site.op.kind == Is.ATTR else site.op.receiver
        is_direct = site.op.kind == Is.CALL and not site.mapped_over and not site.callback_unit
        positional = site.partial.positional[1:] if site.partial else []
        keywords = site.partial.keywords if site.partial else {}
        if is_direct:
            positional += site.op.positional
            keywords |= site.op.keywords
        if parameter.label in keywords:
            return keywords[parameter.label]
        if parameter.index < parameter.function.head.positional_count:
            if any(op.kind == Is.STAR for op in positional[: position + 1]):
                return None
            if position < len(positional):
                return positional[position]
        return parameter.arg(0) if parameter.args and "" not in keywords else None

    def passed_value(self, site: CallSite, parameter: Op) -> Value:
        values = self._analysis.values
        if argument := self.passed(site, parameter):
            return values.of(argument)
        if site.mapped_over and parameter.index == site.is_bound:
            return self._analysis.containers.iterated(values.of(site.mapped_over))
        return UNKNOWN

    def receiving(self, call: Op, argument: Op) -> list[Op]:
        """The parameters that an argument of a call arrives in."""
        site = self.site(call)
        return [
            parameter
            for function in self.targets(call)
            for parameter in function.parameters
            if self.passed(site, parameter) is argument
        ]

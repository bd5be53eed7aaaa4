"""The equations for each operation's value, and for what each function returns."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from unstall.analysis.link.expressions import words_of
from unstall.analysis.link.links import Links
from unstall.analysis.link.program import Function, Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.solver import Ledger, Solver
from unstall.analysis.values.calls import Calls, CallSite
from unstall.analysis.values.containers import Containers
from unstall.analysis.values.devices import Devices
from unstall.analysis.values.flow import Flow
from unstall.analysis.values.lattice import (
    NONE,
    SCALAR,
    TEXT,
    UNKNOWN,
    Kind,
    Value,
    finite,
    join,
    join_all,
    tensor,
)
from unstall.analysis.values.members import Members
from unstall.analysis.values.references import References
from unstall.analysis.values.results import Results
from unstall.analysis.values.types import Types, tensor_type_of
from unstall.analysis.values.usage import Usage
from unstall.analysis.words import Words
from unstall.frameworks.schema import Trait

_DISPLAYS = {Is.LIST: Kind.LIST, Is.TUPLE: Kind.TUPLE, Is.SET: Kind.SET, Is.DICT: Kind.DICT}
_USABLE = {Is.CALL, Is.PARAM, Is.UNPACK, Is.INDEX, Is.ITERATE, Is.BINARY, Is.ATTR, Is.PHI}


class Values:
    def __init__(self, links: Links, ledger: Ledger) -> None:
        solver = Solver(ledger)
        self.links, self._classes, self._facts = links, links.classes, links.facts
        of = self.of = solver.summary(self._evaluate, UNKNOWN, join)
        self._returned = solver.summary(self._returned_by, UNKNOWN, join)
        self._hinted = solver.summary(self._from_hint, UNKNOWN, join)
        types = self.types = Types(links.facts, links.classes)
        members = self.members = Members(solver, links, of)
        calls = self.calls = Calls(solver, links, of, members, types)
        containers = self.containers = Containers(solver, links.aliases, of, types)
        self.references = References(solver, links, of, members, calls, containers)
        self.callers = self.references.callers
        self.flow = Flow(links, of, members, calls, containers, self.references)
        self.devices = Devices(links.facts, of, containers, self.flow)
        self._results = Results(links, of, types, members, containers, self.devices)
        self._usage = Usage(solver, links.program)
        self._equations: dict[int, Callable[[Op], Value]] = {
            Is.CONST: _constant,
            Is.PARAM: self._parameter,
            Is.NAME: lambda op: members.meant(links.imports.variable(op.function, op.name)),
            Is.IMPORT: lambda op: members.meant(links.imports.imported(op)),
            Is.ATTR: self._attribute,
            Is.INDEX: containers.indexed,
            Is.CALL: self._call,
            Is.BINARY: self._arithmetic,
            Is.UNARY: lambda op: SCALAR if op.name == "not" else of(op.arg(0)),
            Is.COMPARE: self._comparison,
            Is.FORMAT: lambda op: TEXT,
            Is.COMPREHENSION: _comprehension,
            Is.ITERATE: lambda op: containers.iterated(of(op.arg(0))),
            Is.UNPACK: lambda op: containers.item(of(op.arg(0)), op.name),
            Is.CLOSURE: self._closure,
            Is.CLASS: lambda op: Value(Kind.CLASS, classes=(op.function.module.cls(op.name),)),
            Is.HINT: lambda op: _refined(
                self._hint(op.function, op.name), lambda: self._either(op)
            ),
            **dict.fromkeys((Is.BOOL, Is.PHI, Is.CARRY, Is.ENTER), self._either),
            **dict.fromkeys(_DISPLAYS, lambda op: Value(_DISPLAYS[op.kind], sources=(op,))),
        }

    def is_a(self, op: Op, trait: Trait) -> bool:
        return bool(self.types.having(self.of(op), trait))

    def _evaluate(self, op: Op) -> Value:
        equation = self._equations.get(op.kind)
        value = equation(op) if equation else UNKNOWN
        if value.element:
            return finite(value)
        is_open = value.kind == Kind.UNKNOWN or (value.kind == Kind.TENSOR and not value.exact)
        return self._usage.refined(op, value) if is_open and op.kind in _USABLE else value

    def _either(self, op: Op) -> Value:
        return join_all(map(self.of, op.operands))

    def _returned_by(self, function: Function) -> Value:
        if function.head.is_generator:
            return Value(Kind.ITERATOR, sources=tuple(function.of_kind(Is.YIELD)))
        hinted = self._hint(function, function.head.returns)
        return _refined(hinted, lambda: join_all(map(self.of, function.results)))

    def _hint(self, function: Function, hint: Sequence[str]) -> Value:
        parent = function.parent
        scope = function if parent and parent.number else function.module.top
        return self._hinted((scope, tuple(hint))) if hint else UNKNOWN

    def _from_hint(self, key: tuple[Function, tuple[str, ...]]) -> Value:
        function, hint = key
        if hint[0] in Kind.CONTAINERS:
            return Value(hint[0], element=self._hint(function, hint[1:]))
        first, *rest = hint[0].split(".")
        imports = self.links.imports
        meaning = imports.variable(function, first)
        definitions = meaning.definitions or imports.global_definitions(function.module, first)
        value = self.members.meant(meaning._replace(definitions=definitions))
        for name in rest:
            value = self.members.of(value, name)
        return self.types.instance_of(value)

    def _attribute(self, op: Op) -> Value:
        owner = self.of(op.arg(0))
        member = self.members.of(owner, op.name)
        if getters := self.members.getters(member):
            return join_all(map(self._returned, getters))
        if member.kind == Kind.EXTERNAL and owner.kind in (Kind.TENSOR, Kind.ARRAY):
            return self.types.of_attribute(owner, member.name)
        if member is UNKNOWN and (stored := self.members.stored_before(op)):
            return join_all(map(self.of, stored))
        return member

    def _parameter(self, op: Op) -> Value:
        function, classes = op.function, self._classes
        if classes.is_self(op) and (owner := function.owner):
            kind = Kind.CLASS if classes.is_decorated(function, "classmethod") else Kind.INSTANCE
            return Value(kind, classes=(owner,), exact=False)
        hinted = self._hint(function, op.name)
        hook = classes.hook(function)
        if not hook and function.name == "forward":
            hook = classes.likely_hook(function)
        if hook and hook.receives:
            if hinted.element and hinted.element.kind == Kind.TENSOR:
                return replace(hinted, element=replace(hinted.element, on_device=True))
            has_plain_default = op.args and self.of(op.arg(0)).kind != Kind.NONE
            if has_plain_default or words_of(op) & Words.NO_TENSOR:
                return _refined(hinted, lambda: self._either(op))
            return _refined(hinted, lambda: tensor(hook.receives, True, exact=False))
        if op.label.startswith("*"):
            is_walked = any(
                it.kind == Is.ATTR and it.name in ("items", "values") for it in op.users
            )
            sites = self.references.givers(function) if is_walked else ()
            return replace(hinted, sources=tuple(it.op for it in sites if it.op.kind == Is.CALL))
        return _refined(hinted, lambda: self._passed(op))

    def _passed(self, parameter: Op) -> Value:
        sites = self.references.givers(parameter.function)
        if not sites:
            return self._either(parameter)
        return join_all(self._passed_at(site, parameter) for site in sites)

    def _passed_at(self, site: CallSite, parameter: Op) -> Value:
        if argument := self.calls.passed(site, parameter):
            return self.of(argument)
        if site.mapped_over and parameter.index == site.is_bound:
            return self.containers.iterated(self.of(site.mapped_over))
        return UNKNOWN

    def _call(self, call: Op) -> Value:
        callee, name = self.calls.callee(call), self.calls.name(call)
        if callee.compiled_by:
            traced = tensor_type_of(self.calls.decorator_name(callee.compiled_by))
            if traced and traced != "torch.Tensor":
                return tensor(traced, True, exact=False)
        if callee.kind == Kind.CLASS:
            is_record = not self.calls.targets(call) or self._is_options(callee)
            sources = (call,) if is_record else ()
            return Value(Kind.INSTANCE, classes=callee.classes, exact=callee.exact, sources=sources)
        if callee.kind == Kind.FUNCTION:
            declared = self._facts.returns(name, in_project=True)
            if declared is not None and name.partition(".")[0] in self._facts.roots:
                return self._results.declared(call, declared, name)
            return self._of_functions(call, callee)
        if call.method == "split" and len(call.args) == 1:
            return Value(Kind.LIST, element=TEXT)  # a tensor's `split` needs a size
        if callee.kind == Kind.TENSOR:  # only a model both moves like a tensor and can be called
            return tensor(callee.name, True, exact=False)
        if model := self.types.having(callee, Trait.MODEL):
            return tensor(tensor_type_of(model), True, exact=False)
        if callee.kind == Kind.INSTANCE:
            return self._of_functions(call, self.members.of(callee, "__call__"))
        return self._results.of_external(call, name) if name else self._results.of_unknown(call)

    def _is_options(self, cls: Value) -> bool:
        """A class with no method but its constructor is there to be filled in."""
        made = cls.classes[0]
        members = made.function.body.members[made.number].values()
        return sum(made.function.ops[it].kind == Is.CLOSURE for it in members) == 1

    def _of_functions(self, call: Op, callee: Value) -> Value:
        found = []
        for function in callee.functions:
            results = () if function.head.is_generator else function.results
            if results and all(it.kind == Is.PARAM for it in results):
                # It hands back what it was given: other callers' arguments are beside the point.
                found += [self._passed_at(self.calls.site(call), it) for it in results]
            else:
                found.append(self._returned(function))
        value = join_all(found)
        return self._results.of_unknown(call) if value.kind in Kind.NO_EVIDENCE else value

    def _arithmetic(self, op: Op) -> Value:
        left = self.of(op.arg(0))
        if left.kind == Kind.TEXT or (left.kind == Kind.TENSOR and left.on_device and left.exact):
            return left
        right = self.of(op.arg(1))
        if left.kind == right.kind == Kind.TENSOR:
            return replace(join(left, right), exact=left.exact or right.exact)
        for kind in (Kind.TENSOR, Kind.ARRAY, Kind.LIST, Kind.TUPLE, Kind.SET):
            for value, other in ((left, right), (right, left)):
                if value.kind == kind:
                    return join(value, other) if other.kind in (kind, Kind.UNKNOWN) else value
        is_counter = op.name.endswith("=") and op.arg(0).kind == Is.CARRY and left is UNKNOWN
        return SCALAR if right.kind == Kind.SCALAR and (left == SCALAR or is_counter) else UNKNOWN

    def _comparison(self, op: Op) -> Value:
        if op.name in ("is", "is not", "in", "not in"):
            return SCALAR
        value = self._arithmetic(op)
        return value if value.kind in (Kind.TENSOR, Kind.ARRAY, Kind.UNKNOWN) else SCALAR

    def _closure(self, op: Op) -> Value:
        compilers = (d for d in op.operands if Trait.COMPILES in self.calls.decorator_traits(d))
        function = op.function.module.function(op.name)
        return Value(Kind.FUNCTION, functions=(function,), compiled_by=next(compilers, None))


def _constant(op: Op) -> Value:
    if op.name is None:
        return NONE
    return TEXT if isinstance(op.name, str) else SCALAR


def _comprehension(op: Op) -> Value:
    return Value(Kind.ITERATOR if op.name == "generator" else op.name, sources=(op,))


def _refined(hinted: Value, evidence: Callable[[], Value]) -> Value:
    """A type hint decides what a value is. The flow adds what a hint cannot say."""
    if hinted.kind in (Kind.SCALAR, Kind.TEXT, Kind.ARRAY):
        return hinted
    if hinted.kind == Kind.INSTANCE and hinted.classes[0].member("__init__"):
        return hinted
    seen = evidence()
    if hinted.kind == Kind.UNKNOWN:
        return UNKNOWN if seen.kind == Kind.NONE else seen
    if hinted.kind == seen.kind == Kind.TENSOR:
        return replace(hinted, on_device=seen.on_device)
    if hinted.kind == seen.kind and seen.sources:
        return join(hinted, seen) if hinted.kind != Kind.OBJECT else seen
    return seen if hinted.kind == Kind.OBJECT and seen.kind == Kind.INSTANCE else hinted

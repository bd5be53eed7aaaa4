"""Works out what each operation's value is, on demand."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from unstall.analysis.ir import Is, Op
from unstall.analysis.lattice import (
    NONE,
    SCALAR,
    TEXT,
    UNKNOWN,
    Kind,
    Value,
    join,
    join_all,
    tensor,
)
from unstall.analysis.program import Function
from unstall.frameworks.facts import FRAMEWORKS
from unstall.frameworks.schema import Trait

if TYPE_CHECKING:
    from unstall.analysis.hub import Analysis

_DEEPEST = 300
_DEEPEST_CALLERS = 3
_MOST_CALLERS = 5
_IN_PROGRESS = Value(Kind.NONE, "in progress")
_DISPLAYS = {Is.LIST: Kind.LIST, Is.TUPLE: Kind.TUPLE, Is.SET: Kind.SET, Is.DICT: Kind.DICT}
_TENSOR_METHODS = {name for framework in FRAMEWORKS for name in framework.tensor_methods}
_TELLING = dict.fromkeys(_TENSOR_METHODS, 2) | {"shape": 0, "cpu": 1, "backward": 3}
_USABLE = (Is.CALL, Is.PARAM, Is.UNPACK, Is.INDEX, Is.ITERATE, Is.BINARY, Is.ATTR, Is.PHI)


class Values:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._depth = 0
        self._caller_depth = 0
        self._evaluated: list[Op] = []
        self._returned: dict[Function, Value] = {}
        self._tensor_uses: dict[Function, dict[int, str]] = {}
        self._handlers: dict[int, Callable[[Op], Value]] = {
            Is.CONST: self._constant,
            Is.PARAM: self._parameter,
            Is.NAME: self._name,
            Is.IMPORT: analysis.imports.imported,
            Is.ATTR: analysis.members.loaded,
            Is.INDEX: analysis.containers.indexed,
            Is.CALL: analysis.results.of_call,
            Is.BINARY: self._arithmetic,
            Is.UNARY: self._unary,
            Is.COMPARE: self._comparison,
            Is.FORMAT: lambda op: TEXT,
            Is.COMPREHENSION: self._comprehension,
            Is.ITERATE: lambda op: analysis.containers.iterated(self.of(op.arg(0))),
            Is.UNPACK: lambda op: analysis.containers.item(self.of(op.arg(0)), op.name),
            Is.CLOSURE: self._closure,
            Is.CLASS: lambda op: Value(Kind.CLASS, classes=(op.function.module.cls(op.name),)),
            Is.ENTER: lambda op: self.of(op.arg(0)),
            Is.HINT: self._hinted,
            **dict.fromkeys((Is.BOOL, Is.PHI, Is.CARRY), self._either),
            **dict.fromkeys(_DISPLAYS, lambda op: Value(_DISPLAYS[op.kind], sources=(op,))),
        }

    def of(self, op: Op) -> Value:
        if op.value is not None:
            return UNKNOWN if op.value is _IN_PROGRESS else op.value
        handler = self._handlers.get(op.kind)
        if handler is None or self._depth > _DEEPEST:
            return UNKNOWN
        op.value = _IN_PROGRESS
        self._evaluated.append(op)
        self._depth += 1
        value = UNKNOWN
        try:
            value = handler(op)
            if op.kind in _USABLE and (value.kind == Kind.UNKNOWN or not value.exact):
                value = self._shown_by_use(op, value)
        finally:
            self._depth -= 1
            op.value = value
        return value

    def forget(self) -> None:
        """Leave the operations as they were decoded, for another slice to use."""
        for op in self._evaluated:
            op.value = None

    def returned_by(self, function: Function) -> Value:
        if function not in self._returned:
            self._returned[function] = UNKNOWN  # recursion
            if function.head.is_generator:
                value = Value(Kind.ITERATOR, sources=tuple(function.of_kind(Is.YIELD)))
            else:
                value = self._refined(
                    self.from_hint(function, function.head.returns),
                    lambda: join_all(map(self.of, function.results)),
                )
            self._returned[function] = value
        return self._returned[function]

    def from_hint(self, function: Function, hint: tuple[str, ...]) -> Value:
        if not hint:
            return UNKNOWN
        if hint[0] in Kind.CONTAINERS:
            return Value(hint[0], element=self.from_hint(function, hint[1:]))
        first, *rest = hint[0].split(".")
        imports = self._analysis.imports
        definitions = imports.definitions(function, first) or imports.global_definitions(
            function.module, first
        )
        value = join_all(map(self.of, definitions))
        if not definitions:
            value = imports.undefined(function.module, first)
        for name in rest:
            value = self._analysis.members.of(value, name)
        return self._analysis.results.instance_of(value)

    def tensor_type_with(self, method: str, function: Function) -> str:
        """The tensor type that this method gives away, among the frameworks in use there."""
        if method not in _TENSOR_METHODS:
            return ""
        candidates = [f for f in FRAMEWORKS if method in f.tensor_methods]
        for roots in (
            function.module.lowered.imported_roots,
            self._analysis.program.imported_roots,
        ):
            for framework in candidates:
                if framework.roots[0] in roots:
                    return framework.tensor
        return ""

    def _shown_by_use(self, op: Op, value: Value) -> Value:
        if value.kind not in (Kind.UNKNOWN, Kind.TENSOR):
            return value
        function = op.function
        method = self._telling_uses(function).get(op.index, "")
        if method == "shape" and value.kind == Kind.TENSOR:
            return replace(value, exact=True)
        if not (name := self.tensor_type_with(method, function)):
            return value
        if value.kind == Kind.TENSOR:
            return replace(value, exact=True)
        # A loss is where the model is. Modules, too, have `cpu`.
        return tensor(name, True if method == "backward" else None, exact=method != "cpu")

    def _telling_uses(self, function: Function) -> dict[int, str]:
        """For each operation, the attribute that says most about its being a tensor."""
        if function not in self._tensor_uses:
            uses = [op for op in function.of_kind(Is.ATTR) if op.name in _TELLING]
            uses.sort(key=lambda use: _TELLING[use.name])
            self._tensor_uses[function] = {use.args[0]: use.name for use in uses}
        return self._tensor_uses[function]

    def _constant(self, op: Op) -> Value:
        if op.name is None:
            return NONE
        return TEXT if isinstance(op.name, str) else SCALAR

    def _name(self, op: Op) -> Value:
        imports = self._analysis.imports
        if definitions := imports.definitions(op.function, op.name):
            return join_all(map(self.of, definitions))
        return imports.undefined(op.function.module, op.name)

    def _either(self, op: Op) -> Value:
        return join_all(map(self.of, op.operands))

    def _hinted(self, op: Op) -> Value:
        return self._refined(self.from_hint(op.function, op.name), lambda: self._either(op))

    def _refined(self, hinted: Value, evidence: Callable[[], Value]) -> Value:
        """A type hint decides what a value is. The flow adds what a hint cannot say."""
        if hinted.kind in (Kind.SCALAR, Kind.TEXT, Kind.ARRAY, Kind.INSTANCE):
            return hinted
        seen = evidence()
        if hinted.kind == Kind.UNKNOWN:
            return UNKNOWN if seen.kind == Kind.NONE else seen
        if hinted.kind == seen.kind == Kind.TENSOR:
            return replace(hinted, on_device=seen.on_device)
        if hinted.kind == seen.kind and seen.sources:
            return join(hinted, seen)
        return seen if hinted.kind == Kind.OBJECT and seen.kind == Kind.INSTANCE else hinted

    def _parameter(self, op: Op) -> Value:
        function, classes = op.function, self._analysis.classes
        if function.owner and classes.is_self(op):
            is_class = classes.is_decorated(function, "classmethod")
            kind = Kind.CLASS if is_class else Kind.INSTANCE
            return Value(kind, classes=(function.owner,), exact=False)
        hinted = self.from_hint(function, op.name)
        hook = classes.hook(function)
        if hook and hook.receives:
            if hinted.element and hinted.element.kind == Kind.TENSOR:
                return replace(hinted, element=replace(hinted.element, on_device=True))
            has_plain_default = op.args and self.of(op.arg(0)).kind != Kind.NONE
            if has_plain_default or op.label.endswith("idx"):
                return self._refined(hinted, lambda: self._either(op))
            return self._refined(hinted, lambda: tensor(hook.receives, True, exact=False))
        if op.label.startswith("*"):
            return hinted
        return self._refined(hinted, lambda: self._passed(op))

    def _passed(self, parameter: Op) -> Value:
        if self._caller_depth >= _DEEPEST_CALLERS:
            return UNKNOWN
        self._caller_depth += 1
        try:
            calls = self._analysis.calls
            sites = calls.callers(parameter.function)[:_MOST_CALLERS]
            passed = [calls.passed_value(site, parameter) for site in sites]
            return join_all(passed) if passed else self._either(parameter)
        finally:
            self._caller_depth -= 1

    def _arithmetic(self, op: Op) -> Value:
        left = self.of(op.arg(0))
        if left.kind == Kind.TENSOR and left.on_device and left.exact:
            return left
        if left.kind == Kind.TEXT:
            return TEXT
        right = self.of(op.arg(1))
        if left.kind == right.kind == Kind.TENSOR:
            return replace(join(left, right), exact=left.exact or right.exact)
        for kind in (Kind.TENSOR, Kind.ARRAY, Kind.LIST, Kind.TUPLE, Kind.SET):
            for value, other in ((left, right), (right, left)):
                if value.kind == kind:
                    return join(value, other) if other.kind in (kind, Kind.UNKNOWN) else value
        is_cycle = op.arg(0).value is _IN_PROGRESS
        return SCALAR if right.kind == Kind.SCALAR and (left == SCALAR or is_cycle) else UNKNOWN

    def _unary(self, op: Op) -> Value:
        return SCALAR if op.name == "not" else self.of(op.arg(0))

    def _comparison(self, op: Op) -> Value:
        if op.name in ("is", "is not", "in", "not in"):
            return SCALAR
        value = self._arithmetic(op)
        return value if value.kind in (Kind.TENSOR, Kind.ARRAY, Kind.UNKNOWN) else SCALAR

    def _comprehension(self, op: Op) -> Value:
        return Value(Kind.ITERATOR if op.name == "generator" else op.name, sources=(op,))

    def _closure(self, op: Op) -> Value:
        compilers = (d for d in op.operands if Trait.COMPILES in self.decorator_traits(d))
        function = op.function.module.function(op.name)
        return Value(Kind.FUNCTION, functions=(function,), compiled_by=next(compilers, None))

    def decorator_name(self, decorator: Op) -> str:
        """`jax.jit`, for `@jax.jit`, `@jax.jit(...)` and `@partial(jax.jit, ...)` alike."""
        calls = self._analysis.calls
        if decorator.kind != Is.CALL:
            return calls.name_of_reference(decorator)
        name = calls.name(decorator)
        if name == "functools.partial" and decorator.positional:
            return calls.name_of_reference(decorator.arg(1))
        return name

    def decorator_traits(self, decorator: Op) -> frozenset[Trait]:
        return self._analysis.facts.traits(self.decorator_name(decorator))

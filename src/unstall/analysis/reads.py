"""Blocking reads: every way in which Python asks for the content of a tensor."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from unstall.analysis.flow import closure
from unstall.analysis.ir import Is, Mark, Op
from unstall.analysis.lattice import Kind, Value
from unstall.analysis.loops import Loop
from unstall.analysis.program import Function
from unstall.frameworks.schema import Trait

if TYPE_CHECKING:
    from unstall.analysis.hub import Analysis

FORMATTING = "formatting it"
_SCALAR_READS = {"item", "asscalar", "float", "int", "bool"}
_CONVERSIONS = ("builtins.float", "builtins.int", "builtins.bool")
_TESTED_RESULTS = ("any", "all", "sum", "max", "min", "mean", "norm", "isnan", "isinf", "isfinite")
_PRINTERS = {"print", "format", "add_scalar"}
_SAME_CONTENT = {"detach", "data", "cpu", "float", "double", "long", "int", "squeeze", "astype"}
_TENSOR_HINTS = [Mark.HINTED + name for name in ("Tensor", "NDArray", "Array", "LongTensor")]
_SETTINGS = ("args", "cfg", "config", "hparams")
_LARGEST_WRAPPER = 80


class Read(NamedTuple):
    op: Op
    tensor: Op
    how: str
    """The construct, for a message."""
    is_scalar: bool


class Reads:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    @cached_property
    def all(self) -> dict[Op, Read]:
        found: dict[Op, Read] = {}
        for read in (*self._explicit(), *self._implicit()):
            for outermost in self._through_wrappers(read, 2):
                found.setdefault(outermost.op, outermost)
        return found

    def value(self, read: Read) -> Value:
        value = self._analysis.values.of(read.tensor)
        return self._analysis.containers.content(value) if value.kind in Kind.CONTAINERS else value

    def is_on_device(self, read: Read) -> bool | None:
        if self._analysis.guards.is_only_on_cpu(read.op):
            return False
        value = self.value(read)
        if read.op.method == "numpy" and value.name == "torch.Tensor" and not read.op.keywords:
            return False  # it refuses a tensor on the device, unless forced
        if value.kind != Kind.TENSOR:
            is_declared = (
                read.op.kind == Is.CALL and not read.op.receiver and value.kind == Kind.UNKNOWN
            )
            return None if is_declared else False
        if value.on_device is None and not self._analysis.facts.tensors[value.name].starts_on_host:
            return True if value.exact and value.name != "tensorflow.Tensor" else None
        return value.on_device

    def walked_by(self, read: Read) -> tuple[Loop, Op] | None:
        """The loop that reads a tensor an element at a time, and that tensor."""
        analysis = self._analysis
        for element in self._elements(read):
            whole = element
            keys: list[Op] = []
            while whole.kind == Is.INDEX:
                keys.append(whole.arg(1))
                whole = whole.arg(0)
            for loop in analysis.loops.around(read.op):
                if walked := self._iterated_tensor(loop, whole):
                    return loop, walked
                is_counted = any(self._counts(loop, key) for key in keys)
                if is_counted and not loop.holds(whole) and self._is_walked(whole, keys, read):
                    return loop, whole
        return None

    def _elements(self, read: Read) -> list[Op]:
        op = peeled(read.tensor)
        return [peeled(side) for side in op.operands] if op.kind == Is.COMPARE else [op]

    def _is_walked(self, whole: Op, keys: list[Op], read: Read) -> bool:
        of = self._analysis.values.of
        if read.how == FORMATTING and all(of(key).kind != Kind.SCALAR for key in keys):
            return False  # a model's output object, printed field by field
        # Whether `x` is a tensor or a list of them, `x[i][j]` is an element of one.
        is_nested = len(keys) > 1 and all(key.kind in (Is.ITERATE, Is.UNPACK) for key in keys)
        return of(whole).kind == Kind.TENSOR and (of(whole).exact or is_nested)

    def _counts(self, loop: Loop, key: Op) -> bool:
        parts = closure(
            [key], lambda op: op.operands if op.kind in (Is.TUPLE, Is.BINARY, Is.UNPACK) else ()
        )
        return any(part is loop.subject for part in parts)

    def _iterated_tensor(self, loop: Loop, element: Op) -> Op | None:
        positions = []
        while element.kind == Is.UNPACK:
            positions.append(element.name)
            element = element.arg(0)
        if element is not loop.subject or element.kind != Is.ITERATE:
            return None
        iterable: Op | None = element.arg(0)
        while iterable and iterable.kind == Is.CALL and positions:
            name = self._analysis.calls.name(iterable)
            if name not in ("builtins.zip", "builtins.enumerate"):
                break
            position = positions.pop() - (name == "builtins.enumerate")
            iterable = iterable.argument(position) if position >= 0 else None
        value = self._analysis.values.of(iterable) if iterable else None
        return iterable if value and value.kind == Kind.TENSOR and value.exact else None

    def _explicit(self) -> Iterator[Read]:
        calls, results = self._analysis.calls, self._analysis.results
        for call in calls.spelled(self._analysis.facts.spellings([Trait.READS_DEVICE])):
            spelling = call.arg(0).spelling
            is_read = Trait.READS_DEVICE in calls.traits(call)
            is_method = calls.name(call).rpartition(".")[0] in self._analysis.facts.tensors
            # An unknown receiver may still turn out to be a tensor at a wrapper's call sites.
            if call.receiver and (is_method if is_read else calls.name(call) == "?.item"):
                yield Read(call, call.receiver, f"`.{spelling}()`", spelling in _SCALAR_READS)
            elif is_read and call.positional:
                is_declared = calls.name(call) in self._analysis.facts.declarations.costly_calls
                yield Read(call, call.arg(1), f"`{spelling}()`", is_declared)
        for function in self._analysis.program.mentioning_both(["to"], [Mark.LOOP]):
            for call in function.calls_by_spelling.get("to", ()):
                names_host = bool(call.positional) and call.arg(1).name == "cpu"
                if call.receiver and names_host and results.moves_to_host(call):
                    yield Read(call, call.receiver, '`.to("cpu")`', False)

    def _implicit(self) -> Iterator[Read]:
        program, facts = self._analysis.program, self._analysis.facts
        for call in self._analysis.calls.spelled(["float", "int", "bool"]):
            if len(call.args) != 2 or _is_setting(call.arg(1)):
                continue
            is_conversion = self._analysis.calls.name(call) in _CONVERSIONS
            if is_conversion and self._is_tensor(call.arg(1)):
                yield Read(call, call.arg(1), f"`{call.arg(0).spelling}()`", True)
        stepping = [
            *program.mentioning(
                *facts.spellings([Trait.BACKPROPAGATES]), "no_grad", "GradientTape"
            ),
            *program.functions_named("training_step"),
        ]
        printing = program.mentioning_both([*_PRINTERS, "info", "set_description"], [Mark.LOOP])
        for function in dict.fromkeys([*stepping, *printing]):
            yield from self._formatted(function)
        testing = [
            *program.mentioning(*(Mark.TESTED + name for name in _TESTED_RESULTS)),
            *program.mentioning_both(
                [*_TENSOR_HINTS, "cuda", "to"], [Mark.LOOP, Mark.COMPREHENSION]
            ),
        ]
        for function in dict.fromkeys([*stepping, *testing]):
            for test in function.of_kind(Is.TEST):
                subject = test.arg(0)
                if subject.kind in (Is.COMPARE, Is.CALL) and self._is_tensor(
                    subject, strictly=True
                ):
                    yield Read(test, subject, "testing its truth", True)

    def _formatted(self, function: Function) -> Iterator[Read]:
        for op in function.ops:
            if op.kind == Is.FORMAT:
                parts = op.operands
            elif op.kind == Is.BINARY and op.name == "%" and self._is_template(op.arg(0)):
                parts = op.arg(1).operands if op.arg(1).kind == Is.TUPLE else [op.arg(1)]
            elif op.kind == Is.CALL and op.arg(0).spelling in _PRINTERS:
                parts = op.operands[1:]
            else:
                continue
            for part in parts:
                part = part.arg(0) if part.kind == Is.STAR else part
                if self._is_tensor(part):
                    yield Read(op, part, FORMATTING, True)
                    break

    def _is_template(self, op: Op) -> bool:
        return self._analysis.values.of(op).kind == Kind.TEXT

    def _is_tensor(self, op: Op, *, strictly: bool = False) -> bool:
        """With no method to confirm it, the value has to be a tensor for certain."""
        if op.kind in (Is.CONST, Is.FORMAT) or (op.kind == Is.COMPARE and _is_setting(op)):
            return False
        value = self._analysis.values.of(op)
        if value.kind != Kind.TENSOR:
            return False
        if value.name == "tensorflow.Tensor":  # in a graph, it has no content to read
            return op.function.module.mentions("GradientTape")
        is_output = value.name == "jax.Array" and op.kind != Is.ATTR
        return value.exact or (is_output and not strictly)

    def _through_wrappers(self, read: Read, depth: int) -> Iterator[Read]:
        """A function that only reads its parameter and returns that counts as the read."""
        function, parameter = read.op.function, peeled(read.tensor)
        is_wrapper = (
            depth > 0
            and parameter.kind == Is.PARAM
            and len(function.ops) < _LARGEST_WRAPPER
            and not function.loops
            and not self._analysis.classes.hook(function)
            and any(read.op in closure([result], _receivers) for result in function.results)
        )
        if not is_wrapper:
            yield read
            return
        calls = self._analysis.calls
        for site in calls.callers(function):
            if argument := calls.passed(site, parameter):
                outer = Read(site.op, argument, f"`{function.name}()`", read.is_scalar)
                yield from self._through_wrappers(outer, depth - 1)


def _is_setting(op: Op) -> bool:
    """A quick test for numbers that come from sizes and settings, to spare tracing them back."""
    if op.kind in (Is.BINARY, Is.COMPARE):
        is_text = any(isinstance(part.name, str) and part.kind == Is.CONST for part in op.operands)
        return is_text or all(map(_is_setting, op.operands))
    if op.kind in (Is.INDEX, Is.UNPACK):
        return op.arg(0).spelling == "shape"
    if op.kind == Is.CALL:
        return op.arg(0).spelling in ("len", "size", "dim", "numel")
    if op.kind == Is.ATTR:
        return op.name in ("ndim", "shape", "dtype") or op.arg(0).spelling in _SETTINGS
    return op.kind == Is.CONST


def peeled(op: Op) -> Op:
    """The tensor under any conversions that keep its content: `x` for `x.detach().float()`."""
    while True:
        if op.method in _SAME_CONTENT and op.receiver:
            op = op.receiver
        elif op.kind == Is.ATTR and op.name in _SAME_CONTENT:
            op = op.arg(0)
        else:
            return op


def _receivers(op: Op) -> list[Op]:
    if op.kind == Is.PHI:
        return op.operands
    return [op.receiver] if op.receiver else []

"""Every way in which Python makes the host wait for the device."""

from __future__ import annotations

from typing import NamedTuple

from unstall.analysis.graphs import closure
from unstall.analysis.link.conditions import is_only_on_cpu
from unstall.analysis.link.expressions import expression, words_of
from unstall.analysis.link.program import Function, Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.solver import Solver
from unstall.analysis.values.evaluation import Values
from unstall.analysis.values.lattice import Kind, Value
from unstall.analysis.words import Words
from unstall.frameworks import arrays, python
from unstall.frameworks.schema import Trait

FORMATTING = "formatting it"
SLICING = "slicing by a tensor"
_LARGEST_WRAPPER = 80
_FOR_THE_SIZE = "to learn the result's size"
_KEEP_THE_SHAPE = "use `where`, which keeps the shape"


class Wait(NamedTuple):
    op: Op
    tensor: Op
    how: str
    """The construct, for a message."""
    is_scalar: bool = True
    remedy: str = ""
    """Set where the program reads nothing itself."""
    purpose: str = "for the device"


class Waits:
    def __init__(self, solver: Solver, values: Values) -> None:
        self._values, self._calls, self._of = values, values.calls, values.of
        self._facts = facts = values.links.facts
        self._reading = facts.spellings(Trait.READS_DEVICE)
        self._sizing = facts.spellings(Trait.WAITS_FOR_SHAPE)
        self._checking = facts.spellings(Trait.WAITS_TO_CHECK)
        self.at = solver.summary(self._at, None)
        self.wrapped_by = solver.summary(self._wrapped_by, None)

    def value(self, wait: Wait) -> Value:
        value = self._of(wait.tensor)
        return self._values.containers.content(value) if value.kind in Kind.CONTAINERS else value

    def is_on_device(self, wait: Wait) -> bool | None:
        op, value = wait.op, self.value(wait)
        if is_only_on_cpu(op):
            return False
        if op.method == "numpy" and value.name == "torch.Tensor" and not op.keywords:
            return False  # it refuses a tensor on the device, unless forced
        if value.kind != Kind.TENSOR:
            is_declared = op.kind == Is.CALL and not op.receiver and value.kind == Kind.UNKNOWN
            is_torch = op.method == "item" and "torch" in op.function.module.lowered.imported_roots
            return None if is_declared or (is_torch and value.kind == Kind.UNKNOWN) else False
        if value.on_device is None and not self._facts.tensors[value.name].starts_on_host:
            return True if value.exact and value.name != "tensorflow.Tensor" else None
        return value.on_device

    def _at(self, op: Op) -> Wait | None:
        if op.kind in (Is.CALL, Is.ATTR):
            return self._in_call(op) if op.kind == Is.CALL else None
        if op.kind == Is.TEST:
            is_read = op.arg(0).kind in (Is.COMPARE, Is.CALL, Is.INDEX, Is.ITERATE)
            is_read = is_read and self._is_tensor(op.arg(0), strictly=True)
            return Wait(op, op.arg(0), "testing its truth") if is_read else None
        if op.kind in (Is.INDEX, Is.SET_INDEX):
            return self._in_subscript(op)
        if op.kind == Is.BINARY and op.name == "%" and self._of(op.arg(0)).kind == Kind.TEXT:
            return self._formatted(
                op, op.arg(1).operands if op.arg(1).kind == Is.TUPLE else [op.arg(1)]
            )
        return self._formatted(op, op.operands) if op.kind == Is.FORMAT else None

    def _in_call(self, call: Op) -> Wait | None:
        calls, spelling, first = self._calls, call.arg(0).spelling, call.argument(0)
        if not call.method and first and spelling in python.NEED_A_NUMBER:
            numbers = [it for it in call.positional if not _is_scaled(it) and self._is_tensor(it)]
            is_read = bool(numbers) and calls.name(call).startswith("builtins.")
            return Wait(call, numbers[0], f"`{spelling}()`") if is_read else None
        if spelling in python.PRINTERS:
            return self._formatted(call, call.operands[1:])
        if spelling in self._sizing and calls.has(call, Trait.WAITS_FOR_SHAPE):
            return self._for_size(call, spelling)
        if spelling in self._checking and calls.has(call, Trait.WAITS_TO_CHECK):
            return self._for_check(call, spelling)
        if call.receiver and spelling == "to":
            option = call.keywords.get("non_blocking")
            blocks = option is None or option.literal is False
            device = self._values.devices.destination(call) if blocks else None
            is_read = device is not None and self._values.devices.is_host(device)
            is_read = is_read and self._of(call.receiver).kind == Kind.TENSOR
            return Wait(call, call.receiver, '`.to("cpu")`', False) if is_read else None
        if first and spelling in ("array", "asarray") and calls.name(call).startswith("numpy."):
            is_read = self._is_tensor(first) and self._of(first).name != "torch.Tensor"
            return Wait(call, first, f"`{spelling}()`", False) if is_read else None
        if not call.method or spelling in self._reading:
            name, is_read = calls.name(call), calls.has(call, Trait.READS_DEVICE)
            # An unknown receiver may still turn out to be a tensor at a wrapper's call sites.
            is_method = (
                name.rpartition(".")[0] in self._facts.tensors if is_read else name == "?.item"
            )
            if call.receiver and is_method:
                return Wait(
                    call, call.receiver, f"`.{spelling}()`", spelling in arrays.GIVE_A_NUMBER
                )
            if is_read and first:
                is_scalar = (
                    name in self._facts.declarations.costly_calls
                    or spelling in arrays.GIVE_A_NUMBER
                )
                return Wait(call, first, f"`{spelling}()`", is_scalar)
        return self._through_wrapper(call, spelling)

    def _through_wrapper(self, call: Op, spelling: str) -> Wait | None:
        if len(call.args) < 2 or (
            call.method and not self._values.links.program.modules_defining(spelling)
        ):
            return None
        for target in self._calls.callee(call).functions:
            inner = self.wrapped_by(target)
            if inner and (
                given := self._calls.passed(self._calls.site(call), peeled(inner.tensor))
            ):
                return Wait(call, given, f"`{target.name}()`", inner.is_scalar)
        return None

    def _wrapped_by(self, function: Function) -> Wait | None:
        """A function that only reads its parameter and returns that counts as the read."""
        classes = self._values.links.classes
        if len(function.ops) >= _LARGEST_WRAPPER or function.loops or classes.hook(function):
            return None
        for op in closure(function.results, _receivers):
            first = op.argument(0) if op.kind == Is.CALL else None
            given = op.receiver if op.method in self._reading else first
            wait = self.at(op) if given and peeled(given).kind == Is.PARAM else None
            is_read = wait and not wait.remedy and wait.how != FORMATTING
            if wait and is_read and peeled(wait.tensor).kind == Is.PARAM:
                return wait
        return None

    def _for_size(self, call: Op, spelling: str) -> Wait | None:
        is_method = self._calls.name(call).rpartition(".")[0] in self._facts.tensors
        inputs = [*([call.receiver] if is_method and call.receiver else []), *call.positional]
        subject, remedy = inputs[0] if inputs else None, _KEEP_THE_SHAPE
        if option := arrays.SIZE_OPTIONS.get(spelling):
            given = call.argument(1 if spelling == "one_hot" else None, option)
            if given and given.literal != -1:
                return None
            remedy = f"pass `{option}`"
        if spelling == "repeat_interleave":
            subject = call.argument(0 if is_method else 1, "repeats")
        elif spelling == "where" and len(inputs) + len(call.name) > 1:
            return None
        elif spelling in ("unique", "unique_consecutive", "bincount"):
            remedy = "do it once for the whole batch, or count into a tensor of fixed size"
        return self._sized(call, subject, f"`{spelling}`", remedy) if subject else None

    def _for_check(self, call: Op, spelling: str) -> Wait | None:
        matrix = call.argument(0) or call.receiver
        if matrix is None or self._of(matrix).kind != Kind.TENSOR:
            return None
        remedy = f"use `torch.linalg.{spelling.removesuffix('erse')}_ex`, which does not check"
        return Wait(call, matrix, f"`{spelling}`", False, remedy, "to check the result")

    def _sized(self, op: Op, subject: Op, how: str, remedy: str) -> Wait | None:
        value = self._of(subject)
        is_eager = value.kind == Kind.TENSOR and value.name != "tensorflow.Tensor"
        return Wait(op, subject, how, False, remedy, _FOR_THE_SIZE) if is_eager else None

    def _in_subscript(self, op: Op) -> Wait | None:
        key = op.arg(1)
        keys = key.operands if key.kind == Is.TUPLE else [key]
        if mask := next(filter(self._is_mask, keys), None):
            # One mask among slices, set to a number, becomes a `masked_fill_`.
            is_alone = all(it is mask or it.kind in (Is.SLICE, Is.OPAQUE) for it in keys)
            is_fill = (
                op.kind == Is.SET_INDEX and is_alone and self._of(op.arg(2)).kind == Kind.SCALAR
            )
            return None if is_fill else self._sized(op, mask, "indexing by a mask", _KEEP_THE_SHAPE)
        bounds = (bound for it in keys if it.kind == Is.SLICE for bound in it.operands)
        if bound := next((it for it in bounds if self._is_tensor(it, strictly=True)), None):
            return Wait(op, bound, SLICING)
        is_picked = key.kind in (Is.ITERATE, Is.UNPACK, Is.INDEX, Is.CALL) and self._is_tensor(
            key, strictly=True
        )
        if is_picked and self._of(op.arg(0)).kind in (Kind.LIST, Kind.TUPLE):
            return Wait(op, key, "indexing a list by a tensor")
        return None

    def _is_mask(self, key: Op) -> bool:
        while key.kind == Is.INDEX or (key.receiver and key.method in arrays.VIEWS - arrays.MASKS):
            key = key.receiver or key.arg(0)
        is_logic = key.kind in (Is.UNARY, Is.BINARY) and key.name in ("~", "&", "|")
        is_named_so = key.kind in (Is.PARAM, Is.ATTR, Is.UNPACK) and words_of(key) & Words.MASK
        return bool(is_logic or key.kind == Is.COMPARE or key.method in arrays.MASKS or is_named_so)

    def _formatted(self, op: Op, parts: list[Op]) -> Wait | None:
        spread = (it.arg(0) if it.kind == Is.STAR else it for it in parts)
        shown = next(filter(self._is_tensor, spread), None)
        return Wait(op, shown, FORMATTING) if shown else None

    def _is_tensor(self, op: Op, *, strictly: bool = False) -> bool:
        """With no method to confirm it, the value has to be a tensor for certain."""
        if op.kind == Is.FORMAT or _is_setting(op):
            return False
        value = self._of(op)
        if value.kind != Kind.TENSOR:
            return False
        if value.name == "tensorflow.Tensor":  # in a graph, it has no content to read
            return op.function.module.mentions("GradientTape")
        is_output = value.name == "jax.Array" and op.kind != Is.ATTR
        return value.exact or (is_output and not strictly)


def _is_setting(op: Op) -> bool:
    """A quick test for numbers that come from sizes and settings, to spare tracing them back."""
    pending = [op]
    while pending:
        op = pending.pop()
        if op.kind in (Is.BINARY, Is.COMPARE):
            if not any(it.kind == Is.CONST and isinstance(it.name, str) for it in op.operands):
                pending += op.operands
        elif not (
            op.kind == Is.CONST
            or (op.kind in (Is.INDEX, Is.UNPACK) and op.arg(0).spelling == "shape")
            or (op.kind == Is.CALL and op.arg(0).spelling in arrays.DESCRIPTIONS)
            or (op.kind == Is.ATTR and op.name in arrays.DESCRIPTIONS)
            or (
                op.kind == Is.ATTR
                and op.arg(0).kind == Is.ATTR
                and words_of(op.arg(0)) & Words.SETTING
            )
        ):
            return False
    return True


def _is_scaled(op: Op) -> bool:
    """`height * scale`, as in `int(...)`, is nearly always a size. A tensor's total has a call."""
    is_product = op.kind == Is.BINARY and op.name in ("*", "/", "//")
    return is_product and not any(it.method for it in expression(op))


def peeled(op: Op) -> Op:
    """The tensor under any conversions that keep its content: `x` for `x.detach().float()`."""
    while True:
        if op.method in arrays.SAME_CONTENT and op.receiver:
            op = op.receiver
        elif op.kind == Is.ATTR and op.name in arrays.SAME_CONTENT:
            op = op.arg(0)
        else:
            return op


def _receivers(op: Op) -> list[Op]:
    if op.kind == Is.PHI:
        return op.operands
    return [op.receiver] if op.receiver else []

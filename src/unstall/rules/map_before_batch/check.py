from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis import pipelines
from unstall.analysis.ir import Is, Op
from unstall.analysis.program import Function
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, Origin

_PARSES_FIXED_RECORDS = {"parse_single_example", "FixedLenFeature"}
_ONLY_ADDS_AN_AXIS = "expand_dims"


def candidates(code: Code) -> Iterable[Op]:
    return pipelines.maps(code.analysis)


def judge(code: Code, op: Op) -> Hit | None:
    functions = pipelines.mapped_functions(code.analysis, op)
    if len(functions) != 1 or not _works_on_batches(code, functions[0]):
        return None
    batch = pipelines.next_batch(code.analysis, op)
    if batch is None or pipelines.follows_batch(code.analysis, op):
        return None
    parses = "parse_single_example" in functions[0].calls_by_spelling
    return Hit(
        op,
        "medium",
        "`map` runs once per example, although it could work on a whole batch",
        "move the `map` after the `batch`" + (", and parse with `parse_example`" if parses else ""),
        origins=[Origin(batch, "batched here")]
        if batch.line != op.line or batch.function is not op.function
        else [],
    )


def _works_on_batches(code: Code, function: Function, depth: int = 2) -> bool:
    for op in function.ops:
        if op.kind in (Is.TEST, Is.ITERATE, Is.SLICE):
            return False
        if op.kind == Is.INDEX and not isinstance(op.arg(1).name, str):
            return False  # a position would pick an example, not a column
        if op.kind == Is.CALL and not _is_elementwise(code, op, depth):
            return False
    return any(op.kind in (Is.CALL, Is.BINARY) for op in function.ops)


def _is_elementwise(code: Code, call: Op, depth: int) -> bool:
    if code.has(call, Trait.ELEMENTWISE) or call.arg(0).spelling in _PARSES_FIXED_RECORDS:
        return True
    if call.arg(0).spelling == _ONLY_ADDS_AN_AXIS:
        axis = call.argument(1, "axis")
        return axis is not None and axis.kind == Is.CONST and axis.name == -1
    targets = code.calls.targets(call) if depth else ()
    return bool(targets) and all(_works_on_batches(code, target, depth - 1) for target in targets)

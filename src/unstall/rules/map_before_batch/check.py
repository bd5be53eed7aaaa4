from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.graphs import closure
from unstall.analysis.link.program import Function, Op
from unstall.analysis.lower.ir import Is
from unstall.frameworks.schema import Trait, names
from unstall.rules import pipelines
from unstall.rules.context import Code, Hit, Origin, Verdict, medium

_PARSES_FIXED_RECORDS = names("parse_single_example FixedLenFeature decode_csv dict zip pop print")
_ONLY_ADDS_AN_AXIS = "expand_dims"


def candidates(code: Code) -> Iterable[Op]:
    return pipelines.maps(code)


def judge(code: Code, op: Op) -> Verdict:
    functions = pipelines.mapped_functions(code, op)
    if len(functions) != 1 or not _works_on_batches(code, functions[0]):
        return "its function is not seen to work on a whole batch"
    batch = pipelines.next_batch(code, op)
    if batch is None or pipelines.follows_batch(code, op):
        return "no `batch` takes its single examples"
    parses = "parse_single_example" in functions[0].calls_by_spelling
    return Hit(
        op,
        medium("every example pays for a call"),
        "`map` runs once per example, although it could work on a whole batch",
        "move the `map` after the `batch`" + (", and parse with `parse_example`" if parses else ""),
        origins=[Origin(batch, "batched here")],
    )


def _works_on_batches(code: Code, mapped: Function) -> bool:
    reached = closure(
        [mapped], lambda f: [it for call in f.calls for it in code.calls.targets(call)]
    )
    computes = any(op.kind in (Is.CALL, Is.BINARY) for op in mapped.ops)
    return computes and all(
        _is_elementwise(code, op) for function in reached for op in function.ops
    )


def _is_elementwise(code: Code, op: Op) -> bool:
    if op.kind == Is.INDEX:
        return isinstance(op.arg(1).name, str)  # a position would pick an example, not a column
    if op.kind != Is.CALL:
        return op.kind not in (Is.TEST, Is.ITERATE, Is.SLICE)
    if op.arg(0).spelling == _ONLY_ADDS_AN_AXIS:
        return (axis := op.argument(1, "axis")) is not None and axis.literal == -1
    is_known = code.has(op, Trait.ELEMENTWISE) or op.arg(0).spelling in _PARSES_FIXED_RECORDS
    return is_known or bool(code.calls.targets(op))

"""A model whose output is only ever detached, as a target network's is."""

from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.graphs import closure
from unstall.analysis.link.expressions import callee_name, readers
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.values.lattice import Kind
from unstall.frameworks import arrays
from unstall.rules.context import Code, Hit, Origin, Verdict, doubt, named

_PARTS = (Is.BINARY, Is.UNARY, Is.INDEX, Is.ATTR, Is.UNPACK)


def candidates(code: Code) -> Iterable[Op]:
    for function in code.mentioning("detach", beside=["backward"]):
        for end in function.calls_by_spelling.get("detach", ()):
            made = closure(filter(None, [end.receiver]), lambda it: it.operands * _is_passed_on(it))
            yield from (it for it in made if it.kind == Is.CALL and not _is_passed_on(it))


def _is_passed_on(op: Op) -> bool:
    """Whether it only computes with its operands, and so hands on their graph."""
    if op.kind == Is.CALL:
        return callee_name(op) in arrays.COMPUTING
    return op.kind in _PARTS and not (op.kind == Is.BINARY and op.name.endswith("="))


def _is_end(op: Op) -> bool:
    return op.kind == Is.ATTR and (op.name == "detach" or op.name in arrays.DESCRIPTIONS)


def detach_of(call: Op) -> Op | None:
    """Where its graph is dropped, if nothing else can use that graph."""
    reached = list(
        closure(readers(call), lambda it: readers(it) * (_is_passed_on(it) and not _is_end(it)))
    )
    if not all(_is_passed_on(it) for it in reached):
        return None
    return next((it for it in reached if it.kind == Is.ATTR and it.name == "detach"), None)


def judge(code: Code, call: Op, detach: Op) -> Verdict:
    callee = call.arg(0)
    is_held = callee.kind == Is.ATTR and code.classes.is_self(callee.arg(0))
    may_be_model = is_held and code.value(callee).kind == Kind.UNKNOWN and bool(call.positional)
    if not (code.calls.runs_model(call) or may_be_model):
        return None
    if code.gradients.may_be_off(call):
        return "recording may be off"
    return Hit(
        call,
        doubt("the weights may be frozen, and the graph is soon freed"),
        f"{named(callee, 'a model')} records gradients for a result that is only detached",
        "run it under `no_grad()`",
        origins=[Origin(detach, "the graph is dropped here")],
    )

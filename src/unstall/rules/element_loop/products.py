"""A product for each row of a matrix, which one product would give, whatever else the loop does."""

from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.link.expressions import callee_name, keys_of
from unstall.analysis.link.program import Loop, Op
from unstall.analysis.lower.ir import In, Is, Mark
from unstall.rules import bulk
from unstall.rules.context import Code, Hit, Verdict, doubt, named
from unstall.rules.invariant_work.inputs import is_changed_in

PRODUCTS = ("dot", "inner", "mv")


def candidates(code: Code) -> Iterable[Op]:
    for function in code.mentioning(*PRODUCTS, beside=[Mark.LOOP]):
        calls = (it for name in PRODUCTS for it in function.calls_by_spelling.get(name, ()))
        yield from (it for it in calls if function.loops_around(it))


def judge(code: Code, call: Op) -> Verdict:
    loop = call.function.loops_around(call)[0]
    sides = [*filter(None, [call.receiver]), *call.positional][-2:]
    rows = [it for it in sides if _is_row(code, it, loop)]
    moving = [it for it in sides if it.index in bulk.varying(code, loop)]
    if loop.region.kind == In.WHILE or not rows or moving != rows:
        return "it is not seen to multiply one row after another by the same thing"
    if not bulk.may_be_many(code, loop) or code.ranges.early_exits(loop):
        return "the loop is short, or ends early"
    wholes = [it.arg(0) if it.kind == Is.INDEX else it for it in sides]
    if is_changed_in(code, loop, wholes):
        return "the loop may change what it multiplies"
    route = bulk.in_loop(code, call, loop)
    if route is None:
        return "not every round reaches it"
    return Hit(
        call,
        doubt("each row may be work enough to hide the call's cost"),
        f"`{callee_name(call)}` multiplies {named(rows[0].arg(0), 'a matrix')} one row at a time",
        "multiply the whole matrix once, before the loop, and pick from the result",
        [route],
    )


def _is_row(code: Code, op: Op, loop: Loop) -> bool:
    varying = bulk.varying(code, loop)
    if op.kind != Is.INDEX or op.args[0] in varying or not code.ranges.is_counted(loop):
        return False
    first, *others = keys_of(op)
    if first.kind == Is.SLICE:
        return (
            len(first.args) == 2
            and first.arg(0) is loop.subject
            and _is_next(first.arg(1), loop.subject)
        )
    return first is loop.subject and not any(it.index in varying for it in others)


def _is_next(op: Op, counter: Op) -> bool:
    return (
        op.kind == Is.BINARY and op.name == "+" and op.arg(0) is counter and op.arg(1).literal == 1
    )

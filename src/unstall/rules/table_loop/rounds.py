"""An operation on a table in each round of a loop: a cell, a row, a column or a group."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from unstall.analysis.graphs import closure
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.expressions import callee_name, keys_of
from unstall.analysis.link.program import Loop, Op
from unstall.analysis.lower.ir import Is, Mark
from unstall.analysis.values.lattice import Kind
from unstall.analysis.values.sizes import Size
from unstall.frameworks import arrays, python, tables
from unstall.frameworks.schema import names
from unstall.rules import bulk
from unstall.rules.context import Code, Hit, Rating, Verdict, doubt, every, low, named

_CHEAP_CALLS = arrays.ELEMENTWISE | python.PURE_METHODS | python.TYPE_TESTS
_CHEAP_CALLS |= names("append add str min max tuple list setdefault")
_MANY_ROWS = 100_000
_MAKERS = ("DataFrame", "Series")
_SIGNS = (*tables.SIGNS_OF_A_TABLE, *_MAKERS, "read_csv", "drop")


class _Waste(NamedTuple):
    what: str
    remedy: str
    is_by_row: bool = False


def are_cheap(calls: Iterable[Op]) -> bool:
    return all(callee_name(it) in _CHEAP_CALLS for it in calls)


def weigh_rows(op: Op, size: Size, routes: Sequence[Route]) -> Rating:
    """Most tables that are read from a file have a few thousand rows, and one pass is quick."""
    steps = [it for it in routes if it.level >= Level.STEP and it.unit != "request"]
    return bulk.weigh(op, size, steps, is_heavy=size.elements >= _MANY_ROWS)


def candidates(code: Code) -> Iterator[Op]:
    for function in code.mentioning(*_SIGNS, beside=[Mark.LOOP, Mark.COMPREHENSION]):
        for region in function.loops:
            yield from filter(_may_be_on_a_table, function.inside(region))


def _may_be_on_a_table(op: Op) -> bool:
    if op.kind == Is.ITERATE:
        given = closure([op.arg(0)], lambda it: it.operands if it.kind == Is.PHI else ())
        return any(it.method == "groupby" for it in given)
    if op.kind == Is.CALL:
        return callee_name(op) in _MAKERS or op.method in tables.REWRITE_ALL
    return op.kind == Is.SET_INDEX or (
        op.kind == Is.INDEX and op.arg(0).spelling in tables.LOCATORS
    )


def judge(code: Code, op: Op) -> Verdict:
    if op.kind == Is.ITERATE:
        return _judge_groups(bulk.loop_of(op))
    for loop in op.function.loops_around(op)[:2]:
        waste = (_of_call if op.kind == Is.CALL else _of_subscript)(code, op, loop)
        if waste:
            return _judge_waste(code, op, loop, waste)
    return None


def _judge_groups(loop: Loop) -> Verdict:
    """The groups are taken out one by one, worked on, and put together again."""
    kept = [it.receiver for it in loop.calls if it.method == "append" and it.receiver]
    first, last = bulk.span_of(loop)
    joins = (it for it in closure([*kept, first], lambda op: op.users) if it.index > last.index)
    if not any(callee_name(it) in ("concat", "DataFrame") for it in joins):
        return "its pieces are not seen to be joined again"
    return Hit(
        first,
        doubt("the groups may be few, or their work may have no built-in form"),
        "a table is built for every group, and the pieces are joined again",
        "use the built-in group methods, or collect the rows' positions and index once",
        last=last,
    )


def _judge_waste(code: Code, op: Op, loop: Loop, waste: _Waste) -> Verdict:
    route = bulk.in_loop(code, op, loop)
    if route is None or route.level == Level.EPOCH:
        return "the loop is short, or each round is a long job"
    if op.kind == Is.INDEX and any(it.method == "iterrows" for it in code.ranges.iterables(loop)):
        return "its loop is reported already"
    size = code.sizes.of_rounds(loop)
    is_all_it_does = waste.is_by_row and are_cheap(loop.calls)
    return Hit(
        op,
        weigh_rows(op, size, [it for it in bulk.repeats(code, op, size) if it.loop != loop])
        if is_all_it_does
        else low("the keys may be few, or each round may do much besides"),
        f"{waste.what} {every(route)}",
        waste.remedy,
        [route],
        bulk.origins(size, op),
        mistake=loop,
    )


def _of_call(code: Code, call: Op, loop: Loop) -> _Waste | None:
    varying, table = bulk.varying(code, loop), call.receiver
    if call.index not in varying:
        return None
    if callee_name(call) in _MAKERS:
        is_kept = any(it.method == "append" or it.kind == Is.COMPREHENSION for it in call.users)
        if not (is_kept and code.calls.name(call).startswith("pandas.")):
            return None
        return _Waste("a small table is built", "collect plain records, and build one table")
    if table is None or any(callee_name(it) == "concat" for it in call.positional):
        return None
    is_in_place = "inplace" in call.name or call.method in ("update", "insert")
    owner = table.arg(0) if table.kind == Is.INDEX else table
    is_same_table = owner.index not in varying if is_in_place else owner.kind == Is.CARRY
    if not is_same_table or not ("inplace" in call.name or code.forms.is_table(table)):
        return None
    return _Waste(
        f"`{call.method}` goes through all of {named(owner, 'a table')}",
        f"collect the pieces, and call `{call.method}` or `concat` once",
    )


def _of_subscript(code: Code, op: Op, loop: Loop) -> _Waste | None:
    varying, row, table = bulk.varying(code, loop), keys_of(op)[0], op.arg(0)
    is_located = table.kind == Is.ATTR and table.name in tables.LOCATORS
    table = table.arg(0) if is_located else table
    if (table.index in varying and table.kind != Is.CARRY) or not code.forms.is_table(table):
        return None
    name = named(table, "a table")
    if not is_located:
        is_new = row.kind in (Is.FORMAT, Is.BINARY) or row.method == "format"
        is_many = code.ranges.is_counted(loop) or len(op.function.loops_around(op)) > 1
        if not (is_new and is_many and row.index in varying):
            return None
        return _Waste(f"a column is inserted into {name}", "collect the columns, and `concat` once")
    if op.kind == Is.SET_INDEX and callee_name(row) == "len":
        return _Waste(f"{name} is copied to add a row", "collect the rows, and build it once", True)
    kind = code.value(row).kind
    is_label = kind in (Kind.UNKNOWN, Kind.TEXT) and row.kind in (Is.ITERATE, Is.UNPACK)
    if row.index not in varying or not (is_label or kind == Kind.SCALAR):
        return None
    verb = "read from" if op.kind == Is.INDEX else "written to"
    remedy = "work on whole columns, or on their `to_numpy()`"
    return _Waste(f"one row is {verb} {name}", remedy, is_by_row=True)

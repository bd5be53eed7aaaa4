from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.graphs import closure
from unstall.analysis.link.expressions import callee_name
from unstall.analysis.link.program import Function, Op
from unstall.analysis.lower.ir import In, Is
from unstall.frameworks import arrays, tables
from unstall.rules import bulk
from unstall.rules.context import Code, Hit, Rating, Verdict, doubt, low, named
from unstall.rules.table_loop import filters, rounds


def candidates(code: Code) -> Iterable[Op]:
    yield from filters.candidates(code)
    if "pandas" not in code.program.imported_roots:
        return
    methods = ("iterrows", *tables.CALL_BACK)
    yield from (it for it in code.spelled(*methods) if it.method in methods)
    yield from rounds.candidates(code)


def judge(code: Code, op: Op) -> Verdict:
    if op.kind == Is.COMPARE or op.method in ("query", "isin"):
        return filters.judge(code, op)
    if op.method == "iterrows":
        return _judge_iterrows(code, op)
    if op.method in tables.CALL_BACK:
        return _judge_callback(code, op)
    return rounds.judge(code, op)


def _judge_iterrows(code: Code, call: Op) -> Verdict:
    table = call.arg(0).arg(0)
    size = code.sizes.of(table)
    if bulk.is_small(size) or table.method in ("head", "tail", "nlargest", "nsmallest"):
        return "the table is small"
    views = closure([call], lambda op: (it for it in op.users if it.kind == Is.CALL))
    loops = [bulk.loop_of(it) for view in views for it in view.users if it.kind == Is.ITERATE]
    routes = bulk.repeats(code, call, size)
    if loops and rounds.are_cheap(loops[0].calls):
        rating = rounds.weigh_rows(call, size, routes)
    else:
        rating = doubt("the work on each row may cost more than building it")
    return Hit(
        call,
        rating,
        f"`iterrows` builds a Series for every row of {named(table, 'the table')}"
        + bulk.how_often(routes),
        "work on whole columns, or loop over `itertuples()` or a `zip` of the columns needed",
        routes,
        bulk.origins(size, call),
        facts={"method": "iterrows"},
        last=bulk.span_of(loops[0])[1] if loops and loops[0].region.kind == In.FOR else None,
    )


def _judge_callback(code: Code, call: Op) -> Verdict:
    table, function = call.arg(0).arg(0), call.argument(0, "func", "arg")
    if function is None or function.kind in (Is.CONST, Is.DICT, Is.LIST):
        return None
    axis = call.argument(1 if call.method == "apply" else None, "axis")
    is_by_row = axis is not None and axis.literal in (1, "columns")
    groupers = closure(
        [table], lambda it: it.operands[:1] if it.kind in (Is.INDEX, Is.ATTR) else ()
    )
    grouper = next((it.method for it in groupers if it.method in tables.GROUPERS), "")
    if not (is_by_row or grouper or code.forms.is_table(table)):
        return "it is not known to be a table's"
    bodies = code.value(function).functions
    is_simple = bool(bodies) and all(_is_simple(it, by_group=bool(grouper)) for it in bodies)
    if not (is_by_row or (bodies and (is_simple or function.kind == Is.CLOSURE))):
        return "its function may have no form for whole columns"
    size = code.sizes.of(table)
    if bulk.is_small(size):
        return "the table is small"
    routes = bulk.repeats(code, call, size)
    rating: Rating = doubt("its function may have no form for whole columns")
    if is_simple:
        rating = low("one call for each value or group is often quick enough")
    if is_simple and is_by_row:
        rating = rounds.weigh_rows(call, size, routes)
    unit = "row, with a new Series" if is_by_row else "value"
    unit = {"": unit, "groupby": "group, with a new table"}.get(grouper, "window")
    return Hit(
        call,
        rating,
        f"`{call.method}` calls Python once for every {unit}{bulk.how_often(routes)}",
        'use the built-in methods, such as `transform("mean")`, `agg`, `shift` or `cumsum`'
        if grouper
        else "write it as operations on whole columns, with `where`, `.str`, `map` or `merge`",
        routes,
        bulk.origins(size, call),
    )


def _is_simple(function: Function, *, by_group: bool) -> bool:
    calls = (it for it in function.calls if not (by_group and callee_name(it) in arrays.BULK))
    return not function.loops and rounds.are_cheap(calls)

"""A whole column or array that is compared with each key in turn."""

from __future__ import annotations

from collections.abc import Iterator

from unstall.analysis.graphs import closure
from unstall.analysis.heat.guards import Guard
from unstall.analysis.heat.invariance import Invariance
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.expressions import callee_name, is_alike, words_of
from unstall.analysis.link.program import Loop, Op
from unstall.analysis.lower.ir import In, Is, Mark
from unstall.analysis.values.lattice import Kind
from unstall.analysis.words import Words
from unstall.rules import bulk
from unstall.rules.context import Code, Hit, Rating, Verdict, every, low, medium, named

_SELECTORS = ("where", "nonzero", "flatnonzero", "argwhere", "sum", "count_nonzero")
_FEW_ROWS = ("head", "tail", "nlargest", "nsmallest", "sample")
_OUTPUTS = ("save", "to_csv", "to_parquet", "dump", "plot", "imwrite", "imread", "open")


def candidates(code: Code) -> Iterator[Op]:
    looping = code.mentioning(Mark.MASK, *_SELECTORS[:4], beside=[Mark.LOOP, Mark.COMPREHENSION])
    held = (it for it in code.mentioning(Mark.MASK) if "pandas" in it.module.lowered.imported_roots)
    for function in dict.fromkeys([*looping, *held]):
        for op in function.of_kind(Is.COMPARE):
            if op.name in _COMPARISONS and Is.CONST not in (op.arg(0).kind, op.arg(1).kind):
                yield from [op] if _selects(op) else []
    if "pandas" in code.program.imported_roots:
        yield from (it for it in code.spelled("query", "isin") if it.function.loops_around(it))


_COMPARISONS = ("==", ">=", "<=", "<", ">")


def _selects(comparison: Op) -> bool:
    def step(op: Op) -> Iterator[Op]:
        for user in op.users:
            if (
                user.kind == Is.TUPLE
                or user.name in ("&", "values")
                or callee_name(user) == "array"
            ):
                yield user

    return any(
        (user.kind in (Is.INDEX, Is.SET_INDEX) and user.args[1] == mask.index)
        or (callee_name(user) in _SELECTORS[:4] and len(user.args) == 2)
        or (user.kind == Is.ATTR and user.name == "nonzero")
        for mask in closure([comparison], step)
        for user in mask.users
    )


def judge(code: Code, op: Op) -> Verdict:
    if op.kind == Is.CALL:
        if not (op.receiver and op.positional and code.forms.is_table(op.receiver)):
            return None
        sides = [(op.receiver, op.arg(1))]
    else:
        sides = [(op.arg(0), op.arg(1)), (op.arg(1), op.arg(0))]
    for column, key in sides:
        if (routes := _routes(code, op, column, key)) and not bulk.is_minor(code, column):
            return Hit(
                op,
                _rating(code, op, column, key, routes[0]),
                f"all of {_name(column)} is searched for one key {every(routes[0])}",
                "group it once, with `groupby`, `map` or a dict of positions, and look each key up",
                routes,
                bulk.origins(code.sizes.of(column), op),
                mistake=routes[0].loop if not routes[0].depth else None,
                cause="linear-search",
            )
    return "no loop compares the same data with a new key each time"


def _name(column: Op) -> str:
    return f"`{column.arg(1).name}`" if _is_keyed_by_text(column) else named(column, "a column")


def _is_keyed_by_text(op: Op) -> bool:
    return op.kind == Is.INDEX and isinstance(op.arg(1).literal, str)


def _routes(code: Code, op: Op, column: Op, key: Op) -> list[Route]:
    for loop in op.function.loops_around(op):
        if column.index not in bulk.varying(code, loop) and _is_key_of(loop, key):
            return _in_loop(code, op, column, key, loop)
    if column.kind not in (Is.ATTR, Is.INDEX) or not code.forms.is_table(column):
        return []
    near = (it for it in code.routes(op, Level.ITEM) if it.depth == 1 or it.loop is None)
    held = (it for it in near if it.depth <= 1 and (it.level == Level.ITEM or it.unit == "sample"))
    return [it for it in held if _is_per_key(code.invariance(it, op), column, key)]


def _is_per_key(invariance: Invariance, column: Op, key: Op) -> bool:
    return invariance.varies(key) and invariance.holds_for(column)


def _is_key_of(loop: Loop, key: Op) -> bool:
    """The loop's element, a part of it, or what it looks up."""

    def step(op: Op) -> list[Op]:
        if op.kind in (Is.INDEX, Is.UNPACK, Is.ATTR, Is.FORMAT, Is.LIST, Is.BINARY):
            return op.operands
        return op.positional if callee_name(op) in ("int", "str") else []

    return loop.region.kind != In.WHILE and loop.subject in closure([key], step)


def _in_loop(code: Code, op: Op, column: Op, key: Op, loop: Loop) -> list[Route]:
    is_table = code.forms.is_table(column)
    given = (it for call in _distinct(code, loop) for it in (*call.positional, call.receiver))
    is_over_its_keys = any(it and is_alike(column, it) for it in given)
    is_over_its_keys = is_over_its_keys or code.value(key).kind == Kind.SCALAR
    is_array = is_over_its_keys or _is_keyed_by_text(column) or code.forms.has_elements(column)
    if code.ranges.is_counted_short(loop) or not (is_table or (is_array and op.name == "==")):
        return []
    route = bulk.in_loop(code, op, loop)
    is_many = route and (route.level == Level.ITEM or (is_table and route.level != Level.EPOCH))
    return [route] if route and is_many else []


def _distinct(code: Code, loop: Loop) -> list[Op]:
    """The calls that give the loop something's distinct values."""
    return [it for it in code.ranges.iterables(loop) if callee_name(it) in ("unique", "set")]


def _rating(code: Code, op: Op, column: Op, key: Op, route: Route) -> Rating:
    if not (bulk.is_large(code.sizes.of(column), op) and code.forms.is_table(column)):
        return low("nothing shows that it is a large table")
    if Guard.DATA in route.guards or op.name != "==":
        return low("few rounds may reach it, or grouping may not serve it")
    if route.unit == "sample" or (
        route.loop and not route.depth and _has_many_keys(code, route.loop, column, key)
    ):
        return medium("a large table is searched for each of many keys")
    return low("the keys may be few, as classes are")


def _has_many_keys(code: Code, loop: Loop, column: Op, key: Op) -> bool:
    """And no work for each of them, such as a file to write or a plot, that dwarfs its search."""
    is_named_so = bool((words_of(column) | words_of(key)) & Words.MANY_KEYS)
    is_cut = any(callee_name(it) in _FEW_ROWS for it in code.ranges.iterables(loop))
    is_per_row = bulk.is_large(code.sizes.of_rounds(loop), loop.subject)
    is_many = not is_cut and (is_named_so or (is_per_row and not _distinct(code, loop)))
    work = code.loops.works.of_loop(loop)
    return is_many and not (work.runs_model or any(map(_is_output, loop.calls)))


def _is_output(call: Op) -> bool:
    return callee_name(call).startswith(_OUTPUTS)

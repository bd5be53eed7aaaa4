"""Loops that do in Python, element by element, what an operation on the whole array would do."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from unstall.analysis.graphs import closure
from unstall.analysis.link.expressions import (
    callee_name,
    is_alike,
    keys_of,
    place,
    readers,
    words_of,
)
from unstall.analysis.link.program import Loop, Op
from unstall.analysis.lower.ir import In, Is
from unstall.analysis.values.lattice import Kind
from unstall.analysis.words import Words
from unstall.frameworks import arrays, tables
from unstall.rules import bulk
from unstall.rules.context import Code

_LONGEST_BODY = 160
"""In operations. A longer one is an algorithm, and seldom has a form on whole arrays."""
_LIGHT_CALLS = arrays.COMPUTING | {"append", "tqdm", "trange", "get"}
_DRAWS = frozenset(
    ("rand", "randn", "random", "randint", "uniform", "normal", "choice", "binomial")
)
_GATHERERS = frozenset(
    ("array", "asarray", "tensor", "as_tensor", "Tensor", "FloatTensor", "LongTensor", "fromiter")
) | frozenset(("stack", "vstack", "hstack", "concatenate", "cat", "mean", "DatetimeIndex"))
_PASS_ELEMENTS_ON = ("enumerate", "zip", "tqdm", "nditer", "groupby")
_TOTALLING = ("+", "+=", "-=", "*=", "|=", "&=")
_OF_ARRAYS = arrays.DESCRIPTIONS | {"T", "data", "real", "imag", "indices", "values"}
_ARITHMETIC = (Is.BINARY, Is.COMPARE, Is.UNARY)


class Walk(NamedTuple):
    arrays: list[Op]
    """Those that it takes apart, or fills."""
    is_by_element: bool
    """As opposed to by row or by window."""
    is_light: bool
    """It calls nothing but the array libraries, and does not end early."""
    depth: int


def may_walk(loop: Loop) -> bool:
    """What the loop's own operations can tell."""
    region = loop.region
    if region.kind == In.WHILE or region.exit or region.end - region.start > _LONGEST_BODY:
        return False
    kinds = {it.kind for it in loop.ops}
    if not kinds.isdisjoint((Is.YIELD, Is.CLOSURE, Is.FORMAT, Is.DICT)):
        return False
    over = loop.subject.arg(0)
    is_by_chunk = callee_name(over) == "range" and len(over.args) > 3
    if is_by_chunk or over.method in ("keys", "values") or _other_calls(loop) > 1:
        return False
    return Is.SET_INDEX in kinds or bool(
        (Is.INDEX in kinds and not kinds.isdisjoint((Is.BINARY, Is.COMPARE)))
        or _is_summed(loop)
        or gatherer_of(loop)
    )


def _is_summed(loop: Loop) -> bool:
    if loop.region.kind == In.COMPREHENSION:
        return any(
            callee_name(it) in ("sum", "max", "min", "any", "all")
            for it in bulk.span_of(loop)[0].users
        )
    return any(
        it.kind == Is.BINARY and it.name == "+=" and it.arg(0).kind == Is.CARRY for it in loop.ops
    )


def _other_calls(loop: Loop) -> int:
    return sum(not _is_light(it) for it in loop.calls)


def _is_light(call: Op) -> bool:
    name = callee_name(call)
    return name in _DRAWS or (name in _LIGHT_CALLS and (name != "add" or bool(call.users)))


def walk_of(code: Code, loop: Loop) -> Walk | str:
    varying = bulk.varying(code, loop)
    picks = [it for it in loop.ops if _is_pick(it, varying)]
    gatherer, is_light = gatherer_of(loop), not _other_calls(loop)
    work = [it for it in loop.ops if it.index in varying and _computes(it)]
    depth = 1 + max((_depth_in(loop, it) for it in (*picks, *work)), default=0)
    # `nditer` gives views of single elements, which the loop can write through.
    is_in_place = callee_name(loop.subject.arg(0)) == "nditer" and Is.SET_INDEX in (
        it.kind for it in loop.subject.users
    )
    has_store = is_in_place or any(it.kind == Is.SET_INDEX for it in picks)
    is_one_call = bool(gatherer) and len(loop.calls) == 1
    fills_pairs = any(it.kind == Is.SET_INDEX and _depth_in(loop, it) for it in picks)
    if not (is_light or is_one_call or fills_pairs):
        return "it calls code that may not take whole arrays"
    if not (has_store or gatherer or work):
        return "it neither computes nor fills an array"
    if any(_takes_an_object_apart(it) for it in loop.ops if it.args and it.args[0] in varying):
        return "its elements are objects or records"
    if _is_ragged(loop, varying):
        return "its rounds work on pieces of different lengths"
    is_search = bool(code.ranges.early_exits(loop))
    if (is_search and (has_store or loop.calls or depth > 1)) or _is_serial(loop, picks):
        return "each round depends on the ones before it"
    is_by_row = any(key.kind == Is.SLICE for it in picks for key in keys_of(it)) or any(
        callee_name(it) in arrays.BULK - {"max", "min"} for it in loop.calls
    )
    is_weighted_sum = _is_summed(loop) and len(picks) > 1
    is_worked_on = gatherer or _feeds(loop, picks, work) or any(it.name == "+=" for it in work)
    if is_by_row and ((_counts_a_setting(loop) and not is_weighted_sum) or not is_worked_on):
        return "it only moves rows, or a setting counts them"
    picks = [it for it in picks if _picks_from_array(code, it)]
    is_filled = is_in_place or any(it.kind == Is.SET_INDEX for it in picks)
    has_result = is_filled or gatherer or _is_summed(loop)
    walked = list(_walked(code, loop)) if has_result else []
    walked = [it for it in walked if is_in_place or code.forms.has_elements(it)]
    if not (picks or walked or (gatherer and work and is_light and code.ranges.is_counted(loop))):
        return "nothing shows that it takes an array apart"
    if not (is_filled or gatherer or (_feeds(loop, picks, work) and (has_result or not is_by_row))):
        return "it only picks elements"
    wholes = [_base(it) for it in picks] + walked
    return Walk(wholes, not is_by_row, is_light and not is_search, depth)


def _takes_an_object_apart(op: Op) -> bool:
    if op.kind == Is.INDEX:
        return isinstance(op.arg(1).literal, str)
    is_method = any(it.kind == Is.CALL and it.args[0] == op.index for it in op.users)
    return op.kind == Is.ATTR and not is_method and op.name not in _OF_ARRAYS


def _is_ragged(loop: Loop, varying: frozenset[int]) -> bool:
    """It selects by a mask, or slices by bounds that do not simply follow a counter."""
    for op in loop.ops:
        if op.kind == Is.SLICE and op.index in varying:
            parts = closure(op.operands, lambda it: it.operands if it.kind == Is.BINARY else ())
            if any(it.index in varying and not _is_counted(it) for it in parts):
                return True
        elif op.kind in (Is.INDEX, Is.SET_INDEX):
            keys = (it for it in keys_of(op) if it.index in varying)
            if any(it.kind == Is.COMPARE or callee_name(it) in arrays.MASKS for it in keys):
                return True
    return False


def _is_counted(op: Op) -> bool:
    return op.kind == Is.BINARY or (op.kind == Is.ITERATE and callee_name(op.arg(0)) == "range")


def _counts_a_setting(loop: Loop) -> bool:
    """Such as a model's number of heads, or of groups."""
    over = loop.subject.arg(0)
    count = over.arg(-1) if callee_name(over) == "range" and over.positional else None
    return bool(count and count.kind == Is.ATTR and not words_of(count) & Words.DATA)


def _computes(op: Op) -> bool:
    if op.kind == Is.CALL:
        return callee_name(op) in arrays.ELEMENTWISE | arrays.BULK or callee_name(op) in _DRAWS
    return op.kind in _ARITHMETIC and op.name not in ("is", "is not", "not", "in", "not in")


def _base(pick: Op) -> Op:
    whole = pick.arg(0)
    while whole.kind == Is.INDEX and whole.arg(1).kind not in (Is.CONST, Is.NAME):
        whole = whole.arg(0)
    return whole


def _is_pick(op: Op, varying: frozenset[int]) -> bool:
    """A subscript that moves with the loop, on something that does not."""
    if op.kind not in (Is.INDEX, Is.SET_INDEX):
        return False
    keys = closure([op], lambda it: it.operands[:1] if it.arg(0).kind == Is.INDEX else ())
    whole = _base(op)
    is_described = whole.kind == Is.ATTR and whole.name in (*tables.LOCATORS, "shape")
    is_moving = any(it.args[1] in varying for it in keys)
    return is_moving and not (whole.index in varying or is_described or whole.kind == Is.DICT)


def _picks_from_array(code: Code, pick: Op) -> bool:
    whole, keys = _base(pick), keys_of(pick)
    kinds = [code.value(it).kind for it in keys]
    if Kind.TEXT in kinds or code.forms.is_table(whole):
        return False
    is_by_axes = len(keys) > 1 and Kind.SCALAR in kinds and code.value(whole).kind == Kind.UNKNOWN
    return is_by_axes or code.forms.is_array(whole)


def _walked(code: Code, loop: Loop) -> Iterator[Op]:
    """What gives the loop its elements, as opposed to their number."""

    def step(op: Op) -> list[Op]:
        return op.positional if callee_name(op) in _PASS_ELEMENTS_ON else []

    found = (it for it in closure([loop.subject.arg(0)], step) if not step(it))
    return (it for it in found if callee_name(it) != "unique" and not code.forms.is_table(it))


def _feeds(loop: Loop, picks: list[Op], work: list[Op]) -> bool:
    """Whether it computes with the elements themselves, and not only with their positions."""
    starts = picks or [loop.subject]
    reached = closure(starts, lambda op: (it for it in op.users if _takes_value(it, op, loop)))
    return not set(work).isdisjoint(reached)


def _takes_value(user: Op, op: Op, loop: Loop) -> bool:
    is_key = user.kind in (Is.INDEX, Is.SET_INDEX) and user.args[0] != op.index
    is_described = (callee_name(user) or user.spelling) in arrays.DESCRIPTIONS
    return loop.holds(user) and not (is_key or is_described)


def _depth_in(loop: Loop, op: Op) -> int:
    return sum(loop.holds(it.subject) for it in op.function.loops_around(op)) - 1


def _is_serial(loop: Loop, picks: list[Op]) -> bool:
    """It reads what an earlier round wrote, other than to add to a total."""
    for store in (it for it in picks if it.kind == Is.SET_INDEX):
        reads = (
            it for it in picks if it.kind == Is.INDEX and place(it.arg(0)) == place(store.arg(0))
        )
        for read in reads:
            is_whole = all(user.kind != Is.INDEX for user in read.users)
            if is_whole and not any(_is_same_cell(read, it) for it in picks):
                return True
    return any(it.kind == Is.CARRY and not _is_total(it, loop) for it in loop.ops)


def _is_same_cell(read: Op, store: Op) -> bool:
    return store.kind == Is.SET_INDEX and all(map(is_alike, read.operands, store.operands))


def _is_total(carry: Op, loop: Loop) -> bool:
    """Or a variable that each round sets before it reads it."""
    held = closure([carry], lambda op: (it for it in op.users if it.kind in Is.MERGES))
    uses = [it for op in held for it in readers(op) if loop.holds(it) and it.kind not in Is.MERGES]
    return (
        all(
            (it.kind == Is.BINARY and it.name in _TOTALLING and it.label)
            or callee_name(it) in ("max", "min")
            or it.kind == Is.COMPARE
            for it in uses
        )
        and sum(it.kind == Is.BINARY for it in uses) <= 2
    )


def gatherer_of(loop: Loop) -> Op | None:
    """The call, or the store, that makes an array of what the rounds give."""
    if loop.region.kind == In.COMPREHENSION:
        lists = [it for it in bulk.span_of(loop)[:1] if it.kind == Is.COMPREHENSION]
    else:
        appended = (it.receiver for it in loop.calls if it.method == "append" and it.receiver)
        lists = [it for it in appended if it.kind == Is.LIST and not loop.holds(it)]
    for made in lists:
        for user in made.users:
            is_stored = user.kind == Is.SET_INDEX and user.arg(1).kind not in (Is.CONST, Is.FORMAT)
            if callee_name(user) in _GATHERERS or (is_stored and user.arg(0).kind == Is.CALL):
                return user
    return None

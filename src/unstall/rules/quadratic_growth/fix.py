"""Collects the pieces in a list, and joins them once."""

from __future__ import annotations

import ast
from typing import NamedTuple

from unstall.finding import Finding, Safety
from unstall.rewrite.offer import Declined, Rewrite, expect, require
from unstall.rewrite.script import Function, Loop, Script, last_line
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.effects import is_pure, require_steady
from unstall.rewrite.syntax.imports import package_of, qualified, spell
from unstall.rewrite.syntax.loops import (
    is_in_try,
    outermost_loop,
    require_no_alias,
    require_unseen_until_end,
)
from unstall.rewrite.syntax.names import (
    assigned,
    bindings,
    dotted,
    fresh_name,
    has_unpacking,
    keyword_value,
    last_word,
    latest_value,
    mentions,
    resolved,
)
from unstall.rewrite.syntax.sharing import is_written

_KEEP_A_LONE_PART = frozenset({"cat", "concat", "concatenate"})
_MAKE_ARRAYS = frozenset({"empty", "zeros", "ones", "full", "array", "tensor"})
_MAKE_NEW_VALUES = _MAKE_ARRAYS | {"stack", "exp", "log", "tanh", "sqrt", "abs"}
_MAKE_NEW_VALUES |= {"argmax", "mean", "sum", "max", "min", "softmax", "sigmoid", "dot", "matmul"}


class _Growth(NamedTuple):
    statement: ast.stmt
    call: ast.Call
    place: str
    joined: list[ast.expr]
    """The arguments that the list of parts replaces."""
    piece: ast.expr
    is_at_front: bool


def rewrite(script: Script, finding: Finding) -> Rewrite:
    call = expect(script.node_of(finding), ast.Call, "it is not a call")
    require(not has_unpacking(call), "the arguments are unpacked")
    if dotted(call.func) == "sum":
        return _chain_lists(script, call)
    loops = script.loops_around(call)
    require(loops, "the loop is in another function")
    if isinstance(script.parent(call), ast.Expr):
        return _append_and_reverse(script, call, loops[0])
    return _collect(script, _growth(script, call))


def _growth(script: Script, call: ast.Call) -> _Growth:
    statement = script.statement(call)
    parts = assigned(statement)
    if parts is None or not dotted(parts[0]) or parts[1] not in (call, script.parent(call)):
        raise Declined("the result is not assigned straight back")
    require(parts[1] is call or isinstance(parts[1], ast.IfExp), "the result is changed further")
    place, name = dotted(parts[0]), qualified(script, call.func)
    require(name and not keyword_value(call, "out"), "the join has no form for many parts")
    if name == "numpy.append":
        joined = operands = call.args[:2]
    else:
        given = [*call.args[:2], *(it.value for it in call.keywords)]
        sequence = next((it for it in given if isinstance(it, ast.List | ast.Tuple)), None)
        if sequence is None or last_word(call.func) in ("insert", "resize"):
            raise Declined("the join has no form for many parts")
        joined, operands = [sequence], sequence.elts
    places = list(map(dotted, operands))
    require(len(places) == 2 and places.count(place) == 1, "it does not add one piece to the whole")
    piece = operands[1 - places.index(place)]
    require(not isinstance(piece, ast.Starred), "it does not add one piece to the whole")
    return _Growth(statement, call, place, joined, piece, is_at_front=places[0] != place)


def _collect(script: Script, growth: _Growth) -> Rewrite:
    place, call = growth.place, growth.call
    loop = outermost_loop(script, call, place)
    require_unseen_until_end(script, place, loop)
    require(not is_in_try(script, call), "a handler may expect the join to fail")
    for option in (*call.args, *(it.value for it in call.keywords)):
        if option not in growth.joined:
            require(is_pure(script, option), "an option of the join may change")
            require_steady(script, option, loop)
    start = latest_value(script, place, loop)
    # The join made a copy at once. The list only refers to the piece, which must stay as it is.
    for kept in filter(None, (growth.piece, start)):
        require(not is_written(script, kept, loop), "the piece is changed in place")
    step = _first_or_joined(script, growth) if _is_none(start) else growth.statement
    is_plain = _is_none(start) or script.parent(call) is step
    require(is_plain and not mentions(growth.piece, place), "the loop reads the whole")
    require(len(mentions(loop, place)) == len(mentions(step, place)), "the loop reads the whole")

    parts = fresh_name(script, f"{place.rpartition('.')[2].strip('_')}_parts", call)
    piece = layout.moved_code(script, growth.piece, layout.indent_of(script, step))
    edits = [
        layout.replace(script, step, f"{parts}.append({piece})"),
        layout.before(script, loop, f"{parts} = [{'' if _is_none(start) else place}]"),
        layout.after(script, loop, *_joining_lines(script, growth, parts, start)),
    ]
    is_certain = "." not in place and _is_new(script, growth.piece, loop)
    is_certain &= isinstance(start, ast.Call | ast.List)
    is_exact = package_of(script, call.func) in ("numpy", "torch")
    safety: Safety = "safe" if is_certain and is_exact else "unsafe"
    return Rewrite(safety, "collect the pieces in a list, and join them after the loop", edits)


def _is_none(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _first_or_joined(script: Script, growth: _Growth) -> ast.stmt:
    """The statement that says: take the piece if there is nothing yet, or else join it on."""
    first: ast.AST | None
    match script.parent(growth.call), script.parent(growth.statement):
        case ast.IfExp(test=test, body=taken, orelse=other), _:
            whole, first = growth.statement, other if taken is growth.call else taken
        case _, ast.If(test=test, body=[taken_branch], orelse=[other_branch]) as choice:
            given = assigned(other_branch if taken_branch is growth.statement else taken_branch)
            whole, first = choice, given[1] if given and dotted(given[0]) == growth.place else None
        case _:
            raise Declined("the first round is not recognised")
    is_same = first is not None and ast.dump(first) == ast.dump(growth.piece)
    is_test = ast.unparse(test) in (f"{growth.place} is None", f"{growth.place} is not None")
    require(is_same and is_test, "the first round is not recognised")
    return whole


def _joining_lines(
    script: Script, growth: _Growth, parts: str, start: ast.expr | None
) -> list[str]:
    call, place = growth.call, growth.place
    ordered = f"{parts}[::-1]" if growth.is_at_front else parts
    word = last_word(call.func)
    keeps_a_lone_part = word in _KEEP_A_LONE_PART
    if word == "append":
        owner = expect(call.func, ast.Attribute, "`concatenate` is not imported").value
        axis = keyword_value(call, "axis") or next(iter(call.args[2:]), None)
        along = script.code(axis) if axis else "None"
        join = f"{script.code(owner)}.concatenate({ordered}, axis={along})"
    else:
        given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
        arguments = (
            ordered
            if it in growth.joined
            else f"{it.arg}={ordered}"
            if isinstance(it, ast.keyword) and it.value in growth.joined
            else script.code(it)
            for it in given
        )
        join = f"{script.code(call.func)}({', '.join(arguments)})"
    if _is_none(start):
        lone = "" if keeps_a_lone_part else f" if len({parts}) > 1 else {parts}[0]"
        return [f"if {parts}:", f"\t{place} = {join}{lone}"]
    # After no rounds at all, the start must come out as it went in: a list, say, or a 1-D row.
    is_array = isinstance(start, ast.Call) and last_word(start).lower() in _MAKE_ARRAYS
    if is_array and keeps_a_lone_part and not _has_options(call):
        return [f"{place} = {join}"]
    return [f"if len({parts}) > 1:", f"\t{place} = {join}"]


def _has_options(call: ast.Call) -> bool:
    """An empty 1-D start can be joined to anything, but on its own has only the first axis."""
    options = [*call.args[1:], *(it.value for it in call.keywords)]
    return any(not (isinstance(it, ast.Constant) and it.value == 0) for it in options)


def _is_new(script: Script, piece: ast.expr, loop: Loop) -> bool:
    """A call of unknown code may hand out the same buffer each time."""
    if isinstance(piece, ast.Name):
        scope = script.scope(loop)
        is_private = isinstance(scope, Function) and len(mentions(scope, piece.id)) == 2
        value = resolved(script, piece)
        return is_private and value is not piece and _is_new(script, value, loop)
    return isinstance(piece, ast.BinOp | ast.Compare) or (
        isinstance(piece, ast.Call)
        and last_word(piece) in _MAKE_NEW_VALUES
        and package_of(script, piece.func) in ("numpy", "torch")
        and not keyword_value(piece, "out")
        and not keyword_value(piece, "copy")
    )


def _append_and_reverse(script: Script, call: ast.Call, loop: Loop) -> Rewrite:
    method = expect(call.func, ast.Attribute, "it is not a method")
    require(method.attr == "insert" and len(call.args) == 2, "the capacity has to be managed")
    place = dotted(method.value)
    require(place and len(mentions(loop, place)) == 1, "the loop reads the whole")
    require_unseen_until_end(script, place, loop)
    require_no_alias(script, place, loop)
    start = latest_value(script, place, loop)
    require(isinstance(start, ast.List) and len(start.elts) < 2, "the list may not start empty")
    earlier = [it for it in mentions(script.scope(loop), place) if it.lineno < loop.lineno]
    require(len(earlier) == 1, "the list may not start empty")
    item = layout.moved_code(script, call.args[1], layout.indent_of(script, script.statement(call)))
    edits = [
        layout.replace(script, call, f"{place}.append({item})"),
        layout.after(script, loop, f"{place}.reverse()"),
    ]
    return Rewrite("unsafe" if "." in place else "safe", "append, then reverse once", edits)


def _chain_lists(script: Script, call: ast.Call) -> Rewrite:
    start = keyword_value(call, "start") or call.args[-1]
    require(isinstance(start, ast.List) and not start.elts, "the sum does not start empty")
    lists = call.args[0]
    require(call.lineno == last_line(call), "the call has a layout of its own")
    itertools, imports = spell(script, "itertools", call)
    require(not any(bindings(it, "list") for it in (script.tree, script.scope(call))), "no `list`")
    is_made_here = isinstance(lists, ast.ListComp | ast.GeneratorExp)
    items = script.code(lists)[1:-1] if is_made_here else script.code(lists)
    text = f"{itertools}.chain.from_iterable({items})"
    user = script.parent(call)
    is_consumed = isinstance(user, ast.Call) and dotted(user.func) in ("set", "sorted", "tuple")
    edits = [layout.replace(script, call, text if is_consumed else f"list({text})")]
    # Adding an array to a list is arithmetic, not joining.
    element = lists.elt if isinstance(lists, ast.ListComp | ast.GeneratorExp) else None
    are_lists = isinstance(element, ast.List | ast.ListComp) or (
        isinstance(element, ast.Call) and last_word(element) in ("list", "split", "tolist")
    )
    return Rewrite("safe" if are_lists else "unsafe", "chain the lists", [*imports, *edits])

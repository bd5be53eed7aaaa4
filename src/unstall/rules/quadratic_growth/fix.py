"""Collects the pieces in a list, and joins them once."""

from __future__ import annotations

import ast
from typing import NamedTuple

from unstall.finding import Finding, Safety
from unstall.rewrite.edits import Edit
from unstall.rewrite.offer import Declined, Rewrite, expect, require
from unstall.rewrite.script import Function, Loop, Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.effects import is_changed, is_pure, require_steady
from unstall.rewrite.syntax.imports import package_of, qualified, spell
from unstall.rewrite.syntax.loops import (
    is_in_try,
    require_no_alias,
    require_unseen_until_end,
    surely_runs,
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
    own_nodes,
    resolved,
    root_name,
)

_KEEP_A_LONE_PART = frozenset({"cat", "concat", "concatenate"})
_MAKE_ARRAYS = frozenset({"empty", "zeros", "ones", "full"})
_MAKE_NEW_VALUES = _MAKE_ARRAYS | {"array", "tensor", "stack", "exp", "log", "tanh", "sqrt", "abs"}
_MAKE_NEW_VALUES |= {"argmax", "mean", "sum", "max", "min", "softmax", "sigmoid", "dot", "matmul"}
_VIEWS = frozenset(
    {"reshape", "view", "unsqueeze", "squeeze", "expand_dims", "detach", "cpu", "numpy", "ravel"}
    | {"asarray", "from_numpy", "transpose", "flatten", "float", "to"}
)


class _Growth(NamedTuple):
    statement: ast.stmt
    call: ast.Call
    place: str
    joined: list[ast.expr]
    """The arguments that the list of parts replaces."""
    old: ast.expr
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
    growth = _growth(script, call)
    # Joined after an inner loop only, the whole would still be copied by each outer round.
    loop = loops[0]
    for outer in loops[1:]:
        if len(mentions(outer, growth.place)) == len(mentions(loop, growth.place)):
            loop = outer
    return _collect(script, growth, loop)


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
    old, piece = operands if places[0] == place else operands[::-1]
    require(not isinstance(piece, ast.Starred), "it does not add one piece to the whole")
    return _Growth(statement, call, place, joined, old, piece, is_at_front=places[0] != place)


def _collect(script: Script, growth: _Growth, loop: Loop) -> Rewrite:
    place, call = growth.place, growth.call
    require_unseen_until_end(script, place, loop)
    require(not is_in_try(script, call), "a handler may expect the join to fail")
    require("." not in place or not bindings(loop, root_name(growth.old)), "its owner changes")
    for option in (*call.args, *(it.value for it in call.keywords)):
        if option not in growth.joined:
            require(is_pure(script, option), "an option of the join may change")
            require_steady(script, option, loop)
    _require_piece_kept(script, growth.piece, loop)

    parts = fresh_name(script, f"{last_word(growth.old).strip('_')}_parts", call)
    start = latest_value(script, place, loop)
    if start:
        _require_piece_kept(script, start, loop)
    is_unset = "." not in place and len(bindings(script.scope(loop), place)) == len(
        bindings(loop, place)
    )
    starts_empty = _is_none(start) or (is_unset and loop is script.loops_around(call)[-1])
    exits = _reading_exits(script, growth, loop)
    edits, restarts = _edits_in_loop(script, growth, loop, parts, exits, _is_none(start))
    require(restarts or not starts_empty, "nothing gives it a first value")
    require(not restarts or starts_empty or start, "its value before the loop is not known")
    edits.append(layout.before(script, loop, f"{parts} = [{'' if starts_empty else place}]"))

    lines = _joining_lines(script, growth, parts, None if restarts else start, restarts)
    edits += [layout.before(script, it.body[0], *lines) for it in exits]
    breaks = [it for it in own_nodes(loop) if isinstance(it, ast.Break)]
    is_endless = isinstance(loop, ast.While) and surely_runs(script, loop)
    if not (exits and is_endless and all(script.parent(it) in exits for it in breaks)):
        edits.append(layout.after(script, loop, *lines))
    is_certain = "." not in place and not restarts and _is_new(script, growth.piece, loop)
    is_certain &= isinstance(start, ast.Call | ast.List)
    is_exact = package_of(script, call.func) in ("numpy", "torch")
    safety: Safety = "safe" if is_certain and is_exact else "unsafe"
    return Rewrite(safety, "collect the pieces in a list, and join them after the loop", edits)


def _is_none(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _reading_exits(script: Script, growth: _Growth, loop: Loop) -> list[ast.If]:
    """The branches, like `if done: ...; break`, that read the whole once on their way out."""
    exits = []
    for branch in loop.body:
        if isinstance(branch, ast.If) and isinstance(branch.body[-1], ast.Break | ast.Return):
            uses = [it for statement in branch.body for it in mentions(statement, growth.place)]
            stays = any(isinstance(it, ast.Continue) for it in ast.walk(branch))
            is_read = all(isinstance(it.ctx, ast.Load) for it in uses)
            if uses and is_read and not stays and not is_changed(script, branch, growth.place):
                exits.append(branch)
    return exits


def _edits_in_loop(
    script: Script,
    growth: _Growth,
    loop: Loop,
    parts: str,
    exits: list[ast.If],
    starts_as_none: bool,
) -> tuple[list[Edit], bool]:
    """The edits, and whether some round starts the whole afresh, as in `if x is None: x = part`."""
    place = growth.place
    indent = layout.indent_of(script, growth.statement)
    piece = layout.moved_code(script, growth.piece, indent)
    leaving = [statement for it in exits for statement in it.body]
    uses = [it for it in mentions(loop, place) if not any(script.holds(s, it) for s in leaving)]
    whole = _first_or_joined(script, growth) if starts_as_none else None
    if whole:
        outside = [it for it in uses if not script.holds(whole, it)]
        require(not outside and not mentions(growth.piece, place), "the loop reads the whole")
        return [layout.replace(script, whole, f"{parts}.append({piece})")], True

    require(script.parent(growth.call) is growth.statement, "the first round is not recognised")
    edits = [layout.replace(script, growth.statement, f"{parts}.append({piece})")]
    restarts = False
    for mention in uses:
        user = script.parent(mention)
        given = assigned(user)
        if mention is growth.old or user is growth.statement:
            continue
        if isinstance(user, ast.Compare) and starts_as_none and _tests_for_none(user, place):
            test = f"not {parts}" if isinstance(user.ops[0], ast.Is) else parts
            is_whole_test = isinstance(script.parent(user), ast.If)
            require(is_whole_test, "the loop reads the whole")
            edits.append(layout.replace(script, user, test))
        elif isinstance(user, ast.stmt) and given and given[0] is mention:
            require(not _is_none(given[1]), "the loop starts it again")
            _require_piece_kept(script, given[1], loop)
            edits.append(layout.replace(script, user, f"{parts} = [{script.code(given[1])}]"))
            restarts = True
        else:
            raise Declined("the loop reads the whole")
    return edits, restarts


def _tests_for_none(test: ast.expr, place: str) -> bool:
    match test:
        case ast.Compare(left=left, ops=[ast.Is() | ast.IsNot()], comparators=[right]):
            return dotted(left) == place and _is_none(right)
    return False


def _first_or_joined(script: Script, growth: _Growth) -> ast.stmt | None:
    """The statement that says: take the piece if there is nothing yet, or else join it on."""
    first: ast.AST | None
    match script.parent(growth.call), script.parent(growth.statement):
        case ast.IfExp(test=test, body=taken, orelse=other), _:
            whole, first = growth.statement, other if taken is growth.call else taken
        case _, ast.If(test=test, body=[taken_branch], orelse=[other_branch]) as choice:
            given = assigned(other_branch if taken_branch is growth.statement else taken_branch)
            whole, first = choice, given[1] if given and dotted(given[0]) == growth.place else None
        case _:
            return None
    is_same = first is not None and ast.dump(first) == ast.dump(growth.piece)
    is_elif = script.code(whole).startswith("elif")
    return whole if is_same and not is_elif and _tests_for_none(test, growth.place) else None


def _joining_lines(
    script: Script, growth: _Growth, parts: str, start: ast.expr | None, restarts: bool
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
    if restarts:
        lone = "" if keeps_a_lone_part else f" if len({parts}) > 1 else {parts}[0]"
        return [f"if {parts}:", f"\t{place} = {join}{lone}"]
    # After no rounds at all, the start must come out as it went in: a list, say, or a 1-D row.
    is_array = isinstance(start, ast.Call) and last_word(start) in _MAKE_ARRAYS
    if is_array and keeps_a_lone_part and not _has_options(call):
        return [f"{place} = {join}"]
    return [f"if len({parts}) > 1:", f"\t{place} = {join}"]


def _has_options(call: ast.Call) -> bool:
    """An empty 1-D start can be joined to anything, but on its own has only the first axis."""
    options = [*call.args[1:], *(it.value for it in call.keywords)]
    return any(not (isinstance(it, ast.Constant) and it.value == 0) for it in options)


def _viewed(script: Script, node: ast.expr) -> list[ast.expr]:
    """The expressions whose memory a piece may share."""
    match node:
        case ast.Subscript(value=inner) | ast.Attribute(value=inner, attr="T" | "data"):
            return _viewed(script, inner)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [it for item in items for it in _viewed(script, item)]
        case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in _VIEWS:
            is_function = bool(qualified(script, owner)) and bool(node.args)
            return _viewed(script, node.args[0] if is_function else owner)
    value = latest_value(script, dotted(node), script.statement(node))
    return [node, *(_viewed(script, value) if value else [])]


def _require_piece_kept(script: Script, piece: ast.expr, loop: Loop) -> None:
    """The join made a copy at once. The list only refers to the piece, which must stay as it is."""
    for source in filter(dotted, _viewed(script, piece)):
        require(not is_changed(script, loop, dotted(source)), "the piece is changed in place")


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
    itertools, imports = spell(script, "itertools", call)
    require(not any(bindings(it, "list") for it in (script.tree, script.scope(call))), "no `list`")
    last = call.keywords[0] if call.keywords else start
    edits = [
        layout.replace(script, call.func, f"list({itertools}.chain.from_iterable"),
        layout.remove_element(script, last, call.args),
        Edit(script.end(call), script.end(call), ")"),
    ]
    # Adding an array to a list is arithmetic, not joining.
    element = lists.elt if isinstance(lists, ast.ListComp | ast.GeneratorExp) else None
    are_lists = isinstance(element, ast.List | ast.ListComp) or (
        isinstance(element, ast.Call) and last_word(element) in ("list", "split", "tolist")
    )
    return Rewrite("safe" if are_lists else "unsafe", "chain the lists", [*imports, *edits])

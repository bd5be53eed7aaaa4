"""Detaches a value before it is kept across steps."""

from __future__ import annotations

import ast

from unstall.finding import Finding
from unstall.rewrite.edits import Edit
from unstall.rewrite.offer import Declined, Rewrite, require
from unstall.rewrite.script import Function, Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.names import (
    assigned,
    calls_in,
    dotted,
    is_shared,
    last_word,
    loads,
    names_set_by,
    resolved,
)
from unstall.rewrite.syntax.reads import read_around

_CONTAINERS = ast.Tuple | ast.List | ast.Dict | ast.ListComp | ast.DictComp | ast.Starred


def rewrite(script: Script, finding: Finding) -> Rewrite:
    node = script.node_of(finding)
    statement = script.statement(node)
    keeper, value = _keeper_and_value(node, statement)
    require(not isinstance(resolved(script, value), _CONTAINERS), "it is not a single tensor")
    for call in calls_in(script.scope(statement)):
        is_backward = last_word(call) in ("backward", "grad")
        require(not (is_backward and loads(call, dotted(keeper))), "gradients flow through it")
        is_choice = dotted(value) and dotted(call.func) == f"{dotted(value)}.detach"
        is_choice = is_choice and script.statement(call).lineno < statement.lineno
        require(
            not (is_choice and names_set_by(script.statement(call)) == [dotted(value)]),
            "the code chooses when to detach it",
        )
    code = layout.operand(script, value)
    start, end = script.start(value), script.end(value)
    if script.text[start - 1] + script.text[end : end + 1] == "()" and not isinstance(
        node, ast.Call
    ):
        edit = Edit(end + 1, end + 1, ".detach()")
    else:
        edit = layout.replace(script, value, f"{code}.detach()")
    is_safe = not isinstance(node, ast.Call) and _is_only_read(script, keeper, statement)
    return Rewrite("safe" if is_safe else "unsafe", "detach the value before keeping it", [edit])


def _keeper_and_value(node: ast.AST, statement: ast.stmt) -> tuple[ast.expr, ast.expr]:
    given = assigned(statement)
    match node:
        case ast.Call(func=ast.Attribute(value=keeper), args=[value]):
            return keeper, value
        case ast.AugAssign(target=keeper, value=value):
            return keeper, value
        case ast.BinOp(left=left, right=right) if given:
            target = ast.unparse(given[0])
            for kept, value in ((left, right), (right, left)):
                if any(
                    isinstance(it, ast.expr) and ast.unparse(it) == target for it in ast.walk(kept)
                ):
                    return given[0], value
    raise Declined("the kept value is not recognised")


def _is_only_read(script: Script, keeper: ast.expr, statement: ast.stmt) -> bool:
    """Anything but a read of its number could tell: printing a tensor shows its `grad_fn`."""
    scope = script.scope(statement)
    if not (isinstance(keeper, ast.Name) and isinstance(scope, Function)):
        return False
    uses = (it for it in loads(scope, keeper.id) if not script.holds(statement, it))
    return not is_shared(scope, keeper.id) and all(read_around(script, it) for it in uses)

"""Passes a changing number to a compiled function as a tensor."""

from __future__ import annotations

import ast
import re

from unstall.finding import Finding
from unstall.rewrite.edits import Edit
from unstall.rewrite.offer import Declined, Rewrite, expect, require
from unstall.rewrite.script import Function, Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.imports import package_of, qualified, spell
from unstall.rewrite.syntax.names import (
    bindings,
    definition_of,
    dotted,
    has_unpacking,
    last_word,
    loads,
    parameter_for,
    resolved,
)


def rewrite(script: Script, finding: Finding) -> Rewrite:
    call = expect(script.node_of(finding), ast.Call, "it is not a call")
    require(not has_unpacking(call), "the arguments are unpacked")
    arguments = [*call.args, *(it.value for it in call.keywords)]
    position = int(finding._facts.get("argument", -1))
    require(0 <= position < len(arguments), "the argument is not known")
    argument = arguments[position]
    function, compiler = _function(script, call)
    name = parameter_for(function, call, argument)
    require(name and len(bindings(function, name)) == 1, "the function rebinds the number")
    roles = {_role(script, use) for use in loads(function, name)}
    framework = finding._facts.get("compiler", "").partition(".")[0]
    if framework == "jax":
        return Rewrite("unsafe", "stop marking it static", [_unmark(script, function, compiler)])
    require(framework == "tensorflow", "the framework is not supported")
    # A Python number takes on the type of the tensor that it meets. A tensor does not.
    require("arithmetic" not in roles, "its type is not known")
    module, edits = spell(script, framework, call)
    options = f", dtype={module}.int64" if "step" in roles else ""
    edits.append(
        layout.replace(script, argument, f"{module}.constant({script.code(argument)}{options})")
    )
    return Rewrite("unsafe", "pass it as a tensor", edits)


def _function(script: Script, call: ast.Call) -> tuple[Function, ast.expr | None]:
    """The compiled function, and the decorator or call that compiles it."""
    if function := definition_of(script, call.func):
        return function, next(iter(function.decorator_list), None)
    made = resolved(script, call.func)
    found = bindings(script.tree, dotted(call.func))
    if made is call.func and len(found) == 1:
        made = getattr(script.parent(found[0]), "value", made)
    if isinstance(made, ast.Call) and made.args:
        function = definition_of(script, made.args[0])
    if function is None:
        raise Declined("the function is defined elsewhere")
    return function, made


def _role(script: Script, use: ast.expr) -> str:
    """What the function does with the number. Anything but these may need a Python value."""
    user = script.parent(use)
    if isinstance(user, ast.keyword) and user.arg == "step":
        return "step"
    if isinstance(user, ast.Call) and last_word(user) == "cast" and user.args[0] is use:
        return "cast"
    if isinstance(user, ast.BinOp) and isinstance(
        user.op, ast.Add | ast.Sub | ast.Mult | ast.Div | ast.Pow
    ):
        for outer in script.between(user, script.statement(user)):
            is_math = isinstance(outer, ast.Call) and package_of(script, outer.func) in (
                "jax",
                "tensorflow",
            )
            is_size = is_math and re.search("zeros|ones|range|shape|tile|random", last_word(outer))
            require(
                isinstance(outer, ast.BinOp | ast.UnaryOp) or (is_math and not is_size),
                "the function may need a Python number",
            )
        statement = script.statement(user)
        require(
            isinstance(statement, ast.Assign | ast.AugAssign | ast.Return | ast.Expr),
            "the function may need a Python number",
        )
        return "arithmetic"
    raise Declined("the function may need a Python number")


def _unmark(script: Script, function: Function, compiler: ast.expr | None) -> Edit:
    call = expect(compiler, ast.Call, "the option is set elsewhere")
    marks = [it for it in call.keywords if (it.arg or "").startswith("static_arg")]
    require(len(marks) == 1, "other arguments are static too")
    require(len(getattr(marks[0].value, "elts", [None])) == 1, "other arguments are static too")
    is_partial = qualified(script, call.func) == "functools.partial"
    if len(call.keywords) == 1 and call in function.decorator_list:
        return layout.replace(script, call, script.code(call.args[0] if is_partial else call.func))
    return layout.remove_element(script, marks[0], [*call.args, *call.keywords])

"""Makes a matrix sparse before it is scaled."""

from __future__ import annotations

import ast
import re

from unstall.finding import Finding
from unstall.rewrite.edits import Edit
from unstall.rewrite.offer import Declined, Rewrite, expect, require
from unstall.rewrite.script import Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.hoisting import named_by
from unstall.rewrite.syntax.imports import qualified
from unstall.rewrite.syntax.names import (
    dotted,
    free_names,
    is_shared,
    loads,
    names_set_by,
    resolved,
)

_WITH_FLAT_DATA = re.compile(r"scipy\.sparse\.(\w+\.)?(csr|csc|coo)_(matrix|array)")
_REDUCTIONS = ("max", "min", "sum", "mean")


def rewrite(script: Script, finding: Finding) -> Rewrite:
    call = expect(script.node_of(finding), ast.Call, "it is not a call")
    require(_WITH_FLAT_DATA.fullmatch(qualified(script, call.func)), "the format is not supported")
    require(len(call.args) == 1 and not call.keywords, "the conversion has options")
    matrix, operator, factor, edits = _scaling(script, call.args[0])
    statement = expect(named_by(script, call), ast.Assign, "the sparse matrix has no name")
    name = names_set_by(statement)[0]
    require(name not in free_names(factor), "the factor is computed from what is replaced")
    code = (
        script.code(factor) if isinstance(factor, ast.Constant) else layout.operand(script, factor)
    )
    edits += [
        layout.replace(script, call.args[0], script.code(matrix)),
        # SciPy's own `/` multiplies by the inverse, in double precision.
        layout.after(script, statement, f"{name}.data = {name}.data {operator} {code}"),
    ]
    return Rewrite("unsafe", "make it sparse first, then scale it", edits)


def _scaling(script: Script, dense: ast.expr) -> tuple[ast.expr, str, ast.expr, list[Edit]]:
    """The matrix, the operator and the factor, and the edit that drops the scaled copy."""
    edits = []
    if isinstance(dense, ast.Name):
        statement = script.statement(dense)
        source = script.previous(statement)
        if not isinstance(source, ast.Assign) or list(map(dotted, source.targets)) != [dense.id]:
            raise Declined("it is not scaled just before the conversion")
        scope = script.scope(dense)
        later = [
            it for it in loads(scope, dense.id) if it is not dense and it.lineno > source.lineno
        ]
        is_replaced = names_set_by(statement) == [dense.id] and not any(
            script.holds(statement, it) for it in later
        )
        is_private = not (later or script.loops_around(dense) or is_shared(scope, dense.id))
        require(is_replaced or is_private, "the scaled copy has other uses")
        edits, dense = [layout.remove(script, source)], source.value
    match dense:
        case ast.BinOp(left=matrix, op=ast.Div(), right=factor) if _is_scalar(script, factor):
            return matrix, "/", factor, edits
        case ast.BinOp(left=matrix, op=ast.Mult(), right=factor) if _is_scalar(script, factor):
            return matrix, "*", factor, edits
        case ast.BinOp(left=factor, op=ast.Mult(), right=matrix) if _is_scalar(script, factor):
            return matrix, "*", factor, edits
    raise Declined("it is not scaled by one number")


def _is_scalar(script: Script, node: ast.expr) -> bool:
    match resolved(script, node):
        case ast.Constant(value=int() | float() as number):
            return number != 0
        case ast.Call(func=ast.Name(id="float" | "int" | "len")):
            return True
        case ast.Call(func=ast.Attribute(value=owner, attr=name), args=arguments, keywords=[]):
            return name in _REDUCTIONS and len(arguments) == bool(qualified(script, owner))
    return False

"""Makes a matrix sparse before it is scaled, or fills a sparse one from the start."""

from __future__ import annotations

import ast
import re

from unstall.finding import Finding
from unstall.rewrite.edits import Edit
from unstall.rewrite.offer import Declined, Rewrite, expect, first_that_holds, require
from unstall.rewrite.script import Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.effects import is_pure
from unstall.rewrite.syntax.hoisting import named_by
from unstall.rewrite.syntax.imports import qualified
from unstall.rewrite.syntax.loops import is_conditional
from unstall.rewrite.syntax.names import (
    bindings,
    dotted,
    free_names,
    fresh_name,
    is_shared,
    keyword_value,
    last_word,
    latest_assignment,
    loads,
    names_set_by,
    resolved,
)

_WITH_FLAT_DATA = re.compile(r"scipy\.sparse\.(\w+\.)?(csr|csc|coo)_(matrix|array)")
_REDUCTIONS = ("max", "min", "sum", "mean")


def rewrite(script: Script, finding: Finding) -> Rewrite:
    call = expect(script.node_of(finding), ast.Call, "it is not a call")
    if last_word(call).startswith("to_sparse"):
        return _convert_tensor_first(script, call)
    require(_WITH_FLAT_DATA.fullmatch(qualified(script, call.func)), "the format is not supported")
    require(len(call.args) == 1, "the conversion has options")
    return first_that_holds(
        lambda: _convert_first(script, call), lambda: _fill_sparse(script, call)
    )


def _scaling(script: Script, dense: ast.expr) -> tuple[ast.expr, str, ast.expr, list[Edit]]:
    """The matrix, the operator and the factor, and the edit that drops the scaled copy."""
    edits = []
    if isinstance(dense, ast.Name):
        statement = script.statement(dense)
        source = latest_assignment(script, dense.id, statement)
        block = script.block(statement)
        if not isinstance(source, ast.Assign) or block[block.index(statement) - 1] is not source:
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


def _factor_code(script: Script, factor: ast.expr) -> str:
    return (
        script.code(factor) if isinstance(factor, ast.Constant) else layout.operand(script, factor)
    )


def _convert_first(script: Script, call: ast.Call) -> Rewrite:
    """Scales the stored values: SciPy's own `/` multiplies by the inverse, in double precision."""
    dtype = keyword_value(call, "dtype")
    require(len(call.keywords) == bool(dtype), "the conversion has options")
    matrix, operator, factor, edits = _scaling(script, call.args[0])
    statement = script.statement(call)
    converted = f"{script.code(call.func)}({script.code(matrix)})"
    names = names_set_by(statement) if named_by(script, call) else []
    is_direct = bool(names) and names[0] not in free_names(factor)
    name = names[0] if is_direct else fresh_name(script, "sparse_matrix", call)
    values = f"{name}.data {operator} {_factor_code(script, factor)}"
    values = f"({values}).astype({script.code(dtype)})" if dtype else values
    scaling = f"{name}.data = {values}"
    if is_direct:
        edits += [layout.replace(script, call, converted), layout.after(script, statement, scaling)]
    else:
        is_simple = isinstance(statement, ast.Assign | ast.Return | ast.Expr)
        require(
            is_simple and not is_conditional(script, call, statement),
            "the conversion is part of a larger expression",
        )
        edits += [
            layout.before(script, statement, f"{name} = {converted}", scaling),
            layout.replace(script, call, name),
        ]
    return Rewrite("unsafe", "make it sparse first, then scale it", edits)


def _convert_tensor_first(script: Script, call: ast.Call) -> Rewrite:
    method = expect(call.func, ast.Attribute, "it is not a method")
    require(method.attr == "to_sparse" and not call.args, "the format is not supported")
    matrix, operator, factor, edits = _scaling(script, method.value)
    scaled = (
        f"{layout.operand(script, matrix)}.to_sparse() {operator} {_factor_code(script, factor)}"
    )
    edits.append(layout.replace(script, call, f"({scaled}).coalesce()"))
    return Rewrite("unsafe", "make it sparse first, then scale it", edits)


def _fill_sparse(script: Script, call: ast.Call) -> Rewrite:
    """A LIL matrix takes the same assignments. Index arrays would add up repeated entries."""
    name = dotted(call.args[0])
    scope = script.scope(call)
    found = bindings(scope, name)
    require(len(found) == 1 and not is_shared(scope, name), "the dense matrix is made elsewhere")
    made = getattr(script.parent(found[0]), "value", None)
    zeros = expect(made, ast.Call, "the dense matrix is made elsewhere")
    require(qualified(script, zeros.func) == "numpy.zeros", "the dense matrix is made elsewhere")
    require(len(zeros.args) == 1 and is_pure(script, zeros, but=zeros), "it has options")
    dtype = keyword_value(zeros, "dtype")
    require(len(zeros.keywords) == bool(dtype), "it has options")
    sides = getattr(zeros.args[0], "elts", [])
    require(len(sides) == 2, "its shape is not written out")
    module = expect(call.func, ast.Attribute, "`lil_matrix` is not imported").value
    require(qualified(script, module) == "scipy.sparse", "`lil_matrix` is not imported")
    arguments = f"({', '.join(map(script.code, sides))})"
    arguments += f", dtype={script.code(dtype)}" if dtype else ""
    edits = [layout.replace(script, zeros, f"{script.code(module)}.lil_matrix({arguments})")]
    for use in loads(scope, name):
        if use is not call.args[0]:
            edits += _as_sparse_use(script, use)
    return Rewrite("unsafe", "fill a sparse matrix from the start", edits)


def _as_sparse_use(script: Script, use: ast.expr) -> list[Edit]:
    user = script.parent(use)
    outer = script.parent(user)
    match user, outer:
        case ast.Attribute(attr="shape" | "dtype"), _:
            return []
        case ast.Attribute(attr="max" | "min" | "sum"), ast.Call(args=[], keywords=[]):
            return [layout.replace(script, use, f"{dotted(use)}.tocsr()")]
        case ast.Subscript(slice=ast.Tuple(elts=[_, _] as indices), ctx=ast.Store()), _:
            is_whole_row = any(isinstance(it, ast.Slice) for it in indices)
            is_update = isinstance(outer, ast.AugAssign)
            if not is_whole_row and (
                not is_update or all(_is_counter(script, it) for it in indices)
            ):
                return []
        case ast.Subscript(slice=row), ast.Subscript(slice=column, ctx=ast.Store()) as entry:
            if _is_counter(script, row) and _is_counter(script, column):
                text = f"{dotted(use)}[{script.code(row)}, {script.code(column)}]"
                return [layout.replace(script, entry, text)]
    raise Declined("the dense matrix has other uses")


def _is_counter(script: Script, index: ast.expr) -> bool:
    """A loop's variable is taken for one position, where any other index may be an array."""
    targets = (it.target for it in script.loops_around(index) if isinstance(it, ast.For))
    return isinstance(index, ast.Name) and any(
        dotted(it) == index.id for target in targets for it in ast.walk(target)
    )

"""Loops over a table's rows as named tuples, and not as Series."""

from __future__ import annotations

import ast
import keyword

from unstall.finding import Finding
from unstall.rewrite.edits import Edit
from unstall.rewrite.offer import Declined, Rewrite, expect, require
from unstall.rewrite.script import Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.names import bindings, loads

_TAKEN = ("count", "index", "Index")


def rewrite(script: Script, finding: Finding) -> Rewrite:
    line = script.line_of(finding.cell, finding.line)
    loops = (it for it in script.starting_on(line) if isinstance(it, ast.For))
    loop = expect(next(loops, None), ast.For, "it is not a `for` statement")
    match loop:
        case ast.For(
            ast.Tuple([ast.Name(index), ast.Name(row)]),
            ast.Call(ast.Attribute(table, "iterrows"), [], []),
        ):
            pass
        case _:
            raise Declined("the loop does not simply take each label and row")
    scope = script.scope(loop)
    for name in (index, row):
        require(len(bindings(loop, name)) == 1, f"the loop sets `{name}` again")
        outside = (it for it in loads(scope, name) if not script.holds(loop, it))
        require(
            all(_is_bound_elsewhere(script, it, name) for it in outside),
            f"`{name}` is read after the loop",
        )
    edits = [_as_attribute(script, use) for use in loads(loop, row)]
    labels = loads(loop, index)
    edits += [layout.replace(script, it, f"{row}.Index") for it in labels]
    edits.append(Edit(script.start(loop.target), script.end(loop.target), row))
    call = "itertuples()" if labels else "itertuples(index=False)"
    edits.append(layout.replace(script, loop.iter, f"{layout.operand(script, table)}.{call}"))
    # A Series gives all the values of a row one type, where a tuple keeps each column's own.
    return Rewrite("unsafe", "loop over `itertuples`", edits)


def _is_bound_elsewhere(script: Script, use: ast.AST, name: str) -> bool:
    return any(bindings(it.target, name) for it in script.ancestors(use) if isinstance(it, ast.For))


def _as_attribute(script: Script, use: ast.expr) -> Edit:
    match script.parent(use):
        case ast.Subscript(_, ast.Constant(str(column)), ast.Load()) as cell:
            is_name = column.isidentifier() and not keyword.iskeyword(column)
            require(is_name and column[0] != "_" and column not in _TAKEN, "a column is no name")
            return layout.replace(script, cell, f"{script.code(use)}.{column}")
    raise Declined("the row is used as a Series")

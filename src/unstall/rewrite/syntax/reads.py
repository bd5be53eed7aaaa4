"""Recognises the expressions that bring one number from a device to the host."""

from __future__ import annotations

import ast
from typing import NamedTuple

from unstall.rewrite.script import Script

_READING_METHODS = frozenset({"item", "asscalar", "numpy", "asnumpy", "tolist"})
_ON_THE_WAY = frozenset({"cpu", "detach", "numpy", "asnumpy"})


class Read(NamedTuple):
    whole: ast.Call
    """All of `float(loss.detach().cpu().item())`."""
    tensor: ast.expr
    method: str
    """The last method called, if any."""
    cast: str
    """`int`, `float` or empty."""


def read_around(script: Script, node: ast.expr) -> Read | None:
    """The read that this tensor, or this part of a read, belongs to."""
    while outer := _next_step(script, node):
        node = outer
    if not isinstance(node, ast.Call):
        return None
    tensor: ast.expr = node
    cast = method = ""
    match tensor:
        case ast.Call(func=ast.Name(id="int" | "float" as cast), args=[inner], keywords=[]):
            tensor = inner
    while True:
        match tensor:
            case ast.Call(func=ast.Attribute(value=inner, attr=name), args=[], keywords=[]) if (
                name in _ON_THE_WAY or (name in _READING_METHODS and not method)
            ):
                tensor, method = inner, method or name
            case ast.Attribute(value=inner, attr="data") if method:
                tensor = inner
            case _:
                break
    return Read(node, tensor, method, cast) if cast or method in _READING_METHODS else None


def _next_step(script: Script, node: ast.expr) -> ast.expr | None:
    is_cast = isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("int", "float")
    match script.parent(node):
        case ast.Call(func=ast.Name(id="int" | "float"), args=[_], keywords=[]) as cast:
            return None if is_cast else cast
        case ast.Attribute(attr="data") as data:
            return data
        case ast.Attribute(attr=name) as method if name in _READING_METHODS | _ON_THE_WAY:
            call = script.parent(method)
            if isinstance(call, ast.Call) and call.func is method and not call.args:
                return call
    return None

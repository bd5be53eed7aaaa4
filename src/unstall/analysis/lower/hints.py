"""Type hints, reduced to a chain of names: `dict[str, list[Tensor]]` is dict, list, Tensor."""

from __future__ import annotations

import ast

Hint = tuple[str, ...]

_TRANSPARENT = {"Annotated", "ClassVar", "Final", "Optional"}
_MAPPINGS = {"Dict", "Mapping", "MutableMapping", "OrderedDict", "defaultdict", "dict"}
_SEQUENCES = {"List", "Sequence", "list"}
_ITERABLES = {"Generator", "Iterable", "Iterator"}
_SHAPED_ARRAYS = {"Bool", "Float", "Int", "Shaped"}


def dotted(node: ast.expr) -> str:
    """`a.b.c` as text, or "" for any other expression."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute) and (owner := dotted(node.value)):
        return f"{owner}.{node.attr}"
    return ""


def hint(node: ast.expr | None) -> Hint:
    if isinstance(node, ast.Name | ast.Attribute):
        return (name,) if (name := dotted(node)) else ()
    if isinstance(node, ast.BinOp):
        return _union([node.left, node.right])
    if isinstance(node, ast.Subscript):
        return _generic(node)
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        is_name = node.value.replace(".", "_").isidentifier()
        return (node.value,) if is_name else ()
    return ()


def _generic(node: ast.Subscript) -> Hint:
    name = dotted(node.value)
    last = name.rpartition(".")[2]
    inside = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    if not inside or not name:
        return ()
    if last in _TRANSPARENT or last in _SHAPED_ARRAYS:
        return hint(inside[0])
    if last == "Union":
        return _union(inside)
    if last in _MAPPINGS:
        return ("dict", *hint(inside[-1]))
    if last in _SEQUENCES:
        return ("list", *hint(inside[0]))
    if last in _ITERABLES:
        return ("iter", *hint(inside[0]))
    if last in ("Tuple", "tuple"):
        return ("tuple", *_union([part for part in inside if not isinstance(part, ast.Constant)]))
    return (name,)


def _union(members: list[ast.expr]) -> Hint:
    hints = {
        hint(member)
        for member in members
        if not (isinstance(member, ast.Constant) and member.value is None)
    }
    return hints.pop() if len(hints) == 1 else ()

"""Gives every local variable and parameter of a project a name that means nothing."""

import ast
import hashlib
from collections import defaultdict

_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_COMPREHENSIONS = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def renamed(trees):
    """Changes the trees in place. A keyword follows its parameter wherever the call names it."""
    parameters = defaultdict(set)
    for node in (it for tree in trees for it in ast.walk(tree)):
        for member in node.body if isinstance(node, ast.ClassDef) else [node]:
            if isinstance(member, ast.FunctionDef) and (
                member is node or member.name == "__init__"
            ):
                parameters[node.name].update(it.arg for it in _parameters(member))
    for tree in trees:
        _rename(tree, frozenset(), parameters)
    return trees


def _scrambled(name):
    digest = hashlib.sha256(name.encode()).digest()
    return "".join("cdfghjkqvwxz"[byte % 12] for byte in digest[:9])


def _parameters(function):
    return [it for it in ast.iter_child_nodes(function.args) if isinstance(it, ast.arg)]


def _locals(scope):
    bound = {it.arg for it in _parameters(scope)} if isinstance(scope, _FUNCTIONS) else set()
    fixed, pending = set(), list(ast.iter_child_nodes(scope))
    for node in pending:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            bound.add(node.id)
        elif isinstance(node, ast.alias):
            fixed.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.Global):
            fixed.update(node.names)
        elif isinstance(getattr(node, "name", None), str):
            fixed.add(node.name)
        if not isinstance(node, _FUNCTIONS | _COMPREHENSIONS | ast.ClassDef):
            pending += ast.iter_child_nodes(node)
    return bound, fixed


def _rename(node, names, parameters):
    inner = names
    if isinstance(node, _FUNCTIONS | _COMPREHENSIONS):
        bound, fixed = _locals(node)
        inner = (names | bound) - fixed
        for parameter in _parameters(node) if isinstance(node, _FUNCTIONS) else ():
            parameter.arg = _scrambled(parameter.arg) if parameter.arg in inner else parameter.arg
    elif isinstance(node, ast.Name) and node.id in names:
        node.id = _scrambled(node.id)
    elif isinstance(node, ast.Nonlocal):
        node.names = [_scrambled(it) if it in names else it for it in node.names]
    elif isinstance(node, ast.Call):
        known = parameters.get(getattr(node.func, "attr", getattr(node.func, "id", "")), ())
        for keyword in node.keywords:
            keyword.arg = _scrambled(keyword.arg) if keyword.arg in known else keyword.arg
    for child in ast.iter_child_nodes(node):
        _rename(child, names if isinstance(child, ast.arguments) else inner, parameters)

"""Where names are bound and read, and new names that collide with none of them."""

from __future__ import annotations

import ast
import builtins
import keyword
import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain, count

from unstall.rewrite.memory import remembered
from unstall.rewrite.script import Comprehension, Function, Loop, Scope, Script


def dotted(node: ast.AST) -> str:
    """`self.model.head` for a name with attributes, and empty for anything else."""
    match node:
        case ast.Name(id=name):
            return name
        case ast.Attribute(value=owner, attr=name) if prefix := dotted(owner):
            return f"{prefix}.{name}"
    return ""


def last_word(node: ast.AST) -> str:
    """What a reader would call the thing: `head` for `self.head`, `self.head[0]` or `x.head()`."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Subscript(value=inner) | ast.Call(func=inner):
            return last_word(inner)
    return ""


def root_name(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


@remembered
def nodes_in(within: ast.AST) -> list[ast.AST]:
    return list(ast.walk(within))


@remembered
def calls_in(node: ast.AST) -> list[ast.Call]:
    return [it for it in nodes_in(node) if isinstance(it, ast.Call)]


@remembered
def called_words(within: ast.AST) -> set[str]:
    return set(map(last_word, calls_in(within)))


def keyword_value(call: ast.Call, name: str | None) -> ast.expr | None:
    return next((it.value for it in call.keywords if it.arg == name), None)


def has_unpacking(call: ast.Call) -> bool:
    return bool(keyword_value(call, None)) or any(isinstance(it, ast.Starred) for it in call.args)


def mentions(within: ast.AST, place: str) -> list[ast.Name | ast.Attribute]:
    """Every read and write of a dotted name, in nested scopes too."""
    return _by_place(within).get(place, [])


def spelled(within: ast.AST, word: str) -> list[ast.Name | ast.Attribute]:
    """The variables of that name, and the attributes of that name whatever their owner."""
    return _by_place(within).get(f"*.{word}", [])


@remembered
def _by_place(within: ast.AST) -> dict[str, list[ast.Name | ast.Attribute]]:
    found: dict[str, list[ast.Name | ast.Attribute]] = {}
    for node in nodes_in(within):
        if isinstance(node, ast.Name | ast.Attribute):
            found.setdefault(dotted(node), []).append(node)
            found.setdefault(f"*.{last_word(node)}", []).append(node)
    return found


def loads(within: ast.AST, place: str) -> list[ast.Name | ast.Attribute]:
    return [it for it in mentions(within, place) if isinstance(it.ctx, ast.Load)]


def own_nodes(within: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, in the order of the text, but not into nested functions and classes."""
    pending = list(ast.iter_child_nodes(within))[::-1]
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, Scope | ast.Lambda):
            pending += list(ast.iter_child_nodes(node))[::-1]


def bound_names(within: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Each name that the code binds in its own scope, with the node that does so."""
    private: set[ast.AST] = set()
    for node in own_nodes(within):
        match node:
            case ast.comprehension(target=target):
                private.update(ast.walk(target))
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()) if node not in private:
                yield name, node
            case ast.alias(name=name, asname=alias):
                yield alias or name.partition(".")[0], node
            case ast.arg(arg=name) | ast.MatchMapping(rest=str(name)):
                yield name, node
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                yield name, node
            case ast.ClassDef(name=name) | ast.ExceptHandler(name=str(name)):
                yield name, node
            case ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
                yield name, node


def bindings(within: ast.AST, name: str) -> list[ast.AST]:
    return _bindings(within).get(name, [])


@remembered
def _bindings(within: ast.AST) -> dict[str, list[ast.AST]]:
    found: dict[str, list[ast.AST]] = {}
    for name, node in bound_names(within):
        found.setdefault(name, []).append(node)
    return found


def names_set_by(statement: ast.stmt) -> list[str]:
    wrapper = ast.Module(body=[statement], type_ignores=[])
    return list(dict.fromkeys(name for name, _ in bound_names(wrapper)))


def free_names(node: ast.AST) -> set[str]:
    """The names that the code takes from around it."""
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    names: set[str] = set().union(*map(free_names, ast.iter_child_nodes(node)))
    if isinstance(node, ast.AugAssign):
        return names | {root_name(node.target)}
    if isinstance(node, Function | ast.Lambda):
        return (names - _bindings(node).keys()) | free_names(node.args)
    if isinstance(node, Comprehension):
        targets = {dotted(it) for part in node.generators for it in ast.walk(part.target)}
        return (names - targets) | free_names(node.generators[0].iter)
    return names


def local_names(script: Script, node: ast.AST) -> set[str]:
    """The names around a node that code at the top level of the file could not see."""
    names: set[str] = set()
    for outer in script.ancestors(node):
        if isinstance(outer, Function | ast.Lambda | ast.ClassDef):
            names.update(_bindings(outer))
        elif isinstance(outer, Comprehension):
            names.update(dotted(it) for part in outer.generators for it in ast.walk(part.target))
    return names


def is_shared(scope: Scope, name: str) -> bool:
    """Whether code other than the scope's own statements can see or rebind the variable."""
    return name in declared_outer(scope) or name in _captured(scope)


@remembered
def declared_outer(within: ast.AST) -> set[str]:
    """The names in `global` and `nonlocal` statements."""
    statements = (it for it in nodes_in(within) if isinstance(it, ast.Global | ast.Nonlocal))
    return {name for it in statements for name in it.names}


@remembered
def _captured(scope: Scope) -> set[str]:
    inner = (it for it in own_nodes(scope) if isinstance(it, Scope | ast.Lambda))
    return set().union(*map(free_names, inner))


def assigned(statement: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """The target and the value of an assignment that has one of each."""
    match statement:
        case ast.Assign(targets=[target], value=value):
            return target, value
        case ast.AnnAssign(target=target, value=ast.expr() as value):
            return target, value
    return None


def latest_store(
    script: Script, place: str, before: ast.stmt, *, but: ast.AST | None = None
) -> ast.Name | ast.Attribute | None:
    """The last target to set a place on every way to the statement, leaving aside `but`."""
    scope = script.scope(before)
    stores = _stores(script, scope, place)
    count = bisect_left(stores, script.start(before), key=script.start)
    if not count:
        return None
    block = script.block(script.statement(stores[count - 1]))
    for inner in (before, *script.between(before, scope)):
        if inner is not before and isinstance(inner, Loop | ast.Try):
            again = (it for it in mentions(inner, place) if not isinstance(it.ctx, ast.Load))
            if not all(but and script.holds(but, it) for it in again):
                break
        if isinstance(inner, ast.stmt) and script.block(inner) is block:
            return None if script.holds(inner, stores[count - 1]) else stores[count - 1]
    return None


@remembered
def _stores(script: Script, scope: Scope, place: str) -> list[ast.Name | ast.Attribute]:
    found = (it for it in mentions(scope, place) if not isinstance(it.ctx, ast.Load))
    return sorted((it for it in found if script.scope(it) is scope), key=script.start)


def latest_value(script: Script, place: str, before: ast.stmt) -> ast.expr | None:
    store = latest_store(script, place, before) if place else None
    statement = script.parent(store) if store else None
    return statement.value if isinstance(statement, ast.Assign | ast.AnnAssign) else None


def resolved(script: Script, node: ast.expr) -> ast.expr:
    """The expression that a variable holds here, if that is certain, or else the node itself."""
    value = latest_value(script, dotted(node), script.statement(node))
    return resolved(script, value) if value else node


def definition_of(script: Script, callee: ast.expr) -> Function | None:
    """The function that a name, or an attribute of `self`, refers to in this file."""
    scopes = [it for it in script.ancestors(callee) if isinstance(it, Scope)]
    match callee:
        case ast.Name(id=name):
            scopes = [it for it in scopes if not isinstance(it, ast.ClassDef)]
        case ast.Attribute(value=ast.Name(id="self"), attr=name):
            scopes = [it for it in scopes if isinstance(it, ast.ClassDef)]
        case _:
            return None
    found = next(filter(None, (bindings(scope, name) for scope in scopes)), [])
    return found[0] if len(found) == 1 and isinstance(found[0], Function) else None


def parameter_for(function: Function, call: ast.Call, argument: ast.AST) -> str:
    """The name under which the function receives an argument; empty if that cannot be told."""
    names = [it.arg for it in (*function.args.posonlyargs, *function.args.args)]
    if names[:1] == ["self"] and isinstance(call.func, ast.Attribute):
        names = names[1:]
    passed = [*zip(names, call.args, strict=False), *((it.arg, it.value) for it in call.keywords)]
    name = next((name for name, value in passed if value is argument), None)
    return name if name and not has_unpacking(call) else ""


def fresh_name(script: Script, wish: str, near: ast.AST | None = None) -> str:
    """A name that is new to the function around `near`, or else to the whole file."""
    around = [it for it in script.ancestors(near) if isinstance(it, Function)] if near else []
    scope = around[-1] if around else script.tree
    # A top-level name must differ from the new ones of every scope, which are kept under None.
    homes = (scope, script.tree if around else None)
    name = next(
        name
        for name in chain([wish], (f"{wish}_{number}" for number in count(2)))
        if not (any((it, name) in script.new_names for it in homes) or keyword.iskeyword(name))
        and not (name in _identifiers(script, scope) or hasattr(builtins, name))
    )
    script.new_names.update({(scope, name): None, (None, name): None})
    return name


@remembered
def _identifiers(script: Script, scope: Scope) -> set[str]:
    if script.source.cells is not None:
        # A notebook's magics and shell lines use variables too, and are not in the tree.
        return set(re.findall(r"(?<![\w.])\w+", script.text))
    names = {it.id for it in nodes_in(scope) if isinstance(it, ast.Name)}
    return names.union(
        *(_bindings(it) for it in nodes_in(scope) if isinstance(it, Scope | ast.Lambda))
    )

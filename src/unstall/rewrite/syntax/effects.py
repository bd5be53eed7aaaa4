"""Whether code may change what a dotted name holds. What each call does comes from the analysis."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator

from unstall.analysis.effects.changes import Effects
from unstall.rewrite.memory import remembered
from unstall.rewrite.offer import require
from unstall.rewrite.script import Function, Loop, Script
from unstall.rewrite.syntax.imports import package_of
from unstall.rewrite.syntax.names import (
    assigned,
    bindings,
    calls_in,
    definition_of,
    dotted,
    free_names,
    last_word,
    mentions,
    own_nodes,
    root_name,
)


def changes(script: Script, within: ast.AST, place: str) -> Iterator[ast.AST]:
    """The nodes that may change the object at a place, under any of its names."""
    places = [place]
    for mention in (it for name in places for it in mentions(within, name)):
        part = _outermost_part(script, mention)
        user = script.parent(part)
        user = script.parent(user) if isinstance(user, ast.keyword) else user
        if isinstance(user, ast.AugAssign) and user.target is part:
            yield user
        elif not isinstance(getattr(part, "ctx", None) or ast.Load(), ast.Load):
            if part is not mention:
                yield part
        elif isinstance(user, ast.Call):
            if not (part is mention is user.func) and script.known.may_change(user, part):
                yield user
        else:
            places += [alias for alias in _aliases(user, part) if alias not in places]


def is_changed(script: Script, within: ast.AST, place: str) -> bool:
    return any(changes(script, within, place))


def _outermost_part(script: Script, node: ast.expr) -> ast.expr:
    """`model.head.weight[0]` for `model`. What `parameters()` and its like give counts too."""
    while True:
        outer = script.parent(node)
        is_member = isinstance(outer, ast.Attribute | ast.Subscript) and outer.value is node
        is_listing = isinstance(outer, ast.Call) and outer.func is node
        is_listing &= last_word(node) in ("parameters", "modules", "children", "values", "view")
        if not (isinstance(outer, ast.expr) and (is_member or is_listing)):
            return node
        node = outer


def _aliases(user: ast.AST, part: ast.expr) -> list[str]:
    if isinstance(user, ast.For) and user.iter is part and isinstance(part, ast.Call):
        return [dotted(user.target)] if dotted(user.target) else []
    parts = assigned(user)
    return [dotted(parts[0])] if parts and parts[1] is part and dotted(parts[0]) else []


def places_read(node: ast.AST) -> set[str]:
    """The longest dotted names that the code reads from around it, less the methods it calls."""
    free = free_names(node)
    owners = {it.value for it in ast.walk(node) if isinstance(it, ast.Attribute)}
    callees = {it.func for it in calls_in(node)}
    whole = (it for it in ast.walk(node) if it not in owners and root_name(it) in free)
    spelled = (it.value if it in callees and isinstance(it, ast.Attribute) else it for it in whole)
    return set(map(dotted, spelled)) - {""}


def with_helpers(script: Script, within: ast.AST) -> list[ast.AST]:
    """The code, and the functions of this file that it calls, at any depth."""
    found, asked = [within], set()
    for code in found:
        for call in calls_in(code):
            if dotted(call.func) not in asked:
                asked.add(dotted(call.func))
                function = definition_of(script, call.func)
                found += [function] if function and function not in found else []
    return found


def is_steady(script: Script, place: str, within: ast.AST) -> bool:
    """Whether the code neither rebinds the place, nor its owner, nor changes what it holds."""
    words = place.split(".")
    owners = [".".join(words[:length]) for length in range(1, len(words) + 1)]
    if bindings(within, words[0]):
        return False
    if package_of(script, ast.Name(words[0])):
        return True
    stores = (it for owner in owners[1:] for it in mentions(within, owner))
    if any(not isinstance(it.ctx, ast.Load) for it in stores) or is_changed(script, within, place):
        return False
    return _of_calls(script, within).names.isdisjoint(words[len(words) > 1 :])


@remembered
def _of_calls(script: Script, within: ast.AST) -> Effects:
    return script.known.effects(list(calls_in(within)))


def require_steady(script: Script, node: ast.AST, within: ast.AST) -> None:
    for place in sorted(places_read(node)):
        require(is_steady(script, place, within), "an input changes in the loop")


def is_repeatable(script: Script, node: ast.AST) -> bool:
    """Whether the code draws no random number, reads no stream or clock, and prints nothing."""
    return _of_calls(script, node).is_repeatable


def is_pure(
    script: Script, node: ast.expr, *, packages: Collection[str] = (), but: ast.AST | None = None
) -> bool:
    """Whether evaluating it only computes. Calls into `packages`, and `but`, are taken on trust."""
    for part in (node, *([] if isinstance(node, ast.Lambda) else own_nodes(node))):
        if isinstance(part, ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom):
            return False
        if isinstance(part, ast.Call) and part is not but:
            is_trusted = script.known.name(part).partition(".")[0] in packages
            if not (is_trusted or script.known.only_computes(part)):
                return False
    return True


def escapes(script: Script, node: ast.expr) -> bool:
    """Whether this use hands the object itself to something that outlives the statement."""
    user = script.parent(node)
    if isinstance(user, ast.Tuple | ast.List | ast.Dict | ast.IfExp):
        return escapes(script, user)
    if isinstance(user, ast.Call) and user.func is not node:
        return last_word(user.func) in ("append", "add", "insert", "put", "setdefault")
    parts = assigned(user)
    is_stored = parts is not None and isinstance(parts[0], ast.Attribute | ast.Subscript)
    return is_stored or isinstance(user, ast.Return | ast.Yield)


def pauses(within: Loop | Function | ast.With) -> bool:
    """Whether other code gets to run in the middle of this."""
    pausing = ast.Yield | ast.YieldFrom | ast.Await | ast.AsyncFor | ast.AsyncWith
    return any(isinstance(it, pausing) for it in own_nodes(within))

"""Whether code may change an object, and whether an expression gives the same value again."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator

from unstall.rewrite.offer import require
from unstall.rewrite.script import Function, Loop, Script
from unstall.rewrite.syntax.imports import package_of, qualified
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
    parameter_for,
    root_name,
)

_CHANGING_METHOD = re.compile(
    r"(append|extend|insert|remove|discard|pop|popitem|clear|sort|reverse|update|setdefault|fill"
    r"|put|resize|add|set|load|reset|fit|partial_fit|train|compile|close|register|apply|merge"
    r"|prune|fuse|step|read|seek)(_\w+)?|[a-z]\w*[a-z]_"
)
_CHANGING_FUNCTION = re.compile(r"shuffle|heap\w+|insort\w*|setattr|copyto|next|[a-z]\w*[a-z]_")
_PURE_BUILTINS = frozenset(
    {"str", "int", "float", "bool", "len", "min", "max", "abs", "round", "list", "tuple", "dict"}
    | {"sorted", "range", "sum", "zip", "enumerate"}
)
_PURE_METHODS = frozenset(
    {"format", "join", "strip", "lower", "upper", "replace", "split", "get", "keys", "values"}
    | {"to", "cuda", "cpu", "eval", "half", "float", "tolist", "as_posix"}
)
_PURE_FUNCTIONS = (
    "os.path.join",
    "os.path.expanduser",
    "os.path.dirname",
    "pathlib.Path",
    "os.path.abspath",
    "functools.partial",
    "torch.device",
    "torch.cuda.is_available",
    "math.",
)
_UNREPEATABLE = re.compile(
    r"rand|dropout|shuffle|multinomial|iterator|get_next|queue|producer|reader|\btime\b|^print$",
    re.IGNORECASE,
)
_DEEPEST_CALL = 3


def changes(script: Script, within: ast.AST, place: str, depth: int = 0) -> Iterator[ast.AST]:
    """The nodes that may change the object at a place: also through aliases and local helpers."""
    for mention in mentions(within, place):
        part = _outermost_part(script, mention)
        user = script.parent(part)
        user = script.parent(user) if isinstance(user, ast.keyword) else user
        if isinstance(user, ast.AugAssign) and user.target is part:
            yield user
        elif not isinstance(getattr(part, "ctx", None) or ast.Load(), ast.Load):
            if part is not mention:
                yield part
        elif isinstance(user, ast.Call):
            if _call_changes(script, user, part, depth) and not (part is mention is user.func):
                yield user
        elif depth < _DEEPEST_CALL:
            for alias in _aliases(user, part):
                if alias != place:
                    yield from changes(script, within, alias, depth + 1)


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


def _call_changes(script: Script, call: ast.Call, part: ast.expr, depth: int) -> bool:
    if call.func is part:
        return isinstance(part, ast.Attribute) and bool(_CHANGING_METHOD.fullmatch(part.attr))
    if call.args[:1] == [part] and _CHANGING_FUNCTION.fullmatch(last_word(call.func)):
        return not isinstance(call.func, ast.Attribute) or bool(qualified(script, call.func))
    if any(it.arg == "out" and it.value is part for it in call.keywords):
        return True
    function = definition_of(script, call.func) if depth < _DEEPEST_CALL else None
    name = parameter_for(function, call, part) if function else ""
    return bool(function and name and any(changes(script, function, name, depth + 1)))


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
    for code in with_helpers(script, within):
        is_rebinder = any(
            isinstance(it, ast.Global | ast.Nonlocal) and words[0] in it.names
            for it in ast.walk(code)
        )
        if code is not within and words[0] != "self" and bindings(code, words[0]):
            if is_rebinder:
                return False
            continue
        stores = (it for owner in owners[1:] for it in mentions(code, owner))
        if any(not isinstance(it.ctx, ast.Load) for it in stores):
            return False
        if is_changed(script, code, place):
            return False
    return True


def require_steady(script: Script, node: ast.AST, within: ast.AST) -> None:
    for place in sorted(places_read(node)):
        require(is_steady(script, place, within), "an input changes in the loop")


def is_repeatable(script: Script, node: ast.AST) -> bool:
    """Whether the code draws no random number, reads no stream or clock, and prints nothing."""
    return not any(
        _UNREPEATABLE.search(name) and not name.startswith("jax.")
        for code in with_helpers(script, node)
        for call in calls_in(code)
        if (name := qualified(script, call.func) or last_word(call.func))
    )


def is_pure(
    script: Script, node: ast.expr, *, packages: Collection[str] = (), but: ast.AST | None = None
) -> bool:
    """Whether evaluating it only computes. Calls into `packages`, and `but`, are taken on trust."""
    for part in (node, *([] if isinstance(node, ast.Lambda) else own_nodes(node))):
        if isinstance(part, ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom):
            return False
        if isinstance(part, ast.Call) and part is not but:
            name = qualified(script, part.func)
            is_method = isinstance(part.func, ast.Attribute)
            if name:
                is_known = name.startswith(_PURE_FUNCTIONS) or name.partition(".")[0] in packages
            else:
                is_known = last_word(part.func) in (_PURE_METHODS if is_method else _PURE_BUILTINS)
            if not is_known:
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

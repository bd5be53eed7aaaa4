"""Makes a tensor on its device in the first place, or uploads unchanging data once."""

from __future__ import annotations

import ast

from unstall.finding import Finding
from unstall.rewrite.edits import Edit
from unstall.rewrite.offer import Declined, Rewrite, expect, require
from unstall.rewrite.script import Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.effects import escapes, is_changed, is_pure
from unstall.rewrite.syntax.hoisting import Hoist, named_by, repeating_loop
from unstall.rewrite.syntax.imports import package_of, qualified
from unstall.rewrite.syntax.loops import is_conditional
from unstall.rewrite.syntax.names import (
    dotted,
    free_names,
    has_unpacking,
    keyword_value,
    last_word,
    loads,
    names_set_by,
    resolved,
)

_SAME_ON_EVERY_DEVICE = frozenset({"zeros", "ones", "empty", "full", "eye"})
_FILLS = _SAME_ON_EVERY_DEVICE | {"arange", "linspace", "rand", "randn"}


def rewrite(script: Script, finding: Finding) -> Rewrite:
    upload = expect(script.node_of(finding), ast.Call, "it is not a call")
    method = expect(upload.func, ast.Attribute, "it is not a method")
    require(not has_unpacking(upload), "the arguments are unpacked")
    fill = _fill(script, method.value)
    if fill is None and isinstance(method.value, ast.Name):
        statement = script.statement(upload)
        source = script.previous(statement)
        if isinstance(source, ast.Assign) and list(map(dotted, source.targets)) == [
            method.value.id
        ]:
            fill = _fill(script, source.value)
            later = loads(script.scope(upload), method.value.id)
            is_replaced = names_set_by(statement) == [method.value.id]
            require(is_replaced or len(later) == 1, "the host's tensor has other uses")
            is_free = not any(method.value.id in free_names(it) for it in upload.args)
            require(is_free and not is_conditional(script, upload, statement), "it may stay there")
    if fill is None:
        return _upload_once(script, finding, upload)
    return _make_on_device(script, fill, upload, method)


def _fill(script: Script, node: ast.expr) -> ast.Call | None:
    while isinstance(node, ast.Call):
        if qualified(script, node.func):
            is_fill = package_of(script, node.func) == "torch" and last_word(node) in _FILLS
            return node if is_fill else None
        node = node.func.value if isinstance(node.func, ast.Attribute) else node.func
    return None


def _make_on_device(
    script: Script, fill: ast.Call, upload: ast.Call, method: ast.Attribute
) -> Rewrite:
    # Made on the device, the tensor would be a leaf that collects gradients itself.
    given = {it.arg for it in fill.keywords}
    require(given <= {"dtype", "size", "fill_value", "steps"}, "the tensor has other options")
    device, dtype = _destination(script, upload, method.attr)
    options = [f"device={device}"]
    is_exact = last_word(fill) in _SAME_ON_EVERY_DEVICE
    is_direct = resolved(script, method.value) is fill and "dtype" not in given
    if dtype:
        require(is_direct and is_exact and last_word(fill) != "full", "the upload converts it too")
        options.insert(0, f"dtype={dtype}")
    dot = script.text.rindex(".", script.end(method.value), script.end(method))
    gap = script.text[script.end(method.value) : dot]
    start = dot if ")" in gap or "#" in gap else script.end(method.value)
    freed = script.end(upload) - start if fill.end_lineno == upload.end_lineno else 0
    edits = [
        layout.add_arguments(script, fill, *options, freed=freed),
        Edit(start, script.end(upload), ""),
    ]
    statement = named_by(script, upload)
    if statement and names_set_by(statement) == [dotted(method.value)]:
        edits[1] = layout.remove(script, statement)
    is_whole = last_word(fill) == "arange" and not any(
        isinstance(it, ast.Div) or isinstance(getattr(it, "value", None), float)
        for it in ast.walk(fill)
    )
    # A device has its own random generator, and rounds fractional steps its own way.
    is_safe = is_exact or (is_whole and all(isinstance(it, ast.Constant) for it in fill.args))
    return Rewrite("safe" if is_safe else "unsafe", "pass `device=`", edits)


def _destination(script: Script, upload: ast.Call, method: str) -> tuple[str, str]:
    """The code for the device and, if the upload converts too, for the type."""
    arguments = [*upload.args, *(it.value for it in upload.keywords)]
    require(all(is_pure(script, it) for it in arguments), "the device is computed by a call")
    named = {it.arg for it in upload.keywords}
    require(named <= {"device", "dtype", "non_blocking"}, "the upload has other options")
    if method == "cuda":
        require(not upload.args and "device" not in named, "the device may be None")
        return layout.quoted(script, "cuda"), ""
    if method == "type_as" or (upload.args and _is_tensor(script, upload.args[0])):
        other = layout.operand(script, upload.args[0])
        return f"{other}.device", f"{other}.dtype"
    device = keyword_value(upload, "device") or next(iter(upload.args), None)
    if device is None or len(upload.args) > 2:
        raise Declined("the upload has other options")
    value = resolved(script, device)
    is_device = "device" in named or "device" in f"{last_word(device)} {last_word(value)}".lower()
    require(is_device or isinstance(value, ast.Constant), "it may be a tensor, not a device")
    dtype = keyword_value(upload, "dtype") or next(iter(upload.args[1:]), None)
    return script.code(device), script.code(dtype) if dtype else ""


def _is_tensor(script: Script, node: ast.expr) -> bool:
    """`to` also takes a device or a type, and neither has a shape."""
    users = map(script.parent, loads(script.scope(node), dotted(node)) if dotted(node) else [])
    is_named_device = "device" in last_word(node).lower()
    return not is_named_device and any(
        isinstance(it, ast.Attribute) and it.attr in ("shape", "size", "dtype", "view", "dim")
        for it in users
    )


def _upload_once(script: Script, finding: Finding, upload: ast.Call) -> Rewrite:
    loop = repeating_loop(script, finding, upload)
    require(not is_conditional(script, upload, loop), "it is moved on some rounds only")
    require(is_pure(script, upload, but=upload), "an argument may differ")
    hoist = Hoist(script, loop)
    if statement := named_by(script, upload):
        name = names_set_by(statement)[0]
        require(not is_changed(script, loop, name), "each round changes its own copy")
        require(
            not any(escapes(script, it) for it in loads(loop, name)),
            "each round keeps its own copy",
        )
    else:
        statement = expect(script.parent(upload), ast.Expr, "the copy has no name")
    hoist.statement(statement)
    return Rewrite("unsafe", "move it once, before the loop", hoist.edits())

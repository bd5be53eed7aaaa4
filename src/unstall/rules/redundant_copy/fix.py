"""Makes an array with its type in the first place, or leaves out a copy."""

from __future__ import annotations

import ast

from unstall.finding import Finding
from unstall.rewrite.edits import Edit
from unstall.rewrite.offer import Rewrite, expect, require
from unstall.rewrite.script import Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.names import dotted, has_unpacking, last_word

_TORCH_TYPES = {"int": "int32", "float": "float32"}
_EXACT_IN_ANY_TYPE = ("zeros", "ones", "eye", "zeros_like", "ones_like")


def rewrite(script: Script, finding: Finding) -> Rewrite:
    call = expect(script.node_of(finding), ast.Call, "it is not a call")
    method = expect(call.func, ast.Attribute, "it is not called as an attribute")
    require(not call.keywords and not has_unpacking(call), "the call has options")
    if "made" in finding._facts:
        return _with_type(script, call, method, finding._facts["made"])
    if method.attr == "array":
        end = script.end(method)
        return Rewrite("unsafe", "use `asarray`", [Edit(end - len("array"), end, "asarray")])
    original = layout.operand(script, call.args[0] if call.args else method.value)
    return Rewrite("unsafe", "drop the copy", [layout.replace(script, call, original)])


def _with_type(script: Script, cast: ast.Call, method: ast.Attribute, maker: str) -> Rewrite:
    made = expect(method.value, ast.Call, "it is made in another statement")
    module = expect(made.func, ast.Attribute, "its module has no name here").value
    require(not has_unpacking(made), "the arguments are unpacked")
    is_numpy = maker.startswith("numpy.")
    require(not is_numpy or len(made.args) == 1, "it may be given a type by position")
    if cast.args:
        is_a_type = is_numpy or dotted(cast.args[0]).rpartition(".")[2].islower()
        require(len(cast.args) == 1 and is_a_type, "it is not given a plain type")
        dtype = script.code(cast.args[0])
    else:
        dtype = f"{script.code(module)}.{_TORCH_TYPES.get(method.attr, method.attr)}"
    start, end = script.end(made), script.end(cast)
    require(script.text[start:end].lstrip().startswith("."), "it is in brackets")
    edits = [
        layout.add_arguments(script, made, f"dtype={dtype}", freed=end - start),
        Edit(start, end, ""),
    ]
    is_exact = last_word(made) in _EXACT_IN_ANY_TYPE and method.attr != "type"
    return Rewrite("safe" if is_exact else "unsafe", "make it with that type", edits)

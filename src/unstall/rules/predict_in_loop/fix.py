"""Calls Keras's `predict_on_batch` for what is one batch already."""

from __future__ import annotations

import ast

from unstall.finding import Finding
from unstall.rewrite.edits import Edit
from unstall.rewrite.offer import Rewrite, expect, require
from unstall.rewrite.script import Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.names import has_unpacking, resolved


def rewrite(script: Script, finding: Finding) -> Rewrite:
    call = expect(script.node_of(finding), ast.Call, "it is not a call")
    method = expect(call.func, ast.Attribute, "it is not a method")
    require(method.attr == "predict", "the method has no form for one batch")
    require(len(call.args) < 2 and not has_unpacking(call), "the call has other options")
    options = [it for it in call.keywords if it.arg != "x"]
    require(
        all(it.arg in ("verbose", "batch_size") for it in options), "the call has other options"
    )
    require(
        not any(isinstance(it, ast.Call) for option in options for it in ast.walk(option)),
        "an option has side effects",
    )
    inputs = call.args[0] if call.args else next(it.value for it in call.keywords if it.arg == "x")
    value = resolved(script, inputs)
    is_nested_list = isinstance(value, ast.List) and any(
        isinstance(it, ast.List | ast.Constant) for it in value.elts
    )
    require(not is_nested_list, "only `predict` converts plain lists")
    end = script.end(method)
    edits = [
        Edit(end - len(method.attr), end, "predict_on_batch"),
        *(layout.remove_element(script, it, [*call.args, *call.keywords]) for it in options),
    ]
    # Unsafe: a big input now has to fit the device at once, and the progress bar is gone.
    return Rewrite("unsafe", "call `predict_on_batch`", edits)

"""Stacks a list of arrays before it becomes a tensor."""

from __future__ import annotations

import ast

from unstall.finding import Finding
from unstall.rewrite.offer import Rewrite, expect, require
from unstall.rewrite.script import Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.imports import spell
from unstall.rewrite.syntax.names import has_unpacking, keyword_value, last_word


def rewrite(script: Script, finding: Finding) -> Rewrite:
    call = expect(script.node_of(finding), ast.Call, "it is not a call")
    require(len(call.args) == 1 and not has_unpacking(call), "the call has other arguments")
    has_type = keyword_value(call, "dtype") is not None or last_word(call).endswith("Tensor")
    are_arrays = bool(finding._facts.get("element"))
    # NumPy would make Python's floats double, where PyTorch makes them single.
    require(has_type or are_arrays, "the elements may be plain lists")
    numpy, edits = spell(script, "numpy", call)
    edits.append(
        layout.replace(script, call.args[0], f"{numpy}.array({script.code(call.args[0])})")
    )
    # Without a type, an empty list gives another one. With one, tensors in the list could fail.
    items = call.args[0]
    is_all_alike = isinstance(items, ast.ListComp)
    is_safe = has_type and are_arrays and is_all_alike
    return Rewrite("safe" if is_safe else "unsafe", "stack the arrays first", edits)

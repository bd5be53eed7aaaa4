"""Writes a top-level function that does its work once for each set of arguments."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from unstall.rewrite.edits import Edit
from unstall.rewrite.memory import remembered
from unstall.rewrite.offer import require
from unstall.rewrite.script import Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.effects import is_changed
from unstall.rewrite.syntax.imports import package_of, spell
from unstall.rewrite.syntax.names import bindings, declared_outer


@remembered
def is_constant_global(script: Script, name: str) -> bool:
    """Whether a top-level name keeps its value: a builtin, an import, or bound once for good."""
    if package_of(script, ast.Name(name)):
        return True
    found = bindings(script.tree, name)
    return not found or (
        len(found) == 1
        and name not in declared_outer(script.tree)
        and not any(isinstance(it, ast.For | ast.While) for it in script.ancestors(found[0]))
        and not is_changed(script, script.tree, name)
    )


def define_memoised(
    script: Script, near: ast.AST, name: str, parameters: Sequence[str], body: str, options: str
) -> list[Edit]:
    """`body` is indented already. `options` are those of `functools.lru_cache`."""
    require(not script.is_python_2, "Python 2 has no `lru_cache`")
    functools, imports = spell(script, "functools", script.top_level(near))
    text = f"@{functools}.lru_cache({options})\ndef {name}({', '.join(parameters)}):\n{body}"
    return [*imports, layout.define_above(script, near, text)]

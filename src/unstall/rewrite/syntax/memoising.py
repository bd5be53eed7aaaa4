"""Writes a top-level function that does its work once for each set of arguments."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence

from unstall.rewrite.edits import Edit
from unstall.rewrite.memory import remembered
from unstall.rewrite.script import Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.effects import is_changed
from unstall.rewrite.syntax.imports import package_of, spell
from unstall.rewrite.syntax.names import bindings, declared_outer, fresh_name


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


def local_imports(script: Script, names: Iterable[str], at: ast.AST) -> dict[str, str]:
    """For names that the function around a node imports itself, a statement that does the same."""
    statements = {}
    for name in sorted(names):
        found = bindings(script.scope(at), name)
        if script.scope(at) is not script.tree and len(found) == 1:
            alias, statement = found[0], script.statement(found[0])
            if isinstance(alias, ast.alias) and isinstance(statement, ast.ImportFrom):
                statements[name] = ast.unparse(
                    ast.ImportFrom(statement.module, [alias], statement.level)
                )
            elif isinstance(alias, ast.alias):
                statements[name] = ast.unparse(ast.Import([alias]))
    return statements


def define_memoised(
    script: Script, near: ast.AST, name: str, parameters: Sequence[str], body: str, options: str
) -> list[Edit]:
    """`body` is indented already. `options` are those of `functools.lru_cache`."""
    listed = ", ".join(parameters)
    if not script.is_python_2:
        functools, imports = spell(script, "functools", script.top_level(near))
        text = f"@{functools}.lru_cache({options})\ndef {name}({listed}):\n{body}"
        return [*imports, layout.define_above(script, near, text)]
    # Python 2 has no `lru_cache`.
    afresh, results = (fresh_name(script, f"{name}_{word}") for word in ("afresh", "results"))
    lines = [
        *("", "", f"{results} = {{}}", "", ""),
        f"def {name}(*key):",
        f"\tif key not in {results}:",
        f"\t\t{results}[key] = {afresh}(*key)",
        f"\treturn {results}[key]",
    ]
    text = f"def {afresh}({listed}):\n{body}{layout.lines_at(script, '', lines)}"
    return [layout.define_above(script, near, text)]

"""What an imported name stands for, and how to spell a module that a fix needs."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator

from unstall.rewrite.edits import Edit
from unstall.rewrite.memory import remembered
from unstall.rewrite.offer import require
from unstall.rewrite.script import Import, Scope, Script, first_line, last_line
from unstall.rewrite.syntax.layout import leading_line
from unstall.rewrite.syntax.names import bindings, dotted, local_names

_USUAL_ALIASES = {"numpy": "np", "tensorflow": "tf", "mxnet": "mx"}


def qualified(script: Script, node: ast.AST) -> str:
    """`numpy.append` for `np.append`; empty unless the name starts from an import."""
    root, dot, rest = dotted(node).partition(".")
    meaning = _imported(script).get(root)
    return (
        f"{meaning}{dot}{rest}".replace(".compat.v1", "").replace(".compat.v2", "")
        if meaning
        else ""
    )


@remembered
def _imported(script: Script) -> dict[str, str]:
    return dict(pair for it in reversed(script.imports) for pair in _meanings(it))


def package_of(script: Script, node: ast.AST) -> str:
    return qualified(script, node).partition(".")[0]


def spell(script: Script, module: str, at: ast.AST) -> tuple[str, list[Edit]]:
    """The name of a top-level module for code at a node, and the import if it takes one."""
    here = script.statement(at)
    for statement in script.imports:
        holder = script.parent(statement)
        if statement.lineno < here.lineno and script.holds(holder, here):
            for name, meaning in _meanings(statement):
                is_module = meaning.removesuffix(".compat.v1").removesuffix(".compat.v2") == module
                is_hidden = not isinstance(holder, Scope) or holder is script.tree
                if is_module and not (is_hidden and _is_local(script, name, at, statement)):
                    return name, []
    name = _USUAL_ALIASES.get(module, module)
    own = [it for it in script.imports if dict(_meanings(it)).get(name) == module]
    others = [it for it in bindings(script.tree, name) if not any(it in i.names for i in own)]
    require(not others and name not in local_names(script, at), f"the name `{name}` is taken")
    line = f"import {module}\n" if name == module else f"import {module} as {name}\n"
    return name, [_insertion(script, module, line, script.top_level(at))]


def _is_local(script: Script, name: str, at: ast.AST, statement: Import) -> bool:
    return script.scope(statement) is script.tree and name in local_names(script, at)


def _meanings(statement: Import) -> Iterator[tuple[str, str]]:
    for alias in statement.names:
        if isinstance(statement, ast.ImportFrom):
            module = "." * statement.level + (statement.module or "")
            yield alias.asname or alias.name, f"{module}.{alias.name}"
        else:
            package = alias.name.partition(".")[0]
            yield (alias.asname, alias.name) if alias.asname else (package, package)


def _module(statement: Import) -> str:
    if isinstance(statement, ast.Import):
        return statement.names[0].name
    return "." * statement.level + (statement.module or "")


def _is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names


def _insertion(script: Script, module: str, line: str, user: ast.stmt) -> Edit:
    """In order among the first imports: the standard library's come first, in a block apart."""
    block: list[Import] = []
    earlier = script.tree.body[: script.position(user)]
    for statement in earlier:
        if isinstance(statement, Import) and not statement.col_offset:
            if _module(statement) != "__future__":
                block.append(statement)
        elif block:
            break

    def above(statement: ast.stmt, text: str) -> Edit:
        line = leading_line(script, statement)
        # Comments above the first import, or at the very top, are about the file.
        is_first = line == 1 or statement in block[:1]
        start = script.line_start(first_line(statement) if is_first else line)
        return Edit(start, start, text, is_shared=True)

    def below(statement: ast.stmt, text: str) -> Edit:
        end = script.line_start(last_line(statement) + 1)
        return Edit(end, end, text, rank=-1, is_shared=True)

    peers = [it for it in block if _is_standard(_module(it)) == _is_standard(module)]
    for peer in peers:
        if isinstance(peer, ast.ImportFrom) or _module(peer) > module:
            return above(peer, line)
    if peers:
        return below(peers[-1], line)
    if block and not _is_standard(module):
        return below(block[-1], "\n" + line)
    code = (
        it
        for it in earlier
        if not (isinstance(it, ast.Expr) and isinstance(it.value, ast.Constant))
        and not (isinstance(it, Import) and _module(it) == "__future__")
    )
    return above(block[0] if block else next(code, user), line + "\n")

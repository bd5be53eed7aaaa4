"""Puts a twin's fast form in the place of its slow one."""

from __future__ import annotations

import ast
from typing import cast

from unstall.finding import Finding, Safety
from unstall.frameworks import patterns
from unstall.frameworks.patterns import Match
from unstall.rewrite.edits import Edit, apply_edits
from unstall.rewrite.offer import Rewrite, expect, require
from unstall.rewrite.script import Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.imports import spell
from unstall.rewrite.syntax.names import bindings, dotted, local_names

_WHOLE_WHEN_IMPORTED = ("numpy", "torch")


def rewrite(script: Script, finding: Finding) -> Rewrite:
    facts = finding._facts
    require("is_spread" not in facts, "it spans several statements")
    node = expect(script.node_of(finding), ast.expr, "it is not an expression")
    match = patterns.syntax_match()
    require(match.take(patterns.parse(facts["slow"])[0], node), "it spans several statements")
    for name in patterns.placeholders(facts["fast"]):
        require(name in match.bound, "the count is written as a negative number")
    fast, edits = _Filler(script, match, node).fill(facts["fast"])
    edits.append(layout.replace(script, node, fast))
    return Rewrite(cast(Safety, facts["safety"]), "use the faster call", edits)


class _Filler:
    def __init__(self, script: Script, match: Match[ast.AST], node: ast.expr) -> None:
        self._script, self._match, self._node = script, match, node
        self._imports: list[Edit] = []
        self._used: set[str] = set()

    def fill(self, template: str) -> tuple[str, list[Edit]]:
        """The template in the code's own words, and the imports that it needs."""
        tree = ast.parse(template, mode="eval").body
        require(template.isascii() and "\n" not in template, "the fast form is not one plain line")
        text = apply_edits(template, list(self._edits(tree, is_argument=False)))
        is_atom = isinstance(tree, ast.Call | ast.Attribute | ast.Subscript | ast.Name)
        is_inside = isinstance(self._script.parent(self._node), ast.expr)
        is_alike = isinstance(tree, ast.Compare) and isinstance(self._node, ast.Compare)
        return f"({text})" if is_inside and not (is_atom or is_alike) else text, self._imports

    def _edits(self, part: ast.AST, *, is_argument: bool) -> list[Edit]:
        name = dotted(part)
        if isinstance(part, ast.expr) and name and name.partition(".")[0] not in self._match.bound:
            return [Edit(part.col_offset, part.end_col_offset or 0, self._spelled(name))]
        if isinstance(part, ast.Name):
            return [Edit(part.col_offset, part.end_col_offset or 0, self._given(name, is_argument))]
        holds_arguments = isinstance(part, ast.Call | ast.keyword)
        callee = getattr(part, "func", None)
        return [
            edit
            for it in ast.iter_child_nodes(part)
            for edit in self._edits(it, is_argument=holds_arguments and it is not callee)
        ]

    def _given(self, placeholder: str, is_argument: bool) -> str:
        given = cast(ast.expr, self._match.bound[placeholder])
        is_plain = bool(dotted(given)) or isinstance(given, ast.Constant)
        require(is_plain or placeholder not in self._used, "an argument would be computed twice")
        self._used.add(placeholder)
        needs_brackets = isinstance(given, ast.NamedExpr | ast.Yield) or not is_argument
        return layout.operand(self._script, given) if needs_brackets else self._script.code(given)

    def _spelled(self, name: str) -> str:
        script, (module, _, last) = self._script, name.rpartition(".")
        if not module:
            is_hidden = name in local_names(script, self._node) or bindings(script.tree, name)
            require(not is_hidden, f"the name `{name}` is taken")
            return name
        for node, slow in self._match.named:
            if isinstance(node, ast.expr) and f"{name}.".startswith(f"{slow}."):
                return script.code(node) + name.removeprefix(slow)
            if isinstance(node, ast.Attribute) and slow.rpartition(".")[0] == module:
                return f"{script.code(node.value)}.{last}"
        root = name.partition(".")[0]
        is_reached = name.count(".") == 1 or root in (*_WHOLE_WHEN_IMPORTED, "itertools")
        require(is_reached, f"`{module}` would have to be imported")
        spelled, edits = spell(script, root, self._node)
        self._imports += edits
        return spelled + name.removeprefix(root)

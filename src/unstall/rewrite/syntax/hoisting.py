"""Moves what every round of a loop makes alike to just before the loop."""

from __future__ import annotations

import ast
from collections.abc import Collection

from unstall.finding import Finding
from unstall.rewrite.edits import Edit
from unstall.rewrite.offer import Declined, require
from unstall.rewrite.script import Comprehension, Loop, Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.effects import is_changed, is_pure, is_steady, places_read
from unstall.rewrite.syntax.names import assigned, bindings, dotted, fresh_name, loads, names_set_by


def repeating_loop(script: Script, finding: Finding, node: ast.AST) -> Loop:
    """The finding's loop if it is around the node, or else the innermost one that is."""
    loops = script.loops_around(node)
    require(loops, "the loop is in another function")
    named = script.loop_of(finding)
    return named if named in loops else loops[0]


def named_by(script: Script, value: ast.AST) -> ast.stmt | None:
    """The statement `name = value`, if the value stands in one."""
    statement = script.statement(value)
    parts = assigned(statement)
    return statement if parts and parts[1] is value and isinstance(parts[0], ast.Name) else None


def comprehension_names(script: Script, node: ast.AST) -> set[str]:
    """The variables of the comprehensions and lambdas around a node."""
    names: set[str] = set()
    for outer in script.between(node, script.scope(node)):
        if isinstance(outer, Comprehension):
            names.update(dotted(it) for part in outer.generators for it in ast.walk(part.target))
        elif isinstance(outer, ast.Lambda):
            names.update(it.arg for it in ast.walk(outer.args) if isinstance(it, ast.arg))
    return names


class Hoist:
    """Collects what to move, with the statements in the loop that it is made from."""

    def __init__(self, script: Script, loop: Loop, packages: Collection[str] = ()) -> None:
        self._script = script
        self._loop = loop
        self._packages = packages
        self._indent = layout.indent_of(script, loop)
        self._statements: list[ast.stmt] = []
        self._texts: list[str] = []
        self._edits: list[Edit] = []

    def value(self, node: ast.expr, wish: str, edits: Collection[Edit] = ()) -> None:
        """Moves the node's assignment, or else names the node. `edits` are made inside it."""
        script = self._script
        statement = named_by(script, node)
        if statement and not edits:
            self.statement(statement)
            return
        self._bring_inputs(node)
        code = layout.moved_code(script, node, self._indent, list(edits))
        if statement:
            self._require_sole_binding(statement)
            name = names_set_by(statement)[0]
            self._statements.append(statement)
        else:
            name = fresh_name(script, wish, node)
            self._edits.append(layout.replace(script, node, name))
        self._texts.append(f"{self._indent}{name} = {code}\n")

    def statement(self, statement: ast.stmt) -> None:
        if statement not in self._statements:
            self._require_sole_binding(statement)
            self._statements.append(statement)
            self._bring_inputs(statement)
            text = layout.moved(self._script, statement, self._indent)
            self._texts.append(f"{text}\n" if isinstance(statement, ast.FunctionDef) else text)

    def edits(self) -> list[Edit]:
        script = self._script
        for block in map(script.block, self._statements):
            require(len(block) == 1 or set(block) - set(self._statements), "nothing would be left")
        removals = [layout.remove(script, it) for it in self._statements]
        return [
            layout.text_before(script, self._loop, "".join(self._texts)),
            *removals,
            *self._edits,
        ]

    def _require_sole_binding(self, statement: ast.stmt) -> None:
        """With any other binding, a loop that runs zero times would now change the name's value."""
        scope = self._script.scope(statement)
        for name in names_set_by(statement):
            is_first = all(it.lineno >= statement.lineno for it in loads(self._loop, name))
            require(
                is_first and len(bindings(scope, name)) == 1, "the name is also bound elsewhere"
            )

    def _bring_inputs(self, node: ast.expr | ast.stmt) -> None:
        script, loop = self._script, self._loop
        require(
            not any(isinstance(it, ast.With | ast.Try) for it in script.between(node, loop)),
            "it would leave a `with` or `try` block",
        )
        for place in sorted(places_read(node)):
            name = place.partition(".")[0]
            require(name not in comprehension_names(script, node), "an input changes in the loop")
            if is_steady(script, place, loop):
                continue
            found = bindings(loop, name)
            require(len(found) == 1, "an input changes in the loop")
            source = script.statement(found[0])
            if source is not node:
                self._bring_source(source, node)

    def _bring_source(self, source: ast.stmt, user: ast.expr | ast.stmt) -> None:
        script = self._script
        parts = assigned(source)
        if parts:
            is_made_alike = isinstance(parts[0], ast.Name) and is_pure(
                script, parts[1], packages=self._packages
            )
        else:
            is_made_alike = isinstance(source, ast.FunctionDef)
        is_on_the_way = source.lineno < user.lineno and script.holds(script.parent(source), user)
        if not (is_made_alike and is_on_the_way):
            raise Declined("an input changes in the loop")
        is_kept_as_made = not is_changed(script, self._loop, names_set_by(source)[0])
        require(is_kept_as_made, "an input changes in the loop")
        self.statement(source)

"""A file parsed again for its fixes: where each node stands, and what surrounds it."""

from __future__ import annotations

import ast
import os
import re
import warnings
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from unstall.finding import Finding
from unstall.rewrite.document import Document
from unstall.rewrite.known import Known
from unstall.rewrite.memory import remembered
from unstall.rewrite.offer import Declined
from unstall.source.read import parse

Function = ast.FunctionDef | ast.AsyncFunctionDef
Loop = ast.For | ast.While
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Scope = Function | ast.ClassDef | ast.Module
Import = ast.Import | ast.ImportFrom
Placed = ast.expr | ast.stmt | ast.keyword | ast.arg


class Script:
    def __init__(self, document: Document, known: Known) -> None:
        self.known = known
        self.document = document
        self.source = document.source
        self.text = self.source.text
        self.tree = parse(self.source)
        self.new_names: dict[tuple[ast.AST | None, str], None] = {}
        """The names that fixes introduce, by scope, so that any two can be applied together."""
        self._line_starts = [0, *accumulate(len(line) + 1 for line in self.source.lines)]
        self._parents: dict[ast.AST, ast.AST] = {}
        self._places: dict[ast.AST, tuple[list[ast.stmt], int]] = {}
        self._on_line: dict[int, list[ast.expr | ast.stmt]] = {}

    @cached_property
    def imports(self) -> list[Import]:
        return [it for it in _statements(self.tree.body) if isinstance(it, Import)]

    @remembered
    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.text))

    @cached_property
    def is_python_2(self) -> bool:
        """Whether it is written for Python 2, or declares that it must run there too."""
        for statement in self.tree.body:
            match statement:
                case ast.ImportFrom(module="__future__", names=names):
                    if any(name.name != "annotations" for name in names):
                        return True
        return self.source.cells is None and not is_plain_python(self.text)

    def line_start(self, line: int) -> int:
        return self._line_starts[line - 1]

    def start(self, node: Placed) -> int:
        return self._offset(node.lineno, node.col_offset)

    def end(self, node: Placed) -> int:
        return self._offset(node.end_lineno or node.lineno, node.end_col_offset or 0)

    def code(self, node: Placed) -> str:
        return self.text[self.start(node) : self.end(node)]

    def line_of(self, cell: int | None, line: int) -> int:
        """The line of `text` for a line as the user counts it."""
        cells = self.source.cells or ()
        return line + next((it.first_line - 1 for it in cells if it.number == cell), 0)

    def node_of(self, finding: Finding) -> ast.expr | ast.stmt:
        """The innermost node that spans exactly what the finding does."""
        line = self.line_of(finding.cell, finding.line)
        end_line = line + finding.end_line - finding.line
        for node in reversed(self.starting_on(line)):
            if (
                node.end_lineno == end_line
                and self.source.column(line, node.col_offset) == finding.column
                and self.source.column(end_line, node.end_col_offset or 0) == finding.end_column
            ):
                return node
        raise Declined("the code is not where the finding says")

    def loop_of(self, finding: Finding) -> Loop | None:
        """The loop statement at the head of the finding's chain, if it is in this file."""
        for hop in finding.chain:
            if hop.role == "loop" and Path(os.path.abspath(hop.path)) == self.document.path:
                for node in self.starting_on(self.line_of(hop.cell, hop.line)):
                    if isinstance(node, Loop):
                        return node
        return None

    def starting_on(self, line: int) -> list[ast.expr | ast.stmt]:
        """Outer nodes come first. Only the statements around the line get indexed."""
        pending: list[ast.AST] = [self.tree]
        for outer in pending:
            inner = self._index(outer)
            first = bisect_left(inner, line, key=last_line)
            pending += inner[first : bisect_left(inner, line + 1, key=first_line)]
        return self._on_line.get(line, [])

    def parent(self, node: ast.AST) -> ast.AST:
        if node not in self._parents:
            self.starting_on(next(it.lineno for it in ast.walk(node) if hasattr(it, "lineno")))
        return self._parents[node]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node is not self.tree:
            node = self.parent(node)
            yield node

    def holds(self, outer: ast.AST, node: ast.AST) -> bool:
        return outer is node or outer in self.ancestors(node)

    def between(self, node: ast.AST, outer: ast.AST) -> list[ast.AST]:
        """The nodes that hold `node` and lie within `outer`, innermost first."""
        around = [node, *self.ancestors(node)]
        return around[1 : around.index(outer)]

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(it for it in (node, *self.ancestors(node)) if isinstance(it, ast.stmt))

    def scope(self, node: ast.AST) -> Scope:
        return next(it for it in self.ancestors(node) if isinstance(it, Scope))

    def top_level(self, node: ast.AST) -> ast.stmt:
        return self.statement([node, *self.ancestors(node)][-2])

    def block(self, statement: ast.stmt) -> list[ast.stmt]:
        """The statement with its siblings."""
        self.parent(statement)
        return self._places[statement][0]

    def position(self, statement: ast.stmt) -> int:
        """Its index in its block."""
        self.parent(statement)
        return self._places[statement][1]

    def previous(self, statement: ast.stmt) -> ast.stmt | None:
        position = self.position(statement)
        return self.block(statement)[position - 1] if position else None

    def loops_around(self, node: ast.AST) -> list[Loop]:
        """The loop statements of the same scope that repeat the node, innermost first."""
        loops: list[Loop] = []
        for outer in self.ancestors(node):
            if isinstance(outer, Scope):
                break
            if isinstance(outer, Loop) and self._places.get(node, [None])[0] is outer.body:
                loops.append(outer)
            node = outer
        return loops

    @remembered
    def _index(self, holder: ast.AST) -> list[ast.stmt]:
        """Records the parts of a statement, down to the statements in it, which are returned."""
        inner, pending = [], [holder]
        for outer in pending:
            for child in ast.iter_child_nodes(outer):
                self._parents[child] = outer
                if isinstance(child, ast.expr | ast.stmt):
                    self._on_line.setdefault(child.lineno, []).append(child)
                if isinstance(child, ast.stmt):
                    inner.append(child)
                else:
                    pending.append(child)
            for part in () if isinstance(outer, ast.expr) else ("body", "orelse", "finalbody"):
                block = getattr(outer, part, [])
                self._places.update((it, (block, index)) for index, it in enumerate(block))
        return sorted(inner, key=first_line)

    def _offset(self, line: int, col_offset: int) -> int:
        return self.line_start(line) + self.source.column(line, col_offset) - 1


def _statements(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    """At any depth, without the cost of visiting expressions."""
    for statement in block:
        yield statement
        for part in ("body", "handlers", "cases", "orelse", "finalbody"):
            yield from _statements(getattr(statement, part, []))


def first_line(statement: ast.stmt) -> int:
    decorators = statement.decorator_list if isinstance(statement, Function | ast.ClassDef) else []
    return decorators[0].lineno if decorators else statement.lineno


def last_line(node: Placed) -> int:
    return node.end_lineno or node.lineno


def is_plain_python(text: str) -> bool:
    """Whether this interpreter compiles the text as it is. Nothing is run."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            compile(text, "<fixed>", "exec", dont_inherit=True)
        except (SyntaxError, ValueError):
            return False
    return True

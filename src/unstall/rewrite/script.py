"""A file parsed again for its fixes: where each node stands, and what surrounds it."""

from __future__ import annotations

import ast
import os
import warnings
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from unstall.finding import Finding
from unstall.rewrite.document import Document
from unstall.rewrite.offer import Declined
from unstall.source.read import parse

Function = ast.FunctionDef | ast.AsyncFunctionDef
Loop = ast.For | ast.While
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Scope = Function | ast.ClassDef | ast.Module
Import = ast.Import | ast.ImportFrom
Placed = ast.expr | ast.stmt | ast.keyword | ast.arg


class Script:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.source = document.source
        self.text = self.source.text
        self.tree = parse(self.source)
        self.new_names: set[tuple[ast.AST, str]] = set()
        """The names that fixes introduce, by scope, so that any two can be applied together."""
        self.imports = [it for it in _statements(self.tree.body) if isinstance(it, Import)]
        self._line_starts = [0, *accumulate(len(line) + 1 for line in self.source.lines)]
        self._parents: dict[ast.AST, ast.AST] = dict.fromkeys(self.tree.body, self.tree)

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
        found = None
        for top in self.tree.body:
            if first_line(top) <= line <= last_line(top):
                for node in ast.walk(top):
                    if (
                        isinstance(node, ast.expr | ast.stmt)
                        and (node.lineno, node.end_lineno) == (line, end_line)
                        and self.source.column(line, node.col_offset) == finding.column
                        and self.source.column(end_line, node.end_col_offset or 0)
                        == finding.end_column
                    ):
                        found = node
        if found is None:
            raise Declined("the code is not where the finding says")
        return found

    def loop_of(self, finding: Finding) -> Loop | None:
        """The loop statement at the head of the finding's chain, if it is in this file."""
        for hop in finding.chain:
            if hop.role == "loop" and Path(os.path.abspath(hop.path)) == self.document.path:
                line = self.line_of(hop.cell, hop.line)
                for statement in _statements(self.tree.body):
                    if isinstance(statement, Loop) and statement.lineno == line:
                        return statement
        return None

    def parent(self, node: ast.AST) -> ast.AST:
        if node not in self._parents:
            # Most of a big file is never asked about, so it is indexed a statement at a time.
            line = getattr(node, "lineno", None)
            for top in self.tree.body:
                if line is None or first_line(top) <= line <= last_line(top):
                    for outer in ast.walk(top):
                        self._parents.update(dict.fromkeys(ast.iter_child_nodes(outer), outer))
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
        fields = (value for _, value in ast.iter_fields(self.parent(statement)))
        return next(it for it in fields if isinstance(it, list) and statement in it)

    def loops_around(self, node: ast.AST) -> list[Loop]:
        """The loop statements of the same scope that repeat the node, innermost first."""
        loops: list[Loop] = []
        for outer in self.ancestors(node):
            if isinstance(outer, Scope):
                break
            if isinstance(outer, Loop) and node in outer.body:
                loops.append(outer)
            node = outer
        return loops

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

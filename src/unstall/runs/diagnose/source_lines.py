"""What the source says about a line that a trace names."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from unstall.finding import Finding, Hop
from unstall.runs.diagnose import syntax
from unstall.runs.traces.model import SESSION, Trace
from unstall.runs.traces.places import Place, Stack
from unstall.runs.traces.reader import checksum
from unstall.source import read

_SUPPRESSION = re.compile(r"#\s*unstall:\s*ignore(?:\[([^\]]*)\])?")
_COLLECTORS = ("append", "print", "add_scalar", "log", "info", "debug", "set_postfix")
_LONGEST_QUOTE = 60
_Where = TypeVar("_Where", Finding, Hop)


@dataclass(frozen=True, slots=True)
class Span:
    line: int
    column: int
    end_line: int
    end_column: int | None
    scope: str


@dataclass(frozen=True, slots=True)
class Loop:
    path: str
    function: str
    node: syntax.Code

    @property
    def place(self) -> Place:
        return Place(self.path, self.node.lineno, self.function)

    def holds(self, place: Place) -> bool:
        lines = range(self.node.lineno, syntax.last_line(self.node) + 1)
        return place.path == self.path and place.line in lines


class SourceLines:
    """Files as they ran. One that has changed, and of which no copy was kept, has no lines here.

    A notebook's lines are numbered through all its code, until `in_cells` gives each its cell.
    """

    def __init__(self, trace: Trace) -> None:
        self.root = trace.root
        recorded = {path: it for launch in trace.launches for path, it in launch.checksums.items()}
        differing = [path for path, then in recorded.items() if checksum(self.root / path) != then]
        self.changed = sorted(path for path in differing if path != SESSION)
        self.contents: dict[Path, bytes] = {}
        """By absolute path, the kept copies of the files that differ now."""
        for path in trace.sources.keys() & differing:
            with suppress(OSError):
                self.contents[self.absolute(path)] = trace.sources[path].read_bytes()
        self._files: dict[str, tuple[read.Source, syntax.Tree] | None] = {}

    def absolute(self, path: str) -> Path:
        return Path(os.path.abspath(self.root / path))

    def locate(self, path: str, line: int) -> tuple[int | None, int]:
        """The cell, and the line within it."""
        file = self._file(path) if read.is_notebook(path) else None
        return file[0].locate(line) if file else (None, line)

    def lines(self, path: str) -> list[str]:
        file = self._file(path)
        return file[0].cell_lines(None) if file else []

    def in_cells(self, finding: Finding) -> Finding:
        def placed(where: _Where) -> _Where:
            cell, line = self.locate(self._path_of(where), where.line)
            return replace(where, cell=cell, line=line, end_line=where.end_line - where.line + line)

        return _with_places(finding, placed)

    def through_cells(self, finding: Finding) -> Finding:
        def placed(where: _Where) -> _Where:
            file = self._file(self._path_of(where)) if where.cell else None
            cells = (file and file[0].cells) or ()
            before = next((it.first_line - 1 for it in cells if it.number == where.cell), 0)
            return replace(
                where, cell=None, line=where.line + before, end_line=where.end_line + before
            )

        return _with_places(finding, placed)

    def _path_of(self, where: Finding | Hop) -> str:
        return Path(os.path.relpath(where.path, self.root)).as_posix()

    def shown(self, path: str) -> str:
        """A trace's path as the user would type it here."""
        return path if path.startswith("<") else Path(os.path.relpath(self.root / path)).as_posix()

    def name(self, place: Place) -> str:
        cell, line = self.locate(place.path, place.line)
        return f"{self.shown(place.path)}:{f'cell {cell}:' if cell else ''}{line}"

    def is_readable(self, path: str) -> bool:
        return self._file(path) is not None

    def quote(self, place: Place) -> str:
        text = " ".join(self._text(place.path, place.line).split())
        return text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "..."

    def span(self, place: Place, callee: str = "", node: syntax.Code | None = None) -> Span:
        """The node; else the call on that line named like `callee`; else its outermost call."""
        around = self.around(place)
        definitions = (*syntax.FUNCTIONS, ast.ClassDef)
        scope = ".".join(it.name for it in around if isinstance(it, definitions))
        calls = [it for it in around if isinstance(it, ast.Call)]
        named = [it for it in calls if syntax.callee_of(it) == callee.rpartition(".")[2].strip("_")]
        simple = [it for it in around if isinstance(it, ast.stmt) and not hasattr(it, "body")]
        starting_here = [it for it in calls if it.lineno == place.line]
        candidates: list[syntax.Code] = [node] if node else [*named, *starting_here, *simple]
        file = self._file(place.path)
        if not candidates or file is None:
            text = self._text(place.path, place.line)
            return Span(place.line, len(text) - len(text.lstrip()) + 1, place.line, None, scope)
        source, node = file[0], candidates[0]
        end_line = syntax.last_line(node)
        column = source.column(node.lineno, node.col_offset)
        end_column = source.column(end_line, node.end_col_offset or 0)
        return Span(node.lineno, column, end_line, end_column, scope)

    def chain(self, stack: Stack) -> tuple[Hop, ...]:
        """The loops and calls that lead to the stack's innermost line, from the outermost loop."""
        hops: list[Hop] = []
        for depth, place in reversed(list(enumerate(stack))):
            path = self.shown(place.path)
            if loop := self.loop_around(place):
                hops.append(Hop("loop", path, loop[0], loop[0]))
            if depth:
                hops.append(Hop("call", path, place.line, place.line))
        first_loop = next((index for index, hop in enumerate(hops) if hop.role == "loop"), 0)
        return tuple(hops[first_loop:])

    def loop_around(self, place: Place) -> tuple[int, int] | None:
        """The first and last lines of the innermost loop in the line's own function."""
        loop = self.loop_at(place)
        return None if loop is None else (loop.node.lineno, syntax.last_line(loop.node))

    def loop_at(self, place: Place) -> Loop | None:
        return next(self.loops([place]), None)

    def nearest_loop(self, stack: Stack) -> Loop | None:
        return next(self.loops(stack), None)

    def loops(self, stack: Iterable[Place]) -> Iterator[Loop]:
        """All that repeat the stack's innermost line, the nearest first."""
        for place in stack:
            tree = self.tree(place.path)
            for node in tree.loops(place.line) if tree else ():
                yield Loop(place.path, place.function, node)

    def only_collects(self, place: Place) -> bool:
        """Whether the statement just sums, lists or logs what it reads, which can wait."""
        statement = self.statement(place)
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
            return syntax.callee_of(statement.value) in _COLLECTORS
        return isinstance(statement, ast.AugAssign) and isinstance(statement.op, ast.Add)

    def silences(self, place: Place, rule: str) -> bool:
        """Whether the statement has an `unstall: ignore` comment for the rule, on it or above."""
        statements = [it.lineno for it in self.around(place) if isinstance(it, ast.stmt)]
        first = max(statements, default=place.line)
        first -= self._text(place.path, first - 1).lstrip().startswith("#")
        lines = range(first, self.span(place).end_line + 1)
        comments = (_SUPPRESSION.search(self._text(place.path, line)) for line in lines)
        return any(
            it[1] is None or rule in map(str.strip, it[1].split(",")) for it in comments if it
        )

    def _text(self, path: str, line: int) -> str:
        file = self._file(path)
        return "".join(file[0].lines[line - 1 : line]) if file else ""

    def tree(self, path: str) -> syntax.Tree | None:
        file = self._file(path)
        return file[1] if file else None

    def around(self, place: Place) -> list[syntax.Code]:
        tree = self.tree(place.path)
        return tree.around(place.line) if tree else []

    def statement(self, place: Place) -> ast.stmt | None:
        tree = self.tree(place.path)
        return tree.statement(place.line) if tree else None

    def is_generator(self, place: Place) -> bool:
        functions = [it for it in self.around(place) if isinstance(it, syntax.FUNCTIONS)]
        yields = (ast.Yield, ast.YieldFrom)
        return any(isinstance(it, yields) for it in syntax.within(functions[-1:]))

    def origin(self, place: Place, note: str) -> tuple[Hop, ...]:
        return (Hop("origin", self.shown(place.path), place.line, place.line, note=note),)

    def setting(
        self, paths: Sequence[str], keywords: Sequence[str], unless: Container[object] = ()
    ) -> tuple[Hop, ...]:
        """Where the first of these options that is set is set, to none of the values `unless`."""
        for keyword, path in product(keywords, paths):
            tree = self.tree(path)
            for node in tree.settings(keyword) if tree else ():
                given = next(iter(node.args), node) if isinstance(node, ast.Call) else node
                given = given.value if isinstance(given, ast.Assign) else given
                if not (isinstance(given, ast.Constant) and given.value in unless):
                    return self.origin(Place(path, node.lineno, ""), f"`{keyword}` is set here")
        return ()

    def _file(self, path: str) -> tuple[read.Source, syntax.Tree] | None:
        if path not in self._files:
            kept = self.contents.get(self.absolute(path))
            is_lost = kept is None and path in self.changed
            self._files[path] = None if is_lost else _parsed(self.root / path, kept)
        return self._files[path]


def _with_places(finding: Finding, placed: Callable[[Any], Any]) -> Finding:
    chain, also = (tuple(map(placed, hops)) for hops in (finding.chain, finding.also))
    moved: Finding = placed(finding)
    return replace(moved, chain=chain, also=also)


def _parsed(path: Path, kept: bytes | None) -> tuple[read.Source, syntax.Tree] | None:
    try:
        source = read.decode(path.name, read.read_bytes(path) if kept is None else kept)
        return source, syntax.Tree(read.parse(source))
    except read.Unreadable:
        return None

"""Lowering of blocks, branches and loops."""

from __future__ import annotations

import ast
from abc import abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from unstall.analysis.lower.builder import FileState, Variables
from unstall.analysis.lower.expressions import Expressions
from unstall.analysis.lower.ir import Decides, In, Is, Mark


class _Jumps(NamedTuple):
    breaks: list[Variables]
    continues: list[Variables]


class ControlFlow(Expressions):
    """Each handler returns how its statement leaves the block, as one of `Decides`."""

    def __init__(self, file: FileState) -> None:
        super().__init__(file)
        self._jumps: list[_Jumps] = []

    @abstractmethod
    def statement(self, node: ast.stmt) -> str | None: ...

    def block(self, statements: list[ast.stmt]) -> str:
        outer = self.region
        exit = None
        for node in statements:
            self.statement_line = node.lineno
            if exit := self.statement(node):
                break
        self.close_until(outer)
        return exit or Decides.NOTHING

    def if_statement(self, node: ast.If) -> str | None:
        outer = self.region
        surviving: list[Variables] = []
        exits: list[tuple[int, int, str]] = []
        rest: list[ast.stmt] = [node]
        # An elif chain can be thousands long, so it is walked in a loop.
        while len(rest) == 1 and isinstance(clause := rest[0], ast.If):
            self.statement_line = clause.lineno
            tests: list[int] = []
            condition = self.condition(clause.test, tests)
            before = self.variables
            self.variables = before.copy()
            region = self.open(In.THEN, condition, clause.lineno)
            exit = self.block(clause.body)
            self.close(region, exit)
            for test in tests:
                self.ops[test].name = exit
            exits.append((In.ELSE, condition, exit))
            if not exit:
                surviving.append(self.variables)
            self.variables = before
            rest = clause.orelse
            if rest:
                self.open(In.ELSE, condition, clause.lineno)
        exit = self.block(rest)
        if rest:
            self.regions[self.region].exit = exit
            exits.append((In.THEN, condition, exit))
        self.close_until(outer)
        if not exit:
            surviving.append(self.variables)
        if not surviving:
            return next((how for *_, how in exits if how != Decides.RAISE), Decides.RAISE)
        self.merge(surviving, node)
        for opposite, condition, how in exits:
            if how not in (Decides.RETURN, Decides.CONTINUE):
                break
            self.open(opposite, condition, node.lineno).implied = True
        return None

    def loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        self.mentions.add(Mark.LOOP)
        if isinstance(node, ast.While):
            region = self.open(In.WHILE, -1, node.lineno)
            carried = self._carry(node)
            tests: list[int] = []
            region.subject = self.condition(node.test, tests)
            for test in tests:
                self.ops[test].name = Decides.BREAK
            at_head = self.variables.copy()
        else:
            iterable = self.value(node.iter)
            region = self.open(In.FOR, -1, node.lineno)
            carried = self._carry(node)
            at_head = self.variables.copy()
            region.subject = self.emit(Is.ITERATE, (iterable,), None, node.iter)
            self.assign(node.target, region.subject)
        jumps = _Jumps([], [])
        self._jumps.append(jumps)
        exit = self.block(node.body)
        self._jumps.pop()
        self.close(region, Decides.NOTHING if jumps.continues else exit)
        if not exit:
            jumps.continues.append(self.variables)
        for name, carry in carried.items():
            op = self.ops[carry]
            again = (path.get(name, carry) for path in jumps.continues)
            op.args = tuple(dict.fromkeys([*op.args, *(last for last in again if last != carry)]))
        self.variables = at_head
        self.block(node.orelse)
        self.merge([self.variables, *jumps.breaks], node)

    def jump(self, node: ast.Break | ast.Continue) -> str:
        is_break = isinstance(node, ast.Break)
        if self._jumps:
            jumps = self._jumps[-1]
            (jumps.breaks if is_break else jumps.continues).append(self.variables.copy())
        return Decides.BREAK if is_break else Decides.CONTINUE

    def with_statement(self, node: ast.With | ast.AsyncWith) -> str:
        outer = self.region
        for item in node.items:
            manager = self.value(item.context_expr)
            self.open(In.WITH, manager, node.lineno)
            if item.optional_vars:
                entered = self.emit(Is.ENTER, (manager,), None, item.context_expr)
                self.assign(item.optional_vars, entered)
        exit = self.block(node.body)
        self.close_until(outer)
        # A context manager may swallow the exception.
        return Decides.NOTHING if exit == Decides.RAISE else exit

    def try_statement(self, node: ast.Try) -> str:
        before = self.variables.copy()
        region = self.open(In.TRY, -1, node.lineno)
        exit = self.block(node.body)
        self.close(region, exit)
        partly_done = {**self.variables, **before}
        exit = exit or self.block(node.orelse)
        surviving = [] if exit else [self.variables]
        for handler in node.handlers:
            self.variables = partly_done.copy()
            region = self.open(In.FAILURE, -1, handler.lineno)
            if handler.name:
                self.variables[handler.name] = self.emit(Is.OPAQUE, (), None, handler)
            if not self.block(handler.body):
                surviving.append(self.variables)
            self.close(region)
        self.merge(surviving or [self.variables], node)
        return self.block(node.finalbody) or (Decides.NOTHING if surviving else exit)

    def match_statement(self, node: ast.Match) -> None:
        subject = self.value(node.subject)
        before = self.variables
        surviving = [before]
        for case in node.cases:
            self.variables = before.copy()
            for pattern in ast.walk(case.pattern):
                if name := getattr(pattern, "name", None) or getattr(pattern, "rest", None):
                    self.variables[name] = self.emit(Is.OPAQUE, (), None, node)
            region = self.open(In.THEN, subject, case.pattern.lineno)
            if case.guard:
                self.open(In.THEN, self.condition(case.guard, []), case.guard.lineno)
            exit = self.block(case.body)
            self.close(region, exit)
            if not exit:
                surviving.append(self.variables)
        self.merge(surviving, node)

    def _carry(self, loop: ast.stmt) -> Variables:
        """Give each variable that the loop assigns one value for the start of a round."""
        carried = {}
        for name in dict.fromkeys(_assigned_names([loop])):
            initial = (self.variables[name],) if name in self.variables else ()
            carried[name] = self.emit(Is.CARRY, initial, None, loop)
            self.ops[-1].label = name
        self.variables.update(carried)
        return carried


def _assigned_names(statements: list[ast.stmt]) -> Iterator[str]:
    pending = statements[::-1]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Assign):
            for target in node.targets:
                yield from _target_names(target)
        elif isinstance(node, ast.AugAssign | ast.AnnAssign):
            yield from _target_names(node.target)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        elif not isinstance(node, ast.Expr):
            if isinstance(node, ast.For | ast.AsyncFor):
                yield from _target_names(node.target)
            elif isinstance(node, ast.With | ast.AsyncWith):
                for item in node.items:
                    yield from _target_names(item.optional_vars)
            for field in ("body", "orelse", "finalbody", "handlers", "cases"):
                pending += getattr(node, field, ())


def _target_names(target: ast.expr | None) -> Iterator[str]:
    if isinstance(target, ast.Name):
        yield target.id
    elif isinstance(target, ast.Starred):
        yield from _target_names(target.value)
    elif isinstance(target, ast.Tuple | ast.List):
        for part in target.elts:
            yield from _target_names(part)

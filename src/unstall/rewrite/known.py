"""What the analysis knows about a file, asked by its syntax nodes."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from unstall.analysis.effects.changes import Effects
from unstall.analysis.link.program import Module, Op
from unstall.analysis.whole import Analysis


class Known:
    """A call that was not analysed, as in dead code, is taken to do anything."""

    def __init__(self, analysis: Analysis, module: Module) -> None:
        self._changes, self._calls, self._module = analysis.changes, analysis.values.calls, module

    @cached_property
    def _by_span(self) -> dict[tuple[int | None, ...], Op]:
        functions = map(self._module.function, range(len(self._module.lowered.functions)))
        return {
            (op.line, op.column, op.end_line, op.end_column): op
            for it in functions
            for op in it.calls
        }

    def _op(self, call: ast.Call) -> Op | None:
        return self._by_span.get(
            (call.lineno, call.col_offset, call.end_lineno, call.end_col_offset)
        )

    def name(self, call: ast.Call) -> str:
        return self._calls.name(op) if (op := self._op(call)) else ""

    def only_computes(self, call: ast.Call) -> bool:
        return bool((op := self._op(call)) and self._changes.only_computes(op))

    def may_change(self, call: ast.Call, part: ast.expr) -> bool:
        """`part` is one of the call's arguments, or the method that it invokes."""
        if not (op := self._op(call)):
            return True
        position = [call.func, *call.args, *(it.value for it in call.keywords)].index(part)
        given = op.arg(position) if position else op.receiver
        return given in (*self._changes.changed_by(op), *self._changes.exposed_by(op))

    def effects(self, calls: list[ast.Call]) -> Effects:
        return self._changes.within(filter(None, map(self._op, calls)))


KnownOf = Callable[[Path], Known]

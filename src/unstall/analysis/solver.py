"""Solves recursive questions to a fixed point, on demand.

An equation is a function that may ask any question, its own included. A question that is still
open gives its answer so far, and whoever read that is evaluated again when it changes. Only what a
rule needs is ever solved, which keeps a check within a linter's time.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from heapq import heappop, heappush
from typing import Any, TypeVar

_Key = TypeVar("_Key", bound=Hashable)
_Answer = TypeVar("_Answer")

_NESTED = 60
"""Deeper questions go on the work list instead of on Python's stack. No answer is cut short."""
_REVISIONS = 6
"""Guesses can retract each other. After this many changes, an answer may only rise."""


class _Table(dict[Any, Any]):
    """The settled answers. As a dict, it gives them without a call of Python."""

    __slots__ = ("ask", "cells", "equation", "join", "least")

    def __init__(
        self,
        ask: Callable[[_Table, Any], Any],
        equation: Callable[[Any], Any],
        least: object,
        join: Callable[[Any, Any], Any] | None,
    ) -> None:
        self.ask, self.equation, self.least, self.join = ask, equation, least, join
        self.cells: dict[Any, _Cell] = {}

    def __missing__(self, key: object) -> Any:
        return self.ask(self, key)


class _Cell:
    """One question, while its answer can still change."""

    __slots__ = ("answer", "changes", "is_open", "is_queued", "key", "rank", "readers", "table")

    def __init__(self, table: _Table, key: object, rank: int) -> None:
        self.table, self.key, self.rank = table, key, rank
        self.answer = table.least
        self.readers: list[_Cell] = []
        self.changes = 0
        self.is_open = self.is_queued = False


class Ledger:
    """Remembers what each answer was worked out from, so that an edit retracts only those.

    A check that runs once keeps no such record.
    """

    def __init__(self, *, is_live: bool = False) -> None:
        self.is_live = is_live
        self.current: _Cell | None = None
        self.tables: list[_Table] = []
        self._readers: dict[Hashable, set[_Cell]] = {}

    def clear(self) -> None:
        """Free every answer, without waiting for the garbage collector."""
        self._readers.clear()
        for table in self.tables:
            table.clear()
            table.cells.clear()

    def note(self, fact: Hashable) -> None:
        """The question at hand rests on this fact about the source."""
        if self.current:
            readers = self._readers.get(fact)
            if readers is None:
                self._readers[fact] = {self.current}
            else:
                readers.add(self.current)

    def retract(self, facts: Iterable[Hashable]) -> None:
        pending = [cell for fact in facts for cell in self._readers.pop(fact, ())]
        while pending:
            cell = pending.pop()
            if cell.table.cells.get(cell.key) is cell:
                del cell.table.cells[cell.key]
                pending += cell.readers
                cell.readers = []


class Solver:
    """Questions that depend on each other. Another solver's are settled when it reads them."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._depth = 0
        self._count = 0
        self._queue: list[tuple[int, int, _Cell]] = []
        self._sweep = self._reached = 0
        self._unsettled: list[_Cell] = []

    def summary(
        self,
        equation: Callable[[_Key], _Answer],
        least: Any,
        join: Callable[[_Answer, _Answer], _Answer] | None = None,
    ) -> Callable[[_Key], _Answer]:
        """A function that answers by the equation, starting from `least` within a cycle.

        `join` must rise in finitely many steps. Without one, an answer that never settles keeps
        its last value.
        """
        table = _Table(self._ask, equation, least, join)
        self._ledger.tables.append(table)
        return table.__getitem__

    def _ask(self, table: _Table, key: object) -> Any:
        ledger = self._ledger
        cell = table.cells.get(key)
        if cell is None:
            self._count -= 1
            cell = table.cells[key] = _Cell(table, key, self._count)
            if self._depth >= _NESTED:
                self._enqueue(cell, self._sweep)
            else:
                self._evaluate(cell)
                if not (cell.is_open or ledger.is_live):
                    table[key] = table.cells.pop(key).answer
                    return cell.answer
            self._unsettled.append(cell)
            if not self._depth:
                self._settle()
        reader = ledger.current
        if reader and (self._depth or ledger.is_live):
            reader.is_open |= self._depth > 0
            if not cell.readers or cell.readers[-1] is not reader:
                cell.readers.append(reader)
        return cell.answer

    def _settle(self) -> None:
        while self._queue:
            self._sweep, self._reached, cell = heappop(self._queue)
            cell.is_queued = False
            self._evaluate(cell)
        for cell in () if self._ledger.is_live else self._unsettled:
            cell.table[cell.key] = cell.table.cells.pop(cell.key).answer
            cell.readers.clear()
        self._unsettled.clear()

    def _evaluate(self, cell: _Cell) -> None:
        ledger, table = self._ledger, cell.table
        outer, ledger.current = ledger.current, cell
        self._depth += 1
        try:
            answer = table.equation(cell.key)
        except BaseException:
            # Half an answer must not be taken for a whole one later.
            for each in (cell, *self._unsettled):
                each.table.cells.pop(each.key, None)
            self._unsettled.clear()
            self._queue.clear()
            raise
        finally:
            self._depth -= 1
            ledger.current = outer
        if cell.readers:
            if cell.changes > _REVISIONS:
                answer = table.join(cell.answer, answer) if table.join else cell.answer
            if answer == cell.answer:
                return
            cell.changes += 1
            readers, cell.readers = cell.readers, []
            for reader in readers:
                self._enqueue(reader, self._sweep + (reader.rank <= self._reached))
        cell.answer = answer

    def _enqueue(self, cell: _Cell, sweep: int) -> None:
        """Each sweep goes from the latest question to the earlier ones, which are waiting for it.

        So a question with many inputs is evaluated once for all of their changes.
        """
        cell.is_open = True
        if not cell.is_queued:
            cell.is_queued = True
            heappush(self._queue, (sweep, cell.rank, cell))

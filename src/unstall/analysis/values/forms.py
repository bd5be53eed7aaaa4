"""Whether a value is an array, a table or a sparse matrix: by its origin, or else by its uses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from operator import or_

from unstall.analysis.link.expressions import callee_name, keys_of, place
from unstall.analysis.link.program import Function, Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.solver import Solver
from unstall.analysis.values.evaluation import Values
from unstall.analysis.values.lattice import Kind
from unstall.frameworks import arrays, tables
from unstall.frameworks.schema import Trait

_TELLING = arrays.SIGNS_OF_AN_ARRAY | tables.SIGNS_OF_A_TABLE
_OPEN = (Kind.UNKNOWN, Kind.CONFLICT, Kind.NONE, Kind.EXTERNAL)


class Forms:
    def __init__(self, solver: Solver, values: Values) -> None:
        self._values, self._calls = values, values.calls
        self._signs = solver.summary(_signs_in, {})
        self.is_array: Callable[[Op], bool] = solver.summary(self._is_array, False, or_)
        self.is_table: Callable[[Op], bool] = solver.summary(self._is_table, False, or_)
        self.is_sparse: Callable[[Op], bool] = solver.summary(self._is_sparse, False, or_)

    def _shown_by(self, op: Op) -> set[str]:
        return self._signs(op.function).get(place(op), set())

    def _is_array(self, op: Op) -> bool:
        """Of any library, a table's column too."""
        if callee_name(op) in arrays.GIVE_A_LIST:
            return False
        value = self._values.of(op)
        if value.kind == Kind.ARRAY or (value.kind == Kind.TENSOR and value.exact):
            return True
        if value.kind not in (*_OPEN, Kind.TENSOR):
            return value.name == "pandas.DataFrame"
        is_shown = self._shown_by(op) or any(map(self.is_array, self._arrays_behind(op)))
        return bool(is_shown) or (op.kind == Is.CALL and self.is_table(op))

    def _arrays_behind(self, op: Op) -> list[Op]:
        if op.kind in (Is.BINARY, Is.COMPARE, Is.UNARY, *Is.MERGES):
            return op.operands
        if op.kind == Is.INDEX or (op.kind == Is.ATTR and op.name in ("data", "values", "T")):
            return [op.arg(0)]
        return [op.receiver] if op.receiver and op.method in arrays.REARRANGERS else []

    def _is_table(self, op: Op) -> bool:
        """Or a column of one."""
        if "pandas" not in self._values.links.program.imported_roots:
            return False
        if not self._shown_by(op).isdisjoint(tables.SIGNS_OF_A_TABLE):
            return True
        value = self._values.of(op)
        if value.kind in (Kind.OBJECT, Kind.EXTERNAL) and op.kind != Is.IMPORT:
            is_part = op.kind == Is.ATTR and value.kind == Kind.EXTERNAL
            if not is_part:
                return value.name.startswith(("pandas.DataFrame", "pandas.Series"))
        return value.kind in _OPEN and any(map(self.is_table, self._tables_behind(op)))

    def _tables_behind(self, op: Op) -> Iterator[Op]:
        if op.kind in (Is.BINARY, Is.COMPARE, Is.UNARY, Is.INDEX):
            yield op.arg(0)
        elif op.receiver and op.method not in tables.LEAVE_THE_TABLE:
            yield op.receiver
        elif op.kind == Is.ATTR and op.name not in tables.LEAVE_THE_TABLE:
            yield op.arg(0)
        if op.kind in (*Is.MERGES, Is.NAME, Is.ATTR):
            yield from self._values.flow.sources(op)

    def _is_sparse(self, op: Op) -> bool:
        if self._calls.has(op, Trait.MAKES_SPARSE) or callee_name(op) in ("tolil", "todok"):
            return True
        return op.kind in (*Is.MERGES, Is.ATTR) and any(
            map(self.is_sparse, self._values.flow.sources(op))
        )

    def has_elements(self, op: Op) -> bool:
        """An array, and not a number that was picked or reduced from one."""
        if op.kind == Is.INDEX and self.is_array(op.arg(0)):
            keys = (it for it in keys_of(op) if it.kind != Is.SLICE)
            kinds = [self._values.of(it).kind for it in keys]
            if len(kinds) == len(keys_of(op)) and Kind.TEXT not in kinds:
                return any(it in (Kind.ARRAY, Kind.TENSOR, Kind.LIST) for it in kinds)
        is_whole_reduction = callee_name(op) in arrays.REDUCERS and len(op.args) < 3 and not op.name
        return not is_whole_reduction and self.is_array(op)


def _signs_in(function: Function) -> Mapping[tuple[object, ...], set[str]]:
    """For each variable or attribute, its uses that no list or dict would allow."""
    signs = defaultdict(set)
    for op in function.of_kind(Is.ATTR):
        is_size = op.name == "size" and op.users and op.users[0].args[0] == op.index
        if op.name in _TELLING or is_size:
            signs[place(op.arg(0))].add(op.name)
    for op in (*function.of_kind(Is.INDEX), *function.of_kind(Is.SET_INDEX)):
        if op.arg(1).kind == Is.TUPLE and any(it.kind == Is.SLICE for it in keys_of(op)):
            signs[place(op.arg(0))].add("[:, ]")
    return signs

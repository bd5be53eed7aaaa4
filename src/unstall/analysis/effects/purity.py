"""Whether a call only computes, so that it may be moved or left out, and whether that is costly."""

from __future__ import annotations

from enum import IntEnum

from unstall.analysis.effects.changes import Changes, wholes
from unstall.analysis.link.expressions import callee_name
from unstall.analysis.link.program import Function, Op
from unstall.analysis.lower.ir import In, Is
from unstall.analysis.solver import Solver
from unstall.analysis.values.evaluation import Values
from unstall.analysis.values.lattice import Kind
from unstall.frameworks import arrays, python
from unstall.frameworks.schema import Trait


class Computes(IntEnum):
    LITTLE = 0
    BULK = 1  # goes through a whole array or container
    MORE = 2  # and may do anything else besides


class Purity:
    def __init__(self, solver: Solver, values: Values, changes: Changes) -> None:
        self._values, self._calls, self._changes = values, values.calls, changes
        self._of_function = solver.summary(self._in_function, Computes.LITTLE, max)

    def of(self, op: Op) -> Computes:
        """The operation alone, without its operands."""
        if op.kind == Is.COMPREHENSION or (op.kind == Is.BINARY and op.name == "@"):
            return Computes.BULK
        if op.kind != Is.CALL:
            return max(map(self._of_function, self.run_by(op)), default=Computes.LITTLE)
        name, calls = callee_name(op), self._calls
        if targets := calls.targets(op):
            is_plain = calls.callee(op).kind == Kind.FUNCTION
            return max(map(self._of_function, targets)) if is_plain else Computes.MORE
        if "out" in op.name or "inplace" in op.name or calls.has(op, Trait.RANDOM):
            return Computes.MORE
        if name in arrays.BULK:
            return Computes.LITTLE if self._takes_numbers(op) else Computes.BULK
        is_pure = name in arrays.COMPUTING or name in python.TYPE_TESTS
        is_pure = (is_pure and name != "add") or self._changes.only_computes(op)
        return Computes.LITTLE if is_pure else Computes.MORE

    def run_by(self, op: Op) -> tuple[Function, ...]:
        """The project's functions that a call, or the load of a property, runs."""
        values = self._values
        if op.kind == Is.ATTR and values.links.program.modules_defining(op.name):
            is_called = any(it.kind == Is.CALL and it.args[0] == op.index for it in op.users)
            if not is_called and op.name not in arrays.COMPUTING:
                return values.members.getters(values.members.of(values.of(op.arg(0)), op.name))
        return self._calls.targets(op) if op.kind == Is.CALL else ()

    def _takes_numbers(self, call: Op) -> bool:
        """`max(a, b)`, `set()`, or `prod(x.shape)`."""
        given = call.positional
        if not call.receiver and (
            not given or (len(given) > 1 and callee_name(call) in _COMPARERS)
        ):
            return True
        first = self._values.of(given[0]) if given else None
        return bool(first and first.name in ("shape", "range", Kind.TEXT) and not call.method)

    def _in_function(self, function: Function) -> Computes:
        if function.head.is_generator or not function.results:
            return Computes.MORE
        if function.closure and function.closure.args and self._is_wrapped(function.closure):
            return Computes.MORE
        found = Computes.BULK if function.loops else Computes.LITTLE
        for op in function.ops:
            if op.kind == Is.CALL and function.regions[op.region].kind == In.FAILURE:
                continue
            if op.kind in Is.STORES or op.method in ("append", "extend"):
                owner = op.receiver or op.arg(0)
                is_shared = any(it.kind in (Is.PARAM, Is.NAME) for it in wholes(owner))
                found = Computes.MORE if is_shared or op.kind == Is.SET_NAME else found
            else:
                found = max(found, self.of(op))
            if found == Computes.MORE:
                break
        return found

    def _is_wrapped(self, definition: Op) -> bool:
        """A decorator may remember results, or do anything."""
        return any(
            (callee_name(it) or it.spelling) not in _PLAIN_DECORATORS for it in definition.operands
        )


_COMPARERS = ("max", "min")
_PLAIN_DECORATORS = ("staticmethod", "classmethod", "property", "jit", "njit")

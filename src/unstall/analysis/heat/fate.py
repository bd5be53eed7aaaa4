"""What becomes of a value: whether the host needs it at once, or only sums or logs it."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from operator import or_

from unstall.analysis.effects.changes import Changes
from unstall.analysis.graphs import closure
from unstall.analysis.heat.loops import Loops, Pace
from unstall.analysis.link.expressions import arithmetic_results, place
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Decides, In, Is
from unstall.analysis.solver import Solver
from unstall.analysis.values.evaluation import Values
from unstall.analysis.values.lattice import Kind
from unstall.frameworks.arrays import METER_METHODS, SAME_NUMBER
from unstall.frameworks.schema import Trait


class Fate(Enum):
    SUMMED = auto()
    LOGGED = auto()
    COLLECTED = auto()  # appended to a list
    RECORDED = auto()  # put in a dict under a name
    STOPS = auto()  # decides whether to break, return or raise
    NEEDED = auto()  # steers or feeds the work at hand


def _runs_with(op: Op, other: Op) -> bool:
    """Whether no condition stands before `op` that does not stand before `other` too."""
    return all(
        region.holds(other) or region.kind not in (*In.BRANCHES, In.FAILURE)
        for region in op.function.around(op)
    )


class Fates:
    def __init__(self, solver: Solver, values: Values, changes: Changes, loops: Loops) -> None:
        self._values, self._totals, self._loops = values, changes.totals, loops
        self._total = solver.summary(self._of_total, Fate.SUMMED)
        self.of = solver.summary(self._of, frozenset(), or_)

    def _of(self, op: Op) -> frozenset[Fate]:
        found: set[Fate] = set()
        for outcome in self._next(op):
            found |= {outcome} if isinstance(outcome, Fate) else self.of(outcome)
        return frozenset(found)

    def _next(self, op: Op) -> Iterator[Op | Fate]:
        for user in op.users:
            kind = user.kind
            if kind == Is.BINARY:
                if user.name == "%" and self._values.of(user.arg(0)).kind == Kind.TEXT:
                    yield self.of_text(user)
                elif self._feeds_tensor(user, op):
                    yield Fate.NEEDED
                elif first := self._totals(user.function).get(user):
                    yield self._total((first, user.region))
                else:
                    yield user
            elif kind == Is.FORMAT:
                yield self.of_text(user)
            elif kind == Is.TEST:
                yield Fate.NEEDED if user.name in ("", Decides.CONTINUE) else Fate.STOPS
            elif kind == Is.CALL:
                yield from self._in_call(user, op)
            elif kind == Is.ATTR:
                yield user if user.name in SAME_NUMBER else Fate.NEEDED
            elif kind == Is.INDEX:
                is_first = user.args[0] == op.index and user.arg(1).kind == Is.CONST
                yield user if is_first else Fate.NEEDED
            elif kind in (Is.DICT, Is.SET_INDEX, Is.COMPREHENSION):
                yield from self._in_container(user, op)
            elif kind in (Is.TUPLE, Is.LIST):
                yield from self._in_sequence(user, op)
            elif kind in (Is.SLICE, Is.ITERATE):
                yield Fate.NEEDED
            elif kind in (Is.COMPARE, Is.UNARY, Is.STAR, Is.UNPACK) or kind in Is.MERGES:
                yield user
        if any(user.kind in (Is.RETURN, Is.SET_ATTR) for user in op.users):
            yield from self._values.flow.destinations(op)

    def _of_total(self, key: tuple[Op, int]) -> Fate:
        """A running total can stay on the device only if no step computes with it or shows it."""
        function, loops = key[0].function, self._loops
        additions = [it for it, first in self._totals(function).items() if first is key[0]]
        results = list(closure(additions, arithmetic_results))
        total = next(it for it in results if it.region == key[1])
        stores = [user for result in results for user in result.users if user.kind in Is.STORES]
        kept_at = {place(store) for store in stores}
        named = (
            function.loads_of(it.name) if it.name else function.of_kind(Is.INDEX) for it in stores
        )
        loads = [op for ops in named for op in ops if place(op) in kept_at]
        step = next(
            (it for it in function.loops_around(total) if loops.pace(it) == Pace.STEP), None
        )
        uses = [
            (holder, user)
            for holder in closure([*results, *loads], arithmetic_results)
            for user in holder.users
            if (step is None or step.holds(user)) and _runs_with(user, total)
        ]
        if any(user.kind == Is.BINARY and self._is_tensor_beside(user, it) for it, user in uses):
            return Fate.NEEDED
        is_shown = step and any(user.kind in (Is.CALL, Is.FORMAT, Is.DICT) for _, user in uses)
        return Fate.LOGGED if is_shown else Fate.SUMMED

    def _is_tensor_beside(self, arithmetic: Op, op: Op) -> bool:
        left, right = arithmetic.operands
        other = self._values.of(left if right is op else right)
        return other.kind == Kind.TENSOR and other.exact

    def _feeds_tensor(self, arithmetic: Op, op: Op) -> bool:
        """Whether the number goes back into a tensor's computation, say as a loss's divisor."""
        left, right = arithmetic.operands
        other = self._values.of(left if right is op else right)
        is_divisor = right is op and arithmetic.name.startswith("/") and other.kind != Kind.SCALAR
        return is_divisor or self._is_tensor_beside(arithmetic, op)

    def of_text(self, text: Op) -> Fate:
        """Text that names a file or a key is needed now; any other is for reading."""
        calls = self._values.calls
        is_name = any(
            (user.kind in (Is.INDEX, Is.SET_INDEX) and user.args[1] == text.index)
            or (user.kind == Is.BINARY and user.name == "/")
            or calls.has(user, Trait.TAKES_PATH, Trait.READS_FILE, Trait.LOADS_MODEL, Trait.SAVES)
            for user in text.users
        )
        return Fate.NEEDED if is_name else Fate.LOGGED

    def _in_call(self, call: Op, op: Op) -> Iterator[Op | Fate]:
        calls = self._values.calls
        spelling = call.arg(0).spelling
        if call.args[0] == op.index:
            yield call
        elif spelling == "format" or (calls.has(call, Trait.LOGS) and not self._is_maths(call)):
            yield Fate.LOGGED
        elif parameters := calls.receiving(call, op):
            yield from parameters
        elif spelling == "append" and len(call.positional) == 1:
            yield from self._in_list(call)
        elif spelling in SAME_NUMBER or self._is_maths(call):
            yield call
        elif spelling == "dict" and op in call.keywords.values():
            yield Fate.RECORDED
        elif spelling in METER_METHODS and calls.name(call).startswith("?"):
            yield Fate.SUMMED
        elif spelling != "isinstance":
            yield Fate.NEEDED

    def _is_maths(self, call: Op) -> bool:
        return self._values.calls.name(call) in ("math.log", "numpy.log", "torch.log")

    def _in_list(self, append: Op) -> Iterator[Op | Fate]:
        """A list that is made and used up within the step is needed within the step."""
        receiver = append.receiver
        loops = self._loops
        spans_steps = any(
            loops.pace(it) in (Pace.STEP, Pace.EPOCH) for it in append.function.loops_around(append)
        )
        is_local = receiver is not None and receiver.kind in (Is.LIST, Is.CALL)
        if receiver and is_local and not spans_steps:
            yield receiver
        else:
            yield Fate.COLLECTED

    def _in_container(self, container: Op, op: Op) -> Iterator[Op | Fate]:
        if container.kind == Is.COMPREHENSION:
            is_element = container.args[0] == op.index
            kept = Fate.RECORDED if container.name == "dict" else container
            yield kept if is_element else Fate.NEEDED
            return
        is_value = container.args.index(op.index) % 2 == (container.kind == Is.DICT)
        if container.kind == Is.SET_INDEX:
            is_value = container.args[2] == op.index
        key = container.arg(container.args.index(op.index) - 1)
        if is_value and op.kind != Is.COMPREHENSION and self._values.of(key).kind == Kind.TEXT:
            yield Fate.RECORDED
        else:
            yield Fate.NEEDED

    def _in_sequence(self, sequence: Op, op: Op) -> Iterator[Op | Fate]:
        """Follow the one position, where the tuple is returned and taken apart again."""
        position = sequence.args.index(op.index)
        if not any(user.kind == Is.RETURN for user in sequence.users):
            yield sequence
            return
        for holder in self._values.flow.destinations(sequence):
            for user in holder.users:
                is_index = user.kind == Is.INDEX and user.arg(1).name == position
                if is_index or (user.kind == Is.UNPACK and user.name == position):
                    yield user

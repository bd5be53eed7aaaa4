"""A branch's condition, taken apart into simple tests."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from unstall.analysis.link.program import Function, Op
from unstall.analysis.lower.ir import In, Is, Region

_NEGATED = {"!=": "==", "is not": "is", "not in": "in"}


class Test(NamedTuple):
    op: Op
    outcome: bool
    """With `!=`, `is not` and `not in` turned into their opposites."""
    is_certain: bool = True
    """False for one of several alternatives."""

    @property
    def operator(self) -> str:
        return str(_NEGATED.get(self.op.name, self.op.name)) if self.op.kind == Is.COMPARE else ""

    @property
    def is_for_none(self) -> bool:
        other = self.op.arg(1) if self.operator in ("is", "==") else None
        return other is not None and other.kind == Is.CONST and other.name is None


def tests_in(condition: Op, holds: bool) -> Iterator[Test]:
    pending = [Test(condition, holds)]
    while pending:
        op, outcome, is_certain = test = pending.pop()
        if op.kind == Is.UNARY and op.name == "not":
            pending.append(Test(op.arg(0), not outcome, is_certain))
        elif op.kind == Is.BOOL:
            is_certain = is_certain and (op.name == "and") == outcome
            pending += [Test(it, outcome, is_certain) for it in op.operands]
        else:
            outcome = outcome != (op.kind == Is.COMPARE and op.name in _NEGATED)
            other = op.arg(1) if test.operator in ("is", "==") else None
            if other and other.kind == Is.CONST and isinstance(other.name, bool):
                pending.append(Test(op.arg(0), outcome == other.name, is_certain))
            else:
                yield Test(op, outcome, is_certain)


def tests_of(function: Function, branch: Region) -> Iterator[Test]:
    return tests_in(function.ops[branch.subject], branch.kind == In.THEN)


def tests_before(op: Op) -> Iterator[Test]:
    """Those of every branch that leads to the operation."""
    for region in op.function.around(op):
        if region.kind in In.BRANCHES:
            yield from tests_of(op.function, region)


def is_only_on_cpu(op: Op) -> bool:
    """Whether a test of the device keeps accelerators away from `op`."""
    return any(
        it.is_certain and _names_accelerator(it) == (not it.outcome) for it in tests_before(op)
    )


def _names_accelerator(test: Test) -> bool | None:
    """True for `x.is_cuda` and `x.device.type == "cuda"`, False for their likes on the CPU."""
    op = test.op
    if op.kind == Is.ATTR and op.name in ("is_cuda", "is_cpu"):
        return bool(op.name == "is_cuda")
    if test.operator not in ("==", "in"):
        return None
    named = {it.name for it in (op.arg(1), *op.arg(1).operands) if it.kind == Is.CONST}
    if named == {"cpu"}:
        return False
    return True if "cuda" in named and "cpu" not in named else None


def asks_for_accelerator(test: Test) -> bool:
    """`if torch.cuda.is_available():` passes wherever a device's cost matters."""
    is_asked = test.op.method == "is_available" or _names_accelerator(test)
    return bool(is_asked and test.outcome)

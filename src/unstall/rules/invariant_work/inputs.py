"""What a costly expression reads, and whether that can change."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from unstall.analysis.effects.purity import Computes
from unstall.analysis.graphs import closure
from unstall.analysis.heat.steadiness import Touched, touched_by
from unstall.analysis.link.expressions import callee_name, operations_of
from unstall.analysis.link.program import Function, Loop, Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.values.lattice import Kind
from unstall.frameworks import arrays
from unstall.frameworks.schema import Trait
from unstall.rules import bulk
from unstall.rules.context import Code

RECOUNTS = ("Counter", "set", "sorted", "unique")
PER_SAMPLE = ("__getitem__", "__len__")
_TRAINING = (Trait.OPTIMISES, Trait.TRAINS, Trait.RUNS_SESSION, Trait.BACKPROPAGATES)


def is_bulk(op: Op) -> bool:
    if op.kind == Is.CALL:
        return callee_name(op) in arrays.BULK
    return (op.kind == Is.COMPREHENSION and op.name != "generator") or bool(op.name == "@")


def described(op: Op) -> str:
    if op.kind in (Is.CALL, Is.ATTR):
        return f"`{callee_name(op) or op.name}`"
    return "a product" if op.name == "@" else f"a {op.name}"


def parts_of(op: Op, within: Loop | None = None) -> list[Op]:
    """The operations of the expression, and the values from before the loop that it starts from."""

    def step(it: Op) -> list[Op]:
        if within and not within.holds(it):
            return []
        return [*it.operands, *(operations_of(it) if it.kind == Is.COMPREHENSION else ())]

    return list(closure([op], step))


def data_of(code: Code, parts: Iterable[Op]) -> list[Op]:
    """What they go through."""
    given = (it for op in parts if is_bulk(op) for it in _given(op) if it.kind != Is.CONST)
    return [it for it in given if code.value(it).kind not in (Kind.EXTERNAL, Kind.MODULE)]


def _given(op: Op) -> list[Op]:
    if op.kind == Is.CALL:
        return [*filter(None, [op.receiver]), *op.positional[:2]]
    return op.operands[1:2] if op.kind == Is.COMPREHENSION else op.operands


def may_be_costly(code: Code, parts: list[Op]) -> bool:
    """Python's own `sum`, `max` or `any` is mostly given a few things."""
    op, data = parts[0], data_of(code, parts)
    if not data:
        return bool(code.purity.run_by(op))
    is_of_arrays = (
        callee_name(op) in RECOUNTS
        or op.function.name in PER_SAMPLE
        or code.calls.name(op).startswith(("numpy.", "scipy."))
        or any(code.forms.has_elements(it) or code.sizes.is_long(it) for it in data)
    )
    return is_of_arrays and not all(bulk.is_minor(code, it) for it in data)


def may_differ(code: Code, parts: Iterable[Op]) -> bool:
    """Whether any of them may give something new each time."""
    return any(code.purity.of(it) == Computes.MORE for it in parts)


def is_own_to_each_round(code: Code, op: Op) -> bool:
    """Its result is changed, or is a container that is kept."""
    holders = closure([op], lambda it: (user for user in it.users if user.kind in Is.MERGES))
    is_kept = op.kind == Is.COMPREHENSION and any(
        user.kind in (*Is.STORES, Is.COMPREHENSION, Is.YIELD, Is.DICT) or user.method == "append"
        for it in holders
        for user in it.users
    )
    return is_kept or bool(code.changes.reaching(op))


def touched_in(code: Code, loop: Loop) -> Touched:
    return code.once(_touched_in, loop)


def _touched_in(code: Code, loop: Loop) -> Touched:
    return touched_by(code.values, code.changes, loop.ops)


def is_changed_in(code: Code, loop: Loop, read: list[Op]) -> bool:
    """An optimiser changes weights without a trace in the source."""
    if any(map(touched_in(code, loop).holds, read)):
        return True
    kinds = (code.value(it).kind for it in read if it.kind not in (Is.CONST, Is.SLICE))
    return not code.loops.works.of_loop(loop).traits.isdisjoint(_TRAINING) and any(
        kind in (Kind.TENSOR, Kind.UNKNOWN, Kind.CONFLICT) for kind in kinds
    )


def read_by_helpers(code: Code, ops: Iterable[Op]) -> Iterator[Op]:
    def helpers(within: Iterable[Op]) -> list[Function]:
        return [it for op in within for it in code.purity.run_by(op)]

    for function in closure(helpers(ops), lambda it: helpers(it.calls)):
        yield from (it for it in function.ops if it.kind in (Is.ATTR, Is.NAME))

"""Questions about operations that their own function answers."""

from __future__ import annotations

from collections.abc import Iterator

from unstall.analysis.graphs import closure
from unstall.analysis.link.program import Function, Loop, Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.words import words

_UNFORESEEN = (Is.CARRY, Is.PHI, Is.OPAQUE, Is.CLOSURE)
EXPRESSIONS = (Is.BINARY, Is.UNARY, Is.COMPARE, Is.BOOL, Is.CALL, Is.ATTR, Is.INDEX)


def expression(op: Op) -> Iterator[Op]:
    """The operation and those that it is computed from, without looking through merges."""
    return closure([op], lambda part: part.operands if part.kind in EXPRESSIONS else ())


def terms(op: Op) -> list[Op]:
    return op.operands if op.kind in (Is.BINARY, Is.PHI) else []


def place(op: Op) -> tuple[object, ...]:
    """A key that two loads of one variable or attribute share, within a function."""
    key: list[object] = []
    pending = [op]
    while pending:
        op = pending.pop()
        if op.kind in (Is.ATTR, Is.SET_ATTR):
            key.append(op.name)
            pending.append(op.arg(0))
        elif op.kind in (Is.INDEX, Is.SET_INDEX):
            key.append("[]")
            pending += op.operands[:2]
        elif op.kind in (Is.NAME, Is.SET_NAME, Is.CONST):
            key += (op.kind == Is.CONST, op.name)
        else:
            key.append(op)
    return tuple(key)


def root(op: Op) -> Op:
    """`a`, for `a.b[c].d`."""
    while op.kind in (Is.ATTR, Is.INDEX):
        op = op.arg(0)
    return op


def is_used(op: Op) -> bool:
    """Whether anything reads the value, as opposed to just keeping it in a variable."""
    held = closure([op], lambda part: [user for user in part.users if user.kind in Is.MERGES])
    return any(user.kind not in Is.MERGES for part in held for user in part.users)


def totals(function: Function) -> dict[Op, Op]:
    """Each sum whose result comes round to its own operands, and the first step of that total."""
    found: dict[Op, Op] = {}
    for end in function.ops:
        if end.kind == Is.CARRY or end.kind in Is.STORES:
            steps = _steps_round_to(end)
            found |= {it: steps[0] for it in steps if it.name in ("+", "+=")}
    return found


def _steps_round_to(end: Op) -> list[Op]:
    behind = set(closure(end.operands if end.kind == Is.CARRY else [end.arg(-1)], terms))
    starts = (it for it in behind if place(it) == place(end))
    chain = closure(starts, lambda op: behind.intersection(arithmetic_results(op)))
    return sorted((it for it in chain if it.kind == Is.BINARY), key=lambda it: it.index)


def arithmetic_results(op: Op) -> list[Op]:
    return [user for user in op.users if user.kind in (Is.BINARY, Is.PHI)]


def lasting_words(op: Op) -> frozenset[str]:
    """The words of an attribute, constant key or function, which renaming variables leaves."""
    if op.kind == Is.CALL:
        return words(op.arg(0).name) if op.arg(0).kind in (Is.ATTR, Is.NAME) else frozenset()
    if op.kind == Is.INDEX and op.arg(1).kind == Is.CONST:
        return words(str(op.arg(1).name))
    return words(op.spelling) if op.kind in (Is.ATTR, Is.IMPORT) else frozenset()


def words_of(op: Op) -> frozenset[str]:
    """All the words that name a value, its variable's too."""
    return lasting_words(op) | words(op.label) | words(op.spelling)


def readers(op: Op) -> list[Op]:
    """Its users, less the merges and the unpacked parts that nothing reads."""
    idle = (*Is.MERGES, Is.UNPACK)
    return [it for it in dict.fromkeys(op.users) if it.kind not in idle or is_used(it)]


def is_alike(one: Op, other: Op) -> bool:
    """Whether two expressions of a function are written the same, on the same variables."""
    pending = [(one, other)]
    while pending:
        left, right = pending.pop()
        if left is not right:
            is_spelled_out = left.kind in (*EXPRESSIONS, Is.CONST, Is.SLICE, Is.TUPLE)
            if not is_spelled_out or _outline(left) != _outline(right):
                return False
            pending += zip(left.operands, right.operands, strict=True)
    return True


def _outline(op: Op) -> tuple[object, ...]:
    return op.kind, op.name, len(op.args)


def keys_of(index: Op) -> list[Op]:
    """A subscript's key for each axis."""
    key = index.arg(1)
    return key.operands if key.kind == Is.TUPLE and key.args else [key]


def callee_name(op: Op) -> str:
    """The last name of what a call invokes, or "" for any other operation."""
    return op.function.ops[op.args[0]].spelling if op.kind == Is.CALL else ""


def varying_in(loop: Loop) -> frozenset[int]:
    """The operations that a loop computes from its element, or from an earlier round."""
    found = {loop.region.subject}
    for op in loop.ops:
        is_new = op.kind in _UNFORESEEN or not found.isdisjoint(op.args)
        if is_new or (
            op.kind == Is.COMPREHENSION and any(it.index in found for it in operations_of(op))
        ):
            found.add(op.index)
    return frozenset(found)


def operations_of(comprehension: Op) -> list[Op]:
    """With those of its conditions, which are not among its operands."""
    over = (it.index for it in comprehension.arg(1).users if it.kind == Is.ITERATE)
    start = max(it for it in over if it < comprehension.index)
    return comprehension.function.ops[start : comprehension.index]

from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.graphs import closure
from unstall.analysis.link.expressions import place
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.values.lattice import Kind
from unstall.analysis.values.sizes import Extent
from unstall.frameworks import arrays
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, Origin, Verdict, doubt, high, low, medium

_SMALL_SIDE = 500


def candidates(code: Code) -> Iterable[Op]:
    return code.having(Trait.MAKES_SPARSE)


def judge(code: Code, op: Op) -> Verdict:
    is_method = op.receiver is not None and code.value(op.receiver).kind == Kind.TENSOR
    dense = op.receiver if is_method else op.argument(0)
    is_from_indices = code.calls.name(op).startswith("torch.sparse")
    if (
        dense is None
        or is_from_indices
        or dense.kind == Is.TUPLE
        or code.value(dense).kind == Kind.OBJECT
    ):
        return _judge_round_trip(code, op) or "it is not given a dense matrix"
    if dense.kind == Is.PARAM and op.function.mentions("issparse", "isspmatrix"):
        return "the function takes either kind of matrix"
    steps = list(closure([dense], lambda part: _made_from(code, part)))
    copy = next((part for part in steps if part.kind == Is.BINARY and _made_from(code, part)), None)
    made = next((part for part in steps if _is_large_dense(code, part)), None)
    origins = [Origin(copy, "copied here, zeros and all")] if copy else []
    if made and not _is_needed_dense(code, made):
        return Hit(
            op,
            low("the diagonal may be short")
            if made.arg(0).spelling == "diag" and not code.sizes.may_be_long(made.arg(1))
            else high("it is mostly zeros", is_proved=code.sizes.proved(made) >= Extent.LARGE),
            "a dense matrix is built only to be made sparse, so memory grows with its side squared",
            "build the sparse matrix from indices and values"
            + (", and scale it afterwards" if copy else ""),
            origins=[Origin(made, "made dense here"), *origins],
        )
    blank = next((it for it in steps if _is_filled_in(code, it)), None)
    if blank and not copy and not _is_needed_dense(code, blank):
        return Hit(
            op,
            doubt("the matrix may be small"),
            "a dense matrix of zeros is filled in only to be made sparse",
            "build the sparse matrix from indices and values",
            origins=[Origin(blank, "made dense here")],
        )
    if copy is None or copy.function is not op.function or len(copy.users) > 1:
        return (
            _judge_round_trip(code, op)
            or "the dense matrix is not seen to be large, or is needed as it is"
        )
    return Hit(
        op,
        medium("the matrix is large") if made else low("the matrix may be small"),
        "a dense matrix is copied by scaling it, only to be made sparse",
        "make it sparse first, then scale it",
        origins=origins,
    )


def _judge_round_trip(code: Code, op: Op) -> Verdict:
    parts = closure(op.operands, lambda it: it.operands if it.kind != Is.PARAM else ())
    if not (dense := next((it for it in parts if code.has(it, Trait.MAKES_DENSE)), None)):
        return None
    return Hit(
        op,
        doubt("the work in between may need a dense matrix"),
        "a sparse matrix is made dense, and the result sparse again",
        "do the work on the sparse matrix, or on its values",
        origins=[Origin(dense, "made dense here")],
    )


def _made_from(code: Code, op: Op) -> list[Op]:
    """One step back, through whatever leaves zeros where they are."""
    if op.kind == Is.BINARY:
        left, right = op.operands
        if op.name in ("+", "+=", "-"):
            return [left] if right.kind == Is.ATTR and right.name == "T" else []
        if op.name in ("/", "*"):
            is_left_factor = op.name == "*" and code.value(left).kind == Kind.SCALAR
            factor, matrix = (left, right) if is_left_factor else (right, left)
            is_number = code.value(factor).kind == Kind.SCALAR or factor.method in arrays.REDUCTIONS
            return [matrix] if is_number else []
        return []
    if op.method in arrays.KEEP_ZEROS and op.receiver:
        return [op.receiver]
    if code.has(op, Trait.CONVERTS):
        return op.positional[:1]
    return code.flow.sources(op)


def _is_large_dense(code: Code, op: Op) -> bool:
    if code.has(op, Trait.MAKES_DENSE):
        return True
    if code.has(op, Trait.MAKES_SQUARE) and op.positional:
        return not _is_small(code, op.arg(1))
    if not (code.has(op, Trait.FILLS) and op.arg(0).spelling == "zeros" and op.positional):
        return False
    sides = op.arg(1).operands if op.arg(1).kind in (Is.TUPLE, Is.LIST) else op.positional
    return (
        len(sides) == 2 and not any(_is_small(code, side) for side in sides) and _are_alike(*sides)
    )


def _is_filled_in(code: Code, op: Op) -> bool:
    is_blank = op.kind == Is.CALL and op.arg(0).spelling in ("zeros", "zeros_like")
    return is_blank and code.sizes.of(op).extent >= Extent.UNKNOWN


def _are_alike(rows: Op, columns: Op) -> bool:
    if rows.kind == columns.kind == Is.CALL:
        return list(map(place, rows.operands)) == list(map(place, columns.operands))
    return place(rows) == place(columns)


def _is_small(code: Code, side: Op) -> bool:
    return (number := code.sizes.number(side)) is not None and number < _SMALL_SIDE


def _is_needed_dense(code: Code, made: Op) -> bool:
    """Whether it also takes part in a product or a decomposition."""
    return any(
        (user.kind == Is.BINARY and user.name == "@")
        or (
            user.kind == Is.CALL
            and (
                "linalg" in code.calls.name(user) or user.arg(0).spelling in ("dot", "matmul", "mm")
            )
        )
        for alias in code.links.aliases.of(made)
        for user in alias.users
    )

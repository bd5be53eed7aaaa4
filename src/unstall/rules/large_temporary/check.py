from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.graphs import closure
from unstall.analysis.link.expressions import callee_name, keys_of, readers
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Is
from unstall.frameworks import arrays
from unstall.rules import bulk
from unstall.rules.context import Code, Hit, Verdict, is_numeric, low

_SUMS = ("sum", "mean", "reduce_sum", "reduce_mean")
_NORMS = ("norm", "vector_norm")
_SQUARES = ("pow", "power", "square", "abs")
_EXPANSIONS = ("expand", "expand_as", "repeat", "tile", "broadcast_to")
_REPEATS = ("repeat", "tile")
_BROADCASTING = ("+", "-", "*", "/", "==", "!=", "<", "<=", ">", ">=", "&", "|")
_FUSED = "a compiler can fuse the two steps"
_NEW_AXES = ("unsqueeze", "expand_dims")
_PAIRWISE = (
    "cdist",
    "pairwise_distances",
    "euclidean_distances",
    "distance_matrix",
    "cosine_distances",
)
_NEAREST = ("min", "amin", "argmin", "argsort", "sort", "topk", "argpartition", "partition")


def candidates(code: Code) -> Iterable[Op]:
    for function in code.mentioning(*_SUMS, *_NORMS):
        for name in (*_SUMS, *_NORMS) if is_numeric(function.module) else ():
            yield from (it for it in function.calls_by_spelling.get(name, ()) if _temporary(it))
    yield from code.spelled(*_PAIRWISE)
    yield from filter(_is_only_broadcast, code.spelled(*_REPEATS))


def _is_only_broadcast(repeat: Op) -> bool:
    """It is repeated along a new axis, and only meets operators, which would broadcast it."""
    source, uses = _subject(repeat), readers(repeat)
    if source is None or not (uses and all(map(_broadcasts, uses))):
        return False
    is_reshaped = source.method in ("view", "reshape") and 1 in (
        it.literal for it in source.operands
    )
    return is_reshaped or _new_axis(source) is not None


def _broadcasts(use: Op) -> bool:
    if use.kind not in (Is.BINARY, Is.COMPARE) or use.name not in _BROADCASTING:
        return False
    return all(it.kind != Is.CONST for it in use.operands)


def _judge_repeat(code: Code, repeat: Op) -> Verdict:
    if _is_fused(repeat) or not (source := _subject(repeat)):
        return _FUSED
    size = code.sizes.of(_source(source))
    routes = bulk.repeats(code, repeat, size)
    return Hit(
        repeat,
        low("it is one temporary beside another of its size"),
        f"`{callee_name(repeat)}` writes out copies that the operator would broadcast"
        + bulk.how_often(routes),
        "leave the axis at length one",
        routes,
        bulk.origins(size, repeat),
    )


def _is_fused(op: Op) -> bool:
    return bulk.is_compiled(op.function) or "jax" in op.function.module.lowered.imported_roots


def judge(code: Code, op: Op) -> Verdict:
    if callee_name(op) in _PAIRWISE:
        return _judge_pairwise(code, op)
    if callee_name(op) in _REPEATS:
        return _judge_repeat(code, op)
    if not (found := _temporary(op)):
        return None
    temporary, left, right = found
    if _is_fused(op):
        return _FUSED
    sizes = [code.sizes.of(_source(it)) for it in (left, right)]
    if any(map(bulk.is_small, sizes)) and not any(bulk.is_large(it, op) for it in sizes):
        return "the arrays are small"
    size = bulk.largest(code, map(_source, (left, right)))
    routes = bulk.repeats(code, op, size)
    is_difference = _operator(temporary) == "-"
    is_outer = all(map(_is_spread, (left, right)))
    return Hit(
        temporary,
        bulk.weigh(op, size, routes, is_heavy=all(bulk.is_large(it, op) for it in sizes))
        if is_outer or is_difference
        else low("the temporary is no larger than one of its inputs"),
        f"all the {'differences' if is_difference else 'products'} are held at once, "
        f"only for `{callee_name(op)}` to reduce them{bulk.how_often(routes)}",
        "use `cdist`, or expand the square into a matrix product"
        if is_difference
        else "use a matrix product: `@`, `bmm` or `einsum`",
        routes,
        bulk.origins(size, op),
        last=op if op.end_line <= temporary.end_line + 1 else None,
    )


def _subject(call: Op) -> Op | None:
    """What a reduction works on, whether it is written as a method or as a function."""
    receiver = call.receiver
    is_function = (
        receiver is None
        or receiver.kind in (Is.NAME, Is.IMPORT)
        or receiver.spelling in ("linalg", "math")
    )
    return call.argument(0) if is_function else receiver


def _operator(op: Op) -> str:
    if op.kind == Is.BINARY:
        return str(op.name)
    return {"mul": "*", "multiply": "*", "sub": "-", "subtract": "-"}.get(callee_name(op), "")


def _temporary(reduction: Op) -> tuple[Op, Op, Op] | None:
    """The broadcast result that nothing else reads, and its two operands."""
    op = _subject(reduction)
    has_axis = len(reduction.args) > (1 if op is reduction.receiver else 2)
    is_squared = callee_name(reduction) in _NORMS
    while op and (op.name == "**" or callee_name(op) in _SQUARES) and len(readers(op)) == 1:
        op, is_squared = op.arg(0) if op.kind == Is.BINARY else _subject(op), True
    if op is None or not has_axis or _operator(op) != ("-" if is_squared else "*"):
        return None
    sides = op.operands if op.kind == Is.BINARY else [*filter(None, [_subject(op)]), op.arg(-1)]
    if len(sides) != 2 or len(readers(op)) != 1:
        return None
    left, right = sides
    spread = [_is_spread(left), _is_spread(right)]
    is_expanded = any(callee_name(it) in _EXPANSIONS for it in sides)
    is_outer = all(spread) and _new_axis(left) != _new_axis(right)
    is_against_rows = is_squared and any(spread) and not all(spread) and 1 in map(_new_axis, sides)
    is_grown = is_expanded and (not is_squared or all(spread))
    is_by_vector = (
        not is_squared and reduction.arg(-1).literal == -1 and _is_held(left) != _is_held(right)
    )
    return (op, left, right) if is_outer or is_grown or is_against_rows or is_by_vector else None


def _is_held(op: Op) -> bool:
    """Such as a layer's weights."""
    return op.kind == Is.ATTR and op.arg(0).kind == Is.PARAM and not op.arg(0).index


def _new_axis(op: Op) -> object:
    """Where an axis of length one is put in, or None."""
    if op.kind == Is.INDEX:
        is_new = [
            it.spelling == "newaxis" or (it.kind == Is.CONST and it.name is None)
            for it in keys_of(op)
        ]
        return is_new.index(True) if any(is_new) else None
    if callee_name(op) in _NEW_AXES:
        return op.arg(-1).literal if op.arg(-1).kind == Is.CONST else op
    return None


def _is_spread(op: Op) -> bool:
    return _new_axis(op) is not None or callee_name(op) in _EXPANSIONS


def _source(op: Op) -> Op:
    def step(it: Op) -> list[Op]:
        inner = it.arg(0) if it.kind == Is.INDEX else _subject(it) if it.kind == Is.CALL else None
        return [inner] if inner and _is_spread(it) else []

    return [*closure([op], step)][-1]


def _judge_pairwise(code: Code, call: Op) -> Verdict:
    if not code.calls.name(call).startswith(("scipy.", "sklearn.")):
        return None
    uses = [
        it for it in readers(call) if not (it.kind == Is.ATTR and it.name in arrays.DESCRIPTIONS)
    ]
    names = [it.name if it.kind == Is.ATTR else callee_name(it) for it in uses]
    if not names or any(name not in _NEAREST for name in names):
        return "more than the nearest of each is read"
    given = call.positional[:2]
    sizes = [code.sizes.of(it) for it in given]
    if any(map(bulk.is_small, sizes)) or any(it.kind in (Is.LIST, Is.INDEX) for it in given):
        return "one side is a few points"
    size = min(sizes, key=lambda it: bulk.is_large(it, call), default=bulk.largest(code, ()))
    routes = bulk.repeats(code, call, size)
    return Hit(
        call,
        bulk.weigh(call, size, routes, is_heavy=True),
        "the distances of all pairs are held at once, only to find the nearest"
        + bulk.how_often(routes),
        "use `pairwise_distances_argmin_min`, `NearestNeighbors` or a `KDTree`",
        routes,
        bulk.origins(size, call),
    )

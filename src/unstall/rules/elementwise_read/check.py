from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.flow import closure
from unstall.analysis.guards import Guard
from unstall.analysis.heat import Level, Route
from unstall.analysis.ir import Decides, Is, Op
from unstall.analysis.lattice import Kind
from unstall.analysis.loops import Loop, Pace
from unstall.finding import Impact
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit

_LIGHT_BODY = 30
"""In operations: about three short statements."""
_MANY = 1000
_FEW = 20
_CONVERSIONS = ("int", "long", "float", "detach", "cpu", "tolist", "flatten", "view")
_CHEAP_OWNERS = ("builtins.", "list.", "dict.", "set.", "str.", "?.append", "?.add", "?.get")


def candidates(code: Code) -> Iterable[Op]:
    return (op for op in code.analysis.reads.all if op.function.loops_around(op))


def judge(code: Code, op: Op) -> Hit | None:
    reads = code.analysis.reads
    read = reads.all[op]
    walk = reads.walked_by(read)
    on_device = reads.is_on_device(read)
    if walk is None or on_device is False:
        return None
    loop, whole = walk
    pace = code.loops.pace(loop)
    routes = code.routes(op)
    own = [route for route in routes if route.loop == loop]
    if pace in (Pace.STEP, Pace.EPOCH) or not own:
        return None
    outer = [route for route in routes if route.level == Level.STEP]
    name = f"`{whole.spelling}`" if whole.spelling else "a tensor"
    is_long = pace == Pace.ITEM and read.is_scalar and _is_plain(own[0])
    is_set_up = code.has(whole, Trait.FILLS) and not outer
    is_validation = op.kind == Is.TEST and op.name == Decides.RAISE
    is_light = len(loop.function.inside(loop.region)) <= _LIGHT_BODY
    impact: Impact = "low"
    # Outside a step, most tensors that code walks are short: coordinates, classes or indices.
    adds_up = is_long and (outer or code.loops.follows_data(loop) or _is_big(code, whole))
    is_few = any(map(_is_shortlist, (whole, *code.loops.iterables(loop)[:1])))
    gains_little = is_few or code.loops.early_exits(loop) or _reads_rows_too(code, loop)
    if adds_up and not (is_set_up or is_validation or gains_little or _is_dwarfed(code, outer)):
        if on_device and is_light:
            impact = "high" if outer else "medium"
        elif is_light and _only_reads(code, loop):
            # Reading a host tensor is slow too, but matters only if little else is done.
            impact = "medium"
    return Hit(
        op,
        impact,
        f"{name} is read {'from the device ' if on_device else ''}one element at a time",
        f"convert {name} once before the loop, with `tolist()`, or do the work on the whole tensor",
        outer or own,
        mistake=loop,
        facts={"tensor": reads.value(read).name},
    )


def _is_dwarfed(code: Code, steps: list[Route]) -> bool:
    """One read per sample is nothing to a step that runs a model many times, as to generate."""
    rounds = [code.works.of_round(route) for route in steps]
    is_heavy = all(Trait.RUNS_MODEL in it.traits or it.can_loop_over_steps for it in rounds)
    return bool(steps) and is_heavy and all(len(route.inner_loops) == 1 for route in steps)


def _only_reads(code: Code, loop: Loop) -> bool:
    return all(
        call in code.analysis.reads.all or code.calls.name(call).startswith(_CHEAP_OWNERS)
        for call in loop.function.calls
        if loop.holds(call)
    )


def _is_big(code: Code, tensor: Op) -> bool:
    """Computed from a file's data, or from a tensor that is made with many rows."""
    for source in closure([tensor], _computed_from):
        rows = source.argument(0) if code.has(source, Trait.FILLS) else None
        if rows and rows.kind == Is.CONST and isinstance(rows.name, int) and rows.name >= _MANY:
            return True
        if code.analysis.bulk.origin(source):
            return True
    return False


def _computed_from(op: Op) -> list[Op]:
    if op.kind != Is.CALL:
        return _selected_from(op)
    return [op.receiver, *op.positional[:1]] if op.receiver else op.positional[:1]


def _reads_rows_too(code: Code, loop: Loop) -> bool:
    """Then each round would still wait, with the elements converted beforehand."""
    calls = loop.function.calls_by_spelling.get("tolist", ())
    rows = (call.receiver for call in calls if loop.holds(call) and call.receiver)
    return any(code.value(row).kind in (Kind.TENSOR, Kind.UNKNOWN) for row in rows)


def _is_shortlist(tensor: Op) -> bool:
    """The classes in a label map and the best of a ranking are few, however big the input."""

    def step(op: Op) -> list[Op]:
        if op.kind in (Is.INDEX, Is.UNPACK):
            return [op.arg(0)]
        if op.method in _CONVERSIONS and op.receiver:
            return [op.receiver]
        return op.operands if op.kind == Is.PHI else []

    return any(op.method in ("unique", "topk") or _is_top(op) for op in closure([tensor], step))


def _is_top(op: Op) -> bool:
    """`ranking[:5]`."""
    key = op.arg(1) if op.kind == Is.INDEX else None
    if not (key and key.kind == Is.SLICE and key.name and len(key.args) == 1):
        return False
    bound = key.arg(0)
    return bound.kind == Is.CONST and isinstance(bound.name, int) and 0 < bound.name <= _FEW


def _selected_from(op: Op) -> list[Op]:
    if op.kind == Is.PHI:
        return op.operands
    is_selection = op.kind == Is.INDEX and op.arg(1).kind in (Is.CONST, Is.COMPARE)
    return [op.arg(0)] if is_selection or op.kind == Is.UNPACK else []


def _is_plain(route: Route) -> bool:
    return not route.is_throttled and Guard.DATA not in route.guards

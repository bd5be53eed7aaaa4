from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.effects.waits import SLICING, Wait, peeled
from unstall.analysis.graphs import closure
from unstall.analysis.heat.guards import Guard
from unstall.analysis.heat.loops import Pace
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.program import Loop, Op
from unstall.analysis.lower.ir import Decides, Is
from unstall.analysis.values.lattice import Kind
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, Rating, Verdict, doubt, high, low, medium, named
from unstall.rules.waiting import has_few_rounds, possible_waits, walked_by

_LIGHT_BODY = 30
"""In operations: about three short statements."""
_CHEAP_OWNERS = ("builtins.", "list.", "dict.", "set.", "str.", "?.append", "?.add", "?.get")


def candidates(code: Code) -> Iterable[Op]:
    return (op for op in possible_waits(code, in_loops=True) if op.function.loops_around(op))


def judge(code: Code, op: Op) -> Verdict:
    wait = code.waits.at(op)
    if not wait or not (walk := walked_by(code, wait)):
        return None
    on_device = code.waits.is_on_device(wait)
    if on_device is False:
        return "the tensor is on the host"
    loop, whole = walk
    routes = code.routes(op)
    own = [route for route in routes if route.loop == loop]
    if code.loops.pace(loop) in (Pace.STEP, Pace.EPOCH) or not own:
        return "the loop is short, or each of its rounds is a step"
    outer = [route for route in routes if route.level == Level.STEP]
    name = named(whole, "a tensor")
    return Hit(
        op,
        _rating(code, wait, loop, whole, own[0], outer),
        f"{name} is read {'from the device ' if on_device else ''}one element at a time",
        f"convert {name} once before the loop, with `tolist()`, or do the work on the whole tensor",
        outer or own,
        mistake=loop,
        facts={"tensor": code.waits.value(wait).name},
    )


def _rating(
    code: Code, wait: Wait, loop: Loop, whole: Op, own: Route, steps: list[Route]
) -> Rating:
    value, read = code.value(whole), peeled(wait.tensor)
    is_nested = read.kind == Is.INDEX and read.arg(0).kind == Is.INDEX
    if value.kind != Kind.TENSOR or not (value.exact or is_nested):
        return doubt("it may be a list of tensors")
    if whole.kind == Is.CARRY:
        return doubt("the loop changes the tensor as it goes")
    is_plain = not own.is_throttled and Guard.DATA not in own.guards
    if own.level != Level.ITEM or not wait.is_scalar or not is_plain or has_few_rounds(code, loop):
        return low("only a few elements are likely to be read")
    if not (steps or code.loops.follows_data(loop) or _is_big(code, whole)):
        return low("outside a step, most tensors that code walks are short")
    is_validation = wait.op.kind == Is.TEST and wait.op.name == Decides.RAISE
    if is_validation or (code.has(whole, Trait.FILLS) and not steps):
        return low("it only checks inputs or sets things up")
    if any(it.unit == "sample" or (it.sites and it.sites[-1].callback_unit) for it in steps[:1]):
        return low("a loader's code runs on the host")
    reads_rows = code.once(_reads_rows_too, loop)
    if code.ranges.early_exits(loop) or reads_rows or _is_dwarfed(code, steps):
        return low("the loop ends early, or the step waits for more than this anyway")
    if loop.region.end - loop.region.start > _LIGHT_BODY:
        return low("each round does much besides")
    is_nested = any(len(it.inner_loops) > 1 for it in steps)
    is_many = is_nested or code.loops.follows_data(loop) or _is_big(code, whole)
    only_reads, is_bound = code.once(_only_reads, loop), wait.how == SLICING
    if not (is_many or (only_reads and not is_bound)):
        return low("one read for each row of a batch is little beside the step")
    if code.waits.is_on_device(wait):
        return high(
            "every element is a wait for the device", is_proved=bool(steps) and steps[0].is_proved
        )
    if only_reads and is_many and wait.op.method == "item":
        return medium("even on the host, the loop does little but read")
    return low("the tensor may be on the host")


def _is_dwarfed(code: Code, steps: list[Route]) -> bool:
    """One read per sample is nothing to a step that runs a model many times, as to generate."""
    rounds = [code.heat.work_of(route) for route in steps]
    is_heavy = all(Trait.RUNS_MODEL in it.traits or it.can_loop_over_steps for it in rounds)
    return bool(steps) and is_heavy and all(len(route.inner_loops) == 1 for route in steps)


def _only_reads(code: Code, loop: Loop) -> bool:
    return all(
        code.waits.at(it) or code.calls.name(it).startswith(_CHEAP_OWNERS) for it in loop.calls
    )


def _is_big(code: Code, tensor: Op) -> bool:
    """Computed from a file's data, or from a tensor that is made with many rows."""
    return any(map(code.sizes.is_long, closure([tensor], _computed_from)))


def _computed_from(op: Op) -> list[Op]:
    if op.kind == Is.CALL:
        return [op.receiver, *op.positional[:1]] if op.receiver else op.positional[:1]
    is_selection = op.kind == Is.INDEX and op.arg(1).kind in (Is.CONST, Is.COMPARE)
    return (
        op.operands
        if op.kind == Is.PHI
        else [op.arg(0)]
        if is_selection or op.kind == Is.UNPACK
        else []
    )


def _reads_rows_too(code: Code, loop: Loop) -> bool:
    """Then each round would still wait, with the elements converted beforehand."""
    rows = (call.receiver for call in loop.calls if call.method == "tolist" and call.receiver)
    return any(code.value(row).kind in (Kind.TENSOR, Kind.UNKNOWN) for row in rows)

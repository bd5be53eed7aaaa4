from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.effects.waits import Wait
from unstall.analysis.graphs import closure
from unstall.analysis.heat.fate import Fate
from unstall.analysis.heat.guards import Guard
from unstall.analysis.heat.loops import Pace
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.program import Loop, Module, Op
from unstall.analysis.lower.ir import Is
from unstall.frameworks import pytorch
from unstall.rules.context import Code, Hit, Rating, Verdict, every, low, medium
from unstall.rules.sync_in_loop.neighbours import along, fates_of, is_number, waits_anyway
from unstall.rules.waiting import has_few_rounds, possible_waits, walked_by

_OFF_DEVICE_UNITS = ("sample", "request")
_PLACEMENTS = ("to", "cuda", "device", "prepare", "setup", "initialize", "set_default_device")
_SHORT_BODY = 45
"""In operations: about four statements."""
_REMEDIES = {
    Fate.SUMMED: "keep the sum on the device (detached, in float32), and read it after the loop",
    Fate.COLLECTED: "collect the tensors (detached), and read them together after the loop",
    Fate.LOGGED: "log on an interval, so that most steps do not wait",
    Fate.RECORDED: "keep the tensor (detached), and read it only when it is logged",
}


def candidates(code: Code) -> Iterable[Op]:
    return possible_waits(code)


def judge(code: Code, op: Op) -> Verdict:
    if not (wait := code.waits.at(op)):
        return None
    if code.waits.wrapped_by(op.function) == wait:
        return "its function only reads its argument, so each call of that counts instead"
    if code.waits.is_on_device(wait) is False:
        return "what it reads is not on a device"
    routes = [it for it in code.routes(op, Level.STEP) if it.unit not in _OFF_DEVICE_UNITS]
    if not routes:
        return "no step reaches it, except behind an interval"
    if (walk := walked_by(code, wait)) and code.loops.pace(walk[0]) != Pace.STEP:
        return "it reads one element of many, which `elementwise-read` reports"
    fates, route = fates_of(code, wait), routes[0]
    if _is_combined(wait):
        return "one read for all of a metric's arrays is the remedy, not the fault"
    fate = next((it for it in _REMEDIES if it in fates), None)
    if not fates.isdisjoint((Fate.NEEDED, Fate.STOPS)) or not is_number(wait):
        fate = None
    is_per_row = Fate.STOPS not in fates and _is_per_row(code, wait, route)
    when = f"for every row of every {route.unit}" if is_per_row else every(route)
    return Hit(
        op,
        _rating(code, wait, routes, fate, is_per_row),
        f"{wait.how} makes the host wait {wait.purpose} {when}",
        _remedy(wait, route, fate, is_per_row),
        routes,
        facts={"tensor": code.waits.value(wait).name, "fate": fate.name.lower() if fate else ""},
    )


def _remedy(wait: Wait, route: Route, fate: Fate | None, is_per_row: bool) -> str:
    if is_per_row and not wait.remedy.startswith("pass"):
        return "do it for the whole batch at once, and read the result at most once"
    if fate == Fate.LOGGED and Guard.DATA in route.guards:
        fate = Fate.RECORDED  # the condition may be an interval already
    if fate:
        return _REMEDIES[fate]
    return wait.remedy or "keep the work on the device, if the host can do without the value"


def _rating(
    code: Code, wait: Wait, routes: list[Route], fate: Fate | None, is_per_row: bool
) -> Rating:
    route = routes[0]
    modules = frozenset(function.module for function in route.frames(wait.op))
    is_torch = code.waits.value(wait).name == pytorch.TENSOR
    if not code.waits.is_on_device(wait) or (
        is_torch and code.once(_stays_on_host, route.loop, modules)
    ):
        return low("the tensor may be on the host")
    if Guard.DATA in route.guards:
        return low("it stands behind a condition that may seldom hold")
    if is_per_row and _is_ragged(wait):
        return low("the rows differ in length or take much work, so batching them is a rewrite")
    if is_per_row:
        return medium("each row of the batch waits by itself")
    if fate is None:
        return low("the step may need the value at once")
    neighbours = along(code, wait.op, route)
    if waits_anyway(code, neighbours, route):
        return low("the step waits for something else anyway")
    is_handed_back = fate == Fate.RECORDED and route.depth
    is_reported = is_handed_back or (fate in (Fate.LOGGED, Fate.RECORDED) and not route.loop)
    if (
        is_reported
        or not route.is_close
        or (route.loop and not code.loops.has_many_steps(route.loop))
    ):
        return low("other code decides how often the value is needed")
    is_inner = route.unit == "step" and not (route.depth or code.heat.work_of(route).optimises)
    if route.is_nested or (
        is_inner and any(it.is_nested and it.loop and not it.depth for it in routes)
    ):
        return medium("a loop within the step waits in each of its rounds")
    sites = {
        it.site for it in routes if it.depth and (it.loop, it.entry) == (route.loop, route.entry)
    }
    # Right after a read the device is idle, so a second one there adds next to nothing.
    reads = sum(len(it.deferrable) for it in neighbours)
    if reads > 2 or len(sites) > 1 or any(it.are_apart for it in neighbours):
        return medium("the step waits several times, and needs none of the values")
    return low("one wait per step costs little")


def _is_per_row(code: Code, wait: Wait, route: Route) -> bool:
    """Whether a loop over a batch's rows waits for something that it computes from each."""
    loop = next(iter(wait.op.function.loops_around(wait.op)), None)
    if loop is None or loop == route.loop or not (wait.remedy or is_number(wait)):
        return False
    inputs = closure(
        [wait.tensor], lambda op: op.operands if loop.holds(op) and op.kind != Is.CARRY else ()
    )
    return code.once(_is_over_rows, loop) and loop.subject in inputs


def _is_ragged(wait: Wait) -> bool:
    loop = wait.op.function.loops_around(wait.op)[0]
    is_kept = any(
        it.kind in (Is.COMPREHENSION, Is.LIST) or it.method == "append" for it in wait.op.users
    )
    return len(loop.ops) > _SHORT_BODY or bool(is_kept and wait.remedy) or wait.op.kind == Is.TEST


def _is_over_rows(code: Code, loop: Loop) -> bool:
    is_picked = any(op.method == "nonzero" for op in code.ranges.iterables(loop))
    if is_picked or code.loops.pace(loop) != Pace.ITEM or code.ranges.early_exits(loop):
        return False
    return code.ranges.is_over_array(loop) and not has_few_rounds(code, loop)


def _stays_on_host(code: Code, loop: Loop | None, modules: frozenset[Module]) -> bool:
    """A loop that builds its own model, in files that never speak of a device, runs on the CPU."""
    if loop is None or any(module.mentions(*_PLACEMENTS) for module in modules):
        return False
    models = (call.arg(0) for call in loop.function.calls if code.calls.runs_model(call))
    origins = [origin for model in models for origin in code.flow.origins(model)]
    return bool(origins) and all(
        it.kind == Is.CALL and it.function.module in modules for it in origins
    )


def _is_combined(wait: Wait) -> bool:
    function = wait.op.function
    if function.loops_around(wait.op) or function.name != "update":
        return False
    parts = closure([wait.tensor], lambda op: op.operands if op.kind in (Is.CALL, Is.ATTR) else ())
    return any(part.kind in (Is.CARRY, Is.STAR, Is.COMPREHENSION, Is.LIST) for part in parts)

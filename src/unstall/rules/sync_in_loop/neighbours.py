"""The other waits of a step. Putting off one beside a wait that is needed gains nothing."""

from __future__ import annotations

from typing import NamedTuple

from unstall.analysis.effects.waits import FORMATTING, Wait, peeled
from unstall.analysis.graphs import closure
from unstall.analysis.heat.fate import Fate
from unstall.analysis.heat.guards import Guard
from unstall.analysis.heat.route import Route
from unstall.analysis.link.expressions import place
from unstall.analysis.link.program import Function, Loop, Op
from unstall.analysis.lower.ir import Decides, In, Is
from unstall.frameworks import arrays
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code


class Neighbours(NamedTuple):
    """The waits that run whenever some place does, in its function and round."""

    deferrable: frozenset[object] = frozenset()
    """What is read only to be summed, collected or logged."""
    is_needed: bool = False
    fetches_tensor: bool = False
    are_apart: bool = False
    """A backward pass or an update runs between reads of two different numbers."""


def fates_of(code: Code, wait: Wait) -> frozenset[Fate]:
    if wait.op.kind == Is.TEST:
        return frozenset([Fate.NEEDED if wait.op.name in ("", Decides.CONTINUE) else Fate.STOPS])
    if wait.remedy or wait.op.kind in (Is.INDEX, Is.SET_INDEX):
        return frozenset([Fate.NEEDED])
    return (
        frozenset([code.fates.of_text(wait.op)])
        if wait.how == FORMATTING
        else code.fates.of(wait.op)
    )


def is_number(wait: Wait) -> bool:
    """Whether it gives one number, even from a whole tensor: `loss.numpy()`, `x.cpu().item()`."""
    if wait.is_scalar:
        return True
    tensor = peeled(wait.tensor)
    is_loss = any(user.kind == Is.ATTR and user.name == "backward" for user in tensor.users)
    spelling = tensor.arg(0).spelling if tensor.kind == Is.CALL else ""
    is_total = spelling.removeprefix("reduce_") in arrays.REDUCTIONS
    is_whole = is_total and len(tensor.args) <= (1 if spelling in arrays.REDUCTIONS else 2)
    later = closure([wait.op], lambda op: [u for u in op.users if u.kind == Is.ATTR or u.receiver])
    return is_loss or is_whole or any(op.method == "item" for op in later)


def along(code: Code, op: Op, route: Route) -> list[Neighbours]:
    """Those of the operation, and then of each call on the way to it."""
    anchors = [op, *(site.op for site in route.sites)]
    return [code.once(_beside, it.function, it.region, route.loop) for it in anchors]


def waits_anyway(code: Code, neighbours: list[Neighbours], route: Route) -> bool:
    if code.round_does(route, Trait.RUNS_MODEL):
        return True  # `generate` and `predict` wait for their own results
    work = code.heat.work_of(route)
    if work.always_loops_over_steps and Trait.OPTIMISES in work.traits and not work.optimises:
        return True  # one more wait is nothing to a round that trains a whole model
    # Further off, a number's fate is too uncertain to go by, but a whole tensor is fetched for use.
    return neighbours[0].is_needed or any(it.fetches_tensor for it in neighbours)


def _beside(code: Code, function: Function, region: int, loop: Loop | None) -> Neighbours:
    ops = loop.ops if loop and loop.function is function else function.ops
    reached = [
        op
        for op in ops
        if op.kind in _MAY_WAIT and code.once(_runs_along, function, op.region, region)
    ]
    waits = [wait for op in reached if (wait := _waiting(code, op))]
    needed = [it for it in waits if not fates_of(code, it).isdisjoint((Fate.NEEDED, Fate.STOPS))]
    fetches = any(not (it.remedy or is_number(it)) for it in waits)
    reads = [it for it in waits if not it.remedy]
    numbers = frozenset(key for it in reads for key in _numbers_read(it))
    between = function.ops[reads[0].op.index : reads[-1].op.index] if len(numbers) == 2 else ()
    return Neighbours(
        numbers,
        bool(needed),
        fetches or any(_calls_fetcher(code, op) for op in reached if op.kind == Is.CALL),
        any(it.kind == Is.CALL and code.has(it, Trait.OPTIMISES) for it in between),
    )


_MAY_WAIT = (Is.CALL, Is.TEST, Is.INDEX, Is.FORMAT, Is.BINARY)


def _numbers_read(wait: Wait) -> list[object]:
    """A tensor that is read twice costs one wait. One that is spread out costs several."""
    tensor = peeled(wait.tensor)
    is_spread = any(user.kind == Is.STAR for user in wait.tensor.users)
    shown = wait.op.operands if wait.op.kind == Is.FORMAT else ()
    others = [place(it) for it in shown if it is not wait.tensor and it.method in ("mean", "sum")]
    return [place(tensor), *others, *([wait.op, wait.tensor] if is_spread else [])]


def _calls_fetcher(code: Code, call: Op) -> bool:
    """Whether most of the functions that a call can run always fetch a tensor."""
    is_own = not call.method or code.program.modules_defining(call.method)
    targets = code.calls.targets(call) if is_own else ()
    return 2 * sum(code.once(_fetches_tensor, it) for it in targets) > len(targets)


def _fetches_tensor(code: Code, function: Function) -> bool:
    reads = (it for it in function.calls if it.method in code.facts.spellings(Trait.READS_DEVICE))
    waits = (_waiting(code, it) for it in reads if _runs_along(code, function, it.region, 0))
    return any(wait and not is_number(wait) for wait in waits)


def _waiting(code: Code, op: Op) -> Wait | None:
    if not (wait := code.waits.at(op)):
        return None
    on_device = code.waits.is_on_device(wait)
    is_likely = op.method == "cpu" or bool(wait.remedy) or (wait.is_scalar and op.kind == Is.CALL)
    return wait if (is_likely if on_device is None else on_device) else None


def _runs_along(code: Code, function: Function, number: int, anchor: int) -> bool:
    """Whether a region runs whenever the anchor's does, apart from a first time."""
    regions = function.regions
    shared = set(closure([anchor], lambda it: [regions[it].parent] if it else []))
    while number not in shared:
        region, number = regions[number], regions[number].parent
        if region.kind in (In.WITH, In.TRY, *In.LOOPS):
            continue
        if region.kind in In.BRANCHES and code.guards.of(function, region).guard == Guard.ALWAYS:
            continue
        opposites = (it for it in regions if it.kind == In.THEN and it.subject == region.subject)
        guards = (code.guards.of(function, it).guard for it in opposites)
        if region.kind != In.ELSE or {Guard.ONCE, Guard.INTERVAL}.isdisjoint(guards):
            return False
    return True

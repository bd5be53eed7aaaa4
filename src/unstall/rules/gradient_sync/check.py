from __future__ import annotations

from collections.abc import Iterable, Iterator

from unstall.analysis.graphs import closure
from unstall.analysis.link.conditions import tests_of
from unstall.analysis.link.expressions import callee_name, expression
from unstall.analysis.link.program import Function, Loop, Op
from unstall.analysis.lower.ir import In, Mark
from unstall.analysis.values.lattice import Kind
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, Origin, Verdict, doubt, low, medium

_WRAPPER = "DistributedDataParallel"
_WRAPPING = (_WRAPPER, Mark.IMPORTED + _WRAPPER)
_HOLDS_BACK = ("no_sync", "accumulate", "sync_gradients", f"{Mark.STORE}require_backward_grad_sync")


def candidates(code: Code) -> Iterable[Op]:
    for function in code.mentioning("step", beside=[Mark.LOOP]):
        for name, calls in function.calls_by_spelling.items():
            if name.endswith("backward"):
                yield from (it for it in calls if function.loops_around(it))


def judge(code: Code, op: Op) -> Verdict:
    function = op.function
    if not (any(map(code.program.modules_mentioning, _WRAPPING)) or _is_accelerated(op)):
        return f"nothing in the project uses `{_WRAPPER}`"
    if Trait.BACKPROPAGATES not in code.loops.works.of_call(op).traits:
        return None
    loop = function.loops_around(op)[0]
    if not (found := next(_accumulations(code, op, loop), None)):
        return "an optimiser's step follows every backward pass"
    step, count = found
    if _may_hold_back(code, function):
        return "it may hold the gradients back already"
    wrapping = next(_wrappings(code, loop), None)
    if count is not None and count.literal == 1:
        return "it accumulates only one batch"
    if wrapping:
        rating = medium("the model is wrapped, and each all-reduce sends all its gradients")
    elif function.module.mentions(*_WRAPPING) or _is_accelerated(op):
        rating = low("the model may not be the wrapped one")
    else:
        rating = doubt("the project may wrap only other models")
    origins = [
        Origin(step, "only this uses them"),
        *([Origin(wrapping, "wrapped here")] if wrapping else []),
    ]
    return Hit(
        op,
        rating,
        "the gradients are all-reduced after every micro-batch, and only the last needs it",
        "run the forward and backward passes of the others under `model.no_sync()`",
        [it for it in code.routes(op) if it.loop == loop],
        origins,
        mistake=loop,
    )


def _is_accelerated(backward: Op) -> bool:
    return backward.receiver is not None and backward.receiver.spelling == "accelerator"


def _accumulations(code: Code, backward: Op, loop: Loop) -> Iterator[tuple[Op, Op | None]]:
    """The optimiser's steps that several backward passes share, and what counts those."""
    function = backward.function
    steps = [it for it in function.calls_by_spelling.get("step", ()) if it.index > backward.index]
    for step in steps[:1]:
        if not loop.holds(step):
            outer = function.loops_around(backward)[1:2]
            if not outer or outer[0].holds(step):
                is_schedule = "sched" in (step.receiver.spelling if step.receiver else "")
                yield from [] if is_schedule or _steps_inside(code, loop) else [(step, None)]
            continue
        for region in function.around(step):
            if region.kind in In.BRANCHES and not region.holds(backward):
                parts = (part for it in tests_of(function, region) for part in expression(it.op))
                yield from (
                    (step, it.arg(1))
                    for it in parts
                    if it.name == "%" and _keeps_gradients(backward, loop)
                )


def _keeps_gradients(backward: Op, loop: Loop) -> bool:
    """No round clears the gradients before its own backward pass."""
    clears = backward.function.calls_by_spelling.get("zero_grad", ())
    return not any(
        loop.holds(it) and backward.function.regions[it.region].holds(backward) for it in clears
    )


def _steps_inside(code: Code, loop: Loop) -> bool:
    """Itself, or through a helper."""
    return any(
        callee_name(call) in ("step", "zero_grad", "optimizer_step")
        or any(it.mentions("step") for it in code.calls.targets(call))
        for call in loop.calls
    )


def _may_hold_back(code: Code, function: Function) -> bool:
    helpers = (it for call in function.calls for it in code.calls.targets(call))
    callers = (site.op.function for site in code.callers(function))
    return any(it.mentions(*_HOLDS_BACK) for it in (function, *helpers, *callers)) or any(
        "sync" in name and name != "synchronize" for name in function.calls_by_spelling
    )


def _wrappings(code: Code, loop: Loop) -> Iterator[Op]:
    names = code.program.spellings([_WRAPPER])
    for call in loop.calls:
        if code.calls.callee(call).kind in (Kind.EXTERNAL, Kind.FUNCTION):
            continue
        made = closure([call.arg(0)], code.flow.sources)
        yield from (it for it in made if callee_name(it) in names)

from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.graphs import closure
from unstall.analysis.heat.loops import Pace
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.program import Function, Loop, Op
from unstall.analysis.lower.ir import Is, Mark
from unstall.analysis.values.lattice import Kind
from unstall.frameworks.facts import TAPED
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, Origin, Verdict, doubt, every, medium
from unstall.rules.missing_no_grad import detached

_COMPUTATIONS = (Is.UNARY, Is.BINARY, Is.COMPARE, Is.TUPLE)
_FREEZES = ("requires_grad_", Mark.STORE + "requires_grad", Mark.STORE + "stop_gradient", "freeze")


def candidates(code: Code) -> Iterable[Op]:
    def runs_model(call: Op) -> bool:
        return _is_evaluated(call) or code.calls.runs_model(call)

    def inner(call: Op) -> list[Op]:
        leads_to_model = not runs_model(call) and code.loops.works.of_call(call).runs_model
        return (
            [it for target in code.calls.targets(call) for it in target.calls]
            if leads_to_model
            else []
        )

    for function in code.mentioning("eval", beside=[Mark.LOOP]):
        looped = (call for call in function.calls if function.loops_around(call))
        yield from filter(runs_model, closure(looped, inner))
    yield from filter(detached.detach_of, detached.candidates(code))


def _is_evaluated(call: Op) -> bool:
    """What is put in evaluation mode and then called is a model."""
    return any(user.kind == Is.ATTR and user.name == "eval" for user in call.arg(0).users)


def judge(code: Code, op: Op) -> Verdict:
    verdict = _judge_evaluation(code, op)
    is_training = op.function.mentions("backward") and not isinstance(verdict, Hit)
    detach = detached.detach_of(op) if is_training else None
    return detached.judge(code, op, detach) if detach else verdict


def _judge_evaluation(code: Code, op: Op) -> Verdict:
    value, gradients = code.value(op), code.gradients
    roots = op.function.module.lowered.imported_roots
    if not (value.name in TAPED if value.kind == Kind.TENSOR else "torch" in roots):
        return None
    if any(map(gradients.may_be_off_by_decorator, code.calls.targets(op))):
        return "a decorator may turn recording off"
    for route in code.routes(op, Level.ITEM):
        switch = _evaluation_switch(route)
        if not (switch and route.loop) or _has_outer_loop(code, route.loop, switch):
            continue
        if _records_in_vain(code, op, route, route.loop.function):
            is_frozen = route.loop.function.module.mentions(*_FREEZES)
            return Hit(
                op,
                doubt("the weights may be frozen, or other code may use the gradients")
                if is_frozen or gradients.reaches_backward(op)
                else medium("every batch's activations are kept for nothing"),
                f"evaluation records gradients {every(route)}, which nothing uses",
                "run the loop under `no_grad()`",
                [route],
                [Origin(switch, "evaluation mode does not turn gradients off")],
                mistake=route.loop,
                facts={"framework": (value.name or "torch").partition(".")[0]},
            )
    return "recording may be off or needed, or the model is not put in evaluation mode first"


def _has_outer_loop(code: Code, loop: Loop, switch: Op) -> bool:
    """Then the finding, and the `no_grad` block, belong to that one."""
    outer = [
        it for it in loop.function.loops_around(loop.subject) if it != loop and not it.holds(switch)
    ]
    return any(code.loops.pace(it) == Pace.STEP for it in outer)


def _evaluation_switch(route: Route) -> Op | None:
    """The `eval()` call that is the last change of mode before the loop."""
    if route.loop is None:
        return None
    calls = route.loop.function.calls
    switches = [
        call
        for call in calls
        if call.method in ("eval", "train")
        and call.index < route.loop.region.end
        and not any(user.kind in _COMPUTATIONS for user in call.users)
    ]
    return switches[-1] if switches and switches[-1].method == "eval" else None


def _records_in_vain(code: Code, op: Op, route: Route, function: Function) -> bool:
    gradients = code.gradients
    if code.classes.hook(function):
        return False  # whether it records is up to the framework, or to whoever runs the model
    needs = (Trait.BACKPROPAGATES, Trait.OPTIMISES, Trait.ENABLES_GRAD)
    later = (it for it in function.calls if route.loop and it.index >= route.loop.region.end)
    if code.round_does(route, *needs) or any(code.has(it, *needs) for it in later):
        return False
    in_loop = (call for call in function.calls if route.loop and route.loop.holds(call))
    if any(code.has(call, Trait.DISABLES_GRAD) for call in in_loop):
        return False  # what follows the block, such as the loss, gets tensors with no history
    chain = [op, *(site.op for site in route.sites)]
    if function.module.mentions("set_grad_enabled"):
        return False
    is_volatile = any("volatile" in call.name for link in chain for call in link.function.calls)
    return not (
        is_volatile
        or any(map(gradients.is_off_in_function, chain[:-1]))
        or gradients.may_be_off(chain[-1])
    )

from __future__ import annotations

from collections.abc import Iterable, Iterator

from unstall.analysis.heat import Level, Route
from unstall.analysis.ir import Is, Mark, Op
from unstall.analysis.lattice import Kind
from unstall.analysis.loops import Loop, Pace
from unstall.analysis.program import Function
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, Origin, every

_TAPED = ("torch.Tensor", "paddle.Tensor")
_COMPUTATIONS = (Is.UNARY, Is.BINARY, Is.COMPARE, Is.TUPLE)
_FREEZES = ("requires_grad_", Mark.STORE + "requires_grad", Mark.STORE + "stop_gradient", "freeze")


def candidates(code: Code) -> Iterable[Op]:
    for function in code.program.mentioning_both(["eval"], [Mark.LOOP]):
        for call in function.calls:
            if function.loops_around(call):
                yield from _model_calls(code, call, 2)


def _model_calls(code: Code, call: Op, depth: int) -> Iterator[Op]:
    if code.calls.runs_model(call) or _is_evaluated(call):
        yield call
    elif depth:
        for target in code.calls.targets(call):
            for inner in target.calls:
                yield from _model_calls(code, inner, depth - 1)


def _is_evaluated(call: Op) -> bool:
    """What is put in evaluation mode and then called is a model."""
    return any(user.kind == Is.ATTR and user.name == "eval" for user in call.arg(0).users)


def judge(code: Code, op: Op) -> Hit | None:
    value, gradients = code.value(op), code.analysis.gradients
    roots = op.function.module.lowered.imported_roots
    if not (value.name in _TAPED if value.kind == Kind.TENSOR else "torch" in roots):
        return None
    if any(map(gradients.may_be_off_by_decorator, code.calls.targets(op))):
        return None
    for route in code.routes(op, Level.ITEM):
        switch = _evaluation_switch(route)
        if not (switch and route.loop) or _has_outer_loop(code, route.loop, switch):
            continue
        if _records_in_vain(code, op, route, route.loop.function):
            return Hit(
                op,
                "medium",
                f"evaluation records gradients {every(route)}, which nothing uses",
                "run the loop under `no_grad()`",
                [route],
                [Origin(switch, "evaluation mode does not turn gradients off")],
                mistake=route.loop,
                facts={"framework": (value.name or "torch").partition(".")[0]},
            )
    return None


def _has_outer_loop(code: Code, loop: Loop, switch: Op) -> bool:
    """Then the finding, and the `no_grad` block, belong to that one."""
    outer = [it for it in code.loops.around(loop.subject) if it != loop and not it.holds(switch)]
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
    gradients = code.analysis.gradients
    if code.analysis.classes.hook(function):
        return False  # whether it records is up to the framework, or to whoever runs the model
    needs = (Trait.BACKPROPAGATES, Trait.OPTIMISES, Trait.ENABLES_GRAD)
    if code.round_does(route, *needs) or gradients.reaches_backward(op):
        return False
    in_loop = (call for call in function.calls if route.loop and route.loop.holds(call))
    if any(code.has(call, Trait.DISABLES_GRAD) for call in in_loop):
        return False  # what follows the block, such as the loss, gets tensors with no history
    chain = [op, *(site.op for site in route.sites)]
    if function.module.mentions(*_FREEZES, "set_grad_enabled"):
        return False
    is_volatile = any("volatile" in call.name for link in chain for call in link.function.calls)
    return not (
        is_volatile
        or any(map(gradients.is_off_in_function, chain[:-1]))
        or gradients.may_be_off(chain[-1])
    )

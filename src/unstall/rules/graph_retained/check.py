from __future__ import annotations

from collections.abc import Iterable, Iterator

from unstall.analysis.fate import is_accumulation, terms
from unstall.analysis.flow import closure, root
from unstall.analysis.heat import Level, Route
from unstall.analysis.ir import Is, Op
from unstall.analysis.program import Function
from unstall.analysis.words import words
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, every

_TRAINING_HOOKS = ("training_step", "compute_loss")


def candidates(code: Code) -> Iterable[Op]:
    training = dict.fromkeys(call.function for call in code.calls.having(Trait.BACKPROPAGATES))
    callers = [site.op.function for f in training for site in code.calls.callers(f)]
    hooks = [f for name in _TRAINING_HOOKS for f in code.program.functions_named(name)]
    helpers = [
        t
        for f in training
        for call in f.calls
        if call.method == "update"
        for t in code.calls.targets(call)
    ]
    for function in dict.fromkeys([*training, *callers, *hooks, *helpers]):
        yield from (op for op in function.ops if op.method == "append" or is_accumulation(op))

    for function in code.program.mentioning("detach", "data", "cross_entropy", "nll_loss"):
        if function.name in ("forward", "compute_loss") or "loss" in function.name:
            yield from _logged_beside_loss(code, function)


def _logged_beside_loss(code: Code, function: Function) -> Iterator[Op]:
    """The entries of the dict in `return loss, ..., metrics`, which trainers keep for logging."""
    for result in function.results:
        parts = result.operands if result.kind == Is.TUPLE else []
        if len(parts) > 1 and parts[-1].kind == Is.DICT and "loss" in words(parts[0].label):
            entries = code.analysis.containers.entries(parts[-1])
            for _, value in entries:
                if value is parts[0]:
                    yield parts[-1]
                elif _is_moved_undetached(value):
                    yield value


def _is_moved_undetached(value: Op) -> bool:
    chain = list(closure([value], lambda op: [op.receiver] if op.receiver else []))
    methods = {op.method for op in chain}
    return (
        "cpu" in methods and not methods & {"detach", "item"} and "loss" in words(chain[-1].label)
    )


def _judge_logged(code: Code, op: Op) -> Hit | None:
    routes = code.routes(op, Level.STEP)
    if not routes or code.analysis.gradients.is_off_in_function(op):
        return None
    message = "a loss is handed to the logs with its autograd graph, which lives as long as they do"
    return Hit(op, "low", message, "call `.detach()` on the value before keeping it", routes)


def judge(code: Code, op: Op) -> Hit | None:
    if op.kind != Is.BINARY and op.method != "append":
        return _judge_logged(code, op)
    gradients = code.analysis.gradients
    added, keeper = _added_and_keeper(op)
    if added is None or keeper is None or not gradients.carries(added):
        return None
    routes = [
        route for route in code.routes(op, Level.STEP) if _outlives_step(code, op, keeper, route)
    ]
    holders = [op] if op.kind == Is.BINARY else code.flow.origins(keeper)
    if (
        not routes
        or gradients.is_off_in_function(op)
        or any(map(gradients.reaches_backward, holders))
    ):
        return None
    name = f"`{keeper.spelling}`" if keeper.spelling else "the total"
    return Hit(
        op,
        "medium",
        f"{name} keeps the autograd graph alive {every(routes[0])}",
        "call `.detach()` on the value before keeping it",
        routes,
    )


def _added_and_keeper(op: Op) -> tuple[Op | None, Op | None]:
    if op.kind == Is.CALL:
        return op.argument(0), op.receiver
    left, right = op.operands
    is_left_kept = any(
        part.kind in (Is.CARRY, Is.ATTR, Is.INDEX) for part in closure([left], terms)
    )
    return (right, left) if op.name == "+=" or is_left_kept else (left, right)


def _outlives_step(code: Code, op: Op, keeper: Op, route: Route) -> bool:
    if route.loop is None:
        entry: Function | None = route.entry
        return bool(
            entry
            and entry.name in _TRAINING_HOOKS
            and keeper.kind in (Is.ATTR, Is.INDEX)
            and _is_on_self(code, keeper)
        )
    if not code.round_does(route, Trait.BACKPROPAGATES):
        return False
    carried = [part for part in closure([keeper], terms) if part.kind == Is.CARRY]
    if carried:
        reaches = closure(
            carried, lambda part: part.operands if part.kind in (Is.CARRY, Is.PHI) else ()
        )
        return any(
            part.kind == Is.CARRY and part.function.regions[part.region] is route.loop.region
            for part in reaches
        )
    return _is_on_self(code, keeper) or (not route.sites and not route.loop.holds(root(keeper)))


def _is_on_self(code: Code, keeper: Op) -> bool:
    return code.analysis.classes.is_self(root(keeper))

from __future__ import annotations

from collections.abc import Iterable, Iterator

from unstall.analysis.graphs import closure
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.expressions import root, terms
from unstall.analysis.link.program import Function, Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.values.lattice import Kind
from unstall.analysis.words import Words, words
from unstall.frameworks import arrays
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, Verdict, doubt, every, low, medium, named

_DETACH = "call `.detach()` on the value before keeping it, or `.detach().float()` for a sum"
_CUT = {"detach", "data", "item", *arrays.DESCRIPTIONS}
_TRAINING_HOOKS = ("training_step", "compute_loss")


def candidates(code: Code) -> Iterable[Op]:
    training = dict.fromkeys(call.function for call in code.having(Trait.BACKPROPAGATES))
    callers = [site.op.function for f in training for site in code.callers(f)]
    hooks = code.functions_named(*_TRAINING_HOOKS)
    helpers = closure([*training, *hooks], lambda function: _given_gradients(code, function))
    for function in dict.fromkeys([*helpers, *callers]):
        yield from (*function.calls_by_spelling.get("append", ()), *code.changes.totals(function))

    for function in code.mentioning("detach", "data", "cross_entropy", "nll_loss"):
        if function.name in ("forward", "compute_loss") or "loss" in function.name:
            yield from _logged_beside_loss(code, function)

    for function in code.functions_named("forward"):
        if function.mentions("training", "momentum"):
            yield from (op for op in function.ops if _is_running_update(code, op))


def _is_running_update(code: Code, op: Op) -> bool:
    if op.method in ("add_", "lerp_"):
        return bool(op.positional)
    return op.kind == Is.SET_ATTR and op.arg(1) in code.changes.totals(op.function)


def _judge_running(code: Code, op: Op) -> Verdict:
    """A layer's running statistic that takes in each batch's, undetached."""

    def inputs(it: Op) -> list[Op]:
        is_cut = it.kind == Is.ATTR and it.name in _CUT
        return [] if is_cut else it.operands

    held = closure([op.arg(0)], lambda it: it.operands[:1] if it.kind in (Is.ATTR, Is.CALL) else ())
    owners = [it for it in held if it.kind in (Is.ATTR, Is.PARAM)]
    is_own = code.classes.is_self(owners[-1]) if owners else False
    if (
        not is_own
        or any(it.name == "data" for it in owners)
        or code.gradients.is_off_in_function(op)
    ):
        return None
    parts = closure([op.arg(1)], inputs)
    is_live = any(it.kind == Is.PARAM and code.value(it).kind == Kind.TENSOR for it in parts)
    if not (is_live and (routes := code.routes(op, Level.STEP))):
        return "what it takes in is not seen to carry gradients"
    message = f"a running statistic takes in the autograd graph of every {routes[0].unit}"
    return Hit(op, doubt("its input may need no gradients"), message, _DETACH, routes)


def _given_gradients(code: Code, function: Function) -> Iterator[Function]:
    """The helpers that are handed a loss and give nothing back, as a meter's methods are."""
    for call in function.calls:
        if not call.users and code.program.modules_defining(call.arg(0).spelling):
            parts = call.operands[1:]
            if any(it.kind == Is.DICT or code.gradients.carries(it) for it in parts):
                yield from code.calls.targets(call)


def _logged_beside_loss(code: Code, function: Function) -> Iterator[Op]:
    """The entries of the dict in `return loss, ..., metrics`, which trainers keep for logging."""
    for result in function.results:
        parts = result.operands if result.kind == Is.TUPLE else []
        if len(parts) > 1 and parts[-1].kind == Is.DICT and Words.LOSS & words(parts[0].label):
            entries = code.values.containers.entries(parts[-1])
            for _, value in entries:
                if value is parts[0]:
                    yield parts[-1]
                elif _is_moved_undetached(value):
                    yield value


def _is_moved_undetached(value: Op) -> bool:
    chain = list(closure([value], lambda op: [op.receiver] if op.receiver else []))
    methods = {op.method for op in chain}
    return (
        "cpu" in methods
        and not methods & {"detach", "item"}
        and bool(Words.LOSS & words(chain[-1].label))
    )


def _judge_logged(code: Code, op: Op) -> Verdict:
    routes = code.routes(op, Level.STEP)
    if not routes or code.gradients.is_off_in_function(op):
        return None
    message = "a loss is handed to the logs with its autograd graph, which lives as long as they do"
    return Hit(
        op,
        low("it is not known how long the logs keep it"),
        message,
        _DETACH,
        routes,
    )


def judge(code: Code, op: Op) -> Verdict:
    if _is_running_update(code, op):
        return _judge_running(code, op)
    if op.kind != Is.BINARY and not (op.kind == Is.CALL and op.arg(0).spelling == "append"):
        return _judge_logged(code, op)
    gradients = code.gradients
    added, keeper = _added_and_keeper(op)
    if added is None or keeper is None or not gradients.carries(added):
        return "what it keeps is not seen to carry gradients"
    routes = [
        route for route in code.routes(op, Level.STEP) if _outlives_step(code, op, keeper, route)
    ]
    holders = [op] if op.kind == Is.BINARY else code.flow.origins(keeper)
    if not routes or gradients.is_off_in_function(op):
        return "it does not outlive a training step"
    if any(map(gradients.reaches_backward, holders)):
        return "what it keeps is differentiated later"
    if op.kind == Is.BINARY and _is_reset(op, routes[0]):
        return "the loop starts the sum afresh every few steps"
    kept_in = keeper.arg(0) if keeper.kind == Is.INDEX else keeper
    return Hit(
        op,
        medium("memory grows with every step")
        if code.value(added).kind in (Kind.TENSOR, Kind.UNKNOWN) and not _is_output(added)
        else doubt("its entries may be detached by then"),
        f"{named(kept_in, 'the total')} keeps the autograd graph alive {every(routes[0])}",
        _DETACH,
        routes,
    )


def _is_reset(total: Op, route: Route) -> bool:
    merges = (it for it in total.users if it.kind == Is.PHI and route.loop and route.loop.holds(it))
    return any(part.kind == Is.CONST for it in merges for part in it.operands)


def _is_output(op: Op) -> bool:
    return any(user.kind == Is.INDEX for user in op.users)


def _added_and_keeper(op: Op) -> tuple[Op | None, Op | None]:
    if op.kind == Is.CALL:
        return op.argument(0), op.receiver
    left, right = op.operands
    kinds = [{it.kind for it in closure([side], terms)} for side in (left, right)]
    if Is.CARRY in kinds[1] and op.name != "+=":
        return left, right
    is_left_kept = not kinds[0].isdisjoint((Is.CARRY, Is.ATTR, Is.INDEX))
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
    carried = [part for part in closure([root(keeper)], terms) if part.kind == Is.CARRY]
    if carried:
        reaches = closure(
            carried, lambda part: part.operands if part.kind in (Is.CARRY, Is.PHI) else ()
        )
        return any(
            part.kind == Is.CARRY and part.function.regions[part.region] is route.loop.region
            for part in reaches
        )
    return _is_on_self(code, keeper) or (not route.depth and not route.loop.holds(root(keeper)))


def _is_on_self(code: Code, keeper: Op) -> bool:
    return code.classes.is_self(root(keeper))

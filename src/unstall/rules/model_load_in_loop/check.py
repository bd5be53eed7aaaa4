from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.heat import Level, Route
from unstall.analysis.ir import Is, Op
from unstall.finding import Impact
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, every


def candidates(code: Code) -> Iterable[Op]:
    return code.calls.having(Trait.LOADS_MODEL, Trait.HIDES_LOAD)


def judge(code: Code, op: Op) -> Hit | None:
    if op.receiver and op.receiver.spelling.endswith("Config"):
        return None
    routes = [route for route in code.routes(op) if _loads_the_same(code, op, route)]
    if not routes or code.analysis.fates.is_kept(op):
        return None
    is_hidden = code.has(op, Trait.HIDES_LOAD)
    callee = op.arg(0).spelling
    return Hit(
        op,
        _impact(code, routes),
        f"`{callee}` loads {'its model' if is_hidden else 'the same file'} {every(routes[0])}",
        "keep one of the library's objects, which loads the model once"
        if is_hidden
        else "load it once, before the loop or in a memoised function, and reuse it",
        routes,
    )


def _impact(code: Code, routes: list[Route]) -> Impact:
    if any(_is_frequent(code, route) for route in routes):
        return "high"
    return "medium" if routes[0].unit == "metric computation" else "low"


def _is_frequent(code: Code, route: Route) -> bool:
    """A count that calls a helper, and runs no model, is most likely building a few of them."""
    if route.level != Level.ITEM or route.loop is None:
        return route.level >= Level.ITEM
    return not (route.sites and code.loops.is_counted(route.loop))


def _loads_the_same(code: Code, op: Op, route: Route) -> bool:
    if route.level == Level.PARTS:
        return False
    if code.has(op, Trait.HIDES_LOAD):
        return True
    work = code.works.of_round(route)
    if route.level == Level.UNKNOWN and not (work.runs_model or work.can_loop_over_steps):
        return False  # a function that only loads is how a model is loaded once
    # A round that saves or trains may well need fresh weights.
    if code.round_does(route, Trait.SAVES) or (
        op.receiver and code.round_does(route, Trait.OPTIMISES, Trait.TRAINS) and not op.users
    ):
        return False
    results = code.analysis.results
    inputs = [arg for arg in op.operands[1:] if not results.is_a(code.value(arg), Trait.SESSION)]
    if any(_is_open_stream(code, arg, route) for arg in inputs):
        return False
    if code.calls.name(op).endswith("Saver.restore"):
        inputs = inputs[-1:]
    elif op.users:
        inputs.append(op.arg(0))
    return code.invariance(route, op).holds_for(*inputs)


def _is_open_stream(code: Code, op: Op, route: Route) -> bool:
    """A file that was opened before the loop gives its next record to each load."""
    if route.loop is None:
        return False
    opens = (
        it for it in code.flow.origins(op) if it.kind == Is.CALL and it.arg(0).spelling == "open"
    )
    return any(it.function is route.loop.function and not route.loop.holds(it) for it in opens)

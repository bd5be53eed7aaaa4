from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.effects.keeping import is_kept
from unstall.analysis.heat.guards import Guard
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import In, Is
from unstall.frameworks.schema import Trait
from unstall.rules.context import (
    NOT_REPEATED,
    Code,
    Hit,
    Rating,
    Verdict,
    doubt,
    every,
    high,
    low,
    medium,
    serves,
)


def candidates(code: Code) -> Iterable[Op]:
    return [*code.having(Trait.LOADS_MODEL, Trait.HIDES_LOAD), *_pretrained(code)]


def _pretrained(code: Code) -> Iterable[Op]:
    for function in code.mentioning("models", "applications", "create_model"):
        yield from (
            it for it in function.calls if _asks_for_weights(it) and code.has(it, Trait.MAY_LOAD)
        )


def judge(code: Code, op: Op) -> Verdict:
    if op.receiver and op.receiver.spelling.endswith("Config"):
        return None
    if not (routes := code.routes(op)):
        return NOT_REPEATED
    if not (likely := [it for it in routes if _loads_the_same(code, op, it, is_hopeful=True)]):
        return "it loads something different each time, or loads it only once"
    is_known = code.calls.name(op) != "?.load_weights"
    sure = [it for it in likely if is_known and _loads_the_same(code, op, it, is_hopeful=False)]
    routes = sure or likely
    if is_kept(code.values, op):
        return "each one that it loads is kept"
    is_hidden = code.has(op, Trait.HIDES_LOAD)
    callee = op.arg(0).spelling
    return Hit(
        op,
        _rating(code, routes) if sure else doubt("other code may change what it loads"),
        f"`{callee}` loads {'its model' if is_hidden else 'the same file'} {every(routes[0])}",
        "keep one of the library's objects, which loads the model once"
        if is_hidden
        else "load it once, before the loop or in a memoised function, and reuse it",
        routes,
    )


def _asks_for_weights(call: Op) -> bool:
    option = call.argument(None, "pretrained", "weights")
    return option is not None and (option.kind != Is.CONST or bool(option.name))


def _rating(code: Code, routes: list[Route]) -> Rating:
    if frequent := next((route for route in routes if _is_frequent(code, route)), None):
        return high("it is loaded for every step or item", is_proved=frequent.is_proved)
    if routes[0].unit == "metric computation":
        return medium("it is loaded whenever the metric is computed")
    return low("nothing shows that it is loaded often")


def _is_frequent(code: Code, route: Route) -> bool:
    """A count that calls a helper, and runs no model, is most likely building a few of them."""
    is_serving = route.loop is not None and route.loop.region.kind == In.WHILE
    if Guard.DATA in route.guards and (route.depth > 1 or is_serving):
        return False  # that is how a first call, or a command to load, is told apart
    if route.level != Level.ITEM or route.loop is None:
        return route.level >= Level.ITEM
    return not (route.depth and code.ranges.is_counted(route.loop))


def _loads_the_same(code: Code, op: Op, route: Route, *, is_hopeful: bool) -> bool:
    if route.level == Level.PARTS:
        return False
    if code.has(op, Trait.HIDES_LOAD):
        return True
    inputs = [arg for arg in op.operands[1:] if not code.is_a(arg, Trait.SESSION)]
    site = route.site
    paths = (code.calls.passed(site, it) for it in inputs[:1] if site and it.kind == Is.PARAM)
    if any(it and it.kind == Is.CONST and it.name is None for it in paths):
        return False  # this caller gives it no file, and so must take another branch
    if any(_is_open_stream(code, arg, route) for arg in inputs):
        return False
    if code.calls.name(op).endswith("Saver.restore"):
        inputs = inputs[-1:]
    elif op.users:
        inputs.append(op.arg(0))
    if not code.invariance(route, op, is_hopeful=is_hopeful).holds_for(*inputs):
        return False
    work = code.heat.work_of(route)
    if route.level == Level.UNKNOWN and not (
        work.is_step or work.can_loop_over_steps or serves(route)
    ):
        return False  # a function that only loads is how a model is loaded once
    # A round that saves or trains may well need fresh weights.
    is_reset = (
        op.receiver and not op.users and code.round_does(route, Trait.OPTIMISES, Trait.TRAINS)
    )
    return not (is_reset or code.round_does(route, Trait.SAVES))


def _is_open_stream(code: Code, op: Op, route: Route) -> bool:
    """A file that was opened before the loop gives its next record to each load."""
    if route.loop is None:
        return False
    opens = (
        it for it in code.flow.origins(op) if it.kind == Is.CALL and it.arg(0).spelling == "open"
    )
    return any(it.function is route.loop.function and not route.loop.holds(it) for it in opens)

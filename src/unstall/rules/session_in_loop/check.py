from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.effects.keeping import is_kept
from unstall.analysis.heat.loops import Pace
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.program import Loop, Op
from unstall.frameworks.schema import Trait
from unstall.rules.context import NOT_REPEATED, Code, Hit, Verdict, every, high, low


def candidates(code: Code) -> Iterable[Op]:
    return code.having(Trait.OPENS_SESSION)


def judge(code: Code, op: Op) -> Verdict:
    routes = [route for route in code.routes(op) if route.level != Level.PARTS]
    if not routes:
        return NOT_REPEATED
    hot = [
        r
        for r in routes
        if r.level >= Level.ITEM and not _is_per_model(code, op, r) and not _is_set_up(code, r)
    ]
    if is_kept(code.values, op):
        rating = low("each session is kept, and so is likely to serve a model of its own")
    elif hot:
        rating, routes = (
            high("it is opened for every step or item", is_proved=hot[0].is_proved),
            hot,
        )
    else:
        rating = low("it is opened rarely, or for another model each time")
    message = f"a Session is opened {every(routes[0])}"
    return Hit(op, rating, message, "build the graph and the Session once and reuse them", routes)


def _is_per_model(code: Code, session: Op, route: Route) -> bool:
    """Each model needs a session of its own: one that loads different weights, or another graph."""
    loads = (call for call in session.function.calls if code.has(call, Trait.LOADS_MODEL))
    paths = [path for load in loads for path in load.positional[-1:]]
    return bool(paths) and not code.invariance(route, session).holds_for(*paths)


def _is_set_up(code: Code, route: Route) -> bool:
    """A loop of unknown length that comes before its function's training loop."""
    if (loop := route.loop) is None or code.loops.follows_data(loop):
        return False
    later = (Loop(loop.function, it) for it in loop.function.loops if it.start >= loop.region.end)
    return code.loops.unit(loop) != "batch" and any(
        code.loops.pace(it) == Pace.STEP for it in later
    )

from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.heat import Level, Route
from unstall.analysis.ir import Op
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, every


def candidates(code: Code) -> Iterable[Op]:
    return code.calls.having(Trait.OPENS_SESSION)


def judge(code: Code, op: Op) -> Hit | None:
    routes = [route for route in code.routes(op) if route.level != Level.PARTS]
    if not routes:
        return None
    hot = [r for r in routes if r.level >= Level.ITEM and not _is_per_model(code, op, r)]
    if code.analysis.fates.is_kept(op):
        hot = []
    routes = hot or routes
    return Hit(
        op,
        "high" if hot else "low",
        f"a Session is opened {every(routes[0])}",
        "build the graph and the Session once and reuse them",
        routes,
    )


def _is_per_model(code: Code, session: Op, route: Route) -> bool:
    """Each model needs a session of its own: one that loads different weights, or another graph."""
    varies = code.invariance(route, session).varies
    loads = (call for call in session.function.calls if code.has(call, Trait.LOADS_MODEL))
    paths = (path for load in loads for path in load.positional[-1:])
    return any(map(varies, paths))

from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.heat.guards import Guard
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.program import Op
from unstall.analysis.words import Words, words
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, Rating, Verdict, every, low, medium, serves

_DROPS_COMPILED_CODE = "clear_caches"
_BOUNDS_THE_QUEUE = "wait_to_read"
_EFFECTS = {
    "empty_cache": "hands all cached memory back, to be allocated again,",
    "collect": "scans every Python object",
    _DROPS_COMPILED_CODE: "drops all compiled programs",
}
_PASSES = ("forward", "backward", "__call__")


def candidates(code: Code) -> Iterable[Op]:
    return code.having(Trait.FLUSHES_DEVICE)


def judge(code: Code, op: Op) -> Verdict:
    what = code.calls.name(op).rpartition(".")[2]
    routes = [
        route
        for route in code.routes(op)
        if route.level >= Level.ITEM or what == _DROPS_COMPILED_CODE or serves(route)
    ]
    routes = [r for r in routes if not r.is_throttled and Guard.DATA not in r.guards]
    routes = [r for r in routes if r.level != Level.ITEM or r.depth <= 1]
    routes = [r for r in routes if r.unit != "request" or code.heat.work_of(r).runs_model]
    if what == "collect":
        routes = [route for route in routes if not _is_benchmark(op, route)]
    if what not in _EFFECTS:
        if any("non_blocking" in call.name for call in op.function.calls):
            return "a non-blocking copy has to finish before the host can use it"
        routes = [route for route in routes if not _is_timing(code, op, route)]
    if not routes:
        return "no step reaches it unguarded, other than to time something"
    route = routes[0]
    return Hit(
        op,
        _rating(code, what, route),
        f"`{what}` {_EFFECTS.get(what, 'waits until the device is idle')} {every(route)}",
        "remove it, or do it on an interval",
        routes,
        cause="repeated-work" if what == "collect" else None,
    )


def _rating(code: Code, what: str, route: Route) -> Rating:
    if route.level < Level.STEP:
        return low("nothing shows that it is called often")
    if Guard.SETTING in route.guards:
        return low("behind a setting, someone chose memory over speed")
    if route.unit == "request" or code.round_does(route, Trait.RUNS_MODEL):
        return low("a round that generates a whole text or sound dwarfs it")
    if what == _BOUNDS_THE_QUEUE:
        return low("MXNet would otherwise queue steps until memory runs out")
    if route.entry and route.entry.name in _PASSES:
        return low("a layer may have to make room, or to wait for a kernel of its own")
    work = code.heat.work_of(route)
    if not route.is_close or (work.can_loop_over_steps and not work.optimises):
        return low("each round may be a long job")
    if what == "empty_cache" and route.loop and not code.loops.has_many_steps(route.loop):
        return low("chunks of a large computation may need the room")
    return medium("every step pays for it")


def _is_timing(code: Code, op: Op, route: Route) -> bool:
    calls = (call for function in route.frames(op) for call in function.calls)
    is_clocked = any(code.has(it, Trait.READS_CLOCK) or it.method == "elapsed_time" for it in calls)
    return is_clocked or _is_benchmark(op, route)


def _is_benchmark(op: Op, route: Route) -> bool:
    titles = (words(it.scope) | words(it.module.location) for it in route.frames(op))
    return any(title & Words.TIMING for title in titles)

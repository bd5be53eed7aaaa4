from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.guards import Guard
from unstall.analysis.heat import Level, Route
from unstall.analysis.ir import Op
from unstall.analysis.words import words
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, every

_DROPS_COMPILED_CODE = "clear_caches"
_BOUNDS_THE_QUEUE = "wait_to_read"  # MXNet would otherwise queue steps until memory runs out
_EFFECTS = {
    "empty_cache": "hands all cached memory back, to be allocated again,",
    "collect": "scans every Python object",
    _DROPS_COMPILED_CODE: "drops all compiled programs",
}
_TIMING_WORDS = {
    *("time", "timer", "timing", "bench", "benchmark", "profile", "profiler", "latency", "speed"),
}
_PASSES = ("forward", "backward", "__call__")


def candidates(code: Code) -> Iterable[Op]:
    return code.calls.having(Trait.FLUSHES_DEVICE)


def judge(code: Code, op: Op) -> Hit | None:
    what = code.calls.name(op).rpartition(".")[2]
    routes = code.routes(op, Level.UNKNOWN if what == _DROPS_COMPILED_CODE else Level.STEP)
    routes = [r for r in routes if not r.is_throttled and Guard.DATA not in r.guards]
    routes = [r for r in routes if r.unit != "request" or code.works.of_round(r).runs_model]
    if what not in _EFFECTS:
        if any("non_blocking" in call.name for call in op.function.calls):
            return None  # the copy has to finish before the host can use it
        routes = [route for route in routes if not _is_timing(code, op, route)]
    if not routes:
        return None
    route = routes[0]
    # Behind a setting, someone chose memory over speed.
    is_unasked = route.level >= Level.ITEM and not _is_optional(op, route)
    if route.unit == "request" or code.round_does(route, Trait.RUNS_MODEL):
        is_unasked = False  # a round that generates a whole text or sound dwarfs the flush
    # A layer may have to wait for a kernel of its own, or for another stream.
    is_in_layer = route.entry is not None and route.entry.name in _PASSES
    if what == _BOUNDS_THE_QUEUE or (is_in_layer and what not in _EFFECTS):
        is_unasked = False
    return Hit(
        op,
        "medium" if is_unasked else "low",
        f"`{what}` {_EFFECTS.get(what, 'waits until the device is idle')} {every(route)}",
        "remove it, or do it on an interval",
        routes,
        cause="repeated-work" if what == "collect" else None,
    )


def _is_optional(op: Op, route: Route) -> bool:
    return Guard.SETTING in route.guards and not op.function.calls_by_spelling.get("is_available")


def _is_timing(code: Code, op: Op, route: Route) -> bool:
    for function in route.frames(op):
        named = words(function.scope) | words(function.module.location)
        is_clocked = any(
            code.has(call, Trait.READS_CLOCK) or call.method == "elapsed_time"
            for call in function.calls
        )
        if is_clocked or not named.isdisjoint(_TIMING_WORDS):
            return True
    return False

from __future__ import annotations

from collections.abc import Iterable, Iterator

from unstall.analysis.heat import Level, Route
from unstall.analysis.ir import Is, Op
from unstall.analysis.program import Function
from unstall.finding import Impact
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, every

_SAVER = "tensorflow.train.Saver"


def candidates(code: Code) -> Iterable[Op]:
    if "tensorflow" not in code.program.imported_roots:
        return
    yield from code.calls.having(Trait.ADDS_STATE_OP)
    running = dict.fromkeys(call.function for call in code.calls.having(Trait.RUNS_SESSION))
    helpers = [helper for function in running for helper in _called_in_loops(code, function, 2)]
    for function in dict.fromkeys([*running, *helpers]):
        for call in function.calls:
            if code.has(call, Trait.ADDS_GRAPH_OP) and not code.has(call, Trait.CHEAP):
                yield call


def _called_in_loops(code: Code, function: Function, depth: int) -> Iterator[Function]:
    for call in function.calls:
        if depth < 2 or function.loops_around(call):
            for target in code.calls.targets(call):
                yield target
                if depth:
                    yield from _called_in_loops(code, target, depth - 1)


def judge(code: Code, op: Op) -> Hit | None:
    name = code.calls.name(op)
    if op.method.startswith("assign") and not op.positional:
        return None
    routes = [route for route in code.routes(op, Level.EPOCH) if _grows(code, op, route)]
    if not routes or (op.function.name == "__init__" and code.analysis.fates.is_kept(op)):
        return None
    route = routes[0]
    is_same = code.invariance(route, op).holds_for(*op.operands)
    what = name.rpartition(".")[2]
    return Hit(
        op,
        _impact(code, op, route),
        f"`{what}` adds to the graph {every(route)}, so each run gets slower",
        "create it once, before the loop, and reuse it"
        if is_same
        else "build the op once on a placeholder, before the loop, and feed it the changing value",
        routes,
        mistake=route.sites[-1].op if route.sites else route.loop or route.entry,
        facts={"invariant": "yes" if is_same else "no"},
    )


def _impact(code: Code, op: Op, route: Route) -> Impact:
    if route.level == Level.STEP:
        return "high"
    is_per_model = any(function.name == "__init__" for function in route.frames(op))
    is_per_setting = route.loop is not None and code.loops.is_sweep(route.loop)
    return "low" if is_per_model or is_per_setting else "medium"


def _is_another_each_round(code: Code, op: Op, variable: Op, route: Route) -> bool:
    """Loading weights takes one op for each variable, which is no leak."""
    varies = code.invariance(route, op).varies
    is_nested = all(
        loop.subject.kind == Is.ITERATE and varies(loop.subject.arg(0))
        for loop in route.inner_loops
    )
    return is_nested and varies(variable)


def _grows(code: Code, op: Op, route: Route) -> bool:
    if route.loop is None:
        return route.unit == "session run"
    if code.round_does(route, Trait.RESETS_GRAPH, Trait.FORCES_EAGER_MODE):
        return False
    variable = op.receiver if op.method == "assign" and len(op.positional) == 1 else op.argument(0)
    is_assignment = op.arg(0).spelling == "assign"
    if (
        is_assignment
        and variable
        and route.loop.holds(op)
        and _is_another_each_round(code, op, variable, route)
    ):
        return False
    between = (call for function in route.frames(op)[:-1] for call in function.calls)
    if any(code.has(call, Trait.RESETS_GRAPH) for call in between):
        return False
    is_saver = code.calls.name(op) == _SAVER
    return code.round_does(route, Trait.RUNS_SESSION) or (
        is_saver and code.round_does(route, Trait.SAVES)
    )

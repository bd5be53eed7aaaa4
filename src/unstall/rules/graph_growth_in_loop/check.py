from __future__ import annotations

from collections.abc import Callable, Iterable

from unstall.analysis.effects.keeping import is_kept
from unstall.analysis.graphs import closure
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.program import Function, Loop, Op
from unstall.analysis.lower.ir import Is
from unstall.frameworks import tensorflow
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, Rating, Verdict, every, high, low, medium


def candidates(code: Code) -> Iterable[Op]:
    if "tensorflow" not in code.program.imported_roots:
        return
    yield from code.having(Trait.ADDS_STATE_OP)
    running = dict.fromkeys(call.function for call in code.having(Trait.RUNS_SESSION))
    looped = (
        it for function in running for loop in function.loops for it in Loop(function, loop).calls
    )
    helpers = closure(
        [target for call in looped for target in code.calls.targets(call)], _callees(code)
    )
    for function in dict.fromkeys([*running, *helpers]):
        if "tensorflow" in function.module.lowered.imported_roots:
            ops = (it for it in function.calls if code.has(it, Trait.ADDS_GRAPH_OP))
            yield from (it for it in ops if not code.has(it, Trait.CHEAP))


def _callees(code: Code) -> Callable[[Function], list[Function]]:
    return lambda function: [it for call in function.calls for it in code.calls.targets(call)]


def judge(code: Code, op: Op) -> Verdict:
    name = code.calls.name(op)
    if op.method.startswith("assign") and not op.positional:
        return None
    if op.method.startswith("assign") and not op.users:
        return "nothing runs its result, so it is eager code"
    routes = [route for route in code.routes(op) if _grows(code, op, route)]
    if not routes:
        return "no loop both adds it and runs the same graph"
    if op.function.name == "__init__" and is_kept(code.values, op):
        return "it belongs to an object that is kept"
    route = routes[0]
    is_same = code.invariance(route, op).holds_for(*op.operands)
    what = name.rpartition(".")[2]
    return Hit(
        op,
        _rating(code, op, route),
        f"`{what}` adds to the graph {every(route)}, so each run gets slower",
        "create it once, before the loop, and reuse it"
        if is_same
        else "build the op once on a placeholder, before the loop, and feed it the changing value",
        routes,
        mistake=route.sites[-1].op if route.sites else route.loop or route.entry,
        facts={"invariant": "yes" if is_same else "no"},
    )


def _rating(code: Code, op: Op, route: Route) -> Rating:
    if route.level == Level.UNKNOWN:
        return low("nothing shows that it is called often")
    if route.level == Level.STEP:
        return high("every step adds to the graph", is_proved=route.is_proved)
    is_per_model = any(function.name == "__init__" for function in route.frames(op))
    if is_per_model or (route.loop and code.loops.is_sweep(route.loop)):
        return low("it is added once for each model or setting")
    return medium("the graph grows, but not on every step")


def _is_another_each_round(code: Code, op: Op, variable: Op, route: Route) -> bool:
    """Loading weights takes one op for each variable, which is no leak."""
    varies = code.invariance(route, op).varies
    is_nested = all(
        loop.subject.kind == Is.ITERATE and varies(loop.subject.arg(0))
        for loop in route.inner_loops
    )
    return is_nested and varies(variable)


def _is_run_at_once(code: Code, op: Op, route: Route) -> bool:
    """`session.run(tf.argmax(...))`, in a function that is given its session."""
    if "initializ" in op.arg(0).spelling or code.round_does(route, Trait.RESETS_GRAPH):
        return False
    if any(code.has(it, Trait.OPENS_SESSION) for frame in route.frames(op) for it in frame.calls):
        return False
    holders = closure([op], lambda it: [u for u in it.users if u.kind in (Is.ATTR, Is.LIST)])
    uses = (user for it in holders for user in it.users)
    is_saver = code.calls.name(op) == tensorflow.SAVER
    runs = (Trait.SAVES,) if is_saver else (Trait.RUNS_SESSION,)
    return any(code.has(it, *runs) for it in uses)


def _grows(code: Code, op: Op, route: Route) -> bool:
    if route.loop is None:
        return route.unit == "session run" or _is_run_at_once(code, op, route)
    if route.level == Level.PARTS:
        return False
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
    is_saver = code.calls.name(op) == tensorflow.SAVER
    return code.round_does(route, Trait.RUNS_SESSION) or (
        is_saver and code.round_does(route, Trait.SAVES)
    )

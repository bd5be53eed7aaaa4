from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.graphs import closure
from unstall.analysis.heat.route import Level
from unstall.analysis.link.expressions import is_used, place
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import In, Is
from unstall.frameworks.schema import Trait
from unstall.rules.context import NOT_REPEATED, Code, Hit, Origin, Verdict, every, low, medium


def candidates(code: Code) -> Iterable[Op]:
    return code.having(Trait.RUNS_SESSION)


def judge(code: Code, op: Op) -> Verdict:
    feed = _feed(code, op)
    # A run whose result is dropped trains, and training steps have to follow each other.
    if feed is None or not is_used(op) or _is_only_unpacked_to_nothing(op):
        return "it has no feed, or is a training step"
    earlier = (call for call in op.function.calls if call.index < op.index)
    runs = [call for call in earlier if code.has(call, Trait.RUNS_SESSION) and _precedes(call, op)]
    first = next((run for run in runs if _is_same_feed(code, run, op, feed)), None)
    if first is None and _fetches_in_turn(op, feed):
        first = op
    if first is None:
        return "no earlier run of the round has the same feed"
    if not (routes := code.routes(op)):
        return NOT_REPEATED
    return Hit(
        op,
        medium("each run computes the graph from the start")
        if routes[0].level == Level.STEP and first is not op
        else low("it may not run often"),
        f"the graph runs again on the same feed {every(routes[0])}",
        "fetch everything in one `run([...])`",
        routes,
        [Origin(first, "the first run on this feed")],
        mistake=first,
    )


def _fetches_in_turn(run: Op, feed: Op) -> bool:
    """`for layer in layers: session.run(outputs[layer], same_feed)`"""
    loop = next(iter(run.function.loops_around(run)), None)
    fetched = run.argument(0) if run.method == "run" else run.receiver
    if loop is None or fetched is None or loop.subject not in closure([fetched], _operands):
        return False
    fed = closure([feed], lambda op: op.operands if loop.holds(op) else ())
    return not any(loop.holds(it) and it.kind in (Is.ITERATE, Is.CARRY, Is.CALL) for it in fed)


def _operands(op: Op) -> list[Op]:
    return op.operands if op.kind in (Is.INDEX, Is.UNPACK) else []


def _is_only_unpacked_to_nothing(run: Op) -> bool:
    """`_, loss = run([train, loss])` is a training step as well."""
    return any(user.kind == Is.UNPACK and not is_used(user) for user in run.users)


def _feed(code: Code, run: Op) -> Op | None:
    is_session = code.calls.name(run).endswith("Session.run")
    return run.argument(1 if is_session else 0, "feed_dict")


def _precedes(first: Op, second: Op) -> bool:
    """Whether the first run is made on every path to the second, in the same round."""
    function = first.function
    blocks = [
        region for region in function.around(first) if region.kind in (*In.BRANCHES, *In.LOOPS)
    ]
    same_loops = function.loops_around(first) == function.loops_around(second)
    return same_loops and all(region.holds(second) for region in blocks)


def _is_same_feed(code: Code, first: Op, second: Op, feed: Op) -> bool:
    other = _feed(code, first)
    if other is None or _fetch(first) == _fetch(second):
        return False
    if other is feed:
        changes = code.links.aliases.handling(feed)
        return not any(first.index < change.index < second.index for change in changes)
    is_literal = other.kind == feed.kind == Is.DICT
    return is_literal and list(map(place, other.operands)) == list(map(place, feed.operands))


def _fetch(run: Op) -> tuple[object, ...]:
    fetched = run.argument(0) if run.method == "run" else run.receiver
    return place(fetched or run)

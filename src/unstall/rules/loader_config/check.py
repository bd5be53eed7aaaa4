from __future__ import annotations

from collections.abc import Iterable, Iterator

from unstall.analysis.graphs import closure
from unstall.analysis.heat.guards import Guard
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Is
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, Verdict, every, high, low, medium


def candidates(code: Code) -> Iterable[Op]:
    return code.spelled("DataLoader", "cycle", "iter")


def judge(code: Code, op: Op) -> Verdict:
    if code.calls.name(op) == "itertools.cycle":
        if not (op.positional and code.is_a(op.arg(1), Trait.LOADER)):
            return None
        return Hit(
            op,
            high("it keeps a whole epoch in memory", is_proved=True),
            "`cycle` keeps every batch of the first pass in memory, and never reshuffles",
            "loop with `while True: yield from loader`",
            cause="memory-growth",
        )
    if op.arg(0).spelling == "iter":
        return _judge_first_batch(code, op)
    if not code.values.types.having(code.value(op), Trait.LOADER).startswith(("torch.", "paddle.")):
        return None
    workers = op.keywords.get("num_workers")
    if workers is None or {"persistent_workers", ""} & set(op.name) or workers.literal == 0:
        return "it has no workers, or may keep them"
    routes = list(_passes(code, op))
    is_handed_out = any(
        user.kind == Is.RETURN for alias in code.links.aliases.of(op) for user in alias.users
    )
    if not routes and not is_handed_out:
        return "it is not seen to be iterated again"
    return Hit(
        op,
        low("it matters only if epochs are short, which `run` can tell"),
        "the loader's workers are started again for every epoch",
        "pass `persistent_workers=True`",
        routes,
        cause="contention",
    )


def _judge_first_batch(code: Code, op: Op) -> Verdict:
    """`next(iter(loader))` starts a whole pass, and drops it after one batch."""
    uses = [it.arg(0).spelling if it.kind == Is.CALL else it.name for it in op.users]
    if op.label or uses != ["next"] or not (op.positional and code.is_a(op.arg(1), Trait.LOADER)):
        return None
    routes = [
        it for it in code.routes(op, Level.STEP) if it.guards <= {Guard.ALWAYS, Guard.SETTING}
    ]
    if not (routes := [it for it in routes if code.invariance(it, op).holds_for(op.arg(1))]):
        return "no step takes a batch from the same loader in this way"
    return Hit(
        op,
        medium("every step starts the workers, and shuffles, again"),
        f"`next(iter(...))` starts a new pass over the loader {every(routes[0])}",
        "keep one iterator, and make another only when it ends",
        routes,
        cause="contention",
    )


def _passes(code: Code, loader: Op) -> Iterator[Route]:
    """The epoch loops in which this one loader is iterated again and again."""

    def step(op: Op) -> Iterator[Op]:
        yield from code.flow.destinations(op)
        for user in op.users:
            if code.has(user, Trait.ITERATES_ARGUMENT) or (
                user.kind == Is.CALL and user.arg(0).spelling == "enumerate"
            ):
                yield user

    remade = {route.loop for route in code.routes(loader)}
    for holder in closure([loader], step):
        for user in holder.users:
            if user.kind == Is.ITERATE:
                for route in code.routes(user, Level.EPOCH):
                    if (
                        route.level == Level.EPOCH
                        and route.loop not in remade
                        and not route.is_throttled
                    ):
                        yield route

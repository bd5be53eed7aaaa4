from __future__ import annotations

from collections.abc import Iterable, Iterator

from unstall.analysis.flow import closure
from unstall.analysis.heat import Level, Route
from unstall.analysis.ir import Is, Op
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit


def candidates(code: Code) -> Iterable[Op]:
    return code.calls.spelled(["DataLoader", "cycle"])


def judge(code: Code, op: Op) -> Hit | None:
    is_loader = code.analysis.results.is_a
    if code.calls.name(op) == "itertools.cycle":
        if not (op.positional and is_loader(code.value(op.arg(1)), Trait.LOADER)):
            return None
        return Hit(
            op,
            "high",
            "`cycle` keeps every batch of the first pass in memory, and never reshuffles",
            "loop with `while True: yield from loader`",
            cause="memory-growth",
        )
    types = code.analysis.results.types(code.value(op))
    if not any(name.startswith(("torch.", "paddle.")) for name in types) or not is_loader(
        code.value(op), Trait.LOADER
    ):
        return None
    workers = op.keywords.get("num_workers")
    if workers is None or {"persistent_workers", ""} & set(op.name):
        return None
    if workers.kind == Is.CONST and not workers.name:
        return None
    routes = list(_passes(code, op))
    is_handed_out = any(
        user.kind == Is.RETURN for alias in code.flow.aliases(op) for user in alias.users
    )
    if not routes and not is_handed_out:
        return None
    return Hit(
        op,
        "low",  # it matters only if epochs are short, which `run` can tell
        "the loader's workers are started again for every epoch",
        "pass `persistent_workers=True`",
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

"""Whether an object outlives the round that made it."""

from __future__ import annotations

from collections.abc import Iterator

from unstall.analysis.graphs import closure
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.values.evaluation import Values
from unstall.frameworks.schema import Trait


def is_kept(values: Values, op: Op) -> bool:
    """Whether an object is put into a collection, so that each round's one stays in use."""

    def step(current: Op) -> Iterator[Op]:
        yield from (d for d in values.flow.destinations(current) if d.kind != Is.PARAM)
        for user in current.users:
            if user.kind in (Is.TUPLE, Is.DICT, Is.LIST):
                yield user
            elif user.kind == Is.ATTR:
                yield from (it for it in user.users if values.calls.has(it, Trait.MOVES))
            elif user.kind == Is.SET_ATTR and current.function.name == "__init__":
                yield from (site.op for site in values.callers(current.function))

    return any(
        (user.kind == Is.SET_INDEX and user.args[2] == holder.index)
        or (user.kind == Is.COMPREHENSION and user.args[0] == holder.index)
        or (user.method in ("append", "add_module") and user.args[0] != holder.index)
        or (user.kind == Is.CALL and user.arg(0).spelling == "setattr")
        for holder in closure([op], step)
        for user in holder.users
    )

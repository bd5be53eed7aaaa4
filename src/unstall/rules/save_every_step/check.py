from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.flow import closure
from unstall.analysis.guards import Guard
from unstall.analysis.heat import Level, Route
from unstall.analysis.ir import Is, Op
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, every

_SAVE_ANYTHING = ("torch.save", "paddle.save", "safetensors.torch.save_file")


def candidates(code: Code) -> Iterable[Op]:
    return code.calls.having(Trait.SAVES, Trait.FLUSHES_SUMMARY)


def judge(code: Code, op: Op) -> Hit | None:
    routes = [route for route in code.routes(op, Level.STEP) if _saves_each_time(code, route)]
    if not routes or (code.calls.name(op) in _SAVE_ANYTHING and not _is_checkpoint(code, op)):
        return None
    if code.has(op, Trait.FLUSHES_SUMMARY):
        return Hit(
            op,
            "medium",
            f"the summaries are flushed to disk {every(routes[0])}",
            "let the writer flush by itself, and flush once after the loop",
            routes,
        )
    return Hit(
        op,
        "high",
        f"a checkpoint is written {every(routes[0])}",
        "save on a timer or every so many steps, and once after the loop",
        routes,
    )


def _saves_each_time(code: Code, route: Route) -> bool:
    if not route.guards <= {Guard.ALWAYS}:
        return False
    work = code.works.of_round(route)
    is_training = work.optimises or (
        work.runs_model and not code.round_does(route, Trait.LOADS_MODEL)
    )
    return is_training or route.loop is None


def _is_checkpoint(code: Code, save: Op) -> bool:
    """As opposed to each batch's results, which have to be written sooner or later."""

    def contents(op: Op) -> list[Op]:
        if op.method == "state_dict":
            return []
        return op.operands if op.kind in (Is.DICT, Is.TUPLE, Is.LIST) else code.flow.sources(op)

    return any(
        part.method == "state_dict" or code.analysis.results.is_a(code.value(part), Trait.MODEL)
        for part in closure(save.positional[:1], contents)
    )

from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.graphs import closure
from unstall.analysis.heat.guards import Guard
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Is
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, Verdict, every, high, low, medium

_SAVE_ANYTHING = ("torch.save", "paddle.save", "safetensors.torch.save_file")


def candidates(code: Code) -> Iterable[Op]:
    return code.having(Trait.SAVES, Trait.FLUSHES_SUMMARY)


def judge(code: Code, op: Op) -> Verdict:
    routes = [route for route in code.routes(op, Level.STEP) if _saves_each_time(code, route)]
    if not routes:
        return "no training step reaches it unguarded"
    if code.calls.name(op) in _SAVE_ANYTHING and not _is_checkpoint(code, op):
        return "it saves results, not a model"
    routes.sort(key=lambda route: Guard.SETTING in route.guards)
    lesser = low("a setting may turn it off") if Guard.SETTING in routes[0].guards else None
    if code.has(op, Trait.FLUSHES_SUMMARY):
        return Hit(
            op,
            lesser or medium("every step waits for the disk"),
            f"the summaries are flushed to disk {every(routes[0])}",
            "let the writer flush by itself, and flush once after the loop",
            routes,
        )
    return Hit(
        op,
        lesser or high("every step writes the whole model", is_proved=routes[0].is_proved),
        f"a checkpoint is written {every(routes[0])}",
        "save every so many steps, and once after the loop",
        routes,
    )


def _saves_each_time(code: Code, route: Route) -> bool:
    if not route.guards <= {Guard.ALWAYS, Guard.SETTING}:
        return False
    work = code.heat.work_of(route)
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
        part.method == "state_dict" or code.is_a(part, Trait.MODEL)
        for part in closure(save.positional[:1], contents)
    )

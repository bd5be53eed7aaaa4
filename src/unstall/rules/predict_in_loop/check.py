from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.heat.route import Level
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Is
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, Verdict, every, high


def candidates(code: Code) -> Iterable[Op]:
    return code.having(Trait.PREDICTS_DATASET)


def judge(code: Code, op: Op) -> Verdict:
    inputs = op.argument(0, "x")
    if inputs is None or op.receiver is None or _is_whole_data_set(code, op, inputs):
        return "it is given a whole data set"
    routes = [
        route
        for route in code.routes(op, Level.ITEM)
        if code.invariance(route, op).varies(inputs)
        and not code.round_does(route, Trait.RESETS_GRAPH)
    ]
    if not routes:
        return "no loop gives it new inputs"
    return Hit(
        op,
        high("it is called for every step or item", is_proved=routes[0].is_proved),
        f"`{op.method}` sets up a whole input pipeline {every(routes[0])}",
        "call `predict_on_batch`, or collect the inputs and call `predict` once",
        routes,
    )


def _is_whole_data_set(code: Code, call: Op, inputs: Op) -> bool:
    size = call.argument(1, "batch_size")
    is_batched = size is not None and not (size.kind == Is.CONST and size.name == 1)
    is_loader = code.is_a(inputs, Trait.LOADER)
    return is_batched or is_loader or "steps" in call.name

from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.graphs import closure
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.expressions import words_of
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.values.members import UNKNOWN_OWNER
from unstall.analysis.words import Words
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, Verdict, doubt, every, high, serves


def candidates(code: Code) -> Iterable[Op]:
    uses_keras = not code.program.imported_roots.isdisjoint(("keras", "tensorflow", "tf_keras"))
    return code.spelled(*code.facts.spellings(Trait.PREDICTS_DATASET)) if uses_keras else ()


def judge(code: Code, op: Op) -> Verdict:
    is_keras = code.has(op, Trait.PREDICTS_DATASET)
    if not (op.receiver and (is_keras or _may_be_keras(code, op))):
        return None
    inputs = op.argument(0, "x")
    if inputs is None or code.is_a(inputs, Trait.LOADER) or "steps" in op.name:
        return "it is given a whole data set"
    size = op.argument(1, "batch_size")
    is_batched = size is not None and size.literal != 1
    routes = [
        route
        for route in code.routes(op)
        if _is_per_sample(code, op, inputs, route, is_batched)
        and not code.round_does(route, Trait.RESETS_GRAPH)
    ]
    if not routes:
        return "no loop gives it new inputs"
    if routes[0].level < Level.ITEM or is_batched or not is_keras:
        rating = doubt("it may run seldom, on many samples, or on a model that is not Keras's")
    elif op.function.module.mentions("disable_eager_execution", "disable_v2_behavior"):
        rating = doubt("in graph mode, `predict` builds no pipeline")
    else:
        rating = high("it is called for every step or item", is_proved=routes[0].is_proved)
    return Hit(
        op,
        rating,
        f"`{op.method}` sets up a whole input pipeline {every(routes[0])}",
        "call `predict_on_batch`, or collect the inputs and call `predict` once",
        routes,
    )


def _may_be_keras(code: Code, call: Op) -> bool:
    roots = call.function.module.lowered.imported_roots
    is_unknown = code.calls.name(call) == f"{UNKNOWN_OWNER}.predict"
    return (
        is_unknown
        and "sklearn" not in roots
        and bool(words_of(call.receiver or call) & Words.MODEL)
    )


def _is_per_sample(code: Code, op: Op, inputs: Op, route: Route, is_batched: bool) -> bool:
    if route.level == Level.UNKNOWN:
        return not route.depth and not is_batched and (serves(route) or _is_one_row(inputs))
    # An agent predicts on one batch in each training step, or in every few.
    is_training = code.heat.work_of(route).optimises and route.level >= Level.EPOCH
    is_frequent = is_training if is_batched or route.is_throttled else route.level >= Level.ITEM
    return is_frequent and code.invariance(route, op).varies(inputs)


def _is_one_row(inputs: Op) -> bool:
    return any(
        it.spelling in ("expand_dims", "newaxis") or (it.kind == Is.LIST and it.name == 1)
        for it in closure([inputs], lambda op: op.operands)
    )

from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.graphs import closure
from unstall.analysis.heat.route import Level
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import In, Is
from unstall.frameworks.schema import Trait
from unstall.rules import bulk, samples
from unstall.rules.context import (
    NOT_REPEATED,
    Code,
    Hit,
    Origin,
    Verdict,
    doubt,
    every,
    low,
    medium,
)

_NAMES = ("tokenizer", "_tokenizer", "tokeniser")


def candidates(code: Code) -> Iterable[Op]:
    for function in code.mentioning(*_NAMES, "encode_plus"):
        if "transformers" in function.module.lowered.imported_roots:
            for name in (*_NAMES, *samples.ENCODINGS[:2]):
                yield from function.calls_by_spelling.get(name, ())


def judge(code: Code, op: Op) -> Verdict:
    text = op.argument(0, "text")
    if text is None or not samples.tokenizer_of(code, op):
        return None
    parts = list(closure([text], lambda it: () if it.kind == Is.ITERATE else it.operands))
    for mapping in samples.mappings_of(code, op.function):
        if not {"batched", ""} & {*mapping.name} and any(it.kind == Is.PARAM for it in parts):
            return Hit(
                op,
                medium("a data set is tokenised one example at a time")
                if len(op.function.calls) == 1 and not _is_made_in_memory(mapping)
                else low("the examples may be few, or the function may not take a batch"),
                "`map` tokenises the data set one example at a time",
                "pass `batched=True` to `map`, so that the tokenizer gets many texts at once",
                origins=[Origin(mapping, "mapped here")],
            )
    if loops := op.function.loops_around(op):
        return _judge_loop(code, op, parts) if loops[0].region.kind != In.WHILE else None
    routes = [it for it in code.routes(op, Level.STEP) if it.unit == "sample" and it.depth <= 1]
    if not routes:
        return NOT_REPEATED
    calls = (it for it in parts if it.kind == Is.CALL)
    if any(code.has(it, Trait.RANDOM, Trait.READS_FILE) or code.calls.targets(it) for it in calls):
        return "the text may be another one in each epoch, or is not kept in memory"
    return Hit(
        op,
        low("loader workers may hide it, and the tokens may not fit in memory"),
        "each text is tokenised on its own, and again in every epoch",
        "tokenise all the texts once, in one call, when the data set is built",
        routes,
        cause="repeated-work",
    )


def _is_made_in_memory(mapping: Op) -> bool:
    """Such as the texts to calibrate with."""
    return mapping.receiver is not None and mapping.receiver.method in ("from_dict", "from_list")


def _judge_loop(code: Code, op: Op, parts: list[Op]) -> Verdict:
    loop = op.function.loops_around(op)[0]
    routes = [
        it for it in code.routes(op, Level.ITEM) if it.loop == loop and it.level == Level.ITEM
    ]
    is_sliced = any(it.kind == Is.SLICE for it in parts) or "padding" in op.name
    if not routes or loop.subject not in parts or is_sliced or not bulk.may_be_many(code, loop):
        return "no loop over many texts gives it one at a time"
    size = code.sizes.of_rounds(loop)
    is_alone = len(loop.calls) <= 2
    if not (is_alone or bulk.is_large(size, op)):
        return "the loop does much besides, and may be short"
    return Hit(
        op,
        bulk.weigh(op, size, routes) if is_alone else doubt("the loop does much besides"),
        f"one text is tokenised {every(routes[0])}",
        "give the tokenizer all the texts in one call",
        routes,
        bulk.origins(size, op),
    )

from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.link.expressions import callee_name
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Is, Mark
from unstall.frameworks.phases import Phase
from unstall.frameworks.trainers import INTERVALS, Interval
from unstall.rules.context import Code, Hit, Verdict, low, medium

_OFTEN = 10
"""Steps. Evaluating or saving costs more than so many of them."""
_TRIAL_RUN = 100


def candidates(code: Code) -> Iterable[Op]:
    for function in code.mentioning(*(Mark.KEYWORD + it.keyword for it in INTERVALS)):
        for call in function.calls:
            yield from (call.keywords[it.keyword] for it in _intervals_of(call))


def _intervals_of(call: Op) -> list[Interval]:
    return [
        it
        for it in INTERVALS
        if it.keyword in call.name and callee_name(call).endswith((*it.owners,))
    ]


def judge(code: Code, op: Op) -> Verdict:
    calls = (it for it in op.users if it.kind == Is.CALL)
    given = [
        (call, it)
        for call in calls
        for it in _intervals_of(call)
        if call.keywords[it.keyword] is op
    ]
    if not given or code.calls.targets(given[0][0]):
        return None
    call, interval = given[0]
    steps = _steps(code, op)
    if steps is None or not 1 <= steps <= _OFTEN:
        return "it is not known to be a few steps"
    strategy = call.argument(None, *interval.strategies)
    if not (strategy.literal == "steps" if strategy else interval.is_on_by_default):
        return "another option turns it off"
    limit = call.argument(None, "max_steps", "limit_val_batches", "limit_train_batches")
    if limit and 0 <= (code.sizes.number(limit) or _TRIAL_RUN) < _TRIAL_RUN:
        return "the run is only a trial"
    is_saving = interval.phase is Phase.SAVING
    what = "writes a checkpoint" if is_saving else "goes through the whole validation set"
    return Hit(
        op if op.kind == Is.CONST and op.statement == call.statement else call,
        medium("it does so after every step") if steps == 1 else low("a step may be long"),
        f"`{interval.keyword}` {what} after every {'step' if steps == 1 else f'{steps} steps'}",
        f"raise `{interval.keyword}` to hundreds of steps, or do it once per epoch",
        mistake=op,
        cause="blocking-io" if is_saving else "repeated-work",
    )


def _steps(code: Code, option: Op) -> int | None:
    """A fraction stands for a share of an epoch, or of the run."""
    if option.literal == "batch":
        return 1
    given = [it.literal for it in code.flow.origins(option)]
    counts = [it for it in given if type(it) is int]
    return max(counts) if counts and counts == given and option.kind != Is.PARAM else None

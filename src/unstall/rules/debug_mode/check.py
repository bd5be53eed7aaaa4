from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.link.conditions import tests_before
from unstall.analysis.link.expressions import callee_name, expression
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import In, Is, Mark
from unstall.analysis.words import Words, words
from unstall.frameworks.trainers import DEBUG_SWITCHES
from unstall.rules.context import Code, Hit, Verdict, low, medium

_OWNERS = ("torch.", "tensorflow.", "jax.", "lightning.", "os.")


def candidates(code: Code) -> Iterable[Op]:
    yield from code.spelled(*DEBUG_SWITCHES)
    for function in code.mentioning(Mark.KEYWORD + "detect_anomaly", "environ"):
        yield from (it for it in (*function.calls, *function.of_kind(Is.SET_INDEX)) if _switch(it))
    for function in code.mentioning("jax", beside=["update"]):
        yield from filter(_switch, function.calls_by_spelling.get("update", ()))


def _switch(op: Op) -> tuple[str, Op | None] | None:
    """Its name, and what it is set to."""
    if op.kind == Is.SET_INDEX:
        name, value = op.arg(1).literal, op.arg(2)
    elif callee_name(op) in DEBUG_SWITCHES:
        return callee_name(op), op.argument(0, "mode", "run_eagerly")
    elif "detect_anomaly" in op.name:
        return "detect_anomaly", op.keywords["detect_anomaly"]
    elif len(op.positional) == 2:
        name, value = op.arg(1).literal, op.arg(2)
    else:
        return None
    return (name, value) if isinstance(name, str) and name in DEBUG_SWITCHES else None


def judge(code: Code, op: Op) -> Verdict:
    if not (switch := _switch(op)) or not code.value(op.arg(0)).name.startswith(_OWNERS):
        return None
    name, value = switch
    if value is not None and value.literal not in (True, "1"):
        return "it is off, or a setting decides"
    function = op.function
    branches = [it for it in tests_before(op) if not _is_main_guard(it.op)]
    if branches or any(it.kind == In.FAILURE for it in function.around(op)):
        return "only a condition turns it on"
    if (words(function.scope) | words(function.module.location)) & (
        Words.DIAGNOSTIC | Words.CHECKING
    ):
        return "its function or its file is for debugging"
    if function.mentions("gradcheck"):
        return "its code checks gradients"
    is_undone = name.startswith("set") and any(
        it is not op and callee_name(it) == name for it in function.calls
    )
    callers = [site.op for site in code.callers(function)]
    is_optional = bool(callers) and all(
        any(not _is_main_guard(t.op) for t in tests_before(it)) for it in callers
    )
    is_sure = "anomaly" in name or name == "CUDA_LAUNCH_BLOCKING"
    return Hit(
        op,
        medium("it slows every step, and nothing turns it off")
        if is_sure and not (is_undone or is_optional)
        else low("the code may need it, or it may be on only for a while"),
        f"`{name}` is left on: {DEBUG_SWITCHES[name]}",
        "remove it, or put it behind a flag",
        cause="device-wait" if name == "CUDA_LAUNCH_BLOCKING" else None,
    )


def _is_main_guard(test: Op) -> bool:
    return any(it.name == "__name__" for it in expression(test))

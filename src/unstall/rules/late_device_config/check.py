from __future__ import annotations

from collections.abc import Iterable, Iterator

from unstall.analysis.graphs import closure
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import In, Is
from unstall.frameworks import pytorch, tensorflow
from unstall.frameworks.facts import FRAMEWORKS
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, Origin, Verdict, doubt, medium


def candidates(code: Code) -> Iterable[Op]:
    yield from code.having(Trait.CONFIGURES_DEVICES, Trait.OPENS_SESSION)
    for function in code.mentioning("environ"):
        yield from (op for op in function.ops if _variable(op))


def _variable(op: Op) -> str:
    """The environment variable that an operation sets."""
    if op.kind == Is.SET_INDEX:
        table, key = op.arg(0), op.arg(1)
    elif op.method == "setdefault" and op.receiver and op.positional:
        table, key = op.receiver, op.arg(1)
    else:
        return ""
    return str(key.name) if table.spelling == "environ" and key.kind == Is.CONST else ""


def judge(code: Code, op: Op) -> Verdict:
    roots = ["tensorflow"]
    if variable := _variable(op):
        roots = [root for f in FRAMEWORKS if variable in f.device_variables for root in f.roots]
    elif code.has(op, Trait.OPENS_SESSION) and not _has_memory_options(code, op):
        return None
    if not roots:
        return None
    starts_process = any(code.has(call, Trait.STARTS_PROCESS) for call in op.function.calls)
    if starts_process or op.function.mentions(*pytorch.LIVE_SETTERS):
        return "the setting is meant for a child process"
    earlier = list(_earlier_calls(code, op))
    first = next((call for call in earlier if _initialises(code, call, roots)), None)
    if first is None and variable == "CUDA_VISIBLE_DEVICES":
        first = next((call for call in earlier if _starts_the_driver(code, call)), None)
    if first is None or any(op.function in code.calls.targets(call) for call in earlier):
        return "no device is seen to be in use before it first runs"
    what = f"`{variable}` is" if variable else "the GPU options are"
    return Hit(
        op,
        medium("the setting has no effect")
        if _is_near(code, first, op)
        else doubt("the two may not run in one process, or in this order"),
        f"{what} set too late: `{first.arg(0).spelling}` has initialised the devices",
        "move the setting above the first use of a device, or give that use the same options",
        origins=[Origin(first, "the devices are initialised here")],
    )


def _is_near(code: Code, first: Op, op: Op) -> bool:
    """Whether one function, or an import, leads to both within a call."""
    before, after = (
        {it.function, *(site.op.function for site in code.callers(it.function))}
        for it in (first, op)
    )
    return bool(before & after) or any(not it.number for it in before)


def _has_memory_options(code: Code, session: Op) -> bool:
    config = session.keywords.get("config")

    def parts(op: Op) -> list[Op]:
        if code.has(op, Trait.DEVICE_OPTIONS):
            return op.operands[1:]
        return code.flow.sources(op)

    for op in closure([config] if config else [], parts):
        if code.has(op, Trait.DEVICE_OPTIONS):
            stored = {store.name for store in op.function.of_kind(Is.SET_ATTR)}
            if not tensorflow.MEMORY_OPTIONS.isdisjoint({*op.name, *stored}):
                return True
    return False


def _initialises(code: Code, call: Op, roots: list[str]) -> bool:
    if not code.has(call, Trait.INITIALISES_DEVICES) or {"config", "session_config"} & set(
        call.name
    ):
        return False
    package = code.calls.name(call).partition(".")[0]
    return ("torch" if package == "?" else package) in roots


def _starts_the_driver(code: Code, call: Op) -> bool:
    if call.arg(0).spelling != "is_available" or code.calls.name(call) != pytorch.STARTS_THE_DRIVER:
        return False
    setters = (op for function in code.mentioning("environ") for op in function.ops)
    return pytorch.CHECKS_BY_NVML not in map(_variable, setters)


def _earlier_calls(code: Code, op: Op) -> Iterator[Op]:
    """The calls that have been made by the time that `op` runs, as far as they can be seen."""
    chain = closure([op], lambda it: [site.op for site in code.callers(it.function)])
    before = (
        earlier
        for it in chain
        for earlier in it.function.ops[: it.index]
        if earlier.kind in (Is.CALL, Is.IMPORT) and _is_on_the_way(earlier, it)
    )
    return (it for it in closure(before, lambda it: _run_by(code, it)) if it.kind == Is.CALL)


def _is_on_the_way(earlier: Op, op: Op) -> bool:
    """A call in a branch counts, unless that branch leaves or is the other arm of `op`'s."""
    function = op.function
    own = {region.subject for region in function.around(op) if region.kind in In.BRANCHES}
    return not any(
        not region.holds(op) and (region.exit or region.subject in own or region.kind == In.FAILURE)
        for region in function.around(earlier)
        if region.kind in (*In.BRANCHES, In.FAILURE)
    )


def _run_by(code: Code, op: Op) -> Iterator[Op]:
    """The calls in the function that a call runs, or in the module that an import does."""
    if op.kind == Is.CALL:
        yield from (call for target in code.calls.targets(op) for call in target.calls)
        return
    imports = code.links.imports
    definitions, space = imports.imported(op)
    modules = [it.function.module for it in definitions]
    modules += filter(
        None, [imports.module_at(space.name)] if space and not space.is_external else []
    )
    for top in (module.top for module in modules):
        yield from (
            it for it in top.calls if all(r.kind not in In.BRANCHES for r in top.around(it))
        )

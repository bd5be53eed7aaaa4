from __future__ import annotations

from collections.abc import Iterable, Iterator

from unstall.analysis.flow import closure
from unstall.analysis.ir import In, Is, Op
from unstall.analysis.lattice import Kind
from unstall.analysis.program import Function
from unstall.frameworks.facts import FRAMEWORKS
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, Origin

_MEMORY_OPTIONS = {"allow_growth", "per_process_gpu_memory_fraction", "visible_device_list"}
_LIVE_SETTERS = ("_set_allocator_settings", "_accelerator_setAllocatorSettings")
"""They apply a setting to devices in use; the variable beside them is for child processes."""
_DEEPEST_CALL = 4


def candidates(code: Code) -> Iterable[Op]:
    yield from code.calls.having(Trait.CONFIGURES_DEVICES, Trait.OPENS_SESSION)
    for function in code.program.mentioning("environ"):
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


def judge(code: Code, op: Op) -> Hit | None:
    roots = ["tensorflow"]
    if variable := _variable(op):
        roots = [root for f in FRAMEWORKS if variable in f.device_variables for root in f.roots]
    elif code.has(op, Trait.OPENS_SESSION) and not _has_memory_options(code, op):
        return None
    if not roots or _starts_a_process(op) or op.function.mentions(*_LIVE_SETTERS):
        return None
    earlier = list(_earlier_calls(code, op, 3))
    first = next((call for call in earlier if _initialises(code, call, roots)), None)
    if first is None or any(op.function in code.calls.targets(call) for call in earlier):
        return None  # a setting that is only repeated has counted already
    what = f"`{variable}` is" if variable else "the GPU options are"
    return Hit(
        op,
        "medium",
        f"{what} set too late: `{first.arg(0).spelling}` has initialised the devices",
        "move the setting above the first use of a device, or give that use the same options",
        origins=[Origin(first, "the devices are initialised here")],
    )


def _starts_a_process(op: Op) -> bool:
    """Then the variable is meant for the child."""
    starters = ("Process", "Popen", "Pool", "spawn", "system", "check_call", "check_output")
    return any(name in op.function.calls_by_spelling for name in starters)


def _has_memory_options(code: Code, session: Op) -> bool:
    config = session.keywords.get("config")

    def parts(op: Op) -> list[Op]:
        if code.has(op, Trait.DEVICE_OPTIONS):
            return op.operands[1:]
        return code.flow.sources(op)

    for op in closure([config] if config else [], parts):
        if code.has(op, Trait.DEVICE_OPTIONS):
            stored = {store.name for store in op.function.of_kind(Is.SET_ATTR)}
            if not _MEMORY_OPTIONS.isdisjoint({*op.name, *stored}):
                return True
    return False


def _initialises(code: Code, call: Op, roots: list[str]) -> bool:
    if not code.has(call, Trait.INITIALISES_DEVICES) or {"config", "session_config"} & set(
        call.name
    ):
        return False
    root = code.calls.name(call).partition(".")[0]
    return ("torch" if root == "?" else root) in roots


def _earlier_calls(code: Code, op: Op, depth: int) -> Iterator[Op]:
    """The calls that have been made by the time that `op` runs, as far as they can be seen."""
    function = op.function
    for earlier in function.ops[: op.index]:
        if earlier.kind in (Is.CALL, Is.IMPORT) and _is_on_the_way(earlier, op):
            yield from _calls_in(code, earlier, _DEEPEST_CALL, set())
    sites = code.calls.callers(function)[:4] if depth else []
    for site in sites:
        yield from _earlier_calls(code, site.op, depth - 1)


def _is_on_the_way(earlier: Op, op: Op) -> bool:
    """A call in a branch counts, unless that branch leaves or is the other arm of `op`'s."""
    function = op.function
    own = {region.subject for region in function.around(op) if region.kind in In.BRANCHES}
    return not any(
        not region.holds(op) and (region.exit or region.subject in own or region.kind == In.FAILURE)
        for region in function.around(earlier)
        if region.kind in (*In.BRANCHES, In.FAILURE)
    )


def _calls_in(code: Code, op: Op, depth: int, seen: set[Function]) -> Iterator[Op]:
    if op.kind == Is.CALL:
        yield op
        bodies = list(code.calls.targets(op))
    else:
        bodies = _imported_top_level(code, op)
    for body in bodies if depth else ():
        if body not in seen:
            seen.add(body)
            for call in body.calls:
                is_script_only = not body.number and any(
                    r.kind in In.BRANCHES for r in body.around(call)
                )
                if not is_script_only:
                    yield from _calls_in(code, call, depth - 1, seen)


def _imported_top_level(code: Code, statement: Op) -> list[Function]:
    imports, value = code.analysis.imports, code.value(statement)
    module = imports.module_at(value.name) if value.kind == Kind.MODULE else None
    modules = (
        [module]
        if module
        else [op.function.module for op in imports.imported_definitions(statement)]
    )
    return [module.top for module in modules]

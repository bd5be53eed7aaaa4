from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.fate import Fate
from unstall.analysis.flow import closure
from unstall.analysis.guards import Guard
from unstall.analysis.heat import Level, Route
from unstall.analysis.ir import Is, Mark, Op
from unstall.analysis.lattice import Kind
from unstall.analysis.loops import Pace
from unstall.analysis.reads import Read
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, every
from unstall.rules.needed_waits import fates_of, is_masked, is_number, waits_anyway

_OFF_DEVICE_UNITS = ("sample", "request")
_PLACEMENTS = ("to", "cuda", "device", "prepare", "setup", "initialize", "set_default_device")
_REMEDIES = {
    Fate.SUMMED: "keep the sum on the device (detached), and read it once after the loop",
    Fate.COLLECTED: "collect the tensors (detached), and read them together after the loop",
    Fate.LOGGED: "log on an interval, so that most steps do not wait",
    Fate.RECORDED: "keep the tensor (detached), and read it only when it is logged",
}


def candidates(code: Code) -> Iterable[Op]:
    yield from code.analysis.reads.all
    yield from code.calls.having(Trait.WAITS_FOR_SHAPE)
    for function in code.program.mentioning(Mark.MASK):
        yield from filter(is_masked, function.ops)


def judge(code: Code, op: Op) -> Hit | None:
    read = code.analysis.reads.all.get(op)
    return _judge_read(code, read) if read else _judge_shape(code, op)


def _routes(code: Code, op: Op) -> list[Route]:
    return [route for route in code.routes(op, Level.STEP) if route.unit not in _OFF_DEVICE_UNITS]


def _judge_read(code: Code, read: Read) -> Hit | None:
    reads = code.analysis.reads
    on_device = reads.is_on_device(read)
    if on_device is False or not (routes := _routes(code, read.op)) or _is_elementwise(code, read):
        return None
    fates = fates_of(code, read)
    if Fate.STOPS in fates or _is_combined(code, read, routes[0]):
        return None
    deferrable = next((fate for fate in _REMEDIES if fate in fates), None)
    if Fate.NEEDED in fates or not is_number(read):
        deferrable = None
    is_certain = on_device and Guard.DATA not in routes[0].guards
    is_certain = is_certain and not _never_leaves_host(code, read, routes[0])
    is_worthwhile = deferrable and is_certain and not waits_anyway(code, read, routes[0])
    return Hit(
        read.op,
        "medium" if is_worthwhile else "low",
        f"{read.how} makes the host wait for the device {every(routes[0])}",
        _REMEDIES[deferrable]
        if deferrable
        else "keep the work on the device, if the host can do without the value",
        routes,
        facts={
            "tensor": reads.value(read).name,
            "fate": deferrable.name.lower() if deferrable else "",
        },
    )


def _never_leaves_host(code: Code, read: Read, route: Route) -> bool:
    """A loop that builds its own model, in files that never speak of a device, runs on the CPU."""
    if route.loop is None or code.analysis.reads.value(read).name != "torch.Tensor":
        return False
    modules = {function.module for function in route.frames(read.op)}
    if any(module.mentions(*_PLACEMENTS) for module in modules):
        return False
    models = (call.arg(0) for call in route.loop.function.calls if code.calls.runs_model(call))
    origins = [origin for model in models for origin in code.flow.origins(model)]
    return bool(origins) and all(
        it.kind == Is.CALL and it.function.module in modules for it in origins
    )


def _is_elementwise(code: Code, read: Read) -> bool:
    walk = code.analysis.reads.walked_by(read)
    return walk is not None and code.loops.pace(walk[0]) != Pace.STEP


def _is_combined(code: Code, read: Read, route: Route) -> bool:
    """One read for all the arrays of a metric's update is the remedy, not the fault."""
    function = read.op.function
    if function.loops_around(read.op) or not (
        route.unit == "metric update" or function.name == "update"
    ):
        return False
    others = (op for op in function.calls if op is not read.op and op in code.analysis.reads.all)
    if route.unit == "metric update":
        return not any(others)
    parts = closure([read.tensor], lambda op: op.operands if op.kind in (Is.CALL, Is.ATTR) else ())
    return any(part.kind in (Is.CARRY, Is.STAR, Is.COMPREHENSION, Is.LIST) for part in parts)


def _judge_shape(code: Code, op: Op) -> Hit | None:
    """Operations whose result has a size that only the device knows."""
    if op.kind == Is.CALL:
        what = op.arg(0).spelling
        is_method = code.calls.name(op).rpartition(".")[0] in code.analysis.facts.tensors
        subject = op.receiver if is_method else op.argument(0)
        if what == "repeat_interleave":
            subject = op.argument(0 if is_method else 1, "repeats")
        if subject is None or "output_size" in op.name:
            return None
        how = f"`{what}`"
        remedy = (
            "pass `output_size`"
            if what == "repeat_interleave"
            else "use `where`, which keeps the shape"
        )
    else:
        if op.kind == Is.SET_INDEX and code.value(op.arg(2)).kind == Kind.SCALAR:
            return None  # filling needs no size
        subject, how, remedy = op.arg(1), "indexing by a mask", "use `where`, which keeps the shape"
    value = code.value(subject)
    if value.kind != Kind.TENSOR or value.on_device is False or value.name == "tensorflow.Tensor":
        return None
    if not (routes := _routes(code, op)):
        return None
    message = f"{how} makes the host wait to learn the result's size {every(routes[0])}"
    return Hit(op, "low", message, remedy, routes)

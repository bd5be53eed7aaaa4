from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.fate import Fate
from unstall.analysis.flow import closure
from unstall.analysis.guards import Guard
from unstall.analysis.heat import Level, Route
from unstall.analysis.ir import In, Is, Mark, Op
from unstall.analysis.lattice import Kind
from unstall.analysis.loops import Pace
from unstall.analysis.reads import FORMATTING, Read, peeled
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, every

_REDUCTIONS = {"mean", "sum", "norm", "max", "min", "std"}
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
        yield from (
            op for op in function.ops if op.kind in (Is.INDEX, Is.SET_INDEX) and _is_mask(op.arg(1))
        )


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
    fates = _fates(code, read)
    if Fate.STOPS in fates or _is_combined(code, read, routes[0]):
        return None
    deferrable = next((fate for fate in _REMEDIES if fate in fates), None)
    is_number = read.is_scalar or _is_reduced(read)
    if Fate.NEEDED in fates or not is_number:
        deferrable = None
    is_certain = on_device and Guard.DATA not in routes[0].guards
    is_certain = is_certain and not _never_leaves_host(code, read, routes[0])
    is_worthwhile = deferrable and is_certain and not _waits_anyway(code, read, routes[0])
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


def _fates(code: Code, read: Read) -> set[Fate]:
    if read.op.kind == Is.TEST:
        return {Fate.NEEDED if read.op.name in ("", "continue") else Fate.STOPS}
    if read.how == FORMATTING:
        return {Fate.LOGGED}
    return code.analysis.fates.of(read.op)


def _is_elementwise(code: Code, read: Read) -> bool:
    walk = code.analysis.reads.walked_by(read)
    return walk is not None and code.loops.pace(walk[0]) != Pace.STEP


def _is_reduced(read: Read) -> bool:
    """Whether a read of a whole tensor gives one number: `loss.numpy()`, `x.cpu().item()`."""
    tensor = peeled(read.tensor)
    is_loss = any(user.kind == Is.ATTR and user.name == "backward" for user in tensor.users)
    is_total = (
        tensor.kind == Is.CALL and tensor.arg(0).spelling.removeprefix("reduce_") in _REDUCTIONS
    )
    is_whole = is_total and len(tensor.args) <= (1 if tensor.arg(0).spelling in _REDUCTIONS else 2)
    later = closure([read.op], lambda op: [u for u in op.users if u.kind == Is.ATTR or u.receiver])
    return is_loss or is_whole or any(op.method == "item" for op in later)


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


def _waits_anyway(code: Code, read: Read, route: Route) -> bool:
    """If each round needs another value at once, deferring this one gains nothing."""
    if code.round_does(route, Trait.RUNS_MODEL):
        return True  # `generate` and `predict` wait for their own results
    work = code.loops.work_of_round(route)
    if work.always_loops_over_steps and Trait.OPTIMISES in work.traits and not work.optimises:
        return True  # one more wait is nothing to a round that trains a whole model
    reads, function = code.analysis.reads, read.op.function
    is_local = route.loop is not None and route.loop.function is function
    for op in function.inside(route.loop.region) if route.loop and is_local else function.ops:
        other = reads.all.get(op)
        if other is None or op is read.op or not _waits(code, other):
            continue
        if _runs_along(code, op, read.op):
            fates = _fates(code, other)
            if fates & {Fate.NEEDED, Fate.STOPS} or not (other.is_scalar or _is_reduced(other)):
                return True
    return False


def _waits(code: Code, read: Read) -> bool:
    on_device = code.analysis.reads.is_on_device(read)
    return read.op.method == "cpu" if on_device is None else on_device


def _runs_along(code: Code, op: Op, read: Op) -> bool:
    """Whether it runs in every round that `read` does, apart from a first one."""
    function = op.function
    for region in function.around(op):
        if region.holds(read) or region.kind in (In.WITH, In.TRY, *In.LOOPS):
            continue
        if region.kind in In.BRANCHES and code.analysis.guards.of(function, region) == Guard.ALWAYS:
            continue
        opposites = (
            code.analysis.guards.of(function, other)
            for other in function.regions
            if other.kind == In.THEN and other.subject == region.subject
        )
        if region.kind != In.ELSE or {Guard.ONCE, Guard.INTERVAL}.isdisjoint(opposites):
            return False
    return True


def _is_mask(key: Op) -> bool:
    if key.kind in (Is.UNARY, Is.BINARY):
        return key.name in ("~", "&", "|")
    return key.kind == Is.COMPARE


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

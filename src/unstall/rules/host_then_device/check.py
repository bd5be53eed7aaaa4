from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.graphs import closure
from unstall.analysis.heat.guards import Guard
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.conditions import asks_for_accelerator, tests_of
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import In, Is
from unstall.analysis.values.lattice import Kind
from unstall.analysis.values.sizes import Extent
from unstall.frameworks import arrays
from unstall.frameworks.schema import Trait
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

_BIG = 100_000
"""Elements. Filling and copying so many takes longer than a small layer does."""


def candidates(code: Code) -> Iterable[Op]:
    makers = code.facts.spellings(Trait.FILLS, Trait.CONVERTS, Trait.RANDOM)
    for call in code.spelled(*code.facts.spellings(Trait.UPLOADS)):
        source = call.receiver and _viewed(call.receiver)
        loops = call.function.loops_around(call)
        if source and (
            source.kind in (Is.ATTR, Is.NAME)
            or any(it.kind == Is.CALL and it.arg(0).spelling in makers for it in _inputs(source))
            or (loops and not loops[0].holds(source))
            or (
                source.kind == Is.PARAM
                and call.function.name != "forward"
                and call.method == "cuda"
            )
        ):
            yield call
    yield from (it for it in code.spelled("tensor", "as_tensor") if "device" in it.name)


def _inputs(op: Op) -> Iterable[Op]:
    """What an expression computes its tensor from, down to those that are made."""

    def step(it: Op) -> list[Op]:
        if it.kind == Is.CALL:
            return [*filter(None, [it.receiver]), *it.positional]
        return it.operands if it.kind in (Is.BINARY, Is.UNARY, Is.LIST, Is.TUPLE, Is.UNPACK) else []

    return closure([op], step)


def _viewed(op: Op) -> Op:
    while op.receiver and op.method in arrays.VIEWS:
        op = op.receiver
    return op


def judge(code: Code, op: Op) -> Verdict:
    if code.has(op, Trait.CONVERTS):
        return _judge_conversion(code, op, op) if code.value(op).on_device else None
    if not op.receiver:
        return None
    source = _viewed(op.receiver)
    is_model = code.is_a(source, Trait.MODEL)
    if not (is_model or code.value(source).on_device is False) or not _goes_to_device(code, op):
        return "it is not seen to move anything from the host to a device"
    is_made_here = len(source.users) == 1 and source.region == op.region
    if is_made_here and code.has(source, Trait.FILLS):
        return _judge_fill(code, op, source)
    if is_made_here and code.has(source, Trait.CONVERTS):
        verdict = _judge_conversion(code, op, source)
    else:
        verdict = _judge_repeat(code, op, source, is_model)
    return verdict if isinstance(verdict, Hit) else _judge_computed(code, op, source) or verdict


def _judge_computed(code: Code, upload: Op, source: Op) -> Verdict:
    """A grid, a mask or noise that needs nothing from the host."""

    def is_made(op: Op) -> bool:
        is_sized = (
            code.has(op, Trait.CONVERTS) and op.method.endswith("Tensor") and len(op.positional) > 1
        )
        return is_sized or (
            code.has(op, Trait.FILLS, Trait.RANDOM) and code.value(op).kind != Kind.SCALAR
        )

    made = [it for it in _inputs(source) if is_made(it) and _runs_with(it, upload)]
    is_filled_in = any(user.kind == Is.SET_INDEX for it in made for user in it.users)
    if not made or is_filled_in:
        return None
    if not (routes := _steps(code, upload) or _calls_from_outside(code, upload)):
        return None
    message = f"a tensor is computed on the host and copied to the device {every(routes[0])}"
    remedy = f"make what `{made[0].arg(0).spelling}` gives on the device, or make it once"
    origins = [Origin(it, "made on the host here") for it in made]
    return Hit(upload, doubt("the tensor may be small"), message, remedy, routes, origins)


def _runs_with(made: Op, upload: Op) -> bool:
    """No loop lies between them, and no test but that for a device."""
    function = upload.function
    between = [it for it in function.around(upload) if not it.holds(made)]
    return made.region == upload.region or (
        len(between) == 1
        and between[0].kind == In.THEN
        and all(map(asks_for_accelerator, tests_of(function, between[0])))
    )


def _calls_from_outside(code: Code, upload: Op) -> list[Route]:
    """A helper that follows its argument's device is most likely a part of a step."""
    device = code.values.devices.destination(upload)
    owner = device.arg(0) if device and device.kind == Is.ATTR else None
    is_helper = owner is not None and owner.kind == Is.PARAM and not code.classes.is_self(owner)
    return code.routes(upload) if is_helper else []


def _goes_to_device(code: Code, upload: Op) -> bool:
    if not code.has(upload, Trait.UPLOADS):
        return False
    other = upload.argument(0)
    if other and code.value(other).kind == Kind.TENSOR:
        return code.value(other).on_device is not False
    return code.values.devices.moves_to_device(upload)


def _steps(code: Code, upload: Op) -> list[Route]:
    routes = (it for it in code.routes(upload, Level.ITEM) if it.unit != "sample")
    return [it for it in routes if it.level == Level.STEP or (it.is_proved and not it.depth)]


def _judge_fill(code: Code, upload: Op, made: Op) -> Verdict:
    if not (routes := _steps(code, upload)):
        return NOT_REPEATED
    size, name = code.sizes.of(made), made.arg(0).spelling
    if upload.method == "type_as":
        rating = low("code that gets exported picks `type_as` on purpose")
    elif size.extent < Extent.UNKNOWN:
        rating = low("the tensor is small")
    elif (size.origin is made and size.elements >= _BIG and _is_sure(routes[0])) or (
        _is_bulky(made) and any(_is_plain_step(code, it) for it in routes)
    ):
        rating = medium("the tensor is large, or every step of a loop close by makes it")
    else:
        rating = low("in a layer, a sampler or a distant helper, one copy may be lost in the rest")
    message = f"`{name}` fills a host tensor that is copied to the device {every(routes[0])}"
    return Hit(
        upload,
        rating,
        message,
        f"pass `device=` to `{name}`",
        routes,
        [Origin(made, "made on the host here")],
    )


def _is_bulky(fill: Op) -> bool:
    """Labels, noise and indices have an axis or two. A batch of data has more."""
    first = fill.argument(0, "size")
    if first and "shape" in (first.name, first.method.replace("size", "shape")):
        return not (first.kind == Is.CALL and first.positional)
    sides = first.operands if first and first.kind in (Is.TUPLE, Is.LIST) else fill.positional
    return (
        fill.arg(0).spelling not in ("arange", "linspace")
        and sum(it.literal != 1 for it in sides) > 2
    )


def _is_sure(route: Route) -> bool:
    return Guard.DATA not in route.guards


def _is_plain_step(code: Code, route: Route) -> bool:
    if route.loop is None or route.guards - {Guard.ALWAYS} or not route.is_close:
        return False
    return code.loops.has_many_steps(route.loop)


def _judge_conversion(code: Code, upload: Op, made: Op) -> Verdict:
    data = made.argument(0, "data")
    if data is None or code.value(data).kind == Kind.TENSOR:
        return None
    routes = [it for it in _steps(code, upload) if code.invariance(it, upload).holds_for(data)]
    if not routes or _is_refilled(code, upload, data):
        return "no step converts the same data again"
    is_computed = code.sizes.of(data).extent == Extent.UNKNOWN and any(
        it.kind == Is.COMPREHENSION for it in code.value(data).sources
    )
    is_held = not routes[0].depth or data.kind in (Is.ATTR, Is.NAME)
    is_long = (is_computed or code.sizes.may_be_long(data)) and _is_sure(routes[0]) and is_held
    return Hit(
        upload,
        medium("the data is long") if is_long else low("the data may be small"),
        f"the same data is converted and copied to the device {every(routes[0])}",
        _remedy(routes[0]),
        routes,
    )


def _judge_repeat(code: Code, upload: Op, source: Op, is_model: bool) -> Verdict:
    routes = [it for it in _steps(code, upload) if code.invariance(it, upload).holds_for(source)]
    routes = [it for it in routes if not is_model or (it.loop and not it.depth)]
    fills = [it for it in _inputs(source) if code.has(it, Trait.FILLS)]
    routes = [it for it in routes if not (it.loop and any(map(it.loop.holds, fills)))]
    if not routes or _is_refilled(code, upload, source):
        return "no step moves the same data again"
    if is_model and "cpu" in upload.function.calls_by_spelling:
        return "the model is moved back and forth to share the device's memory"
    route, size = routes[0], code.sizes.of(source).extent
    if is_model:
        rating = low("a model that is there already is not copied")
    elif (
        _is_sure(route)
        and route.depth <= 1
        and (
            size >= Extent.LARGE
            or (
                size == Extent.UNKNOWN
                and route.loop
                and not route.depth
                and code.loops.has_many_steps(route.loop)
            )
        )
    ):
        rating = medium("every step copies it again")
    else:
        rating = low("the data may be small")
    message = f"the same {'model' if is_model else 'data'} is moved to the device {every(route)}"
    return Hit(upload, rating, message, _remedy(route), routes)


def _remedy(route: Route) -> str:
    if route.unit == "forward pass":
        return "keep it in a buffer (`register_buffer`), which moves with the model"
    return "move it once, before the loop"


def _is_refilled(code: Code, upload: Op, data: Op) -> bool:
    """Being filled where it is made, before any step, does not count."""
    loops = upload.function.loops_around(upload)
    return any(
        change.function is not made.function
        or any(loop.holds(change) for loop in loops)
        or (change.function is upload.function and not loops)
        for made in code.flow.origins(data)
        for change in code.changes.reaching(made)
    )

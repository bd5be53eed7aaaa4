from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.heat import Level, Route
from unstall.analysis.ir import Is, Mark, Op
from unstall.analysis.lattice import Kind
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, Origin, every

_VIEWS = {
    "float",
    "long",
    "bool",
    "half",
    "int",
    "view",
    "reshape",
    "unsqueeze",
    "expand",
    "repeat",
}


def candidates(code: Code) -> Iterable[Op]:
    facts = code.analysis.facts
    uploads = facts.spellings([Trait.UPLOADS])
    for function in code.program.mentioning_both(facts.spellings([Trait.FILLS]), uploads):
        for name in uploads:
            yield from (call for call in function.calls_by_spelling.get(name, ()) if _fill(call))
    stepping = code.program.mentioning_both(["backward", "no_grad", "eval"], [Mark.LOOP])
    for function in stepping:
        for name in uploads:
            yield from (
                call
                for call in function.calls_by_spelling.get(name, ())
                if function.loops_around(call)
            )


def _fill(upload: Op) -> Op | None:
    """The call that made the uploaded tensor, if nothing else uses that on the way."""
    op = upload.receiver
    while op and op.method in _VIEWS and len(op.users) == 1:
        op = op.receiver
    return op if op and op.kind == Is.CALL and len(op.users) == 1 else None


def judge(code: Code, op: Op) -> Hit | None:
    made = _fill(op)
    if made and code.has(made, Trait.FILLS):
        return _judge_fill(code, op, made)
    return _judge_repeat(code, op)


def _judge_fill(code: Code, upload: Op, made: Op) -> Hit | None:
    if code.value(made).on_device is not False or not _goes_to_device(code, upload):
        return None
    routes = [r for r in code.routes(upload, Level.STEP) if r.unit != "sample"]
    if not routes:
        return None
    sides = [
        side
        for arg in made.positional
        for side in (arg.operands if arg.kind in (Is.TUPLE, Is.LIST) else [arg])
    ]
    is_tiny = all(side.kind == Is.CONST for side in sides) and all(
        isinstance(side.name, int | float) and side.name <= 16 for side in sides
    )
    # Code that gets exported picks `type_as` on purpose: a trace would freeze a `device=`.
    is_deliberate = upload.method == "type_as"
    is_seen_to_loop = any(_is_plain_step(code, route) for route in routes)
    name = made.arg(0).spelling
    return Hit(
        upload,
        "medium" if is_seen_to_loop and not (is_tiny or is_deliberate) else "low",
        f"`{name}` fills a host tensor that is copied to the device {every(routes[0])}",
        f"pass `device=` to `{name}`",
        routes,
        [Origin(made, "made on the host here")] if made.line != upload.line else [],
    )


def _is_plain_step(code: Code, route: Route) -> bool:
    """In a layer, a sampler or a distant helper, one small copy may well be lost in the rest."""
    if route.loop is None or route.guards or not route.is_close:
        return False
    return code.loops.has_many_steps(route.loop)


def _goes_to_device(code: Code, upload: Op) -> bool:
    if not code.has(upload, Trait.UPLOADS):
        return False
    other = upload.argument(0)
    if other and code.value(other).kind == Kind.TENSOR:
        return bool(code.value(other).on_device)
    return code.analysis.results.moves_to_device(upload)


def _judge_repeat(code: Code, upload: Op) -> Hit | None:
    source = upload.receiver
    if source is None or not _goes_to_device(code, upload):
        return None
    value = code.value(source)
    is_model = code.analysis.results.is_a(value, Trait.MODEL)
    if not is_model and not (value.kind == Kind.TENSOR and value.on_device is False):
        return None
    routes = [
        route
        for route in code.routes(upload, Level.STEP)
        if route.loop
        and not route.sites
        and code.invariance(route, upload).holds_for(*upload.operands)
    ]
    if not routes or _is_refilled(code, source):
        return None
    if is_model and "cpu" in upload.function.calls_by_spelling:
        return None  # moved back and forth to share the device's memory
    return Hit(
        upload,
        "low" if is_model or _is_literal(source) else "medium",
        f"the same {'model' if is_model else 'data'} is moved to the device {every(routes[0])}",
        "move it once, before the loop",
        routes,
    )


def _is_literal(tensor: Op) -> bool:
    """`torch.tensor(0.0)`, or `torch.tensor([1.0] * n)`: a fresh start rather than data."""
    content = tensor.argument(0) if tensor.kind == Is.CALL else None
    return content is not None and content.kind in (Is.CONST, Is.BINARY, Is.LIST)


def _is_refilled(code: Code, tensor: Op) -> bool:
    changes = code.analysis.containers.changes(tensor)
    return any(change.kind == Is.SET_INDEX or change.method.endswith("_") for change in changes)

from __future__ import annotations

from collections.abc import Iterable, Iterator

from unstall.analysis.effects.changes import wholes
from unstall.analysis.effects.purity import Computes
from unstall.analysis.graphs import closure
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.expressions import callee_name, place, readers
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.values.lattice import Kind
from unstall.analysis.values.sizes import Size
from unstall.frameworks import arrays, tables
from unstall.frameworks.schema import names
from unstall.rules import bulk
from unstall.rules.context import (
    NOT_REPEATED,
    Code,
    Hit,
    Rating,
    Verdict,
    doubt,
    is_numeric,
    low,
    named,
)

_COPIERS = ("copy", "clone", "deepcopy", "array")
_MAKERS = names("zeros ones empty full eye zeros_like ones_like array tensor arange")
_CASTS = arrays.CASTS | {"type"}
_FRESH = (arrays.ELEMENTWISE - arrays.CASTS) | names(
    "stack concatenate vstack hstack cat dot matmul zeros ones astype array"
)
_SHARING = arrays.SHARE_MEMORY | names(
    "asarray expand_dims atleast_2d split chunk unbind zip enumerate"
)
_CHANGING = (Is.CALL, Is.BINARY, Is.SET_INDEX, Is.SET_ATTR)
_HOLDERS = (*Is.MERGES, Is.TUPLE, Is.LIST, Is.DICT, Is.STAR, Is.COMPREHENSION)


def candidates(code: Code) -> Iterable[Op]:
    for call in code.spelled(*_COPIERS):
        if is_numeric(call.function.module) and _original(call):
            yield call
    for function in code.mentioning(*_CASTS, beside=_MAKERS):
        for name in _CASTS.intersection(function.calls_by_spelling):
            casts = function.calls_by_spelling[name]
            yield from (it for it in casts if it.receiver and callee_name(it.receiver) in _MAKERS)


def _original(copy: Op) -> Op | None:
    original = copy.argument(0) or copy.receiver
    if (
        original is None
        or "copy" in copy.name
        or (callee_name(copy) == "array" and len(copy.args) > 2)
    ):
        return None
    return (
        None
        if original.kind in (Is.LIST, Is.TUPLE, Is.COMPREHENSION, Is.CONST, Is.DICT)
        else original
    )


def judge(code: Code, op: Op) -> Verdict:
    if op.method in _CASTS:
        return _judge_cast(code, op)
    original = _original(op)
    if original is None:
        return None
    # The questions that need no analysis come first: they settle most copies.
    views = list(closure([op], _views_of))
    is_fresh = _is_fresh(original) and code.value(original).kind in (Kind.ARRAY, Kind.TENSOR)
    if not is_fresh and (reason := _why_kept(op, original, views)):
        return reason
    if code.calls.targets(op) or not _holds_an_array(code, op, original):
        return "what it copies is not known to be an array or a table"
    if not is_fresh and (reason := _why_needed(code, op, original, views)):
        return reason
    if bulk.is_minor(code, original):
        return "it is small"
    size = code.sizes.of(original)
    routes = bulk.repeats(code, op, size)
    is_handed_on = any(_is_opaque(user, it) for it in views for user in it.users)
    is_known = code.forms.is_array(original) and (is_fresh or not is_handed_on)
    name = named(original, "the array")
    return Hit(
        op,
        _weigh(op, size, routes)
        if is_known
        else doubt("it may be no array yet, or other code may change it"),
        f"a new array is copied at once{bulk.how_often(routes)}"
        if is_fresh
        else f"{name} is copied, and neither it nor the copy is changed{bulk.how_often(routes)}",
        "use `asarray`, which does not copy an array"
        if callee_name(op) == "array"
        else "drop the copy",
        routes,
        bulk.origins(size, op),
    )


def _weigh(copy: Op, size: Size, routes: list[Route]) -> Rating:
    """One more pass over what was just read from a file is lost in that reading."""
    origin, loop = size.origin, routes[0].loop if routes else None
    is_read_before = origin and loop and origin.function is loop.function and not loop.holds(origin)
    if size.elements or (is_read_before and not routes[0].depth):
        return bulk.weigh(copy, size, routes)
    return low("the copy may cost little beside reading the data")


def _holds_an_array(code: Code, copy: Op, original: Op) -> bool:
    if callee_name(copy) == "array":
        if code.calls.name(copy) != "numpy.array":
            return False
        is_rebound = original.kind == Is.PARAM and copy.label == original.label
        return code.value(original).kind == Kind.ARRAY or (
            is_rebound and code.value(original).kind == Kind.UNKNOWN
        )
    if callee_name(copy) == "deepcopy" or not code.forms.is_array(copy):
        return code.forms.is_array(original)
    return True


def _is_fresh(original: Op) -> bool:
    """Nothing else has it, and it shares no memory."""
    is_arithmetic = original.kind == Is.BINARY and not original.name.endswith("=")
    is_computed = is_arithmetic or callee_name(original) in _FRESH
    return is_computed and len(readers(original)) == 1 and not original.label


def _views_of(op: Op) -> Iterator[Op]:
    """What may share its memory."""
    for user in op.users:
        is_part = (
            user.kind in (Is.INDEX, Is.ATTR, Is.ITERATE, Is.UNPACK) and user.args[0] == op.index
        )
        if is_part and not (user.kind == Is.ATTR and user.name in arrays.DESCRIPTIONS):
            is_method = user.kind == Is.ATTR and all(it.receiver is op for it in user.users)
            if not is_method:
                yield user
            elif user.name in _SHARING:
                yield from user.users
        elif (
            user.kind in _HOLDERS
            or callee_name(user) in _SHARING
            or (user.kind == Is.BINARY and op.kind in (Is.TUPLE, Is.LIST))
        ):
            yield user


def _is_opaque(user: Op, op: Op) -> bool:
    return (
        user.kind == Is.CALL
        and op in user.operands[1:]
        and callee_name(user) not in arrays.COMPUTING
    )


def _why_kept(copy: Op, original: Op, views: list[Op]) -> str:
    if not readers(copy) or copy.function.body.bindings.get(copy.label) == copy.index:
        return "it may be used where the analysis cannot follow"
    for view in views:
        for user in view.users:
            is_stored = user.kind in Is.STORES and view in (user.arg(0), user.arg(-1))
            if is_stored or user.kind in (Is.RETURN, Is.YIELD):
                return "it is changed, or handed out where it may be"
            if callee_name(user) in ("from_numpy", "as_tensor"):
                return "PyTorch takes only writable memory with positive strides"
            if user.kind == Is.BINARY and user.name.endswith("=") and user.arg(0) is view:
                return "it is changed"
            if _is_opaque(user, view) and not user.users:
                return "it is handed to code that may change or keep it"
            if user.kind == Is.ATTR and any(_is_unknown_method(it, view) for it in user.users):
                return "one of its methods may change it"
    if original.kind in (Is.ATTR, Is.INDEX, Is.NAME) and not _is_used_at_once(copy, views):
        return "the original may be changed by a call in between"
    return ""


def _why_needed(code: Code, copy: Op, original: Op, views: list[Op]) -> str:
    function, kept = copy.function, {place(it) for it in wholes(original)}

    def is_shared(op: Op) -> bool:
        return any(it in views or place(it) in kept for it in wholes(op))

    loops = function.loops_around(copy)
    for op in function.ops[loops[-1].region.start if loops else copy.index :]:
        is_given = op.kind in _CHANGING and any(map(is_shared, op.operands))
        if is_given and any(map(is_shared, code.changes.changed_by(op))):
            return "it, or the original, is changed"
    for view in views:
        if any(_is_opaque(it, view) and not _may_only_read(code, it, view) for it in view.users):
            return "it is handed to code that may change or keep it"
    return ""


def _may_only_read(code: Code, call: Op, view: Op) -> bool:
    if code.calls.targets(call):
        return code.purity.of(call) < Computes.MORE and view not in code.changes.exposed_by(call)
    return call.arg(0).kind == Is.PARAM


def _is_unknown_method(call: Op, view: Op) -> bool:
    is_reading = call.method in arrays.COMPUTING or call.method in tables.SIGNS_OF_A_TABLE
    return call.receiver is view and (not is_reading or "inplace" in call.name)


def _is_used_at_once(copy: Op, views: list[Op]) -> bool:
    last = max(user.index for it in views for user in it.users)
    between = copy.function.ops[copy.index + 1 : last]
    return all(callee_name(it) in arrays.COMPUTING for it in between if it.kind == Is.CALL)


def _judge_cast(code: Code, cast: Op) -> Verdict:
    made = cast.arg(0).arg(0)
    name = code.calls.name(made)
    if not name.startswith(("numpy.", "torch.")) or name.startswith("torch.Tensor."):
        return None
    uses = [it for it in readers(made) if it.kind != Is.SET_INDEX or it.args[0] != made.index]
    if "dtype" in made.name or len(uses) > 1 or "copy" in cast.name:
        return "it is made with a type already, or is used as it is too"
    is_float = callee_name(made) not in ("arange", "tensor", "full")
    if name.startswith("torch.") and cast.method == ("float" if is_float else "long"):
        return "it most likely has that type already, and then is not copied"
    size = code.sizes.of(made)
    if bulk.is_small(size):
        return "it is small"
    is_filled = len(readers(made)) > 1
    if not (
        routes := code.routes(cast, Level.UNKNOWN if is_filled else Level.ITEM)
    ) and not bulk.is_large(size, cast):
        return NOT_REPEATED
    return Hit(
        cast,
        bulk.weigh(cast, size, routes)
        if size.origin is made
        else low("the cast may be lost in the reading"),
        f"`{callee_name(made)}` makes an array of one type, which is then copied to another"
        + bulk.how_often(routes),
        f"pass `dtype=` to `{callee_name(made)}`",
        routes,
        bulk.origins(size, cast),
        facts={"made": name},
    )

"""What the rules about arrays and tables share: loops as places, and impact from size and heat."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from unstall.analysis.heat.guards import Guard
from unstall.analysis.heat.loops import Pace
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.expressions import callee_name, varying_in, words_of
from unstall.analysis.link.program import Function, Loop, Op
from unstall.analysis.lower.ir import In, Is
from unstall.analysis.values.sizes import Extent, Size
from unstall.analysis.words import Words
from unstall.frameworks import arrays
from unstall.rules.context import Code, Origin, Rating, every, low, medium

_MANY_ELEMENTS = 10_000
_COMPILERS = ("jit", "njit", "vectorize", "guvectorize", "script", "function", "compile", "kernel")


def varying(code: Code, loop: Loop) -> frozenset[int]:
    return code.once(_varying, loop)


def _varying(_: Code, loop: Loop) -> frozenset[int]:
    return varying_in(loop)


def loop_of(element: Op) -> Loop:
    return Loop(element.function, element.function.regions[element.region])


def span_of(loop: Loop) -> tuple[Op, Op]:
    """Where a finding on the whole loop starts and ends."""
    if loop.region.kind == In.COMPREHENSION:
        after = loop.function.ops[loop.region.end]
        if after.kind == Is.COMPREHENSION:
            return after, after
    placed = (it for it in loop.ops if it.kind not in (Is.CARRY, Is.PHI))
    return loop.subject, max(placed, key=lambda it: (it.end_line, it.end_column))


def may_be_many(code: Code, loop: Loop) -> bool:
    """Whether its rounds may be the items of some data."""
    if code.ranges.is_short(loop) or code.ranges.is_counted_short(loop):
        return False
    is_few = code.sizes.of_rounds(loop).extent <= Extent.SMALL
    return not is_few and code.loops.pace(loop) in (Pace.ITEM, Pace.STEP)


def is_compiled(function: Function) -> bool:
    """Numba, Triton and their like turn its loops into machine code."""
    scope: Function | None = function
    while scope and scope.closure:
        decorators = (callee_name(it) or it.spelling for it in scope.closure.operands)
        if any(name.endswith(_COMPILERS) for name in decorators):
            return True
        scope = scope.parent
    return function.mentions("prange")


def largest(code: Code, data: Iterable[Op]) -> Size:
    sizes = map(code.sizes.of, data)
    return max(sizes, key=lambda it: (it.extent, it.is_proved), default=Size(Extent.UNKNOWN))


def is_small(size: Size) -> bool:
    return size.extent <= Extent.FIXED


def is_large(size: Size, user: Op) -> bool:
    """A file that other code reads is one of many things that may reach a helper."""
    origin = size.origin
    if origin is None or origin.function.module is not user.function.module:
        return False
    if size.extent == Extent.FILE:
        is_array = origin.receiver is not None and origin.receiver.spelling in ("np", "numpy")
        return is_array or callee_name(origin) in arrays.DATA_READERS
    if size.extent == Extent.DATA:
        return callee_name(origin) not in arrays.LISTINGS
    return size.elements >= _MANY_ELEMENTS


def origins(size: Size, user: Op) -> list[Origin]:
    origin = size.origin if is_large(size, user) else None
    return [Origin(origin, "its size comes from here")] if origin else []


def is_hot(routes: Sequence[Route]) -> bool:
    """Whether the code shows that every one of many rounds comes this way."""
    return any(
        it.level >= Level.ITEM and it.is_proved and it.is_close and Guard.DATA not in it.guards
        for it in routes
    )


def weigh(op: Op, size: Size, routes: Sequence[Route], *, is_heavy: bool = False) -> Rating:
    """What `is_heavy` does for each element takes so long that the elements are heat enough."""
    if not is_large(size, op):
        return low("nothing shows that the data is large")
    if is_hot(routes):
        return medium("the data is large, and it is done again and again")
    if is_heavy:
        return medium("the data is large, and each of its elements is costly")
    return low("nothing shows that it is done often")


def how_often(routes: Sequence[Route]) -> str:
    """The end of a message, if anything is seen to repeat it."""
    return f", {every(routes[0])}" if routes and routes[0].level > Level.UNKNOWN else ""


def is_minor(code: Code, data: Op) -> bool:
    """A setting, a shape or the like, to go by its making or by its name."""
    if is_small(code.sizes.of(data)) or code.sizes.is_setting(data):
        return True
    return not code.sizes.is_long(data) and bool(words_of(data) & Words.SMALL)


def repeats(code: Code, op: Op, size: Size) -> list[Route]:
    """Heat cannot raise a finding on data of unknown size, so its callers are not searched."""
    return code.routes(op, Level.ITEM) if is_large(size, op) else []


def in_loop(code: Code, op: Op, loop: Loop) -> Route | None:
    """How this loop of its own function repeats it, if it does."""
    return next((it for it in code.heat.within(op) if it.loop == loop), None)

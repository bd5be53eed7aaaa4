"""What the two rules about waits share: where to look, and loops over a tensor's elements."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from unstall.analysis.effects.waits import FORMATTING, Wait, peeled
from unstall.analysis.graphs import closure
from unstall.analysis.link.program import Function, Loop, Op
from unstall.analysis.lower.ir import Is, Mark
from unstall.analysis.values.lattice import Kind
from unstall.analysis.values.sizes import Extent
from unstall.frameworks import arrays, python
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code

_TENSOR_HINTS = [Mark.HINTED + name for name in ("Tensor", "NDArray", "Array", "LongTensor")]
_REPEATS = (Mark.LOOP, Mark.COMPREHENSION)


def possible_waits(code: Code, *, in_loops: bool = False) -> Iterator[Op]:
    """Operations that may wait, picked by their spelling and by what their function mentions."""
    facts, beside = code.facts, _REPEATS if in_loops else ()
    reading = facts.spellings(Trait.READS_DEVICE)
    spellings = {*reading, *facts.spellings(Trait.WAITS_FOR_SHAPE), "float", "int", "bool"}
    spellings |= facts.spellings(Trait.WAITS_TO_CHECK)
    if "jax" in code.program.imported_roots:
        spellings |= {"array", "asarray"}
    for function in code.mentioning(*spellings, beside=beside):
        for spelling in (
            code.links.spellings(frozenset(spellings)) & function.calls_by_spelling.keys()
        ):
            yield from function.calls_by_spelling[spelling]
    wrappers = filter(code.waits.wrapped_by, code.mentioning(*reading, "float"))
    for wrapper in closure(wrappers, lambda it: _wrapping(code, it)):
        yield from (site.op for site in code.callers(wrapper))
    for function in code.mentioning("to", beside=beside):
        yield from (
            it
            for it in function.calls_by_spelling.get("to", ())
            if it.positional and it.arg(1).literal == "cpu"
        )

    backward = facts.spellings(Trait.BACKPROPAGATES)
    stepping = [
        *code.mentioning(*backward, "no_grad", "GradientTape"),
        *code.functions_named("training_step"),
    ]
    printing = code.mentioning(*python.PRINTERS, "info", "set_description", beside=[Mark.LOOP])
    for function in [*stepping, *printing]:
        yield from (it for it in function.ops if _is_formatting(it))
    tested = [Mark.TESTED + name for name in (*arrays.REDUCTIONS, *arrays.TRUTHS)]
    for function in [*stepping, *code.mentioning(*tested)]:
        yield from function.of_kind(Is.TEST)
    for function in [
        *stepping,
        *code.mentioning(*_TENSOR_HINTS, "cuda", "to", "argmax", beside=_REPEATS),
    ]:
        for loop in function.loops:
            yield from (it for it in function.inside(loop) if it.kind in (Is.TEST, Is.INDEX))
    for function in code.mentioning(
        Mark.MASK, *(Mark.KEYED + name for name in arrays.MASKS), beside=beside
    ):
        yield from (it for it in function.ops if it.kind in (Is.INDEX, Is.SET_INDEX))


def _wrapping(code: Code, wrapper: Function) -> Iterable[Function]:
    return filter(code.waits.wrapped_by, (site.op.function for site in code.callers(wrapper)))


def _is_formatting(op: Op) -> bool:
    is_printed = op.kind == Is.CALL and op.arg(0).spelling in python.PRINTERS
    return is_printed or op.kind == Is.FORMAT or (op.kind == Is.BINARY and op.name == "%")


def walked_by(code: Code, wait: Wait) -> tuple[Loop, Op] | None:
    """The loop that reads a tensor an element at a time, and that tensor."""
    loops, read = wait.op.function.loops_around(wait.op), peeled(wait.tensor)
    elements = map(peeled, read.operands) if read.kind == Is.COMPARE else [read]
    for whole in elements if loops and not wait.remedy else ():
        keys: list[Op] = []
        while whole.kind == Is.INDEX:
            keys.append(whole.arg(1))
            whole = whole.arg(0)
        for loop in loops:
            if walked := _iterated_tensor(code, loop, whole):
                return loop, walked
            is_counted = loop.subject in closure(keys, _parts_of_key)
            if (
                is_counted
                and (whole.kind == Is.CARRY or not loop.holds(whole))
                and _is_walked(code, whole, keys, wait)
            ):
                return loop, whole
    return None


def _parts_of_key(op: Op) -> list[Op]:
    return op.operands if op.kind in (Is.TUPLE, Is.BINARY, Is.UNPACK) else []


def _is_walked(code: Code, whole: Op, keys: list[Op], wait: Wait) -> bool:
    if wait.how == FORMATTING and all(code.value(key).kind != Kind.SCALAR for key in keys):
        return False  # a model's output object, printed field by field
    # Whether `x` is a tensor or a list of them, `x[i][j]` is an element of one.
    is_nested = len(keys) > 1 and all(key.kind in (Is.ITERATE, Is.UNPACK) for key in keys)
    value = code.value(whole)
    is_likely = wait.op.method == "item" and all(it.kind != Is.CONST for it in keys)
    if value.kind == Kind.UNKNOWN:
        return is_likely and any(
            code.value(it).kind == Kind.SCALAR or it.kind == Is.TUPLE for it in keys
        )
    return value.kind == Kind.TENSOR and (value.exact or is_nested or is_likely)


def _iterated_tensor(code: Code, loop: Loop, element: Op) -> Op | None:
    positions = []
    while element.kind == Is.UNPACK:
        positions.append(element.name)
        element = element.arg(0)
    if element is not loop.subject or element.kind != Is.ITERATE:
        return None
    iterable: Op | None = element.arg(0)
    while (
        iterable
        and positions
        and (name := code.calls.name(iterable)) in ("builtins.zip", "builtins.enumerate")
    ):
        position = positions.pop() - (name == "builtins.enumerate")
        iterable = iterable.argument(position) if position >= 0 else None
    value = code.value(iterable) if iterable else None
    return iterable if value and value.kind == Kind.TENSOR and value.exact else None


def has_few_rounds(code: Code, loop: Loop) -> bool:
    """The classes in a label map and the best of a ranking are few, however big the input."""

    def step(op: Op) -> list[Op]:
        if op.kind in (Is.INDEX, Is.UNPACK) or op.name in ("T", "shape"):
            return op.operands[:1]
        if op.receiver and op.method in (*arrays.VIEWS, "detach", "cpu", "tolist", "size"):
            return [op.receiver]
        if op.method.endswith("stack"):
            return op.positional[:1]
        return op.operands if op.kind == Is.PHI else []

    parts = closure(code.ranges.iterables(loop), step)
    is_distinct = any(op.method in ("unique", "topk") for op in parts)
    return is_distinct or code.sizes.of_rounds(loop).extent <= Extent.SMALL

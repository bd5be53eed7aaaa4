from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.graphs import closure
from unstall.analysis.heat.route import Level
from unstall.analysis.link.expressions import words_of
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.values.lattice import Kind
from unstall.analysis.words import Words
from unstall.frameworks import arrays
from unstall.frameworks.schema import Trait
from unstall.rules.context import NOT_REPEATED, Code, Hit, Verdict, every, low, medium


def candidates(code: Code) -> Iterable[Op]:
    for call in code.spelled("tensor", "as_tensor", "Tensor", "FloatTensor", "LongTensor"):
        if call.positional and call.arg(1).kind != Is.CONST:
            yield call


def judge(code: Code, op: Op) -> Verdict:
    if not (code.has(op, Trait.CONVERTS) and code.calls.name(op).startswith("torch.")):
        return None
    value = code.value(op.arg(1))
    if value.kind not in (Kind.LIST, Kind.TUPLE) or _is_told_apart(op.arg(1)):
        return "it is not known to be given a list"
    elements = [
        it for it in closure([op.arg(1)], lambda it: _put_in(code, it)) if it is not op.arg(1)
    ]
    certain = [element for element in elements if _is_array(code, element)]
    likely = [it for it in elements if _may_be_array(code, it)]
    if words_of(op.arg(1)) & Words.ARRAYS and all(
        code.value(it).kind == Kind.UNKNOWN for it in elements
    ):
        likely.append(op.arg(1))
    if not certain and not likely:
        return "the list's elements are not known to be arrays"
    routes = code.routes(op, Level.ITEM)
    is_grown = any(source.kind != Is.LIST or not source.args for source in value.sources)
    if not routes and not (certain and is_grown):
        return NOT_REPEATED
    return Hit(
        op,
        medium("arrays are converted again and again")
        if certain and routes and (is_grown or len(elements) > 1)
        else low("it runs once, or its elements may be plain lists"),
        "a list of arrays is converted one number at a time"
        + (f" {every(routes[0])}" if routes else ""),
        "stack the arrays first, with `np.array(...)` or `np.stack(...)`",
        routes,
        facts={"element": code.value(certain[0]).name if certain else ""},
    )


def _put_in(code: Code, op: Op) -> list[Op]:
    value = code.value(op)
    sources = value.sources if value.kind in (Kind.LIST, Kind.TUPLE) and not value.name else ()
    elements = (it for source in sources for it in code.values.containers.put_in(source))
    return [it for it in elements if not _is_told_apart(it)]


def _may_be_array(code: Code, element: Op) -> bool:
    kind = code.value(element).kind
    is_named_so = words_of(element) & Words.ARRAYS and not words_of(element) & Words.SMALL
    return kind in (Kind.UNKNOWN, Kind.ARRAY) and bool(_is_slice(element) or is_named_so)


def _is_told_apart(op: Op) -> bool:
    """A function that tests types takes each to a branch of its own."""
    return op.kind in (Is.PARAM, Is.PHI) and "isinstance" in op.function.calls_by_spelling


def _is_slice(op: Op) -> bool:
    if op.kind != Is.INDEX:
        return False
    key = op.arg(1)
    return any(part.kind == Is.SLICE for part in (key.operands if key.kind == Is.TUPLE else [key]))


def _is_array(code: Code, element: Op) -> bool:
    """NumPy's own scalars are as quick to convert as Python's."""
    if code.value(element).kind != Kind.ARRAY:
        return False
    for origin in code.flow.origins(element):
        while origin.kind == Is.BINARY or origin.method in ("astype", "copy"):
            origin = origin.receiver or origin.arg(0)
        if _is_slice(origin) or (
            origin.kind == Is.CALL and origin.arg(0).spelling in arrays.SHAPERS
        ):
            return True
    return False

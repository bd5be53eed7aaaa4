"""Matches the patterns of the twins against lowered code, where variables are seen through."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from unstall.analysis.link.expressions import is_alike, readers
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Is
from unstall.frameworks import patterns
from unstall.frameworks.patterns import Form, Match, Shape
from unstall.frameworks.twins import TWINS, Twin

_FORMS = {
    Is.ATTR: Form.ATTRIBUTE,
    Is.INDEX: Form.INDEX,
    Is.SET_INDEX: Form.STORE,
    Is.SLICE: Form.SLICE,
    **dict.fromkeys((Is.BINARY, Is.UNARY, Is.COMPARE), Form.OPERATOR),
}
_LATER = -1
"""The depth of a cue that changes its receiver, which a later statement then reads."""


class Spelling(NamedTuple):
    """One way to write a twin's slow form."""

    rank: int
    twin: Twin
    text: str
    depth: int
    """How far below its last statement its cue is called."""


Groups = Mapping[tuple[str, ...], list[Spelling]]
"""Spellings, by the names that code must mention to hold them."""


@cache
def by_cue(declared: tuple[Twin, ...]) -> Mapping[str, Groups]:
    """Each spelling's cue is one of its calls: the longest name is most often the rarest."""
    found = defaultdict[str, defaultdict[tuple[str, ...], list[Spelling]]](
        lambda: defaultdict(list)
    )
    texts = ((twin, text) for twin in (*declared, *TWINS) for text in twin.spellings)
    for rank, (twin, text) in enumerate(texts):
        called = dict(_calls_in(patterns.parse(text)[-1]))
        if not (called or twin.cues):
            called = {name: _LATER for name, _ in _calls_in(patterns.parse(text)[0])}
        for cue in twin.cues or [max(called, key=len)]:
            others = tuple(sorted({*patterns.spellings(text)} - {cue}))
            found[cue][others].append(Spelling(rank, twin, text, called.get(cue, 0)))
    return found


def _calls_in(pattern: Shape, depth: int = 0) -> Iterator[tuple[str, int]]:
    if pattern.form == Form.CALL and pattern.parts[0].form in (Form.NAME, Form.ATTRIBUTE):
        yield pattern.parts[0].name.rpartition(".")[2], depth
    for part in (*pattern.parts, *pattern.keywords.values()):
        yield from _calls_in(part, depth + 1)


def shape_of(op: Op) -> Shape:
    kind = op.kind
    if kind == Is.CALL:
        if any(it.kind == Is.STAR for it in op.operands):
            return Shape(Form.OTHER)
        return Shape(Form.CALL, None, [op.arg(0), *op.positional], op.keywords)
    if kind in _FORMS:
        return Shape(_FORMS[kind], op.name, op.operands)
    if kind == Is.UNPACK:
        return Shape(Form.INDEX, None, [op.arg(0), replace(op, kind=Is.CONST, args=())])
    if kind in (Is.TUPLE, Is.LIST):
        return Shape(Form.TUPLE if kind == Is.TUPLE else Form.LIST, None, op.operands)
    if kind == Is.CONST or (kind == Is.OPAQUE and op.name):
        return Shape(Form.LITERAL, op.name if kind == Is.CONST else ...)
    return Shape(Form.NAME if kind in (Is.NAME, Is.IMPORT) else Form.OTHER)


def ends(calls: Sequence[Op], spelling: Spelling) -> Sequence[Op]:
    """The operations at which it can end, given the calls of its cue in one function."""
    if spelling.twin.cues:
        return calls[0].function.of_kind(Is.SET_INDEX)
    if spelling.depth == _LATER:
        return [user for call in calls if call.receiver for user in call.receiver.users]
    for _ in range(spelling.depth):
        calls = [user for op in calls for user in op.users]
    return calls


def matches(spelling: Spelling, end: Op) -> Iterator[Match[Op]]:
    *earlier, last = patterns.parse(spelling.text)
    match = Match(shape_of, is_alike)
    if not match.take(last, end):
        return
    if not earlier:
        yield match
        return
    function = end.function
    for call in function.calls:
        if call.index < end.index and function.regions[call.region].holds(end):
            both = Match(shape_of, is_alike)
            if both.take(earlier[0], call) and both.take(last, end):
                yield both


def is_needed_whole(spelling: Spelling, match: Match[Op]) -> bool:
    """Whether other code reads what a step gives, so that the twin could not replace it."""
    steps = set(match.steps)
    if ";" in spelling.text:
        changed, first = match.bound.get("LIST"), min(it.index for it in steps)
        if changed is None:
            return False
        is_own = changed.kind in (Is.LIST, Is.COMPREHENSION, Is.CALL)
        return not is_own or any(it.index > first and it not in steps for it in readers(changed))
    for step in match.steps[1:]:
        for user in readers(step):
            if not (user in steps or _is_cut_alike(user, match)):
                return True
    return False


def _is_cut_alike(user: Op, match: Match[Op]) -> bool:
    """`values[:k]` beside `indices[:k]`, of one sort."""
    end = match.steps[0]
    cuts = readers(user) if user.kind in (Is.UNPACK, Is.ATTR) else [user]
    return (
        end.kind == Is.INDEX
        and bool(cuts)
        and all(it.kind == Is.INDEX and is_alike(it.arg(1), end.arg(1)) for it in cuts)
    )

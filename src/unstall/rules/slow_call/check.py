from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from unstall.analysis.heat.route import Level
from unstall.analysis.link.expressions import callee_name
from unstall.analysis.link.program import Function, Op
from unstall.analysis.lower.ir import Is
from unstall.analysis.values.lattice import Kind
from unstall.analysis.values.sizes import Size
from unstall.frameworks import patterns
from unstall.frameworks.patterns import Match
from unstall.rules import bulk
from unstall.rules.context import NOT_REPEATED, Code, Hit, Verdict, doubt, low, medium
from unstall.rules.slow_call import matching
from unstall.rules.slow_call.matching import Spelling

_NEARBY = 3
"""Lines. A finding spans a slow form whose statements are so close, and `run` times them all."""
_MODULES = (Kind.EXTERNAL, Kind.MODULE)
_Found = tuple[Spelling, Match[Op]]


def candidates(code: Code) -> Iterable[Op]:
    cues, groups = code.once(_cues), matching.by_cue(code.facts.twins)
    for name, function in code.mentions(cues):
        for cue in cues.get(name, ()):
            if any(all(map(function.mentions, others)) for others in groups[cue]):
                yield from _found_in(code, function, cue)


def _cues(code: Code) -> Mapping[str, list[str]]:
    """For each name in the project, the cues that it can stand for."""
    cues = defaultdict(list)
    for cue in matching.by_cue(code.facts.twins):
        for name in code.program.spellings([cue]):
            cues[name].append(cue)
    return cues


def _found_in(code: Code, function: Function, cue: str) -> Mapping[Op, list[_Found]]:
    """By structure alone."""
    found = defaultdict(list)
    names = code.links.spellings(frozenset([cue]))
    calls = [it for name in sorted(names) for it in function.calls_by_spelling.get(name, ())]
    for others, spellings in matching.by_cue(code.facts.twins)[cue].items() if calls else ():
        for spelling in spellings if all(map(function.mentions, others)) else ():
            is_builtin = spelling.text.startswith(f"{cue}(")
            own = [it for it in calls if not it.method] if is_builtin else calls
            for end in matching.ends(own, spelling):
                for match in matching.matches(spelling, end):
                    found[end].append((spelling, match))
    return found


def judge(code: Code, op: Op) -> Verdict:
    verdict: Verdict = None
    for spelling, match in code.once(_all_found_in, op.function)[op]:
        if all(_is_named(code, node, name) for node, name in match.named):
            verdict = _judge_match(code, op, spelling, match)
            if isinstance(verdict, Hit):
                break
    return verdict


def _all_found_in(code: Code, function: Function) -> Mapping[Op, list[_Found]]:
    """In the order of the table."""
    cues, found = code.once(_cues), defaultdict[Op, list[_Found]](list)
    for cue in {it for name in function.calls_by_spelling for it in cues.get(name, ())}:
        for end, matches in _found_in(code, function, cue).items():
            found[end] = sorted([*found[end], *matches], key=lambda it: it[0].rank)
    return found


def _is_named(code: Code, op: Op, name: str) -> bool:
    value = code.value(op)
    if value.kind == Kind.EXTERNAL:
        return value.name == name
    return any(it.qualified_name == name for it in value.functions or value.classes)


def _judge_match(code: Code, op: Op, spelling: Spelling, match: Match[Op]) -> Verdict:
    twin, given = spelling.twin, list(match.bound.values())
    types = [_has_type(code, node, kind) for node, kind in match.typed]
    if False in types or any(_is_module(code, it) for it in match.steps if it.receiver in given):
        return "what it is given is not known to have a type for which the twin is faster"
    if matching.is_needed_whole(spelling, match):
        return "other code needs the whole of what it computes"
    if bulk.is_compiled(op.function):
        return "a compiler turns it into machine code"
    if twin.is_overhead and not all(map(op.function.loops_around, match.steps)):
        return NOT_REPEATED
    if op.kind == Is.INDEX and any(map(_is_fixed_slice, given)):
        return "it picks a part of a matrix that is most likely small"
    size = _size(code, match)
    if twin.is_common and not bulk.is_large(size, op):
        return "nothing shows that the data is large"
    needs_heat = twin.is_overhead or twin in code.facts.twins
    routes = code.routes(op, Level.ITEM) if needs_heat else bulk.repeats(code, op, size)
    if twin.is_overhead and not any(it.loop and not it.depth for it in routes):
        return NOT_REPEATED
    if twin in code.facts.twins:
        rating = medium("the settings declare it") if routes else low(NOT_REPEATED)
    elif None in types:
        rating = doubt("its type is not known, and decides whether the twin is faster")
    elif bulk.is_small(size) and not twin.is_overhead:
        return "the data is small"
    else:
        rating = bulk.weigh(op, size, routes, is_heavy=twin.is_heavy)
    words = {name: _word_for(it) for name, it in match.bound.items()}
    is_exact = spelling.text == twin.slow
    first = min(match.steps, key=lambda it: (it.line, it.column, -it.index), default=op)
    is_one_statement = first.statement == op.statement
    return Hit(
        op if is_one_statement and op.kind != Is.UNPACK else first,
        rating,
        f"`{patterns.worded(spelling.text, words)}` {twin.what}{bulk.how_often(routes)}",
        twin.remedy(spelling.text, words),
        routes,
        bulk.origins(size, op),
        facts={"slow": twin.slow, "fast": twin.fast, "safety": twin.fix}
        | ({} if is_one_statement else {"is_spread": "yes"})
        if is_exact and twin.fix and all(_has_methods(code, *it) for it in match.typed)
        else {},
        cause=twin.cause,
        last=op if 0 < op.end_line - first.line <= _NEARBY and op.kind != Is.UNPACK else None,
    )


def _size(code: Code, match: Match[Op]) -> Size:
    """`N` is a number of elements. `K`, the number kept, and the keys say nothing of the data."""
    if "N" in match.bound:
        return code.sizes.counted(match.bound["N"])
    if "SPARSE" in match.bound:
        loops = match.steps[0].function.loops_around(match.steps[0])
        return bulk.largest(code, (it.subject.arg(0) for it in loops if it.subject.args))
    data = (op for name, op in match.bound.items() if name not in ("K", "I", "J", "C", "F", "P"))
    return bulk.largest(code, (it for it in data if it.kind != Is.CONST))


def _is_fixed_slice(op: Op) -> bool:
    return op.kind == Is.SLICE and all(it.kind == Is.CONST for it in op.operands)


def _is_module(code: Code, call: Op) -> bool:
    owner = call.arg(0).arg(0)
    return owner.kind in (Is.NAME, Is.IMPORT) and code.value(owner).kind in _MODULES


def _has_type(code: Code, op: Op, kind: str) -> bool | None:
    """None where it is unknown, and the pattern is telling without it."""
    if op.kind in (Is.COMPREHENSION, Is.CONST, Is.TUPLE) and kind not in ("LIST", "NUMBER"):
        return False
    if kind == "ARRAY":
        is_whole_table = op.kind not in (Is.INDEX, Is.ATTR, Is.BINARY) and code.forms.is_table(op)
        return op.kind == Is.COMPARE or (code.forms.has_elements(op) and not is_whole_table)
    if kind == "TABLE":
        return code.forms.is_table(op)
    if kind == "SPARSE":
        return code.forms.is_sparse(op)
    value = code.value(op)
    if kind == "VECTORIZER":
        if value.kind in (Kind.UNKNOWN, Kind.CONFLICT):
            return None
        names = code.values.types.of(value)
        return any(fnmatchcase(it, wanted) for it in names for wanted in patterns.TYPES[kind])
    if kind == "TENSOR":
        return value.name == "torch.Tensor" or _is_sorted_as_tensor(op)
    return value.kind == {"LIST": Kind.LIST, "NUMBER": Kind.SCALAR}[kind]


def _has_methods(code: Code, op: Op, kind: str) -> bool:
    """TensorFlow's tensors have no `sum`, and what only looks like an array may have none."""
    return kind != "ARRAY" or code.value(op).name in (Kind.ARRAY, "torch.Tensor", "jax.Array")


def _is_sorted_as_tensor(op: Op) -> bool:
    calls = (call for user in op.users for call in user.users if callee_name(call).endswith("sort"))
    return any(not {"dim", "descending"}.isdisjoint(call.name) for call in calls)


def _word_for(op: Op) -> str:
    return repr(op.name) if op.kind == Is.CONST else op.spelling.lstrip("*")

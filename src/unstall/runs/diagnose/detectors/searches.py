"""A long container that is walked to reach one item."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence

from unstall.frameworks.slow_calls import ARRAYS
from unstall.runs.diagnose import syntax
from unstall.runs.diagnose.diagnosis import LIKELY_SHARE, Diagnosis, brief, described
from unstall.runs.diagnose.line import Line
from unstall.runs.diagnose.profile import Profile
from unstall.runs.diagnose.samples import Sample, matches
from unstall.runs.diagnose.source_lines import Loop
from unstall.runs.traces.looks import Operand

LONG = 100
VERY_LONG = 1000
FEWEST_RUNS = 20
_SEQUENCES = ("list", "tuple", "collections.deque", "numpy.ndarray", "torch.Tensor")
_UNHASHED_VIEWS = ("values", "list", "tolist", "unique", "to_numpy", "sorted")
_WALKING_METHODS = {
    "index": "map each item to its position in a dictionary, once",
    "count": "count all the items once, with `collections.Counter`",
    "remove": "keep the items in a set or a dictionary, or swap the item with the last and pop it",
}
_SELECTING_METHODS = ("isin", "query", "contains", "startswith", "eq", "in1d")
_FILTERED_SELECT = re.compile(r"\s*(select|update|delete)\b.*\bwhere\b", re.IGNORECASE | re.DOTALL)
_USE_AN_INDEX = "group the rows by that key once (`groupby`, `set_index`, a sort or a dictionary)"


def detect(profile: Profile) -> Iterator[Diagnosis]:
    for line in profile.heavy_lines:
        if line.runs >= FEWEST_RUNS or line.is_comprehension:
            tests = (_membership, _walking_call, _mask, _query)
            found = (test(line, node) for test in tests for node in line.expressions)
            yield from [it for it in found if it is not None][:1]
    for loop in profile.heavy_loops:
        yield from _scan(profile, loop)


def _searched(
    line: Line, node: ast.expr, what: ast.expr, held: Operand, remedy: str, verb: str = "searched"
) -> Diagnosis:
    how_often = "for each item" if line.is_comprehension else line.how_often
    evidence = f"{syntax.quoted(what)} is {described(held)}, {verb} {how_often}"
    return Diagnosis("linear-search", line.stack, line.samples, evidence, remedy, node)


def _is_a(operand: Operand, types: Sequence[str]) -> bool:
    return any(matches(it, types) for it in operand.types)


def _membership(line: Line, node: ast.expr) -> Diagnosis | None:
    if not isinstance(node, ast.Compare) or not isinstance(node.ops[0], ast.In | ast.NotIn):
        return None
    right = node.comparators[0]
    remedy = "make a set of it once, and test against that"
    held = line.operand(right)
    if held is not None:
        is_walked = _is_a(held, _SEQUENCES) and held.count >= LONG
        return _searched(line, node, right, held, remedy) if is_walked else None
    view = syntax.callee_of(right) if isinstance(right, ast.Call) else getattr(right, "attr", "")
    largest = line.largest_in(right)
    if view in _UNHASHED_VIEWS and largest and largest[1].count >= LONG:
        return _searched(line, node, ast.parse(largest[0], mode="eval").body, largest[1], remedy)
    if largest and (item := largest[1].item) and isinstance(right, ast.Subscript):
        is_walked = _is_a(item, _SEQUENCES) and item.count >= LONG
        return _searched(line, node, right, item, remedy) if is_walked else None
    return None


def _walking_call(line: Line, node: ast.expr) -> Diagnosis | None:
    if isinstance(node, ast.Subscript):
        held = line.operand(node.value)
        if held and _is_a(held, ("collections.deque",)) and held.count >= 10 * VERY_LONG:
            remedy = "keep the items in a list that is overwritten in a ring"
            return _searched(line, node, node.value, held, remedy, "walked to a position")
    if not isinstance(node, ast.Call):
        return None
    method = syntax.callee_of(node)
    subject = getattr(node.func, "value", None)
    if line.is_call_of(node, ("builtins.min", "builtins.max", "random.sample", "random.choice*")):
        subject = next(iter(node.args), None)
    held = line.operand(subject)
    if subject is None or held is None or held.length is None or held.length < LONG:
        return None
    if method in _WALKING_METHODS and _is_a(held, _SEQUENCES):
        return _searched(line, node, subject, held, _WALKING_METHODS[method])
    if not line.takes_most(node) or held.length < VERY_LONG:
        return None
    is_at_front = bool(node.args) and getattr(node.args[0], "value", None) == 0
    if method in ("pop", "insert") and is_at_front and _is_a(held, ("list",)):
        return _searched(line, node, subject, held, "use a `collections.deque`", "shifted whole")
    if method in ("min", "max"):
        return _searched(line, node, subject, held, "keep the candidates in a heap (`heapq`)")
    if _is_a(held, ("collections.deque",)) and method.startswith(("sample", "choice")):
        remedy = "keep the items in a list that is overwritten in a ring"
        return _searched(line, node, subject, held, remedy, "walked to each position drawn,")
    return None


def _mask(line: Line, node: ast.expr) -> Diagnosis | None:
    """`table[table.key == key]`, where the table stays and the key moves."""
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq):
        sides = [node.left, node.comparators[0]]
    elif isinstance(node, ast.Call) and syntax.callee_of(node) in _SELECTING_METHODS and node.args:
        subject = getattr(node.func, "value", node.func)
        sides = node.args[:2] if line.tree.qualified(node.func) else [subject, node.args[0]]
    else:
        return None
    sized = [(line.largest_in(side), side) for side in sides]
    long = [it for it, _ in sized if it and it[1].count >= VERY_LONG and _is_a(it[1], ARRAYS)]
    keys = [side for it, side in sized if not it or it[1].count < VERY_LONG]
    if len(long) != 1 or not any(syntax.names_in(it) for it in keys):
        return None
    text, held = long[0]
    name = line.names[text]
    selecting = _selections(line, node)
    varied = (it for key in keys for _, it in line.operands_in(key))
    has_few_keys = all(
        it.seen >= 12 and it.distinct < min(FEWEST_RUNS, 0.6 * it.seen) for it in varied
    )
    if name.changes > name.seen / 2 or selecting is None or (has_few_keys and line.names):
        return None
    if all(_takes_few_values(line, it) for it in keys):
        return None
    how_often = "for each key" if line.is_comprehension else f"for one key, {line.how_often}"
    evidence = f"`{text}` is {described(held)}, and all of it is compared {how_often}"
    return Diagnosis(
        "linear-search", line.stack, selecting, evidence, _USE_AN_INDEX, node, LIKELY_SHARE
    )


def _takes_few_values(line: Line, key: ast.expr) -> bool:
    """As the variable of a loop over a dozen classes does, however seldom it was looked at."""
    for loop in line.tree.loops(line.place.line):
        walked = syntax.iterable_of(loop)
        if walked and getattr(key, "id", "") in syntax.targets_of(loop):
            is_range = isinstance(walked, ast.Call) and syntax.callee_of(walked) == "range"
            ends = [getattr(it, "value", None) for it in getattr(walked, "args", ())]
            if is_range and len(ends) == 1 and isinstance(ends[0], int):
                return ends[0] < FEWEST_RUNS
            held = line.line_at(line.place._replace(line=loop.lineno)).operand(walked)
            return held is not None and 0 < held.rows < FEWEST_RUNS
    return False


def _selections(line: Line, mask: ast.expr) -> list[Sample] | None:
    """The time of the mask, and of the lines that select with it. None if it selects nothing."""
    if syntax.callee_of(mask) == "query" if isinstance(mask, ast.Call) else False:
        return line.samples
    outer = list(line.tree.ancestors(mask))
    names = (syntax.callee_of(it) for it in outer if isinstance(it, ast.Call))
    selectors = ("where", "nonzero", "flatnonzero", "argwhere", "argmax", "any", "sum")
    if any(isinstance(it, ast.Subscript) for it in outer) or any(it in selectors for it in names):
        return line.samples
    target = getattr(line.statement, "targets", [None])[0]
    if not isinstance(target, ast.Name):
        return None
    indexes = (it for it in ast.walk(line.tree.scope(mask)) if isinstance(it, ast.Subscript))
    users = {it.lineno for it in indexes if target.id in (n.id for n in syntax.names_in(it.slice))}
    lines = (line.line_at(line.place._replace(line=number)) for number in users)
    return [*line.samples, *(sample for it in lines for sample in it.samples)] if users else None


def _query(line: Line, node: ast.expr) -> Diagnosis | None:
    if not isinstance(node, ast.Call) or syntax.callee_of(node) != "execute" or not node.args:
        return None
    texts = (it.value for it in ast.walk(node.args[0]) if isinstance(it, ast.Constant))
    each = line.seconds / line.runs
    is_filtered = _FILTERED_SELECT.match(" ".join(map(str, texts))) is not None
    if not is_filtered or each < 0.0002 or line.idle_share > 0.5:
        return None
    evidence = f"this query keeps the processor busy for {brief(each)}, {line.how_often}"
    remedy = "give the columns in its `WHERE` an index; `EXPLAIN` shows whether it scans the table"
    return Diagnosis(
        "linear-search", line.stack, line.samples, evidence, remedy, node, LIKELY_SHARE
    )


def _scan(profile: Profile, loop: Loop) -> Iterator[Diagnosis]:
    """A loop that only looks for matching items, inside another that supplies the key."""
    node, head = loop.node, profile.line(loop.place)
    walked = syntax.iterable_of(node)
    if isinstance(node, syntax.COMPREHENSIONS):
        tests = node.generators[-1].ifs or [getattr(node, "elt", node)]
        walked = node.generators[-1].iter
    else:
        body = [it for it in getattr(node, "body", ()) if not isinstance(it, ast.Assign)]
        tests = [it.test for it in body if isinstance(it, ast.If) and len(body) == 1]
    largest = head.largest_in(walked) if walked else None
    own = syntax.targets_of(node)
    samples = profile.in_loop(loop)
    is_repeated = len(list(profile.sources.loops(head.stack_for(samples)))) > 1
    if not largest or largest[1].rows < LONG or not (is_repeated or head.is_called_by_a_library):
        return
    for test in (it for it in syntax.within(tests) if isinstance(it, ast.Compare)):
        names = {it.id for it in syntax.names_in(test)}
        is_match = isinstance(test.ops[0], ast.Eq) or len(test.ops) == 2
        if is_match and names - own and len(names) > 1:
            yield Diagnosis(
                "linear-search",
                head.stack_for(samples),
                samples,
                f"`{largest[0]}` is {described(largest[1])}, walked each time to find where "
                + syntax.quoted(test),
                "index it by that key in a dictionary, once; for ranges, use `bisect`",
                node if isinstance(node, ast.expr) else walked,
                LIKELY_SHARE,
            )
            return

"""A loop whose time is the fixed cost of many small calls."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from unstall.frameworks import slow_calls
from unstall.frameworks.phases import Phase
from unstall.probe import kinds
from unstall.runs.diagnose import syntax
from unstall.runs.diagnose.diagnosis import BROAD_SHARE, Diagnosis, brief
from unstall.runs.diagnose.evidence import Evidence
from unstall.runs.diagnose.line import Line
from unstall.runs.diagnose.phases import TRAINING
from unstall.runs.diagnose.profile import Profile
from unstall.runs.diagnose.samples import Sample, heaviest_stack, matches, seconds_of
from unstall.runs.diagnose.source_lines import Loop
from unstall.runs.traces import totals

FEWEST_ROUNDS = 200
SMALL_CALL = 60e-6
"""Below this, a line's time is mostly the cost of calling, whatever the data."""
TINY_ARRAY = 1024
WHOLE_ARRAY = 128
TINY_OPERATION = 50e-6
"""The most that one operation on arrays of up to so many elements can spend on calling."""
BUSY_PYTHON = 90_000
"""Calls of a library's Python functions per second, at which little else can be running."""
LARGE_CALL = 2e-3
SMALL_SAMPLE = 50e-6
HARD_TO_BATCH_SHARE = 0.55
"""The least share for plain Python, and for rounds that need the last one's result."""
_ARITHMETIC = (ast.Mult, ast.Div, ast.Pow, ast.Sub)
_ARRAYS = (*slow_calls.ARRAYS, "scipy.sparse.*", "numpy.*[0-9]")
_ARRAY_MODULES = ("numpy.*", "torch.*", "jax.*", "scipy.*", "pandas.*", "tensorflow.*", "sklearn.*")


def detect(profile: Profile) -> Iterator[Diagnosis]:
    yield from _loaders(profile)
    yield from filter(None, map(_single_rows, profile.calling_lines))
    found = [it for loop in profile.heavy_loops if (it := _small_calls(profile, loop))]
    found = [it for it in found if profile.share(it.samples) >= it.least_share] or found
    # Of nested loops that explain the same time, the innermost is the one to replace.
    yield from sorted(found, key=lambda it: (-round(profile.share(it.samples), 1), len(it.samples)))


def _loaders(profile: Profile) -> Iterator[Diagnosis]:
    for total in totals.by_line(totals.sites_of(profile.trace, [kinds.DATA])).values():
        batch = total.detail.batch_size or 0
        each = total.seconds / max(total.calls * batch, 1)
        if batch < 32 or total.detail.workers or each > SMALL_SAMPLE:
            continue
        line = profile.line(total.place)
        yield Diagnosis(
            "per-item-work",
            total.stack,
            [it for it in line.under if profile.phases.of(it) is Phase.INPUT],
            f"the loader fetches the {batch:,} samples of a batch one by one, at {brief(each)} "
            "each, and stacks them again",
            "index the tensors with a whole batch: `sampler=BatchSampler(...)` with "
            "`batch_size=None`, or `__getitems__`",
            least_share=BROAD_SHARE,
        )


def _single_rows(line: Line) -> Diagnosis | None:
    """A model, or a matrix, that is given one row at a time."""
    profile = line.profile
    loop = profile.sources.nearest_loop(line.stack)
    if loop is None or line.runs < slow_calls.MANY or _trains(profile, loop) or _is_serial(loop):
        return None
    inputs = [
        it
        for p in profile.trace.leaders
        for it in p.looks.inputs
        if it.stack[0][:2] == line.place[:2]
    ]
    node = line.heaviest
    rows = [it.value for _, it in line.operands_in(node) if it.value.shape] if node else []
    if inputs and all(it.most_rows == 1 for it in inputs):
        subject = "the model"
    elif node and _is_prediction_of_one(line, node):
        subject = syntax.quoted(getattr(node, "func", node))
    elif node and _is_product(line, node) and sorted(len(it.shape or ()) for it in rows) == [1, 2]:
        subject = "the matrix product"
    else:
        return None
    return Diagnosis(
        "per-item-work",
        line.stack,
        line.under,
        f"{subject} is given one row at a time, {line.how_often}",
        "gather the rows, and pass many at once",
        node,
        BROAD_SHARE if subject.endswith("product") else 0.25,
    )


def _is_product(line: Line, node: ast.expr) -> bool:
    is_operator = isinstance(getattr(node, "op", None), ast.MatMult)
    return is_operator or line.is_call_of(node, slow_calls.PRODUCTS)


def _is_prediction_of_one(line: Line, node: ast.expr) -> bool:
    if not isinstance(node, ast.Call) or not line.is_call_of(node, slow_calls.PREDICTIONS):
        return False
    given = next(iter(node.args), None)
    held = line.operand(given)
    if held is not None:
        return held.type == "str" or held.rows == 1 or len(held.shape or ()) == 1
    text = ast.unparse(given) if given else ""
    wraps_one = any(
        isinstance(it, ast.List) and len(it.elts) == 1 for it in ast.walk(given or node)
    )
    return wraps_one or any(it in text for it in ("reshape(1,", "None", "newaxis", "+ 1]"))


def _small_calls(profile: Profile, loop: Loop) -> Diagnosis | None:
    samples = profile.in_loop(loop)
    lines = {profile.line(it.stack[0]) for it in samples}
    small = [it for it in lines if _is_overhead(it)]
    keys = {it.place[:2] for it in small}
    overhead = [it for it in samples if it.line in keys]
    if seconds_of(overhead) < 0.7 * seconds_of(samples) or _trains(profile, loop):
        return None
    heaviest = max(small, key=lambda it: it.seconds, default=None)
    if heaviest is None or heaviest.runs < FEWEST_ROUNDS or _steps_whole_arrays(loop, lines):
        return None
    on_arrays = seconds_of(it for it in overhead if _works_on_arrays(profile.line(it.stack[0])))
    is_plain = on_arrays < seconds_of(overhead) / 2
    if (
        is_plain
        and seconds_of(it for it in overhead if _is_arithmetic(profile.line(it.stack[0])))
        < seconds_of(overhead) / 2
    ):
        return None  # Text and records have no bulk form.
    inner = heaviest_stack(overhead)
    stack = inner[next((n for n, it in enumerate(inner) if loop.holds(it)), 0) :]
    line = profile.line(stack[0])
    code = syntax.quoted(heaviest.heaviest) if heaviest.heaviest else "its heaviest line"
    return Diagnosis(
        "per-item-work",
        stack,
        overhead + _their_backward_pass(profile, small, overhead),
        f"the loop works on one item at a time: {code} runs {heaviest.how_often}",
        _remedy(small, is_plain),
        line.heaviest,
        HARD_TO_BATCH_SHARE if is_plain or _is_serial(loop) else BROAD_SHARE,
        profile.sources.origin(inner[0], "most of its time is here") if inner != stack else (),
    )


def _steps_whole_arrays(loop: Loop, lines: set[Line]) -> bool:
    """A simulation or a solver, whose rounds can be neither joined nor made wider."""
    carried = syntax.carried_by(loop.node)
    own = (it for it in lines if loop.holds(it.place))
    used_whole = (
        line.operand(node)
        for line in own
        for node in line.expressions
        if getattr(node, "id", "") in carried
        and not isinstance(line.tree.parent(node), ast.Subscript | ast.Attribute)
    )
    return any(it and it.shape and it.count >= WHOLE_ARRAY for it in used_whole)


def _their_backward_pass(
    profile: Profile, lines: list[Line], overhead: list[Sample]
) -> list[Sample]:
    """Each small operation is paid for again there."""
    has_graph = any(it.value.has_graph for line in lines for it in line.names.values())
    forward = profile.in_phase(Phase.FORWARD) + profile.in_phase(Phase.OTHER)
    is_most = seconds_of(overhead) > 0.7 * seconds_of(forward)
    return profile.in_phase(Phase.BACKWARD) if has_graph and is_most else []


def _is_overhead(line: Line) -> bool:
    if line.idle_share > 0.5:
        return False
    each = line.mean_seconds
    small = max(SMALL_CALL, TINY_OPERATION * _tiny_operations(line))
    is_small = line.share < 0.05 if each is None else each < small
    largest = LARGE_CALL * (4 if line.runs >= 4 * FEWEST_ROUNDS else 1)
    return is_small or (line.library_calls_per_second > BUSY_PYTHON and (each or 0) < largest)


def _tiny_operations(line: Line) -> int:
    arrays = [it.value for it in line.names.values() if it.value.shape is not None]
    if not arrays or any(it.count > TINY_ARRAY for it in arrays):
        return 0
    return sum(isinstance(it, ast.Call | ast.BinOp | ast.Subscript) for it in line.expressions)


def _works_on_arrays(line: Line) -> bool:
    loop = [it for it in line.expressions if isinstance(it, syntax.COMPREHENSIONS)][:1]
    once = [it.generators[0].iter for it in loop]
    each_round = set(syntax.within(loop) if loop else line.expressions) - set(syntax.within(once))
    walked = (line.operand(it) for it in once)
    held = (*filter(None, walked), *filter(None, map(line.operand, each_round)))
    is_given = any(matches(name, _ARRAYS) for it in held for name in it.types)
    is_called = any(line.is_call_of(it, _ARRAY_MODULES) for it in each_round)
    return is_given or is_called or line.share_in(_ARRAY_MODULES) > 0.5


def _is_arithmetic(line: Line) -> bool:
    has_numbers = any(it.value.type in ("float", "int") for it in line.names.values())
    nodes = (line.statement, *line.expressions)
    computes = any(isinstance(getattr(it, "op", None), _ARITHMETIC) for it in nodes)
    return (has_numbers and computes) or line.has_call_of(["math.*", "random.*"])


def _remedy(lines: list[Line], is_plain: bool) -> str:
    types = {it.value.type.partition(".")[0] for line in lines for it in line.names.values()}
    if is_plain:
        return "do it for all the items at once, with arrays or a library's bulk call"
    if "pandas" in types:
        return "work on whole columns, or take them out with `to_numpy()` before the loop"
    if types & {"jaxlib", "tensorflow"}:
        return "work on the whole array (`vmap`), or bring it to NumPy once, before the loop"
    return "replace the loop with operations on whole arrays"


def _trains(profile: Evidence, loop: Loop) -> bool:
    samples = profile.in_loop(loop)
    training = seconds_of(it for it in samples if profile.phases.of(it) in TRAINING)
    return training > 0.03 * seconds_of(samples) or profile.phases.is_training_loop(loop)


def _is_serial(loop: Loop) -> bool:
    return isinstance(loop.node, ast.While) or bool(syntax.carried_by(loop.node))

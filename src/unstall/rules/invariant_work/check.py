from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.effects.purity import Computes
from unstall.analysis.heat.guards import Guard
from unstall.analysis.heat.route import Level
from unstall.analysis.heat.steadiness import touched_by
from unstall.analysis.link.expressions import callee_name, is_alike
from unstall.analysis.link.program import Loop, Op
from unstall.analysis.lower.ir import Decides, In, Is, Mark
from unstall.frameworks import arrays
from unstall.rules import bulk
from unstall.rules.context import Code, Hit, Origin, Verdict, doubt, every, is_numeric, low
from unstall.rules.invariant_work import inputs, per_call

_WORK = (Is.CALL, Is.COMPREHENSION, Is.BINARY, Is.INDEX)
_ALWAYS_HEAVY = arrays.HEAVY - {"sorted", "merge"}


def candidates(code: Code) -> Iterable[Op]:
    for function in code.numeric(Mark.LOOP, Mark.COMPREHENSION):
        for region in function.loops:
            yield from _unvarying(code, Loop(function, region))
    for call in code.spelled(*_ALWAYS_HEAVY):
        if is_numeric(call.function.module) and call.function.number:
            yield call
    for function in code.numeric(Mark.TWICE):
        yield from filter(_earlier_twin, function.calls)
    for function in code.functions_named(*inputs.PER_SAMPLE):
        yield from filter(inputs.is_bulk, function.ops)


def _unvarying(code: Code, loop: Loop) -> list[Op]:
    """By structure alone, and only those that no inner loop holds."""
    work = (op for op in loop.ops if op.kind in _WORK)
    work = (op.arg(0) if op.kind == Is.INDEX else op for op in work)
    found = (op for op in work if loop.holds(op) and (inputs.is_bulk(op) or _may_be_own(code, op)))
    steady = (op for op in found if op.index not in bulk.varying(code, loop) and op.users)
    return [op for op in steady if loop.function.loops_around(op)[0] == loop]


def _may_be_own(code: Code, op: Op) -> bool:
    """A function of the project, a method on `self`, or a property that is indexed."""
    if op.kind == Is.ATTR:
        return op.name not in arrays.COMPUTING and bool(code.program.modules_defining(op.name))
    name, receiver = callee_name(op), op.receiver
    is_reached = receiver is None or code.classes.is_self(receiver)
    return is_reached and not name[:1].isupper() and bool(code.program.modules_defining(name))


def judge(code: Code, op: Op) -> Verdict:
    if any(it.kind == In.FAILURE or it.exit == Decides.RAISE for it in op.function.around(op)):
        return "it runs only on an error"
    earlier, loops = _earlier_twin(op), op.function.loops_around(op)
    if bulk.is_compiled(op.function):
        return None
    if code.purity.of(op) != Computes.BULK:
        return _judge_repeat(code, op, earlier) if earlier and code.calls.runs_model(op) else None
    if loops and op.index not in bulk.varying(code, loops[0]):
        return _judge_in_loop(code, op, loops[0])
    if earlier:
        return _judge_repeat(code, op, earlier)
    return None if loops else per_call.judge(code, op)


def _judge_in_loop(code: Code, op: Op, loop: Loop) -> Verdict:
    parts = inputs.parts_of(op, loop)
    own = list(filter(loop.holds, parts))
    if inputs.may_differ(code, own):
        return "it calls code that may give something new each time"
    if not inputs.may_be_costly(code, parts):
        return "what it goes through is likely to be small"
    route = bulk.in_loop(code, op, loop)
    if not route or route.is_throttled or code.ranges.is_counted_short(loop):
        return "the loop is short, or few rounds reach it"
    if route.level < Level.ITEM and callee_name(op) not in arrays.HEAVY:
        return "the loop's rounds are few"
    if inputs.is_own_to_each_round(code, op):
        return "each round changes or keeps its result"
    read = [*parts, *inputs.read_by_helpers(code, own)]
    if inputs.is_changed_in(code, loop, read):
        return "the loop may change what it reads"
    size = bulk.largest(code, inputs.data_of(code, parts))
    rating, remedy = bulk.weigh(op, size, [route]), "work it out once, before the loop"
    inputs_are = "from inputs that do not change"
    if resized := list(filter(inputs.touched_in(code, loop).resizes, read)):
        is_recount = any(callee_name(it) in inputs.RECOUNTS for it in parts)
        if not is_recount or any(loop.holds(it) and it.label for it in resized):
            return "the loop adds to what it reads, or takes from it"
        rating, remedy = doubt("an update may be no simpler"), "work it out once, and update it"
        inputs_are = "though only one item changes"
    elif Guard.DATA in route.guards or code.ranges.early_exits(loop):
        rating = low("few rounds may reach it")
    return Hit(
        op,
        rating,
        f"{inputs.described(op)} is worked out afresh {every(route)}, {inputs_are}",
        remedy,
        [route],
        bulk.origins(size, op),
        facts={"is_in_loop": "yes"},
        mistake=min(filter(inputs.is_bulk, own), key=lambda it: it.index, default=op),
    )


def _earlier_twin(op: Op) -> Op | None:
    """The same call, on every way that leads to this one."""
    function = op.function
    name = callee_name(op)
    if name in ("", "set", "sorted") or (len(op.args) == 1 and name not in arrays.BULK):
        return None
    same = function.calls_by_spelling[name]
    before = (it for it in same if it.index < op.index and function.regions[it.region].holds(op))
    return next((it for it in before if is_alike(it, op)), None)


def _judge_repeat(code: Code, op: Op, earlier: Op) -> Verdict:
    touched = touched_by(code.values, code.changes, op.function.ops[earlier.index : op.index])
    parts = inputs.parts_of(op)
    read = [it for it in parts if it.index > earlier.index or it.label]
    is_changed = any(touched.holds(it) or touched.resizes(it) for it in read)
    if is_changed or code.changes.reaching(earlier):
        return "what it reads may change in between"
    if inputs.may_differ(code, (it for it in parts[1:] if it.index > earlier.index)):
        return "it calls code that may give something new each time"
    size = bulk.largest(code, inputs.data_of(code, [op]))
    is_layer = code.calls.runs_model(op)
    if not (is_layer or inputs.may_be_costly(code, parts)):
        return "what it goes through is likely to be small"
    routes = bulk.repeats(code, op, size)
    steps = [it for it in routes if it.level >= Level.STEP]
    return Hit(
        op,
        doubt("it may be meant to draw again") if is_layer else bulk.weigh(op, size, steps),
        f"{inputs.described(op)} is worked out a second time from the same inputs"
        + bulk.how_often(routes),
        "keep the first result in a variable",
        routes,
        [Origin(earlier, "first worked out here")],
    )

from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.graphs import closure
from unstall.analysis.heat.guards import Guard
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.expressions import EXPRESSIONS, expression, place
from unstall.analysis.link.program import Function, Loop, Op
from unstall.analysis.lower.ir import Is, Mark
from unstall.analysis.values.lattice import Kind
from unstall.analysis.values.sizes import Extent
from unstall.frameworks import arrays
from unstall.frameworks.schema import Trait
from unstall.rules.context import Code, Hit, Rating, Verdict, every, high, low, medium
from unstall.rules.quadratic_growth.feedback import Feedback


def candidates(code: Code) -> Iterable[Op]:
    joins = code.facts.spellings(Trait.JOINS_SEQUENCE, Trait.JOINS_PAIR, Trait.REGROWS)
    spellings = code.links.spellings(joins)
    for function in filter(_can_accumulate, code.mentioning(*joins)):
        for call in function.calls:
            # Unlike that of `np.append(items, x)`, the result of `items.append(x)` is dropped.
            if call.arg(0).spelling in spellings and (call.method != "append" or call.users):
                yield call
    yield from (call for call in code.spelled("sum") if len(call.args) == 3)


def _can_accumulate(function: Function) -> bool:
    """A forward pass joins many things, but carries none of them over without a loop."""
    return function.name != "forward" or function.mentions(Mark.LOOP)


def judge(code: Code, op: Op) -> Verdict:
    spelling = op.arg(0).spelling
    if spelling == "sum":
        return _judge_sum_of_lists(code, op)
    if op.users:
        return _judge_join(code, op)
    return _judge_prepend(code, op) if spelling == "insert" else _judge_resize(code, op)


def _joined(code: Code, call: Op) -> list[Op]:
    traits = code.calls.traits(call)
    if Trait.JOINS_SEQUENCE in traits:
        first = call.argument(0, "values", "tensors", "x")
        # TensorFlow once took the axis first.
        sequences = (
            op for op in (first, call.argument(1)) if op and op.kind in (Is.LIST, Is.TUPLE)
        )
        return next((op.operands for op in sequences if not code.links.aliases.handling(op)), [])
    if call.receiver and code.calls.name(call) == "?.append":  # a list's would give None
        return [call.receiver]
    if Trait.JOINS_PAIR in traits or (Trait.REGROWS in traits and _grows_by_a_step(call)):
        is_method = call.receiver and code.value(call.receiver).kind != Kind.EXTERNAL
        return [call.receiver] if call.receiver and is_method else call.positional[:2]
    return []


def _judge_join(code: Code, op: Op) -> Verdict:
    feedback = Feedback(code)
    if not feedback.may_return(op):
        return "its result is not kept for another round"
    operands = _joined(code, op)
    for operand in operands:
        if operands.count(operand) > 1:
            return "it doubles the array"
        growth = feedback.of(op, operand)
        if growth is None:
            continue
        if routes := [r for r in code.routes(op) if feedback.repeats(growth, r)]:
            name = f"`{growth.name}`" if growth.name else "the result"
            return Hit(
                op,
                _rating(code, operands, routes[0]),
                f"all of {name} is copied {every(routes[0])}, so the time grows quadratically",
                "append the pieces to a list, and join them once after the loop",
                routes,
                facts={"join": code.calls.name(op)},
            )
    return "no loop feeds its result back into it, with nothing else needing the whole"


def _stays_small(code: Code, operands: list[Op], route: Route) -> bool:
    if any(map(_is_next_token, operands)) or any(it.method == "nonzero" for it in operands):
        return True
    held = (it for it in operands if it.kind == Is.ATTR)
    stored = (value for it in held for value in code.flow.sources(it))
    if any(it.kind == Is.INDEX and it.arg(1).kind == Is.SLICE for it in stored):
        return True  # a sliding window, which other code trims
    if route.loop is None:
        return False
    names = {operand.label for operand in operands if operand.kind == Is.CARRY}
    places = {place(operand) for operand in operands if operand.kind in (Is.ATTR, Is.INDEX)}
    tested = (part for test in code.ranges.early_exits(route.loop) for part in expression(test))
    stops_at_a_size = any(part.label in names or place(part) in places for part in tested)
    return stops_at_a_size or code.ranges.is_counted_short(route.loop)


def _is_next_token(piece: Op) -> bool:
    """A decoder picks a token and feeds it back. Copying its tokens is nothing beside a step."""
    parts = closure([piece], lambda op: op.operands if op.kind in (*EXPRESSIONS, Is.LIST) else ())
    methods = {op.method for op in parts}
    is_fed_back = any(user.kind == Is.CARRY for user in piece.users)
    return not methods.isdisjoint(arrays.DRAWS) or ("argmax" in methods and is_fed_back)


def _rating(code: Code, operands: list[Op], route: Route) -> Rating:
    loop = route.loop
    is_stored = not any(it.kind in (Is.CARRY, Is.PHI, Is.PARAM) for it in operands)
    if _stays_small(code, operands, route) or (is_stored and Guard.DATA in route.guards):
        return low("the result stays small")
    if route.level == Level.STEP and (loop is None or code.loops.has_many_steps(loop)):
        return high("it grows with every step", is_proved=route.is_proved)
    if route.level == Level.ITEM and (loop is None or _is_long_run(code, loop, route)):
        return medium("it grows with the data")
    return low("nothing shows that there are many rounds")


def _is_long_run(code: Code, loop: Loop, route: Route) -> bool:
    """An inner loop that only its names tie to the data covers a small part of it."""
    is_outermost = len(loop.function.loops_around(loop.subject)) == 1
    return code.loops.follows_data(loop) and (is_outermost or route.is_proved)


def _grows_by_a_step(call: Op) -> bool:
    """Doubling the capacity is the cure, so a product in the new size is no growth by steps."""
    if call.arg(0).spelling == "insert":
        return True
    sizes = [
        part
        for arg in call.positional[-1:]
        for size in (arg, *arg.operands)
        for part in expression(size)
    ]
    return not any(part.kind == Is.BINARY and part.name in ("*", "<<", "**") for part in sizes)


def _judge_resize(code: Code, op: Op) -> Verdict:
    if not (op.receiver and code.has(op, Trait.REGROWS) and _grows_by_a_step(op)):
        return None
    sizes = [part for arg in op.positional for part in (arg, *arg.operands)]
    if not any(size.kind == Is.BINARY and size.name in ("+", "+=") for size in sizes):
        return None
    if any(size.kind == Is.CALL and size.arg(0).spelling == "min" for size in sizes):
        return "its size has a limit"
    routes = [
        route
        for route in code.routes(op, Level.ITEM)
        if code.invariance(route, op).holds_for(
            op.receiver.arg(0) if op.receiver.kind == Is.ATTR else op.receiver
        )
        or (route.loop and not route.loop.holds(op.receiver) and not route.depth)
    ]
    if not routes:
        return None
    return Hit(
        op,
        high("it is regrown for every step or item", is_proved=routes[0].is_proved),
        f"the array is regrown to its exact size {every(routes[0])}, which can copy all of it",
        "double its capacity when it is full, or collect the entries in a list",
        routes,
    )


def _judge_prepend(code: Code, op: Op) -> Verdict:
    position = op.argument(0)
    if not (op.receiver and position and position.kind == Is.CONST and position.name == 0):
        return None
    loops = op.function.loops_around(op)
    if not loops or loops[0].holds(op.receiver) or code.calls.name(op) != "list.insert":
        return None
    routes = [route for route in code.routes(op, Level.ITEM) if route.loop == loops[0]]
    if not routes:
        return None
    is_long = code.sizes.of_rounds(loops[0]).extent == Extent.FILE
    return Hit(
        op,
        medium("the list is as long as a file") if is_long else low("the list may be short"),
        f"`insert(0, ...)` shifts the whole list {every(routes[0])}",
        "append and reverse once after the loop, or use a `collections.deque`",
        routes,
    )


def _judge_sum_of_lists(code: Code, op: Op) -> Verdict:
    start = op.argument(1, "start")
    if not (start and start.kind == Is.LIST and code.calls.name(op) == "builtins.sum"):
        return None
    return Hit(
        op,
        high("the lists come from a file", is_proved=code.sizes.proved(op.arg(1)) == Extent.FILE)
        if code.sizes.file_behind(op.arg(1))
        else low("the lists may be few"),
        "`sum` of lists copies the growing result once for each list",
        "use `list(itertools.chain.from_iterable(...))`",
    )

from __future__ import annotations

from collections.abc import Iterable
from math import prod

from unstall.analysis.graphs import closure
from unstall.analysis.heat.route import Route
from unstall.analysis.link.expressions import callee_name, keys_of
from unstall.analysis.link.program import Loop, Op
from unstall.analysis.lower.ir import In, Is, Mark
from unstall.analysis.values.lattice import Kind
from unstall.frameworks import arrays
from unstall.frameworks.schema import Trait
from unstall.rules import bulk
from unstall.rules.context import (
    Code,
    Hit,
    Rating,
    Verdict,
    doubt,
    every,
    is_numeric,
    low,
    medium,
    named,
)
from unstall.rules.element_loop import products, walks
from unstall.rules.element_loop.walks import Walk

_MILLIONS = 1_000_000
_HIDDEN_LOOPS = {
    "numpy.apply_along_axis": "row",
    "numpy.vectorize": "element",
    "numpy.frompyfunc": "element",
    "tensorflow.map_fn": "element",
    "builtins.map": "row",
}


def candidates(code: Code) -> Iterable[Op]:
    for function in code.numeric(Mark.LOOP, Mark.COMPREHENSION):
        loops = (Loop(function, region) for region in function.loops)
        yield from (it.subject for it in loops if walks.may_walk(it))
    for function in code.mentioning(*arrays.TAKE_BATCHES, beside=[Mark.LOOP, Mark.COMPREHENSION]):
        for name in arrays.TAKE_BATCHES if is_numeric(function.module) else ():
            calls = function.calls_by_spelling.get(name, ())
            yield from (it for it in calls if function.loops_around(it))
    for call in code.spelled(*(name.rpartition(".")[2] for name in _HIDDEN_LOOPS)):
        if callee_name(call) != "map" or _is_gathered(call):
            yield call
    yield from products.candidates(code)


def judge(code: Code, op: Op) -> Verdict:
    if bulk.is_compiled(op.function):
        return "a compiler turns its loops into machine code"
    if op.kind == Is.ITERATE:
        return _judge_loop(code, bulk.loop_of(op))
    if callee_name(op) in arrays.TAKE_BATCHES:
        return _judge_batch_of_one(code, op)
    if callee_name(op) in products.PRODUCTS:
        is_reported = any(_is_reported(code, it) for it in op.function.loops_around(op))
        return "the loop around it is reported" if is_reported else products.judge(code, op)
    return _judge_hidden_loop(code, op)


def _walk(code: Code, loop: Loop) -> Walk | str:
    walk = walks.walk_of(code, loop)
    if isinstance(walk, str):
        return walk
    # Names such as `head` or `weights` mislead where a loop counts through an array's length.
    is_by_length = any(callee_name(it) == "len" for it in code.ranges.iterables(loop))
    is_evident = walk.is_by_element and (walk.depth > 1 or (is_by_length and len(walk.arrays) > 2))
    if code.ranges.is_short(loop) or not (is_evident or bulk.may_be_many(code, loop)):
        return "its rounds are few, or are not the items of any data"
    return walk


def _is_reported(code: Code, loop: Loop) -> bool:
    return walks.may_walk(loop) and isinstance(code.once(_walk, loop), Walk)


def _judge_loop(code: Code, loop: Loop) -> Verdict:
    walk = code.once(_walk, loop)
    if isinstance(walk, str):
        return walk
    if any(_is_reported(code, it) for it in loop.function.loops_around(loop.subject)[1:]):
        return "the loop around it is reported"
    is_read = any(code.waits.at(it) for it in loop.ops if it.kind in (Is.CALL, Is.TEST))
    if is_read and any(code.value(it).on_device for it in walk.arrays):
        return "it waits for a device, which `elementwise-read` reports"
    size = code.sizes.of_rounds(loop)
    routes = [it for it in bulk.repeats(code, loop.subject, size) if it.loop != loop]
    unit = "element" if walk.is_by_element else "row"
    subject = named(walk.arrays[0], "an array") if walk.arrays else "an array"
    what = "walks" if walk.arrays else "builds"
    first, last = bulk.span_of(loop)
    return Hit(
        first,
        _rating(code, loop, walk, routes),
        f"a Python loop {what} {subject} one {unit} at a time{bulk.how_often(routes)}",
        "write it as operations on whole arrays: masks, index arrays, broadcasting or an `axis`",
        routes,
        bulk.origins(size, loop.subject),
        last=last,
    )


def _rating(code: Code, loop: Loop, walk: Walk, routes: list[Route]) -> Rating:
    if not walk.is_light:
        return doubt("it may end early, or what it calls may not take whole arrays")
    if not walk.is_by_element:
        return doubt("each row may be work enough to hide the loop's cost")
    nest = [bulk.loop_of(it) for it in loop.ops if it.kind == Is.ITERATE]
    sizes = [code.sizes.of_rounds(it) for it in nest]
    if prod(code.ranges.count(it) or 1 for it in nest[: walk.depth]) >= _MILLIONS:
        return medium("Python takes a step for each of a million elements or more")
    if walk.depth < 2 or not all(bulk.is_large(it, loop.subject) for it in sizes[:2]):
        return low("one step of Python for each element is quick, unless they are very many")
    return bulk.weigh(loop.subject, sizes[0], routes, is_heavy=True)


def _is_gathered(mapping: Op) -> bool:
    held = [mapping, *(it for it in mapping.users if callee_name(it) == "list")]
    return any(
        callee_name(user) in ("array", "mean", "fromiter") for it in held for user in it.users
    )


def _judge_hidden_loop(code: Code, call: Op) -> Verdict:
    name = code.calls.name(call)
    if name not in _HIDDEN_LOOPS or not (function := call.argument(0, "func1d", "pyfunc", "fn")):
        return None
    callee = code.value(function)
    if name == "builtins.map" and not (callee.functions or callee.name.startswith("numpy.")):
        return "it converts what is no array yet"
    is_given_later = _HIDDEN_LOOPS[name] == "element" and name.startswith("numpy.")
    data = None if is_given_later else call.argument(1 + name.endswith("axis"), "arr", "elems")
    size = bulk.largest(code, filter(None, [data]))
    if bulk.is_small(size):
        return "the data is small"
    routes = bulk.repeats(code, call, size)
    takes_axis = callee.kind == Kind.EXTERNAL and function.spelling in arrays.TAKE_AN_AXIS
    return Hit(
        call,
        bulk.weigh(call, size, routes)
        if takes_axis
        else low("the function may have no form for whole arrays"),
        f"`{callee_name(call)}` calls {named(function, 'its function')} once for each "
        f"{_HIDDEN_LOOPS[name]}{bulk.how_often(routes)}",
        f"call `{function.spelling}` once, with its `axis` argument"
        if takes_axis
        else "write the function with operations on whole arrays",
        routes,
        bulk.origins(size, call),
    )


def _judge_batch_of_one(code: Code, call: Op) -> Verdict:
    loop = call.function.loops_around(call)[0]
    given = call.argument(0, "X")
    if loop.region.kind == In.WHILE or given is None or code.has(call, Trait.PREDICTS_DATASET):
        return None
    inputs = _inputs(given, loop)
    if loop.subject not in inputs or any(it.kind == Is.CARRY for it in inputs):
        return "its input does not follow from the loop's element alone"
    is_single = _is_batch_of_one(given) or _is_alone_in_comprehension(call, loop)
    if not is_single or call.args[0] in bulk.varying(code, loop):
        return "it is not seen to be given one item, or is another model each time"
    if not bulk.may_be_many(code, loop) or code.ranges.early_exits(loop):
        return "the loop is short, or ends early"
    routes = [*filter(None, [bulk.in_loop(code, call, loop)])]
    if not routes:
        return "not every round reaches it"
    size = code.sizes.of_rounds(loop)
    is_library = code.calls.name(call).startswith(("sklearn.", "scipy."))
    return Hit(
        call,
        bulk.weigh(call, size, routes, is_heavy=True)
        if is_library and _is_batch_of_one(given)
        else doubt("it may not take a batch"),
        f"`{callee_name(call)}` is called on a batch of one {every(routes[0])}",
        "call it once, on all the items",
        routes,
        bulk.origins(size, call),
    )


def _inputs(op: Op, loop: Loop) -> set[Op]:
    return set(
        closure([op], lambda it: it.operands if loop.holds(it) and it.kind != Is.CARRY else ())
    )


def _is_alone_in_comprehension(call: Op, loop: Loop) -> bool:
    is_model = callee_name(call).startswith("predict") and call.argument(0) is loop.subject
    return is_model and bool(walks.gatherer_of(loop)) and not loop.subject.label.startswith("batch")


def _is_batch_of_one(op: Op) -> bool:
    if op.kind == Is.LIST:
        return bool(op.name == 1 and op.arg(0).kind != Is.STAR)
    if op.kind == Is.INDEX:
        first = keys_of(op)[0]
        is_new_axis = (first.kind == Is.CONST and first.name is None) or first.spelling == "newaxis"
        return is_new_axis or _is_batch_of_one(first)
    name, given = callee_name(op), op.positional if op.kind == Is.CALL else []
    if name in ("array", "asarray") and given:
        return _is_batch_of_one(given[0])
    sides = given[0].operands if given and given[0].kind == Is.TUPLE else given
    axis = op.argument(1, "axis") if name == "expand_dims" else None
    return (name == "reshape" and bool(sides) and sides[0].literal == 1) or (
        axis is not None and axis.literal == 0
    )

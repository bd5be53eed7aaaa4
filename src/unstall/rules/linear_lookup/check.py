from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.heat.loops import Pace
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.expressions import callee_name, is_alike, lasting_words, words_of
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import In, Is, Mark
from unstall.analysis.values.lattice import Kind
from unstall.analysis.values.sizes import Extent
from unstall.analysis.words import Words
from unstall.frameworks.schema import Trait
from unstall.frameworks.torch_ecosystem import TOKENIZER
from unstall.rules.context import (
    Code,
    Hit,
    Origin,
    Rating,
    Verdict,
    doubt,
    every,
    high,
    is_numeric,
    low,
    named,
)

_SEARCHED_ONCE = "no loop searches the same list for different items"
_LONG = 500
_PICKLERS = ("pickle.", "joblib.")


def candidates(code: Code) -> Iterable[Op]:
    yield from code.spelled("index")
    for function in code.mentioning(Mark.MEMBERSHIP):
        for op in function.of_kind(Is.COMPARE):
            if op.name in ("in", "not in") and op.arg(0).kind != Is.CONST:
                yield op
    for function in code.mentioning("vocab", "get_vocab", beside=[Mark.LOOP, Mark.COMPREHENSION]):
        for op in function.of_kind(Is.ATTR):
            if op.name in ("vocab", "get_vocab") and function.loops_around(op):
                yield op


def judge(code: Code, op: Op) -> Verdict:
    if op.kind == Is.ATTR:
        return _judge_vocabulary(code, op)
    haystack, needle = (
        (op.receiver, op.argument(0)) if op.kind == Is.CALL else (op.arg(1), op.arg(0))
    )
    if haystack is None or needle is None or haystack.kind == Is.TUPLE:
        return None
    if code.value(haystack).kind == Kind.UNKNOWN and op.kind == Is.CALL:
        return _judge_unknown(code, op, haystack, needle)
    if op.kind == Is.COMPARE and _is_flat_array(code, haystack):
        return _judge_unknown(code, op, haystack, needle)
    if code.value(haystack).kind != Kind.LIST or _is_indexed_by_text(code, haystack):
        return "what it searches is not known to be a list"
    file = code.sizes.file_behind(haystack)
    origin = file or next((o for o in code.flow.origins(haystack) if _is_long(code, o)), None)
    if origin is None:
        return _judge_unknown(code, op, haystack, needle)
    routes = [
        route
        for route in code.routes(op, Level.ITEM)
        if _searches_again(code, op, haystack, needle, route)
    ]
    if not routes:
        return _SEARCHED_ONCE
    return _hit(op, haystack, _rating(code, haystack, origin, routes), routes)._replace(
        origins=[Origin(origin, "the list is read here" if file else "the list is made here")],
        mistake=(origin, haystack.spelling),
    )


def _is_flat_array(code: Code, haystack: Op) -> bool:
    is_column = haystack.kind == Is.ATTR and haystack.name == "values"
    is_listed = haystack.method in ("tolist", "to_list", "unique")
    return is_column or is_listed or code.value(haystack).kind == Kind.ARRAY


def _judge_unknown(code: Code, op: Op, haystack: Op, needle: Op) -> Verdict:
    named_so = words_of(haystack)
    may_be_long = _keeps_what_it_has_seen(code, op, haystack, needle) or (
        (named_so & Words.LONG_LIST or _is_made_of_data(code, op, haystack))
        and code.sizes.of(haystack).extent >= Extent.UNKNOWN
    )
    if named_so & Words.SHORT_LIST or not may_be_long:
        return "nothing shows that the list is long"
    near = (it for it in code.routes(op, Level.ITEM) if it.depth <= 1)
    if not (routes := [it for it in near if _searches_again(code, op, haystack, needle, it)]):
        return _SEARCHED_ONCE
    return _hit(op, haystack, doubt("only its name or its making suggests that it is long"), routes)


def _keeps_what_it_has_seen(code: Code, op: Op, haystack: Op, needle: Op) -> bool:
    """Each item that it does not find is added, so the searches get longer."""
    if not op.function.mentions("append"):
        return False
    made = (it for it in code.flow.origins(haystack) if it.kind == Is.LIST and not it.args)
    added = (it for origin in made for it in code.links.aliases.handling(origin))
    is_text = code.value(needle).kind == Kind.TEXT and needle.kind != Is.CALL
    return not is_text and any(
        it.method == "append"
        and it.function is op.function
        and any(given is needle or _is_asked_alike(given, needle) for given in it.positional)
        for it in added
    )


def _is_asked_alike(one: Op, other: Op) -> bool:
    return is_alike(one, other) or (bool(one.method) and one.method == other.method)


def _is_made_of_data(code: Code, op: Op, haystack: Op) -> bool:
    """Worked out from arrays or sets, or searched for positions, by a loop right here."""
    if not (is_numeric(op.function.module) and op.function.loops_around(op)):
        return False
    if op.kind == Is.CALL and code.value(op.arg(1)).kind == Kind.SCALAR:
        return True
    return any(
        _is_flat_array(code, it) or _lists_a_set(code, it)
        for it in (haystack, *code.flow.origins(haystack))
    )


def _lists_a_set(code: Code, op: Op) -> bool:
    given = op.argument(0) if callee_name(op) == "list" else None
    return bool(given and (code.value(given).kind == Kind.SET or given.method == "union"))


def _hit(op: Op, haystack: Op, rating: Rating, routes: list[Route]) -> Hit:
    message = f"{named(haystack, 'a list')} is searched from its start {every(routes[0])}"
    remedy = f"build a {'dict of positions' if op.kind == Is.CALL else 'set'} once, and search that"
    return Hit(op, rating, message, remedy, routes)


def _rating(code: Code, haystack: Op, origin: Op, routes: list[Route]) -> Rating:
    if any(code.value(it).kind != Kind.LIST for it in code.flow.origins(haystack)):
        return doubt("some of its sources may give a dict or a set")
    is_read = code.has(origin, Trait.READS_FILE)
    if not (
        _is_as_long_as_file(code, haystack, origin)
        if is_read
        else origin.kind != Is.LIST or origin.name >= _LONG
    ):
        return low("the list may be short")
    if not (route := next((it for it in routes if _is_frequent(code, it)), None)):
        return low("it is searched too seldom to matter")
    is_proved = route.is_proved and code.sizes.proved(haystack) >= Extent.LARGE
    if not (is_proved or _is_used_often(code, haystack, route)):
        return low("one pass over a list of unknown length may be quick")
    if not is_proved and words_of(haystack) & Words.SHORT_LIST:
        return low("the list is named like a short one")
    return high("a long list is searched for every item", is_proved=is_proved)


def _is_used_often(code: Code, haystack: Op, route: Route) -> bool:
    """It outlasts the call, grows, gives positions, or is searched for each word of a text."""
    if route.loop is None or route.is_nested or haystack.kind in (Is.ATTR, Is.NAME):
        return True
    is_kept_up = any(it.kind == Is.ATTR and it.name in ("append", "index") for it in haystack.users)
    return is_kept_up or any(it.method == "split" for it in code.ranges.iterables(route.loop))


def _is_indexed_by_text(code: Code, haystack: Op) -> bool:
    """Then it is a dict, whatever its type hint says."""
    indexes = (user for user in haystack.users if user.kind == Is.INDEX)
    return any(code.value(index.arg(1)).kind == Kind.TEXT for index in indexes)


def _is_as_long_as_file(code: Code, haystack: Op, file: Op) -> bool:
    if lasting_words(haystack) & Words.SHORT_LIST:
        return False
    if any(_is_selection(code, origin) for origin in code.flow.origins(haystack)):
        return False
    # A checkpoint or a pickled object is big, but most of the lists in it are not.
    holds_objects = code.has(file, Trait.LOADS_MODEL) or code.calls.name(file).startswith(_PICKLERS)
    copied = [
        it.argument(0) or it if it.kind == Is.CALL else it for it in code.flow.origins(haystack)
    ]
    return not holds_objects or any(file in code.flow.origins(it) for it in (haystack, *copied))


def _is_selection(code: Code, made: Op) -> bool:
    """Whether it only gains what passes a test, as the distinct or the faulty values do."""
    appends = [op for op in code.links.aliases.handling(made) if op.method == "append"]
    innermost = (next(op.function.around(op), None) for op in appends)
    return bool(appends) and all(it and it.kind == In.THEN and not it.implied for it in innermost)


def _is_frequent(code: Code, route: Route) -> bool:
    """One search is nothing beside a model's step, or for each of a few settings."""
    if route.level == Level.STEP:
        return route.unit == "sample" or (route.is_nested and route.is_close)
    if route.loop is None or route.is_proved or code.ranges.is_counted(route.loop):
        return True
    iterables = (it for it in code.ranges.iterables(route.loop) if it.kind != Is.BINARY)
    return not any(map(code.sizes.is_setting, iterables))


def _searches_again(code: Code, op: Op, haystack: Op, needle: Op, route: Route) -> bool:
    invariance = code.invariance(route, op)
    is_rebuilt = (
        route.loop and route.loop.holds(haystack) and haystack.kind not in (Is.ATTR, Is.NAME)
    )
    if is_rebuilt:
        return (
            haystack.kind == Is.CALL
            and invariance.holds_for(haystack)
            and invariance.varies(needle)
        )
    return invariance.varies(needle) and invariance.holds_for(haystack)


def _is_long(code: Code, origin: Op) -> bool:
    """Spelled out at length, counted to a large number, or grown by a loop over data."""
    if origin.kind == Is.LIST and origin.name >= _LONG:
        return True
    if origin.kind == Is.COMPREHENSION or (origin.kind == Is.CALL and origin.positional):
        source = origin.arg(1)
        if source.kind != Is.CALL or code.calls.name(source) != "builtins.range":
            return False
        bounds = [o for arg in source.positional for o in code.flow.origins(arg)]
        numbers = [o.name for o in bounds if o.kind == Is.CONST and isinstance(o.name, int)]
        start = numbers[0] if len(numbers) == len(source.positional) == 2 else 0
        return bool(numbers) and max(numbers) - start >= _LONG
    appends = (op for op in code.links.aliases.handling(origin) if op.method == "append")
    return origin.kind == Is.LIST and any(
        code.loops.pace(loop) in (Pace.ITEM, Pace.STEP) and not loop.holds(origin)
        for append in appends
        for loop in append.function.loops_around(append)
    )


def _judge_vocabulary(code: Code, op: Op) -> Verdict:
    if TOKENIZER not in code.values.types.of(code.value(op.arg(0))):
        return None
    if code.classes.is_self(op.arg(0)):
        return None  # a tokenizer's own table may be a plain dict
    routes = [
        route
        for route in code.routes(op, Level.PARTS)
        if not route.depth and route.loop and code.invariance(route, op).holds_for(op.arg(0))
    ]
    if not routes:
        return None
    return Hit(
        op,
        high("it is rebuilt in every round", is_proved=routes[0].is_proved),
        f"a fast tokenizer rebuilds its whole vocabulary for `{op.name}` {every(routes[0])}",
        "fetch the vocabulary once, before the loop",
        routes,
    )

"""A function that works out the same thing each time that it is called."""

from __future__ import annotations

from unstall.analysis.heat.guards import Guard
from unstall.analysis.heat.route import Level, Route
from unstall.analysis.link.expressions import readers
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import In, Is, Mark
from unstall.analysis.values.lattice import Kind
from unstall.frameworks.schema import Trait
from unstall.rules import bulk
from unstall.rules.context import Code, Hit, Verdict, every
from unstall.rules.invariant_work import inputs

_MAY_CHANGE = "its inputs may change"


def judge(code: Code, op: Op) -> Verdict:
    function, parts = op.function, inputs.parts_of(op)
    if any(it.kind in (Is.CARRY, Is.PHI, Is.OPAQUE) for it in parts):
        return _MAY_CHANGE
    if any(it.kind == Is.SET_ATTR for it in readers(op)):
        return "its result is kept"
    is_self = code.classes.is_self
    attributes = [it for it in parts if it.kind == Is.ATTR and is_self(it.arg(0))]
    parameters = [it for it in parts if it.kind == Is.PARAM and not is_self(it)]
    if not (attributes or parameters) or inputs.may_differ(code, parts):
        return _MAY_CHANGE
    if not all(_is_set_once(code, it) for it in attributes):
        return _MAY_CHANGE
    if inputs.is_own_to_each_round(code, op):
        return "each call changes its result"
    is_guarded = any(it.kind in In.BRANCHES for it in function.around(op))
    is_length = function.name == "__len__" and not is_guarded
    routes = [it for it in code.routes(op, Level.ITEM) if _is_steady(code, parameters, it)]
    if not (routes or is_length):
        return "nothing repeats it with the same inputs"
    if not inputs.may_be_costly(code, parts):
        return "what it goes through is likely to be small"
    size = bulk.largest(code, inputs.data_of(code, parts))
    when = every(routes[0]) if routes else "on every `len`"
    return Hit(
        op,
        bulk.weigh(op, size, routes),
        f"{inputs.described(op)} is worked out afresh {when}, from inputs that do not change",
        "work it out once, in the caller" if parameters else "work it out once, in `__init__`",
        routes,
        bulk.origins(size, op),
    )


def _is_set_once(code: Code, load: Op) -> bool:
    """By the constructor, and to something that no optimiser changes."""
    if code.program.modules_mentioning(Mark.FOREIGN_STORE + load.name):
        return False
    owners = code.value(load.arg(0)).classes
    stores = [it for cls in owners for it in code.values.members.stores(cls, load.name)]
    if not stores or any(it.function.name != "__init__" for it in stores):
        return False
    kind = code.value(load).kind
    may_be_weight = kind == Kind.UNKNOWN and code.is_a(load.arg(0), Trait.MODEL)
    if may_be_weight or kind in (Kind.TENSOR, Kind.FUNCTION):
        return False
    changes = (change for it in stores for change in code.changes.reaching(it.arg(1)))
    return all(it.function.name == "__init__" for it in changes)


def _is_steady(code: Code, parameters: list[Op], route: Route) -> bool:
    if route.is_guess or not route.guards <= {Guard.ALWAYS, Guard.SETTING}:
        return False
    if not parameters:
        return True
    loop, site = route.loop, route.site
    if loop is None or site is None or route.depth != 1:
        return False
    passed = [code.calls.passed(site, it) for it in parameters]
    given = [it for it in passed if it and it.function is loop.function]
    if given != passed or not bulk.varying(code, loop).isdisjoint(it.index for it in given):
        return False
    read = [part for it in given for part in inputs.parts_of(it, loop)]
    return not (
        inputs.may_differ(code, filter(loop.holds, read))
        or inputs.is_changed_in(code, loop, read)
        or any(map(inputs.touched_in(code, loop).resizes, read))
    )

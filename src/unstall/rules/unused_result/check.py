from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.effects.changes import wholes
from unstall.analysis.effects.purity import Computes
from unstall.analysis.heat.guards import Guard
from unstall.analysis.link.conditions import tests_before, tests_of
from unstall.analysis.link.expressions import callee_name, is_alike, readers
from unstall.analysis.link.program import Op
from unstall.analysis.lower.ir import Decides, In, Is, Mark, Region
from unstall.frameworks import arrays
from unstall.rules import bulk
from unstall.rules.context import Code, Hit, Origin, Verdict, doubt, named


def candidates(code: Code) -> Iterable[Op]:
    for function in code.numeric(Mark.SPARE):
        for call in function.calls if function.number else ():
            if call.label and _may_be_costly(call) and _may_be_spare(call):
                yield call


def _may_be_costly(call: Op) -> bool:
    receiver = call.receiver
    is_layer = receiver is not None and receiver.kind == Is.PARAM and not receiver.index
    return callee_name(call) in arrays.COSTLY or (is_layer and bool(call.positional))


def _branch_of(op: Op) -> Region | None:
    """The outermost branch that holds all of its readers, and not itself."""
    uses = readers(op)
    for region in reversed(list(op.function.around(uses[0]))) if uses else ():
        if not region.holds(op) and region.kind in (*In.LOOPS, *In.BRANCHES):
            return region if region.kind in In.BRANCHES and all(map(region.holds, uses)) else None
    return None


def _may_be_spare(call: Op) -> bool:
    is_shared = call.function.body.bindings.get(call.label) == call.index
    if is_shared or call.label.startswith("_"):
        return False
    branch = _branch_of(call)
    return not _is_as_good_as_taken(call, branch) if branch else not readers(call)


def judge(code: Code, op: Op) -> Verdict:
    function, branch = op.function, _branch_of(op)
    is_layer = code.calls.runs_model(op)
    if not is_layer and code.purity.of(op) != Computes.BULK:
        return "it is cheap, or may do more than give a result"
    if (
        function.mentions("locals")
        or bulk.is_compiled(function)
        or "jax" in function.module.lowered.imported_roots
    ):
        return "its variable may be read by name, or a compiler drops it"
    size = bulk.largest(
        code, () if is_layer else [*op.positional[:2], *filter(None, [op.receiver])]
    )
    if not is_layer and op.positional and bulk.is_minor(code, op.arg(1)):
        return "the data is small"
    routes = bulk.repeats(code, op, size)
    rating = (
        bulk.weigh(op, size, routes)
        if not is_layer
        else doubt("the layer may keep statistics, or draw random numbers")
    )
    computed = f"{named(op, 'a result')} is computed{bulk.how_often(routes)}"
    if branch is None:
        message = f"{computed}, and never read"
        return Hit(op, rating, message, "remove it", routes, bulk.origins(size, op))
    guard = code.guards.of(function, branch)
    if guard.guard in (Guard.ALWAYS, Guard.FAILURE):
        return "the branch that reads it runs every time"
    if _is_disturbed(code, op, branch):
        return "what it reads may change before the branch"
    return Hit(
        op,
        rating,
        f"{computed}, but only one branch reads it",
        "move it into that branch",
        routes,
        [Origin(readers(op)[0], "first read here"), *bulk.origins(size, op)],
    )


def _is_as_good_as_taken(op: Op, branch: Region) -> bool:
    """The other branch raises, the same test led to the call, or it fills in a default."""
    function = op.function
    others = (it for it in function.regions if it.subject == branch.subject and it is not branch)
    if any(it.kind in In.BRANCHES and it.exit == Decides.RAISE for it in others):
        return True
    passed = [it.op for it in tests_before(op)]
    return any(
        (test.is_for_none and test.outcome) or any(is_alike(test.op, it) for it in passed)
        for test in tests_of(function, branch)
    )


def _is_disturbed(code: Code, op: Op, branch: Region) -> bool:
    between = op.function.ops[op.index + 1 : branch.start]
    changed = {
        whole for it in between for part in code.changes.changed_by(it) for whole in wholes(part)
    }
    return any(whole in changed for it in op.operands[1:] for whole in wholes(it))

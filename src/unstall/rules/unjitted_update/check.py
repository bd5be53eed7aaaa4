from __future__ import annotations

from collections.abc import Iterable

from unstall.analysis.graphs import closure
from unstall.analysis.heat.route import Level
from unstall.analysis.link.expressions import callee_name
from unstall.analysis.link.program import Function, Loop, Op
from unstall.analysis.lower.ir import Is
from unstall.frameworks.schema import Trait
from unstall.rules import bulk
from unstall.rules.context import NOT_REPEATED, Code, Hit, Verdict, doubt, every, medium

_UPDATES = ("apply_updates", "apply_gradients")
_TREE_MAPS = ("tree_map", "tree_multimap", "map")
_GRADIENTS = ("grad", "value_and_grad")


def candidates(code: Code) -> Iterable[Op]:
    for function in code.mentioning(*_UPDATES, *_TREE_MAPS):
        roots = function.module.lowered.imported_roots
        if ("jax" in roots or "optax" in roots) and not function.mentions("GradientTape"):
            for name in (*_UPDATES, *_TREE_MAPS):
                yield from filter(_may_update, function.calls_by_spelling.get(name, ()))


def _may_update(call: Op) -> bool:
    """A tree's map updates it if the loop hands the result back to it, beside another tree."""
    if callee_name(call) in _UPDATES:
        return callee_name(call) == "apply_updates" or "grads" in call.name
    trees = call.positional[1:]
    return len(trees) > 1 and any(it.kind == Is.CARRY and call in it.operands for it in trees[:1])


def judge(code: Code, op: Op) -> Verdict:
    if not code.calls.name(op).startswith(
        ("optax.", "jax.", "equinox.", "flax.", "?.apply_gradients")
    ):
        return None
    if callee_name(op) in _TREE_MAPS and not _is_arithmetic(code, op.arg(1)):
        return "its function is not seen to do arithmetic on the leaves"
    routes = [it for it in code.routes(op, Level.ITEM) if it.loop and it.is_close]
    routes = [it for it in routes if not any(_may_be_traced(code, f) for f in it.frames(op))]
    routes = [it for it in routes if it.loop and not code.ranges.is_counted_short(it.loop)]
    if not routes or not routes[0].loop:
        return NOT_REPEATED + ", outside `jit`"
    return Hit(
        op,
        medium("each leaf of the parameters takes several operations, each sent on its own")
        if _runs_on_host(code, routes[0].loop)
        else doubt("a caller may compile the whole loop"),
        f"the parameters are updated outside `jit` {every(routes[0])}",
        "put the whole step, with the optimiser's update, in one function under `jax.jit`",
        routes,
    )


def _is_arithmetic(code: Code, mapped: Op) -> bool:
    bodies = code.value(mapped).functions
    is_computed = any(it.kind == Is.BINARY for body in bodies for it in body.results)
    return is_computed or mapped.spelling in ("add", "sub", "subtract")


def _may_be_traced(code: Code, function: Function) -> bool:
    scopes = closure([function], lambda it: [it.parent] if it.parent else [])
    is_handed_over = function.closure is not None and any(
        user.kind == Is.CALL and user.args[0] != it.index
        for it in code.links.aliases.of(function.closure)
        for user in it.users
    )
    return is_handed_over or bulk.is_compiled(function) or any(map(code.heat.is_traced, scopes))


def _runs_on_host(code: Code, loop: Loop) -> bool:
    """No trace could hold a loop that prints, reads values or takes batches."""
    return (
        not loop.function.number
        or code.ranges.is_over_loader(loop)
        or any(
            code.has(it, Trait.LOGS, Trait.READS_DEVICE)
            or code.calls.callee(it).compiled_by
            or callee_name(it) in ("float", "item")
            for it in loop.calls
        )
        or any(callee_name(it) in ("tqdm", "trange") for it in code.ranges.iterables(loop))
    )

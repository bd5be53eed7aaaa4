"""How control passes through a loop, and whether work can wait for its end."""

from __future__ import annotations

import ast

from unstall.rewrite.memory import remembered
from unstall.rewrite.offer import require
from unstall.rewrite.script import Comprehension, Loop, Script
from unstall.rewrite.syntax.effects import pauses, with_helpers
from unstall.rewrite.syntax.names import (
    assigned,
    bindings,
    called_words,
    calls_in,
    dotted,
    is_shared,
    loads,
    mentions,
    own_nodes,
    spelled,
)

_CHOICES = ast.If | ast.IfExp | ast.BoolOp | ast.Match | ast.Lambda | Comprehension


def is_conditional(script: Script, node: ast.AST, loop: ast.AST) -> bool:
    """Whether a branch within the loop decides if the node is evaluated."""
    inner = node
    for outer in script.between(node, loop):
        is_test = isinstance(outer, ast.If | ast.IfExp) and outer.test is inner
        is_first = isinstance(outer, ast.BoolOp) and outer.values[0] is inner
        if isinstance(outer, _CHOICES) and not (is_test or is_first):
            return True
        inner = outer
    return False


def runs_every_round(script: Script, node: ast.AST, loop: Loop) -> bool:
    jumps = ast.Break | ast.Continue | ast.Return | ast.Raise
    line = script.statement(node).lineno
    return not (
        is_conditional(script, node, loop)
        or any(isinstance(it, ast.Try | Loop) for it in script.between(node, loop))
        or any(isinstance(it, jumps) and it.lineno < line for it in own_nodes(loop))
    )


@remembered
def reached_from(script: Script, within: ast.AST) -> list[ast.AST]:
    """The code, and the functions of this file that it calls."""
    return with_helpers(script, within)


@remembered
def words_called_from(script: Script, within: ast.AST) -> set[str]:
    return set().union(*map(called_words, reached_from(script, within)))


def outermost_loop(script: Script, node: ast.AST, place: str) -> Loop:
    """Work put off to the end of an inner loop only would still be done by each outer round."""
    loops = script.loops_around(node)
    require(loops, "the loop is in another function")
    count = len(mentions(loops[0], place))
    return [it for it in loops if len(mentions(it, place)) == count][-1]


def is_in_try(script: Script, node: ast.AST) -> bool:
    """Whether the node's own function goes on after an exception there."""
    return any(
        type(outer).__name__ in ("Try", "TryStar")
        or (
            isinstance(outer, ast.With)
            and any("suppress(" in script.code(it.context_expr) for it in outer.items)
        )
        for outer in script.between(node, script.scope(node))
    )


def require_unseen_until_end(script: Script, place: str, loop: Loop) -> None:
    """Only the loop's own mentions may see the place until a statement after the loop has run."""
    require(not is_in_try(script, loop), "an exception could skip the end of the loop")
    require(not any(mentions(it, place) for it in loop.orelse), "the loop's `else` reads it")
    exits = (it for part in loop.orelse for it in ast.walk(part))
    require(
        not any(isinstance(it, ast.Break | ast.Continue) for it in exits),
        "the loop's `else` jumps past the end of the loop",
    )
    owner = place.rpartition(".")[0]
    scope = script.scope(loop)
    if not owner:
        require(not isinstance(scope, ast.ClassDef), "it is a class attribute")
        require(not is_shared(scope, place), "another function can see it")
        return
    require(not bindings(loop, place.partition(".")[0]), "its owner changes in the loop")
    require(not _can_be_left(loop), "the loop can be left with the attribute out of date")
    require(
        not any(spelled(it, place.rpartition(".")[2]) for it in reached_from(script, loop)[1:]),
        "a function called in the loop uses it",
    )
    require(not _is_lent(script, owner, loop), "other code gets its owner in the loop")


@remembered
def _can_be_left(loop: Loop) -> bool:
    return pauses(loop) or any(isinstance(it, ast.Return) for it in own_nodes(loop))


@remembered
def _is_lent(script: Script, owner: str, loop: Loop) -> bool:
    uses = (it for code in reached_from(script, loop) for it in loads(code, owner))
    return any(isinstance(script.parent(it), ast.Call | ast.keyword) for it in uses) or (
        owner != "self"
        and any(dotted(it.func).rpartition(".")[0] == owner for it in calls_in(loop))
    )


def require_no_alias(script: Script, place: str, loop: Loop) -> None:
    """For a list that is filled in place: nothing that the loop reads may hold the same list."""
    for use in loads(script.scope(loop), place):
        statement = script.statement(use)
        if statement.lineno >= loop.lineno or isinstance(script.parent(use), ast.Attribute):
            continue
        parts = assigned(statement)
        holder = dotted(parts[0]) if parts else ""
        require(holder and not mentions(loop, holder), "the list has another name")

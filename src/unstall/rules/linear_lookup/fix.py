"""Builds a set or a dict once, where a list was searched again and again."""

from __future__ import annotations

import ast
from typing import NamedTuple

from unstall.finding import Finding
from unstall.rewrite.edits import Edit
from unstall.rewrite.memory import remembered
from unstall.rewrite.offer import Declined, Rewrite, require
from unstall.rewrite.script import Comprehension, Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.effects import is_changed, is_pure, is_steady, places_read
from unstall.rewrite.syntax.hoisting import comprehension_names, repeating_loop
from unstall.rewrite.syntax.loops import is_conditional, is_in_try
from unstall.rewrite.syntax.names import (
    assigned,
    dotted,
    free_names,
    fresh_name,
    last_word,
    loads,
    mentions,
    resolved,
)

_UNHASHABLE = ast.List | ast.Dict | ast.Set | ast.ListComp | ast.DictComp | ast.SetComp
_MAKE_UNHASHABLE = frozenset({"list", "split", "tolist", "array", "tensor", "sorted", "dict"})


class _Search(NamedTuple):
    node: ast.expr
    needle: ast.expr
    haystack: ast.expr


def rewrite(script: Script, finding: Finding) -> Rewrite:
    node = script.node_of(finding)
    if isinstance(node, ast.Attribute):
        return _fetch_vocabulary(script, node)
    search = _search(node)
    if search is None:
        raise Declined("the search has other options")
    haystack, is_index = search.haystack, isinstance(node, ast.Call)
    repeater = _outermost_repeater(script, finding, haystack)
    word = last_word(haystack).strip("_") if dotted(haystack) else "item"
    name = fresh_name(script, f"{word}_{'positions' if is_index else 'set'}", haystack)
    edits = [_build(script, name, haystack, repeater, is_index=is_index)]
    for other in _searches_in(repeater)[ast.dump(haystack)]:
        is_same = type(other.node) is type(node)
        is_near = script.scope(other.node) is script.scope(node)
        is_near &= not free_names(haystack) & comprehension_names(script, other.node)
        if other.node is node or (is_same and is_near and dotted(haystack)):
            edits.append(_look_up(script, other, name))
    table = "dict of positions" if is_index else "set"
    return Rewrite("unsafe", f"build a {table} once, and look items up in that", edits)


@remembered
def _searches_in(within: ast.AST) -> dict[str, list[_Search]]:
    """By what is searched."""
    found: dict[str, list[_Search]] = {}
    for search in filter(None, map(_search, ast.walk(within))):
        found.setdefault(ast.dump(search.haystack), []).append(search)
    return found


def _search(node: ast.AST) -> _Search | None:
    match node:
        case ast.Compare(left=needle, ops=[ast.In() | ast.NotIn()], comparators=[haystack]):
            return _Search(node, needle, haystack)
        case ast.Call(func=ast.Attribute(value=haystack, attr="index"), args=[needle]):
            return _Search(node, needle, haystack)
    return None


def _look_up(script: Script, search: _Search, table: str) -> Edit:
    _require_hashable(script, search.needle, search.haystack)
    if isinstance(search.node, ast.Compare):
        return layout.replace(script, search.haystack, table)
    is_caught = is_in_try(script, search.node) or script.says("except ValueError")
    require(not is_caught, "a missing item would raise another exception")
    return layout.replace(script, search.node, f"{table}[{script.code(search.needle)}]")


def _build(
    script: Script, name: str, haystack: ast.expr, repeater: ast.stmt, *, is_index: bool
) -> Edit:
    indent = layout.indent_of(script, repeater)
    items = layout.moved_code(script, haystack, indent)
    if not is_index:
        return layout.before(script, repeater, f"{name} = set({items})")
    # Backwards, so that of two equal items the first wins, as it does for `index`.
    entries = f"item: i for i, item in reversed(list(enumerate({items})))"
    line = f"{name} = {{{entries}}}"
    fits = len(indent + line) <= layout.line_width(script)
    return layout.before(
        script, repeater, *([line] if fits else [f"{name} = {{", f"\t{entries}", "}"])
    )


def _require_hashable(script: Script, needle: ast.expr, haystack: ast.expr) -> None:
    made = resolved(script, haystack)
    samples = [resolved(script, needle), *getattr(made, "elts", ())]
    samples += [made.elt] if isinstance(made, ast.ListComp) else []
    appends = map(script.parent, loads(script.scope(haystack), f"{dotted(haystack)}.append"))
    samples += [
        resolved(script, it.args[0]) for it in appends if isinstance(it, ast.Call) and it.args
    ]
    for sample in samples:
        is_made = isinstance(sample, ast.Call) and last_word(sample) in _MAKE_UNHASHABLE
        require(not (is_made or isinstance(sample, _UNHASHABLE)), "the items cannot be hashed")


def _outermost_repeater(script: Script, finding: Finding, haystack: ast.expr) -> ast.stmt:
    repeater = _repeater(script, haystack)
    if script.loops_around(haystack):
        repeater = repeating_loop(script, finding, haystack)
    _require_same_list(script, haystack, repeater)
    for outer in script.loops_around(repeater):
        is_same = all(is_steady(script, it, outer) for it in places_read(haystack))
        if is_same and script.parent(repeater) is outer:
            _require_same_list(script, haystack, outer)
            repeater = outer
    return repeater


def _repeater(script: Script, node: ast.expr) -> ast.stmt:
    """The statement of the node's own function that evaluates it many times."""
    statement = script.statement(node)
    if isinstance(statement, ast.While):
        return statement
    if loops := script.loops_around(node):
        return loops[0]
    walks = [it for it in script.between(node, statement) if isinstance(it, Comprehension)]
    require(walks, "the loop is in another function")
    require(not is_conditional(script, walks[-1], statement), "it may not be reached")
    return statement


def _require_same_list(script: Script, node: ast.expr, repeater: ast.stmt) -> None:
    require(is_pure(script, node), "it may differ")
    require(
        not free_names(node) & comprehension_names(script, node), "the list changes in the loop"
    )
    for place in places_read(node):
        require(is_steady(script, place, repeater), "the list changes in the loop")
        for use in loads(script.scope(node), place):
            user = script.parent(use)
            is_tested = isinstance(user, ast.Compare) and isinstance(
                user.ops[0], ast.Is | ast.IsNot
            )
            is_tested |= isinstance(user, ast.BoolOp)
            require(not (is_tested and script.holds(repeater, use)), "the list may be missing")
            given = assigned(user)
            alias = dotted(given[0]) if given and given[1] is use else ""
            require(not alias or is_steady(script, alias, repeater), "the list changes in the loop")
        source = resolved(script, node)
        require(
            not dotted(source) or is_steady(script, dotted(source), repeater),
            "the list changes in the loop",
        )
    if isinstance(node, ast.Attribute) and (owner := dotted(node.value)):
        # What this file never assigns may be a property, computed from the owner's other state.
        uses = mentions(script.tree, dotted(node))
        is_stored = any(isinstance(it.ctx, ast.Store) for it in uses)
        is_safe = is_stored or not is_changed(script, repeater, owner)
        require(is_safe, "the list may be computed from what the loop changes")


def _fetch_vocabulary(script: Script, attribute: ast.Attribute) -> Rewrite:
    outer = script.parent(attribute)
    is_called = isinstance(outer, ast.Call) and outer.func is attribute
    fetch = outer if isinstance(outer, ast.Call) and is_called else attribute
    repeater = _repeater(script, fetch)
    _require_same_list(script, attribute.value, repeater)
    name = fresh_name(script, "vocabulary", fetch)
    edits = [
        layout.before(script, repeater, f"{name} = {script.code(fetch)}"),
        layout.replace(script, fetch, name),
    ]
    return Rewrite("unsafe", "fetch the vocabulary once, before the loop", edits)

"""Opens a session once: around its loop, or in the memoised building half of its helper."""

from __future__ import annotations

import ast

from unstall.finding import Finding
from unstall.rewrite.memory import remembered
from unstall.rewrite.offer import Rewrite, expect, require
from unstall.rewrite.script import Loop, Script, last_line
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.effects import (
    escapes,
    is_pure,
    is_repeatable,
    pauses,
    require_steady,
    with_helpers,
)
from unstall.rewrite.syntax.hoisting import repeating_loop
from unstall.rewrite.syntax.imports import package_of, qualified
from unstall.rewrite.syntax.names import bindings, calls_in, last_word, loads
from unstall.rules.session_in_loop.helper_fix import Opening, opening_of, split_helper

_SESSIONS = ("tensorflow.Session", "tensorflow.InteractiveSession")
_GRAPH_SWITCHES = frozenset({"reset_default_graph", "clear_session", "Graph", "as_default"})


def rewrite(script: Script, finding: Finding) -> Rewrite:
    call = expect(script.node_of(finding), ast.Call, "it is not a call")
    require(qualified(script, call.func) in _SESSIONS, "this kind of session has a life cycle")
    opening = opening_of(script, call)
    if script.loops_around(call):
        return _hoist(script, opening, repeating_loop(script, finding, call))
    require(finding.chain, "nothing here calls the function repeatedly")
    return split_helper(script, opening)


@remembered
def _has_no_state(script: Script) -> bool:
    """A new session restarts seeded generators, iterators and queues."""
    ops = (it for it in calls_in(script.tree) if package_of(script, it.func) == "tensorflow")
    return all(is_repeatable(script, it) for it in ops)


def _hoist(script: Script, opening: Opening, loop: Loop) -> Rewrite:
    call, statement, name = opening.call, opening.statement, opening.name
    around = script.between(statement, loop)
    require(
        not any(isinstance(it, ast.With | ast.Try) for it in around),
        "it would leave a `with` or `try` block",
    )
    require(not pauses(loop), "other code would run inside the session")
    require(is_pure(script, call, packages=["tensorflow"]), "an argument may differ")
    require_steady(script, call, loop)
    calls = [it for code in with_helpers(script, loop) for it in calls_in(code)]
    require(not {last_word(it.func) for it in calls} & _GRAPH_SWITCHES, "each round has its graph")
    sessions = [it for it in calls if qualified(script, it.func) in _SESSIONS]
    require(sessions == [call], "the loop opens other sessions")
    require(_has_no_state(script), "the graph has random or queued state")
    if name:
        require(len(bindings(script.scope(loop), name)) == 1, "the name is also bound elsewhere")
        require(not any(escapes(script, it) for it in loads(loop, name)), "the session is kept")

    indent = layout.indent_of(script, loop)
    if not isinstance(statement, ast.With):
        edits = [
            layout.text_before(script, loop, layout.moved(script, statement, indent)),
            layout.remove(script, statement),
        ]
        if opening.closing:
            edits += [
                layout.remove(script, opening.closing),
                layout.after(script, loop, script.code(opening.closing)),
            ]
        return Rewrite("unsafe", "open the session once, before the loop", edits)

    require(len(statement.items) == 1, "the `with` statement opens more than the session")
    step = layout.indent_step(script)
    own, inner = layout.indent_of(script, statement), layout.indent_of(script, statement.body[0])
    body_line = layout.leading_line(script, statement.body[0])
    header = layout.shifted(script, statement.lineno, body_line - 1, own, indent)
    text = (
        f"{header.rstrip()}\n"
        + layout.shifted(script, loop.lineno, statement.lineno - 1, indent, indent + step)
        + layout.shifted(
            script, body_line, last_line(statement), inner, indent + step + own.removeprefix(indent)
        )
        + layout.shifted(script, last_line(statement) + 1, last_line(loop), indent, indent + step)
    )
    edit = layout.replace_lines(script, loop.lineno, last_line(loop), text)
    return Rewrite("unsafe", "open the session once, around the loop", [edit])

"""Defines and compiles a function once, before its loop or at the top level."""

from __future__ import annotations

import ast

from unstall.finding import Finding
from unstall.rewrite.offer import Rewrite, expect, require
from unstall.rewrite.script import Function, Loop, Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.effects import is_pure, is_repeatable
from unstall.rewrite.syntax.hoisting import Hoist, named_by, repeating_loop
from unstall.rewrite.syntax.imports import qualified
from unstall.rewrite.syntax.loops import runs_every_round
from unstall.rewrite.syntax.memoising import is_constant_global
from unstall.rewrite.syntax.names import (
    bindings,
    calls_in,
    definition_of,
    dotted,
    free_names,
    fresh_name,
    last_word,
    local_names,
    names_set_by,
    spelled,
)

_COMPILING = ("jax", "flax", "equinox", "tensorflow", "torch", "paddle")


def rewrite(script: Script, finding: Finding) -> Rewrite:
    require(finding._facts.get("invariant") == "yes", "the function captures what changes")
    node = _compiled(script, finding)
    # What Python does while tracing would be done once, not each time.
    arguments = node.args if isinstance(node, ast.Call) else []
    traced = [node, *filter(None, (definition_of(script, it) for it in arguments))]
    require(all(is_repeatable(script, it) for it in traced), "tracing it has side effects")
    require(not any(map(_makes_variables, traced)), "tracing it makes variables")
    if isinstance(node, ast.Call):
        require(is_pure(script, node, packages=_COMPILING, but=node), "an argument may differ")
        require(".lax." not in qualified(script, node.func), "the call does the work as well")
    if not script.loops_around(node):
        require(finding.chain, "nothing here calls the function repeatedly")
        return _move_to_top_level(script, node)
    loop = repeating_loop(script, finding, node)
    hoist = Hoist(script, loop, _COMPILING)
    if isinstance(node, ast.FunctionDef):
        hoist.statement(node)
    elif isinstance(script.parent(node), ast.Expr):
        _require_sole_switch(script, node, loop)
        hoist.statement(script.statement(node))
    else:
        hoist.value(node, _wish(node))
    return Rewrite("unsafe", "compile it once, before the loop", hoist.edits())


def _compiled(script: Script, finding: Finding) -> ast.Call | ast.FunctionDef:
    line = script.line_of(finding.cell, finding.line)
    for node in script.starting_on(line):
        if isinstance(node, ast.FunctionDef) and node.decorator_list and node.lineno == line:
            return node
    return expect(script.node_of(finding), ast.Call, "it is not a call")


def _makes_variables(node: ast.AST) -> bool:
    return any(last_word(it) in ("Variable", "get_variable") for it in calls_in(node))


def _wish(call: ast.Call) -> str:
    subject = call.args[0] if call.args else call
    word = last_word(subject.body if isinstance(subject, ast.Lambda) else subject)
    return f"compiled_{word.strip('_') or 'function'}"


def _require_sole_switch(script: Script, call: ast.Call, loop: Loop) -> None:
    """`hybridize()` is often repeated on purpose, after other code has dropped the graph."""
    require(runs_every_round(script, call, loop), "it is compiled on some rounds only")
    require(len(spelled(script.tree, last_word(call))) == 1, "other code switches the mode too")
    owner = dotted(expect(call.func, ast.Attribute, "it is not a method").value)
    earlier = (it for it in calls_in(loop) if it.lineno < call.lineno)
    require(not any(dotted(it.func) == owner for it in earlier), "it first runs uncompiled")


def _move_to_top_level(script: Script, node: ast.Call | ast.FunctionDef) -> Rewrite:
    scope = script.scope(node)
    require(isinstance(scope, Function), "nothing here repeats it")
    if isinstance(node, ast.FunctionDef):
        definitions: list[Function] = [node]
    else:
        require(not isinstance(script.parent(node), ast.Expr), "the loop is in another function")
        found = (definition_of(script, it) for it in node.args)
        definitions = [it for it in found if it and script.scope(it) is scope]
    moving = dict.fromkeys([*definitions, node])
    inputs = set().union(*map(free_names, moving)) - {it.name for it in definitions}
    require(not inputs & local_names(script, node), "the function captures local variables")
    top = script.top_level(node)
    for name in inputs:
        is_ready = all(
            script.statement(it).lineno < top.lineno for it in bindings(script.tree, name)
        )
        require(is_ready and is_constant_global(script, name), "it uses a global that is set later")
    statements: list[ast.stmt] = [*definitions, *filter(None, [named_by(script, node)])]
    for statement in statements:
        name = names_set_by(statement)[0]
        is_free = not bindings(script.tree, name) and (script.tree, name) not in script.new_names
        is_own = script.parent(statement) is scope and len(bindings(scope, name)) == 1
        require(is_free and is_own, "its name is taken")
        script.new_names[script.tree, name] = None
    texts = [layout.moved(script, it, "") for it in statements]
    edits = [layout.remove(script, it) for it in statements]
    if isinstance(node, ast.Call) and not named_by(script, node):
        name = fresh_name(script, f"_{_wish(node)}")
        texts.append(f"{name} = {layout.moved_code(script, node, '')}\n")
        edits.append(layout.replace(script, node, name))
    edits.append(layout.define_above(script, node, "\n\n".join(texts)))
    return Rewrite("unsafe", "compile it once, at the top level", edits)

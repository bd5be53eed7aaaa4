"""Splits a function that builds a graph and runs it, and memoises the building half."""

from __future__ import annotations

import ast
from itertools import dropwhile
from typing import NamedTuple

from unstall.rewrite.offer import Rewrite, expect, require
from unstall.rewrite.script import Script, last_line
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.effects import escapes, is_repeatable, pauses, with_helpers
from unstall.rewrite.syntax.hoisting import named_by
from unstall.rewrite.syntax.imports import package_of, qualified
from unstall.rewrite.syntax.memoising import define_memoised, is_constant_global
from unstall.rewrite.syntax.names import (
    assigned,
    calls_in,
    dotted,
    free_names,
    fresh_name,
    last_word,
    loads,
    local_names,
    names_set_by,
    nodes_in,
)

_OPTIONS = frozenset(
    {"normalize", "dtype", "name", "k", "depth", "channels", "keepdims", "keep_dims", "method"}
    | {"beam_width", "top_paths", "merge_repeated", "num_classes", "format", "quality", "padding"}
)
_SCALAR_TYPES = ("int", "float", "bool", "str")
_JUMPS = ast.Return | ast.Global | ast.Nonlocal | ast.Delete


class Opening(NamedTuple):
    call: ast.Call
    statement: ast.stmt
    name: str
    closing: ast.stmt | None


def opening_of(script: Script, call: ast.Call) -> Opening:
    statement, holder = script.statement(call), script.parent(call)
    if isinstance(holder, ast.withitem) and isinstance(statement, ast.With):
        target = holder.optional_vars
        require(target is None or isinstance(target, ast.Name), "the session is kept")
        opening = Opening(call, statement, dotted(target) if target else "", None)
    else:
        require(named_by(script, call), "the session is kept, or has no name")
        opening = Opening(call, statement, names_set_by(statement)[0], None)
    calls = calls_in(script.scope(call))
    closings = [script.statement(it) for it in calls if dotted(it.func) == f"{opening.name}.close"]
    closings = [it for it in closings if it.lineno > statement.lineno]
    if not closings:
        return opening
    require(
        len(closings) == 1
        and isinstance(closings[0], ast.Expr)
        and closings[0] in script.block(statement),
        "the session is closed on some paths only",
    )
    return opening._replace(closing=closings[0])


def split_helper(script: Script, opening: Opening) -> Rewrite:
    """What comes before the session builds, from the first op on. The rest runs."""
    function = expect(script.scope(opening.call), ast.FunctionDef, "it is not in a function")
    require(qualified(script, opening.call.func) == "tensorflow.Session", "it is a default session")
    require(not pauses(function), "the function is a generator")
    building, running = _halves(script, function, opening)
    graphs = [it for it in script.between(opening.statement, function) if isinstance(it, ast.With)]
    made: list[ast.AST] = [*building, *(it for graph in graphs for it in graph.items), opening.call]
    # A new session restarts seeded generators, iterators and queues.
    require(all(is_repeatable(script, it) for it in made), "the graph has random or queued state")
    nodes = [node for it in made for node in nodes_in(it)]
    require(not any(isinstance(it, _JUMPS) for it in nodes), "the building half can return")
    stored = (it for it in nodes if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Store))
    built = list(dict.fromkeys(it.id for it in sorted(stored, key=script.start)))
    parameters = _building_arguments(script, function, made, built)
    used = set().union(*map(free_names, running))
    results = [name for name in built if name in used]
    require(results, "nothing that is built here is run here")
    require(set(results) <= _surely_set(building), "part of the graph is built conditionally")
    for statement in running:
        _require_only_runs(script, statement, opening.name, results)

    top = min([*building[:1], *graphs], key=script.start)
    first, step = layout.leading_line(script, top), layout.indent_step(script)
    indent = layout.indent_of(script, top)
    body = layout.shifted(script, first, last_line(building[-1]), indent, step)
    inner = step + layout.indent_of(script, opening.statement).removeprefix(indent)
    body += (
        f"{inner}return {', '.join([layout.moved_code(script, opening.call, inner), *results])}\n"
    )
    name = fresh_name(script, f"_build_{function.name.strip('_')}")
    options = "maxsize=None, typed=True" if parameters else "maxsize=None"
    text = f"{indent}{', '.join([opening.name, *results])} = {name}({', '.join(parameters)})\n"
    for statement in running:
        is_spaced = not script.source.lines[layout.leading_line(script, statement) - 2].strip()
        text += "\n" * is_spaced + layout.moved(script, statement, indent)
    edits = [
        *define_memoised(script, function, name, parameters, body, options),
        layout.replace_lines(script, first, last_line(function), text),
    ]
    return Rewrite("unsafe", "build the graph and its session once, in a memoised function", edits)


def _halves(
    script: Script, function: ast.FunctionDef, opening: Opening
) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """The statements that build and those that run, out of the `with` blocks around the session."""
    before: list[ast.stmt] = []
    after = [*opening.statement.body] if isinstance(opening.statement, ast.With) else []
    for node in (opening.statement, *script.between(opening.statement, function)):
        if node is not opening.statement:
            expect(node, ast.With, "the session is opened conditionally")
        for item in getattr(node, "items", ()):
            is_graph = (
                node is not opening.statement and last_word(item.context_expr) == "as_default"
            )
            require(is_graph or item.context_expr is opening.call, "another `with` block is open")
        statement = script.statement(node)
        block, position = script.block(statement), script.position(statement)
        before, after = block[:position] + before, after + block[position + 1 :]
    while before and isinstance(getattr(before[-1], "value", None), ast.Dict):
        after.insert(0, before.pop())  # a feed
    building = list(
        dropwhile(lambda it: script.parent(it) is function and not _makes_ops(script, it), before)
    )
    require(building, "the graph is built elsewhere")
    return building, [it for it in after if it is not opening.closing]


def _surely_set(block: list[ast.stmt]) -> set[str]:
    inner = (_surely_set(it.body) for it in block if isinstance(it, ast.With))
    return {name for it in block if assigned(it) for name in names_set_by(it)}.union(*inner)


def _require_only_runs(script: Script, statement: ast.stmt, session: str, built: list[str]) -> None:
    require(not _makes_ops(script, statement), "ops are made while the session runs")
    for call in calls_in(statement):
        is_run = last_word(call) in ("run", "eval")
        require(not is_run or dotted(call.func) == f"{session}.run", "it uses the default session")
    for use in (it for name in (*built, session) for it in loads(statement, name)):
        user = script.parent(use)
        is_op = isinstance(user, ast.BinOp | ast.UnaryOp) or getattr(user, "value", None) is use
        is_op &= dotted(use) != session and not isinstance(user, ast.keyword)
        require(not is_op, "ops are made while the session runs")
        is_feed_key = isinstance(user, ast.Dict) and use in user.keys
        require(is_feed_key or not escapes(script, use), "the graph is handed on")


def _makes_ops(script: Script, node: ast.AST) -> bool:
    return any(
        package_of(script, call.func) == "tensorflow"
        and last_word(call.func) != "SparseTensorValue"
        for code in with_helpers(script, node)
        for call in calls_in(code)
    )


def _building_arguments(
    script: Script, function: ast.FunctionDef, made: list[ast.AST], built: list[str]
) -> list[str]:
    read = set().union(*map(free_names, made)) - set(built)
    hidden = local_names(script, function.body[0])
    require(
        all(is_constant_global(script, name) for name in read - hidden),
        "the graph is built from a global that changes",
    )
    declared = [it.arg for it in ast.walk(function.args) if isinstance(it, ast.arg)]
    require(not set(declared) & set(built), "the data is built into the graph")
    for name in read & hidden:
        uses = [it for node in made for it in loads(node, name)]
        require(
            _is_declared_scalar(function, name) or all(_is_option(script, it) for it in uses),
            "the data is built into the graph",
        )
    return sorted(read & hidden, key=lambda it: ([*declared, it].index(it), it))


def _is_declared_scalar(function: ast.FunctionDef, name: str) -> bool:
    """By its annotation or its default."""
    positional = [*function.args.posonlyargs, *function.args.args]
    defaults = dict(zip(positional[::-1], function.args.defaults[::-1], strict=False))
    for argument in (it for it in positional if it.arg == name):
        is_annotated = argument.annotation and dotted(argument.annotation) in _SCALAR_TYPES
        default = defaults.get(argument)
        return bool(
            is_annotated or (isinstance(default, ast.Constant) and default.value is not None)
        )
    return False


def _is_option(script: Script, use: ast.expr) -> bool:
    """Whether this use shows the value to be a flag, a name or a size, and so a fit cache key."""
    match script.parent(use):
        case ast.keyword(arg=name):
            return name in _OPTIONS
        case ast.If() | ast.IfExp() as choice:
            return choice.test is use
        case ast.Compare(comparators=[ast.Constant(value=str() | int())]):
            return True
        case ast.List() | ast.Tuple() as shape:
            user = script.parent(shape)
            user = script.parent(user) if isinstance(user, ast.keyword) else user
            return last_word(user).endswith("placeholder")
    return False

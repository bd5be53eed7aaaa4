"""Splits a function that builds a graph and runs it, and memoises the building half."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from unstall.rewrite.offer import Rewrite, expect, require
from unstall.rewrite.script import Loop, Script, last_line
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
    keyword_value,
    last_word,
    loads,
    local_names,
    names_set_by,
    own_nodes,
    resolved,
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


class _Step(NamedTuple):
    """A statement of the helper, once the `with` blocks of the graph and session are opened up."""

    statement: ast.stmt
    first_line: int
    is_in_graph: bool


def split_helper(script: Script, opening: Opening) -> Rewrite:
    function = expect(script.scope(opening.call), ast.FunctionDef, "it is not in a function")
    require(qualified(script, opening.call.func) == "tensorflow.Session", "it is a default session")
    require(not pauses(function), "the function is a generator")
    blocks, graph_items = _blocks(script, function, opening)
    steps = list(_steps(script, function.body, blocks, opening, is_in_graph=False))
    building, running, built = _divide(script, steps, opening)
    require(building, "the graph is built elsewhere")
    made: list[ast.AST] = [*(it.statement for it in building), *graph_items, opening.call]
    built = [*(dotted(it.optional_vars) for it in graph_items if it.optional_vars), *built]
    # A new session restarts seeded generators, iterators and queues.
    require(all(is_repeatable(script, it) for it in made), "the graph has random or queued state")
    parameters = _building_arguments(script, function, made, built)
    early = [it for it in running if it.first_line < building[-1].first_line]
    _require_separable(script, building, running, early, built, parameters, opening)

    session = opening.name or fresh_name(script, "session", opening.call)
    used = set().union(*(free_names(it.statement) for it in running))
    results = [name for name in built if name in used]
    name = fresh_name(script, f"_build_{function.name.strip('_')}")
    body = _builder_body(script, building, graph_items, opening.call, results)
    options = "maxsize=None, typed=True" if parameters else "maxsize=None"
    edits = define_memoised(script, function, name, parameters, body, options)

    indent = layout.indent_of(script, function.body[-1])
    late = [it for it in running if it not in early]
    require(results and late, "nothing that is built here is run here")
    text = _text(script, early, indent)
    text += f"{indent}{', '.join([session, *results])} = {name}({', '.join(parameters)})\n"
    if _needs_default_session(late, opening.name):
        text += f"{indent}with {session}.as_default():\n"
        indent += layout.indent_step(script)
    text += _text(script, late, indent)
    first = layout.leading_line(script, function.body[0])
    edits.append(layout.replace_lines(script, first, last_line(function), text))
    return Rewrite("unsafe", "build the graph and its session once, in a memoised function", edits)


def _blocks(
    script: Script, function: ast.FunctionDef, opening: Opening
) -> tuple[list[ast.With], list[ast.withitem]]:
    """The `with` statements from the function down to the session, and their other items."""
    around = [opening.statement, *script.between(opening.statement, function)][::-1]
    require(
        all(isinstance(it, ast.With) for it in around[:-1]), "the session is opened conditionally"
    )
    blocks = [it for it in around if isinstance(it, ast.With)]
    items = [it for block in blocks for it in block.items if it.context_expr is not opening.call]
    require(
        all(last_word(it.context_expr) in ("as_default", "device") for it in items),
        "the session is inside another `with` block",
    )
    return blocks, items


def _steps(
    script: Script,
    body: list[ast.stmt],
    blocks: list[ast.With],
    opening: Opening,
    *,
    is_in_graph: bool,
) -> Iterator[_Step]:
    for statement in body:
        if isinstance(statement, ast.With) and statement in blocks:
            has_graph = any(it.context_expr is not opening.call for it in statement.items)
            is_inside = is_in_graph or has_graph
            yield from _steps(script, statement.body, blocks, opening, is_in_graph=is_inside)
        elif statement not in (opening.statement, opening.closing):
            yield _Step(statement, layout.leading_line(script, statement), is_in_graph)


def _divide(
    script: Script, steps: list[_Step], opening: Opening
) -> tuple[list[_Step], list[_Step], list[str]]:
    """The steps that build, those that remain, and the names that the first kind sets."""
    building: list[_Step] = []
    running: list[_Step] = []
    built: list[str] = []
    has_run = False
    for step in steps:
        statement = step.statement
        has_run |= opening.name in free_names(statement) or _runs_by_default(statement, "")
        parts = assigned(statement)
        is_feed = parts and (isinstance(parts[1], ast.Dict) or isinstance(parts[0], ast.Subscript))
        extends = not is_feed and free_names(statement) & set(built)
        if not has_run and (_makes_ops(script, statement) or extends):
            building.append(step)
            built += [name for name in names_set_by(statement) if name not in built]
        else:
            running.append(step)
    return building, running, built


def _makes_ops(script: Script, node: ast.AST) -> bool:
    return any(
        package_of(script, call.func) == "tensorflow"
        and last_word(call.func) != "SparseTensorValue"
        for code in with_helpers(script, node)
        for call in calls_in(code)
    )


def _runs_by_default(statement: ast.stmt, session: str) -> bool:
    """`tensor.eval()` and `op.run()` find their session by themselves."""
    return any(
        isinstance(call.func, ast.Attribute)
        and call.func.attr in ("eval", "run")
        and dotted(call.func.value) != session
        and not keyword_value(call, "session")
        for call in calls_in(statement)
    )


def _needs_default_session(steps: list[_Step], session: str) -> bool:
    return any(_runs_by_default(it.statement, session) for it in steps)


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
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = dict(zip(positional[::-1], arguments.defaults[::-1], strict=False))
    keyword_defaults = dict(zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True))
    for argument in (*positional, *arguments.kwonlyargs):
        if argument.arg == name:
            default = defaults.get(argument) or keyword_defaults.get(argument)
            has_scalar_default = isinstance(default, ast.Constant) and default.value is not None
            is_annotated = argument.annotation and dotted(argument.annotation) in _SCALAR_TYPES
            return bool(has_scalar_default or is_annotated)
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


def _require_separable(
    script: Script,
    building: list[_Step],
    running: list[_Step],
    early: list[_Step],
    built: list[str],
    parameters: list[str],
    opening: Opening,
) -> None:
    for step in building:
        inside = (step.statement, *own_nodes(step.statement))
        require(not any(isinstance(it, _JUMPS) for it in inside), "the building half can return")
    _require_always_set([it.statement for it in building], running)
    for step in early:
        is_late = step.first_line > building[0].first_line
        require(
            not free_names(step.statement) & set(built)
            and not (is_late and set(names_set_by(step.statement)) & set(parameters)),
            "building and running are interleaved",
        )
    for step in running:
        statement = step.statement
        require(not _makes_ops(script, statement), "ops are made while the session runs")
        for use in (it for name in [*built, opening.name] if name for it in loads(statement, name)):
            require(not escapes(script, use) or _is_feed_key(script, use), "the graph is handed on")
        for call in calls_in(statement):
            if dotted(call.func) == f"{opening.name}.run" and call.args:
                fetches = resolved(script, call.args[0])
                require(
                    not any(isinstance(it, ast.Call | ast.BinOp) for it in ast.walk(call.args[0])),
                    "ops are made while the session runs",
                )
                is_built = any(script.holds(it.statement, fetches) for it in building)
                require(
                    is_built or not isinstance(fetches, ast.Call | ast.BinOp),
                    "ops are made while the session runs",
                )


def _is_feed_key(script: Script, use: ast.expr) -> bool:
    holder = script.parent(use)
    return isinstance(holder, ast.Dict) and use in holder.keys


def _require_always_set(building: list[ast.stmt], running: list[_Step]) -> None:
    """The builder returns every name that the other half uses, so each must exist."""
    doubtful = {name for it in building for name in names_set_by(it)} - _surely_set(building)
    is_used = any(free_names(it.statement) & doubtful for it in running)
    require(not is_used, "part of the graph is built conditionally")


def _surely_set(block: list[ast.stmt]) -> set[str]:
    names: set[str] = set()
    for statement in block:
        if isinstance(statement, ast.If):
            names |= _surely_set(statement.body) & _surely_set(statement.orelse)
        elif isinstance(statement, ast.With):
            names |= _surely_set(statement.body)
            names |= {dotted(it.optional_vars) for it in statement.items if it.optional_vars}
        elif not isinstance(statement, Loop | ast.Try):
            names.update(names_set_by(statement))
    return names


def _builder_body(
    script: Script,
    building: list[_Step],
    graph_items: list[ast.withitem],
    session: ast.Call,
    results: list[str],
) -> str:
    indent = step = layout.indent_step(script)
    outside = [it for it in building if not it.is_in_graph]
    inside = [it for it in building if it.is_in_graph]
    require(building == outside + inside, "building and running are interleaved")
    text = _text(script, outside, indent)
    if graph_items:
        items = (
            script.code(it.context_expr)
            + (f" as {script.code(it.optional_vars)}" if it.optional_vars else "")
            for it in graph_items
        )
        text += f"{indent}with {', '.join(items)}:\n"
        indent += step
        text += _text(script, inside, indent)
    returned = ", ".join([layout.moved_code(script, session, indent), *results])
    return f"{text}{indent}return {returned}\n"


def _text(script: Script, steps: list[_Step], indent: str) -> str:
    """The steps at one indentation, with their comments and the blank lines between them."""
    pieces: list[str] = []
    for step in steps:
        if pieces and not script.source.lines[step.first_line - 2].strip():
            pieces.append("\n")
        old = layout.indent_of(script, step.statement)
        pieces.append(
            layout.shifted(script, step.first_line, last_line(step.statement), old, indent)
        )
    return "".join(pieces)

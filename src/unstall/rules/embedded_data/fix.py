"""Sends the data that every task holds to each worker once, through the pool's initializer."""

from __future__ import annotations

import ast
from typing import NamedTuple

from unstall.finding import Finding
from unstall.rewrite.edits import Edit
from unstall.rewrite.offer import Declined, Rewrite, expect, require
from unstall.rewrite.script import Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.effects import changes, is_changed
from unstall.rewrite.syntax.hoisting import comprehension_names
from unstall.rewrite.syntax.imports import qualified
from unstall.rewrite.syntax.names import (
    assigned,
    bindings,
    definition_of,
    dotted,
    fresh_name,
    has_unpacking,
    keyword_value,
    last_word,
    loads,
    local_names,
    resolved,
    root_name,
)

_POOLS = ("Pool", "ProcessPoolExecutor")


class _Task(NamedTuple):
    function: ast.expr
    arguments: list[ast.expr]
    holder: ast.Tuple | ast.List | ast.Call
    """Where the arguments are written."""


def rewrite(script: Script, finding: Finding) -> Rewrite:
    call = expect(script.node_of(finding), ast.Call, "the data is captured, not passed")
    task = _task(script, call)
    pool = _pool(script, call)
    require(
        dotted(task.function) and root_name(task.function) not in local_names(script, call),
        "the worker function is not a top-level one",
    )
    worker = definition_of(script, task.function)
    require(worker or script.source.cells is None, "a spawned worker cannot import a notebook")
    shared = _shared(script, task, pool)
    if worker:
        for node, parameter in zip(
            task.arguments, (*worker.args.posonlyargs, *worker.args.args), strict=False
        ):
            is_kept = node not in shared or not is_changed(script, worker, parameter.arg)
            require(is_kept, "each task changes its own copy")

    data = list(dict.fromkeys(map(dotted, shared)))
    kept = {name: fresh_name(script, f"_worker_{name.strip('_').lower()}") for name in data}
    initializer = fresh_name(script, "_init_worker")
    entry = fresh_name(script, f"_{last_word(task.function).strip('_')}_in_worker")
    lines = [
        *(f"{name} = None" for name in kept.values()),
        *["", "", f"def {initializer}({', '.join(data)}):", f"\tglobal {', '.join(kept.values())}"],
        *(f"\t{held} = {name}" for name, held in kept.items()),
        *["", "", *_entry_lines(script, task, shared, kept, entry)],
    ]
    edits = [
        layout.define_above(script, pool, layout.lines_at(script, "", lines)),
        layout.add_arguments(
            script, pool, f"initializer={initializer}", f"initargs={_tuple(data)}"
        ),
        layout.replace(script, task.function, entry),
        *_without(script, task, shared),
    ]
    return Rewrite("unsafe", "send the data once per worker, through an initializer", edits)


def _task(script: Script, call: ast.Call) -> _Task:
    method = last_word(call.func)
    require(call.args and not has_unpacking(call), "the data is not sent to a pool")
    function, *rest = call.args
    holder: ast.expr | None = None
    if method == "submit":
        require(not call.keywords, "the task has keywords")
        return _Task(function, rest, call)
    if method in ("apply", "apply_async"):
        require(len(rest) < 2 and not keyword_value(call, "kwds"), "the task has keywords")
        holder = rest[0] if rest else keyword_value(call, "args")
    elif method in ("starmap", "starmap_async") and rest:
        tasks = resolved(script, rest[0])
        is_private = tasks is rest[0] or len(loads(script.scope(call), dotted(rest[0]))) == 1
        require(is_private, "the list of tasks has other uses")
        holder = tasks.elt if isinstance(tasks, ast.ListComp | ast.GeneratorExp) else None
    if not isinstance(holder, ast.Tuple | ast.List):
        raise Declined("the task's arguments are not written out")
    require(not any(isinstance(it, ast.Starred) for it in holder.elts), "the task is unpacked")
    return _Task(function, holder.elts, holder)


def _pool(script: Script, call: ast.Call) -> ast.Call:
    name = dotted(expect(call.func, ast.Attribute, "the data is not sent to a pool").value)
    found = bindings(script.scope(call), name)
    require(len(found) == 1, "the pool is made elsewhere")
    holder = script.parent(found[0])
    given = assigned(holder)
    made = holder.context_expr if isinstance(holder, ast.withitem) else given and given[1]
    pool = expect(made, ast.Call, "the pool is made elsewhere")
    require(last_word(pool) in _POOLS and not has_unpacking(pool), "the pool is made elsewhere")
    require(".dummy" not in qualified(script, pool.func), "threads share the data already")
    require(len(pool.args) < 2 and not keyword_value(pool, "initializer"), "it has an initializer")
    return pool


def _shared(script: Script, task: _Task, pool: ast.Call) -> list[ast.expr]:
    """The arguments that are complete before the pool starts, and stay as they are."""
    scope = script.scope(pool)
    shared: list[ast.expr] = []
    for data in task.arguments:
        if isinstance(data, ast.Name) and data.id not in comprehension_names(script, data):
            stores = [*bindings(scope, data.id), *changes(script, scope, data.id)]
            is_complete = all(getattr(it, "lineno", pool.lineno) < pool.lineno for it in stores)
            is_small = isinstance(resolved(script, data), ast.Constant)
            is_counter = any(isinstance(script.statement(it), ast.For) for it in stores)
            shared += [data] if is_complete and not (is_small or is_counter) else []
    require(shared, "the data is made or changed after the pool has started")
    # Python's own numbers and names are not worth moving, so data made here goes first.
    return [it for it in shared if resolved(script, it) is not it] or shared


def _entry_lines(
    script: Script, task: _Task, shared: list[ast.expr], kept: dict[str, str], entry: str
) -> list[str]:
    names = {it: last_word(it) for it in task.arguments if it not in shared}
    taken = [*names.values(), root_name(task.function), ""]
    require(len(set(taken)) == len(taken), "an argument has no name of its own")
    passed = (names.get(it) or kept[dotted(it)] for it in task.arguments)
    return [
        f"def {entry}({', '.join(names.values())}):",
        f"\treturn {script.code(task.function)}({', '.join(passed)})",
    ]


def _without(script: Script, task: _Task, shared: list[ast.expr]) -> list[Edit]:
    if isinstance(task.holder, ast.Call):
        return [layout.remove_element(script, it, task.holder.args) for it in shared]
    left = [script.code(it) for it in task.arguments if it not in shared]
    return [layout.replace(script, task.holder, _tuple(left))]


def _tuple(items: list[str]) -> str:
    return f"({', '.join(items)}{',' if len(items) == 1 else ''})"

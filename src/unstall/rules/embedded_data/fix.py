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
_MAPS = ("map", "imap", "imap_unordered", "map_async")


class _Task(NamedTuple):
    function: ast.expr
    arguments: list[ast.expr]
    """What the worker function gets by position; `repeat(x)` stands for `x`."""
    keywords: list[ast.keyword]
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
    for node in shared:
        if worker:
            names = [it.arg for it in (*worker.args.posonlyargs, *worker.args.args)]
            passed = [*zip(task.arguments, names, strict=False)]
            passed += [(it.value, it.arg or "") for it in task.keywords]
            name = next((name for argument, name in passed if argument is node), "")
            require(not is_changed(script, worker, name), "each task changes its own copy")

    data = list(dict.fromkeys(dotted(_data(script, it)) for it in shared))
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
        *_submission_edits(script, call, task, shared, entry),
    ]
    return Rewrite("unsafe", "send the data once per worker, through an initializer", edits)


def _task(script: Script, call: ast.Call) -> _Task:
    method = last_word(call.func)
    require(call.args and not has_unpacking(call), "the data is not sent to a pool")
    function, *rest = call.args
    partial = resolved(script, function)
    if isinstance(partial, ast.Call) and qualified(script, partial.func) == "functools.partial":
        is_private = partial is function or len(loads(script.scope(call), dotted(function))) == 1
        require(is_private and not has_unpacking(partial), "the partial function has other uses")
        return _Task(partial.args[0], partial.args[1:], partial.keywords, partial)
    holder: ast.expr | None = None
    if method == "submit" or (method == "map" and len(rest) > 1):
        return _Task(function, rest, call.keywords if method == "submit" else [], call)
    if method in ("apply", "apply_async"):
        require(len(rest) < 2 and not keyword_value(call, "kwds"), "the task has keywords")
        holder = rest[0] if rest else keyword_value(call, "args")
    elif method in ("starmap", "starmap_async") and rest:
        tasks = resolved(script, rest[0])
        is_private = tasks is rest[0] or len(loads(script.scope(call), dotted(rest[0]))) == 1
        require(is_private, "the list of tasks has other uses")
        if isinstance(tasks, ast.Call) and dotted(tasks.func) == "zip":
            return _Task(function, tasks.args, [], tasks)
        holder = tasks.elt if isinstance(tasks, ast.ListComp | ast.GeneratorExp) else None
    require(method not in _MAPS, "the worker function unpacks the task itself")
    if not isinstance(holder, ast.Tuple | ast.List):
        raise Declined("the data is not sent to a pool")
    require(not any(isinstance(it, ast.Starred) for it in holder.elts), "the task is unpacked")
    return _Task(function, holder.elts, [], holder)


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


def _data(script: Script, argument: ast.expr) -> ast.expr:
    is_repeat = (
        isinstance(argument, ast.Call) and qualified(script, argument.func) == "itertools.repeat"
    )
    return argument.args[0] if isinstance(argument, ast.Call) and is_repeat else argument


def _shared(script: Script, task: _Task, pool: ast.Call) -> list[ast.expr]:
    """The arguments that are complete before the pool starts, and stay as they are."""
    scope = script.scope(pool)
    is_zipped = last_word(task.holder) in ("zip", "map")
    shared = []
    for argument in (*task.arguments, *(it.value for it in task.keywords)):
        data = _data(script, argument)
        if not isinstance(data, ast.Name) or (is_zipped and data is argument):
            continue
        stores = [*bindings(scope, data.id), *changes(script, scope, data.id)]
        is_complete = all(getattr(it, "lineno", pool.lineno) < pool.lineno for it in stores)
        is_small = isinstance(resolved(script, data), ast.Constant)
        is_counter = any(isinstance(script.statement(it), ast.For) for it in stores)
        if is_complete and not (
            is_small or is_counter or data.id in comprehension_names(script, data)
        ):
            shared.append(argument)
    made_here = [
        it for it in shared if resolved(script, _data(script, it)) is not _data(script, it)
    ]
    require(shared, "the data is made or changed after the pool has started")
    # Python's own numbers and names are not worth moving, so data made here goes first.
    shared = made_here or shared
    require(not is_zipped or len(shared) < len(task.arguments), "nothing would count the tasks")
    return shared


def _entry_lines(
    script: Script, task: _Task, shared: list[ast.expr], kept: dict[str, str], entry: str
) -> list[str]:
    parameters: list[str] = []
    passed: list[str] = []
    for number, argument in enumerate(task.arguments, 1):
        if argument in shared:
            passed.append(kept[dotted(_data(script, argument))])
            continue
        name = argument.id if isinstance(argument, ast.Name) else ""
        is_many = last_word(task.holder) in ("zip", "map")
        if not name or is_many or name in (*parameters, root_name(task.function)):
            name = f"argument_{number}"
        parameters.append(name)
        passed.append(name)
    is_partial = last_word(task.holder) == "partial"
    if is_partial:
        parameters.append("*task")
        passed.append("*task")
    passed += [f"{it.arg}={kept[dotted(it.value)]}" for it in task.keywords if it.value in shared]
    if any(it.value not in shared for it in task.keywords):
        parameters.append("**options")
        passed.append("**options")
    return [
        f"def {entry}({', '.join(parameters)}):",
        f"\treturn {script.code(task.function)}({', '.join(passed)})",
    ]


def _submission_edits(
    script: Script, call: ast.Call, task: _Task, shared: list[ast.expr], entry: str
) -> list[Edit]:
    holder = task.holder
    left = [script.code(it) for it in task.arguments if it not in shared]
    renaming = layout.replace(script, task.function, entry)
    if not isinstance(holder, ast.Call):
        text = _tuple(left) if isinstance(holder, ast.Tuple) else f"[{', '.join(left)}]"
        return [renaming, layout.replace(script, holder, text)]
    if last_word(holder) == "zip":
        return [renaming, layout.replace(script, holder, f"zip({', '.join(left)})")]
    options = [script.code(it) for it in holder.keywords if it.value not in shared]
    if holder is not call and not left and not options:
        return [layout.replace(script, holder, entry)]
    text = f"{script.code(holder.func)}({', '.join([entry, *left, *options])})"
    return [layout.replace(script, holder, text)]


def _tuple(items: list[str]) -> str:
    return f"({', '.join(items)}{',' if len(items) == 1 else ''})"

"""Loads a model once: before its loop, on the first round, or in a memoised function."""

from __future__ import annotations

import ast
import re

from unstall.finding import Finding
from unstall.rewrite.offer import Rewrite, expect, require
from unstall.rewrite.script import Function, Loop, Script, last_line
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.effects import (
    escapes,
    is_changed,
    is_pure,
    require_steady,
    with_helpers,
)
from unstall.rewrite.syntax.hoisting import Hoist, comprehension_names, named_by, repeating_loop
from unstall.rewrite.syntax.imports import qualified
from unstall.rewrite.syntax.loops import runs_every_round, surely_runs
from unstall.rewrite.syntax.memoising import define_memoised, is_constant_global, local_imports
from unstall.rewrite.syntax.names import (
    assigned,
    bindings,
    calls_in,
    dotted,
    free_names,
    fresh_name,
    has_unpacking,
    is_shared,
    last_word,
    loads,
    local_names,
    mentions,
    names_set_by,
    resolved,
)

_SAME_WHEN_REPEATED = frozenset({"to", "cuda", "cpu", "eval", "half", "float"})
_SAVING = re.compile(r"save\w*|dump|export")
_INTO_A_GRAPH = re.compile(
    r"(import_graph_def|loader\.load|hub\.Module|restore|load_(weights|param\w+|inference_model))$"
)
_GRAPH_RESETS = re.compile(r"clear_session|reset_default_graph")
_TRAINING = frozenset({"backward", "fit", "train_on_batch", "apply_gradients", "minimize"})
_HASHABLE_OPTION = re.compile(
    r"\w*(path|dir|file|name|device|dtype|location|revision|token)\w*|model|task|f|compile"
    r"|(use|trust|local|weights|output|return|do)_\w+|pretrained"
)
_UNHASHABLE = ast.List | ast.Dict | ast.Set | ast.ListComp | ast.DictComp | ast.Lambda
_MODELS_KEPT = 4


def rewrite(script: Script, finding: Finding) -> Rewrite:
    call = expect(script.node_of(finding), ast.Call, "it is not a call")
    require(qualified(script, call.func) != "bert_score.score", "the library does the loading")
    if isinstance(script.parent(call), ast.Expr):
        return _hoist_restore(script, call, repeating_loop(script, finding, call))
    is_bound = _INTO_A_GRAPH.search(qualified(script, call.func) or last_word(call))
    require(not is_bound, "it loads into a graph or a model that exists already")
    loop = script.loop_of(finding)
    if loop is None or loop not in script.loops_around(call):
        return _memoise(script, call)
    loaded = _with_set_up(script, call)
    _require_only_read(script, loaded, loop)
    require(is_pure(script, loaded, but=call), "an argument may differ from call to call")
    if not (surely_runs(script, loop) and runs_every_round(script, call, loop)):
        return _load_on_first_use(script, loaded, loop)
    hoist = Hoist(script, loop)
    hoist.value(loaded, "loaded_model")
    return Rewrite("unsafe", "load it once, before the loop", hoist.edits())


def _with_set_up(script: Script, node: ast.expr) -> ast.expr:
    """`load(path).to(device).eval()` for `load(path)`."""
    method = script.parent(node)
    if isinstance(method, ast.Attribute) and method.attr in _SAME_WHEN_REPEATED:
        call = script.parent(method)
        if isinstance(call, ast.Call):
            return _with_set_up(script, call)
    return node


def _require_only_read(script: Script, loaded: ast.expr, within: ast.AST) -> None:
    """Each round had a model of its own, so none may change it or keep it."""
    require(not _GRAPH_RESETS.search(script.text), "the model's graph may be thrown away")
    statement = named_by(script, loaded)
    uses: list[ast.expr] = [loaded]
    if statement:
        name = names_set_by(statement)[0]
        require(not is_changed(script, within, name), "the loaded object is changed")
        require(not is_shared(script.scope(loaded), name), "another function can see it")
        is_freed = any(isinstance(it.ctx, ast.Del) for it in mentions(within, name))
        require(not is_freed, "the code frees the model on purpose")
        uses = list(loads(within, name))
        for store in bindings(within, name) if isinstance(within, Loop) else ():
            parts = assigned(script.statement(store))
            is_set_up = parts and any(
                _with_set_up(script, it) is parts[1] for it in [loaded, *uses]
            )
            require(is_set_up, "the name is also bound elsewhere")
    else:
        is_unpacked = isinstance(script.parent(loaded), ast.Assign | ast.withitem)
        require(not is_unpacked, "the loaded object is kept or handed on")
    uses = [_with_set_up(script, it) for it in uses]
    require(not any(escapes(script, it) for it in uses), "the loaded object is kept or handed on")
    called = {last_word(it.func) for code in with_helpers(script, within) for it in calls_in(code)}
    require(not called & _TRAINING, "the loaded model may be trained")


def _load_on_first_use(script: Script, loaded: ast.expr, loop: Loop) -> Rewrite:
    """The load stays under its conditions, and a loop that never runs still loads nothing."""
    require_steady(script, loaded, loop)
    require(not free_names(loaded) & comprehension_names(script, loaded), "an input changes")
    statement = script.statement(loaded)
    indent = layout.indent_of(script, statement)
    inner = indent + layout.indent_step(script)
    if named_by(script, loaded):
        name = names_set_by(statement)[0]
        is_own = len(bindings(script.scope(loop), name)) == len(bindings(loop, name))
        require(is_own, "the name is also bound elsewhere")
        first, last = statement.lineno, last_line(statement)
        text = f"{indent}if {name} is None:\n{layout.shifted(script, first, last, indent, inner)}"
        edits = [layout.replace_lines(script, first, last, text)]
    else:
        around = script.between(loaded, statement)
        is_simple = isinstance(statement, ast.Assign | ast.AugAssign | ast.Expr)
        is_plain = all(isinstance(it, ast.Call | ast.Attribute | ast.keyword) for it in around)
        require(is_simple and is_plain, "the load is part of a larger expression")
        name = fresh_name(script, "loaded_model", loaded)
        code = layout.moved_code(script, loaded, inner)
        edits = [
            layout.before(script, statement, f"if {name} is None:", f"\t{name} = {code}"),
            layout.replace(script, loaded, name),
        ]
    edits.append(layout.before(script, loop, f"{name} = None"))
    return Rewrite("unsafe", "load it on the first round only", edits)


def _hoist_restore(script: Script, call: ast.Call, loop: Loop) -> Rewrite:
    """For a call that loads into an existing model or session."""
    statement = script.statement(call)
    require(surely_runs(script, loop), "the loop may never run")
    require(statement is loop.body[0] and len(loop.body) > 1, "other work comes before the load")
    require(is_pure(script, call, but=call), "an argument may differ from call to call")
    rest = ast.Module(body=loop.body[1:], type_ignores=[])
    require_steady(script, call, rest)
    require(not any(bindings(loop, it) for it in free_names(call)), "an input changes in the loop")
    called = {last_word(it.func) for code in with_helpers(script, rest) for it in calls_in(code)}
    require(not called & _TRAINING, "the loaded model may be trained")
    text = layout.moved(script, statement, layout.indent_of(script, loop))
    edits = [layout.text_before(script, loop, text), layout.remove(script, statement)]
    return Rewrite("unsafe", "load it once, before the loop", edits)


def _memoise(script: Script, call: ast.Call) -> Rewrite:
    scope = script.scope(call)
    _require_only_read(script, _with_set_up(script, call), scope)
    require(not _saves_repeatedly(script), "the file may be saved again between loads")
    require(not has_unpacking(call), "the arguments are unpacked")
    imports = local_imports(script, free_names(call), call)
    hidden = local_names(script, call) - imports.keys()

    def is_fixed(node: ast.expr) -> bool:
        names = free_names(node) - imports.keys()
        return not names & hidden and all(is_constant_global(script, it) for it in names)

    require(dotted(call.func) and is_fixed(call.func), "the loader is a local object")
    passed: dict[str, ast.expr] = {}
    for label, argument in [
        *((None, it) for it in call.args),
        *((it.arg, it.value) for it in call.keywords),
    ]:
        if not (is_fixed(argument) and is_pure(script, argument)):
            word = last_word(argument) if dotted(argument) else label or "path"
            _require_hashable(script, call, argument, label or word)
            while word in passed or word in free_names(call) - hidden - free_names(argument):
                word += "_"
            passed[word] = argument
    statement = named_by(script, _with_set_up(script, call))
    noun = names_set_by(statement)[0].strip("_") if statement else "model"
    name = fresh_name(script, f"_load_{noun or 'model'}")
    step = layout.indent_step(script)
    renames = [layout.replace(script, argument, word) for word, argument in passed.items()]
    lines = [*imports.values(), *([""] if imports else [])]
    lines.append(f"return {layout.moved_code(script, call, step, renames)}")
    body = layout.lines_at(script, step, lines)
    edits = define_memoised(script, call, name, list(passed), body, f"maxsize={_MODELS_KEPT}")
    arguments = ", ".join(script.code(it) for it in passed.values())
    edits.append(layout.replace(script, call, f"{name}({arguments})"))
    return Rewrite("unsafe", "load it in a memoised function", edits)


def _require_hashable(script: Script, call: ast.Call, argument: ast.expr, word: str) -> None:
    value = resolved(script, argument)
    is_stream = last_word(value) in ("open", "BytesIO") or any(
        isinstance(script.parent(it), ast.withitem)
        for it in bindings(script.scope(call), dotted(argument))
    )
    is_named = argument in call.args[:1] or _HASHABLE_OPTION.fullmatch(word)
    is_settings = last_word(call.func).startswith("create_")
    require(
        is_named and not (is_stream or is_settings or isinstance(value, _UNHASHABLE)),
        "an argument may not be fit for a cache key",
    )


def _saves_repeatedly(script: Script) -> bool:
    if not _SAVING.search(script.text):
        return False
    loops = (it for it in ast.walk(script.tree) if isinstance(it, Loop))
    repeated = {code for loop in loops for code in with_helpers(script, loop)}
    methods = (it for it in ast.walk(script.tree) if isinstance(it, Function))
    repeated.update(it for it in methods if isinstance(script.parent(it), ast.ClassDef))
    return any(_SAVING.fullmatch(last_word(it.func)) for code in repeated for it in calls_in(code))

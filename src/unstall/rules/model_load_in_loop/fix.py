"""Loads a model once: before its loop, or in a memoised function."""

from __future__ import annotations

import ast
import re

from unstall.finding import Finding
from unstall.rewrite.memory import remembered
from unstall.rewrite.offer import Rewrite, expect, require
from unstall.rewrite.script import Function, Loop, Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.effects import escapes, is_changed, is_pure, with_helpers
from unstall.rewrite.syntax.hoisting import Hoist, named_by
from unstall.rewrite.syntax.imports import qualified
from unstall.rewrite.syntax.loops import runs_every_round, words_called_from
from unstall.rewrite.syntax.memoising import define_memoised, is_constant_global
from unstall.rewrite.syntax.names import (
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
_TRAINING = frozenset({"backward", "fit", "train_on_batch", "apply_gradients", "minimize"})
_HASHABLE_OPTION = re.compile(
    r"\w*(path|dir|file|name|device|dtype|location|revision|token)\w*|model|task|f|compile"
    r"|(use|trust|local|weights|output|return|do)_\w+|pretrained"
)
_UNHASHABLE = ast.List | ast.Dict | ast.Set | ast.ListComp | ast.DictComp | ast.Lambda
_RUNNING = re.compile(r"(predict|generate|encode|decode|tokenize|forward|transform|infer|run)\w*")
_MODELS_KEPT = 4


def rewrite(script: Script, finding: Finding) -> Rewrite:
    call = expect(script.node_of(finding), ast.Call, "it is not a call")
    require(qualified(script, call.func) != "bert_score.score", "the library does the loading")
    is_bound = isinstance(script.parent(call), ast.Expr) or _INTO_A_GRAPH.search(
        qualified(script, call.func) or last_word(call)
    )
    require(not is_bound, "it loads into a graph or a model that exists already")
    loop = script.loop_of(finding)
    if loop is None or loop not in script.loops_around(call):
        return _memoise(script, call)
    loaded = _with_set_up(script, call)
    _only_read(script, loaded, loop)
    require(is_pure(script, loaded, but=call), "an argument may differ from call to call")
    require(runs_every_round(script, call, loop), "it is loaded on some rounds only")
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


def _only_read(script: Script, loaded: ast.expr, within: ast.AST) -> list[ast.expr]:
    """Its uses. Each round had a model of its own, so none may change it or keep it."""
    require(
        not script.says("clear_session|reset_default_graph"), "the model's graph may be thrown away"
    )
    statement = named_by(script, loaded)
    uses: list[ast.expr] = [loaded]
    if statement:
        name = names_set_by(statement)[0]
        require(not is_changed(script, within, name), "the loaded object is changed")
        require(not is_shared(script.scope(loaded), name), "another function can see it")
        is_freed = any(isinstance(it.ctx, ast.Del) for it in mentions(within, name))
        require(not is_freed, "the code frees the model on purpose")
        uses = list(loads(within, name))
    else:
        is_unpacked = isinstance(script.parent(loaded), ast.Assign | ast.withitem)
        require(not is_unpacked, "the loaded object is kept or handed on")
    uses = [_with_set_up(script, it) for it in uses]
    require(not any(escapes(script, it) for it in uses), "the loaded object is kept or handed on")
    require(not words_called_from(script, within) & _TRAINING, "the loaded model may be trained")
    return uses


def _memoise(script: Script, call: ast.Call) -> Rewrite:
    scope = script.scope(call)
    uses = _only_read(script, _with_set_up(script, call), scope)
    # A checkpoint that is copied into a model would only be kept in memory a second time.
    require(any(_is_run(script, it) for it in uses), "what is loaded is not run here")
    require(not _saves_repeatedly(script), "the file may be saved again between loads")
    require(not has_unpacking(call), "the arguments are unpacked")
    hidden = local_names(script, call)

    def is_fixed(node: ast.expr) -> bool:
        names = free_names(node)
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
    name = fresh_name(script, f"_load_{'model' if noun in ('', 'loaded') else noun}")
    step = layout.indent_step(script)
    renames = [layout.replace(script, argument, word) for word, argument in passed.items()]
    body = f"{step}return {layout.moved_code(script, call, step, renames)}\n"
    edits = define_memoised(script, call, name, list(passed), body, f"maxsize={_MODELS_KEPT}")
    arguments = ", ".join(script.code(it) for it in passed.values())
    edits.append(layout.replace(script, call, f"{name}({arguments})"))
    return Rewrite("unsafe", "load it in a memoised function", edits)


def _is_run(script: Script, use: ast.expr) -> bool:
    user = script.parent(use)
    if isinstance(user, ast.Attribute):
        return bool(_RUNNING.fullmatch(user.attr))
    return isinstance(user, ast.Call) and user.func is use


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


@remembered
def _saves_repeatedly(script: Script) -> bool:
    if not script.says(_SAVING.pattern):
        return False
    loops = (it for it in ast.walk(script.tree) if isinstance(it, Loop))
    repeated = {code for loop in loops for code in with_helpers(script, loop)}
    methods = (it for it in ast.walk(script.tree) if isinstance(it, Function))
    repeated.update(it for it in methods if isinstance(script.parent(it), ast.ClassDef))
    return any(_SAVING.fullmatch(last_word(it.func)) for code in repeated for it in calls_in(code))

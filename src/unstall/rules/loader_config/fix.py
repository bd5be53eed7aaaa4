"""Keeps a loader's workers from one epoch to the next."""

from __future__ import annotations

import ast

from unstall.finding import Finding
from unstall.rewrite.memory import remembered
from unstall.rewrite.offer import Declined, Rewrite, expect, require
from unstall.rewrite.script import Script
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.effects import changes, is_pure
from unstall.rewrite.syntax.names import dotted, has_unpacking, keyword_value, spelled


def rewrite(script: Script, finding: Finding) -> Rewrite:
    call = expect(script.node_of(finding), ast.Call, "it is not a call")
    workers = keyword_value(call, "num_workers")
    if workers is None or has_unpacking(call):
        raise Declined("only the choice of workers can be fixed")
    require(not keyword_value(call, "persistent_workers"), "it is set already")
    require(not script.is_python_2, "the code is older than the option")
    require(not keyword_value(call, "worker_init_fn"), "the workers are set up for each epoch")
    dataset = keyword_value(call, "dataset") or next(iter(call.args), None)
    _require_unchanged(script, call, dotted(dataset) if dataset else "")
    if isinstance(workers, ast.Constant):
        value = "True"
    else:
        # The option is refused when there are no workers.
        require(is_pure(script, workers), "the number of workers is computed by a call")
        value = f"{layout.operand(script, workers)} > 0"
    edit = layout.add_arguments(script, call, f"persistent_workers={value}")
    return Rewrite("unsafe", "pass `persistent_workers`", [edit])


def _require_unchanged(script: Script, call: ast.Call, dataset: str) -> None:
    """Workers that live on keep the copy of the data set that they started with."""
    through_loaders = {dotted(it) for it in spelled(script.tree, "dataset") if "." in dotted(it)}
    for place in {dataset, *through_loaders} - {""}:
        for change in _changes(script, place):
            is_before = script.scope(change) is script.scope(call) and (
                script.statement(change).lineno < call.lineno
            )
            require(is_before, "the data set is changed between epochs")


@remembered
def _changes(script: Script, place: str) -> list[ast.AST]:
    return list(changes(script, script.tree, place))

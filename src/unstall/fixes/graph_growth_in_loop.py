"""Creates an op once, before the loop that made the same op on every round."""

from __future__ import annotations

import ast
import re

from unstall.finding import Finding
from unstall.fixes.rewrite import Rewrite, expect, require
from unstall.fixes.script import Loop, Script
from unstall.fixes.syntax import layout
from unstall.fixes.syntax.effects import is_pure, is_repeatable, with_helpers
from unstall.fixes.syntax.hoisting import Hoist, repeating_loop
from unstall.fixes.syntax.imports import package_of
from unstall.fixes.syntax.loops import is_conditional
from unstall.fixes.syntax.names import (
    calls_in,
    free_names,
    has_unpacking,
    keyword_value,
    last_word,
    loads,
)

_TAKES_STOCK = re.compile(r"Saver|\w*initializer|initialize_\w+|merge_all\w*|\w+_variables")
_MAKES_STATE = re.compile(
    r"Variable|get_variable|minimize|apply_gradients|import_\w+|dense|conv\w+|scalar|histogram"
    r"|_?(build|create|make)\w*|(?!Saver$)[A-Z]\w*"
)


def rewrite(script: Script, finding: Finding) -> Rewrite:
    require(finding._facts.get("invariant") == "yes", "the op is made from what changes")
    call = expect(script.node_of(finding), ast.Call, "it is not a call")
    loop = repeating_loop(script, finding, call)
    require(not isinstance(script.parent(call), ast.Expr), "the op is made for its side effect")
    require(is_pure(script, call, packages=["tensorflow"], but=call), "an argument may differ")
    words = [last_word(it) for it in calls_in(call)]
    require(is_repeatable(script, call), "each new op has random or queued state of its own")
    require(not any(map(_MAKES_STATE.fullmatch, words)), "each round has variables of its own")
    if any(map(_TAKES_STOCK.fullmatch, words)):
        _require_same_variables(script, loop)
    if is_conditional(script, call, loop):
        _require_not_guarded(script, call, loop)
    options = []
    if last_word(call) == "Saver":
        # One saver deletes its old checkpoints, where a new one each time never had any.
        is_chosen = keyword_value(call, "max_to_keep") or has_unpacking(call) or call.args[1:]
        require(not is_chosen, "one saver would start to delete old checkpoints")
        options.append(layout.add_arguments(script, call, "max_to_keep=None"))
    hoist = Hoist(script, loop, ["tensorflow"])
    hoist.value(call, "saver" if options else f"{last_word(call).lower()}_op", options)
    return Rewrite("unsafe", "create the op once, before the loop", hoist.edits())


def _require_same_variables(script: Script, loop: Loop) -> None:
    """A saver or an initializer covers only the variables that exist when it is made."""
    for code in with_helpers(script, loop):
        for call in calls_in(code):
            is_foreign = package_of(script, call.func) in ("numpy", "os", "pathlib")
            is_harmless = is_foreign or isinstance(script.parent(call), ast.Raise)
            require(
                is_harmless or not _MAKES_STATE.fullmatch(last_word(call)),
                "the loop may add variables",
            )


def _require_not_guarded(script: Script, call: ast.Call, loop: Loop) -> None:
    """Under `if summary is not None`, say, the op could not be made on the other branch."""
    for outer in script.between(call, loop):
        if isinstance(outer, ast.If | ast.IfExp | ast.BoolOp):
            test = outer.values[0] if isinstance(outer, ast.BoolOp) else outer.test
            names = (it for it in free_names(call) if not package_of(script, ast.Name(it)))
            require(not any(loads(test, it) for it in names), "a test guards its input")

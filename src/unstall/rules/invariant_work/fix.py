"""Works an expression out once, before the loop that repeats it."""

from __future__ import annotations

import ast

from unstall.finding import Finding
from unstall.rewrite.offer import Rewrite, expect, require
from unstall.rewrite.script import Script
from unstall.rewrite.syntax.hoisting import Hoist, repeating_loop
from unstall.rewrite.syntax.loops import runs_every_round
from unstall.rewrite.syntax.names import last_word, root_name


def rewrite(script: Script, finding: Finding) -> Rewrite:
    node = expect(script.node_of(finding), ast.expr, "it is not an expression")
    loop = repeating_loop(script, finding, node)
    require(runs_every_round(script, node, loop), "not every round computes it")
    hoist = Hoist(script, loop, ("numpy", "scipy", "torch", "collections"))
    hoist.value(node, _name_for(node))
    # It then runs even if the loop has no round.
    return Rewrite("unsafe", "work it out before the loop", hoist.edits())


def _name_for(node: ast.expr) -> str:
    if not isinstance(node, ast.Call):
        return "product" if isinstance(node, ast.BinOp) else "items"
    given = node.args[0] if node.args else node.func
    return "_".join(filter(None, (root_name(given), last_word(node).lower()))).removeprefix("self_")

"""Runs an evaluation loop under `no_grad()`."""

from __future__ import annotations

from unstall.finding import Finding
from unstall.rewrite.memory import remembered
from unstall.rewrite.offer import Declined, Rewrite, require
from unstall.rewrite.script import Loop, Script, last_line
from unstall.rewrite.syntax import layout
from unstall.rewrite.syntax.effects import pauses
from unstall.rewrite.syntax.imports import spell
from unstall.rewrite.syntax.loops import words_called_from

_NEED_GRADIENTS = frozenset({"backward", "grad", "retain_grad", "register_hook", "requires_grad_"})


def rewrite(script: Script, finding: Finding) -> Rewrite:
    loop = script.loop_of(finding)
    if loop is None:
        raise Declined("the loop is a comprehension")
    return _under_no_grad(script, loop, finding._facts.get("framework", ""))


@remembered
def _under_no_grad(script: Script, loop: Loop, framework: str) -> Rewrite:
    # The mode belongs to the thread, so it would stay off in whatever ran meanwhile.
    require(not pauses(loop), "other code would run without gradients")
    require(not words_called_from(script, loop) & _NEED_GRADIENTS, "the loop needs gradients")
    require(framework in ("torch", "paddle"), "the framework is not known")
    module, edits = spell(script, framework, loop)
    indent, last = layout.indent_of(script, loop), last_line(loop)
    body = layout.shifted(script, loop.lineno, last, indent, indent + layout.indent_step(script))
    text = f"{indent}with {module}.no_grad():\n{body}"
    edits.append(layout.replace_lines(script, loop.lineno, last, text))
    # Unsafe: PyTorch takes faster paths without gradients, and their rounding differs.
    return Rewrite("unsafe", "run the loop under `no_grad()`", edits)

"""Applies `# unstall:` comments, and notices those that do nothing."""

from __future__ import annotations

from collections.abc import Container, Iterator

from unstall.analysis.link.program import Module, Op
from unstall.analysis.lower.ir import Directive

IGNORE, HOT, COLD = "ignore", "hot", "cold"

Suppression = tuple[str, int, str]
"""A comment's file and line, and a rule that it names or ""."""


def declared_heat(module: Module, *lines: int) -> bool | None:
    """True for `hot` on one of these lines, False for `cold`."""
    for directive in module.lowered.directives:
        if directive.line in lines and directive.verb in (HOT, COLD):
            return directive.verb == HOT
    return None


def ignores_at(op: Op) -> list[Directive]:
    """The `ignore` comments on the call's lines, or where its statement starts."""
    return [
        it
        for it in op.function.module.lowered.directives
        if it.verb == IGNORE and (op.line <= it.line <= op.end_line or it.line == op.statement)
    ]


def suppression_of(op: Op, rule: str) -> Suppression | None:
    for it in ignores_at(op):
        if rule in (it.rules or (rule,)):
            return str(op.function.module.path), it.comment_line, rule if it.rules else ""
    return None


def unused(module: Module, used: Container[Suppression]) -> Iterator[tuple[Directive, str]]:
    """Each `ignore` that silenced nothing, with the rule that it names or ""."""
    for directive in module.lowered.directives:
        for rule in directive.rules or ("",) if directive.verb == IGNORE else ():
            if (str(module.path), directive.comment_line, rule) not in used:
                yield directive, rule

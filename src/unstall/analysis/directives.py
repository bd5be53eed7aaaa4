"""Applies `# unstall:` comments, and notices those that do nothing."""

from __future__ import annotations

from collections.abc import Container, Iterator

from unstall.analysis.ir import Directive, Op
from unstall.analysis.program import Module

IGNORE, HOT, COLD = "ignore", "hot", "cold"

Suppression = tuple[str, int, str]
"""A comment's file and line, and a rule that it names or ""."""


class Directives:
    def __init__(self) -> None:
        self.used: set[Suppression] = set()

    def heat(self, module: Module, *lines: int) -> bool | None:
        """True for `hot` on one of these lines, False for `cold`."""
        for directive in module.lowered.directives:
            if directive.line in lines and directive.verb in (HOT, COLD):
                return directive.verb == HOT
        return None

    def silences(self, op: Op, rule: str) -> bool:
        """Whether an `ignore` stands on the call's lines, or where its statement starts."""
        module = op.function.module
        for directive in module.lowered.directives:
            is_here = op.line <= directive.line <= op.end_line or directive.line == op.statement
            if is_here and directive.verb == IGNORE and rule in (directive.rules or (rule,)):
                self.used.add(
                    (str(module.path), directive.comment_line, rule if directive.rules else "")
                )
                return True
        return False


def unused(module: Module, used: Container[Suppression]) -> Iterator[tuple[Directive, str]]:
    """Each `ignore` that silenced nothing, with the rule that it names or ""."""
    for directive in module.lowered.directives:
        for rule in directive.rules or ("",) if directive.verb == IGNORE else ():
            if (str(module.path), directive.comment_line, rule) not in used:
                yield directive, rule

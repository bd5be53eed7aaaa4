"""Parses what `ast` refuses, by rewriting a copy until it is accepted.

The cheapest repairs come first: IPython lines and indentation, then other dialects of Python, and
only then the loss of a statement. Positions in the resulting tree are those of the original text.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from unstall.source.draft import Draft, Edit
from unstall.source.half_typed import mend
from unstall.source.ipython import is_foreign_cell, magic_edits
from unstall.source.limits import MAX_BROKEN_STATEMENTS
from unstall.source.logical_lines import LogicalLine, logical_lines
from unstall.source.native import parse_natively
from unstall.source.stand_ins import FORMATTED_STRING, RestoreFormattedStrings
from unstall.source.text import Unreadable

_NESTING_ERRORS = ("too many nested", "too many levels of indentation")
_DIALECT_ROUNDS = 3
"""A rewrite can uncover another, such as a long integer between backticks."""
_MAX_BYTES_REPARSED = 1 << 20
"""Each broken statement costs a parse of the whole file, so a huge file is allowed fewer."""


def parse_repaired(text: str, *, is_cell: bool = False) -> tuple[ast.Module, list[int]]:
    """The tree, and the first line of each statement that had a syntax error."""
    draft = Draft(text)
    lines = list(logical_lines(draft.code))
    if is_cell and is_foreign_cell(draft.code, lines):
        return ast.Module(body=[], type_ignores=[]), []
    draft.apply(
        [
            *magic_edits(draft.code, lines, is_cell=is_cell),
            *_indentation_edits(draft.code, lines, is_cell=is_cell),
        ]
    )
    broken: list[int] = []
    allowed = min(MAX_BROKEN_STATEMENTS, max(_MAX_BYTES_REPARSED // len(draft.code), 1))
    while isinstance(outcome := _parse_any_dialect(draft), SyntaxError):
        remaining = list(logical_lines(draft.code))
        if len(broken) == allowed or not remaining:
            raise _syntax_error(broken[0] if broken else outcome.lineno or 1)
        number, edit = mend(draft.code, remaining, outcome)
        broken.append(number)
        if not draft.apply([edit]):
            raise _syntax_error(broken[0])
    broken = sorted(set(broken))
    # What is left of a mostly broken file says little, and calling it clean would mislead.
    if broken and not is_cell and 2 * len(broken) >= len(lines):
        raise _syntax_error(broken[0])
    for node in ast.walk(outcome):
        draft.restore_position(node)
    if FORMATTED_STRING.encode() in draft.code:
        RestoreFormattedStrings().visit(outcome)
    return outcome, broken


def _syntax_error(line: int) -> Unreadable:
    return Unreadable(f"syntax error at line {line}")


def _indentation_edits(
    code: bytes, lines: Sequence[LogicalLine], *, is_cell: bool
) -> Iterator[Edit]:
    """Expands tabs as Python 2 did, and removes an indentation that a whole cell shares."""
    statements = [line for line in lines if not code.startswith(b"%%", line.start)]
    shared = statements[0].indent if is_cell and statements else 0
    for line in statements:
        indentation = b" " * (line.indent - shared if line.indent >= shared else line.indent)
        if code[line.margin : line.start] != indentation:
            yield Edit(line.margin, line.start, indentation)


def _parse_any_dialect(draft: Draft) -> ast.Module | SyntaxError:
    outcome = _attempt(draft)
    for _ in range(_DIALECT_ROUNDS):
        if not isinstance(outcome, SyntaxError):
            break
        from unstall.source.dialects import dialect_edits

        if not draft.apply(dialect_edits(draft.code)):
            break
        outcome = _attempt(draft)
    return outcome


def _attempt(draft: Draft) -> ast.Module | SyntaxError:
    try:
        return parse_natively(draft.code.decode(errors="replace"))
    except SyntaxError as error:
        if error.msg.startswith(_NESTING_ERRORS):
            raise Unreadable(f"nested too deeply at line {error.lineno}") from None
        return error

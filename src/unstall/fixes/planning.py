"""Asks a rule's module for its fix, and makes sure that the result is still a program."""

from __future__ import annotations

import importlib
from typing import Protocol, cast

from unstall.finding import Finding
from unstall.fixes.rewrite import Declined, Rewrite, require
from unstall.fixes.script import Script
from unstall.source.native import parse_natively
from unstall.source.read import Unreadable, decode, parse


class Fixer(Protocol):
    """A rule's module in this package."""

    def rewrite(self, script: Script, finding: Finding) -> Rewrite: ...


def rewrite_for(script: Script, finding: Finding) -> Rewrite:
    """Raises `Declined` when a precondition does not hold."""
    fixer = cast(Fixer, importlib.import_module(f"unstall.fixes.{finding.rule.replace('-', '_')}"))
    # What a statement with a syntax error reads and writes is unknown. In a notebook it keeps its
    # whole cell from running, so the other cells can do without knowing.
    broken_cells = {script.source.locate(line)[0] for line in script.source.broken_lines}
    require(finding.cell not in broken_cells, "the code has a syntax error")
    names = set(script.new_names)
    try:
        return fixer.rewrite(script, finding)
    except BaseException:
        script.new_names = names
        raise


def require_parsable(script: Script, rewrite: Rewrite) -> None:
    document = script.document
    try:
        source = decode(document.path.name, document.edited(rewrite.edits))
        if source.cells is None and _parses_natively(source.text):
            return
        parse(source)
    except (ValueError, Unreadable) as error:
        raise Declined(str(error)) from None
    needed_repair = source.cells is not None or not _parses_natively(script.text)
    require(
        needed_repair and len(source.broken_lines) <= len(script.source.broken_lines),
        "the result would not parse",
    )


def _parses_natively(text: str) -> bool:
    try:
        parse_natively(text)
    except SyntaxError:
        return False
    return True

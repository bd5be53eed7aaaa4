"""Asks a rule's module for its fix, and makes sure that the result is still a program."""

from __future__ import annotations

import importlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol, cast

from unstall.finding import Finding
from unstall.rewrite.edits import Batch, Edit, apply_edits
from unstall.rewrite.offer import Rewrite, require
from unstall.rewrite.script import Script
from unstall.rewrite.syntax.layout import line_width
from unstall.rules.catalog import module_name
from unstall.source.native import parse_natively
from unstall.source.read import Unreadable, decode, parse

_STRING_OR_COMMENT = re.compile(
    r"""(?s:'{3}.*?'{3}|"{3}.*?"{3})|'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"|(#.*)"""
)
_JUST_ABOVE = 3


class Fixer(Protocol):
    """A rule's module in this package."""

    def rewrite(self, script: Script, finding: Finding) -> Rewrite: ...


def rewrite_for(script: Script, finding: Finding) -> Rewrite:
    """Raises `Declined` when a precondition does not hold."""
    fixer = cast(Fixer, importlib.import_module(f"unstall.rules.{module_name(finding.rule)}.fix"))
    # What a statement with a syntax error reads and writes is unknown. In a notebook it keeps its
    # whole cell from running, so the other cells can do without knowing.
    broken_cells = {script.source.locate(line)[0] for line in script.source.broken_lines}
    require(finding.cell not in broken_cells, "the code has a syntax error")
    claimed = len(script.new_names)
    try:
        rewrite = fixer.rewrite(script, finding)
        _require_short_lines(script, rewrite.edits)
        return _keeping_comments(script, rewrite)
    except BaseException:
        while len(script.new_names) > claimed:
            script.new_names.popitem()
        raise


def _require_short_lines(script: Script, edits: Sequence[Edit]) -> None:
    """Lines that only move, or that were too long before, are the author's."""
    text, width = script.text, line_width(script)
    for edit in edits:
        start, end = text.rfind("\n", 0, edit.start) + 1, max(text.find("\n", edit.end), edit.end)
        near = (it for it in edits if start <= it.start and it.end <= end)
        moved = (replace(it, start=it.start - start, end=it.end - start) for it in near)
        if max(map(len, text[start:end].split("\n"))) <= width:
            for line in apply_edits(text[start:end], moved).split("\n"):
                require(len(line) <= width or line.strip() in text, "a line would be too long")


def _keeping_comments(script: Script, rewrite: Rewrite) -> Rewrite:
    """Puts back, above the code that replaces theirs, the comments that a rewrite left out."""
    written = "".join(edit.text for edit in rewrite.edits)
    edits = list(rewrite.edits)
    for edit in rewrite.edits:
        lost = [it for it in _comments(script.text[edit.start : edit.end]) if it not in written]
        if lost:
            start = script.text.rfind("\n", 0, edit.start) + 1
            line = script.text[start : edit.end]
            require(not script.text.endswith("\\\n", 0, start), "a comment would be lost")
            indent = line[: len(line) - len(line.lstrip())]
            text = "".join(f"{indent}{comment}\n" for comment in lost)
            edits.append(Edit(start, start, text, rank=_JUST_ABOVE))
    return rewrite._replace(edits=edits)


def _comments(code: str) -> list[str]:
    return [it.rstrip() for it in _STRING_OR_COMMENT.findall(code) if it]


def unparsable(script: Script, fixes: Iterable[tuple[Edit, ...]]) -> set[tuple[Edit, ...]]:
    """The fixes that would break the file. Nearly always none does, so they are tried together."""
    batches: list[tuple[Batch, list[tuple[Edit, ...]]]] = []
    for edits in dict.fromkeys(fixes):
        members = next((members for batch, members in batches if batch.take(edits)), None)
        if members is None:
            batches.append((Batch(), members := []))
            batches[-1][0].take(edits)
        members.append(edits)
    return {edits for _, members in batches for edits in _culprits(script, members)}


def _culprits(script: Script, fixes: Sequence[tuple[Edit, ...]]) -> Iterator[tuple[Edit, ...]]:
    if _parses(script, [edit for edits in fixes for edit in edits]):
        return
    if len(fixes) == 1:
        yield fixes[0]
    else:
        yield from _culprits(script, fixes[: len(fixes) // 2])
        yield from _culprits(script, fixes[len(fixes) // 2 :])


def _parses(script: Script, edits: Sequence[Edit]) -> bool:
    document = script.document
    try:
        source = decode(document.path.name, document.edited(edits))
        if source.cells is None and _parses_natively(source.text):
            return True
        parse(source)
    except (ValueError, Unreadable):
        return False
    needed_repair = source.cells is not None or not _parses_natively(script.text)
    return needed_repair and len(source.broken_lines) <= len(script.source.broken_lines)


def _parses_natively(text: str) -> bool:
    try:
        parse_natively(text)
    except SyntaxError:
        return False
    return True

"""Rewrites the source of a notebook's cells, and leaves every other byte of its JSON alone."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from unstall.rewrite.edits import Edit, apply_edits
from unstall.rewrite.line_ends import apply_keeping_line_ends
from unstall.source.text import Source

_DECODER = json.JSONDecoder(strict=False)
_SEPARATORS = re.compile(r"[\s,:]*")
_LINES = re.compile(r"[^\n]*\n|[^\n]+")
_ESCAPED_LETTER = re.compile(r"\\u(?!00[0-7])[0-9a-fA-F]{4}")


def apply_to_notebook(document: str, source: Source, edits: Sequence[Edit]) -> str:
    """`edits` are placed in `source.text`, where the code cells follow one another."""
    spans = list(_source_spans(document))
    line_starts = [0, *accumulate(len(line) + 1 for line in source.lines)]
    rewritten, placed = [], 0
    for cell in source.cells or ():
        first = line_starts[cell.first_line - 1]
        last = line_starts[cell.first_line - 1 + cell.line_count]
        own = [
            replace(edit, start=edit.start - first, end=edit.end - first)
            for edit in edits
            if _belongs(edit, first, last)
        ]
        if own and (span := spans[cell.number - 1]):
            start, end = span
            rewritten.append(Edit(start, end, _rewrite(document[start:end], own)))
            placed += len(own)
    if placed != len(edits):
        raise ValueError("an edit crosses the border of a cell")
    return apply_edits(document, rewritten)


def _belongs(edit: Edit, first: int, last: int) -> bool:
    if edit.start == edit.end and edit.rank < 0:
        return first < edit.start <= last
    return first <= edit.start < last and edit.end <= last


def _rewrite(literal: str, edits: list[Edit]) -> str:
    """A cell's source as JSON, laid out and escaped as `literal` is."""
    only_ascii = bool(_ESCAPED_LETTER.search(literal))
    value = _DECODER.decode(literal)
    if isinstance(value, str):
        return json.dumps(apply_keeping_line_ends(value, edits), ensure_ascii=only_ascii)
    members = list(_members(literal, 0))
    has_line_ends = len(value) == 1 or any(part.endswith(("\n", "\r")) for part in value)
    text = apply_keeping_line_ends(("" if has_line_ends else "\n").join(value), edits)
    lines = _LINES.findall(text) if has_line_ends else text.split("\n")
    # Writers differ in what they escape, so a line that stays keeps its spelling.
    spelled = {
        line: literal[start:end] for line, (_, start, end) in zip(value, members, strict=True)
    }
    opening, closing = literal[: members[0][1]], literal[members[-1][2] :]
    between = literal[members[0][2] : members[1][1]] if len(members) > 1 else "," + opening[1:]
    written = (spelled.get(line) or json.dumps(line, ensure_ascii=only_ascii) for line in lines)
    return opening + between.join(written) + closing


def _source_spans(document: str) -> Iterator[tuple[int, int] | None]:
    """Where each cell's source is written, for cells of every type, in formats 3 and 4."""
    root = _skip(document, 0)
    worksheets = _fields(document, root).get("worksheets")
    holders = [start for _, start, _ in _members(document, worksheets[0])] if worksheets else [root]
    for holder in holders:
        for _, cell, _ in _members(document, _fields(document, holder)["cells"][0]):
            fields = _fields(document, cell)
            yield fields.get("source") or fields.get("input")


def _fields(document: str, opening: int) -> dict[str, tuple[int, int]]:
    return {key: (start, end) for key, start, end in _members(document, opening)}


def _members(document: str, opening: int) -> Iterator[tuple[str, int, int]]:
    """The key, if any, and the span of each value in the object or array that opens here."""
    position = _skip(document, opening + 1)
    while document[position] not in "]}":
        key = ""
        if document[opening] == "{":
            key, position = _DECODER.raw_decode(document, position)
            position = _skip(document, position)
        _, end = _DECODER.raw_decode(document, position)
        yield key, position, end
        position = _skip(document, end)


def _skip(document: str, position: int) -> int:
    match = _SEPARATORS.match(document, position)
    return match.end() if match else position

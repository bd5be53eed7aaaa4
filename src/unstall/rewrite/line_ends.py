"""Makes edits, planned on text with plain newlines, in text that has its own line ends."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace

from unstall.rewrite.edits import Edit, apply_edits

_LINE_END = re.compile(r"\r\n?|\n")


def apply_keeping_line_ends(raw: str, edits: Iterable[Edit]) -> str:
    """New lines end as the line that they stand on does. A missing final line end stays missing."""
    first = _LINE_END.search(raw)
    padding = "" if raw.endswith(("\n", "\r")) else first[0] if first else "\n"
    padded = raw + padding
    pairs = [match.start() - count for count, match in enumerate(re.finditer("\r\n", padded))]

    def translated(edit: Edit) -> Edit:
        start, end = (offset + bisect_left(pairs, offset) for offset in (edit.start, edit.end))
        nearest = _LINE_END.search(padded, start) or first
        text = edit.text.replace("\n", nearest[0] if nearest else "\n")
        return replace(edit, start=start, end=end, text=text)

    return apply_edits(padded, map(translated, edits)).removesuffix(padding)

"""Replacements in a text, and when two of them cannot both be made."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Edit:
    """Puts `text` in place of the characters from `start` up to `end`."""

    start: int
    end: int
    text: str
    rank: int = 0
    """Orders insertions at one place. A negative rank ties the text to what comes before it."""
    is_shared: bool = False
    """Several fixes may ask for this very insertion, such as an import, and it is made once."""


class Batch:
    """Edits that can all be made together."""

    def __init__(self) -> None:
        self.edits: list[Edit] = []
        self._spans: list[tuple[int, int]] = []

    def take(self, edits: Sequence[Edit]) -> bool:
        """Takes all of them, or none if one overlaps an edit that is here already."""
        for edit in edits:
            earlier = bisect_left(self._spans, (edit.end, 0))
            if earlier and edit.start < self._spans[earlier - 1][1]:
                return False
        self.edits += edits
        for edit in edits:
            insort(self._spans, (edit.start, edit.end))
        return True


def in_order(edits: Iterable[Edit]) -> list[Edit]:
    """From the top of the text down, with each shared edit once."""
    kept = {edit if edit.is_shared else number: edit for number, edit in enumerate(edits)}
    return sorted(kept.values(), key=lambda edit: (edit.start, edit.end, edit.rank))


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    pieces, position = [], 0
    for edit in in_order(edits):
        if edit.start < position:
            raise ValueError(f"two edits overlap at character {edit.start}")
        pieces += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join([*pieces, text[position:]])

"""Replacements in a text, and when two of them cannot both be made."""

from __future__ import annotations

from collections.abc import Iterable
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
    """Several fixes may ask for this very edit, such as an import, and it is made once."""

    def collides_with(self, other: Edit) -> bool:
        if self.is_shared and self == other:
            return False
        return self.start < other.end and other.start < self.end


def in_order(edits: Iterable[Edit]) -> list[Edit]:
    """From the top of the text down, with each shared edit once."""
    kept: list[Edit] = []
    for edit in edits:
        if not (edit.is_shared and edit in kept):
            kept.append(edit)
    return sorted(kept, key=lambda edit: (edit.start, edit.end, edit.rank))


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    pieces, position = [], 0
    for edit in in_order(edits):
        if edit.start < position:
            raise ValueError(f"two edits overlap at character {edit.start}")
        pieces += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join([*pieces, text[position:]])

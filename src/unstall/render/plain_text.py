"""Keeps text from the user's files harmless, and measures it in terminal cells."""

from __future__ import annotations

import unicodedata

_UNSAFE_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
_DIRECTION_CONTROLS = frozenset(map(chr, (*range(0x202A, 0x202F), *range(0x2066, 0x206A))))


def printable(text: str) -> str:
    """One line, with whatever could steer a terminal or reorder the text spelled as an escape."""
    if text.isprintable():
        return text
    return "".join(
        ascii(character)[1:-1]
        if character in _DIRECTION_CONTROLS or unicodedata.category(character) in _UNSAFE_CATEGORIES
        else character
        for character in text
    )


def printable_code(line: str) -> str:
    return printable(line.replace("\t", "    ").replace("\f", " "))


def printable_lines(text: str) -> list[str]:
    lines = text.removesuffix("\n").split("\n")
    return [printable_code(line.removesuffix("\r")) for line in lines]


def display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
        if not unicodedata.combining(character)
    )


def pad(text: str, width: int, *, right: bool = False) -> str:
    spaces = " " * (width - display_width(text))
    return spaces + text if right else text + spaces


def split_code_spans(text: str) -> list[tuple[str, bool]]:
    """The pieces of a message, each with whether it stood between backticks."""
    pieces = text.split("`")
    if len(pieces) % 2 == 0:
        return [(text, False)]
    return [(piece, index % 2 == 1) for index, piece in enumerate(pieces) if piece]

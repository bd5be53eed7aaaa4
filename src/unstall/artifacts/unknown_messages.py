"""A protobuf message of no known schema, broken down by field number."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from unstall.artifacts import wire
from unstall.artifacts.parts import KIB, Artifact, Part, Problem, bulky_parts, group, impact_of_size
from unstall.artifacts.pickle_walk import PICKLE_START
from unstall.artifacts.spans import Span
from unstall.artifacts.tables import MOVE_IT_OUT, TABLE_OBJECTS
from unstall.render.wording import size as format_size

SMALLEST_MESSAGE = 16
"""Fewer bytes than this, of any origin, too often pass for a message."""
DEEPEST_BREAKDOWN = 8
SMALLEST_BROKEN_DOWN = KIB
MOST_NUMBERS = 100_000
"""Raw bytes can pass for an endless run of number fields. Past this many, take them for bytes."""


@dataclass(slots=True)
class _Occurrences:
    count: int = 0
    size: int = 0
    is_number: bool = True
    large: list[Span] = field(default_factory=list)


def read_unknown_message(message: Span) -> Artifact:
    if message.size < SMALLEST_MESSAGE:
        raise wire.NotAMessageError(f"only {message.size} bytes long")
    root = group("", "", _break_down([message], "", depth=0), message.size)
    return Artifact("protobuf message of an unknown schema", root, list(_embedded_data(root)))


def _break_down(messages: Sequence[Span], prefix: str, depth: int) -> list[Part]:
    """One part for each field number in `messages`, which are all of one type."""
    by_number: dict[int, _Occurrences] = defaultdict(_Occurrences)
    for message in messages:
        numbers = 0
        for found in wire.fields(message):
            occurrences = by_number[found.number]
            occurrences.count += 1
            occurrences.size += found.size
            if found.content is not None:
                occurrences.is_number = False
                if found.size >= SMALLEST_BROKEN_DOWN:
                    occurrences.large.append(found.content)
            elif (numbers := numbers + 1) > MOST_NUMBERS:
                raise wire.NotAMessageError(f"more than {MOST_NUMBERS:,} numbers in one message")
    return [_part(f"{prefix}{number}", found, depth) for number, found in by_number.items()]


def _part(path: str, occurrences: _Occurrences, depth: int) -> Part:
    count = occurrences.count
    kind = "number" if occurrences.is_number else "string or message"
    part = Part(f"field {path}", kind, occurrences.size, count, count if count > 1 else 0)
    if not occurrences.large:
        return part

    largest = max(occurrences.large, key=lambda content: content.size)
    if PICKLE_START.match(largest.head(256)):
        part.kind = "pickle"
    elif largest.looks_like_text() and not largest.head(1).isspace():
        part.kind = "text"
    else:
        part.kind = "bytes"
        if depth < DEEPEST_BREAKDOWN:
            try:
                part.children = _break_down(occurrences.large, f"{path}.", depth + 1)
            except wire.NotAMessageError:
                part.kind = "text" if largest.looks_like_text() else "bytes"
            else:
                part.kind = "message"
                part.objects += sum(child.objects for child in part.children)
    return part


def _embedded_data(root: Part) -> Iterator[Problem]:
    # Raw bytes may well be weights. Text, a pickle or a long list of strings is data.
    for _, part in bulky_parts(root):
        if part.kind in ("text", "pickle"):
            content = "text" if part.kind == "text" else "pickled objects"
        elif part.entries >= TABLE_OBJECTS and part.kind != "number":
            content = f"table entries, {part.entries:,} of them,"
        else:
            continue
        message = f"{part.name} puts {format_size(part.size)} of {content} into the message"
        yield Problem(impact_of_size(part.size), part.name, part.size, message, MOVE_IT_OUT)

"""What a rule's fix answers with: a rewrite, or the precondition that does not hold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from unstall.finding import Safety
from unstall.rewrite.edits import Edit

_T = TypeVar("_T")


class Rewrite(NamedTuple):
    safety: Safety
    description: str
    edits: Sequence[Edit]


class Declined(Exception):
    """The finding gets advice only. The message is the reason."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Declined(otherwise)


def expect(node: object, kind: type[_T], otherwise: str) -> _T:
    if not isinstance(node, kind):
        raise Declined(otherwise)
    return node

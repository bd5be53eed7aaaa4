"""Reachability, with no recursion."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

_Node = TypeVar("_Node", bound=Hashable)


def closure(starts: Iterable[_Node], step: Callable[[_Node], Iterable[_Node]]) -> Iterator[_Node]:
    """The starts and all that is within their reach, nearest first."""
    pending = list(starts)
    seen = set(pending)
    for node in pending:
        yield node
        for following in step(node):
            if following not in seen:
                seen.add(following)
                pending.append(following)
